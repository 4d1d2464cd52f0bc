//! Scans the cluster now and then, and keeps the gauges of current drift.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{info, warn};

use super::{Api, Discovery, Event, Events, Lease, Regarding};
use crate::declared::Snapshot;
use crate::kubernetes::join_api_version;
use crate::scan::{self, Scope, Sighting, Standing};
use crate::source::Store;
use crate::telemetry::{Metrics, Outage};

pub struct BackgroundScan {
    pub api: Api,
    pub store: Arc<Store>,
    pub metrics: Arc<Metrics>,
    pub events: Events,
}

/// What one scan found that is not in sync.
#[derive(Default)]
struct Tally {
    /// By source, kind, namespace and state.
    counts: BTreeMap<[String; 4], i64>,
    drifting: HashSet<Regarding>,
}

/// Takes the gauges away when this replica stops scanning, however that comes about.
struct Leading<'m>(&'m Metrics);

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        self.0.scan_leader.set(0);
        self.0.scan_objects.reset();
        self.0.scan_completed.reset();
    }
}

impl BackgroundScan {
    /// Without a Lease, this process takes itself to be the only one.
    pub async fn run(self, lease: Option<Lease>) {
        loop {
            while !self.can_scan() {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
            match &lease {
                None => self.lead().await,
                Some(lease) => {
                    lease.acquire().await;
                    tokio::select! {
                        () = lease.hold() => {}
                        () = self.lead() => {}
                    }
                }
            }
        }
    }

    fn can_scan(&self) -> bool {
        self.store.is_ready() && self.store.load().snapshot.config.scan.enabled
    }

    async fn lead(&self) {
        let _leading = Leading(&self.metrics);
        self.metrics.scan_leader.set(1);
        let (mut last, mut discovery, mut outage) =
            (Tally::default(), Discovery::new(self.api.clone()), Outage::of("the scan"));
        while self.can_scan() {
            // A scan must not run ahead of the schemas, nor call a kind missing on old news.
            let state = self.store.load();
            if let Some(catalog) = outage.note(discovery.catalog(&state.snapshot.kinds).await) {
                last = self.scan(&state.snapshot.with_catalog(catalog), &last).await;
            }
            drop(state);
            self.pause().await;
        }
    }

    /// Waits out the interval, which a new config may change meanwhile.
    async fn pause(&self) {
        let began = Instant::now();
        let interval = || self.store.load().snapshot.config.scan.interval.0;
        while let Some(left) = interval().checked_sub(began.elapsed()).filter(|_| self.can_scan()) {
            tokio::time::sleep(left.min(Duration::from_secs(1))).await;
        }
    }

    async fn scan(&self, snapshot: &Snapshot, last: &Tally) -> Tally {
        let (mut tally, mut objects, began) = (Tally::default(), 0, Instant::now());
        scan::cluster(&self.api, snapshot, &Scope::default(), &mut |sighting| {
            objects += 1;
            self.note(&sighting, snapshot.config.scan.grace.0, last, &mut tally);
        })
        .await;

        let gauges = &self.metrics.scan_objects;
        tally.counts.iter().for_each(|(labels, count)| gauges.with_label_values(labels).set(*count));
        for labels in last.counts.keys().filter(|labels| !tally.counts.contains_key(*labels)) {
            let _ = gauges.remove_label_values(labels);
        }
        self.metrics
            .scan_completed
            .with_label_values(Metrics::NO_LABELS)
            .set(jiff::Timestamp::now().as_second());
        info!(objects, drifting = tally.drifting.len(), seconds = began.elapsed().as_secs_f32(), "scanned");
        tally
    }

    fn note(&self, sighting: &Sighting<'_>, grace: Duration, last: &Tally, tally: &mut Tally) {
        let Sighting { kind, entry, standing, scanned, uid } = sighting;
        self.metrics.count_rule_uses(&scanned.rule_uses);
        let state = match standing {
            Standing::InSync | Standing::Ignored => return,
            Standing::Unreadable(_) => "unreadable",
            _ if entry.arrival().is_some_and(|at| at.elapsed() < grace) => "pending",
            Standing::Drifted => "drifted",
            Standing::Missing => "missing",
        };
        let (object, namespace) = (&entry.object, kind.namespace_of(&entry.object).unwrap_or_default());
        let labels = [entry.source.name(), &kind.name, namespace, state].map(Into::into);
        *tally.counts.entry(labels).or_default() += 1;

        let regarding = Regarding {
            api_version: join_api_version(&object.group, &object.version),
            kind: kind.name.clone(),
            namespace: namespace.into(),
            name: object.name.to_string(),
            uid: uid.clone(),
        };
        if matches!(state, "drifted" | "missing")
            && tally.drifting.insert(regarding.clone())
            && !last.drifting.contains(&regarding)
        {
            self.announce(sighting, state, regarding);
        }
    }

    fn announce(&self, Sighting { entry, scanned, .. }: &Sighting<'_>, state: &str, regarding: Regarding) {
        let paths: Vec<_> = scanned.drift.iter().take(10).map(|field| field.finding.path.as_str()).collect();
        let what = if paths.is_empty() { state.into() } else { paths.join(", ") };
        let (source, commit, place) = (entry.source.name(), entry.source.revision(), entry.object.place());
        let Regarding { kind, namespace, name, .. } = &regarding;
        warn!(kind, namespace, name, what, source, commit, file = %place, "drift found by scan");
        let note = format!("Differs from git: {what} ({})", entry.cite(&place));
        self.events.send(Event { regarding, reason: "DriftDetected", action: "Scan", note });
    }
}
