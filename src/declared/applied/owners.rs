//! All owners, as one immutable value. A copy with one owner changed shares all the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use super::{Applied, Listing, Owner, OwnerSource};
use crate::config::{Applier, OwnerKind};
use crate::kubernetes::ObjectRef;

#[derive(Debug, Clone, Default)]
pub struct Owners {
    by_key: RedBlackTreeMapSync<String, Owner>,
    /// By `Kind.group`. A kind that has not been tried yet, or with no cluster, is not here.
    states: Arc<BTreeMap<String, WatchState>>,
    /// Counts the changes to rules, inventories and states. Most updates of an owner are none.
    generation: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WatchState {
    NotInstalled,
    /// We know all of this kind, so one that we lack is gone.
    Synced,
    /// Those that we have may be out of date.
    Failed(String),
}

impl Owners {
    pub(super) fn key(group: &str, kind: &str, name: &str, namespace: &str) -> String {
        [kind, ".", group, "/", name, "/", namespace].concat()
    }

    pub(super) fn get(&self, key: &String) -> Option<&Owner> {
        self.by_key.get(key)
    }

    fn starting_with(&self, prefix: String) -> impl Iterator<Item = (&String, &Owner)> {
        self.by_key.range(prefix.clone()..).take_while(move |(key, _)| key.starts_with(&prefix))
    }

    fn of_kind(&self, kind: &OwnerKind) -> impl Iterator<Item = (&String, &Owner)> + use<'_> {
        self.starting_with([&kind.kind, ".", &kind.group, "/"].concat())
    }

    pub fn count(&self, kind: &OwnerKind) -> usize {
        self.of_kind(kind).count()
    }

    /// Those that deploy to this cluster.
    pub fn local(&self, kind: &OwnerKind) -> impl Iterator<Item = &Owner> + use<'_> {
        self.of_kind(kind).map(|(_, owner)| owner).filter(|owner| !owner.is_remote)
    }

    /// In any namespace, if none is given.
    pub fn named<'s>(
        &'s self,
        kind: &OwnerKind,
        name: &str,
        namespace: Option<&'s str>,
    ) -> impl Iterator<Item = &'s Owner> + use<'s> {
        let namesakes =
            self.starting_with(Self::key(&kind.group, &kind.kind, name, "")).map(|(_, owner)| owner);
        namesakes.filter(move |owner| namespace.is_none_or(|namespace| owner.namespace == namespace))
    }

    /// Each owner that deploys to this cluster, with its applier.
    pub fn applied<'s>(&'s self, appliers: &'s [Applier]) -> impl Iterator<Item = Applied<'s>> {
        appliers.iter().flat_map(move |applier| {
            let owners = applier.owner.iter().flat_map(|kind| self.local(kind));
            owners.map(move |owner| Applied::by(applier, Some(owner), self))
        })
    }

    /// Whether there are owners, all have been read, and each has an inventory.
    pub fn list_everything(&self, appliers: &[Applier]) -> bool {
        let is_read = |kind: &OwnerKind| {
            matches!(self.state(&kind.group, &kind.kind), Some(WatchState::Synced | WatchState::NotInstalled))
        };
        let kinds = || appliers.iter().filter_map(|applier| applier.owner.as_ref());
        let mut owners = kinds().flat_map(|kind| self.local(kind)).peekable();
        kinds().count() == appliers.len()
            && kinds().all(is_read)
            && owners.peek().is_some()
            && owners.all(Owner::has_inventory)
    }

    /// The owner whose inventory has this object.
    pub fn applied_listing<'s>(
        &'s self,
        appliers: &'s [Applier],
        id: ObjectRef<'_>,
    ) -> Option<(Applied<'s>, Listing)> {
        appliers.iter().find_map(|applier| {
            let mut owners = self.local(applier.owner.as_ref()?);
            owners
                .find_map(|owner| Some((owner.listing(id)?, owner)))
                .map(|(listing, owner)| (Applied::by(applier, Some(owner), self), listing))
        })
    }

    /// Whether a metric's label is an applier's, or that of an owner which we do not know to be gone.
    pub fn may_have_label(&self, label: &str, appliers: &[Applier], watched: &[OwnerSource]) -> bool {
        let mut parts = label.splitn(3, '/');
        let kind = parts.next().and_then(|kind| {
            watched.iter().map(|source| &source.owner_kind).find(|known| known.kind == kind)
        });
        match (kind, parts.next(), parts.next()) {
            (Some(kind), Some(namespace), Some(name))
                if self.state(&kind.group, &kind.kind) == Some(&WatchState::Synced) =>
            {
                self.named(kind, name, Some(namespace)).next().is_some()
            }
            (Some(_), ..) => true,
            (None, ..) => appliers.iter().any(|applier| {
                applier.name == label || (applier.owner.is_none() && !applier.name_marks.is_empty())
            }),
        }
    }

    pub fn state(&self, group: &str, kind: &str) -> Option<&WatchState> {
        self.states.get(&[kind, ".", group].concat())
    }

    /// One line for each kind that could not be read.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.states.iter().filter_map(|(kind, state)| match state {
            WatchState::Failed(why) => Some(format!(
                "{} cannot be read, so the record guards without it: {why}",
                kind.trim_end_matches('.')
            )),
            _ => None,
        })
    }

    /// Whether `lint` would say the same of `earlier`, from which this was made.
    pub fn lint_alike(&self, earlier: &Self) -> bool {
        self.generation == earlier.generation
    }

    pub fn set_state(&mut self, kind: &OwnerKind, state: WatchState) {
        self.generation += 1;
        Arc::make_mut(&mut self.states).insert([&kind.kind, ".", &kind.group].concat(), state);
    }

    pub fn insert(&mut self, kind: &OwnerKind, owner: Owner) {
        let key = Self::key(&kind.group, &kind.kind, &owner.name, &owner.namespace);
        self.generation +=
            u64::from(!self.get(&key).is_some_and(|before| before.has_same_rules_and_objects(&owner)));
        self.by_key.insert_mut(key, owner);
    }

    pub fn remove(&mut self, kind: &OwnerKind, name: &str, namespace: &str) {
        self.generation += 1;
        self.by_key.remove_mut(&Self::key(&kind.group, &kind.kind, name, namespace));
    }

    /// Makes these all that there are of the kind.
    pub fn replace(&mut self, kind: &OwnerKind, owners: Vec<Owner>, state: WatchState) {
        for key in self.of_kind(kind).map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.by_key.remove_mut(&key);
        }
        owners.into_iter().for_each(|owner| self.insert(kind, owner));
        self.set_state(kind, state);
    }
}
