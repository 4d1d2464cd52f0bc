//! Series that are read off the current state at each scrape, so that none outlives its source.

use std::time::{SystemTime, UNIX_EPOCH};

use prometheus::{IntCounterVec, IntGauge, IntGaugeVec};

use super::metrics::{Builder, gauge_value};

/// How one source stands.
pub struct SourceSample<'a> {
    pub name: &'a str,
    /// Absent until it has loaded.
    pub revision: Option<&'a str>,
    pub objects: usize,
    pub is_up: bool,
    pub is_stale: bool,
    pub broken_files: usize,
    pub good_syncs: u64,
    pub failed_syncs: u64,
    pub synced: Option<SystemTime>,
    /// The reason for each thing that is not compared.
    pub not_compared: Vec<&'static str>,
    /// The reason for each thing that `lint` says of it.
    pub findings: Vec<&'static str>,
}

pub struct SourceMetrics {
    syncs: IntCounterVec,
    objects: IntGaugeVec,
    info: IntGaugeVec,
    up: IntGaugeVec,
    stale: IntGaugeVec,
    broken_files: IntGaugeVec,
    last_sync: IntGaugeVec,
    not_compared: IntGaugeVec,
    findings: IntGaugeVec,
    duplicates: IntGauge,
}

impl SourceMetrics {
    pub fn new(new: &Builder) -> prometheus::Result<Self> {
        Ok(Self {
            syncs: new.counters("source_syncs_total", &["source", "result"], "Attempts to read a source.")?,
            objects: new.gauges("declared_objects", &["source"], "Objects that a source declares.")?,
            info: new.gauges("source_info", &["source", "revision"], "1 for the revision in use.")?,
            up: new.gauges("source_up", &["source"], "1 if the last attempt to read the source worked.")?,
            stale: new.gauges(
                "source_stale",
                &["source"],
                "1 past maxStaleness, when reject softens to annotate, and if the source could never be loaded.",
            )?,
            broken_files: new.gauges(
                "source_broken_files",
                &["source"],
                "Unreadable files in the newest revision.",
            )?,
            last_sync: new.gauges(
                "source_last_sync_timestamp_seconds",
                &["source"],
                "The last successful sync, or 0.",
            )?,
            not_compared: new.gauges(
                "not_compared",
                &["source", "reason"],
                "Objects and values in git that are not looked at.",
            )?,
            findings: new.gauges("source_findings", &["source", "reason"], "Where a source is not read as its applier reads it.")?,
            duplicates: new.gauge("duplicate_objects", "Objects that are declared more than once.")?,
        })
    }

    pub fn update(&self, sources: &[SourceSample<'_>], duplicates: usize) {
        for gauges in [
            &self.objects,
            &self.info,
            &self.up,
            &self.stale,
            &self.broken_files,
            &self.last_sync,
            &self.not_compared,
            &self.findings,
        ] {
            gauges.reset();
        }
        self.syncs.reset();
        self.duplicates.set(gauge_value(duplicates));
        for source in sources {
            let synced = source.synced.and_then(|at| at.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
            for (gauges, value) in [
                (&self.objects, gauge_value(source.objects)),
                (&self.up, source.is_up.into()),
                (&self.stale, source.is_stale.into()),
                (&self.broken_files, gauge_value(source.broken_files)),
                (&self.last_sync, synced.as_secs().cast_signed()),
            ] {
                gauges.with_label_values(&[source.name]).set(value);
            }
            for (result, count) in [("ok", source.good_syncs), ("error", source.failed_syncs)] {
                if count > 0 {
                    self.syncs.with_label_values(&[source.name, result]).inc_by(count);
                }
            }
            if let Some(revision) = source.revision {
                self.info.with_label_values(&[source.name, revision]).set(1);
            }
            for (gauges, reasons) in
                [(&self.not_compared, &source.not_compared), (&self.findings, &source.findings)]
            {
                reasons.iter().for_each(|reason| gauges.with_label_values(&[source.name, reason]).inc());
            }
        }
    }
}
