//! Scans the cluster now and then, and keeps the gauges of current drift.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{Instrument, info, info_span, warn};

use super::CatalogController;
use super::rbac_advice::values_to_read;
use super::report_contents::Findings;
use super::reports::Reports;
use super::scan_series::{Counts, Series, State};
use super::unmanaged_series::UnmanagedSeries;
use crate::cluster::{Api, Event, Events, Lease, OwnerCache, Regarding};
use crate::declared::{Snapshot, Unguarded};
use crate::kubernetes::ObjectName;
use crate::scan::{self, Coverage, OverduePause, PauseSearch, ScanResult, Scope, SyncStatus};
use crate::sync::Store;
use crate::telemetry::{Metrics, Outage, gauge_value};
use crate::text::some_of;

pub struct BackgroundScan {
    pub api: Api,
    pub catalog: CatalogController,
    pub store: Arc<Store>,
    pub owners: Arc<OwnerCache>,
    pub metrics: Arc<Metrics>,
    pub events: Events,
    pub report_name: String,
}

/// What one scan found that is not in sync.
#[derive(Default)]
struct Tally {
    counts: Counts,
    /// The counts, as they are exported once the scan has ended.
    series: Series,
    /// The groups and kinds with declared objects that we may not list.
    forbidden: BTreeSet<(String, String)>,
    /// The namespaces with declared Secrets that were not read.
    secret_namespaces: BTreeSet<String>,
    drifting: HashSet<Regarding>,
    /// Since when objects of an inventory have been missing. It may list them before they are applied.
    missing_since: HashMap<ObjectName, Instant>,
    skipped: HashSet<ObjectName>,
    coverage: Coverage,
    unmanaged: UnmanagedSeries,
    warnings: Vec<String>,
    overdue_pauses: Vec<OverduePause>,
    /// Absent unless reports are kept.
    findings: Option<Findings>,
}

/// Takes the gauges away when this replica stops scanning, however that comes about.
struct Leading<'m>(&'m Metrics);

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        self.0.scan_leader.set(0);
        self.0.scan_objects.reset();
        self.0.scan_completed.reset();
        self.0.appliers.guarded.reset();
        self.0.appliers.unguarded.reset();
        self.0.unmanaged.objects.reset();
        self.0.incidents.overdue_pauses.reset();
        self.0.incidents.reports_up.reset();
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
        self.store.is_ready() && self.owners.is_ready() && self.store.load().snapshot.config.scan.enabled
    }

    async fn lead(&self) {
        let _leading = Leading(&self.metrics);
        self.metrics.scan_leader.set(1);
        let (mut last, mut outage) = (Tally::default(), Outage::of("the scan"));
        let (mut reporting, mut has_reported) = (Outage::of("keeping policy reports"), false);
        while self.can_scan() {
            // A scan must not run ahead of the schemas, nor call a kind missing on old news.
            let state = self.store.load();
            if let Some(catalog) = outage.note(self.catalog.read(&state.snapshot).await) {
                let snapshot = state.snapshot.with_catalog(catalog);
                last = self.scan(&snapshot, &last).instrument(info_span!("scan")).await;
                // Once more after they are switched off, to take them away.
                if std::mem::replace(&mut has_reported, last.findings.is_some()) || has_reported {
                    self.report(&snapshot, last.findings.take(), &mut reporting).await;
                }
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
        tally.findings = snapshot.config.scan.reports.then(Findings::default);
        let mut pauses = PauseSearch::of(snapshot);
        let scope = Scope { skipped: last.skipped.clone(), finds_unmanaged: true, ..Scope::default() };
        let (gaps, unmanaged) =
            scan::cluster(&self.api, snapshot, &self.owners.load(), &scope, &mut |result| {
                objects += 1;
                pauses.note(&result);
                self.note(&result, snapshot.config.scan.grace.0, last, &mut tally);
            })
            .await;
        let (paused, unlisted) = pauses.run(&self.api).await;
        tally.overdue_pauses = pauses.overdue(&self.api, &paused).await;
        self.announce_pauses(&tally.overdue_pauses, &last.overdue_pauses);

        // The chart withholds some kinds on purpose, so that is no warning.
        if !gaps.forbidden.is_empty() && gaps.forbidden != last.forbidden {
            let kinds = some_of(gaps.forbidden.iter().map(|(_, kind)| kind));
            let values = values_to_read(&gaps.forbidden, &tally.secret_namespaces);
            info!(
                kinds,
                values, "the scan may not read some kinds that are declared; these chart values would let it"
            );
        }
        tally.forbidden = gaps.forbidden;
        tally.unmanaged = UnmanagedSeries::publish(&unmanaged, snapshot, &self.metrics, &last.unmanaged);
        if let Some(findings) = &mut tally.findings {
            unmanaged.objects.iter().for_each(|object| findings.add_unmanaged(object));
        }
        let warnings: Vec<_> = gaps.warnings.into_iter().chain(unlisted).chain(unmanaged.warning()).collect();
        warnings
            .iter()
            .filter(|warning| !last.warnings.contains(warning))
            .for_each(|warning| warn!(warning, "the scan is not whole"));
        tally.warnings = warnings;
        self.export_coverage(snapshot, &tally.coverage);
        let gauges = &self.metrics.scan_objects;
        tally.series = std::mem::take(&mut tally.counts).into_series();
        tally.series.iter().for_each(|(labels, count)| gauges.with_label_values(labels).set(*count));
        for labels in last.series.keys().filter(|labels| !tally.series.contains_key(*labels)) {
            let _ = gauges.remove_label_values(labels);
        }
        self.metrics
            .scan_completed
            .with_label_values(Metrics::NO_LABELS)
            .set(jiff::Timestamp::now().as_second());
        info!(
            objects,
            drifting = tally.drifting.len(),
            unmanaged = unmanaged.objects.len(),
            seconds = began.elapsed().as_secs_f32(),
            "scanned"
        );
        tally
    }

    async fn report(&self, snapshot: &Snapshot, findings: Option<Findings>, outage: &mut Outage) {
        let Some(catalog) = &snapshot.catalog else { return };
        let (gauge, is_on) = (&self.metrics.incidents.reports_up, findings.is_some());
        let reports = Reports { api: &self.api, catalog, metrics: &self.metrics, name: &self.report_name };
        let is_up = outage.note(reports.publish(findings.unwrap_or_default()).await).is_some();
        if is_on { gauge.with_label_values(Metrics::NO_LABELS).set(is_up.into()) } else { gauge.reset() }
    }

    fn announce_pauses(&self, overdue: &[OverduePause], known: &[OverduePause]) {
        let gauge = self.metrics.incidents.overdue_pauses.with_label_values(Metrics::NO_LABELS);
        gauge.set(gauge_value(overdue.len()));
        for pause in overdue.iter().filter(|pause| !known.contains(pause)) {
            let regarding = Regarding::new(&pause.paused, &pause.uid);
            let Regarding { kind, namespace, name, .. } = &regarding;
            warn!(
                kind,
                namespace,
                name,
                close = pause.close.join("; "),
                "a pause has outlived its break-glass"
            );
            self.events.send(Event {
                regarding,
                reason: "PauseOverdue",
                action: "Scan",
                note: pause.to_string(),
            });
        }
    }

    fn export_coverage(&self, snapshot: &Snapshot, coverage: &Coverage) {
        let gauges = &self.metrics.appliers;
        [&gauges.guarded, &gauges.unguarded].iter().for_each(|gauges| gauges.reset());
        for name in snapshot.config.appliers.iter().map(|applier| applier.name.as_str()) {
            let share = coverage.0.get(name).cloned().unwrap_or_default();
            gauges.guarded.with_label_values(&[name]).set(gauge_value(share.guarded));
            share.not_guarded.iter().for_each(|(reason, count)| {
                gauges.unguarded.with_label_values(&[name, reason]).set(gauge_value(*count))
            });
        }
    }

    fn note(&self, result: &ScanResult, grace: Duration, last: &Tally, tally: &mut Tally) {
        for used in &result.scanned.rule_uses {
            self.metrics.count_rule_use(&used.rule.id, &used.rule.place, used.failure);
        }
        tally.coverage.count(result);
        let mut since = result.declared_since;
        if result.status == SyncStatus::Missing && result.provenance.applied.is_some() {
            let first_missed = last.missing_since.get(&result.object).copied().unwrap_or_else(Instant::now);
            since = Some(*tally.missing_since.entry(result.object.clone()).or_insert(first_missed));
        }
        if result.status == SyncStatus::Unguarded(Unguarded::Skipped) {
            tally.skipped.insert(result.object.clone());
        }
        let state = match result.status {
            SyncStatus::Unguarded(why) if why.is_orphan() => State::Orphaned,
            SyncStatus::InSync | SyncStatus::Unguarded(_) => return,
            SyncStatus::Unreadable(_) => State::Unreadable,
            SyncStatus::Behind => State::Behind,
            _ if since.is_some_and(|at| at.elapsed() < grace) => State::Pending,
            SyncStatus::Drifted => State::Drifted,
            SyncStatus::Missing => State::Missing,
        };
        let (object, namespace) = (&result.object, result.object.namespace.as_deref().unwrap_or_default());
        tally.counts.add(state, &result.provenance.source, &object.kind, namespace);
        if state == State::Unreadable && (&*object.group, &*object.kind) == ("", "Secret") {
            tally.secret_namespaces.insert(namespace.into());
        }
        if !matches!(state, State::Drifted | State::Missing) {
            return;
        }
        let regarding = Regarding::new(object, &result.uid);
        if let Some(findings) = &mut tally.findings {
            findings.add(&regarding, state.name(), result);
        }
        if tally.drifting.insert(regarding.clone()) && !last.drifting.contains(&regarding) {
            self.announce(result, state.name(), regarding);
        }
    }

    fn announce(
        &self,
        ScanResult { provenance, scanned, remark, .. }: &ScanResult,
        state: &str,
        regarding: Regarding,
    ) {
        let paths: Vec<_> = scanned.drift.iter().take(10).map(|field| field.finding.path.as_str()).collect();
        let what = if paths.is_empty() {
            remark.filter(|_| state != "missing").unwrap_or(state).into()
        } else {
            paths.join(", ")
        };
        let (source, commit, file) =
            (&provenance.source, &provenance.revision, provenance.place.as_ref().map(ToString::to_string));
        let Regarding { kind, namespace, name, .. } = &regarding;
        warn!(kind, namespace, name, what, source, commit, file, "drift found by scan");
        let note = format!("Differs from {}: {what} ({provenance})", provenance.declarer());
        self.events.send(Event { regarding, reason: "DriftDetected", action: "Scan", note });
    }
}
