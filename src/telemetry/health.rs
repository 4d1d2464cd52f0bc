//! The metrics that tell whether a replica does its job, and with which config.

use prometheus::{IntCounterVec, IntGauge, IntGaugeVec};

use super::metrics::{Builder, Metrics};

pub struct HealthMetrics {
    pub ready: IntGauge,
    pub reachable: IntGaugeVec,
    config: IntGaugeVec,
    dropped_log_lines: IntCounterVec,
}

impl HealthMetrics {
    pub(super) fn new(new: &Builder) -> prometheus::Result<Self> {
        Ok(Self {
            ready: new.gauge("ready", "1 while /readyz answers 200.")?,
            reachable: new.gauges(
                "webhook_reachable",
                &[],
                "1 if a dry run has shown that the API server calls driftgate, 0 if that keeps failing.",
            )?,
            config: new.gauges("config_info", &["mode", "digest"], "1 for the config in use.")?,
            dropped_log_lines: new.counters(
                "log_lines_dropped_total",
                &[],
                "Log lines that were dropped because standard error was not read.",
            )?,
        })
    }

    pub fn set_config(&self, mode: &str, digest: &str) {
        self.config.reset();
        self.config.with_label_values(&[mode, digest]).set(1);
    }

    pub fn set_dropped_log_lines(&self, total: usize) {
        let counter = self.dropped_log_lines.with_label_values(Metrics::NO_LABELS);
        counter.inc_by((total as u64).saturating_sub(counter.get()));
    }
}
