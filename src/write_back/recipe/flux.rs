//! What a Flux Kustomization or HelmRelease renders, going by its sources in the cluster.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{ClusterValues, Files, OwnerKind, Recipe};
use crate::applier::{ManagingApplier, Session, Stored};
use crate::declared::paths;
use crate::json::Json;
use crate::kubernetes::ObjectRef;
use crate::yaml;

pub async fn kustomization(
    session: Session<'_>,
    managing: &ManagingApplier,
    owner: &Json<'_>,
) -> anyhow::Result<Recipe> {
    let (title, sources) = (&managing.title, managing.sources(session).await);
    let source = sources.first().with_context(|| format!("the source of {title} cannot be read"))?;
    let files = in_git(source, owner.text_at(&["spec", "path"]).unwrap_or_default())?;
    let mut recipe = Recipe::new(title, files, json!({}), OwnerKind::Kustomization)?;
    if let Some(post_build) = owner.at(&["spec", "postBuild"]) {
        let variables = recipe.origin.variables.insert(BTreeMap::new());
        for reference in post_build.list_at(&["substituteFrom"]) {
            // They serve only to find the object by its name.
            variables.extend(data(session, managing, reference).await.unwrap_or_default());
        }
        let own = post_build.get("substitute").map(Json::members).unwrap_or_default().iter();
        variables.extend(own.filter_map(|(key, value)| Some((key.to_string(), value.spelling()?.into()))));
    }
    Ok(recipe)
}

pub async fn helm_release(
    session: Session<'_>,
    managing: &ManagingApplier,
    owner: &Json<'_>,
) -> anyhow::Result<Recipe> {
    let (title, sources) = (&managing.title, managing.sources(session).await);
    let source = sources.iter().find(|source| source.name.kind != "HelmChart");
    let source = source.with_context(|| format!("the source of {title} cannot be read"))?;
    let of_helm_chart = sources
        .first()
        .filter(|first| first.name.kind == "HelmChart")
        .and_then(|chart| chart.tree.get("spec"));
    let chart = owner.at(&["spec", "chart", "spec"]).or(of_helm_chart).unwrap_or(&Json::Null);
    let (name, url) = (
        chart.text_at(&["chart"]).unwrap_or_default(),
        source.tree.text_at(&["spec", "url"]).unwrap_or_default(),
    );
    let deployed = paths::text(owner, ["status.history.0.chartVersion"]).unwrap_or_default();
    let asked = paths::text(&source.tree, ["spec.ref.tag"]).or(paths::text(chart, ["version"]));
    let version = deployed
        .split('+')
        .next()
        .filter(|version| !version.is_empty())
        .or(asked.as_deref())
        .unwrap_or_default();
    let is_plain_http = source.tree.at(&["spec", "insecure"]) == Some(&Json::Bool(true));
    let files = match (&*source.name.kind, url.rsplit_once('/')) {
        ("HelmRepository", _) => Files::chart(url, name, version, is_plain_http)?,
        ("OCIRepository", Some((registry, name))) => Files::chart(registry, name, version, is_plain_http)?,
        _ => in_git(source, name)?,
    };
    // In a GitRepository, they go from its root.
    let start = if matches!(files, Files::Git(..)) { "/" } else { "" };
    let value_files =
        chart.list_at(&["valuesFiles"]).iter().filter_map(|file| Some(format!("{start}{}", file.text()?)));
    let own_name = owner.text_at(&["metadata", "name"]).unwrap_or_default();
    let target = owner.text_at(&["spec", "targetNamespace"]);
    let release_name = paths::text(owner, ["spec.releaseName", "status.history.0.name"]);
    let settings = json!({
        "namespace": target.or(owner.text_at(&["metadata", "namespace"])),
        "helm": {
            "releaseName": release_name.or(target.map(|target| format!("{target}-{own_name}"))).as_deref().unwrap_or(own_name),
            "valueFiles": Vec::from_iter(value_files),
            "ignoreMissingValueFiles": chart.get("ignoreMissingValuesFiles"),
            "versionSuffix": deployed.contains('+'),
        },
    });
    let mut recipe = Recipe::new(title, files, settings, OwnerKind::HelmRelease)?;
    for reference in owner.list_at(&["spec", "valuesFrom"]) {
        let key = reference.text_at(&["valuesKey"]).unwrap_or("values.yaml");
        let Some(text) = data(session, managing, reference).await?.remove(key) else { continue };
        let mut tree =
            yaml::document(&text, &format!("the `valuesFrom` of {title}").into()).map(yaml::Node::into_tree);
        let target = reference.text_at(&["targetPath"]);
        if let Some(target) = target {
            let value = tree.ok().filter(Json::is_scalar).unwrap_or(Json::Text(text.into()));
            let mut values = Json::Null;
            *values.descend(&Vec::from_iter(target.split('.'))) = value;
            tree = Ok(values);
        }
        let is_secret = reference.text_at(&["kind"]) == Some("Secret");
        recipe.cluster_values.push(ClusterValues { tree: tree?, is_secret, is_last: target.is_some() });
    }
    Ok(recipe)
}

fn in_git(source: &Stored, path: &str) -> anyhow::Result<Files> {
    if source.name.kind != "GitRepository" {
        bail!("its files come from {}, and nothing tells how that is made from git", source.name);
    }
    // `main@sha1:3f2a91c...`
    let fetched = paths::text(&source.tree, ["status.artifact.revision"]);
    let asked = paths::text(&source.tree, ["spec.ref.commit|name|tag|branch"]);
    let revision = fetched.as_deref().and_then(|revision| revision.rsplit(':').next()).or(asked.as_deref());
    Files::git(source.tree.text_at(&["spec", "url"]).unwrap_or_default(), revision.unwrap_or_default(), path)
}

/// Of the ConfigMap or Secret that `reference` names in the owner's namespace.
async fn data(
    session: Session<'_>,
    managing: &ManagingApplier,
    reference: &Json<'_>,
) -> anyhow::Result<BTreeMap<String, String>> {
    let [kind, name] = ["kind", "name"].map(|key| reference.text_at(&[key]).unwrap_or_default());
    let namespace =
        managing.owner.as_ref().and_then(|owner| owner.name.namespace.as_deref()).unwrap_or_default();
    let found =
        session.find(&ObjectRef { group: "", version: "v1", kind, namespace, name }.to_name(true)).await?;
    let members = found.iter().filter_map(|found| found.tree.get("data")).flat_map(Json::members);
    let decoded = members.filter_map(|(key, value)| {
        let text = match kind {
            "Secret" => String::from_utf8(BASE64_STANDARD.decode(value.text()?).ok()?).ok()?,
            _ => value.text()?.into(),
        };
        Some((key.to_string(), text))
    });
    Ok(decoded.collect())
}

/// Of a Kustomization's or HelmRelease's `spec`, or of a post-renderer.
pub fn kustomization_of(spec: &Json<'_>) -> Value {
    let labels = spec.at(&["commonMetadata", "labels"]).map(|pairs| json!([{"pairs": pairs}]));
    // A HelmRelease's is the release's, and moves no object that names another.
    let namespace = spec.get("targetNamespace").filter(|_| spec.get("sourceRef").is_some());
    let mut kustomization = json!({"namespace": namespace, "labels": labels});
    for key in ["namePrefix", "nameSuffix", "patches", "images", "components"] {
        kustomization[key] = json!(spec.get(key));
    }
    kustomization
}
