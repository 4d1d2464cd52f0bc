//! Renders kustomizations with the real `kustomize`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use tokio::process::Command;
use tokio::task::block_in_place;

use super::helm::Capabilities;
use super::kustomization::Reach;
use super::manifest::{Manifests, title};
use super::overrides::Images;
use super::random::{Twins, await_next_second};
use super::usage::Usage;
use super::workspace::{KUSTOMIZATION_FILES, Workspace, values_at};
use super::{Cluster, encrypted};
use crate::compare::Unknowable;
use crate::declared::{Caveat, CaveatKind, SkipReason};
use crate::json::Json;
use crate::text::Place;
use crate::yaml::{self, Node};

const ORIGIN: &str = "config.kubernetes.io/origin";
const NO_NETWORK: &str = "http://127.0.0.1:0";

/// Builds the kustomizations in `folders` together. Sets `usage` if they hold charts.
pub async fn render(
    workspace: &mut Workspace<'_, '_>,
    folders: Vec<PathBuf>,
    images: Option<&Images>,
    cluster: &Cluster,
    usage: &mut Option<Usage>,
) -> anyhow::Result<Manifests> {
    let mut manifests = Manifests::default();
    let Some(wrapper) = write_wrapper(workspace, &folders, images, &mut manifests)? else {
        return Ok(manifests);
    };
    let mut reach = Reach::default();
    reach.follow(workspace, folders).await?;
    manifests.caveats.append(&mut reach.caveats);
    let mut build = build(workspace, &wrapper, &reach);
    if reach.chart_files.is_empty() {
        let output = workspace.run(&mut build).await?;
        return block_in_place(|| declare(workspace, &wrapper, &output, &output, manifests));
    }

    *usage = Some(Usage::default());
    let capabilities = Capabilities::of(cluster, workspace.origin)?;
    build
        .arg("--enable-helm")
        .args(capabilities.release().map(|release| format!("--helm-kube-version={release}")));
    build.args(capabilities.apis.iter().map(|api| format!("--helm-api-versions={api}")));
    let first = workspace.run(&mut build).await;
    // Only now are the charts there that kustomize downloads.
    let usage = usage.insert(block_in_place(|| Usage::of(&reach.chart_files, std::iter::empty())));
    let first = first?;
    if usage.reads_clock {
        await_next_second().await;
    }
    let second = workspace.run(&mut build).await?;
    block_in_place(|| declare(workspace, &wrapper, &first, &second, manifests))
}

/// Building through a wrapper makes kustomize say which file each object came from. There is none
/// if there is nothing to build.
fn write_wrapper(
    workspace: &Workspace<'_, '_>,
    folders: &[PathBuf],
    images: Option<&Images>,
    manifests: &mut Manifests,
) -> anyhow::Result<Option<PathBuf>> {
    let wrapper = workspace.scratch.path().join("wrapper");
    let (mut resources, mut components) = (Vec::new(), Vec::new());
    for folder in folders {
        let file = KUSTOMIZATION_FILES.map(|name| folder.join(name)).into_iter().find(|file| file.is_file());
        let kustomization = file.as_deref().map(|file| workspace.read_yaml(file)).transpose()?;
        let relative = match folder.strip_prefix(workspace.scratch.path()) {
            Ok(inside) => Path::new("..").join(inside),
            Err(_) => wrapper.iter().skip(1).map(|_| "..".as_ref()).chain(folder.iter().skip(1)).collect(),
        };
        if let Some(images) =
            images.filter(|image| kustomization.as_ref().is_some_and(|own| renames_any(own, image)))
        {
            manifests.caveats.push(Caveat::new(
                CaveatKind::Override,
                images.place.clone(),
                "kustomize.images",
            ));
        }
        match kustomization.zip(file) {
            Some((kustomization, _)) if is_empty(&kustomization) => {}
            Some((kustomization, file)) if kustomization.text_at(&["kind"]) == Some("Component") => {
                if *folder == workspace.folder {
                    components.push(relative);
                } else {
                    let what = format!("{}/", workspace.name(folder));
                    manifests.skip(Place::new(&workspace.name(&file), 0), what, SkipReason::NestedPackage);
                }
            }
            _ => resources.push(relative),
        }
    }
    if resources.is_empty() && components.is_empty() {
        return Ok(None);
    }
    let kustomization = json!({
        "resources": resources,
        "components": components,
        "images": images.map(|images| &images.entries),
        "buildMetadata": ["originAnnotations"],
    });
    std::fs::create_dir(&wrapper)?;
    std::fs::write(wrapper.join(KUSTOMIZATION_FILES[0]), kustomization.to_string())?;
    Ok(Some(wrapper))
}

/// kustomize refuses such a file, and Flux builds nothing from it.
fn is_empty(kustomization: &Node) -> bool {
    let is_null = |node: &Node| node.scalar() == Some(&Json::Null);
    let mut members = kustomization.members();
    is_null(kustomization)
        || kustomization.scalar().is_none()
            && kustomization.entries().is_empty()
            && members.all(|(key, value)| ["apiVersion", "kind"].contains(&key) || is_null(value))
}

/// Argo CD replaces the kustomization's own entry for an image. The wrapper's comes after it, and
/// would miss an image that has been renamed by then.
fn renames_any(kustomization: &Node, images: &Images) -> bool {
    values_at(kustomization, "images").iter().filter(|own| own.get("newName").is_some()).any(|own| {
        let names = [own.text_at(&["name"]), own.text_at(&["newName"])];
        names[0] != names[1] && images.entries.iter().any(|entry| entry["name"].as_str() == names[0])
    })
}

fn build(workspace: &Workspace<'_, '_>, wrapper: &Path, reach: &Reach) -> Command {
    let mut kustomize = workspace.command("kustomize");
    kustomize.env("GIT_ALLOW_PROTOCOL", if workspace.origin.remote_bases { "https" } else { "" });
    if !workspace.origin.remote_bases && reach.chart_files.is_empty() {
        // A proxy that cannot exist stops the downloads that a generated plugin config may ask for.
        kustomize.envs([("HTTP_PROXY", NO_NETWORK), ("HTTPS_PROXY", NO_NETWORK), ("NO_PROXY", "localhost")]);
    }
    kustomize.arg("build").arg(wrapper);
    if reach.leaves_folder && !reach.has_blind_spots {
        kustomize.arg("--load-restrictor=LoadRestrictionsNone");
    }
    kustomize
}

fn declare(
    workspace: &Workspace<'_, '_>,
    wrapper: &Path,
    first: &str,
    second: &str,
    mut manifests: Manifests,
) -> anyhow::Result<Manifests> {
    let output: Arc<str> = "the output of kustomize".into();
    let mut twins = Twins::of(first, second, &output, |twin| drop(take_origin(twin)))?;
    let mut unknown_names = HashSet::new();
    if first.contains("kind: Secret") {
        yaml::documents(first, &output, |object| {
            unknown_names.extend(encrypted::name_from_ciphertext(&object).map(str::to_owned))
        })?;
    }
    let own = workspace.name(&workspace.folder.join(KUSTOMIZATION_FILES[0]));
    yaml::documents(first, &output, |mut object| {
        let file =
            take_origin(&mut object).map_or_else(|| own.clone(), |path| workspace.name(&wrapper.join(path)));
        if encrypted::name_from_ciphertext(&object).is_some() {
            let reason = SkipReason::Unknowable(Unknowable::Encrypted);
            return manifests.skip(Place::new(&file, 0), title(&object), reason);
        }
        object.visit_mut(&mut |node| {
            if node.text().is_some_and(|text| unknown_names.contains(text)) {
                node.value = Unknowable::Encrypted.marker().into();
            }
        });
        twins.declare(object, &file, workspace.origin, &mut manifests);
    })?;
    Ok(manifests)
}

fn take_origin(object: &mut Node) -> Option<String> {
    let metadata = object.members_mut()?.get_mut("metadata")?.members_mut()?;
    let origin = metadata.get_mut("annotations")?.remove(ORIGIN)?;
    metadata.retain(|key, value| key != "annotations" || value.members().next().is_some());
    let origin =
        yaml::document(origin.text()?, &ORIGIN.into()).ok().filter(|origin| origin.get("repo").is_none())?;
    origin.get("path").or(origin.get("configuredIn"))?.spelling()
}
