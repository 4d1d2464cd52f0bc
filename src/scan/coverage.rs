//! How much of what each applier has applied is guarded. This is also part of `diff`'s JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{ScanResult, SyncStatus};

#[derive(Default, Serialize)]
pub struct Coverage(pub BTreeMap<String, Share>);

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Share {
    pub guarded: usize,
    /// By reason.
    pub not_guarded: BTreeMap<&'static str, usize>,
}

impl Coverage {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&mut self, result: &ScanResult) {
        let Some(applied) = &result.provenance.applied else { return };
        let share = self.0.entry(applied.applier.clone()).or_default();
        match result.status {
            SyncStatus::InSync | SyncStatus::Behind | SyncStatus::Drifted => share.guarded += 1,
            SyncStatus::Unguarded(why) => *share.not_guarded.entry(why.name()).or_default() += 1,
            // Nothing is there to guard, or nothing shows whether it is.
            SyncStatus::Missing | SyncStatus::Unreadable(_) => {}
        }
    }
}
