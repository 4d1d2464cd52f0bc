//! Pieces of CEL for match conditions. Names appear in them only as string literals.

use std::collections::BTreeSet;

use crate::declared::annotation::OBJECT_PREFIX;
use crate::json::quoted;
use crate::text::Pattern;

/// "The requester is one of `users`, or a member of one of `groups`."
pub fn is_user<'p>(
    users: impl IntoIterator<Item = &'p Pattern>,
    groups: impl IntoIterator<Item = &'p Pattern>,
) -> String {
    format!(
        "(has(request.userInfo.username) && ({})) || (has(request.userInfo.groups) && request.userInfo.groups.exists(group, {}))",
        is_any("request.userInfo.username", users),
        is_any("group", groups),
    )
}

/// "`object` has a managedFields `entry` for which `test` holds."
pub fn has_entry(object: &str, test: &str) -> String {
    format!(
        "({object} != null && has({object}.metadata.managedFields) && {object}.metadata.managedFields.exists(entry, has(entry.manager) && {test}))"
    )
}

/// "`object` has the annotation `key`, and that is about an object of its own kind." A ReplicaSet has a copy of its
/// Deployment's.
pub fn has_own_annotation(object: &str, key: &str) -> String {
    format!(
        r#"({object} != null && {object}.metadata.?annotations[?{}].orValue("").startsWith({} + request.kind.kind + "/"))"#,
        quoted(key),
        quoted(OBJECT_PREFIX)
    )
}

/// "The request names one of `managers` as its field manager."
pub fn is_written_as<'p>(managers: impl IntoIterator<Item = &'p Pattern>) -> String {
    format!(
        "(has(request.options) && request.options != null && has(request.options.fieldManager) && ({}))",
        is_any("request.options.fieldManager", managers)
    )
}

/// "`subject` matches one of `patterns`."
pub fn is_any<'p>(subject: &str, patterns: impl IntoIterator<Item = &'p Pattern>) -> String {
    let (mut exact, mut globs) = (Vec::new(), BTreeSet::new());
    for pattern in patterns {
        match pattern {
            Pattern::Exact(name) => exact.push(name.clone()),
            Pattern::Any => globs.extend(["true".into()]),
            Pattern::Regex { regex, .. } => {
                globs.extend([format!("{subject}.matches({})", quoted(regex.as_str()))])
            }
        }
    }
    let is_exact = format!("{subject} in {}", list(exact.into_iter()));
    Vec::from_iter([is_exact].into_iter().chain(globs)).join(" || ")
}

pub fn list(names: impl Iterator<Item = String>) -> String {
    let names: BTreeSet<_> = names.map(|name| quoted(&name)).collect();
    format!("[{}]", Vec::from_iter(names).join(", "))
}
