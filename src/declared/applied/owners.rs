//! All owners, as one immutable value. A copy with one owner changed shares all the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rpds::RedBlackTreeMapSync;

use super::{Applied, Listing, Owner, OwnerSource};
use crate::config::{Applier, OwnerKind};
use crate::declared::release::{ReleaseKey, Releases};
use crate::kubernetes::ObjectRef;
use crate::text::some_of;

/// Past this, the owner that was deleted first is forgotten.
const MAX_DELETED: usize = 1_000;

#[derive(Debug, Clone, Default)]
pub struct Owners {
    by_key: RedBlackTreeMapSync<String, Owner>,
    /// Those that we have seen go, and when.
    deleted: RedBlackTreeMapSync<String, (Owner, Timestamp)>,
    /// By the id of the [`OwnerSource`], with its title. One that has not been tried yet is not here.
    states: Arc<BTreeMap<String, (String, WatchState)>>,
    /// The other names that this cluster has been found to go by.
    local_destinations: Arc<BTreeSet<String>>,
    /// Absent if the owners are read only once.
    watched_since: Option<Timestamp>,
    /// Counts the changes to rules, inventories and states. Most updates of an owner are none.
    generation: u64,
    /// A Helm release lists its objects as an owner does, and has their manifests too.
    pub releases: Releases,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WatchState {
    NotInstalled,
    /// We know all of this kind.
    Synced,
    /// We may list the kind only in these namespaces.
    Partial {
        namespaces: BTreeSet<String>,
        why: String,
    },
    /// Those that we have may be out of date.
    Failed(String),
}

impl WatchState {
    /// Whether there may be an object that we have failed to read, in `namespace` if one is given.
    pub(in crate::declared) fn may_lack(&self, namespace: Option<&str>) -> bool {
        match self {
            Self::NotInstalled | Self::Synced => false,
            Self::Partial { namespaces, .. } => {
                namespace.is_none_or(|namespace| !namespaces.contains(namespace))
            }
            Self::Failed(_) => true,
        }
    }

    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::NotInstalled | Self::Synced => None,
            Self::Partial { why, .. } | Self::Failed(why) => Some(why),
        }
    }
}

impl Owners {
    pub(super) fn key(group: &str, kind: &str, name: &str, namespace: &str) -> String {
        [kind, ".", group, "/", name, "/", namespace].concat()
    }

    /// What the keys of a kind begin with, or those of one name in it.
    pub(super) fn prefix(group: &str, kind: &str, name: Option<&str>) -> String {
        name.map_or_else(|| [kind, ".", group, "/"].concat(), |name| Self::key(group, kind, name, ""))
    }

    pub(super) fn get(&self, key: &String) -> Option<&Owner> {
        self.by_key.get(key)
    }

    fn starting_with(&self, prefix: String) -> impl Iterator<Item = &Owner> {
        starting_with(&self.by_key, prefix)
    }

    pub fn of_source(&self, source: &OwnerSource) -> impl Iterator<Item = &Owner> + use<'_> {
        self.starting_with(source.id())
    }

    pub fn of_kind(&self, kind: &OwnerKind) -> impl Iterator<Item = &Owner> + use<'_> {
        self.starting_with(Self::prefix(&kind.group, &kind.kind, None))
    }

    pub fn is_local(&self, owner: &Owner) -> bool {
        owner.destination.as_ref().is_none_or(|destination| self.local_destinations.contains(destination))
    }

    /// Those that deploy to this cluster.
    pub fn local(&self, kind: &OwnerKind) -> impl Iterator<Item = &Owner> + use<'_> {
        self.of_kind(kind).filter(|owner| self.is_local(owner))
    }

    pub(super) fn deleted(&self, kind: &OwnerKind) -> impl Iterator<Item = (&Owner, Timestamp)> + use<'_> {
        starting_with(&self.deleted, Self::prefix(&kind.group, &kind.kind, None))
            .map(|(owner, at)| (owner, *at))
    }

    pub fn one(&self, kind: &OwnerKind, name: &str, namespace: &str) -> Option<&Owner> {
        self.get(&Self::key(&kind.group, &kind.kind, name, namespace))
    }

    /// In any namespace, if none is given.
    pub fn named<'s>(
        &'s self,
        group: &str,
        kind: &str,
        name: &str,
        namespace: Option<&'s str>,
    ) -> impl Iterator<Item = &'s Owner> + use<'s> {
        let namesakes = self.starting_with(Self::prefix(group, kind, Some(name)));
        namesakes.filter(move |owner| namespace.is_none_or(|namespace| owner.namespace == namespace))
    }

    pub(super) fn settings(&self, kind: &OwnerKind, namespace: &str) -> Option<&Owner> {
        self.get(&Self::key("", "ConfigMap", &kind.settings.as_ref()?.config_map, namespace))
    }

    /// The settings of each installation of the applier.
    pub(super) fn all_settings<'s>(&'s self, kind: &'s OwnerKind) -> impl Iterator<Item = &'s Owner> {
        kind.settings.iter().flat_map(|settings| self.named("", "ConfigMap", &settings.config_map, None))
    }

    /// Whether there may be objects of this kind, or of this name in it, that we have failed to read.
    pub(super) fn may_lack(&self, group: &str, kind: &str, name: Option<&str>) -> bool {
        self.state(group, kind, name).is_some_and(|state| state.may_lack(None))
    }

    /// The same for one object, by its key.
    pub(super) fn may_lack_key(&self, key: &String) -> bool {
        let namespace = key.rsplit('/').next();
        let mut states = self.states.iter().filter(|(id, _)| key.starts_with(*id));
        self.get(key).is_none() && states.any(|(_, (_, state))| state.may_lack(namespace))
    }

    /// Whether this kind's applier is in use here: it has an owner, a source or settings, in `namespace` if one is given.
    pub(super) fn has_applier(&self, kind: &OwnerKind, namespace: Option<&str>) -> bool {
        let sources = kind.source_kinds.iter().flat_map(|(group, kinds)| {
            kinds.iter().flat_map(|kind| self.starting_with(Self::prefix(group, kind, None)))
        });
        let mut all = self.of_kind(kind).chain(sources).chain(self.all_settings(kind));
        all.any(|object| namespace.is_none_or(|namespace| object.namespace == namespace))
    }

    /// Each owner that deploys to this cluster, then each Helm release that has none, with its applier.
    pub fn applied<'s>(&'s self, appliers: &'s [Applier]) -> impl Iterator<Item = Applied<'s>> {
        let owners = move || {
            appliers.iter().flat_map(move |applier| {
                applier.owner.iter().flat_map(|kind| self.local(kind)).map(move |owner| (applier, owner))
            })
        };
        let owned: BTreeSet<_> =
            owners().filter_map(|(_, owner)| Some(&owner.release.as_ref()?.key)).collect();
        let releases = self.releases.all().filter(move |release| !owned.contains(&release.key));
        let releases = releases.filter_map(|release| Applied::of_ownerless_release(release, appliers, self));
        owners().map(|(applier, owner)| Applied::by(applier, Some(owner), self)).chain(releases)
    }

    /// The owner that names this Helm release as its own, with its applier.
    pub fn applied_release<'s>(&'s self, appliers: &'s [Applier], key: &ReleaseKey) -> Option<Applied<'s>> {
        appliers.iter().filter(|applier| applier.uses_helm()).find_map(|applier| {
            let names_it = |owner: &&Owner| owner.release.as_ref().is_some_and(|named| named.key == *key);
            Some(Applied::by(applier, Some(self.local(applier.owner.as_ref()?).find(names_it)?), self))
        })
    }

    /// Whether there are owners, all have been read, and each has an inventory.
    pub fn list_everything(&self, appliers: &[Applier]) -> bool {
        let is_read = |kind: &OwnerKind| {
            self.state(&kind.group, &kind.kind, None).is_some_and(|state| !state.may_lack(None))
        };
        let kinds = || appliers.iter().filter_map(|applier| applier.owner.as_ref());
        let mut owners = kinds().flat_map(|kind| self.local(kind)).peekable();
        kinds().count() == appliers.len()
            && kinds().all(is_read)
            && owners.peek().is_some()
            && owners.all(Owner::has_inventory)
    }

    /// The owner whose inventory has this object, or else the Helm release whose manifest has.
    pub fn applied_listing<'s>(
        &'s self,
        appliers: &'s [Applier],
        id: ObjectRef<'_>,
    ) -> Option<(Applied<'s>, Listing)> {
        let by_owner = appliers.iter().filter_map(|applier| {
            let owner = self.local(applier.owner.as_ref()?).find(|owner| owner.listing(id).is_some())?;
            Some(Applied::by(applier, Some(owner), self))
        });
        let by_release =
            self.releases.listing(id).filter_map(|release| Applied::of_release(release, appliers, self));
        let applied = by_owner.chain(by_release).find(|applied| applied.covers(id))?;
        applied.listing(id).map(|listing| (applied, listing))
    }

    /// Whether a metric's label is an applier's, or that of an owner which we do not know to be gone.
    pub fn may_have_label(&self, label: &str, appliers: &[Applier], watched: &[OwnerSource]) -> bool {
        let mut parts = label.splitn(3, '/');
        let source =
            parts.next().and_then(|kind| watched.iter().find(|source| source.owner_kind.kind == kind));
        match (source.map(|source| &source.owner_kind), parts.next(), parts.next()) {
            (Some(kind), Some(namespace), Some(name)) => {
                !self.deleted.contains_key(&Self::key(&kind.group, &kind.kind, name, namespace))
            }
            (Some(_), ..) => true,
            (None, ..) => appliers.iter().any(|applier| {
                applier.name == label || (applier.owner.is_none() && !applier.name_marks.is_empty())
            }),
        }
    }

    pub(super) fn state(&self, group: &str, kind: &str, name: Option<&str>) -> Option<&WatchState> {
        self.states.get(&Self::prefix(group, kind, name)).map(|(_, state)| state)
    }

    pub fn state_of(&self, source: &OwnerSource) -> Option<&WatchState> {
        self.states.get(&source.id()).map(|(_, state)| state)
    }

    pub(super) fn watched_since(&self) -> Option<Timestamp> {
        self.watched_since
    }

    /// One line for all that could not be read.
    pub fn warning(&self) -> Option<String> {
        let unread = || self.states.values().filter_map(|(title, state)| Some((title, state.problem()?)));
        let (_, why) = unread().next()?;
        let titles = some_of(unread().map(|(title, _)| title));
        Some(format!("{titles} cannot be read in every namespace, so the record guards without them: {why}"))
    }

    /// The kinds of owner whose inventories we may lack.
    pub fn unread_kinds<'s>(&'s self, appliers: &'s [Applier]) -> impl Iterator<Item = &'s str> {
        let kinds =
            appliers.iter().filter_map(|applier| applier.owner.as_ref()).filter(|kind| !kind.by_reference);
        kinds.filter(|kind| self.may_lack(&kind.group, &kind.kind, None)).map(|kind| kind.kind.as_str())
    }

    /// Whether `lint` would say the same of `earlier`, from which this was made.
    pub fn lint_alike(&self, earlier: &Self) -> bool {
        self.generation == earlier.generation
    }
}

/// Changes.
impl Owners {
    pub fn begin_watching(&mut self, now: Timestamp) {
        self.watched_since = Some(now);
    }

    pub fn set_state(&mut self, source: &OwnerSource, state: WatchState) {
        self.generation += 1;
        Arc::make_mut(&mut self.states).insert(source.id(), (source.title(), state));
    }

    /// Returns whether that is news.
    pub fn set_destination(&mut self, destination: &str, is_local: bool) -> bool {
        let local = Arc::make_mut(&mut self.local_destinations);
        let is_news = if is_local { local.insert(destination.into()) } else { local.remove(destination) };
        self.generation += u64::from(is_news);
        is_news
    }

    pub fn insert(&mut self, source: &OwnerSource, owner: Owner) {
        let key = Self::key(&source.owner_kind.group, &source.owner_kind.kind, &owner.name, &owner.namespace);
        self.generation +=
            u64::from(!self.get(&key).is_some_and(|before| before.has_same_rules_and_objects(&owner)));
        self.deleted.remove_mut(&key);
        self.by_key.insert_mut(key, owner);
    }

    pub fn remove(&mut self, source: &OwnerSource, name: &str, namespace: &str, now: Timestamp) {
        let key = Self::key(&source.owner_kind.group, &source.owner_kind.kind, name, namespace);
        let Some(owner) = self.get(&key).cloned() else { return };
        self.generation += 1;
        self.by_key.remove_mut(&key);
        if !source.is_owner {
            return;
        }
        if self.deleted.size() >= MAX_DELETED
            && let Some(first) =
                self.deleted.iter().min_by_key(|(_, (_, at))| *at).map(|(key, _)| key.clone())
        {
            self.deleted.remove_mut(&first);
        }
        self.deleted.insert_mut(key, (owner, now));
    }

    /// Makes these all that the source has.
    pub fn replace(&mut self, source: &OwnerSource, owners: Vec<Owner>, now: Timestamp) {
        let names = |owner: &Owner| (owner.name.clone(), owner.namespace.clone());
        let kept: BTreeSet<_> = owners.iter().map(names).collect();
        let gone: Vec<_> = self.of_source(source).map(names).filter(|name| !kept.contains(name)).collect();
        gone.iter().for_each(|(name, namespace)| self.remove(source, name, namespace, now));
        owners.into_iter().for_each(|owner| self.insert(source, owner));
    }
}

fn starting_with<V>(map: &RedBlackTreeMapSync<String, V>, prefix: String) -> impl Iterator<Item = &V> {
    map.range(prefix.clone()..).take_while(move |(key, _)| key.starts_with(&prefix)).map(|(_, value)| value)
}
