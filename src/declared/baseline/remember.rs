//! Saves what an admitted write would take from the baseline.

use super::hand_edits::newest;
use super::saved::MAX_BYTES;
use super::{AppliedState, Baseline, SavedBaseline};
use crate::compare::Compare;
use crate::compare::exact::{self, Loss, OriginalValue};
use crate::declared::annotation;
use crate::json::Json;
use crate::kubernetes::{LiveObject, Sensitivity};

/// What a write changes of the fields that are compared, whether or not that is drift.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changes {
    /// See [`Baseline::is_unaffected_by`].
    Nothing,
    #[default]
    NoDeclaredValue,
    DeclaredValue,
}

pub struct AdmittedWrite<'a> {
    pub new: &'a LiveObject<'a>,
    pub changes: Changes,
    /// Whether the drift annotation gets the drift that it makes.
    pub is_annotated: bool,
    /// `false` only for a controller's write.
    pub may_be_by_hand: bool,
}

impl<'a> Baseline<'a> {
    /// The baseline annotation with which the written object resolves to this same baseline, in at most
    /// `byte_budget` bytes. `None` if it does so without one.
    pub fn remember(&self, write: &AdmittedWrite<'a>, byte_budget: usize) -> Option<String> {
        if self.is_from_release() {
            return self.beneath_release()?.remember(write, byte_budget);
        }
        if self.is_recreated() {
            return self.remember_recreated(write.new).filter(|text| text.len() <= byte_budget);
        }
        let new = write.new;
        let content = self.changed_content(write);
        let losses =
            content.as_ref().map(|content| exact::losses(self.desired(), content)).unwrap_or_default();
        if losses.is_empty() && !self.depends_on_hand_edits(write) {
            return None;
        }
        let edits = self.hand_edits(new, None);
        let unreviewed = self.unreviewed_after(write, &edits);
        // With no annotation, all hand edits in managedFields count as unreviewed.
        if losses.is_empty() && unreviewed == edits && self.still_absent(new).next().is_none() {
            return None;
        }
        let after = self.applied_state().map(|state| state.on(new));
        let manager = self.applied_by().and_then(|applied| applied.applier.managers.first());
        let saved = SavedBaseline {
            object: SavedBaseline::name_of(new),
            manager: manager.map(ToString::to_string).unwrap_or_default(),
            applied_at: after.as_ref().and_then(AppliedState::applied_at),
            reviewed_at: newest(&edits),
            whole: after.is_some_and(|after| after.entries().next().is_none()),
            created_as: None,
            values: Vec::new(),
            unreviewed,
        };
        self.write_within(saved, &losses, new, byte_budget.min(MAX_BYTES))
    }

    /// What the written object shows of the last apply. `None` if that is surely the whole baseline still.
    fn changed_content(&self, write: &AdmittedWrite<'a>) -> Option<Json<'a>> {
        let before = self.applied_state()?;
        if !self.is_saved() && write.changes < Changes::DeclaredValue && self.is_untouched_in(write.new) {
            return None;
        }
        let after = before.on(write.new);
        let keeps_manifest = before.last_applied.is_some() && after.last_applied == before.last_applied;
        (self.is_saved() || !keeps_manifest).then(|| after.content())
    }

    /// Whether the write of `new` leaves all that is compared or saved as it was, as a restart or a finalizer does.
    /// Most writes are of that kind, and this is much quicker to see than what the baseline is.
    pub fn is_unaffected_by(&self, new: &LiveObject<'_>) -> bool {
        let Some(old) = self.live else { return false };
        let compare = Compare::new(self.schema(new.api().1), &old.tree, &new.tree);
        !self.is_saved()
            && old.annotation(annotation::KEY).is_none()
            && self.is_untouched_in(new)
            && !self.is_marked_unmanaged_in(new)
            && !Compare { old: Some(&old.tree), only_written: true, ..compare }.any(|_, _| true)
    }

    /// Saves less and less until it fits.
    fn write_within(
        &self,
        mut saved: SavedBaseline,
        losses: &[Loss<'_>],
        new: &LiveObject<'_>,
        byte_budget: usize,
    ) -> Option<String> {
        let sensitivity = Sensitivity::of_object(self.declaration().object.is_secret());
        let text_of = |saved: &SavedBaseline| {
            serde_json::to_string(saved).ok().filter(|text| text.len() <= byte_budget)
        };
        // Without these, every field that a hand edit manages is unknown, which takes no space to say.
        let without_edits =
            |saved: SavedBaseline| SavedBaseline { reviewed_at: None, unreviewed: Vec::new(), ..saved };
        if text_of(&saved).is_none_or(|text| text.len() > byte_budget / 2) {
            saved = without_edits(saved);
        }
        for values in exact::save(losses, self.desired(), &new.tree, sensitivity, byte_budget) {
            saved.values = values;
            if saved.values.len() < losses.len() {
                continue;
            }
            let absent = self.still_absent(new).filter(|absent| !saved.values.contains(absent));
            saved.values.extend(absent.cloned().collect::<Vec<_>>());
            if let Some(text) = text_of(&saved) {
                return Some(text);
            }
        }
        saved = without_edits(saved);
        while text_of(&saved).is_none() && !saved.values.is_empty() {
            saved.values.truncate(saved.values.len() * 3 / 4);
        }
        text_of(&saved)
    }

    /// The saved values that alone tell that a field of an unreviewed hand edit is not declared.
    fn still_absent<'s>(&'s self, new: &'s LiveObject<'_>) -> impl Iterator<Item = &'s OriginalValue> {
        let values = self.saved.iter().flat_map(|saved| &saved.values);
        let may_be_needed = self.unreviewed().iter().any(|edit| !edit.applied_since);
        let tree = &new.tree;
        values.filter(move |value| may_be_needed && value.is_absent() && value.find(tree).is_some())
    }
}
