//! Keeps the snapshot's catalog current, by watching what can change it: CRDs and API services.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::ResourceExt;
use kube::runtime::watcher::Event;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::cluster::{Api, Discovery};
use crate::declared::Snapshot;
use crate::kubernetes::Catalog;
use crate::sync::Store;
use crate::telemetry::Outage;

/// The pauses between reads after a change. The first gathers changes that come together, and the
/// next two allow for discovery following a CRD a moment later. The last is for a cluster's upgrade.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(100), Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(600)];
const RETRY: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct CatalogController {
    api: Api,
    store: Arc<Store>,
    discovery: Arc<Mutex<Discovery>>,
}

impl CatalogController {
    pub fn new(api: Api, store: Arc<Store>) -> Self {
        Self { discovery: Arc::new(Mutex::new(Discovery::new(api.clone()))), api, store }
    }

    /// The catalog as of now, with the schemas that `snapshot` needs.
    pub async fn read(&self, snapshot: &Snapshot) -> anyhow::Result<Catalog> {
        self.discovery.lock().await.catalog(&|group, kind| snapshot.needs_schema(group, kind)).await
    }

    pub async fn run(self) {
        let (mut crds, mut services) =
            (self.api.watch_metadata::<CustomResourceDefinition>(), self.api.watch_metadata::<APIService>());
        let (mut reading, mut watching) = (Outage::of("discovery"), Outage::of("watching CRDs"));
        let (mut changes, mut needs) = (self.store.changes(), self.needs());
        let (mut next_read, mut round) = (Instant::now(), 0);
        loop {
            let is_news = tokio::select! {
                Some(event) = crds.next() => {
                    // `Init` comes before each attempt, so it is no sign that the watch works.
                    let event = if matches!(event, Ok(Event::Init)) { event.ok() } else { watching.note(event.map_err(Into::into)) };
                    self.note(event).await;
                    true
                }
                Some(_) = services.next() => true,
                Ok(()) = changes.changed() => std::mem::replace(&mut needs, self.needs()) != needs,
                () = tokio::time::sleep_until(next_read) => {
                    round = (round + 1).min(PAUSES.len() - 1);
                    let is_whole = reading.note(self.publish().await).is_some();
                    next_read = Instant::now() + if is_whole { PAUSES[round] } else { RETRY };
                    false
                }
            };
            if is_news {
                (next_read, round) = (next_read.min(Instant::now() + PAUSES[0]), 0);
            }
        }
    }

    /// `None` is a watch that failed, and may have missed anything.
    async fn note(&self, event: Option<Event<impl ResourceExt>>) {
        let mut discovery = self.discovery.lock().await;
        match event {
            Some(Event::Apply(crd) | Event::InitApply(crd)) => {
                discovery.note_definition(&crd.name_any(), crd.resource_version().as_deref())
            }
            Some(Event::Delete(crd)) => discovery.note_definition(&crd.name_any(), None),
            Some(Event::InitDone) => {}
            Some(Event::Init) | None => discovery.mark_definitions_stale(),
        }
    }

    /// What decides which schemas are needed.
    fn needs(&self) -> (bool, BTreeSet<(String, String)>) {
        let snapshot = &self.store.load().snapshot;
        (
            snapshot.config.appliers.is_empty(),
            snapshot.kinds.iter().map(|kind| (kind.group.clone(), kind.name.clone())).collect(),
        )
    }

    /// What could be read is published also if a CRD could not.
    async fn publish(&self) -> anyhow::Result<()> {
        let state = self.store.load();
        let catalog = self.read(&state.snapshot).await?;
        let warning = catalog.warning();
        if self.store.load().snapshot.catalog.as_deref() != Some(&catalog) {
            self.store.set_catalog(catalog);
        }
        warning.map_or(Ok(()), |warning| Err(anyhow::anyhow!(warning)))
    }
}
