//! Wires the parts of the server together, owns their tasks, and takes them down in order.

mod advice;
mod cluster;
mod tasks;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tracing::info;

use crate::admission::{Gate, Journal, OwnObjects};
use crate::cluster::OwnerCache;
use crate::config::Config;
use crate::fetch::Cache;
use crate::os::{Signals, Stop};
use crate::server::{Listener, Phase, Probes, Reviews, allow_enough_open_files};
use crate::sync::{ConfigFile, Store, supervise};
use crate::telemetry::{DroppedLines, Metrics};
use crate::tls::{ClientCa, ServingCertificate, TlsConfig, TlsFiles};
pub use cluster::ClusterSettings;
use tasks::Tasks;

/// How long requests in flight have to finish, after the drain.
const FINISH_TIMEOUT: Duration = Duration::from_secs(10);
const LOG_REPEATS_EVERY: Duration = Duration::from_secs(30);
const REVIEWS: &str = "serving reviews";

pub struct Settings {
    pub config_file: Option<PathBuf>,
    pub listen: SocketAddr,
    pub metrics_listen: SocketAddr,
    pub tls_files: Option<TlsFiles>,
    pub client_ca: Option<PathBuf>,
    pub cluster: Option<ClusterSettings>,
    pub cache_dir: Option<PathBuf>,
    pub drain: Duration,
    pub dropped_log_lines: DroppedLines,
}

/// What the parts share.
struct Shared {
    store: Arc<Store>,
    owners: Arc<OwnerCache>,
    metrics: Arc<Metrics>,
    certificate: Arc<ServingCertificate>,
    config_file: Option<Arc<ConfigFile>>,
}

/// Returns after a signal, or with an error if any task ends.
pub async fn serve(config: Config, settings: Settings) -> anyhow::Result<()> {
    let mut signals = Signals::listen()?;
    let metrics = Arc::new(Metrics::new()?);
    info!(mode = config.mode.name(), digest = config.digest, "config loaded");
    let shared = Shared {
        owners: Arc::new(OwnerCache::new(settings.cluster.is_some() && !config.appliers.is_empty())),
        store: Arc::new(Store::new(config, settings.cluster.is_some())),
        certificate: Arc::new(ServingCertificate::new(metrics.clone())),
        config_file: settings.config_file.as_deref().map(ConfigFile::new).transpose()?.map(Arc::new),
        metrics,
    };
    let (Shared { store, owners, metrics, certificate, config_file }, mut tasks) =
        (&shared, Tasks::default());
    allow_enough_open_files();
    let (reviews, probes) = (Listener::bind(settings.listen)?, Listener::bind(settings.metrics_listen)?);

    if let Some(files) = settings.tls_files {
        files.load(certificate)?;
        tasks.spawn("reloading the certificate", files.follow(certificate.clone()));
    }
    let tls = match settings.client_ca {
        Some(file) => {
            let authority = ClientCa::load(file, certificate.clone())?;
            let tls_config = authority.tls_config();
            tasks.spawn("reloading the client CA", authority.follow());
            tls_config
        }
        None => TlsConfig::for_any_client(certificate.clone())?,
    };
    let cluster = match settings.cluster {
        Some(settings) => Some(cluster::join(settings, &shared, &mut tasks).await?),
        None => None,
    };
    let cache = Cache::new(settings.cache_dir);
    tasks.spawn("loading sources", supervise(store.clone(), config_file.clone(), cache, metrics.clone()));
    tasks.spawn("linting", advice::log_advice(store.clone(), owners.clone(), metrics.clone()));
    let (api, events) = cluster.as_ref().map(|cluster| (cluster.api.clone(), cluster.events.clone())).unzip();
    let gate = Arc::new(Gate::new(store.clone(), owners.clone(), api, Journal::new(metrics.clone(), events)));
    tasks.spawn("logging repeats", log_repeats(gate.clone()));

    info!(version = env!("CARGO_PKG_VERSION"), webhook = %reviews.address, metrics = %probes.address, "listening");
    let phase = watch::Sender::new(Phase::Serving);
    let handler = Probes {
        store: store.clone(),
        owners: owners.clone(),
        certificate: certificate.clone(),
        metrics: metrics.clone(),
        phase: phase.subscribe(),
        reviews: reviews.heartbeat.clone(),
        dropped_log_lines: settings.dropped_log_lines,
    };
    tasks.spawn("serving probes", probes.serve_apart(handler, phase.subscribe(), metrics.clone()));
    let own_objects = OwnObjects { store: store.clone(), config_file: config_file.clone() };
    let handler = Reviews::new(gate.clone(), own_objects);
    tasks.spawn(REVIEWS, reviews.serve(handler, Some(tls), phase.subscribe(), metrics.clone()));

    let drain = tokio::select! {
        stop = signals.next() => match stop {
            Stop::Terminate => settings.drain,
            Stop::Interrupt => Duration::ZERO,
        },
        // Half a server would go on serving an old snapshot. A restart mends that.
        ended = tasks.next_end() => return Err(ended.into()),
    };
    info!(?drain, "shutting down");
    phase.send_replace(Phase::Draining);
    tokio::time::sleep(drain).await;
    phase.send_replace(Phase::Closing);
    let _ =
        tokio::time::timeout(FINISH_TIMEOUT, async { while tasks.next_end().await.task != REVIEWS {} }).await;
    tasks.shut_down().await;
    gate.journal.log_repeats();
    if let Some(lease) = cluster.and_then(|cluster| cluster.lease) {
        let _ = tokio::time::timeout(Duration::from_secs(2), lease.release()).await;
    }
    Ok(())
}

async fn log_repeats(gate: Arc<Gate>) {
    loop {
        tokio::time::sleep(LOG_REPEATS_EVERY).await;
        gate.journal.log_repeats();
    }
}
