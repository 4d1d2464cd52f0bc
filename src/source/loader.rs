//! Reads one source, doing only the work that its last change calls for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};

use super::cache::Cache;
use super::files::Tree;
use super::git::{Repositories, Repository};
use super::helm;
use super::plain::PlainFiles;
use super::render::Renderer;
use crate::config::{Origin, SourceConfig};
use crate::declared::{Contents, SkipReason, Skipped};
use crate::hash::digest;
use crate::kubernetes::Catalog;
use crate::problem::Place;

/// A render may fail for a reason that passes, such as a chart repository being down. It is tried
/// again after a pause that doubles between these two.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Arrivals are remembered for longer than any sensible `scan.grace`.
const REMEMBER_ARRIVALS: Duration = Duration::from_secs(86_400);

/// What a render can know about the cluster.
#[derive(Clone)]
pub enum Cluster {
    Absent,
    /// There is one, but it has not answered yet.
    Unknown,
    Known(Arc<Catalog>),
}

pub struct Loader {
    name: String,
    origin: Origin,
    repository: Option<Arc<Repository>>,
    cache: Cache,
    plain: PlainFiles,
    last: Option<Attempt>,
}

struct Attempt {
    commit: String,
    /// What the cluster offered, if that bears on the result.
    capabilities: Option<String>,
    at: Instant,
    pause: Duration,
    result: Result<Arc<Contents>, String>,
}

impl Cluster {
    fn capabilities(&self) -> String {
        match self {
            Self::Known(catalog) => digest((&catalog.server_version, helm::api_versions(catalog))),
            _ => String::new(),
        }
    }
}

impl Loader {
    pub fn new(config: &SourceConfig, repositories: &mut Repositories) -> Self {
        Self {
            name: config.name.clone(),
            origin: config.origin.clone(),
            repository: config.origin.remote.as_ref().map(|remote| repositories.get(remote)),
            cache: repositories.cache.clone(),
            plain: PlainFiles::default(),
            last: None,
        }
    }

    /// What the source declares as of `not_before` or later. `serving` is what it declared before.
    pub async fn load(
        &mut self,
        not_before: Instant,
        cluster: &Cluster,
        serving: Option<&Contents>,
    ) -> anyhow::Result<Arc<Contents>> {
        let Some(repository) = &self.repository else {
            let (_, result) = self.read(&Tree::Folder, cluster).await;
            let mut contents = result?;
            contents.revision =
                digest(contents.objects.iter().map(|it| (it.fingerprint, &it.file)).collect::<Vec<_>>());
            return Ok(with_arrivals(contents, serving));
        };
        let commit = repository.fetch(not_before).await?;
        let still_holds = |last: &Attempt| {
            last.commit == commit.id
                && last.capabilities.as_ref().is_none_or(|then| *then == cluster.capabilities())
                && (last.result.is_ok() || last.at.elapsed() < last.pause)
        };
        let repeated = self.last.as_ref().filter(|last| last.commit == commit.id);
        let pause = repeated.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(2 * last.pause));
        let attempt = match self.last.take().filter(still_holds) {
            Some(attempt) => attempt,
            None => {
                let id = commit.id.clone();
                let (renderer, result) = self.read(&Tree::Commit(commit), cluster).await;
                let result = result
                    .map(|contents| with_arrivals(Contents { revision: id.clone(), ..contents }, serving));
                Attempt {
                    result: result
                        .with_context(|| format!("at commit {id:.7}"))
                        .map_err(|error| format!("{error:#}")),
                    capabilities: (renderer == Some(Renderer::Helm)).then(|| cluster.capabilities()),
                    at: Instant::now(),
                    pause,
                    commit: id,
                }
            }
        };
        self.last.insert(attempt).result.clone().map_err(|message| anyhow!(message))
    }

    async fn read(&mut self, tree: &Tree, cluster: &Cluster) -> (Option<Renderer>, anyhow::Result<Contents>) {
        let files = match tree.list(&self.origin.path).await {
            Ok(files) => files,
            Err(error) => return (None, Err(error)),
        };
        // With both, Argo CD and Flux take the kustomization.
        let renderer = files.iter().filter_map(|file| Renderer::for_file(&file.path)).max();
        let contents = match renderer {
            None => self.plain.load(tree, &files, &self.origin).await,
            Some(renderer) => (renderer.render(tree, &self.origin, &self.name, cluster, &self.cache).await)
                .map(|rendered| Contents {
                    objects: rendered.objects,
                    skipped: rendered.skipped,
                    ..Contents::default()
                }),
        };
        let submodules = files.iter().filter(|file| file.is_submodule).map(|file| Skipped {
            place: Place::new(&file.name.as_str().into(), 0),
            what: format!("{}/", file.path),
            reason: SkipReason::Submodule,
        });
        let contents = contents.map(|mut contents| {
            contents.skipped.extend(submodules);
            contents
        });
        (renderer, contents)
    }
}

fn with_arrivals(mut contents: Contents, serving: Option<&Contents>) -> Arc<Contents> {
    if let Some(serving) = serving {
        let known: std::collections::HashSet<_> =
            serving.objects.iter().map(|object| object.fingerprint).collect();
        let now = Instant::now();
        let arrivals = contents.objects.iter().map(|object| object.fingerprint).filter_map(|fingerprint| {
            let earlier =
                serving.arrivals.get(&fingerprint).copied().filter(|at| now - *at < REMEMBER_ARRIVALS);
            Some((fingerprint, if known.contains(&fingerprint) { earlier? } else { now }))
        });
        contents.arrivals = arrivals.collect();
    }
    contents.objects.shrink_to_fit();
    Arc::new(contents)
}
