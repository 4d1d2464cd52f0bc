//! What Kustomize does with a list in a merge patch. It goes by a schema of its own, not the cluster's.

use std::collections::HashSet;

use crate::json::Json;
use crate::kubernetes::{ObjectRef, Resource};

/// The kinds in which we rely on it to merge by key.
const KNOWN_KINDS: &[&str] = &[
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Job",
    "Pod",
    "PodTemplate",
    "ReplicaSet",
    "ReplicationController",
    "Service",
    "StatefulSet",
];

/// The lists of built-in kinds that it merges, each with the key that we can address entries by.
const MERGED: &[(&str, Option<&str>)] = &[
    ("containers", Some("name")),
    ("initContainers", Some("name")),
    ("env", Some("name")),
    ("volumes", Some("name")),
    ("imagePullSecrets", Some("name")),
    ("volumeMounts", Some("mountPath")),
    ("volumeDevices", Some("devicePath")),
    ("hostAliases", Some("ip")),
    ("ports", Some("containerPort")),
    ("drivers", None),
    ("ephemeralContainers", None),
    ("finalizers", None),
    ("ownerReferences", None),
    ("podCIDRs", None),
    ("secrets", None),
    ("topologySpreadConstraints", None),
    ("webhooks", None),
];

pub enum Handling {
    /// The patch's list takes the place of git's.
    Replaced,
    ByKey(&'static str),
    /// It would be merged, but not into what we want. Only a JSON patch can set it.
    Unreliable,
}

/// `is_literal` says that `git` is spelled just as the manifest has it.
pub fn handling(
    object: ObjectRef<'_>,
    list: &str,
    is_literal: bool,
    git: &[Json<'_>],
    wanted: &[Json<'_>],
) -> Handling {
    let is_built_in = Resource::builtin(object.group, object.kind).is_some();
    let key = match MERGED.iter().find(|(name, _)| *name == list).filter(|_| is_built_in) {
        None => return Handling::Replaced,
        Some(("ports", _)) if object.kind == "Service" => "port",
        Some((_, Some(key))) if object.version == "v1" && KNOWN_KINDS.contains(&object.kind) => key,
        Some(_) => return Handling::Unreliable,
    };
    let is_unique = |entries: &[Json<'_>]| {
        let mut seen = HashSet::new();
        entries
            .iter()
            .all(|entry| entry.get(key).and_then(Json::spelling).is_some_and(|value| seen.insert(value)))
    };
    // It silently skips a port unless the patch and the manifest spell out `protocol` alike.
    let mut protocols = git.iter().chain(wanted).map(|entry| entry.get("protocol"));
    let first = protocols.next();
    let ports_fit = list != "ports" || (is_literal && protocols.all(|protocol| Some(protocol) == first));
    if is_unique(git) && is_unique(wanted) && ports_fit { Handling::ByKey(key) } else { Handling::Unreliable }
}

/// Kustomize puts a patch's entries first. Where that would change the meaning, those before them are named too.
pub fn order_matters(list: &str, wanted: &[Json<'_>]) -> bool {
    let refers = |entry: &Json<'_>| entry.text_at(&["value"]).is_some_and(|value| value.contains("$("));
    matches!(list, "containers" | "initContainers") || (list == "env" && wanted.iter().any(refers))
}
