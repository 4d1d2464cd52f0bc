//! The `matchConditions` of our webhooks. The API server weighs them itself, so what they leave out
//! never waits on us, even when we fail closed.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::MatchCondition;

use super::webhook_rules::{Purpose, RuleEntry};
use crate::config::Config;
use crate::declared::annotation;
use crate::json::quoted;
use crate::kubernetes::identities::SERVICE_ACCOUNT_PREFIX;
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
            let key = quoted(annotation::KEY);
            let annotated = ["object", "oldObject"].map(|it| {
                format!(
                    "({it} != null && has({it}.metadata.annotations) && {key} in {it}.metadata.annotations)"
                )
            });
            vec![("has-drift-annotation", Some(annotated.join(" || "))), ("trusted", Some(is_trusted))]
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

/// A kind that a source lists, or an object with a field of an applier's.
fn may_be_declared(config: &Config, purpose: Purpose, entries: &BTreeSet<RuleEntry>) -> String {
    let list = |names: BTreeSet<String>| names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let managers = list(config.appliers.iter().flat_map(|applier| applier.managers.clone()).collect());
    let has_record = |it: &str| {
        format!(
            "({it} != null && has({it}.metadata.managedFields) && {it}.metadata.managedFields.exists(entry, has(entry.manager) && entry.manager in [{managers}]))"
        )
    };
    let listed = list(entries.iter().filter_map(RuleEntry::listed_name).collect());
    let is_listed = format!(
        r#"(request.operation + " " + request.resource.group + "/" + request.resource.resource) in [{listed}]"#
    );
    let further = match purpose {
        // An apply after the managed fields were reset.
        Purpose::AnnotationUpkeep => has_record("object"),
        // Where git names no count, a `Scale` shows nothing of the applier. Only people answer for it then.
        _ => format!(
            r#"(has(request.subResource) && request.subResource == "scale" && has(request.userInfo.username) && !request.userInfo.username.startsWith({}))"#,
            quoted(SERVICE_ACCOUNT_PREFIX)
        ),
    };
    [has_record("oldObject"), is_listed, further].join(" || ")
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
