//! The CEL that picks out the writes which concern unmanaged objects.

use super::cel::{has_own_annotation, is_written_as, list};
use crate::config::Config;
use crate::declared::unmanaged;
use crate::json::quoted;
use crate::kubernetes::identities::{CONSOLE_ENDING, PEOPLE_WITH_PREFIX, PROGRAM_PREFIXES};
use crate::verdict::break_glass::{REASON, UNTIL};

const USER: &str = r#"(has(request.userInfo.username) ? request.userInfo.username : "")"#;

/// What [`crate::verdict::is_persons_create`] says, but for the kinds, which are left to the rules.
pub fn is_persons_create(is_trusted: &str) -> String {
    let [prefixes, people] =
        [PROGRAM_PREFIXES, PEOPLE_WITH_PREFIX].map(|names| list(names.iter().map(|name| (*name).into())));
    format!(
        r#"(request.operation == "CREATE" && !({is_trusted}) && (!{prefixes}.exists(prefix, {USER}.startsWith(prefix)) || {USER} in {people} || {USER}.endsWith({})))"#,
        quoted(CONSOLE_ENDING)
    )
}

/// An update that changes the unmanaged annotation, or with which an applier may take the object over.
pub fn needs_annotation_upkeep(config: &Config) -> String {
    let [new, old] = ["object", "oldObject"].map(|object| has_own_annotation(object, unmanaged::KEY));
    let by_applier = is_written_as(config.applier_managers());
    format!(
        r#"(request.operation == "UPDATE" && ({new} || {old}) && ({} || {by_applier}))"#,
        differs(unmanaged::KEY)
    )
}

/// Break-glass on a Namespace lets creates in, whether or not git declares the Namespace.
pub fn opens_namespace() -> String {
    format!(
        r#"(request.kind.kind == "Namespace" && object != null && object.metadata.?annotations[?{}].hasValue() && (oldObject == null || {} || {} || {}))"#,
        quoted(UNTIL),
        differs(UNTIL),
        differs(REASON),
        // A grant that has come through `status` is void, until somebody takes over its management.
        "object.metadata.?managedFields != oldObject.metadata.?managedFields"
    )
}

fn differs(key: &str) -> String {
    format!("object.metadata.?annotations[?{0}] != oldObject.metadata.?annotations[?{0}]", quoted(key))
}
