//! Reads Helm's release records. All are listed by their metadata, and only those that count are read whole.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};

use super::{Access, Api, ApiError};
use crate::config::Applier;
use crate::declared::release::{Driver, History, Record, Release, ReleaseKey, Releases, Revision};
use crate::declared::{Owners, WatchState};
use crate::json::Object;
use crate::kubernetes::LiveObject;

pub(super) const RECORD_LABEL: &str = "owner=helm";
const READS_AT_ONCE: usize = 8;

/// Which releases a command needs.
#[derive(Clone, Default)]
pub struct WantedReleases {
    /// Those that are installed or stored in these. `None` is all.
    pub namespaces: Option<BTreeSet<String>>,
    pub name: Option<String>,
    /// Take the revision that is deployed even if it was made by hand, and so is not the baseline.
    pub counts_hand_revisions: bool,
}

/// A release, and whether reading it again may give more.
pub struct ReadRelease {
    pub release: Release,
    pub may_retry: bool,
}

type Histories = BTreeMap<ReleaseKey, History>;

impl WantedReleases {
    /// Flux may keep the records in another namespace.
    fn storage_namespaces(&self, appliers: &[Applier], owners: &Owners) -> Option<BTreeSet<String>> {
        let mut namespaces = self.namespaces.clone()?;
        let owners = appliers.iter().flat_map(|applier| &applier.owner).flat_map(|kind| owners.local(kind));
        let stored = owners.filter_map(|owner| {
            let release = owner.release.as_ref()?;
            let is_wanted = namespaces.contains(&release.namespace) || namespaces.contains(&owner.namespace);
            is_wanted.then(|| release.key.storage_namespace.clone())
        });
        namespaces.extend(Vec::from_iter(stored));
        Some(namespaces)
    }
}

impl Api {
    /// With no watch. What cannot be read costs only its own releases.
    pub async fn read_releases(
        &self,
        appliers: &[Applier],
        owners: &Owners,
        wanted: &WantedReleases,
    ) -> Releases {
        let (mut releases, mut histories) = (Releases::default(), Histories::new());
        let mut lister =
            Lister { api: self, appliers, wanted, access: Access::default(), found: &mut histories };
        let namespaces = wanted.storage_namespaces(appliers, owners);
        let mut states = BTreeMap::new();
        for driver in Driver::used_by(appliers) {
            states.insert(*driver, lister.list(*driver, namespaces.as_ref()).await);
        }
        releases.set_states(states);
        histories.retain(|key, history| history.may_be_followed(key, appliers));
        let judged = histories.iter().map(|(key, history)| match wanted.counts_hand_revisions {
            true => (key, Cow::Borrowed(history)),
            false => (key, history.with_unseen_hand_revisions(key, appliers, owners)),
        });
        let none = Releases::default();
        let mut reads = self.read_each_release(judged.collect(), &none);
        while let Some(read) = reads.next().await {
            releases.insert(read.release);
        }
        releases
    }

    /// `known` has what was read before, which serves for the records that have not changed.
    pub fn read_each_release<'s>(
        &'s self,
        histories: Vec<(&'s ReleaseKey, Cow<'s, History>)>,
        known: &'s Releases,
    ) -> impl Stream<Item = ReadRelease> + Unpin + 's {
        let reads =
            histories.into_iter().map(|(key, history)| self.read_release(key, history, known.last_read(key)));
        stream::iter(Vec::from_iter(reads.map(Box::pin))).buffer_unordered(READS_AT_ONCE)
    }

    async fn read_release(
        &self,
        key: &ReleaseKey,
        history: Cow<'_, History>,
        known: Option<&Release>,
    ) -> ReadRelease {
        let mut revisions = Vec::new();
        for record in history.needed() {
            if let Some(revision) = known.and_then(|known| known.revision_of(record)) {
                revisions.push(revision);
                continue;
            }
            let object = record.object();
            let path = Self::path("", "v1", &key.storage_namespace, key.driver.plural(), &object.name);
            let text = self.text(&path).await;
            let revision = match &text {
                Ok(text) => tokio::task::block_in_place(|| unpack(record, text)),
                Err(error) => Err(error.to_string()),
            };
            match revision {
                Ok(revision) => revisions.push(Arc::new(revision)),
                Err(why) => {
                    let release = history.to_release(key, Err(format!("{object} cannot be read: {why}")));
                    return ReadRelease { release, may_retry: text.is_err() };
                }
            }
        }
        ReadRelease { release: history.to_release(key, Ok(revisions)), may_retry: false }
    }
}

fn unpack(record: &Record, text: &str) -> Result<Revision, String> {
    let object = Object::parse(text).unwrap_or_default();
    Revision::read(record, &object).map_err(|damage| damage.to_string())
}

/// `json` is an object, of which only the metadata is needed.
pub(super) fn parse_record(driver: Driver, json: &str) -> Option<Record> {
    Record::of(driver, &LiveObject::owned(Object::parse(json).ok()?))
}

struct Lister<'l> {
    api: &'l Api,
    appliers: &'l [Applier],
    wanted: &'l WantedReleases,
    access: Access,
    found: &'l mut Histories,
}

impl Lister<'_> {
    /// In the whole cluster unless `namespaces` are given, or else wherever we may.
    async fn list(&mut self, driver: Driver, namespaces: Option<&BTreeSet<String>>) -> WatchState {
        if let Some(namespaces) = namespaces {
            return self
                .list_each(driver, namespaces.iter().map(String::as_str).collect(), String::new())
                .await;
        }
        match self.list_in(driver, "").await {
            Ok(()) => WatchState::Synced,
            Err(error) if error.is_forbidden() => {
                let candidates = self.api.namespaces_to_try(self.appliers, &[]).await;
                let candidates = candidates.iter().map(String::as_str).collect();
                let listable = self.access.listable(self.api, ("", driver.plural()), candidates).await;
                self.list_each(driver, listable, error.to_string()).await
            }
            Err(error) => WatchState::Failed(error.to_string()),
        }
    }

    /// `why` the other namespaces are left out, unless that is by choice.
    async fn list_each(&mut self, driver: Driver, candidates: BTreeSet<&str>, mut why: String) -> WatchState {
        let mut namespaces = BTreeSet::new();
        for namespace in candidates {
            match self.list_in(driver, namespace).await {
                Ok(()) => namespaces.extend([namespace.to_owned()]),
                Err(error) => why = error.to_string(),
            }
        }
        WatchState::Partial { namespaces, why }
    }

    async fn list_in(&mut self, driver: Driver, namespace: &str) -> Result<(), ApiError> {
        let (wanted, found) = (self.wanted, &mut *self.found);
        let mut add = |item: &str| {
            let is_wanted =
                |record: &Record| wanted.name.as_ref().is_none_or(|name| *name == record.key.name);
            if let Some(mut record) = parse_record(driver, item).filter(is_wanted) {
                record.made_by.take_if(|_| wanted.counts_hand_revisions);
                found.entry(record.key.clone()).or_default().insert(record);
            }
            Ok(())
        };
        let path = Api::path("", "v1", namespace, driver.plural(), "");
        self.api.list_metadata(&format!("{path}?labelSelector={}", Api::escape(RECORD_LABEL)), &mut add).await
    }
}
