//! The metrics of unmanaged objects.

use prometheus::{IntCounterVec, IntGaugeVec};

use super::metrics::Builder;

pub struct UnmanagedMetrics {
    pub creates: IntCounterVec,
    pub objects: IntGaugeVec,
}

impl UnmanagedMetrics {
    pub(super) fn new(new: &Builder) -> prometheus::Result<Self> {
        Ok(Self {
            creates: new.counters(
                "unmanaged_creates_total",
                &["action"],
                "People's creates of undeclared objects where git governs, without dry runs.",
            )?,
            objects: new.gauges(
                "unmanaged_objects",
                &["kind", "namespace"],
                "Objects that the last scan found people to have made beside git's.",
            )?,
        })
    }
}
