//! Adds up the results of one scan.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use super::scan_series::{Counts, Series, State};
use super::unmanaged_series::UnmanagedSeries;
use crate::cluster::Regarding;
use crate::controllers::report_contents::Findings;
use crate::declared::Unguarded;
use crate::kubernetes::ObjectName;
use crate::scan::{Coverage, OverduePause, ScanResult, SyncStatus};

/// What one scan found that is not in sync.
#[derive(Default)]
pub struct Tally {
    pub counts: Counts,
    /// The counts, as they are exported once the scan has ended.
    pub series: Series,
    /// The groups and kinds with declared objects that we may not list.
    pub forbidden: BTreeSet<(String, String)>,
    /// The namespaces with declared Secrets that were not read.
    pub secret_namespaces: BTreeSet<String>,
    pub drifting: HashSet<Regarding>,
    /// Since when objects of an inventory have been missing. It may list them before they are applied.
    missing_since: HashMap<ObjectName, Instant>,
    pub skipped: HashSet<ObjectName>,
    pub coverage: Coverage,
    pub unmanaged: UnmanagedSeries,
    pub warnings: Vec<String>,
    pub overdue_pauses: Vec<OverduePause>,
    /// Absent unless reports are kept.
    pub findings: Option<Findings>,
}

impl Tally {
    /// Returns the object if it is drifted or missing, and was neither in the `last` scan.
    pub fn add(&mut self, result: &ScanResult, grace: Duration, last: &Self) -> Option<(State, Regarding)> {
        self.coverage.count(result);
        let mut since = result.declared_since;
        if result.status == SyncStatus::Missing && result.provenance.applied.is_some() {
            let first_missed = last.missing_since.get(&result.object).copied().unwrap_or_else(Instant::now);
            since = Some(*self.missing_since.entry(result.object.clone()).or_insert(first_missed));
        }
        if result.status == SyncStatus::Unguarded(Unguarded::Skipped) {
            self.skipped.insert(result.object.clone());
        }
        let state = match result.status {
            SyncStatus::Unguarded(why) if why.is_orphan() => State::Orphaned,
            SyncStatus::InSync | SyncStatus::Unguarded(_) => return None,
            SyncStatus::Unreadable(_) => State::Unreadable,
            SyncStatus::Behind => State::Behind,
            _ if since.is_some_and(|at| at.elapsed() < grace) => State::Pending,
            SyncStatus::Drifted => State::Drifted,
            SyncStatus::Missing => State::Missing,
        };
        let (object, namespace) = (&result.object, result.object.namespace.as_deref().unwrap_or_default());
        self.counts.add(state, &result.provenance.source, &object.kind, namespace);
        if state == State::Unreadable && (&*object.group, &*object.kind) == ("", "Secret") {
            self.secret_namespaces.insert(namespace.into());
        }
        if !matches!(state, State::Drifted | State::Missing) {
            return None;
        }
        let regarding = Regarding::new(object, &result.uid);
        if let Some(findings) = &mut self.findings {
            findings.add(&regarding, state.name(), result);
        }
        let is_new = self.drifting.insert(regarding.clone()) && !last.drifting.contains(&regarding);
        is_new.then_some((state, regarding))
    }
}
