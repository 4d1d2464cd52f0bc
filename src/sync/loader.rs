//! Reads one source, doing only the work that its last change calls for.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use tokio::task::block_in_place;
use tracing::warn;

use super::queue::{WorkQueue, Worker};
use super::tracker::Tracker;
use crate::config::SourceConfig;
use crate::declared::{Caveat, CaveatKind, Contents, Source};
use crate::fetch::{Cache, Commit, CommitTree, Footprint, NoSuchPath, Repositories, Repository, Tree};
use crate::render::{ChartCache, Cluster, NeedsNetwork, SourceRenderer, is_postponed};

/// A render may fail for a reason that passes, such as a chart repository being down. It is tried
/// again after a pause that doubles between these two.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Arrivals are remembered for longer than any sensible `scan.grace`.
const REMEMBER_ARRIVALS: Duration = Duration::from_secs(86_400);

/// Makes loaders that share repositories, charts and workers.
pub struct Loaders {
    repositories: Repositories,
    charts: ChartCache,
    queues: Arc<Queues>,
}

struct Queues {
    local: WorkQueue,
    /// For renders that download charts or bases, so that a host that hangs holds up no other source.
    downloading: WorkQueue,
}

/// Asked anew after each wait, since the cluster may have changed meanwhile.
type CurrentCluster<'c> = &'c (dyn Fn() -> Cluster + Sync);

pub struct Loader {
    config: Arc<SourceConfig>,
    repository: Option<Arc<Repository>>,
    queues: Arc<Queues>,
    renderer: SourceRenderer,
    last: Option<Attempt>,
    /// The history has been searched for the path, in vain.
    never_had_path: bool,
}

/// The last render of a commit.
struct Attempt {
    /// The latest commit that the result is known to hold for.
    commit: Arc<str>,
    footprint: Footprint,
    at: Instant,
    pause: Duration,
    result: Result<Arc<Contents>, String>,
}

impl Loaders {
    pub fn new(cache: Cache) -> Self {
        Self {
            repositories: Repositories::new(cache),
            charts: ChartCache::default(),
            queues: Arc::new(Queues { local: WorkQueue::new(), downloading: WorkQueue::new() }),
        }
    }

    pub fn for_source(&mut self, config: &Arc<SourceConfig>) -> Loader {
        Loader {
            config: config.clone(),
            repository: config.origin.remote.as_ref().map(|remote| self.repositories.get(remote)),
            queues: self.queues.clone(),
            renderer: SourceRenderer::new(config.clone(), self.repositories.cache.clone(), &mut self.charts),
            last: None,
            never_had_path: false,
        }
    }
}

impl Loader {
    /// What the source declares as of `not_before` or later. `serving` is what it declared before,
    /// whose contents are shared if they have not changed.
    pub async fn load(
        &mut self,
        not_before: Instant,
        tracker: &Tracker,
        cluster: CurrentCluster<'_>,
        serving: Option<&Source>,
    ) -> anyhow::Result<Source> {
        let mut commit = None;
        if let Some(repository) = &self.repository {
            tracker.set_blocked(true);
            commit = Some(repository.fetch(not_before, tracker.urgency.raised()).await?);
        }
        let before = serving.and_then(|source| source.contents.as_ref());
        let contents = loop {
            let contents = match &commit {
                Some(commit) => self.load_commit(commit, tracker, cluster, before).await,
                None => self.load_folder(tracker, cluster, before).await,
            };
            match contents {
                Err(error) if error.is::<NeedsNetwork>() => self.renderer.may_download = true,
                contents => break contents?,
            }
        };
        let is_unchanged = before.is_some_and(|before| Arc::ptr_eq(before, &contents));
        let revision = match (commit, serving) {
            (Some(commit), _) => commit.id,
            (None, Some(serving)) if is_unchanged => serving.revision.clone(),
            (None, _) => block_in_place(|| contents.digest().into()),
        };
        Ok(Source { config: self.config.clone(), revision, contents: Some(contents) })
    }

    async fn load_folder(
        &mut self,
        tracker: &Tracker,
        cluster: CurrentCluster<'_>,
        before: Option<&Arc<Contents>>,
    ) -> anyhow::Result<Arc<Contents>> {
        let _worker = self.queues.worker(self.renderer.may_download, tracker).await?;
        Ok(successor(before, self.renderer.render(&mut Tree::Folder, &cluster()).await?))
    }

    async fn load_commit(
        &mut self,
        commit: &Commit,
        tracker: &Tracker,
        cluster: CurrentCluster<'_>,
        before: Option<&Arc<Contents>>,
    ) -> anyhow::Result<Arc<Contents>> {
        let may_hold = |last: &Attempt| {
            let is_whole = last.result.as_ref().is_ok_and(|contents| contents.broken.is_empty());
            (is_whole || last.at.elapsed() < last.pause) && !self.renderer.is_affected_by(&cluster())
        };
        let mut pause = FIRST_PAUSE;
        if let Some(last) = &mut self.last {
            if last.commit != commit.id {
                let mut worker = self.queues.worker(false, tracker).await?;
                if !CommitTree::new(commit, &mut worker.reader).touches(&last.footprint).await? {
                    last.commit = commit.id.clone();
                }
            }
            if last.commit == commit.id {
                if may_hold(last) {
                    return last.outcome();
                }
                pause = LONGEST_PAUSE.min(2 * last.pause);
            }
        }

        self.last = None;
        let (rendered, footprint) = {
            let mut worker = self.queues.worker(self.renderer.may_download, tracker).await?;
            let mut tree = Tree::Commit(CommitTree::new(commit, &mut worker.reader));
            (self.renderer.render(&mut tree, &cluster()).await, tree.into_footprint())
        };
        let result = match rendered {
            Ok(contents) => Ok(successor(before, contents)),
            Err(error) if is_postponed(&error) => return Err(error),
            Err(error)
                if error.is::<NoSuchPath>() && self.was_path_removed(commit, tracker, before).await =>
            {
                let caveats = vec![Caveat::new(CaveatKind::PathRemoved, self.config.origin.place(), "")];
                Ok(successor(before, Contents { caveats, ..Contents::default() }))
            }
            Err(error) => Err(format!("at commit {:.7}: {error:#}", commit.id)),
        };
        let attempt = Attempt { commit: commit.id.clone(), footprint, at: Instant::now(), pause, result };
        self.last.insert(attempt).outcome()
    }

    /// For a path that `commit` lacks: whether it was ever there.
    async fn was_path_removed(
        &mut self,
        commit: &Commit,
        tracker: &Tracker,
        before: Option<&Arc<Contents>>,
    ) -> bool {
        let Some(repository) = self.repository.as_ref().filter(|_| before.is_none() && !self.never_had_path)
        else {
            return before.is_some();
        };
        let _worker = self.queues.worker(true, tracker).await;
        let has_had = repository.has_had(commit, &self.config.origin.path).await;
        let has_had =
            has_had.inspect_err(|error| warn!(%error, "cannot look for the path in earlier commits")).ok();
        self.never_had_path = has_had == Some(false);
        has_had == Some(true)
    }
}

impl Queues {
    async fn worker(&self, downloads: bool, tracker: &Tracker) -> anyhow::Result<Worker<'_>> {
        tracker.set_blocked(downloads);
        if downloads { &self.downloading } else { &self.local }.worker(tracker.urgency.raised()).await
    }
}

impl Attempt {
    fn outcome(&self) -> anyhow::Result<Arc<Contents>> {
        self.result.clone().map_err(|message| anyhow!(message))
    }
}

/// `before` itself if nothing has changed, and otherwise `contents` with the time at which each new
/// object arrived.
fn successor(before: Option<&Arc<Contents>>, mut contents: Contents) -> Arc<Contents> {
    if let Some(before) = before {
        if before.says_the_same_as(&contents) {
            return before.clone();
        }
        let known: HashSet<_> = before.objects.iter().map(|object| object.fingerprint).collect();
        let now = Instant::now();
        let arrivals = contents.objects.iter().map(|object| object.fingerprint).filter_map(|fingerprint| {
            let earlier =
                before.arrivals.get(&fingerprint).copied().filter(|at| now - *at < REMEMBER_ARRIVALS);
            Some((fingerprint, if known.contains(&fingerprint) { earlier? } else { now }))
        });
        contents.arrivals = arrivals.collect();
    }
    contents.objects.shrink_to_fit();
    Arc::new(contents)
}
