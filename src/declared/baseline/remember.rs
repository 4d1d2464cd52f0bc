//! What a write does to a baseline: the applier's replaces it, and for any other we save what it would lose.

use super::saved::MAX_BYTES;
use super::{AppliedState, Baseline, HandEdit, SavedBaseline, hand_edits};
use crate::compare::exact::{self, Loss, OriginalValue};
use crate::compare::{Compare, Next};
use crate::declared::annotation;
use crate::kubernetes::field_set::has_atomic;
use crate::kubernetes::identities::is_by_hand;
use crate::kubernetes::{FieldsEntry, LiveObject, Sensitivity};

pub struct AdmittedWrite<'a> {
    pub new: &'a LiveObject<'a>,
    pub field_manager: Option<&'a str>,
    /// Whether it changes or removes a declared value.
    pub changes_declared: bool,
    /// Whether the drift annotation gets the drift that it makes.
    pub is_annotated: bool,
}

impl<'a> Baseline<'a> {
    /// The new baseline, if a trusted user's write to `new` is the applier's own.
    pub fn after_apply(&self, new: &'a LiveObject<'a>, field_manager: Option<&str>) -> Option<Self> {
        let before = self.applied_state()?;
        let (old, applier) = (before.live, before.applied.applier);
        // Flux first takes over what kubectl wrote, values and all, and only then applies. That apply may never come.
        let only_takes_over = new.fields().0.len() < old.fields().0.len() && new.tree == old.tree;
        let after = before.on(new);
        let is_appliers = match field_manager {
            Some(manager) => applier.writes_as(manager),
            // That is an Update, and it may leave no trace in managedFields. Another's mostly does.
            None => {
                after.entries().any(|entry| !entry.is_apply())
                    && new
                        .fields()
                        .written_since(old.fields())
                        .iter()
                        .all(|entry| applier.writes_as(&entry.manager))
            }
        };
        if !is_appliers || only_takes_over {
            return None;
        }
        let says_all = says_all(before, &after, field_manager);
        let mut saved = self.saved.clone().unwrap_or_default();
        saved.values.retain(|value| !says_all && value.find(&old.tree) == value.find(&new.tree));
        saved.reviewed_at = newest(&self.hand_edits(new, None));
        let edits = self.unreviewed().iter().filter_map(|edit| {
            let applied_since = edit.applied_since || (says_all && after.last_applied.is_none());
            Some(HandEdit {
                fields: self.undeclared_fields(&edit.fields, Some(&after))?,
                applied_since,
                time: None,
            })
        });
        saved.unreviewed = edits.collect();
        let content = if says_all { after.content_after_apply() } else { after.content() };
        Some(Self::with_content(after, content, Some(saved)))
    }

    /// Whether the write of `new` leaves all that is compared or saved as it was, as a restart or a finalizer does.
    /// That is quicker to see than what the baseline is.
    pub fn is_unaffected_by(&self, new: &LiveObject<'_>) -> bool {
        let Some(old) = self.live else { return false };
        let mut is_same =
            self.saved.is_none() && old.annotation(annotation::KEY).is_none() && self.is_untouched_in(new);
        if is_same {
            let compare = Compare::new(self.schema(new.api().1), &old.tree, &new.tree);
            Compare { old: Some(&old.tree), only_written: true, ..compare }.run(&mut |_, _| {
                is_same = false;
                Next::Stop
            });
        }
        is_same
    }

    pub fn is_saved(&self) -> bool {
        self.live.and_then(SavedBaseline::on).is_some()
    }

    /// The baseline annotation with which the written object resolves to this same baseline, in at most
    /// `byte_budget` bytes. `None` if it does so without one.
    pub fn remember(&self, write: &AdmittedWrite<'a>, byte_budget: usize) -> Option<String> {
        let (old, new) = (self.live?, write.new);
        let is_untouched = !write.changes_declared && self.saved.is_none() && self.is_untouched_in(new);
        if is_untouched
            && write.field_manager.is_some_and(|manager| !is_by_hand(manager))
            && self.unreviewed().is_empty()
        {
            return None;
        }
        let after = self.applied_state().map(|state| state.on(new));
        let last_applied =
            self.applied_state().and_then(|before| before.last_applied).filter(|_| self.saved.is_none());
        let is_same = |after: &AppliedState<'_>| {
            is_untouched || (last_applied.is_some() && after.last_applied == last_applied)
        };
        let content = after.as_ref().filter(|after| !is_same(after)).map(AppliedState::content);
        let losses =
            content.as_ref().map(|content| exact::losses(self.desired(), content)).unwrap_or_default();
        if losses.is_empty()
            && self.saved.is_none()
            && !self.is_from_managed_fields()
            && !self.takes_over_addition(write)
        {
            return None;
        }

        let edits = self.hand_edits(new, None);
        let mut unreviewed = self.unreviewed().to_vec();
        if !write.is_annotated && is_hand_edit(old, new) {
            hand_edits::merge(&mut unreviewed, edits.clone());
        }
        // Last-applied has shown the whole manifest so far, so no edit until now can have lost anything of it.
        if !self.is_from_managed_fields()
            && after.as_ref().is_some_and(|after| after.applied.from_managed_fields)
        {
            unreviewed.iter_mut().for_each(|edit| edit.applied_since = true);
        }
        unreviewed.retain(|edit| !edits.is_empty() || (self.is_from_managed_fields() && !edit.applied_since));
        if losses.is_empty() && unreviewed == edits && self.still_absent(new).next().is_none() {
            return None;
        }
        let saved = SavedBaseline {
            object: SavedBaseline::name_of(new),
            manager: self
                .applied_by()
                .and_then(|applied| applied.applier.managers.first().cloned())
                .unwrap_or_default(),
            applied_at: after.as_ref().and_then(AppliedState::applied_at),
            reviewed_at: newest(&edits),
            whole: after.is_some_and(|after| after.entries().next().is_none()),
            values: Vec::new(),
            unreviewed,
        };
        self.write_within(saved, &losses, new, byte_budget.min(MAX_BYTES))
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

    /// Whether a hand edit becomes the manager of something that another added, as when it edits an atomic
    /// list. A scan would blame the edit for that, unless it knows that we reviewed it.
    fn takes_over_addition(&self, write: &AdmittedWrite<'a>) -> bool {
        let new = write.new;
        let may_share = |entry: &FieldsEntry<'_>| {
            is_by_hand(&entry.manager) && (entry.is_apply() || has_atomic(entry.fields(), &new.tree))
        };
        let may_have_taken = write.is_annotated && new.fields().0.iter().any(may_share);
        let Some(old) = self.live.filter(|old| may_have_taken && is_hand_edit(old, new)) else {
            return false;
        };
        let mut has_taken = false;
        let schema = self.schema(new.api().1);
        Compare { old: Some(&old.tree), ..Compare::new(schema, self.desired(), &new.tree) }.run(
            &mut |path, difference| {
                let is_hands = |live: &LiveObject<'_>| {
                    live.fields().managers(path).iter().any(|manager| is_by_hand(manager.name))
                };
                has_taken =
                    !difference.written && !difference.contradicts_git && is_hands(new) && !is_hands(old);
                if has_taken { Next::Stop } else { Next::Continue }
            },
        );
        has_taken
    }
}

/// Whether the applier's write states all that it declares. An Update, such as Helm 3's patch, states only what changed.
fn says_all(before: &AppliedState<'_>, after: &AppliedState<'_>, field_manager: Option<&str>) -> bool {
    fn updates<'a>(state: &AppliedState<'a>) -> Vec<(Option<jiff::Timestamp>, &'a str)> {
        state.entries().filter(|entry| !entry.is_apply()).map(|entry| (entry.time(), entry.text())).collect()
    }
    // An apply that changes no value keeps its time, as when git has caught up with a hand edit.
    let is_writer = |entry: &FieldsEntry<'_>| entry.is_apply() && field_manager == Some(&entry.manager);
    (after.entries().any(is_writer) && updates(before) == updates(after))
        || before.applied_server_side_at() != after.applied_server_side_at()
        || before.last_applied != after.last_applied
}

fn is_hand_edit(old: &LiveObject<'_>, new: &LiveObject<'_>) -> bool {
    new.fields().written_since(old.fields()).iter().any(|entry| is_by_hand(&entry.manager))
}

fn newest(edits: &[HandEdit]) -> Option<jiff::Timestamp> {
    edits.iter().filter_map(|edit| edit.time).max()
}
