//! Work on whole sets of fields, in the form that `fieldsV1` has.

use super::{EntrySets, member_set};
use crate::json::{Item, Json, Path, Step};

/// `set` without the fields that any of `others` has, and without those that `skip` chooses. `None` if nothing is left.
pub fn subtract(
    set: &Json<'_>,
    others: &[&Json<'_>],
    skip: &dyn Fn(&Path<'_>) -> bool,
) -> Option<Json<'static>> {
    subtract_at(set, others, skip, &mut Path::default()).filter(|rest| !rest.is_zero())
}

fn subtract_at<'s>(
    set: &'s Json<'s>,
    others: &[&Json<'_>],
    skip: &dyn Fn(&Path<'_>) -> bool,
    path: &mut Path<'s>,
) -> Option<Json<'static>> {
    if set.members().is_empty() {
        return (others.is_empty() && !skip(path)).then(|| Json::Map(Vec::new()));
    }
    let mut rest = Vec::new();
    for (name, inner) in set.members() {
        let others: Vec<_> = others.iter().filter_map(|other| other.get(name)).collect();
        path.0.push(name.strip_prefix("f:").map_or(Step::Item(Item::ANY), Step::Key));
        rest.extend(subtract_at(inner, &others, skip, path).map(|inner| (name.to_string().into(), inner)));
        path.0.pop();
    }
    // `.` stands for the list or map itself, which came into being only to hold what is left out.
    rest.iter().any(|(name, _)| name != ".").then_some(Json::Map(rest))
}

/// Whether a field of the set `owned` keeps its value and yet is in none of the sets `now`. Only an edit of
/// managedFields does that.
pub fn disowns(owned: &Json<'_>, now: &[&Json<'_>], old: &Json<'_>, new: &Json<'_>) -> bool {
    match (old, new) {
        _ if owned.members().is_empty() => now.is_empty() && old == new && !old.is_zero(),
        // A schema may have come to call it atomic.
        _ if now.iter().any(|set| set.members().is_empty()) => false,
        (Json::Map(_), _) => owned.members().iter().any(|(name, owned)| {
            let now = || now.iter().filter_map(|set| set.get(name));
            let values = || name.strip_prefix("f:").and_then(|key| old.get(key).zip(new.get(key)));
            now().all(|set| set != owned)
                && values().is_some_and(|(old, new)| disowns(owned, &now().collect::<Vec<_>>(), old, new))
        }),
        (Json::List(old), Json::List(new)) => {
            let (owned, now) =
                (EntrySets::of(owned), now.iter().map(|set| EntrySets::of(set)).collect::<Vec<_>>());
            // Entries that have changed places are passed over.
            old.iter().zip(new).any(|(old, new)| {
                let same_entry = owned
                    .get(old)
                    .filter(|set| owned.get(new).is_some_and(|other| std::ptr::eq(*set, other)));
                let now: Vec<_> = now.iter().filter_map(|sets| sets.get(new)).collect();
                same_entry.is_some_and(|owned| !now.contains(&owned) && disowns(owned, &now, old, new))
            })
        }
        _ => false,
    }
}

/// Whether `set` has a list or map of `value` as a whole.
pub fn has_atomic(set: &Json<'_>, value: &Json<'_>) -> bool {
    match value {
        _ if set.members().is_empty() => !value.is_scalar(),
        Json::List(entries) => {
            let sets = EntrySets::of(set);
            entries.iter().any(|entry| sets.get(entry).is_some_and(|set| has_atomic(set, entry)))
        }
        _ => value
            .members()
            .iter()
            .any(|(key, member)| member_set(set, key).is_some_and(|set| has_atomic(set, member))),
    }
}
