//! The appliers' owners as the cluster has them: read once, or held for the server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::ArcSwap;
use jiff::Timestamp;

use super::Api;
use crate::config::Applier;
use crate::declared::{OwnerSource, Owners, WatchState};
use crate::kubernetes::Catalog;

/// Readers take no lock.
pub struct OwnerCache {
    current: ArcSwap<Owners>,
    is_ready: AtomicBool,
}

impl OwnerCache {
    /// `will_be_filled` says that there are owners to wait for.
    pub fn new(will_be_filled: bool) -> Self {
        Self { current: ArcSwap::default(), is_ready: AtomicBool::new(!will_be_filled) }
    }

    pub fn load(&self) -> Arc<Owners> {
        self.current.load_full()
    }

    /// For the one task that writes.
    pub fn update(&self, change: impl FnOnce(&mut Owners)) {
        let mut owners = Owners::clone(&self.current.load());
        change(&mut owners);
        self.current.store(Arc::new(owners));
    }

    /// Once every kind has been tried, and from then on.
    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Acquire)
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Release);
    }
}

/// Where to list one kind.
#[derive(Debug, Clone, PartialEq)]
pub struct Collection {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    /// A field selector.
    pub fields: Option<String>,
}

impl Collection {
    /// `None` if the kind is not installed.
    pub fn of(source: &OwnerSource, catalog: &Catalog) -> Option<Self> {
        let resource = catalog.get(&source.owner_kind.group, &source.owner_kind.kind)?;
        let [group, version, kind, plural] =
            [&resource.group, &resource.versions.first()?.name, &resource.kind, &resource.plural]
                .map(Clone::clone);
        let fields = source.settings.as_ref().map(|(name, _)| format!("metadata.name={name}"));
        Some(Self { group, version, kind, plural, fields })
    }
}

impl Api {
    /// A kind that cannot be read costs only what it would add.
    pub async fn read_owners(&self, appliers: &[Applier], catalog: &Catalog) -> Owners {
        let (mut owners, none) = (Owners::default(), Owners::default());
        for source in OwnerSource::all(appliers) {
            let Some(Collection { group, version, plural, fields, .. }) = Collection::of(&source, catalog)
            else {
                owners.set_state(&source.owner_kind, WatchState::NotInstalled);
                continue;
            };
            let query =
                fields.map(|fields| format!("?fieldSelector={}", Self::escape(&fields))).unwrap_or_default();
            let mut insert = |text: &str| {
                source
                    .read(text, appliers, &none, Timestamp::now())
                    .map(|owner| owners.insert(&source.owner_kind, owner))
            };
            let listed =
                self.list(&(Self::path(&group, &version, "", &plural, "") + &query), &mut insert).await;
            owners.set_state(
                &source.owner_kind,
                listed.map_or_else(|error| WatchState::Failed(error.to_string()), |()| WatchState::Synced),
            );
        }
        owners
    }
}
