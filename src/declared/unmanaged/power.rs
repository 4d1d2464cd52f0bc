//! The objects that steer an applier. They are the widest way around the guard, as the applier then writes for them.

use std::collections::HashMap;
use std::fmt;

use crate::config::OwnerKind;
use crate::declared::Owner;
use crate::declared::baseline::World;
use crate::kubernetes::ObjectRef;
use crate::text::some_of;

#[derive(Debug, Clone, PartialEq)]
pub enum Power {
    /// An Application, a Kustomization or the like.
    Owner,
    /// A ConfigMap or Secret that owners take values from. Each is like `spec.valuesFrom of HelmRelease shop/web`.
    Feeds(Vec<String>),
}

pub struct Powers<'w> {
    owner_kinds: Vec<&'w OwnerKind>,
    /// By the kind, namespace and name of what they take values from.
    fed: HashMap<[&'w str; 3], Vec<(&'w OwnerKind, &'w Owner)>>,
}

impl<'w> Powers<'w> {
    pub fn new(World { snapshot, owners, .. }: World<'w>) -> Self {
        let owner_kinds =
            Vec::from_iter(snapshot.config.known_appliers().filter_map(|applier| applier.owner.as_ref()));
        let mut fed: HashMap<_, Vec<_>> = HashMap::new();
        for kind in owner_kinds.iter().filter(|kind| kind.values_from.is_some()) {
            for owner in owners.of_kind(kind) {
                for (input_kind, name) in &owner.values_from {
                    fed.entry([&**input_kind, &owner.namespace, name]).or_default().push((*kind, owner));
                }
            }
        }
        Self { owner_kinds, fed }
    }

    pub fn owner_kind(&self, id: ObjectRef<'_>) -> Option<&'w OwnerKind> {
        self.owner_kinds.iter().copied().find(|kind| kind.kind == id.kind && kind.group == id.group)
    }

    pub fn of(&self, id: ObjectRef<'_>) -> Option<Power> {
        if self.owner_kind(id).is_some() {
            return Some(Power::Owner);
        }
        let describe = |(kind, owner): &(&OwnerKind, &Owner)| {
            let field = kind.values_from.as_deref().unwrap_or_default();
            format!("{field} of {} {}/{}", kind.kind, owner.namespace, owner.name)
        };
        let fed = self.fed.get(&[id.kind, id.namespace, id.name]).filter(|_| id.group.is_empty())?;
        Some(Power::Feeds(fed.iter().map(describe).collect()))
    }
}

impl fmt::Display for Power {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Owner => out.write_str("its applier writes whatever it points to, and is never refused"),
            Self::Feeds(owners) => write!(out, "it feeds {}", some_of(owners)),
        }
    }
}
