//! The metrics of pauses and of policy reports.

use prometheus::{IntCounterVec, IntGaugeVec};

use super::metrics::Builder;

pub struct IncidentMetrics {
    pub overdue_pauses: IntGaugeVec,
    pub reports_up: IntGaugeVec,
    pub report_writes: IntCounterVec,
}

impl IncidentMetrics {
    pub(super) fn new(new: &Builder) -> prometheus::Result<Self> {
        Ok(Self {
            overdue_pauses: new.gauges(
                "overdue_pauses",
                &[],
                "Pauses of an applier that the last scan found to have outlived their break-glass.",
            )?,
            reports_up: new.gauges("reports_up", &[], "1 if the policy reports tell of the last scan.")?,
            report_writes: new.counters(
                "report_writes_total",
                &["operation"],
                "Policy reports that were written or deleted.",
            )?,
        })
    }
}
