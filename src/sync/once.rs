//! Reads every source once, for the commands that do not keep running.

use std::sync::Arc;
use std::time::Instant;

use tracing::{Instrument, info_span};

use super::loader::{Loader, Loaders};
use super::tracker::Tracker;
use crate::config::{Config, SourceConfig};
use crate::declared::{Snapshot, Source};
use crate::fetch::Cache;
use crate::render::Cluster;

/// The snapshot, and an error for each source or file that is not in it.
pub async fn load_once(config: Config, cluster: Cluster) -> anyhow::Result<(Snapshot, Vec<String>)> {
    let (mut loaders, began) = (Loaders::new(Cache::new(None)), Instant::now());
    // All are made before any ends, which keeps a shared repository open for the last of them.
    let loaders: Vec<_> = config.sources.iter().map(|source| loaders.for_source(source)).collect();
    let start = |(mut loader, source): (Loader, &Arc<SourceConfig>)| {
        let cluster = cluster.clone();
        let load = async move { loader.load(began, &Tracker::default(), &|| cluster.clone(), None).await };
        tokio::spawn(load.instrument(info_span!("load", source = source.name)))
    };
    let tasks: Vec<_> = loaders.into_iter().zip(&config.sources).map(start).collect();
    let (mut sources, mut errors) = (Vec::new(), Vec::new());
    for (config, task) in config.sources.iter().zip(tasks) {
        let source = task.await?.unwrap_or_else(|error| {
            errors.push(format!("source {}: {error:#}", config.name));
            Source::not_loaded(config.clone())
        });
        let broken = source.contents.iter().flat_map(|contents| &contents.broken);
        errors.extend(broken.map(|problem| format!("source {}: {problem}", config.name)));
        sources.push(Arc::new(source));
    }
    Ok((Snapshot::new(Arc::new(config), sources, None), errors))
}
