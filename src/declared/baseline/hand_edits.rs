//! Hand edits that we did not review: those made before the install, or while the webhook was not called.
//! They may have replaced values of git's, so a baseline from managedFields knows nothing about their fields.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Baseline;
use super::managed_fields::is_predecessor;
use crate::json::{Item, Json, Path, Step};
use crate::kubernetes::identities::is_by_hand;
use crate::kubernetes::{FieldsEntry, KindSchema, LiveObject};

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
            is_by_hand(&entry.manager)
                && entry.subresource != "scale"
                && (since.is_none() || entry.time() > since)
        };
        let edits = live.fields().0.iter().filter(is_edit).filter_map(|entry| {
            let state = self.applied_state().map(|state| state.on(live));
            (!state.as_ref().is_some_and(|state| is_predecessor(state, entry))).then_some(())?;
            let schema = self.declaration().schema(live.api().1);
            Some(HandEdit {
                fields: compared_fields(entry.fields(), schema, &mut Path::default())?,
                applied_since: state.is_some_and(|state| state.applied_server_side_at() > entry.time()),
                time: entry.time(),
            })
        });
        edits.collect()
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

/// The set without the annotations that are never compared, so that a restart or a break-glass is no hand edit.
fn compared_fields<'s>(
    set: &'s Json<'s>,
    schema: KindSchema<'s>,
    path: &mut Path<'s>,
) -> Option<Json<'static>> {
    let is_annotation = matches!(path.keys().nth_back(1), Some("annotations" | "labels"));
    if is_annotation && schema.field(path).never(path, &Json::Null).is_some() {
        return None;
    }
    let mut kept = Vec::new();
    for (name, inner) in set.members() {
        path.0.push(name.strip_prefix("f:").map_or(Step::Item(Item::ANY), Step::Key));
        let inner =
            if name == "." { Some(Json::Map(Vec::new())) } else { compared_fields(inner, schema, path) };
        kept.extend(inner.map(|inner| (name.to_string().into(), inner)));
        path.0.pop();
    }
    let is_emptied = kept.len() < set.members().len() && kept.iter().all(|(name, _)| name == ".");
    (!is_emptied && !(kept.is_empty() && path.0.is_empty())).then_some(Json::Map(kept))
}
