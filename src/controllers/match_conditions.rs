//! The `matchConditions` of our webhooks. The API server weighs them itself, so what they leave out
//! never waits on us, even when we fail closed.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::MatchCondition;

use super::webhook_rules::{Purpose, RuleEntry};
use crate::config::Config;
use crate::declared::{annotation, baseline};
use crate::json::quoted;
use crate::kubernetes::{FOLDED_ENTRIES, OUR_PREFIX};
use crate::text::Pattern;

/// The name of the one condition that comes and goes with the config.
pub const DECLARED: &str = "may-be-declared";

/// The chart's objects outside its namespace: group, kind, and what follows the release's name.
/// Helm must be able to change them while we are down and fail closed.
const OWN_OBJECTS: &[(&str, &str, &str)] = &[
    (RBAC, "ClusterRole", ""),
    (RBAC, "ClusterRoleBinding", ""),
    (RBAC, "ClusterRoleBinding", "-view"),
    (RBAC, "ClusterRole", "-reports"),
    (RBAC, "ClusterRoleBinding", "-reports"),
    (RBAC, "Role", "-secrets"),
    (RBAC, "RoleBinding", "-secrets"),
    ("", "ConfigMap", "-dashboard"),
];
const RBAC: &str = "rbac.authorization.k8s.io";

/// A write to `status` concerns us only if it changes annotations, which it can.
const NOT_ONLY_STATUS: &str = r#"!has(request.subResource) || request.subResource != "status" || object.metadata.?annotations != oldObject.metadata.?annotations"#;

const IS_SCALE: &str = r#"has(request.subResource) && request.subResource == "scale""#;

/// `release` is the name that the chart gives its objects, and `entries` are the webhook's rules.
pub fn conditions(
    config: &Config,
    release: Option<&str>,
    purpose: Purpose,
    entries: &BTreeSet<RuleEntry>,
) -> Vec<MatchCondition> {
    let is_trusted = format!(
        "(has(request.userInfo.username) && ({})) || (has(request.userInfo.groups) && request.userInfo.groups.exists(group, {}))",
        is_any("request.userInfo.username", &config.trusted.users),
        is_any("group", &config.trusted.groups),
    );
    let conditions = match purpose {
        Purpose::AnnotationUpkeep => {
            vec![("needs-upkeep", Some(needs_upkeep(config))), ("trusted", Some(is_trusted))]
        }
        _ => vec![
            ("not-only-status", (purpose != Purpose::Deletes).then(|| NOT_ONLY_STATUS.into())),
            ("not-trusted", Some(format!("!({is_trusted})"))),
            ("not-own-object", release.map(|name| format!("!({})", is_own_object(name)))),
        ],
    };
    let declared =
        (DECLARED, (!config.appliers.is_empty()).then(|| may_be_declared(config, purpose, entries)));
    let conditions = conditions.into_iter().chain([declared]);
    conditions
        .filter_map(|(name, expression)| Some(MatchCondition { name: name.into(), expression: expression? }))
        .collect()
}

/// A trusted write concerns us if the object has something of ours, or if it takes fields from an applier.
fn needs_upkeep(config: &Config) -> String {
    let annotated = ["object", "oldObject"].into_iter().flat_map(|object| {
        [annotation::KEY, baseline::KEY].map(|key| {
            format!("({object} != null && {object}.metadata.?annotations[?{}].hasValue())", quoted(key))
        })
    });
    let managers = applier_managers(config);
    let by_applier = [
        has_entry("oldObject", &format!("entry.manager.startsWith({})", quoted(OUR_PREFIX))),
        format!(
            r#"(!(has(request.options) && request.options != null && has(request.options.fieldManager) && request.options.fieldManager in {managers}) && {})"#,
            has_entry(
                "oldObject",
                &format!(
                    "entry.manager in {managers} && !(entry in object.metadata.?managedFields.orValue([]))"
                )
            ),
        ),
        // Scaling to zero leaves no manager behind to show who did it.
        format!("({IS_SCALE} && !object.?spec.?replicas.hasValue())"),
    ];
    annotated
        .chain(by_applier.into_iter().filter(|_| !config.appliers.is_empty()))
        .collect::<Vec<_>>()
        .join(" || ")
}

/// A kind that a source lists, an object with a field of an applier's or a saved baseline, or a `Scale`, which
/// may show nothing of the applier.
fn may_be_declared(config: &Config, purpose: Purpose, entries: &BTreeSet<RuleEntry>) -> String {
    let is_appliers = format!(
        "(entry.manager in {} || entry.manager == {})",
        applier_managers(config),
        quoted(FOLDED_ENTRIES)
    );
    let mut cases = vec![
        has_entry("oldObject", &is_appliers),
        format!(
            r#"(request.operation + " " + request.resource.group + "/" + request.resource.resource) in {}"#,
            list(entries.iter().filter_map(RuleEntry::listed_name))
        ),
        // A ReplicaSet has a copy of its Deployment's, which names the Deployment.
        format!(
            r#"(oldObject != null && oldObject.metadata.?annotations[?{}].orValue("").startsWith({} + request.kind.kind + "/"))"#,
            quoted(baseline::KEY),
            quoted(r#"{"object":""#)
        ),
        format!("({IS_SCALE})"),
    ];
    if purpose == Purpose::AnnotationUpkeep {
        // An apply after the managed fields were reset.
        cases.push(has_entry("object", &is_appliers));
    }
    cases.join(" || ")
}

/// CEL for "`object` has a managedFields `entry` for which `test` holds".
fn has_entry(object: &str, test: &str) -> String {
    format!(
        "({object} != null && has({object}.metadata.managedFields) && {object}.metadata.managedFields.exists(entry, has(entry.manager) && {test}))"
    )
}

fn applier_managers(config: &Config) -> String {
    list(config.applier_managers().map(String::from))
}

fn list(names: impl Iterator<Item = String>) -> String {
    let names: BTreeSet<_> = names.map(|name| quoted(&name)).collect();
    format!("[{}]", Vec::from_iter(names).join(", "))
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
