//! Puts a manifest in the form that the server would store.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::compare::Unknowable;
use crate::json::Json;
use crate::kubernetes::{Resource, split_api_version};
use crate::yaml::{Node, Value};

/// Tells whether the manifest names a namespace. It is put in `fallback` if it does not.
pub fn settle(node: &mut Node, fallback: &str) -> bool {
    fold_string_data(node);
    settle_identity(node, fallback)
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
