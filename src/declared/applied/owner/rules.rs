//! An owner's ignore rules, which are compiled again only when they have changed.

use std::borrow::Cow;
use std::sync::Arc;

use super::Owner;
use crate::config::OwnerKind;
use crate::declared::applied::application_set::preserved_fields;
use crate::declared::applied::paths::first;
use crate::ignore::RuleSet;
use crate::ignore::import::{import_list, import_settings};
use crate::json::Json;
use crate::kubernetes::ObjectRef;
use crate::pause::application_set::is_our_rule;

/// The rules, and a fingerprint of what they are compiled from.
pub(super) fn compile(
    owner_kind: &OwnerKind,
    declared: &Json<'_>,
    id: ObjectRef<'_>,
    before: Option<&Owner>,
) -> (Arc<RuleSet>, u64) {
    let is_settings = id.kind == "ConfigMap";
    let written = if is_settings { declared.get("data") } else { first(declared, &owner_kind.rules) };
    let written = without_pause_rules(written.unwrap_or(&Json::Null));
    let preserved = preserved_fields(declared);
    let fingerprint = written.fingerprint() ^ preserved.fingerprint().rotate_left(1);
    if let Some(before) = before.filter(|before| before.rules_fingerprint == fingerprint) {
        return (before.rules.clone(), fingerprint);
    }
    let name = format!("{}/{}/{}", id.kind, id.namespace, id.name).into();
    let mut rules = if is_settings { import_settings(&written, &name) } else { import_list(&written, &name) };
    rules.append(import_list(&preserved, &name));
    (Arc::new(rules), fingerprint)
}

/// What `break-glass --pause` has added is for the ApplicationSet's controller, and excuses nobody's edit.
fn without_pause_rules<'w, 'j>(written: &'w Json<'j>) -> Cow<'w, Json<'j>> {
    match written {
        Json::List(rules) if rules.iter().any(is_our_rule) => {
            Cow::Owned(Json::List(rules.iter().filter(|rule| !is_our_rule(rule)).cloned().collect()))
        }
        _ => Cow::Borrowed(written),
    }
}
