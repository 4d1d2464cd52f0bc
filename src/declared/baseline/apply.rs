//! The applier's own write, which is the only one that replaces a baseline.

use jiff::Timestamp;

use super::hand_edits::newest;
use super::{AppliedState, Baseline, HandEdit, Origin};
use crate::json::Json;
use crate::kubernetes::{FieldsEntry, LiveObject};

impl<'a> Baseline<'a> {
    /// The new baseline, if a trusted user's write to `new` is the applier's own.
    pub fn after_apply(&self, new: &'a LiveObject<'a>, field_manager: Option<&str>) -> Option<Self> {
        if self.is_from_release() {
            // The record of this very upgrade may not have reached us yet.
            return self.beneath_release()?.after_apply(new, field_manager);
        }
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
        if self.is_recreated() {
            // A write that leaves nothing in managedFields gives us no more to go by than we have.
            return after
                .entries()
                .next()
                .is_some()
                .then(|| Self::new(Origin::Applied(after), Some(new), None));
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
}

/// Whether the applier's write states all that it declares. An Update, such as Helm 3's patch, states only what changed.
fn says_all(before: &AppliedState<'_>, after: &AppliedState<'_>, field_manager: Option<&str>) -> bool {
    fn updates<'a>(state: &AppliedState<'a>) -> Vec<(Option<Timestamp>, &'a Json<'a>)> {
        state.entries().filter(|entry| !entry.is_apply()).map(|entry| (entry.time(), &entry.fields)).collect()
    }
    // An apply that changes no value keeps its time, as when git has caught up with a hand edit.
    let is_writer = |entry: &FieldsEntry<'_>| entry.is_apply() && field_manager == Some(&entry.manager);
    (after.entries().any(is_writer) && updates(before) == updates(after))
        || before.applied_server_side_at() != after.applied_server_side_at()
        || before.last_applied != after.last_applied
}
