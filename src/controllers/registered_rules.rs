//! Which rules a webhook gets, given those that it has: they grow at once, and shrink only on evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;

use super::webhook_rules::{self, Purpose, RuleEntry};
use crate::declared::Snapshot;
use crate::sync::State;

/// Another replica may have seen a new kind this much sooner than we.
const CATALOG_LAG: Duration = Duration::from_secs(30);

/// Since when we have seen entries registered that we would not register.
#[derive(Default)]
pub struct SurplusRules(BTreeMap<(Purpose, RuleEntry), Instant>);

impl SurplusRules {
    /// Rules grow at once. One goes only after every source has been read whole since we first saw
    /// it to spare, so neither a failing source nor a replica that lags behind makes them shrink.
    pub fn entries(
        &mut self,
        purpose: Purpose,
        registered: &[RuleWithOperations],
        state: &State,
    ) -> BTreeSet<RuleEntry> {
        let mut entries = webhook_rules::wanted(&state.snapshot, purpose);
        let surplus: BTreeSet<_> =
            webhook_rules::entries_in(registered).difference(&entries).cloned().collect();
        self.0.retain(|(of, entry), _| *of != purpose || surplus.contains(entry));
        let catalog_read =
            (!state.snapshot.config.appliers.is_empty()).then(|| Instant::now().checked_sub(CATALOG_LAG));
        let all_read_since = state
            .snapshot
            .sources
            .iter()
            .map(|source| state.read_whole_at(source))
            .chain(catalog_read)
            .min()
            .flatten();
        for entry in surplus {
            let since = *self.0.entry((purpose, entry.clone())).or_insert_with(Instant::now);
            if may_return(&state.snapshot, &entry.group) || all_read_since < Some(since) {
                entries.insert(entry);
            }
        }
        entries
    }
}

/// Whether the group has kinds that discovery does not show now, as while an API server starts.
fn may_return(snapshot: &Snapshot, group: &str) -> bool {
    snapshot.catalog.as_ref().is_some_and(|catalog| catalog.unavailable_groups.contains(group))
        || snapshot.kinds.iter().any(|kind| kind.group == group && kind.resource.is_none())
}
