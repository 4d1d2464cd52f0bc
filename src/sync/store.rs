//! Holds the current snapshot. Readers take no lock; writers build a new one and swap it in.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tokio::sync::watch;
use tokio::task::block_in_place;

use super::Shortfall;
use super::tracker::{Status, Tracker};
use crate::config::{Config, SourceConfig};
use crate::declared::{Snapshot, Source};
use crate::kubernetes::Catalog;
use crate::render::Cluster;
use crate::telemetry::{SourceMetrics, SourceSample};

pub struct Store {
    state: ArcSwap<State>,
    has_cluster: bool,
    writer: Mutex<()>,
    changes: watch::Sender<()>,
    ready: AtomicBool,
    /// While this is set, only a replica that has loaded every source in full turns ready.
    needs_every_source: AtomicBool,
    pub(super) started: Instant,
}

pub struct State {
    pub snapshot: Snapshot,
    trackers: Arc<Trackers>,
}

type Trackers = HashMap<String, Arc<Tracker>>;

impl State {
    fn new(config: Arc<Config>, catalog: Option<Arc<Catalog>>, earlier: &Trackers) -> Self {
        let tracker = |name: &String| earlier.get(name).cloned().unwrap_or_default();
        let trackers: Trackers =
            config.sources.iter().map(|source| (source.name.clone(), tracker(&source.name))).collect();
        let sources = config.sources.iter().map(|source| last_loaded(source, &trackers)).collect();
        Self { snapshot: Snapshot::new(config, sources, catalog), trackers: Arc::new(trackers) }
    }

    /// Has these sources read again, within `requester`'s allowance, and tells whether each has just been read.
    pub async fn refresh(&self, sources: &[&str], requester: &str, wait: Duration) -> bool {
        let trackers = sources.iter().filter_map(|name| self.tracker(name));
        let mut is_current = true;
        // All are asked before any is waited for.
        for refreshed in trackers.map(|tracker| tracker.refresh(requester, wait)).collect::<Vec<_>>() {
            is_current &= refreshed.await;
        }
        is_current
    }

    /// The time since the source last synced.
    pub fn age(&self, source: &Source) -> Option<Duration> {
        self.status(source).age()
    }

    /// When the source was last seen to hold just what this snapshot has of it, with no file broken.
    pub fn read_whole_at(&self, source: &Source) -> Option<Instant> {
        let status = self.status(source);
        // The status is live, and may tell of a commit that this snapshot does not have yet.
        let is_same = status.loaded.as_ref()?.shares_contents_with(source);
        status.synced.filter(|_| is_same && source.is_complete()).map(|(began, _)| began)
    }

    pub(super) fn tracker(&self, source: &str) -> Option<&Arc<Tracker>> {
        self.trackers.get(source)
    }

    pub(super) fn status(&self, source: &Source) -> Arc<Status> {
        self.tracker(source.name()).map(|tracker| tracker.status()).unwrap_or_default()
    }

    /// Sets the metrics of the sources.
    pub fn export(&self, metrics: &SourceMetrics) {
        let samples = self.snapshot.sources.iter().map(|source| {
            let (status, contents) = (self.status(source), source.contents.as_ref());
            SourceSample {
                name: source.name(),
                revision: contents.map(|_| source.revision()),
                objects: contents.map_or(0, |contents| contents.objects.len()),
                is_up: status.tried.is_some() && status.error.is_none(),
                is_stale: self.staleness(source).is_some()
                    || status.loaded.is_none() && status.error.is_some(),
                good_syncs: status.good_syncs,
                failed_syncs: status.failed_syncs,
                broken_files: status.broken_files,
                synced: status.synced.map(|(_, at)| at),
                findings: source.caveats().map(|caveat| caveat.kind.name()).collect(),
                not_compared: contents
                    .iter()
                    .flat_map(|source| source.not_compared())
                    .map(|skipped| skipped.reason.name())
                    .collect(),
            }
        });
        metrics.update(&samples.collect::<Vec<_>>(), self.snapshot.duplicates().count());
    }

    /// The time since the source synced, if that is past its `maxStaleness`.
    pub fn staleness(&self, source: &Source) -> Option<Duration> {
        self.status(source).age().filter(|age| *age > source.config.max_staleness)
    }
}

impl Store {
    pub fn new(config: Config, has_cluster: bool) -> Self {
        Self {
            state: ArcSwap::from_pointee(State::new(Arc::new(config), None, &HashMap::new())),
            has_cluster,
            writer: Mutex::new(()),
            changes: watch::Sender::new(()),
            ready: AtomicBool::new(false),
            needs_every_source: AtomicBool::new(false),
            started: Instant::now(),
        }
    }

    pub fn load(&self) -> Arc<State> {
        self.state.load_full()
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// What `/readyz` says of the sources: as an error while they keep the server unready.
    pub fn readiness(&self) -> Result<String, String> {
        let (is_ready, unloaded) = (self.is_ready(), self.load().describe_unloaded());
        let unloaded = unloaded.map(|text| format!("; {text}")).unwrap_or_default();
        match is_ready {
            true => Ok(format!("ok{unloaded}")),
            false if self.shortfall().is_some() => {
                Err(format!("waiting for sources that another replica may guard{unloaded}"))
            }
            false => Err(format!("waiting for every source to be tried, and one to load{unloaded}")),
        }
    }

    /// Once the sources have been ready, and from then on.
    pub fn is_ready(&self) -> bool {
        if !self.ready.load(Ordering::Relaxed) {
            let (state, needs_all) = (self.load(), self.needs_every_source.load(Ordering::Relaxed));
            if state.is_ready(self.started) && (!needs_all || state.shortfall().is_empty()) {
                self.ready.store(true, Ordering::Relaxed);
            }
        }
        self.ready.load(Ordering::Relaxed)
    }

    pub fn set_needs_every_source(&self, needs_every_source: bool) {
        self.needs_every_source.store(needs_every_source, Ordering::Relaxed);
    }

    /// What we lack, once every source has been tried.
    pub fn shortfall(&self) -> Option<Shortfall> {
        let state = self.load();
        state.is_ready(self.started).then(|| state.shortfall()).filter(|shortfall| !shortfall.is_empty())
    }

    pub fn set_catalog(&self, catalog: Catalog) {
        block_in_place(|| {
            self.replace(|now| State {
                snapshot: now.snapshot.with_catalog(catalog),
                trackers: now.trackers.clone(),
            })
        });
        // Each finds out for itself whether this affects it. A local folder would be read anew, so it waits for its poll.
        let state = self.load();
        let to_wake = state
            .snapshot
            .sources
            .iter()
            .filter(|source| source.config.origin.remote.is_some() || source.contents.is_none());
        to_wake.filter_map(|source| state.tracker(source.name())).for_each(|tracker| tracker.wake());
    }

    pub(super) fn cluster(&self) -> Cluster {
        let unanswered = if self.has_cluster { Cluster::Unknown } else { Cluster::Absent };
        self.load().snapshot.catalog.clone().map_or(unanswered, Cluster::Known)
    }

    pub(super) fn set_config(&self, config: Config) {
        block_in_place(|| {
            self.replace(|now| State::new(Arc::new(config), now.snapshot.catalog.clone(), &now.trackers))
        });
    }

    /// Replaces these sources' share of the snapshot with what they last loaded.
    pub(super) fn publish_sources<'n>(&self, names: impl Iterator<Item = &'n str>) {
        let names: HashSet<_> = names.collect();
        self.replace(|now| {
            let configs =
                now.snapshot.config.sources.iter().filter(|config| names.contains(config.name.as_str()));
            let sources: Vec<_> = configs.map(|config| last_loaded(config, &now.trackers)).collect();
            State { snapshot: now.snapshot.with_sources(&sources), trackers: now.trackers.clone() }
        });
    }

    fn replace(&self, next: impl FnOnce(&State) -> State) {
        let _writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        self.state.store(Arc::new(next(&self.load())));
        self.changes.send_replace(());
    }
}

/// What the source last loaded, under its present settings.
fn last_loaded(config: &Arc<SourceConfig>, trackers: &Trackers) -> Arc<Source> {
    let loaded = trackers.get(&config.name).and_then(|tracker| tracker.status().loaded.clone());
    Arc::new(match loaded {
        Some(loaded) => Source { config: config.clone(), ..Source::clone(&loaded) },
        None => Source::not_loaded(config.clone()),
    })
}
