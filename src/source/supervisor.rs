//! Keeps one polling task running for each source, and follows changes to the config file.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::bail;
use tokio::task::{AbortHandle, JoinSet, block_in_place};
use tokio::time::MissedTickBehavior;
use tracing::{error, info, warn};

use super::tracker::{Status, Tracker};
use super::{Cache, Loader, Repositories, Store};
use crate::config::{Config, SourceConfig};
use crate::declared::Contents;
use crate::telemetry::Metrics;

/// Reading the file is the one way that sees every kind of change, a ConfigMap's symlink swap included.
const CONFIG_POLL: Duration = Duration::from_secs(1);
/// A source that has never loaded guards nothing, so it is tried again sooner.
const FIRST_LOAD_RETRY: Duration = Duration::from_secs(5);

pub async fn supervise(store: Arc<Store>, config_file: PathBuf, cache: Cache, metrics: Arc<Metrics>) {
    let mut repositories = Repositories::new(cache);
    let mut tasks = JoinSet::new();
    let mut running: HashMap<String, (Arc<SourceConfig>, AbortHandle)> = HashMap::new();
    let mut refusal = None;
    loop {
        let (state, config) = (store.load(), store.load().snapshot.config.clone());
        running.retain(|name, (started, task)| {
            let is_same = |now: &Arc<SourceConfig>| {
                now.name == *name && (&now.origin, interval(now)) == (&started.origin, interval(started))
            };
            if !config.sources.iter().any(is_same) {
                task.abort();
            }
            // Its successor waits for it to end, so that the old settings cannot have the last word.
            !task.is_finished()
        });
        for source in &config.sources {
            if let (false, Some(tracker)) = (running.contains_key(&source.name), state.tracker(&source.name))
            {
                let poller = Poller {
                    source: source.clone(),
                    tracker: tracker.clone(),
                    store: store.clone(),
                    metrics: metrics.clone(),
                };
                let task = tasks.spawn(poller.run(Loader::new(source, &mut repositories)));
                running.insert(source.name.clone(), (source.clone(), task));
            }
        }
        drop(state);
        while tasks.try_join_next().is_some() {}

        tokio::time::sleep(CONFIG_POLL).await;
        let reloaded =
            config.is_outdated().then(|| block_in_place(|| Config::load(&config_file))).transpose();
        let problem = reloaded.as_ref().err().cloned();
        match reloaded {
            Ok(Some(config)) => {
                store.publish(Some(Arc::new(config)), None);
                info!("config reloaded");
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

/// Short enough that a healthy source never goes stale.
fn interval(source: &SourceConfig) -> Duration {
    source.poll_interval.min(source.max_staleness / 2)
}

struct Poller {
    source: Arc<SourceConfig>,
    tracker: Arc<Tracker>,
    store: Arc<Store>,
    metrics: Arc<Metrics>,
}

impl Poller {
    async fn run(self, mut loader: Loader) {
        let interval = interval(&self.source);
        let mut ticks = tokio::time::interval_at((Instant::now() + interval).into(), interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let ((began, is_refresh), wall_clock) = (self.tracker.begin(), SystemTime::now());
            let before = self.tracker.status();
            // A poll may share the fetch that another source has just made. A refresh needs a later one.
            let recently = began.checked_sub(interval.min(FIRST_LOAD_RETRY) / 2).unwrap_or(began);
            let not_before = if is_refresh { began } else { recently };
            let loaded = loader.load(not_before, &self.store.cluster(), before.contents.as_deref()).await;
            let is_news = self.record(&before, loaded, (began, wall_clock));
            self.tracker.finish(began, is_news);

            drop(before);
            // Otherwise the allocator holds on to what the load and the last snapshot took.
            mimalloc::collect(true);
            tokio::select! {
                _ = ticks.tick() => {}
                () = self.tracker.woken() => {}
                () = tokio::time::sleep(FIRST_LOAD_RETRY), if self.tracker.status().contents.is_none() => {}
            }
        }
    }

    /// Publishes the outcome of an attempt, and tells whether it brought anything new.
    fn record(
        &self,
        before: &Status,
        loaded: anyhow::Result<Arc<Contents>>,
        began: (Instant, SystemTime),
    ) -> bool {
        let source = self.source.name.as_str();
        let broken_files = loaded.as_ref().map_or(before.broken_files, |contents| contents.broken.len());
        let accepted = loaded.and_then(|contents| accept(contents, before.contents.as_deref()));
        self.metrics
            .source_syncs
            .with_label_values(&[source, if accepted.is_ok() { "ok" } else { "error" }])
            .inc();
        let contents = match accepted {
            Ok(contents) => contents,
            Err(error) => {
                let error = format!("{error:#}");
                if before.error.as_ref() != Some(&error) {
                    error!(source, error, "sync failed; keeping the last good snapshot, if there is one");
                }
                self.tracker.set_status(Status {
                    attempted: true,
                    error: Some(error),
                    broken_files,
                    ..before.clone()
                });
                return false;
            }
        };
        let unchanged = before.contents.clone().filter(|serving| serving.says_the_same_as(&contents));
        let is_news = unchanged.is_none();
        let serving = unchanged.unwrap_or(contents);
        self.tracker.set_status(Status {
            contents: Some(serving.clone()),
            attempted: true,
            error: None,
            broken_files,
            synced: Some(began),
        });
        if is_news {
            self.store.publish(None, None);
            serving.broken.iter().for_each(|problem| warn!(source, %problem, "a broken file is left out"));
        }
        if is_news || before.error.is_some() {
            let (objects, not_compared) = (serving.objects.len(), serving.not_compared().count());
            info!(
                source,
                revision = serving.revision,
                objects,
                not_compared,
                seconds = began.0.elapsed().as_secs_f32(),
                "synced"
            );
        }
        is_news
    }
}

/// A broken file would take its objects out of guard, so it is put up with only if it has never been read.
fn accept(contents: Arc<Contents>, serving: Option<&Contents>) -> anyhow::Result<Arc<Contents>> {
    let was_broken =
        |file| serving.is_none_or(|serving| serving.broken.iter().any(|problem| problem.place.file == file));
    if let Some(problem) = contents.broken.iter().find(|problem| !was_broken(problem.place.file.clone())) {
        bail!("at revision {:.7}: {problem}", contents.revision);
    }
    Ok(contents)
}
