//! Hand edits that we did not review: those made before the install, or while the webhook was not called.
//! They may have replaced values of git's, so a baseline from managedFields knows nothing about their fields.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::managed_fields::is_predecessor;
use super::{AdmittedWrite, AppliedState, Baseline};
use crate::compare::Compare;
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
        let state = self.applied_state().map(|state| state.on(live));
        let applied_at = state.as_ref().and_then(AppliedState::applied_server_side_at);
        let edits = live.fields().0.iter().filter(is_edit).filter_map(|entry| {
            (!state.as_ref().is_some_and(|state| is_predecessor(state, entry))).then_some(())?;
            Some(HandEdit {
                fields: self.undeclared_fields(&entry.fields, state.as_ref())?,
                applied_since: applied_at > entry.time(),
                time: entry.time(),
            })
        });
        edits.collect()
    }

    /// The hand edits that are unreviewed once `write` is stored. `edits` are all that the written object shows.
    pub(super) fn unreviewed_after(&self, write: &AdmittedWrite<'a>, edits: &[HandEdit]) -> Vec<HandEdit> {
        let mut unreviewed = self.unreviewed().to_vec();
        if !write.is_annotated && self.is_hand_edit(write.new) {
            merge(&mut unreviewed, edits.to_vec());
        }
        // Last-applied has shown the whole manifest so far, so no edit until now can have lost anything of it.
        let before = self.applied_state().filter(|before| before.last_applied.is_some());
        if before.is_some_and(|before| before.on(write.new).last_applied.is_none()) {
            unreviewed.iter_mut().for_each(|edit| edit.applied_since = true);
        }
        unreviewed.retain(|edit| !edits.is_empty() || (self.is_from_managed_fields() && !edit.applied_since));
        unreviewed
    }

    /// Whether later verdicts depend on which hand edits we have reviewed. Under an exact baseline they do only if
    /// a hand edit becomes the manager of what another added, as in an atomic list: a scan would blame it for that.
    pub(super) fn depends_on_hand_edits(&self, write: &AdmittedWrite<'a>) -> bool {
        self.is_from_managed_fields()
            || self.is_saved()
            || (write.is_annotated && write.may_be_by_hand && self.takes_over_addition(write.new))
    }

    fn takes_over_addition(&self, new: &'a LiveObject<'a>) -> bool {
        let may_share = |entry: &FieldsEntry<'_>| {
            is_by_hand(&entry.manager)
                && (entry.is_apply() || field_set::has_atomic(&entry.fields, &new.tree))
        };
        let is_shared = |old: &&LiveObject<'_>| {
            // The first look spares reading the old object's entries.
            new.fields().0.iter().any(may_share)
                && new.fields().written_since(old.fields()).into_iter().any(may_share)
        };
        let Some(old) = self.live.filter(is_shared) else { return false };
        let compare = Compare::new(self.schema(new.api().1), self.desired(), &new.tree);
        Compare { old: Some(&old.tree), ..compare }.any(|path, difference| {
            let is_hands = |live: &LiveObject<'_>| {
                live.fields().managers(path).iter().any(|manager| is_by_hand(manager.name))
            };
            !difference.written && !difference.contradicts_git && is_hands(new) && !is_hands(old)
        })
    }

    fn is_hand_edit(&self, new: &LiveObject<'_>) -> bool {
        let written = self.live.map(|old| new.fields().written_since(old.fields())).unwrap_or_default();
        written.iter().any(|entry| is_by_hand(&entry.manager))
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
            state.into_iter().flat_map(AppliedState::entries).map(|entry| &entry.fields).collect();
        field_set::subtract(set, &appliers, &|path| {
            matches!(path.keys().nth_back(1), Some("annotations" | "labels"))
                && schema.field(path).never(path, &Json::Null).is_some()
        })
    }
}

pub fn newest(edits: &[HandEdit]) -> Option<Timestamp> {
    edits.iter().filter_map(|edit| edit.time).max()
}

pub fn merge(edits: &mut Vec<HandEdit>, more: Vec<HandEdit>) {
    for edit in more {
        match edits.iter_mut().find(|known| known.fields == edit.fields) {
            Some(known) => *known = edit,
            None => edits.push(edit),
        }
    }
}
