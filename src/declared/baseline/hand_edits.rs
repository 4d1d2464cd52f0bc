//! Hand edits that we did not review: those made before the install, or while the webhook was not called.
//! They may have replaced values of git's, so a baseline from managedFields knows nothing about their fields.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::managed_fields::is_predecessor;
use super::{AppliedState, Baseline};
use crate::json::Json;
use crate::kubernetes::identities::is_by_hand;
use crate::kubernetes::{FieldsEntry, LiveObject, field_set};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HandEdit {
    /// In the form of `fieldsV1`.
    #[serde(deserialize_with = "Json::deserialize_owned")]
    pub fields: Json<'static>,
    /// The applier has applied its whole manifest since, and would have taken back what it declares.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub applied_since: bool,
    #[serde(skip)]
    pub time: Option<Timestamp>,
}

impl PartialEq for HandEdit {
    fn eq(&self, other: &Self) -> bool {
        self.fields == other.fields && self.applied_since == other.applied_since
    }
}

impl<'a> Baseline<'a> {
    /// What the managedFields of `live` show of hand edits later than `since`. A scale is left to `replicas`.
    pub(super) fn hand_edits(&self, live: &'a LiveObject<'a>, since: Option<Timestamp>) -> Vec<HandEdit> {
        let is_edit = |entry: &&FieldsEntry<'_>| {
            // An Apply entry has no time until its manager has changed a value.
            let is_later = entry.time() > since || (since.is_none() && !entry.is_apply());
            is_by_hand(&entry.manager) && entry.subresource != "scale" && is_later
        };
        let edits = live.fields().0.iter().filter(is_edit).filter_map(|entry| {
            let state = self.applied_state().map(|state| state.on(live));
            (!state.as_ref().is_some_and(|state| is_predecessor(state, entry))).then_some(())?;
            Some(HandEdit {
                fields: self.undeclared_fields(entry.fields(), state.as_ref())?,
                applied_since: state.is_some_and(|state| state.applied_server_side_at() > entry.time()),
                time: entry.time(),
            })
        });
        edits.collect()
    }

    /// The field set without what the applier manages too, and without the annotations that are never compared.
    /// So a restart or a break-glass is no hand edit, and one that git has caught up with ceases to be.
    pub(super) fn undeclared_fields(
        &self,
        set: &Json<'_>,
        state: Option<&AppliedState<'a>>,
    ) -> Option<Json<'static>> {
        let schema = self.schema(self.live?.api().1);
        let appliers: Vec<_> =
            state.into_iter().flat_map(AppliedState::entries).map(FieldsEntry::fields).collect();
        field_set::subtract(set, &appliers, &|path| {
            matches!(path.keys().nth_back(1), Some("annotations" | "labels"))
                && schema.field(path).never(path, &Json::Null).is_some()
        })
    }
}

pub fn merge(edits: &mut Vec<HandEdit>, more: Vec<HandEdit>) {
    for edit in more {
        match edits.iter_mut().find(|known| known.fields == edit.fields) {
            Some(known) => *known = edit,
            None => edits.push(edit),
        }
    }
}
