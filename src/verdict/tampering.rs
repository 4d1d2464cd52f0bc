//! Writes to an applier's record itself. Without its record, an object would be free to edit.

use std::borrow::Cow;

use crate::compare::{Change, Difference};
use crate::declared::{Record, entries_of};
use crate::json::{Json, LAST_APPLIED, Path, Step};
use crate::kubernetes::{EntrySets, FieldsEntry, member_set};

/// The API server merges the oldest Update entries into this one once there are ten.
const MERGED_ENTRIES: &str = "ancient-changes";

static RECORD: Json<'static> = Json::Text(Cow::Borrowed("the applier's record"));
static FORGERY: Json<'static> = Json::Text(Cow::Borrowed("another, under the applier's field manager"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tampering {
    /// This write takes fields from the applier without changing them.
    TakesFields,
    /// An earlier write took them all.
    LeftNoFields,
    ForgesLastApplied,
}

impl Tampering {
    /// `new` is the same object, after the write.
    pub fn of(old: &Record<'_>, new: &Record<'_>) -> Option<Self> {
        if new.last_applied.is_some() && new.last_applied != old.last_applied {
            return Some(Self::ForgesLastApplied);
        }
        if old.entries().next().is_none() {
            return Self::shown_by(new);
        }
        let is_untouched = old.entries().map(FieldsEntry::text).eq(new.entries().map(FieldsEntry::text));
        if is_untouched || new.fields.0.iter().any(|entry| entry.manager == MERGED_ENTRIES) {
            return None;
        }
        let all: Vec<_> = new.fields.0.iter().map(FieldsEntry::fields).collect();
        let takes =
            |entry: &FieldsEntry<'_>| disowns(entry.fields(), &all, &old.object.tree, &new.object.tree);
        (new.entries().next().is_none() || old.entries().any(takes)).then_some(Self::TakesFields)
    }

    pub fn shown_by(record: &Record<'_>) -> Option<Self> {
        entries_of(record.applied.applier, record.fields).next().is_none().then_some(Self::LeftNoFields)
    }

    pub fn path(self) -> Path<'static> {
        let keys: &[_] = match self {
            Self::ForgesLastApplied => &["metadata", "annotations", LAST_APPLIED],
            _ => &["metadata", "managedFields"],
        };
        Path(keys.iter().copied().map(Step::Key).collect())
    }

    pub fn difference(self) -> Difference<'static> {
        let (change, live) = if self == Self::ForgesLastApplied {
            (Change::Changed, Some(&FORGERY))
        } else {
            (Change::Removed, None)
        };
        Difference { written: self != Self::LeftNoFields, ..Difference::new(change, Some(&RECORD), live) }
    }
}

/// Whether a value that `owned` has is as it was, and yet in none of `now`. No plain write does that.
fn disowns(owned: &Json<'_>, now: &[&Json<'_>], old: &Json<'_>, new: &Json<'_>) -> bool {
    match (old, new) {
        _ if owned.members().is_empty() => now.is_empty() && old == new && !old.is_zero(),
        _ if now.contains(&owned) => false,
        // A schema may have come to call it atomic.
        _ if now.iter().any(|set| set.members().is_empty()) => false,
        (Json::Map(members), _) => members.iter().any(|(key, old)| {
            let now: Vec<_> = now.iter().filter_map(|set| member_set(set, key)).collect();
            member_set(owned, key)
                .zip(new.get(key))
                .is_some_and(|(owned, new)| disowns(owned, &now, old, new))
        }),
        (Json::List(old), Json::List(new)) => {
            let (owned, now) =
                (EntrySets::of(owned), now.iter().map(|set| EntrySets::of(set)).collect::<Vec<_>>());
            // Entries that have changed places are passed over.
            old.iter().zip(new).any(|(old, new)| {
                let same_entry = owned
                    .get(old)
                    .filter(|set| owned.get(new).is_some_and(|other| std::ptr::eq(*set, other)));
                same_entry.is_some_and(|owned| {
                    disowns(owned, &now.iter().filter_map(|sets| sets.get(new)).collect::<Vec<_>>(), old, new)
                })
            })
        }
        _ => false,
    }
}
