//! A repair by hand restores git's value, but leaves the field with whoever made it. It would then
//! look like a hand edit for good, so the field goes back to the applier along with the value.

use serde_json::{Value, json};

use crate::declared::{Earlier, Record};
use crate::kubernetes::identities::is_by_hand;
use crate::verdict::write::Judged;

/// The managed fields that `new` should have, if this write has repaired any of `earlier`.
pub fn managed_fields(
    earlier: &[Earlier],
    judged: &Judged,
    new: &Record<'_>,
    writer: Option<&str>,
) -> Option<Value> {
    let still_differs = |earlier: &Earlier| {
        judged.carried.fields.iter().chain(&judged.fields.blames).any(|blame| earlier.covers(&blame.path))
    };
    let mut repaired =
        earlier.iter().filter(|it| it.is_declared() && !it.is_lost() && !still_differs(it)).peekable();
    repaired.peek().filter(|_| !judged.carried.truncated && !judged.fields.has_more)?;

    let appliers = new.entries().max_by_key(|entry| entry.is_apply())?;
    let target = new.fields.0.iter().position(|entry| std::ptr::eq(entry, appliers))?;
    let (mut entries, mut has_moved): (Vec<Value>, _) = (new.object.managed_fields?.read().ok()?, false);
    for earlier in repaired {
        for (position, entry) in new.fields.0.iter().enumerate().filter(|(position, _)| *position != target) {
            let is_repairers = is_by_hand(&entry.manager) || writer == Some(&entry.manager);
            let names = earlier
                .names_in(entry.fields())
                .filter(|_| is_repairers && entry.api_version == appliers.api_version);
            let Some(names) = names else { continue };
            let Some(set) = take(entries.get_mut(position)?.get_mut("fieldsV1")?, &names) else { continue };
            let nested = names.iter().rev().fold(set, |inner, name| json!({name: inner}));
            unite(entries.get_mut(target)?.get_mut("fieldsV1")?, nested);
            has_moved = true;
        }
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    has_moved.then(|| entries.into())
}

/// Takes the set at `names` out, with the sets around it that were there only for it.
fn take(set: &mut Value, names: &[String]) -> Option<Value> {
    let ((name, rest), members) = (names.split_first()?, set.as_object_mut()?);
    if rest.is_empty() {
        return members.remove(name);
    }
    let taken = take(members.get_mut(name)?, rest);
    members.retain(|key, inner| key != name || *inner != json!({}));
    taken
}

fn unite(set: &mut Value, more: Value) {
    if let (Value::Object(members), Value::Object(more)) = (set, more) {
        more.into_iter()
            .for_each(|(name, inner)| unite(members.entry(name).or_insert_with(|| json!({})), inner));
    }
}
