//! The applied state of a client-side apply: the whole manifest, in the last-applied annotation.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::AppliedState;
use crate::json::{Json, LAST_APPLIED, Object};
use crate::kubernetes::{FieldsEntry, ObjectRef};

/// The annotation's text, if the applier is its manager. Anyone's `kubectl apply` replaces it.
pub fn text<'a>(state: &AppliedState<'a>) -> Option<&'a str> {
    let manages_it =
        |entry: &FieldsEntry<'_>| !entry.is_apply() && entry.has(&["metadata", "annotations", LAST_APPLIED]);
    let is_appliers = state.applied.applier.last_applied && state.entries().any(manages_it);
    state.live.last_applied.as_deref().filter(|_| is_appliers)
}

pub fn content<'a>(text: &'a str, id: ObjectRef<'_>) -> Option<Json<'a>> {
    let mut tree = Object::parse(text).ok()?.tree;
    // The server moves a Secret's `stringData` into `data`.
    let string_data = if (id.group, id.kind) == ("", "Secret") { tree.remove("stringData") } else { None };
    for (key, value) in string_data.iter().flat_map(Json::members) {
        let encoded = BASE64_STANDARD.encode(value.spelling().unwrap_or_default().as_bytes());
        *tree.member("data".into()).member(key.clone()) = Json::Text(encoded.into());
    }
    Some(tree)
}
