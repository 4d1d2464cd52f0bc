//! Scans the cluster now and then, on the replica that holds the Lease.

mod announce;
mod gauges;
mod rbac_advice;
mod scan_series;
mod tally;
mod unmanaged_series;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{Instrument, info, info_span};

use super::CatalogController;
use super::report_contents::Findings;
use super::reports::Reports;
use crate::cluster::{Api, Events, Lease, OwnerCache};
use crate::declared::Snapshot;
use crate::scan::{self, PauseSearch, Scope};
use crate::sync::Store;
use crate::telemetry::{Metrics, Outage};
use gauges::Leading;
use tally::Tally;
use unmanaged_series::UnmanagedSeries;

pub struct BackgroundScan {
    pub api: Api,
    pub catalog: CatalogController,
    pub store: Arc<Store>,
    pub owners: Arc<OwnerCache>,
    pub metrics: Arc<Metrics>,
    pub events: Events,
    pub report_name: String,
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
        let _leading = Leading::begin(&self.metrics);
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
                for used in &result.scanned.rule_uses {
                    self.metrics.count_rule_use(&used.rule.id, &used.rule.place, used.failure);
                }
                if let Some((state, regarding)) = tally.add(&result, snapshot.config.scan.grace.0, last) {
                    announce::drift(&self.events, &result, state, regarding);
                }
            })
            .await;
        let (paused, unlisted) = pauses.run(&self.api).await;
        tally.overdue_pauses = pauses.overdue(&self.api, &paused).await;
        tally.forbidden = gaps.forbidden;
        tally.warnings = gaps.warnings.into_iter().chain(unlisted).chain(unmanaged.warning()).collect();
        tally.series = std::mem::take(&mut tally.counts).into_series();
        tally.unmanaged = UnmanagedSeries::publish(&unmanaged, snapshot, &self.metrics, &last.unmanaged);
        if let Some(findings) = &mut tally.findings {
            unmanaged.objects.iter().for_each(|object| findings.add_unmanaged(object));
        }
        announce::overdue_pauses(&self.events, &tally, last);
        announce::gaps(&tally, last);
        gauges::export(&self.metrics, &snapshot.config, &tally, last);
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
}
