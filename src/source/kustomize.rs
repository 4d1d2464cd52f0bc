//! Renders a kustomization with the real `kustomize`, after checking where it reaches.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tokio::task::block_in_place;

use super::manifest::Manifests;
use super::render::{KUSTOMIZATION_FILES, Workspace, values_at};
use crate::MIB;
use crate::file::read_text;
use crate::problem::Place;
use crate::yaml::{self, Node};

const ORIGIN: &str = "config.kubernetes.io/origin";
const NO_NETWORK: &str = "http://127.0.0.1:0";

/// Where a kustomization names other files. Lists are passed through.
const REFERENCES: &[&str] = &[
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "generators",
    "transformers",
    "validators",
    "patchesstrategicmerge",
    "patches",
    "patches.path",
    "patchesjson6902.path",
    "replacements.path",
    "openapi.path",
    "configmapgenerator.files",
    "configmapgenerator.envs",
    "configmapgenerator.env",
    "secretgenerator.files",
    "secretgenerator.envs",
    "secretgenerator.env",
];

/// Where the config of a built-in generator or transformer does.
const PLUGIN_REFERENCES: &[&str] =
    &["path", "paths", "files", "envs", "env", "targetfilepath", "replacements.path"];

/// What a kustomization and its bases refer to.
#[derive(Default)]
struct Footprint {
    visited: HashSet<PathBuf>,
    /// A file outside its kustomization's own folder, as Flux allows.
    leaves_folder: bool,
    /// Plugin configs and remote bases may name files that we do not see.
    has_blind_spots: bool,
}

pub async fn render(workspace: &Workspace<'_>) -> anyhow::Result<Manifests> {
    let mut footprint = Footprint::default();
    block_in_place(|| footprint.follow(workspace))?;

    // Building through a wrapper makes kustomize say which file each object came from.
    let wrapper = workspace.scratch.path().join("wrapper");
    let relative = match workspace.folder.strip_prefix(workspace.scratch.path()) {
        Ok(inside) => Path::new("..").join(inside),
        Err(_) => {
            wrapper.iter().skip(1).map(|_| "..".as_ref()).chain(workspace.folder.iter().skip(1)).collect()
        }
    };
    let kustomization = serde_json::json!({"resources": [relative], "buildMetadata": ["originAnnotations"]});
    std::fs::create_dir(&wrapper)?;
    std::fs::write(wrapper.join("kustomization.yaml"), kustomization.to_string())?;

    let mut kustomize = workspace.command("kustomize");
    kustomize.env("GIT_ALLOW_PROTOCOL", if workspace.origin.remote_bases { "https" } else { "" });
    if !workspace.origin.remote_bases {
        // A proxy that cannot exist stops the downloads that a generated plugin config may ask for.
        kustomize.envs([("HTTP_PROXY", NO_NETWORK), ("HTTPS_PROXY", NO_NETWORK), ("NO_PROXY", "localhost")]);
    }
    kustomize.arg("build").arg(&wrapper);
    if footprint.leaves_folder && !footprint.has_blind_spots {
        kustomize.arg("--load-restrictor=LoadRestrictionsNone");
    }
    let output = workspace.run(&mut kustomize).await?;

    let (mut manifests, own) =
        (Manifests::default(), workspace.name(&workspace.folder.join(KUSTOMIZATION_FILES[0])));
    block_in_place(|| {
        yaml::documents(&output, &"the output of kustomize".into(), |mut object| {
            let file = take_origin(&mut object)
                .map_or_else(|| own.clone(), |path| workspace.name(&wrapper.join(path)));
            object.visit_mut(&mut |node| node.line = 0);
            manifests.add(object, &file, workspace.origin);
        })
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

impl Footprint {
    fn follow(&mut self, workspace: &Workspace<'_>) -> anyhow::Result<()> {
        let mut pending = vec![workspace.folder.clone()];
        while let Some(folder) = pending.pop() {
            for file in
                KUSTOMIZATION_FILES.map(|name| folder.join(name)).into_iter().filter(|file| file.is_file())
            {
                let (kustomization, name) = (workspace.read_yaml(&file)?, workspace.name(&file));
                for (field, node, reference) in references(&kustomization, REFERENCES) {
                    let refuse = |why: &str| {
                        Place::new(&name, node.line).problem(format_args!("an entry of `{field}` {why}"))
                    };
                    let target = workspace
                        .resolve(&folder, reference)
                        .ok_or_else(|| refuse("leads out of the repository"))?;
                    let is_plugin = matches!(field, "generators" | "transformers" | "validators");
                    let is_remote = is_url(reference)
                        || !target.exists() && looks_like_repository(reference)
                        || is_plugin && plugin_names_url(reference, &target);
                    if is_remote && !workspace.origin.remote_bases {
                        return Err(
                            refuse("is remote; allow it with `kustomize: {remoteBases: true}`").into()
                        );
                    }
                    self.has_blind_spots |= is_remote || is_plugin;
                    self.leaves_folder |= target.is_file() && !target.starts_with(&folder);
                    if target.is_dir() && self.visited.insert(target.clone()) {
                        pending.push(target);
                    }
                }
            }
        }
        Ok(())
    }
}

fn references<'n>(
    config: &'n Node,
    fields: &'static [&'static str],
) -> impl Iterator<Item = (&'static str, &'n Node, &'n str)> {
    fields.iter().flat_map(move |field| {
        values_at(config, field).into_iter().filter_map(move |node| {
            let text = node.text()?;
            // A generator's file may be given a key, as in `key=path`.
            Some((
                *field,
                node,
                text.split_once('=').filter(|_| field.ends_with("files")).map_or(text, |(_, path)| path),
            ))
        })
    })
}

/// kustomize fetches these even where a file has the same name.
fn is_url(reference: &str) -> bool {
    let scheme = reference.split_once("://").map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| !scheme.contains([' ', '\n', '{', '[']))
}

/// A plugin's config is a file, or stands inline.
fn plugin_names_url(reference: &str, file: &Path) -> bool {
    let (text, mut names_url) = (read_text(file, &"".into(), 4 * MIB), false);
    // kustomize reports a config that it cannot read.
    let _ = yaml::documents(text.as_deref().unwrap_or(reference), &"".into(), |document| {
        for config in document.into_objects() {
            names_url |= references(&config, PLUGIN_REFERENCES).any(|(_, _, reference)| is_url(reference));
        }
    });
    names_url
}

fn looks_like_repository(reference: &str) -> bool {
    let is_inline_patch = reference.contains(['\n', ' ', '{']);
    !is_inline_patch
        && (reference.contains([':', '@']) || reference.to_lowercase().starts_with("github.com/"))
}
