//! Says where printed patches belong, which depends on the kind of source.

use crate::applier::ManagingApplier;
use crate::config::Config;
use crate::declared::{AppliedFrom, Location, Provenance};
use crate::json::Json;
use crate::text::without_credentials;

/// `chain` is the object's applier and its parents, as far as they could be read.
pub fn destination(provenance: &Provenance, chain: &[ManagingApplier], config: &Config) -> String {
    let Some(AppliedFrom { applier, owner, locations, .. }) = &provenance.applied else {
        return of_listed(provenance, config);
    };
    if let Some(release) = provenance.release().filter(|_| !provenance.is_from_git()) {
        let caveat = if release.revision.is_none() {
            " Its record was not read, so a removal may be missed."
        } else {
            ""
        };
        return format!(
            "Make this change in the chart or values of {provenance}, or give the patch to a Kustomize post-renderer.{caveat}"
        );
    }
    let Some(owner) = owner else {
        return format!("Make the same change in the files from which {applier} applies the object.");
    };
    let mut kinds = config.appliers.iter().filter_map(|applier| applier.owner.as_ref());
    let kind = kinds.find(|kind| owner.split(' ').next() == Some(&kind.kind));
    let holder = chain.iter().skip(1).find(|parent| !parent.is_application_set());
    let holder = match (chain.get(1).filter(|parent| parent.is_application_set()), holder) {
        (Some(set), Some(holder)) => {
            format!(" {owner} is made by {}, which is declared in {}.", set.title, holder.whereabouts())
        }
        (Some(set), None) => format!(" {owner} is made by {}.", set.title),
        (None, Some(holder)) => format!(" {owner} is declared in {}.", holder.whereabouts()),
        (None, None) => String::new(),
    };
    let places =
        Vec::from_iter(locations.iter().map(Location::without_revision).filter(|place| !place.is_empty()))
            .join(" or ");
    let application = chain
        .first()
        .and_then(|managing| managing.owner.as_ref())
        .filter(|own| own.name.kind == "Application");
    let advice = match (kind.and_then(|kind| kind.patches.as_ref()), application) {
        (_, Some(application)) => of_application(owner, &application.tree, locations, &holder),
        (Some(field), _) if kind.is_some_and(|kind| kind.release.is_some()) => {
            format!(
                "Set the value that produces it in `spec.values` of {owner}. If the chart has none, add this to its `{field}`.{holder}"
            )
        }
        (Some(field), _) if places.is_empty() => format!("Add this in git to `{field}` of {owner}.{holder}"),
        (Some(field), _) => {
            format!("Add this in git to `{field}` of {owner}, or make the same change in {places}.{holder}")
        }
        (None, _) if places.is_empty() => {
            format!("Make the same change in the manifests, values or templates of {owner}.{holder}")
        }
        (None, _) => format!("Make the same change in {places}."),
    };
    let needs_sync = kind.is_some_and(|kind| kind.skips_matching);
    advice
        + if needs_sync {
            " Then sync it once, although it will look in sync; `break-glass --close` does that."
        } else {
            ""
        }
}

fn of_listed(provenance: &Provenance, config: &Config) -> String {
    let origin =
        config.sources.iter().find(|source| source.name == provenance.source).map(|source| &source.origin);
    let remote = origin.and_then(|origin| origin.remote.as_ref());
    let repository =
        remote.map(|remote| format!("{}, ", without_credentials(&remote.url))).unwrap_or_default();
    let folder = origin.map(|origin| origin.place().to_string()).unwrap_or_default();
    // Only a plain manifest has a line, and only a chart has templates.
    match &provenance.place {
        Some(place) if place.line.is_some() => {
            format!("Make the same change in its manifest: {repository}{place}.")
        }
        Some(place) if place.file.contains("templates/") => {
            format!(
                "A chart takes no patches: set the value that produces it in the values of {repository}{folder} ({provenance})."
            )
        }
        _ => format!(
            "Add this to `patches` in the kustomization of {repository}{folder}, or make the same change where it is declared ({provenance})."
        ),
    }
}

/// Only a render tells which of several sources has the object.
fn of_application(owner: &str, application: &Json<'_>, locations: &[Location], holder: &str) -> String {
    let several = application.list_at(&["spec", "sources"]);
    let sources = if several.is_empty() {
        Vec::from_iter(application.at(&["spec", "source"]))
    } else {
        several.iter().collect()
    };
    let kind_of = |index: usize, source: &Json<'_>| {
        let kinds = application.list_at(&["status", "sourceTypes"]);
        let found = kinds.get(index).or(application.at(&["status", "sourceType"])).and_then(Json::text);
        let asked = [("helm", "Helm"), ("chart", "Helm"), ("kustomize", "Kustomize")]
            .into_iter()
            .find(|(key, _)| source.get(key).is_some());
        found.filter(|kind| !kind.is_empty()).or(asked.map(|(_, kind)| kind)).unwrap_or_default().to_owned()
    };
    let mut ways = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let place = match source
            .text_at(&["repoURL"])
            .filter(|_| application.at(&["spec", "sourceHydrator"]).is_none())
        {
            Some(url) => [
                without_credentials(url),
                source.text_at(&["path"]).or(source.text_at(&["chart"])).unwrap_or(".").into(),
            ]
            .join(", "),
            None => locations.first().map(Location::without_revision).unwrap_or_default(),
        };
        let way = match &*kind_of(index, source) {
            _ if source.get("ref").is_some() && source.get("path").is_none() => continue,
            "Kustomize" => format!("add this to `patches` in the kustomization in {place}."),
            "Helm" => format!(
                "Argo CD takes no patches for a chart, so set the value that produces it in {}",
                values_of(owner, source, several, holder)
            ),
            "Directory" => format!(
                "a plain folder takes no patches, so make the same change in its manifest in {place}."
            ),
            _ => format!("make the same change in {place}."),
        };
        ways.push(format!(
            "{} {place}: {way}",
            if several.len() > 1 { "If it comes from" } else { "It comes from" }
        ));
    }
    match ways.is_empty() {
        true => format!("Make the same change in the manifests or values of {owner}.{holder}"),
        false => ways.join(" "),
    }
}

/// The end of a sentence that says where a Helm source has its values.
fn values_of(owner: &str, source: &Json<'_>, others: &[Json<'_>], holder: &str) -> String {
    let is_inline =
        ["values", "valuesObject", "parameters"].iter().any(|key| source.at(&["helm", key]).is_some());
    let file = source
        .list_at(&["helm", "valueFiles"])
        .last()
        .and_then(Json::text)
        .filter(|file| !file.contains("://"));
    let file = file.map(|file| {
        let (name, path) = file.strip_prefix('$').and_then(|rest| rest.split_once('/')).unwrap_or_default();
        let other = others.iter().find(|other| other.text_at(&["ref"]) == Some(name));
        other
            .and_then(|other| other.text_at(&["repoURL"]))
            .map_or(file.into(), |url| format!("{}, {path}", without_credentials(url)))
    });
    match (file, is_inline || source.get("chart").is_some()) {
        (Some(file), _) if !is_inline => format!("{file}."),
        (Some(file), _) => format!("{file}, or in the inline values of {owner}.{holder}"),
        (None, true) => format!("the inline values of {owner}.{holder}"),
        (None, false) => "its values.yaml.".into(),
    }
}
