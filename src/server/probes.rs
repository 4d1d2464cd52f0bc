//! `/metrics`, `/healthz` and `/readyz`.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use tokio::sync::watch;

use super::heartbeat::Heartbeat;
use super::{Handler, Phase, Reply, plain, reply};
use crate::cluster::OwnerCache;
use crate::declared::{OwnerSource, WatchState};
use crate::sync::Store;
use crate::telemetry::{DroppedLines, Metrics, gauge_value};
use crate::text::age;
use crate::tls::ServingCertificate;

pub struct Probes {
    pub store: Arc<Store>,
    pub owners: Arc<OwnerCache>,
    pub certificate: Arc<ServingCertificate>,
    pub metrics: Arc<Metrics>,
    pub phase: watch::Receiver<Phase>,
    pub reviews: Heartbeat,
    pub dropped_log_lines: DroppedLines,
}

impl Handler for Probes {
    /// Few, as each can hold a whole page of metrics.
    const MAX_CONNECTIONS: u32 = 32;
    /// The kubelet connects anew for each probe, and must always get in.
    const KEEPS_CLIENTS: bool = false;

    async fn handle(&self, request: Request<Incoming>) -> Reply {
        let probed = |outcome| match outcome {
            Ok(text) => plain(StatusCode::OK, text),
            Err(why) => plain(StatusCode::SERVICE_UNAVAILABLE, why),
        };
        match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                plain(StatusCode::METHOD_NOT_ALLOWED, "use GET")
            }
            "/readyz" => probed(self.readiness()),
            "/healthz" => probed(self.liveness()),
            "/metrics" => match self.metrics.render(|metrics| self.export(metrics)) {
                Ok(text) => reply(StatusCode::OK, prometheus::TEXT_FORMAT, text),
                Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error),
            },
            _ => plain(StatusCode::NOT_FOUND, "use /metrics, /healthz or /readyz"),
        }
    }
}

impl Probes {
    fn liveness(&self) -> Result<String, String> {
        match self.reviews.stuck_for() {
            Some(stuck) => Err(format!("no review could be served for {}", age(stuck))),
            None => Ok("ok".into()),
        }
    }

    fn readiness(&self) -> Result<String, String> {
        if *self.phase.borrow() != Phase::Serving {
            return Err("shutting down".into());
        }
        self.liveness()?;
        if !self.certificate.is_loaded() {
            return Err("waiting for a certificate".into());
        }
        // Without them, a tenant's applier would be taken for a stranger.
        if !self.owners.is_ready() {
            return Err("waiting for the appliers' owners to be listed".into());
        }
        self.store.readiness()
    }

    fn export(&self, metrics: &Metrics) {
        let state = self.store.load();
        state.export(&metrics.sources);
        let (config, owners) = (&state.snapshot.config, self.owners.load());
        metrics.health.ready.set(self.readiness().is_ok().into());
        metrics.health.set_config(config.mode.name(), &config.digest);
        metrics.health.set_dropped_log_lines(self.dropped_log_lines.dropped_lines());
        let watched = OwnerSource::all(&config.appliers);
        let is_owners = |label: &str| owners.may_have_label(label, &config.appliers, &watched);
        let rules = config.rule_sets().flat_map(|(_, set)| &set.rules);
        metrics.keep_rules(&rules.map(|rule| rule.id.as_str()).collect(), is_owners);
        let sources: HashSet<_> = state.snapshot.sources.iter().map(|source| source.name()).collect();
        metrics.keep_sources(|name| sources.contains(name) || is_owners(name));

        let appliers = &metrics.appliers;
        for applier in &config.appliers {
            drop(appliers.untrusted_writes.with_label_values(&[&applier.name]));
        }
        let unreadable = owners.releases.all().filter(|release| release.problem.is_some()).count();
        for (record, count) in
            [("read", owners.releases.all().count() - unreadable), ("unreadable", unreadable)]
        {
            appliers.helm_releases.with_label_values(&[record]).set(gauge_value(count));
        }
        let mut by_kind = BTreeMap::<&str, (usize, bool)>::new();
        for source in &watched {
            if let Some(state) = owners.state_of(source).filter(|state| **state != WatchState::NotInstalled) {
                let (count, is_up) = by_kind.entry(&source.owner_kind.kind).or_insert((0, true));
                *count += owners.of_source(source).count();
                *is_up &= *state == WatchState::Synced;
            }
        }
        [&appliers.owners, &appliers.owners_up].iter().for_each(|gauges| gauges.reset());
        for (kind, (count, is_up)) in by_kind {
            appliers.owners.with_label_values(&[kind]).set(gauge_value(count));
            appliers.owners_up.with_label_values(&[kind]).set(is_up.into());
        }
    }
}
