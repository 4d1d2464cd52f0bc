//! Which requests the API server should send us: `rules` from what git declares, and
//! `matchConditions` from who is trusted.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::admissionregistration::v1::{MatchCondition, RuleWithOperations};

use crate::config::Trusted;
use crate::declared::Snapshot;
use crate::json::quoted;
use crate::pattern::Pattern;
use crate::verdict::annotation;

/// The API server calls no webhook for the first group, and the cluster must never wait on us for the rest.
const NEVER_REGISTERED: &[(&str, &str)] = &[
    ("admissionregistration.k8s.io", "*"),
    ("coordination.k8s.io", "Lease"),
    ("events.k8s.io", "Event"),
    ("", "Event"),
];

/// The chart's objects outside its namespace: group, kind, and what follows the release's name.
/// Helm must be able to change them while we are down and fail closed.
const OWN_OBJECTS: &[(&str, &str, &str)] = &[
    (RBAC, "ClusterRole", ""),
    (RBAC, "ClusterRoleBinding", ""),
    (RBAC, "ClusterRoleBinding", "-view"),
    (RBAC, "Role", "-secrets"),
    (RBAC, "RoleBinding", "-secrets"),
    ("", "ConfigMap", "-dashboard"),
];
const RBAC: &str = "rbac.authorization.k8s.io";

/// What one entry of a webhook configuration is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Duty {
    Writes,
    Deletes,
    /// Where a site allows no mutating webhook.
    Everything,
    /// Trusted writes to an object with a drift annotation. This entry always fails open.
    Tidying,
}

/// One operation on one resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch {
    pub group: String,
    version: String,
    resource: String,
    operation: String,
}

impl Watch {
    fn new(group: &str, version: &str, resource: &str, operation: &str) -> Self {
        Self {
            group: group.into(),
            version: version.into(),
            resource: resource.into(),
            operation: operation.into(),
        }
    }
}

pub fn wanted(snapshot: &Snapshot, duty: Duty) -> BTreeSet<Watch> {
    let (writes, deletes) = (duty != Duty::Deletes, matches!(duty, Duty::Deletes | Duty::Everything));
    let mut watches = BTreeSet::new();
    for kind in &snapshot.kinds {
        let is_exempt = NEVER_REGISTERED
            .iter()
            .any(|(group, name)| *group == kind.group && ["*", &kind.name].contains(name));
        let Some(resource) = kind.resource.as_ref().filter(|_| !is_exempt) else { continue };
        // The API server converts to the version that a rule names.
        let declared: BTreeSet<_> = kind.entries.iter().map(|entry| &*entry.object.version).collect();
        for version in declared.into_iter().filter_map(|declared| resource.closest_version(declared)) {
            let scale = format!("{}/scale", resource.plural);
            let candidates = [
                (&resource.plural, "CREATE", writes),
                (&resource.plural, "UPDATE", writes),
                (&resource.plural, "DELETE", deletes),
                (&scale, "UPDATE", writes && version.scalable && duty != Duty::Tidying),
            ];
            let chosen = candidates.into_iter().filter(|(.., is_wanted)| *is_wanted);
            watches.extend(
                chosen.map(|(name, operation, _)| Watch::new(&kind.group, &version.name, name, operation)),
            );
        }
    }
    if deletes {
        watches.insert(Watch::new("", "v1", "namespaces", "DELETE"));
        watches.insert(Watch::new("apiextensions.k8s.io", "v1", "customresourcedefinitions", "DELETE"));
    }
    watches
}

pub fn watches_in(rules: &[RuleWithOperations]) -> BTreeSet<Watch> {
    // We never write a wildcard, so one is somebody's edit and not worth keeping.
    fn named(names: &Option<Vec<String>>) -> impl Iterator<Item = &String> {
        names.iter().flatten().filter(|name| !name.contains('*'))
    }
    let mut watches = BTreeSet::new();
    for rule in rules {
        for group in named(&rule.api_groups) {
            for version in named(&rule.api_versions) {
                for resource in named(&rule.resources) {
                    watches
                        .extend(named(&rule.operations).map(|it| Watch::new(group, version, resource, it)));
                }
            }
        }
    }
    watches
}

pub fn rules(watches: &BTreeSet<Watch>) -> Vec<RuleWithOperations> {
    let mut operations: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for watch in watches {
        operations
            .entry((&watch.group, &watch.version, &watch.resource))
            .or_default()
            .push(watch.operation.clone());
    }
    let mut resources: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((group, version, resource), operations) in operations {
        resources.entry((group, version, operations)).or_default().push(resource.clone());
    }
    let rule = |((group, version, operations), resources): ((&String, &String, _), _)| RuleWithOperations {
        api_groups: Some(vec![group.clone()]),
        api_versions: Some(vec![version.clone()]),
        operations: Some(operations),
        resources: Some(resources),
        scope: Some("*".into()),
    };
    resources.into_iter().map(rule).collect()
}

/// `release` is the name that the chart gives its objects.
pub fn conditions(trusted: &Trusted, release: Option<&str>, duty: Duty) -> Vec<MatchCondition> {
    let condition = |name: &str, expression| MatchCondition { name: name.into(), expression };
    let is_trusted = format!(
        "(has(request.userInfo.username) && ({})) || (has(request.userInfo.groups) && request.userInfo.groups.exists(group, {}))",
        is_any("request.userInfo.username", &trusted.users),
        is_any("group", &trusted.groups),
    );
    if duty != Duty::Tidying {
        let not_own = release.map(|name| condition("not-own-object", format!("!({})", is_own_object(name))));
        return [condition("not-trusted", format!("!({is_trusted})"))].into_iter().chain(not_own).collect();
    }
    let key = quoted(annotation::KEY);
    let annotated = ["object", "oldObject"].map(|it| {
        format!("({it} != null && has({it}.metadata.annotations) && {key} in {it}.metadata.annotations)")
    });
    vec![condition("has-drift-annotation", annotated.join(" || ")), condition("trusted", is_trusted)]
}

fn is_own_object(release: &str) -> String {
    let own: Vec<_> = OWN_OBJECTS
        .iter()
        .map(|(group, kind, suffix)| quoted(&format!("{group}/{kind}/{release}{suffix}")))
        .collect();
    // A collection delete has no name.
    format!(
        r#"has(request.name) && (request.kind.group + "/" + request.kind.kind + "/" + request.name) in [{}]"#,
        own.join(", ")
    )
}

/// CEL for "`subject` matches one of `patterns`". Names appear only as string literals.
fn is_any(subject: &str, patterns: &[Pattern]) -> String {
    let exact: Vec<_> = patterns.iter().filter_map(Pattern::exact).map(quoted).collect();
    let globs = patterns.iter().filter_map(|pattern| match pattern {
        Pattern::Any => Some("true".into()),
        Pattern::Regex { regex, .. } => Some(format!("{subject}.matches({})", quoted(regex.as_str()))),
        Pattern::Exact(_) => None,
    });
    std::iter::once(format!("{subject} in [{}]", exact.join(", ")))
        .chain(globs)
        .collect::<Vec<_>>()
        .join(" || ")
}
