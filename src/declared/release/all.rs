//! All releases that have been read, as one immutable value. A copy with one release changed shares the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use super::{Driver, Release, ReleaseKey};
use crate::MIB;
use crate::declared::WatchState;
use crate::hash::hash;
use crate::kubernetes::ObjectRef;

/// Of all manifests together, packed. Whoever may create a Secret can add to them.
const MAX_BYTES: usize = 128 * MIB;

#[derive(Debug, Clone, Default)]
pub struct Releases {
    by_key: RedBlackTreeMapSync<ReleaseKey, Arc<Release>>,
    /// The releases that may have an object, by its [`index_key`].
    by_object: RedBlackTreeMapSync<(u64, u64), Vec<Arc<Release>>>,
    /// Where each driver's records can be read. One that has not been tried is not here.
    states: Arc<BTreeMap<Driver, WatchState>>,
    packed_bytes: usize,
}

impl Releases {
    /// Those that do not [count](Self::counts) are left out, here and below.
    pub fn all(&self) -> impl Iterator<Item = &Release> {
        self.by_key.values().map(|release| &**release).filter(|release| self.counts(release))
    }

    pub fn get(&self, key: &ReleaseKey) -> Option<&Release> {
        self.by_key.get(key).map(|release| &**release).filter(|release| self.counts(release))
    }

    /// The one that is stored in `namespace`, as all are but some of Flux's.
    pub fn named(&self, name: &str, namespace: &str) -> Option<&Release> {
        let key = |driver: &Driver| ReleaseKey {
            name: name.into(),
            storage_namespace: namespace.into(),
            driver: *driver,
        };
        self.states
            .keys()
            .filter_map(|driver| self.get(&key(driver)))
            .min_by_key(|release| release.is_by_hand)
    }

    /// Those with a manifest for this object.
    pub fn listing<'s, 'i>(&'s self, id: ObjectRef<'i>) -> impl Iterator<Item = &'s Release> + use<'s, 'i> {
        let (name, namespace) = index_key(id);
        let namespaces = if id.namespace.is_empty() { (0, u64::MAX) } else { (namespace, namespace) };
        let candidates = self.by_object.range((name, namespaces.0)..=(name, namespaces.1));
        let candidates = candidates.flat_map(|(_, releases)| releases).map(|release| &**release);
        candidates.filter(move |release| self.counts(release) && release.listing(id).is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn state(&self, driver: Driver) -> Option<&WatchState> {
        self.states.get(&driver)
    }

    /// Whether we know of every release that is stored in `namespace`.
    pub fn has_read(&self, namespace: &str) -> bool {
        !self.states.is_empty() && self.states.values().all(|state| !state.may_lack(Some(namespace)))
    }

    /// Why some records cannot be read, if that is so.
    pub fn problem(&self) -> Option<&str> {
        self.states.values().filter_map(WatchState::problem).find(|why| !why.is_empty())
    }

    /// Not if we may have an old copy of it. Nor if it was made by hand, and may hide the applier's release of the
    /// same name, whose records we cannot read.
    fn counts(&self, release: &Release) -> bool {
        let ReleaseKey { storage_namespace, driver, .. } = &release.key;
        self.state(*driver).is_some_and(|state| !state.may_lack(Some(storage_namespace)))
            && (!release.is_by_hand || self.has_read(&release.namespace))
    }
}

/// Changes.
impl Releases {
    pub fn set_states(&mut self, states: BTreeMap<Driver, WatchState>) {
        self.states = Arc::new(states);
    }

    pub fn insert(&mut self, mut release: Release) {
        self.remove(&release.key);
        if self.packed_bytes + release.packed_bytes() > MAX_BYTES {
            release.revisions.clear();
            release.problem =
                Some(format!("all manifests together are past the limit of {} MiB", MAX_BYTES / MIB));
        }
        let release = Arc::new(release);
        self.packed_bytes += release.packed_bytes();
        for key in release.objects().map(index_key) {
            let others = self.by_object.get(&key).into_iter().flatten().cloned();
            self.by_object.insert_mut(key, others.chain([release.clone()]).collect());
        }
        self.by_key.insert_mut(release.key.clone(), release);
    }

    pub fn remove(&mut self, key: &ReleaseKey) {
        let Some(release) = self.by_key.get(key).cloned() else { return };
        self.by_key.remove_mut(key);
        self.packed_bytes -= release.packed_bytes();
        for key in release.objects().map(index_key) {
            let mut others = self.by_object.get(&key).cloned().unwrap_or_default();
            others.retain(|other| !Arc::ptr_eq(other, &release));
            if others.is_empty() {
                self.by_object.remove_mut(&key);
            } else {
                self.by_object.insert_mut(key, others);
            }
        }
    }

    /// Also one that may be out of date, whose revisions may still serve.
    pub fn last_read(&self, key: &ReleaseKey) -> Option<&Release> {
        self.by_key.get(key).map(|release| &**release)
    }
}

/// The namespace is apart, so that a cluster-scoped object can be looked for under any.
fn index_key(id: ObjectRef<'_>) -> (u64, u64) {
    (hash((id.name, id.kind, id.group)), hash(id.namespace))
}
