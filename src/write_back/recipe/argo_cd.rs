//! The sources of an Application.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use super::{Files, OwnerKind, Recipe};
use crate::json::Json;
use crate::render::image_override;

/// In the order in which they win: of two sources with one object, Argo CD applies the later.
pub fn recipes(title: &str, application: &Json<'_>) -> anyhow::Result<Vec<Recipe>> {
    let sources = application.list_at(&["spec", "sources"]);
    let places: Vec<Vec<String>> = match application.at(&["spec", "sourceHydrator"]) {
        Some(_) => vec![["spec", "sourceHydrator", "drySource"].map(Into::into).into()],
        None if sources.is_empty() => vec![["spec", "source"].map(Into::into).into()],
        None => (0..sources.len())
            .rev()
            .map(|index| vec!["spec".into(), "sources".into(), index.to_string()])
            .collect(),
    };
    let has_manifests = |keys: &Vec<String>| {
        let source = application.find(keys).unwrap_or(&Json::Null);
        source.get("ref").is_none() || ["path", "chart"].iter().any(|key| source.get(key).is_some())
    };
    let (found, failed): (Vec<_>, Vec<_>) = places
        .into_iter()
        .filter(has_manifests)
        .map(|keys| recipe(title, application, keys))
        .partition(Result::is_ok);
    // One source that we cannot follow does not keep us from the others.
    if found.is_empty() { failed } else { found }.into_iter().collect()
}

fn recipe(title: &str, application: &Json<'_>, keys: Vec<String>) -> anyhow::Result<Recipe> {
    let source = application.find(&keys).with_context(|| format!("{title} has no source"))?;
    ensure!(source.get("plugin").is_none(), "{title} is rendered by a plugin, which cannot be run here");
    let directory = |key| source.at(&["directory", key]).filter(|value| !value.is_zero());
    let settings = json!({
        "application": application.text_at(&["metadata", "name"]),
        "namespace": application.text_at(&["spec", "destination", "namespace"]),
        "directory": {"recurse": directory("recurse"), "include": directory("include"), "exclude": directory("exclude")},
    });
    let mut recipe = Recipe::new(title, files(source)?, settings, OwnerKind::Application(keys))?;
    for written in source.list_at(&["helm", "valueFiles"]).iter().filter_map(Json::text) {
        let Some((name, path)) = written.strip_prefix('$').and_then(|rest| rest.split_once('/')) else {
            continue;
        };
        let mut others = application.list_at(&["spec", "sources"]).iter();
        let Some(other) = others.find(|other| other.text_at(&["ref"]) == Some(name)) else { continue };
        let Files::Git(remote, path) =
            Files::git(text(other, "repoURL"), text(other, "targetRevision"), path)?
        else {
            bail!("the value file {written} is not in git");
        };
        recipe.foreign_values.insert(PathBuf::from(written), (remote, path));
    }
    Ok(recipe)
}

fn text<'j>(source: &'j Json<'_>, key: &str) -> &'j str {
    source.text_at(&[key]).unwrap_or_default()
}

fn files(source: &Json<'_>) -> anyhow::Result<Files> {
    let [url, revision, path, chart] =
        ["repoURL", "targetRevision", "path", "chart"].map(|key| text(source, key));
    match chart {
        // A range of tags names no revision, and matters only if the repository has to be fetched.
        "" => Files::git(url, revision, path).or_else(|_| Files::git(url, "", path)),
        _ if url.contains("://") => Files::chart(url, chart, revision, false),
        _ => Files::chart(&format!("oci://{url}"), chart, revision, false),
    }
}

/// What `kustomize edit` makes of a source's `kustomize`.
pub fn kustomization(settings: &Json<'_>) -> Value {
    let images = settings.list_at(&["images"]).iter().filter_map(|image| image_override(image.text()?));
    let replicas = settings.list_at(&["replicas"]).iter().map(|entry| {
        json!({"name": entry.get("name"), "count": entry.get("count").and_then(|count| count.spelling()?.parse::<u64>().ok())})
    });
    let is_on = |key| settings.get(key) == Some(&Json::Bool(true));
    let labels = settings.get("commonLabels").map(|pairs| {
        json!([{"pairs": pairs, "includeSelectors": !is_on("labelWithoutSelector"), "includeTemplates": is_on("labelIncludeTemplates")}])
    });
    let some = |list: Vec<Value>| Some(list).filter(|list| !list.is_empty());
    let mut kustomization =
        json!({"images": some(images.collect()), "replicas": some(replicas.collect()), "labels": labels});
    for key in ["namePrefix", "nameSuffix", "namespace", "commonAnnotations", "patches", "components"] {
        kustomization[key] = json!(settings.get(key));
    }
    kustomization
}
