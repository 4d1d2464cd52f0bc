//! Keeps one polling task running for each source, and follows changes to the config file.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet, block_in_place};
use tracing::{error, info};

use super::loader::Loaders;
use super::poller::{Poller, interval};
use super::publisher::Publisher;
use super::{ConfigFile, Store};
use crate::config::SourceConfig;
use crate::fetch::Cache;
use crate::telemetry::Metrics;

/// Reading the file is the one way that sees every kind of change, a ConfigMap's symlink swap included.
const CONFIG_POLL: Duration = Duration::from_secs(1);

/// Ends only if one of its tasks panics outside a load. The caller must then end the process.
pub async fn supervise(
    store: Arc<Store>,
    config_file: Option<Arc<ConfigFile>>,
    cache: Cache,
    metrics: Arc<Metrics>,
) {
    let (publisher, publishing) = Publisher::new(store.clone());
    let mut pollers = Pollers {
        store: store.clone(),
        publisher,
        loaders: Loaders::new(cache),
        tasks: JoinSet::new(),
        running: HashMap::new(),
    };
    pollers.tasks.spawn(publishing);
    let mut configured_at = Instant::now();
    pollers.reconcile(configured_at);
    let (mut refusal, mut ticks) = (None, tokio::time::interval(CONFIG_POLL));
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut config_map = config_file.as_ref().map(|file| file.config_map.subscribe());
    loop {
        tokio::select! {
            _ = ticks.tick() => {}
            Some(Ok(())) = OptionFuture::from(config_map.as_mut().map(watch::Receiver::changed)) => {}
            Some(ended) = pollers.tasks.join_next() => match ended {
                Err(error) if error.is_panic() => return error!(%error, "a task that keeps sources current panicked"),
                _ => {
                    pollers.reconcile(configured_at);
                    continue;
                }
            }
        }
        let config = store.load().snapshot.config.clone();
        let reloaded = (config_file.as_deref().filter(|file| file.has_changed(&config)))
            .map(|file| block_in_place(|| file.read()))
            .transpose();
        let problem = reloaded.as_ref().err().cloned();
        match reloaded {
            Ok(Some(config)) => {
                let (mode, digest) = (config.mode.name(), config.digest.clone());
                store.set_config(config);
                configured_at = Instant::now();
                pollers.reconcile(configured_at);
                info!(mode, digest, "config reloaded");
            }
            Err(problem) if refusal.as_ref() != Some(&problem) => {
                error!(%problem, "config refused; keeping the last good one")
            }
            _ => {}
        }
        metrics.config_valid.set(problem.is_none().into());
        refusal = problem;
    }
}

struct Pollers {
    store: Arc<Store>,
    publisher: Publisher,
    loaders: Loaders,
    tasks: JoinSet<()>,
    /// By name, with the settings that each was started with.
    running: HashMap<String, (Arc<SourceConfig>, AbortHandle)>,
}

impl Pollers {
    /// Stops the pollers whose settings are gone, and starts one for each source that has none.
    fn reconcile(&mut self, configured_at: Instant) {
        let state = self.store.load();
        let sources = &state.snapshot.config.sources;
        let by_name: HashMap<_, _> = sources.iter().map(|source| (&source.name, source)).collect();
        self.running.retain(|name, (started, task)| {
            let is_same = |now: &&Arc<SourceConfig>| {
                (&now.origin, interval(now)) == (&started.origin, interval(started))
            };
            if !by_name.get(name).is_some_and(is_same) {
                task.abort();
            }
            // Its successor waits for it to end, so that the old settings cannot have the last word.
            !task.is_finished()
        });
        for source in sources {
            if let (false, Some(tracker)) =
                (self.running.contains_key(&source.name), state.tracker(&source.name))
            {
                let poller = Poller {
                    config: source.clone(),
                    tracker: tracker.clone(),
                    store: self.store.clone(),
                    publisher: self.publisher.clone(),
                };
                let loader = self.loaders.for_source(source);
                let task = self.tasks.spawn(poller.run(loader, configured_at));
                self.running.insert(source.name.clone(), (source.clone(), task));
            }
        }
    }
}
