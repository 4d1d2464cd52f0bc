//! What the background scan exports and logs of unmanaged objects.

use std::collections::{BTreeMap, BTreeSet};

use tracing::{info, warn};

use crate::declared::Snapshot;
use crate::ignore::{Advice, Severity};
use crate::scan::UnmanagedFindings;
use crate::telemetry::{MAX_SERIES, Metrics, OTHER, replace_series};
use crate::text::some_of;

/// What the last scan has told.
#[derive(Default)]
pub struct UnmanagedSeries {
    /// By kind and namespace.
    series: BTreeMap<[String; 2], i64>,
    unread: BTreeSet<(String, String)>,
    advice: Vec<Advice>,
}

impl UnmanagedSeries {
    pub fn publish(
        findings: &UnmanagedFindings,
        snapshot: &Snapshot,
        metrics: &Metrics,
        last: &Self,
    ) -> Self {
        // Those that control access come first, and so are the last to lose their labels.
        let mut series = BTreeMap::new();
        for id in findings.objects.iter().map(|object| object.id()) {
            let labels = [id.kind, id.namespace].map(String::from);
            let has_room = series.len() < MAX_SERIES || series.contains_key(&labels);
            *series.entry(if has_room { labels } else { [id.kind, OTHER].map(String::from) }).or_default() +=
                1;
        }
        replace_series(&metrics.unmanaged.objects, &last.series, &series);

        // The chart withholds some kinds on purpose, so that is no warning.
        if !findings.unread.is_empty() && findings.unread != last.unread {
            let kinds = some_of(findings.unread.iter().map(|(_, kind)| kind));
            info!(kinds, "the scan cannot look for unmanaged objects in every kind");
        }
        let advice = findings.advice(snapshot);
        let news =
            advice.iter().filter(|advice| advice.severity != Severity::Note && !last.advice.contains(advice));
        news.for_each(|finding| warn!(%finding, "lint"));
        Self { series, unread: findings.unread.clone(), advice }
    }
}
