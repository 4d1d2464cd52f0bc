//! Keeps one source current.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{anyhow, bail};
use futures_util::FutureExt;
use tracing::{Instrument, debug, error, info, info_span, warn};

use super::Store;
use super::loader::Loader;
use super::publisher::Publisher;
use super::tracker::Tracker;
use crate::config::SourceConfig;
use crate::declared::{Contents, Source};
use crate::render::AwaitsCluster;

/// A source that has never loaded guards nothing, so it is tried again sooner.
const FIRST_LOAD_RETRY: Duration = Duration::from_secs(5);

pub struct Poller {
    pub config: Arc<SourceConfig>,
    pub tracker: Arc<Tracker>,
    pub store: Arc<Store>,
    pub publisher: Publisher,
}

/// Short enough that a healthy source never goes stale.
pub fn interval(source: &SourceConfig) -> Duration {
    source.poll_interval.min(source.max_staleness / 2)
}

impl Poller {
    /// The first load takes a fetch that began at `as_of` or later.
    pub async fn run(self, mut loader: Loader, mut as_of: Instant) {
        loop {
            let (began, is_refresh) = self.tracker.begin();
            if is_refresh {
                as_of = began;
            }
            let span = info_span!("load", source = self.config.name, refresh = is_refresh);
            let found_news = self.sync(&mut loader, as_of, began).instrument(span).await;
            self.tracker.finish(began, found_news);

            let period = match self.tracker.status().loaded {
                Some(_) => interval(&self.config),
                None => interval(&self.config).min(FIRST_LOAD_RETRY),
            };
            let tick_before = |moment| last_tick(self.store.started, period, moment);
            tokio::select! {
                () = tokio::time::sleep_until((tick_before(as_of) + period).into()) => {}
                () = self.tracker.woken() => {}
            }
            as_of = as_of.max(tick_before(Instant::now()));
        }
    }

    /// Makes one attempt and publishes its outcome. Tells whether that brought anything new.
    async fn sync(&self, loader: &mut Loader, as_of: Instant, began: Instant) -> bool {
        let before = self.tracker.status();
        let has_moved = |source: &&Source| !source.config.origin.has_location_of(&self.config.origin);
        let serving = before.loaded.as_deref().filter(|source| !has_moved(source));
        let loaded = catch_panic(loader.load(as_of, &self.tracker, &|| self.store.cluster(), serving)).await;
        let broken_files =
            loaded.iter().flat_map(|source| &source.contents).map(|contents| contents.broken.len()).next();
        let outcome = loaded.and_then(|source| accept(source, serving));
        let awaits_cluster = outcome.as_ref().is_err_and(|error| error.is::<AwaitsCluster>());
        let outcome = outcome.map(Arc::new).map_err(|error| format!("{error:#}"));
        self.tracker.update(|status| {
            status.tried = status.tried.or((!awaits_cluster).then(Instant::now));
            status.is_blocked = awaits_cluster;
            status.broken_files = broken_files.unwrap_or(status.broken_files);
            status.error = outcome.as_ref().err().cloned();
            match &outcome {
                Ok(source) => {
                    status.loaded = Some(source.clone());
                    status.synced = Some((as_of, SystemTime::now() - as_of.elapsed()));
                    status.good_syncs += 1;
                }
                Err(_) => {
                    status.failed_syncs += u64::from(!awaits_cluster);
                    if serving.is_none() {
                        (status.loaded, status.synced) = (None, None);
                    }
                }
            }
        });

        let source = self.config.name.as_str();
        let now = match outcome {
            Ok(now) => now,
            // Discovery wakes us when it is done, and reports its own failures.
            Err(_) if awaits_cluster && before.loaded.is_none() => return false,
            Err(error) if before.loaded.is_some() && serving.is_none() => {
                self.publisher.publish(source, &self.tracker.urgency).await;
                error!(
                    source,
                    error,
                    "the source's new URL, revision or path cannot be loaded; it guards nothing until it can"
                );
                return false;
            }
            Err(error) => {
                if before.error.as_ref() != Some(&error) {
                    error!(source, error, "sync failed; keeping the last good snapshot, if there is one");
                }
                return false;
            }
        };
        let is_touched = serving.is_none_or(|serving| !serving.shares_contents_with(&now));
        let is_news = is_touched || serving.is_some_and(|serving| serving.revision != now.revision);
        if is_news {
            self.publisher.publish(source, &self.tracker.urgency).await;
        }
        match &now.contents {
            Some(contents) if is_touched || before.error.is_some() => log_load(&now, contents, began),
            _ if is_news => debug!(source, revision = now.revision(), "the commit changes nothing here"),
            _ => {}
        }
        is_news
    }
}

/// All pollers count their ticks from one `epoch`, so that those of a repository share each fetch.
fn last_tick(epoch: Instant, period: Duration, moment: Instant) -> Instant {
    let past_tick = moment.saturating_duration_since(epoch).as_nanos() % period.as_nanos().max(1);
    moment - Duration::from_nanos(past_tick.try_into().unwrap_or_default())
}

/// A bug that one source runs into is that source's failure: it is logged, and tried again.
async fn catch_panic<T>(load: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let caught = AssertUnwindSafe(load).catch_unwind().await;
    caught.unwrap_or_else(|_| Err(anyhow!("internal error: the load panicked")))
}

/// A broken file would take its objects out of guard, so it is put up with only if it has never been read.
fn accept(source: Source, serving: Option<&Source>) -> anyhow::Result<Source> {
    if let Some((now, before)) =
        source.contents.as_ref().zip(serving.and_then(|serving| serving.contents.as_ref()))
    {
        let was_broken = |file| before.broken.iter().any(|problem| problem.place.file == file);
        if let Some(problem) = now.broken.iter().find(|problem| !was_broken(problem.place.file.clone())) {
            bail!("at revision {}: {problem}", source.short_revision());
        }
    }
    Ok(source)
}

fn log_load(loaded: &Source, contents: &Contents, began: Instant) {
    let source = loaded.name();
    contents.broken.iter().for_each(|problem| warn!(source, %problem, "a broken file is left out"));
    info!(
        source,
        revision = loaded.revision(),
        objects = contents.objects.len(),
        not_compared = contents.not_compared().count(),
        seconds = began.elapsed().as_secs_f32(),
        "synced"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_load_that_panics_is_a_failed_load() {
        let error = catch_panic::<()>(async { panic!("a bug") }).await.unwrap_err();
        assert_eq!(error.to_string(), "internal error: the load panicked");
    }

    #[test]
    fn pollers_that_wake_at_different_moments_agree_on_the_tick() {
        let (epoch, period) = (Instant::now(), Duration::from_secs(30));
        let tick = |seconds| last_tick(epoch, period, epoch + Duration::from_secs(seconds)) - epoch;
        assert_eq!([0, 29, 30, 31, 95].map(|seconds| tick(seconds).as_secs()), [0, 0, 30, 30, 90]);
    }
}
