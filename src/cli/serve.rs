use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tracing::level_filters::LevelFilter;

use super::Exit;
use super::check::WebhookArgs;
use crate::app::{self, ClusterSettings, Settings};
use crate::config::Period;
use crate::sync::read_config;
use crate::telemetry::{LogFormat, Logging};
use crate::tls::TlsFiles;

#[derive(clap::Args)]
pub struct Args {
    /// The config file; it is reloaded when it changes [default: follow Argo CD and Flux]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to serve /mutate and /validate, over HTTPS
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    /// Where to serve /metrics, /healthz and /readyz, over HTTP
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    metrics_listen: SocketAddr,
    /// The certificate chain to serve, as PEM; it is reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key", required_unless_present = "tls_secret")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The certificate's CA, to publish in the webhook configurations
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,
    /// Take reviews only from clients with a certificate from this CA; it is reloaded when it changes
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// Make and renew a CA and certificate, and keep them in this Secret
    #[arg(long, value_name = "NAME", requires = "service", conflicts_with = "tls_cert")]
    tls_secret: Option<String>,
    /// The Service that the certificate is made for
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// How long that certificate is valid; its CA lives three times as long
    #[arg(long, value_name = "DURATION", default_value = "90d")]
    cert_lifetime: Period,
    /// The namespace of the ConfigMap, Secret, Service and Lease [default: the pod's or kubeconfig's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The ConfigMap that is mounted at the config file's folder. Its changes then hold at once
    #[arg(long, value_name = "NAME", requires = "config")]
    config_map: Option<String>,
    #[command(flatten)]
    webhooks: WebhookArgs,
    /// Scan only while holding this Lease
    #[arg(long, value_name = "NAME")]
    lease: Option<String>,
    /// Never talk to an API server: no discovery, registration, Events or scans
    #[arg(long, conflicts_with_all = ["tls_secret", "mutating_webhook", "validating_webhook", "check_webhook", "config_map", "lease"])]
    no_cluster: bool,
    /// Where clones and renders go [default: the system's temporary folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// How long to keep serving, unready, after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime::parse_duration)]
    drain: Duration,
    /// The form of log lines, which go to standard error
    #[arg(long, default_value = "text")]
    log_format: LogFormat,
    /// One of error, warn, info and debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let config = read_config(args.config.as_deref())?;
    let logging = Logging::start(args.log_format, args.log_level);
    let cluster = ClusterSettings {
        namespace: args.namespace,
        certificate_secret: args.tls_secret.zip(args.service),
        certificate_lifetime: args.cert_lifetime.0,
        webhooks: args.webhooks.into(),
        config_map: args.config_map,
        lease: args.lease,
    };
    let settings = Settings {
        config_file: args.config,
        listen: args.listen,
        metrics_listen: args.metrics_listen,
        tls_files: args.tls_cert.zip(args.tls_key).map(|(certificate, key)| TlsFiles {
            certificate,
            key,
            authority: args.tls_ca,
        }),
        client_ca: args.client_ca,
        cluster: (!args.no_cluster).then_some(cluster),
        cache_dir: args.cache_dir,
        drain: args.drain,
        dropped_log_lines: logging.dropped_lines(),
    };
    let outcome = app::serve(config, settings).await;
    // The log's thread may be stuck with standard error locked, so the error takes its way too.
    logging.finish(outcome.as_ref().err().map(|error| format!("error: {error:#}"))).await;
    Ok(if outcome.is_ok() { Exit::Clean } else { Exit::Error })
}
