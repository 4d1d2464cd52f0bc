//! What a hand-made Application or Kustomization owns, and which of that it takes from others.

use std::collections::HashMap;

use super::Unmanaged;
use crate::declared::baseline::World;
use crate::declared::unmanaged::Powers;
use crate::declared::{Applied, Owner};
use crate::kubernetes::ObjectRef;

/// For each owner.
const MAX_TAKEN: usize = 200;

pub fn describe<'w>(found: &mut [Unmanaged], World { snapshot, owners, .. }: World<'w>, powers: &Powers<'w>) {
    // The objects of the hand-made owners, each with those owners and their positions in `found`.
    let mut claims: HashMap<_, Vec<(usize, &Owner)>> = HashMap::new();
    // Of two hand-made owners, the later one takes from the earlier.
    let mut created = HashMap::new();
    for (position, object) in found.iter_mut().enumerate() {
        let id = object.id();
        let Some(owner) = powers.owner_kind(id).and_then(|kind| owners.one(kind, id.name, id.namespace))
        else {
            continue;
        };
        let declared = || owner.entries().filter(|(_, listing)| listing.may_be_declared());
        for (id, _) in declared().filter(|_| owners.is_local(owner)) {
            claims.entry(key(id)).or_default().push((position, owner));
        }
        created.insert(address(owner), object.created);
        object.details_mut().owns = owner.has_inventory().then(|| declared().count());
    }
    let others = owners.applied(&snapshot.config.appliers).filter(|_| !claims.is_empty());
    for other in others.collect::<Vec<_>>().iter() {
        let other_created = other.owner.and_then(|owner| created.get(&address(owner))).copied().flatten();
        for listed in other.inventory(snapshot) {
            for (position, owner) in claims.get(&key(listed.object)).into_iter().flatten() {
                let taker = &mut found[*position];
                if other.owner.map(address) != Some(address(owner)) && other_created <= taker.created {
                    note_taken(taker, listed.object, other);
                }
            }
        }
    }
}

fn note_taken(taker: &mut Unmanaged, object: ObjectRef<'_>, from: &Applied<'_>) {
    let taken = &mut taker.details_mut().takes_over;
    if taken.len() < MAX_TAKEN {
        let from = from.provenance().applied.and_then(|applied| applied.owner).unwrap_or_default();
        taken.push((object.to_name(!object.namespace.is_empty()), from));
    }
}

fn key(id: ObjectRef<'_>) -> [&str; 4] {
    [id.name, id.namespace, id.kind, id.group]
}

/// All owners here are from one immutable value, so this tells them apart.
fn address(owner: &Owner) -> *const Owner {
    owner
}
