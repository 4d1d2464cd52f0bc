//! Every metric. No label holds an object's name, a user or an error's text.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder,
};

use super::SourceMetrics;
use super::appliers::ApplierMetrics;
use super::health::HealthMetrics;
use super::incidents::IncidentMetrics;
use super::unmanaged::UnmanagedMetrics;

/// Of a metric with labels for objects. Further ones are counted together, under [`OTHER`].
pub const MAX_SERIES: usize = 5_000;
pub const OTHER: &str = "(other)";

const DURATION_BUCKETS: [f64; 15] = [
    0.000_025, 0.000_05, 0.000_1, 0.000_2, 0.000_3, 0.000_5, 0.001, 0.002_5, 0.005, 0.01, 0.05, 0.1, 0.5,
    1.0, 5.0,
];

pub struct Metrics {
    registry: Registry,
    pub reviews: IntCounterVec,
    pub review_duration: HistogramVec,
    /// Held while gauges are set anew and read, so that no scrape sees them half done.
    scraping: Mutex<()>,
    pub sources: SourceMetrics,
    pub appliers: ApplierMetrics,
    pub incidents: IncidentMetrics,
    pub unmanaged: UnmanagedMetrics,
    pub health: HealthMetrics,
    rule_hits: IntCounterVec,
    rule_errors: IntCounterVec,
    pub refused_requests: IntCounterVec,
    drift: IntCounterVec,
    drift_series: AtomicUsize,
    pub config_valid: IntGauge,
    pub rule_findings: IntGauge,
    pub certificate_expiry: IntGaugeVec,
    /// Those without labels are vectors too, so that they can be absent where they mean nothing.
    pub registration_up: IntGaugeVec,
    pub scan_leader: IntGauge,
    pub scan_objects: IntGaugeVec,
    pub scan_completed: IntGaugeVec,
    pub events_dropped: IntCounter,
}

pub struct Builder(Registry);

impl Builder {
    fn add<M: Collector + Clone + 'static>(&self, metric: prometheus::Result<M>) -> prometheus::Result<M> {
        let metric = metric?;
        self.0.register(Box::new(metric.clone())).map(|()| metric)
    }

    pub fn counters(&self, name: &str, labels: &[&str], help: &str) -> prometheus::Result<IntCounterVec> {
        self.add(IntCounterVec::new(Opts::new(name, help).namespace("driftgate"), labels))
    }

    pub fn gauges(&self, name: &str, labels: &[&str], help: &str) -> prometheus::Result<IntGaugeVec> {
        self.add(IntGaugeVec::new(Opts::new(name, help).namespace("driftgate"), labels))
    }

    pub fn gauge(&self, name: &str, help: &str) -> prometheus::Result<IntGauge> {
        self.add(IntGauge::with_opts(Opts::new(name, help).namespace("driftgate")))
    }
}

impl Metrics {
    pub const NO_LABELS: &[&str] = &[];

    pub fn new() -> prometheus::Result<Self> {
        let new = Builder(Registry::new());
        #[cfg(target_os = "linux")]
        new.0.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        new.gauges("build_info", &["version"], "Always 1.")?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);

        let reviews = new.counters(
            "reviews_total",
            &["webhook", "operation", "verdict"],
            "Admission reviews answered.",
        )?;
        let duration = HistogramOpts::new(
            "driftgate_review_duration_seconds",
            "Time from a review's last byte to its answer.",
        );
        let duration = new.add(HistogramVec::new(duration.buckets(DURATION_BUCKETS.into()), &["webhook"]))?;
        let metrics = Self {
            reviews,
            review_duration: duration,
            drift_series: AtomicUsize::new(0),
            scraping: Mutex::new(()),
            sources: SourceMetrics::new(&new)?,
            appliers: ApplierMetrics::new(&new)?,
            incidents: IncidentMetrics::new(&new)?,
            unmanaged: UnmanagedMetrics::new(&new)?,
            health: HealthMetrics::new(&new)?,
            rule_hits: new.counters(
                "rule_hits_total",
                &["rule"],
                "Reviews and scanned objects in which a rule hid a difference.",
            )?,
            rule_errors: new.counters(
                "rule_errors_total",
                &["rule"],
                "Reviews and scanned objects on which a rule failed.",
            )?,
            refused_requests: new.counters(
                "refused_requests_total",
                &["reason"],
                "Connections and requests turned away without a verdict.",
            )?,
            drift: new.counters(
                "drift_total",
                &["source", "kind", "namespace", "action"],
                "Writes that introduced drift, without dry runs.",
            )?,
            config_valid: new
                .gauge("config_valid", "0 while the config on disk is refused and an older one serves.")?,
            rule_findings: new.gauge("rule_findings", "What `driftgate lint` would find, without notes.")?,
            certificate_expiry: new.gauges(
                "certificate_expiry_timestamp_seconds",
                &["certificate"],
                "When the CA and the leaf expire.",
            )?,
            registration_up: new.gauges(
                "registration_up",
                &[],
                "1 if the webhook configurations were up to date at the last check.",
            )?,
            scan_leader: new.gauge("scan_leader", "1 on the replica that scans.")?,
            scan_objects: new.gauges(
                "scan_objects",
                &["source", "kind", "namespace", "state"],
                "Objects that the last scan did not find in sync.",
            )?,
            scan_completed: new.gauges(
                "scan_last_completion_timestamp_seconds",
                &[],
                "When the last scan ended.",
            )?,
            events_dropped: new.add(IntCounter::new(
                "driftgate_events_dropped_total",
                "Kubernetes Events not sent, for their rate or an error.",
            ))?,
            registry: new.0,
        };
        metrics.config_valid.set(1);
        Ok(metrics)
    }

    pub fn count_drift(&self, source: &str, kind: &str, namespace: &str, action: &str) {
        let labels = [source, kind, namespace, action];
        let mut counter = self.drift.with_label_values(&labels);
        if counter.get() == 0 && self.drift_series.fetch_add(1, Ordering::Relaxed) >= MAX_SERIES {
            let _ = self.drift.remove_label_values(&labels);
            counter = self.drift.with_label_values(&[OTHER, OTHER, OTHER, action]);
        }
        counter.inc();
    }

    /// The rule at `place` hid a difference, or else failed.
    pub fn count_rule_use(&self, id: &str, place: &dyn Display, failure: Option<&str>) {
        let counter =
            if failure.is_some() { &self.rule_errors } else { &self.rule_hits }.with_label_values(&[id]);
        if let Some(failure) = failure.filter(|_| counter.get() == 0) {
            tracing::warn!(rule = %place, failure, "an ignore rule failed; further failures are only counted");
        }
        counter.inc();
    }

    /// Shows the config's rules, as 0 if they never hit, and drops the series of others that do not `exist`.
    pub fn keep_rules(&self, configured: &HashSet<&str>, exists: impl Fn(&str) -> bool) {
        for counters in [&self.rule_hits, &self.rule_errors] {
            configured.iter().for_each(|id| drop(counters.with_label_values(&[id])));
            retain_series(counters, "rule", |id| configured.contains(id) || exists(id));
        }
    }

    /// Drops the counts of drift for sources that are gone.
    pub fn keep_sources(&self, exists: impl Fn(&str) -> bool) {
        let kept = retain_series(&self.drift, "source", |name| name == OTHER || exists(name));
        self.drift_series.store(kept, Ordering::Relaxed);
    }

    /// Everything, in Prometheus's text format. `update` first sets what is read off the current state.
    pub fn render(&self, update: impl FnOnce(&Self)) -> prometheus::Result<String> {
        let _scraping = self.scraping.lock().unwrap_or_else(PoisonError::into_inner);
        update(self);
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

pub fn gauge_value(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// Sets the `new` series, and removes the `old` ones that are gone. A reset would let a scrape find none at all.
pub fn replace_series<const LABELS: usize>(
    gauges: &IntGaugeVec,
    old: &BTreeMap<[String; LABELS], i64>,
    new: &BTreeMap<[String; LABELS], i64>,
) {
    for (labels, count) in new {
        gauges.with_label_values(labels).set(*count);
    }
    for labels in old.keys().filter(|labels| !new.contains_key(*labels)) {
        let _ = gauges.remove_label_values(labels);
    }
}

/// Removes the series whose `label` is not to be kept, and tells how many stay.
pub fn retain_series(counters: &IntCounterVec, label: &str, keep: impl Fn(&str) -> bool) -> usize {
    let mut kept = 0;
    for series in counters.collect().iter().flat_map(|family| family.get_metric()) {
        let labels: HashMap<_, _> =
            series.get_label().iter().map(|pair| (pair.name(), pair.value())).collect();
        match labels.get(label).is_none_or(|value| keep(value)) {
            true => kept += 1,
            false => drop(counters.remove(&labels)),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(metrics: &Metrics, name: &str) -> Vec<String> {
        metrics
            .render(|_| ())
            .unwrap()
            .lines()
            .filter(|line| line.starts_with(name))
            .map(Into::into)
            .collect()
    }

    #[test]
    fn the_series_of_a_removed_source_or_rule_go() {
        let metrics = Metrics::new().unwrap();
        for name in ["kept", "gone"] {
            metrics.count_drift(name, "Pod", "shop", "reject");
            metrics.count_rule_use(name, &"", None);
        }
        metrics.keep_sources(|name| name == "kept");
        metrics.keep_rules(&["kept"].into(), |_| false);
        assert_eq!(
            series(&metrics, "driftgate_drift_total"),
            [r#"driftgate_drift_total{action="reject",kind="Pod",namespace="shop",source="kept"} 1"#]
        );
        assert_eq!(series(&metrics, "driftgate_rule_hits"), [r#"driftgate_rule_hits_total{rule="kept"} 1"#]);
    }

    #[test]
    fn drift_past_the_limit_of_series_is_still_counted() {
        let metrics = Metrics::new().unwrap();
        (0..MAX_SERIES + 7).for_each(|number| metrics.count_drift("a", "Pod", &number.to_string(), "reject"));
        let series = series(&metrics, "driftgate_drift_total");
        assert_eq!(series.len(), MAX_SERIES + 1);
        assert!(series.iter().any(|line| line.contains(OTHER) && line.ends_with(" 7")));
    }
}
