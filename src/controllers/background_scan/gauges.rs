//! The gauges that only the scanning replica exports.

use super::tally::Tally;
use crate::config::Config;
use crate::telemetry::{Metrics, gauge_value, replace_series};

/// Takes the gauges away when this replica stops scanning, however that comes about.
pub struct Leading<'m>(&'m Metrics);

impl<'m> Leading<'m> {
    pub fn begin(metrics: &'m Metrics) -> Self {
        metrics.scan_leader.set(1);
        Self(metrics)
    }
}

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

pub fn export(metrics: &Metrics, config: &Config, tally: &Tally, last: &Tally) {
    export_coverage(metrics, config, tally);
    let overdue_pauses = gauge_value(tally.overdue_pauses.len());
    metrics.incidents.overdue_pauses.with_label_values(Metrics::NO_LABELS).set(overdue_pauses);
    replace_series(&metrics.scan_objects, &last.series, &tally.series);
    metrics.scan_completed.with_label_values(Metrics::NO_LABELS).set(jiff::Timestamp::now().as_second());
}

fn export_coverage(metrics: &Metrics, config: &Config, tally: &Tally) {
    let gauges = &metrics.appliers;
    gauges.guarded.reset();
    gauges.unguarded.reset();
    for name in config.appliers.iter().map(|applier| applier.name.as_str()) {
        let share = tally.coverage.0.get(name).cloned().unwrap_or_default();
        gauges.guarded.with_label_values(&[name]).set(gauge_value(share.guarded));
        for (reason, count) in &share.not_guarded {
            gauges.unguarded.with_label_values(&[name, reason]).set(gauge_value(*count));
        }
    }
}
