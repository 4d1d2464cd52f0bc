//! Decides what a YAML document declares, and puts it in the form that the server would store.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{encrypted, variables};
use crate::compare::Unknowable;
use crate::config::Origin;
use crate::declared::{Caveat, Contents, Declared, SkipReason, Skipped};
use crate::json::Json;
use crate::kubernetes::{Resource, split_api_version};
use crate::text::{Place, short_line};
use crate::yaml::{Node, Value};

const HOOKS: &[&str] = &["helm.sh/hook", "argocd.argoproj.io/hook"];

/// Labels and annotations with which git tells the applier to keep its hands off.
const OPT_OUTS: &[(&str, &str)] = &[
    ("config.kubernetes.io/local-config", "true"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "ignore"),
    ("kustomize.toolkit.fluxcd.io/ssa", "ifnotpresent"),
    ("helm.toolkit.fluxcd.io/driftDetection", "disabled"),
];

#[derive(Default)]
pub struct Manifests {
    pub objects: Vec<Arc<Declared>>,
    pub skipped: Vec<Skipped>,
    pub caveats: Vec<Caveat>,
    /// The sum of the objects' [`Node::weight`].
    pub weight: usize,
}

impl Manifests {
    /// Adds one object. Anything that is not a manifest is passed over.
    pub fn add(&mut self, mut node: Node, file: &Arc<str>, origin: &Origin) {
        let Some((api_version, _)) = node.text_at(&["apiVersion"]).zip(node.text_at(&["kind"])) else {
            return;
        };
        if api_version.starts_with("kustomize.config.k8s.io/") {
            return;
        }
        let title = title(&node);
        node.remove("status");
        encrypted::hide(&mut node);
        if let (Some(values), false) =
            (&origin.variables, is_marked(&node, "kustomize.toolkit.fluxcd.io/substitute", "disabled"))
        {
            variables::substitute(&mut node, values);
        }
        if let Some(reason) = reason_to_skip(&node) {
            return self.skip(Place::new(file, node.line), title, reason);
        }
        fold_string_data(&mut node);
        let names_namespace = settle_identity(&mut node, &origin.namespace);
        self.weight += node.weight();
        self.objects.push(Arc::new(Declared::new(node, file.clone(), names_namespace)));
    }

    pub fn add_to(self, contents: &mut Contents) {
        contents.objects.extend(self.objects);
        contents.skipped.extend(self.skipped);
        contents.caveats.extend(self.caveats);
    }

    pub fn skip(&mut self, place: Place, what: String, reason: SkipReason) {
        self.skipped.push(Skipped { place, what, reason });
    }
}

pub fn title(node: &Node) -> String {
    let name = ["name", "generateName"].iter().find_map(|key| node.text_at(&["metadata", key]));
    let title = format!("{} {}", node.text_at(&["kind"]).unwrap_or_default(), name.unwrap_or_default());
    short_line(title.trim(), 120)
}

fn is_marked(node: &Node, key: &str, value: &str) -> bool {
    let mut marks =
        ["annotations", "labels"].into_iter().filter_map(|map| node.at(&["metadata", map, key])?.spelling());
    marks.any(|mark| mark.eq_ignore_ascii_case(value))
}

fn reason_to_skip(node: &Node) -> Option<SkipReason> {
    let identity: [&[&str]; 6] =
        [&[], &["apiVersion"], &["kind"], &["metadata"], &["metadata", "name"], &["metadata", "namespace"]];
    let is_hook = |key: &&str| {
        node.text_at(&["metadata", "annotations", key]).is_some_and(|hook| hook != "crd-install")
    };
    if HOOKS.iter().any(is_hook) {
        Some(SkipReason::Hook)
    } else if OPT_OUTS.iter().any(|(key, value)| is_marked(node, key, value)) {
        Some(SkipReason::OptedOut)
    } else if let Some(why) = identity.iter().find_map(|keys| Unknowable::of(node.at(keys)?.scalar()?)) {
        Some(SkipReason::Unknowable(why))
    } else {
        node.text_at(&["metadata", "name"]).is_none_or(str::is_empty).then_some(SkipReason::Unnamed)
    }
}

/// The server moves a Secret's `stringData` into `data`, encoded.
fn fold_string_data(node: &mut Node) {
    if (node.text_at(&["apiVersion"]), node.text_at(&["kind"])) != (Some("v1"), Some("Secret")) {
        return;
    }
    let Some((plain, root)) = node.remove("stringData").zip(node.members_mut()) else { return };
    let data = root.entry("data".into()).or_insert(Node { line: plain.line, ..Node::default() });
    match plain.value {
        Value::Map(members) => {
            if data.scalar() == Some(&Json::Null) {
                data.value = Value::Map(Default::default());
            }
            let encoded = members.into_iter().map(|(key, mut member)| {
                if member.scalar().and_then(Unknowable::of).is_none() {
                    member.value = BASE64_STANDARD.encode(member.spelling().unwrap_or_default()).into();
                }
                (key, member)
            });
            if let Some(data) = data.members_mut() {
                data.extend(encoded);
            }
        }
        Value::Scalar(marker) if Unknowable::of(&marker).is_some() => data.value = Value::Scalar(marker),
        _ => {}
    }
}

/// Gives the object the namespace that it will have, and tells whether it named one itself.
fn settle_identity(node: &mut Node, fallback: &str) -> bool {
    let group = split_api_version(node.text_at(&["apiVersion"]).unwrap_or_default()).0;
    let is_cluster_scoped =
        Resource::is_builtin_cluster_scoped(group, node.text_at(&["kind"]).unwrap_or_default());
    let own = node.at(&["metadata", "namespace"]).and_then(Node::spelling).filter(|name| !name.is_empty());
    let line = node.line;
    let Some(metadata) = node.members_mut().and_then(|root| root.get_mut("metadata")?.members_mut()) else {
        return false;
    };
    // Left in by `kubectl get -o yaml`. They are never compared, and the second may copy a Secret.
    metadata.remove("managedFields");
    metadata.get_mut("annotations").and_then(|annotations| annotations.remove(crate::json::LAST_APPLIED));
    metadata.remove("namespace");
    if !is_cluster_scoped {
        metadata.insert(
            "namespace".into(),
            Node { line, value: own.as_deref().unwrap_or(fallback).to_owned().into() },
        );
    }
    own.is_some()
}
