//! Writes to the applied state itself. They change no compared field, and yet would free the object.

use std::borrow::Cow;

use super::{AppliedState, Baseline, KEY};
use crate::compare::{Change, Compare, Difference};
use crate::declared::unmanaged;
use crate::json::{Json, LAST_APPLIED, Path};
use crate::kubernetes::field_set::disowns;
use crate::kubernetes::{FieldsEntry, LiveObject};

static RECORD: Json<'static> = Json::Text(Cow::Borrowed("the applier's record"));
static HAND_MADE: Json<'static> = Json::Text(Cow::Borrowed("that a person has made the object"));
static FORGERY: Json<'static> = Json::Text(Cow::Borrowed("another, under the applier's field manager"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tampering {
    /// This write takes fields from the applier without changing them.
    TakesFields,
    /// An earlier write took them all, or somebody else has created the object.
    LeftNoFields,
    ForgesLastApplied,
    /// It gives a pipeline's object the annotation of one that a person has made, and we cannot take that off.
    ForgesUnmanaged,
}

impl<'a> Baseline<'a> {
    /// What the write of `new` does to the applied state. `can_save` is whether we can still patch that write.
    pub fn tampering(&self, new: &'a LiveObject<'a>, can_save: bool) -> Option<Tampering> {
        let before = self.applied_state()?;
        if !can_save && self.is_marked_unmanaged_in(new) {
            return Some(Tampering::ForgesUnmanaged);
        }
        if self.is_recreated() || self.is_untouched_in(new) || before.entries().next().is_none() {
            return self.earlier_tampering();
        }
        let after = before.on(new);
        let is_saved = can_save || new.annotation(KEY).is_some();
        if after.last_applied.is_some()
            && after.last_applied != before.last_applied
            && (!is_saved || self.is_contradicted_by(&after))
        {
            return Some(Tampering::ForgesLastApplied);
        }
        // kubectl and the server itself move fields to another manager, which is harmless once we have saved them.
        let all: Vec<_> = new.fields().0.iter().map(|entry| &entry.fields).collect();
        // A scale that changes nothing splits an Update entry in two, and at the next write the server drops one.
        let is_split = |entry: &FieldsEntry<'a>| {
            let mut later = before.entries().skip_while(|other| !std::ptr::eq(*other, entry)).skip(1);
            later.any(|other| other.is_same_manager(entry) && other.api_version == entry.api_version)
        };
        let drops = |entry: &FieldsEntry<'a>| {
            !is_split(entry) && disowns(&entry.fields, &all, &before.live.tree, &new.tree)
        };
        let leaves_nothing = after.entries().next().is_none() && !is_saved;
        (leaves_nothing || before.entries().any(drops)).then_some(Tampering::TakesFields)
    }

    /// What the stored object shows of tampering that was let in.
    pub fn earlier_tampering(&self) -> Option<Tampering> {
        let has_none = match self.is_recreated() {
            true => !self.is_released_since(),
            false => self.applied_state()?.entries().next().is_none(),
        };
        has_none.then_some(Tampering::LeftNoFields)
    }

    /// Whether the write of `new` adds or changes the unmanaged annotation.
    pub(super) fn is_marked_unmanaged_in(&self, new: &LiveObject<'_>) -> bool {
        let sent = new.annotation(unmanaged::KEY);
        sent.is_some() && sent != self.live.and_then(|old| old.annotation(unmanaged::KEY))
    }

    /// Whether `new` has the applier's entries and last-applied as they were, to the byte.
    pub fn is_untouched_in(&self, new: &LiveObject<'_>) -> bool {
        let Some(state) = self.applied_state() else { return true };
        let texts = state.live.managed_fields.zip(new.managed_fields).zip(state.entries().last());
        texts.is_some_and(|((old, new), last)| old.agrees_through(new, last.text))
            && (state.last_applied.is_none() || state.last_applied == new.last_applied.as_deref())
    }

    /// A server-side apply by kubectl replaces last-applied too. Git's own manifest lacks only the applier's marks.
    fn is_contradicted_by(&self, after: &AppliedState<'_>) -> bool {
        Compare::new(self.schema(after.id.version), self.desired(), &after.content()).any(
            |path, difference| {
                let is_mark = path.keys().next_back().is_some_and(|key| after.applied.marks.contains(&key));
                difference.contradicts_git && !is_mark && !path.is(&["metadata", "namespace"])
            },
        )
    }
}

impl Tampering {
    pub fn path(self) -> Path<'static> {
        let keys: &[_] = match self {
            Self::ForgesLastApplied => &["metadata", "annotations", LAST_APPLIED],
            Self::ForgesUnmanaged => &["metadata", "annotations", unmanaged::KEY],
            Self::TakesFields | Self::LeftNoFields => &["metadata", "managedFields"],
        };
        Path::of_keys(keys)
    }

    pub fn difference(self) -> Difference<'static> {
        let (change, live) = match self {
            Self::ForgesLastApplied => (Change::Changed, Some(&FORGERY)),
            Self::ForgesUnmanaged => (Change::Changed, Some(&HAND_MADE)),
            Self::TakesFields | Self::LeftNoFields => (Change::Removed, None),
        };
        Difference { written: self != Self::LeftNoFields, ..Difference::new(change, Some(&RECORD), live) }
    }
}
