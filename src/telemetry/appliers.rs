//! The metrics of followed appliers.

use prometheus::{IntCounterVec, IntGaugeVec};

use super::metrics::Builder;

pub struct ApplierMetrics {
    pub untrusted_writes: IntCounterVec,
    pub unguarded_writes: IntCounterVec,
    pub guarded: IntGaugeVec,
    pub unguarded: IntGaugeVec,
    pub owners: IntGaugeVec,
    pub owners_up: IntGaugeVec,
    pub helm_releases: IntGaugeVec,
}

impl ApplierMetrics {
    pub(super) fn new(new: &Builder) -> prometheus::Result<Self> {
        Ok(Self {
            untrusted_writes: new.counters(
                "untrusted_applier_writes_total",
                &["applier"],
                "Writes made like an applier's, by a user who is not trusted.",
            )?,
            unguarded_writes: new.counters(
                "unguarded_writes_total",
                &["applier", "reason"],
                "Untrusted writes that passed because the object is not guarded.",
            )?,
            guarded: new.gauges(
                "guarded_objects",
                &["applier"],
                "Objects that the last scan found guarded by an applier's record.",
            )?,
            unguarded: new.gauges(
                "unguarded_objects",
                &["applier", "reason"],
                "An applier's objects that the last scan found not to be guarded.",
            )?,
            owners: new.gauges(
                "owners",
                &["kind"],
                "Owners and their sources, by the kind that is watched.",
            )?,
            owners_up: new.gauges(
                "owners_up",
                &["kind"],
                "1 while an installed kind is watched, 0 while it cannot be read.",
            )?,
            helm_releases: new.gauges(
                "helm_releases",
                &["record"],
                "Helm releases that are watched, by whether their record is read or unreadable.",
            )?,
        })
    }
}
