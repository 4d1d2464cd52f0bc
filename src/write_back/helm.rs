//! Where an edit goes in a chart's values: the value that produces the field, or else a post-renderer.

use std::fs;
use std::sync::LazyLock;

use anyhow::Context;
use regex_lite::Regex;
use walkdir::WalkDir;

use super::owner_kustomization::Replaced;
use super::recipe::OwnerKind;
use super::trial::{Input, Trial};
use super::workbench::is_encrypted;
use crate::adopt::{Candidate, candidates, candidates_by_type, override_in};
use crate::json::Json;
use crate::yaml;

/// A template with which Helm itself tells the merged values, those of subcharts included.
const PROBE: &str =
    "{apiVersion: driftgate.dev/v1, kind: Values, metadata: {name: values}, values: {{ toJson .Values }} }\n";
static REFERENCE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\.Values\.(\w+(?:\.\w+){0,8})").ok());

pub async fn adopt(trial: &mut Trial<'_, '_>) -> anyhow::Result<()> {
    trial.replace_overrides().await?;
    let mut tried = Vec::new();
    'changed: while !trial.is_done() {
        let values = merged_values(trial).await?;
        let all = [candidates, candidates_by_type]
            .map(|guess| guess(&values, trial.rendered(), &trial.wanted(None)));
        for candidate in all.into_iter().flatten() {
            if !tried.contains(&candidate) && set(trial, &values, &candidate).await? {
                continue 'changed;
            }
            tried.push(candidate);
        }
        break;
    }
    if waits_for_version(trial) && !trial.bench.changes().is_empty() {
        trial.bench.remarks.push("Flux takes this change only with a new `version` in Chart.yaml".into());
    }
    let recipe = &trial.declaration.source.recipe;
    let mut given = recipe.cluster_values.iter().filter(|values| values.is_last || values.is_secret);
    let is_given =
        given.any(|values| !candidates(&values.tree, trial.rendered(), &trial.wanted(None)).is_empty());
    let why = match (&recipe.owner_kind, is_given) {
        (OwnerKind::None, true) => "the release may have its value from --set, or from a file that is not here; name its files with --values".into(),
        _ => format!("the chart has no such value, and {} takes no patches for a chart", recipe.title),
    };
    if recipe.owner_kind == OwnerKind::HelmRelease {
        return trial.add_patches_to_owner(false).await;
    }
    trial.note_obstacle(trial.lacking(), why);
    Ok(())
}

/// With a null for each value that a template asks for and nothing sets, and without what comes from a Secret.
async fn merged_values(trial: &Trial<'_, '_>) -> anyhow::Result<Json<'static>> {
    let source = &trial.declaration.source;
    let templates = source.folder.join("templates");
    let probe = fs::create_dir_all(&templates)
        .and_then(|()| Replaced::new(templates.join("driftgate-values.yaml"), PROBE))?;
    let render = source.render(trial.bench, trial.declaration.owner_tree()).await?;
    drop(probe);
    let probed = render
        .objects
        .into_iter()
        .find(|object| object.tree.text_at(&["apiVersion"]) == Some("driftgate.dev/v1"));
    let mut values = probed
        .and_then(|mut probed| probed.tree.remove("values"))
        .context("helm does not tell the chart's values")?;
    let texts = WalkDir::new(&templates)
        .into_iter()
        .flatten()
        .filter_map(|entry| fs::read_to_string(entry.path()).ok());
    for text in texts {
        for found in REFERENCE.iter().flat_map(|reference| reference.captures_iter(&text)) {
            let keys = Vec::from_iter(found[1].split('.'));
            let is_free = |depth| {
                values.at(&keys[..depth]).is_none_or(|value| matches!(value, Json::Map(_) | Json::Null))
            };
            if (1..keys.len()).all(is_free) {
                values.descend(&keys);
            }
        }
    }
    source
        .recipe
        .cluster_values
        .iter()
        .filter(|given| given.is_secret)
        .for_each(|given| subtract(&mut values, &given.tree));
    Ok(values)
}

fn subtract(values: &mut Json<'static>, part: &Json<'_>) {
    for (key, member) in part.members() {
        match values.get_mut(key) {
            Some(inner) if matches!(member, Json::Map(_)) => subtract(inner, member),
            _ => drop(values.remove(key)),
        }
    }
}

/// Tries `candidate` in the values that are closest to this one release.
async fn set(
    trial: &mut Trial<'_, '_>,
    values: &Json<'static>,
    candidate: &Candidate,
) -> anyhow::Result<bool> {
    let (changed, Some(input)) = (candidate.applied_to(values), place_for(trial, candidate)?) else {
        return Ok(false);
    };
    let (current, mut last) = (trial.read(&input)?, None);
    for with_nulls in [false, true] {
        // An Application may have its values as text.
        let tree = match current.text() {
            Some(text) => {
                let name = format!("the values of {}", trial.declaration.source.recipe.title).into();
                let layer = yaml::document(text, &name)?.into_tree();
                Json::Text(
                    yaml::rewrite(text, &name, 0, &override_in(&layer, values, &changed, with_nulls))?.into(),
                )
            }
            None => override_in(&current, values, &changed, with_nulls),
        };
        if last.replace(tree.clone()).as_ref() != Some(&tree) && trial.attempt(&input, tree).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The inline values if they set it, as they win. Then the last value file, since earlier ones and the chart's own
/// tend to be shared. An owner's own inline values go before a file that others read too.
fn place_for(trial: &Trial<'_, '_>, candidate: &Candidate) -> anyhow::Result<Option<Input>> {
    let (source, owner) = (&trial.declaration.source, trial.declaration.owner_tree());
    let inline = source.recipe.owner_kind.inline_values(owner).map(Input::Owner);
    let mut own = inline.as_ref().map(|inline| trial.read(inline)).transpose()?.unwrap_or_default();
    if let Some(text) = own.text() {
        own = yaml::document(text, &source.recipe.title.as_str().into())?.into_tree();
    }
    let is_set_in = |values: &Json<'_>| candidate.0.iter().any(|(keys, _)| values.find(keys).is_some());
    if is_set_in(&own)
        || source.recipe.cluster_values.iter().any(|given| inline.is_some() && is_set_in(&given.tree))
    {
        return Ok(inline);
    }
    let is_editable = |file: &std::path::PathBuf| {
        trial.is_in_checkout(file)
            && trial.bench.documents(file).is_ok_and(|documents| !documents.iter().any(is_encrypted))
    };
    let written = source.recipe.origin_for(owner).helm.value_files;
    let last_file = written.iter().rev().filter_map(|file| source.value_file(file)).find(is_editable);
    let defaults = Some(source.folder.join("values.yaml")).filter(|file| trial.is_in_checkout(file));
    let prefers_inline = waits_for_version(trial) || (last_file.is_none() && !own.is_zero());
    let Some(file) = last_file.or(defaults) else { return Ok(inline) };
    let is_shared = !trial.bench.neighbours.sharing(&trial.bench.copy, source, &file).is_empty();
    let has_own_place = trial.declaration.owner.as_ref().is_some_and(|owner| owner.has_own_manifest());
    Ok(inline.filter(|_| has_own_place && (is_shared || prefers_inline)).or(Some(Input::File(file, 0))))
}

/// By default, Flux packs a chart from git and its value files anew only when the chart's version changes.
fn waits_for_version(trial: &Trial<'_, '_>) -> bool {
    let chart = trial.declaration.owner_tree().at(&["spec", "chart", "spec"]);
    chart.is_some_and(|chart| chart.text_at(&["reconcileStrategy"]) != Some("Revision"))
}
