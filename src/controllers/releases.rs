//! Watches Helm's release records, wherever RBAC lets us. We ask before we read, so a server that has not been
//! given Secrets never tries one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::SelectAll;
use kube::runtime::watcher::Event;
use tokio::time::Instant;
use tracing::{info, warn};

use crate::cluster::{Access, Api, ApiError, OwnerCache};
use crate::config::Config;
use crate::declared::WatchState;
use crate::declared::release::{Driver, History, Record, ReleaseKey};
use crate::sync::Store;
use crate::telemetry::Outage;
use crate::text::some_of;

const RETRY_AFTER: Duration = Duration::from_secs(3);
/// Our rights are looked at again after this, or after so many times as long as the last look took.
const RECHECK_AFTER: Duration = Duration::from_secs(20);
const REST: u32 = 200;
const HINT: &str = "other releases are guarded by field ownership; `rbac.secrets` gives their records";
const NOT_ALLOWED: &str = "RBAC does not let us watch them";

pub struct ReleaseController {
    api: Api,
    store: Arc<Store>,
    owners: Arc<OwnerCache>,
    histories: BTreeMap<ReleaseKey, History>,
    /// The releases whose records have changed since they were read.
    outdated: BTreeSet<ReleaseKey>,
    next_check: Instant,
    outage: Outage,
}

/// The namespaces to watch for each driver. One empty name is the whole cluster.
type Plan = BTreeMap<Driver, Vec<String>>;

impl ReleaseController {
    pub fn new(api: Api, store: Arc<Store>, owners: Arc<OwnerCache>) -> Self {
        Self {
            api,
            store,
            owners,
            histories: BTreeMap::new(),
            outdated: BTreeSet::new(),
            next_check: Instant::now(),
            outage: Outage::of("watching Helm releases"),
        }
    }

    pub async fn run(mut self) {
        loop {
            let Err(error) = self.follow().await else { continue };
            // What we hold may go out of date, so field ownership guards meanwhile.
            let drivers = Driver::used_by(&self.config().appliers).iter();
            let states = drivers.map(|driver| (*driver, WatchState::Failed(error.to_string())));
            self.owners.update(|owners| owners.releases.set_states(states.collect()));
            self.outage.note::<()>(Err(error.into()));
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    fn config(&self) -> Arc<Config> {
        self.store.load().snapshot.config.clone()
    }

    async fn plan(&mut self) -> Result<Plan, ApiError> {
        let (config, began, access) = (self.config(), Instant::now(), Access::default());
        let patterns = config.helm_appliers().flat_map(|applier| applier.namespaces()).flatten();
        let named = patterns.filter_map(|pattern| pattern.exact()).map(String::from).collect();
        let mut plan = Plan::new();
        for driver in Driver::used_by(&config.appliers) {
            plan.insert(*driver, access.watchable(&self.api, driver.plural(), &named).await?);
        }
        self.next_check = Instant::now() + RECHECK_AFTER.max(REST * began.elapsed());
        Ok(plan)
    }

    /// Returns when there are other namespaces to watch.
    async fn follow(&mut self) -> Result<(), ApiError> {
        let (mut changes, mut config, plan) = (self.store.changes(), self.config(), self.plan().await?);
        let watches = plan.iter().flat_map(|(driver, namespaces)| {
            namespaces.iter().map(|namespace| self.api.watch_records(*driver, namespace))
        });
        let mut events: SelectAll<_> = Vec::from_iter(watches).into_iter().collect();
        self.outdated.extend(std::mem::take(&mut self.histories).into_keys());
        let mut lists_left = events.len();
        while lists_left > 0 {
            let Some(event) = events.next().await.transpose()? else { return Ok(()) };
            lists_left -= usize::from(matches!(event, Event::InitDone));
            self.note(event);
        }
        self.read_outdated().await;
        self.announce(&plan);

        let mut events = events.ready_chunks(256);
        loop {
            let mut must_check = false;
            tokio::select! {
                Some(events) = events.next() => for event in events {
                    self.note(event?);
                },
                Ok(()) = changes.changed() => {
                    must_check = !Arc::ptr_eq(&std::mem::replace(&mut config, self.config()), &config);
                    self.outdated.extend(self.histories.keys().filter(|_| must_check).cloned());
                }
                () = tokio::time::sleep(RETRY_AFTER) => {}
            }
            self.read_outdated().await;
            if (must_check || Instant::now() >= self.next_check) && self.plan().await? != plan {
                return Ok(());
            }
        }
    }

    fn note(&mut self, event: Event<Option<Record>>) {
        match event {
            Event::InitApply(Some(record)) | Event::Apply(Some(record)) => {
                self.outdated.insert(record.key.clone());
                self.histories.entry(record.key.clone()).or_default().insert(record);
            }
            Event::Delete(Some(Record { key, revision, .. })) => {
                if self.histories.get_mut(&key).is_some_and(|history| history.remove(revision).is_empty()) {
                    self.histories.remove(&key);
                }
                self.outdated.insert(key);
            }
            _ => {}
        }
    }

    async fn read_outdated(&mut self) {
        let (config, known, outdated) =
            (self.config(), self.owners.load(), std::mem::take(&mut self.outdated));
        let mut followed = Vec::new();
        for key in &outdated {
            match self.histories.get(key).filter(|history| history.may_be_followed(key, &config.appliers)) {
                Some(history) => {
                    followed.push((key, history.with_unseen_hand_revisions(key, &config.appliers, &known)))
                }
                None => self.owners.update(|owners| owners.releases.remove(key)),
            }
        }
        let mut reads = self.api.read_each_release(followed, &known.releases);
        while let Some(read) = reads.next().await {
            let key = read.release.key.clone();
            self.owners.update(|owners| owners.releases.insert(read.release));
            let now = self.owners.load();
            let [before, why] =
                [&known, &now].map(|owners| owners.releases.last_read(&key)?.problem.as_ref());
            if why.is_some() && why != before {
                warn!(release = %key, why, "a Helm release is guarded by field ownership only");
            }
            self.outdated.extend(read.may_retry.then_some(key));
        }
    }

    fn announce(&mut self, plan: &Plan) {
        let mut states = BTreeMap::new();
        for (driver, namespaces) in plan {
            let (state, watched) = match &namespaces[..] {
                [all] if all.is_empty() => (WatchState::Synced, "all".into()),
                some => {
                    let state = WatchState::Partial {
                        namespaces: some.iter().cloned().collect(),
                        why: NOT_ALLOWED.into(),
                    };
                    (state, if some.is_empty() { "none".into() } else { some_of(some) })
                }
            };
            let hint = (state != WatchState::Synced).then_some(HINT);
            info!(kind = driver.kind(), namespaces = watched, hint, "watching Helm's release records");
            states.insert(*driver, state);
        }
        self.owners.update(|owners| owners.releases.set_states(states));
        self.outage.note(Ok(()));
    }
}
