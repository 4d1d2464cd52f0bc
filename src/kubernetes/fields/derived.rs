//! Recognises the values that the API server works out from the rest of an object.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::json::Json;
use crate::kubernetes::DefaultContext;

pub fn is_empty(context: &DefaultContext<'_>) -> bool {
    context.value.members().is_empty()
}

pub fn is_same_port(context: &DefaultContext<'_>) -> bool {
    context.sibling("port") == Some(context.value)
}

pub fn is_host_network_port(context: &DefaultContext<'_>) -> bool {
    context.root.at(&["spec", "hostNetwork"]) == Some(&Json::Bool(true))
        && context.sibling("containerPort") == Some(context.value)
}

/// `serviceAccount` is the old name of `serviceAccountName`, and the server writes both.
pub fn is_same_service_account(context: &DefaultContext<'_>) -> bool {
    let declared = |key| {
        context.declared_parent.and_then(|spec| spec.text_at(&[key])).is_some_and(|name| !name.is_empty())
    };
    let mirrors = context.sibling("serviceAccountName") == context.sibling("serviceAccount");
    context.value.text() == Some("default")
        || (mirrors && (context.key == "serviceAccount" || declared("serviceAccount")))
}

pub fn is_default_pull_policy(context: &DefaultContext<'_>) -> bool {
    let image =
        context.sibling("image").or(context.sibling("reference")).and_then(Json::text).unwrap_or_default();
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    let floats = tag.map_or(digest.is_empty() && !image.is_empty(), |tag| tag == "latest");
    context.value.text() == Some(if floats { "Always" } else { "IfNotPresent" })
}

pub fn is_template_label(context: &DefaultContext<'_>) -> bool {
    context.root.at(&["spec", "template", "metadata", "labels", context.key]) == Some(context.value)
}

/// Since 1.35, a Pod is given these labels of the node that it is bound to.
pub fn is_node_topology(context: &DefaultContext<'_>) -> bool {
    matches!(context.key, "topology.kubernetes.io/zone" | "topology.kubernetes.io/region")
}

pub fn is_backoff_per_index(context: &DefaultContext<'_>) -> bool {
    context.sibling("backoffLimitPerIndex").is_some() && context.value.integer() == Some(i32::MAX.into())
}

pub fn is_default_replacement_policy(context: &DefaultContext<'_>) -> bool {
    context.value.text()
        == Some(if context.sibling("podFailurePolicy").is_some() { "Failed" } else { "TerminatingOrFailed" })
}

pub fn is_default_policy_types(context: &DefaultContext<'_>) -> bool {
    let egress = context.sibling("egress").is_some_and(|rules| !rules.entries().is_empty());
    let types = context.value.entries().iter().filter_map(Json::text);
    types.eq(["Ingress"].into_iter().chain(egress.then_some("Egress")))
}

pub fn is_named_after_kind(context: &DefaultContext<'_>) -> bool {
    let kind = context.sibling("kind").and_then(Json::text).unwrap_or_default();
    context
        .value
        .text()
        .is_some_and(|name| name == kind.to_lowercase() || name.strip_suffix("List") == Some(kind))
}

pub fn is_default_toleration(entry: &Json<'_>) -> bool {
    entry.get("tolerationSeconds").is_some()
        && matches!(
            entry.text_at(&["key"]),
            Some("node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable")
        )
}

pub fn is_token_volume(entry: &Json<'_>) -> bool {
    entry.text_at(&["name"]).is_some_and(|name| name.starts_with("kube-api-access-"))
}

pub fn is_condition_taint(entry: &Json<'_>) -> bool {
    entry.text_at(&["key"]).is_some_and(|key| key.starts_with("node.kubernetes.io/"))
}

/// A CA bundle is PEM, as it is or in base64.
pub fn holds_no_certificate(bundle: &str) -> bool {
    const START: &[u8] = b"-----BEGIN";
    let has_start = |bytes: &[u8]| bytes.windows(START.len()).any(|window| window == START);
    let unwrapped: String = bundle.split_ascii_whitespace().collect();
    !has_start(bundle.as_bytes()) && !BASE64_STANDARD.decode(unwrapped).is_ok_and(|bytes| has_start(&bytes))
}

/// Nothing, or a newline in base64. A TLS Secret must have both its keys, so charts ship them like this.
pub fn is_blank_secret(value: &str) -> bool {
    matches!(value, "" | "Cg==")
}

/// A container that names only a limit requests as much.
pub fn is_same_as_limit(context: &DefaultContext<'_>) -> bool {
    let lists = ["containers", "initContainers"].map(|list| context.root.list_at(&["spec", list]));
    lists.into_iter().flatten().filter_map(|container| container.get("resources")).any(|resources| {
        is_in(context, resources.get("requests"))
            && resources.at(&["limits", context.key]) == Some(context.value)
    })
}

/// A LimitRange's `default` follows `max`, and its `defaultRequest` follows `default` or else `min`.
pub fn is_copied_bound(context: &DefaultContext<'_>) -> bool {
    context.root.list_at(&["spec", "limits"]).iter().any(|limit| {
        let bound = |name| limit.at(&[name, context.key]);
        let origin = if is_in(context, limit.get("default")) {
            bound("max")
        } else {
            bound("default").or(bound("min")).filter(|_| is_in(context, limit.get("defaultRequest")))
        };
        origin == Some(context.value)
    })
}

/// The server copies `dataSource` to `dataSourceRef`, and the other way round.
pub fn is_same_data_source(context: &DefaultContext<'_>) -> bool {
    let other = if context.key == "dataSource" { "dataSourceRef" } else { "dataSource" };
    context.declared_parent.is_some_and(|spec| spec.get(other).is_some())
        && context.sibling(other) == Some(context.value)
}

pub fn has_no_affinity(spec: &Json<'_>) -> bool {
    spec.text_at(&["sessionAffinity"]) == Some("None")
}

pub fn is_headless_policy(context: &DefaultContext<'_>) -> bool {
    context.value.text() == Some("RequireDualStack")
        && context.sibling("clusterIP").and_then(Json::text) == Some("None")
        && context.sibling("selector").is_none()
}

/// Whether the value is a member of this very map, and not of one that looks the same.
fn is_in(context: &DefaultContext<'_>, map: Option<&Json<'_>>) -> bool {
    context.parent.zip(map).is_some_and(|(parent, map)| std::ptr::eq(parent, map))
}
