//! Where an edit goes in plain manifests or a kustomization: an override that sets the field, the manifest, or else the overlay or the owner.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::declaration::Declaration;
use super::kustomizations::Kustomizations;
use super::manifest::Manifest;
use super::owner::Owner;
use super::render::Source;
use super::trial::{Input, Trial};
use super::workbench::Workbench;
use crate::adopt::{Adoption, Subject, changed_images, split_image};
use crate::json::Json;
use crate::kubernetes::{ObjectName, ObjectRef};

pub async fn adopt(trial: &mut Trial<'_, '_>) -> anyhow::Result<()> {
    let (all, source) = (Kustomizations::of(trial.bench), &trial.declaration.source);
    let is_in_checkout = trial.is_in_checkout(&source.folder);
    let manifest = Manifest::of(trial.bench, &trial.declaration).filter(|_| is_in_checkout);
    let own = Source::kustomization_in(&source.folder);
    let is_kustomize = own.is_some();
    let nested = || Source::kustomization_in(all.below(&source.folder, &manifest.as_ref()?.file)?);
    let overlay = own.or_else(nested).filter(|_| is_in_checkout);

    let others = trial.bench.neighbours.folders(&trial.bench.copy, source);
    let others = Vec::from_iter(others.iter().map(|(folder, _)| &**folder));
    let is_shared = |manifest: &Manifest| {
        overlay
            .as_deref()
            .and_then(Path::parent)
            .is_some_and(|overlay| all.is_shared(&manifest.file, overlay, &others))
    };
    let manifest = manifest.filter(|manifest| !is_shared(manifest));
    // Where another owner deploys the same overlay, nothing in it is this one's alone.
    let has_own_place = trial.declaration.owner.as_ref().is_some_and(Owner::has_own_manifest);
    let is_deployed_twice = others.contains(&&*source.folder);
    // What sets a field already comes first. An image that is renamed in the manifest would only escape its override.
    trial.replace_overrides().await?;
    if is_kustomize && has_own_place && is_deployed_twice {
        trial.add_patches_to_owner(true).await?;
    }
    let inputs = overlay.iter().map(|file| inputs_of(trial, file)).collect::<anyhow::Result<Vec<_>>>()?;
    for input in inputs.iter().flatten() {
        trial.replace_values(input).await?;
    }
    if let Some(file) = &overlay {
        set_images(trial, &Input::File(file.clone(), 0), false).await?;
    }
    if let Some(manifest) = manifest {
        manifest.edit(trial).await?;
    }
    if let Some(file) = overlay.filter(|_| !trial.is_done()) {
        let (name, input) = (trial.declaration.name_in(trial.bench, Some(&file)), Input::File(file, 0));
        set_images(trial, &input, true).await?;
        add_replicas(trial, &input, &name).await?;
        for patch in inputs.iter().flatten().filter(|other| **other != input) {
            trial.extend(patch).await?;
        }
        trial.add_patches(&input, &["patches".into()], &name).await?;
    }
    // A plain manifest belongs in its own file, or nowhere.
    if is_kustomize || !inputs.is_empty() || !is_in_checkout {
        trial.add_patches_to_owner(is_kustomize).await?;
    }
    Ok(())
}

/// The overlay's kustomization, and those of its own patch files that are for the object.
fn inputs_of(trial: &Trial<'_, '_>, file: &Path) -> anyhow::Result<Vec<Input>> {
    let (own, folder) = (Input::File(file.into(), 0), file.parent().unwrap_or(file));
    let kustomization = trial.read(&own)?;
    let named = kustomization.list_at(&["patches"]).iter().filter_map(|patch| patch.get("path"));
    let named = named.chain(kustomization.list_at(&["patchesStrategicMerge"])).filter_map(Json::text);
    let files = named
        .filter_map(|path| folder.join(path).canonicalize().ok())
        .filter(|path| path.starts_with(folder));
    let patches = files.filter_map(|path| Manifest::in_patches(trial.bench, &trial.declaration, path));
    Ok([own].into_iter().chain(patches.map(|patch| patch.input())).collect())
}

async fn set_images(trial: &mut Trial<'_, '_>, input: &Input, may_add: bool) -> anyhow::Result<()> {
    for [old, new] in changed_images(trial.rendered(), &trial.wanted(None)) {
        let ([old_name, ..], [name, tag, digest]) = (split_image(&old), split_image(&new));
        let mut kustomization = trial.read(input)?;
        let entry = entry_where(&mut kustomization, "images", |entry| {
            entry.text_at(&["newName"]).or(entry.text_at(&["name"])) == Some(old_name)
        });
        if *entry == Json::Null && !may_add {
            continue;
        }
        let key = entry.text_at(&["name"]).unwrap_or(old_name).to_owned();
        let new_name = Some(name).filter(|name| *name != key);
        for (field, value) in
            [("name", Some(&*key)), ("newName", new_name), ("newTag", Some(tag)), ("digest", Some(digest))]
        {
            match value.filter(|value| !value.is_empty()) {
                Some(value) => entry.set(&[field], Json::from(value).to_static()),
                None => drop(entry.remove(field)),
            }
        }
        trial.attempt(input, kustomization).await?;
    }
    Ok(())
}

async fn add_replicas(trial: &mut Trial<'_, '_>, input: &Input, name: &str) -> anyhow::Result<()> {
    let count = trial.wanted(None).at(&["spec", "replicas"]).cloned();
    let Some(count) = count.filter(|count| trial.rendered().at(&["spec", "replicas"]) != Some(count)) else {
        return Ok(());
    };
    let mut kustomization = trial.read(input)?;
    let entry = entry_where(&mut kustomization, "replicas", |entry| entry.text_at(&["name"]) == Some(name));
    entry.set(&["name"], Json::from(name).to_static());
    entry.set(&["count"], count);
    trial.attempt(input, kustomization).await.map(drop)
}

/// A new one, if the list has none.
fn entry_where<'k>(
    kustomization: &'k mut Json<'static>,
    list: &str,
    fits: impl Fn(&Json<'_>) -> bool,
) -> &'k mut Json<'static> {
    let entries = kustomization.list_at(&[list]);
    let index = entries.iter().position(fits).unwrap_or(entries.len()).to_string();
    kustomization.descend(&[list, &index])
}

/// Has the overlay drop an object. A manifest is never deleted, as its file may hold much else.
pub async fn delete(
    bench: &mut Workbench<'_>,
    declaration: Declaration,
    object: &ObjectName,
) -> anyhow::Result<()> {
    let (source, rendered) = (&declaration.source, declaration.object());
    let file: Option<PathBuf> = Source::kustomization_in(&source.folder);
    let file =
        file.with_context(|| format!("{object} was deleted; take it out of {} yourself", rendered.file))?;
    let mut kustomization = bench.documents(&file)?.into_iter().next().unwrap_or_default();
    let name = declaration.name_in(bench, Some(&file));
    let version =
        crate::json::split_api_version(rendered.tree.text_at(&["apiVersion"]).unwrap_or_default()).1;
    let subject = Subject { object: ObjectRef { name: &name, version, ..object.id() }, has_namesake: false };
    for entry in Adoption::of_deletion(subject).entries {
        *entry_where(&mut kustomization, "patches", |_| false) = entry.tree();
    }
    bench.edit(&file, 0, &kustomization)?;
    let rest = declaration.objects.iter().filter(|other| !other.is(object));
    let after = source.render(bench, declaration.owner_tree()).await?.objects;
    ensure!(after.iter().eq(rest), "a patch that deletes {object} would change other objects too");
    Ok(())
}
