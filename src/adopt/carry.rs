//! Makes a change to one tree in another that resembles it, such as the manifest that the first was rendered from.

use crate::json::{Json, align};

/// `onto`, changed as `before` was to make `after`. A change that it has already is not made twice.
pub fn carry(before: &Json<'_>, after: &Json<'_>, onto: &Json<'_>) -> Json<'static> {
    let is_absent = |value: &Json<'_>| *value == Json::Null;
    match (before, after, onto) {
        _ if before == after => onto.to_static(),
        (Json::Map(_) | Json::Null, Json::Map(members), _)
            if is_absent(onto) || matches!(onto, Json::Map(_)) =>
        {
            let mut result = Json::Map(onto.members().to_vec()).to_static();
            for (key, value) in members.iter().filter(|(key, value)| before.get(key) != Some(value)) {
                let [before, onto] = [before, onto].map(|map| map.get(key).unwrap_or(&Json::Null));
                *result.member(key.to_string().into()) = carry(before, value, onto);
            }
            for (key, _) in before.members().iter().filter(|(key, _)| after.get(key).is_none()) {
                result.remove(key);
            }
            result
        }
        (Json::List(_) | Json::Null, Json::List(after), _)
            if is_absent(onto) || matches!(onto, Json::List(_)) =>
        {
            Json::List(carry_entries(before.entries(), after, onto.entries()))
        }
        _ => after.to_static(),
    }
}

fn carry_entries(before: &[Json<'_>], after: &[Json<'_>], onto: &[Json<'_>]) -> Vec<Json<'static>> {
    if onto == before || onto == after {
        return after.iter().map(Json::to_static).collect();
    }
    let pairs = align(before, onto);
    // Kustomize moves the entries that it patches to the front.
    let counterpart = |index: usize| {
        let name = before[index].get("name");
        let namesake = onto.iter().position(|entry| name.is_some() && entry.get("name") == name);
        namesake.or_else(|| pairs.iter().find(|(own, _)| *own == Some(index))?.1)
    };
    // Each entry of `onto`, and the new ones that follow it.
    let mut slots = Vec::from_iter(onto.iter().map(|entry| (Some(entry.to_static()), Vec::new())));
    let (mut first, mut last) = (Vec::new(), None);
    for (old, new) in align(before, after) {
        match (old, old.and_then(counterpart), new.map(|index| &after[index])) {
            (Some(old), Some(slot), new) => {
                slots[slot].0 = new.map(|new| carry(&before[old], new, &onto[slot]));
                last = Some(slot);
            }
            (None, _, Some(new)) if !onto.contains(new) || before.contains(new) => {
                last.map_or(&mut first, |slot: usize| &mut slots[slot].1).push(new.to_static());
            }
            _ => {}
        }
    }
    first.into_iter().chain(slots.into_iter().flat_map(|(own, added)| own.into_iter().chain(added))).collect()
}

/// `layer`, with what it takes to turn the merged values `before` into `after`. Helm merges maps and nothing else. A
/// key that a lower layer has too goes only if it is set to null, which `with_nulls` does.
pub fn override_in(layer: &Json<'_>, before: &Json<'_>, after: &Json<'_>, with_nulls: bool) -> Json<'static> {
    let (Json::Map(_) | Json::Null, Json::Map(members)) = (before, after) else { return after.to_static() };
    let mut result = Json::Map(layer.members().to_vec()).to_static();
    for (key, value) in members.iter().filter(|(key, value)| before.get(key) != Some(value)) {
        let [layer, before] = [layer, before].map(|map| map.get(key).unwrap_or(&Json::Null));
        *result.member(key.to_string().into()) = override_in(layer, before, value, with_nulls);
    }
    for (key, _) in before.members().iter().filter(|(key, _)| after.get(key).is_none()) {
        if result.remove(key).is_none() || with_nulls {
            *result.member(key.to_string().into()) = Json::Null;
        }
    }
    result
}
