//! The baseline annotation: what the object's own records no longer show of its baseline.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AppliedState, HandEdit};
use crate::compare::exact::OriginalValue;
use crate::declared::annotation;
use crate::json::{LAST_APPLIED, Object};
use crate::kubernetes::{FieldsEntry, LiveObject, ObjectRef};

pub const KEY: &str = "driftgate.dev/baseline";
pub const MAX_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SavedBaseline {
    /// `Kind/namespace/name`, because controllers copy annotations to other objects. It is not the uid, which
    /// a restore from backup changes. The webhook's match conditions rely on this being the first key.
    pub object: String,
    /// The applier's field manager. Empty where a listed source declares the object.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub manager: String,
    /// The time of the applier's entry. A later one shows an apply that we did not review.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_at: Option<Timestamp>,
    /// The time of the last hand edit that this accounts for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reviewed_at: Option<Timestamp>,
    /// The applier has no entry left, so `values` is the whole baseline.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub whole: bool,
    /// Somebody who is not the applier has created the object, as this field manager. Nothing of git's is left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_as: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<OriginalValue>,
    /// The hand edits up to `reviewed_at` that we did not see being made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreviewed: Vec<HandEdit>,
}

/// Format 2 of the drift annotation held the saved values itself.
#[derive(Deserialize)]
struct DriftAnnotationFormat2 {
    record: RecordFormat2,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RecordFormat2 {
    manager: String,
    uid: String,
    as_of: Option<Timestamp>,
    earlier: Vec<OriginalValue>,
}

impl SavedBaseline {
    /// What `live` has saved about itself. An annotation that cannot be read is replaced by the next write.
    pub fn on(live: &LiveObject<'_>) -> Option<Self> {
        let Some(text) = live.annotation(KEY) else { return Self::from_format_2(live) };
        let saved: Self = serde_json::from_str(text).ok().filter(|_| text.len() <= MAX_BYTES)?;
        (saved.object == Self::name_of(live)).then_some(saved)
    }

    fn from_format_2(live: &LiveObject<'_>) -> Option<Self> {
        let mut record =
            serde_json::from_str::<DriftAnnotationFormat2>(live.annotation(annotation::KEY)?).ok()?.record;
        // That format also marked a value as unknown where last-applied has it.
        let has_last_applied = |entry: &FieldsEntry<'_>| {
            entry.manager == record.manager && entry.has(&["metadata", "annotations", LAST_APPLIED])
        };
        if live.fields().0.iter().any(has_last_applied) {
            record.earlier.retain(|value| !value.is_unknown());
        }
        Some(Self {
            whole: live.metadata("uid").unwrap_or_default() == record.uid,
            manager: record.manager,
            applied_at: record.as_of,
            values: record.earlier,
            ..Self::default()
        })
    }

    pub fn name_of(object: &Object<'_>) -> String {
        ObjectRef::of(object).path()
    }

    /// Leaves out what an apply has overtaken that we did not review.
    pub fn in_force(mut self, state: &AppliedState<'_>) -> Option<Self> {
        state.applied.applier.writes_as(&self.manager).then_some(())?;
        if state.applied_at() > self.applied_at {
            self.created_as.is_none().then_some(())?;
            let says_all = state.last_applied.is_some() || state.applied_server_side_at() > self.applied_at;
            let content = state.content();
            self.values.retain(|value| !says_all && value.find(&content).is_none());
            self.unreviewed
                .iter_mut()
                .for_each(|edit| edit.applied_since |= says_all && state.last_applied.is_none());
        }
        Some(self)
    }
}
