//! Logs what `lint` would say, each thing once, as the config, git and the owners change.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::block_in_place;
use tracing::{info, warn};

use crate::cluster::OwnerCache;
use crate::declared::{Owners, Snapshot};
use crate::ignore::Severity;
use crate::sync::Store;
use crate::telemetry::{Metrics, gauge_value};

/// Linting reads every object, so it rests this many times as long as it took.
const REST: u32 = 20;
const OWNERS_POLL: Duration = Duration::from_secs(2);

pub async fn log_advice(store: Arc<Store>, owners: Arc<OwnerCache>, metrics: Arc<Metrics>) {
    let (mut changes, mut said) = (store.changes(), BTreeSet::new());
    let mut linted = owners.load();
    changes.mark_changed();
    loop {
        let has_changed = tokio::time::timeout(OWNERS_POLL, changes.changed()).await.is_ok();
        if !has_changed && owners.load().lint_alike(&linted) {
            continue;
        }
        let began = Instant::now();
        linted = owners.load();
        let current = block_in_place(|| advice(&store.load().snapshot, &linted, &metrics));
        for (severity, finding) in current.difference(&said) {
            if *severity == Severity::Note { info!(finding, "lint") } else { warn!(finding, "lint") }
        }
        said = current;
        tokio::time::sleep(REST * began.elapsed()).await;
    }
}

fn advice(snapshot: &Snapshot, owners: &Owners, metrics: &Metrics) -> BTreeSet<(Severity, String)> {
    let advice = crate::lint::lint(snapshot, owners, &[]);
    let findings = advice.iter().filter(|advice| advice.severity != Severity::Note).count();
    metrics.rule_findings.set(gauge_value(findings));
    let duplicates = snapshot
        .duplicates()
        .map(|(kind, entries)| (Severity::Warning, snapshot.describe_duplicate(kind, entries)));
    advice.iter().map(|advice| (advice.severity, advice.to_string())).chain(duplicates).collect()
}
