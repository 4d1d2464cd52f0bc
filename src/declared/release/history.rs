//! The records of one release, and which of them say what it declares.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Record, Release, ReleaseKey, Revision, Status};
use crate::config::Applier;
use crate::text::short_line;

/// How many revisions after the deployed one are read. Helm itself keeps ten in all.
const MAX_LATER: usize = 9;
const MAX_USER: usize = 128;

#[derive(Debug, Clone, Default)]
pub struct History(BTreeMap<u32, Record>);

impl History {
    pub fn insert(&mut self, record: Record) {
        self.0.insert(record.revision, record);
    }

    pub fn remove(&mut self, revision: u32) -> &Self {
        self.0.remove(&revision);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it can be a release of one of these. Only Flux stores a release outside its namespace, and only
    /// Flux is sure to write the records under the same manager as the objects.
    pub fn may_be_followed(&self, key: &ReleaseKey, appliers: &[Applier]) -> bool {
        appliers.iter().filter(|applier| applier.uses_helm()).any(|applier| match applier.owner {
            Some(_) => self.managers().any(|manager| applier.writes_as(manager)),
            None => applier.covers(&key.storage_namespace),
        })
    }

    /// The records to read: the deployed one, then those that Helm may have applied in part since.
    pub fn needed(&self) -> Vec<&Record> {
        if self.newest().is_none_or(|newest| newest.status == Status::Uninstalled) {
            return Vec::new();
        }
        let deployed = self.deployed();
        let skips_hand_revisions = deployed.is_some_and(|deployed| deployed.made_by.is_none());
        let later = self.after(deployed).filter(|record| !skips_hand_revisions || record.made_by.is_none());
        deployed.into_iter().chain(later.rev().take(MAX_LATER)).collect()
    }

    /// `revisions` are those of [`Self::needed`], or else why one of them could not be read.
    pub fn to_release(&self, key: &ReleaseKey, revisions: Result<Vec<Arc<Revision>>, String>) -> Release {
        let (deployed, problem) = (self.deployed(), revisions.as_ref().err().cloned());
        let revisions = revisions.unwrap_or_default();
        let has = |is_wanted: fn(Status) -> bool| self.0.values().any(|record| is_wanted(record.status));
        Release {
            key: key.clone(),
            namespace: revisions.first().map_or(&key.storage_namespace, |first| &first.namespace).clone(),
            revisions,
            problem,
            unsettled: self.newest().and_then(unsettled),
            has_hand_revision: deployed.is_some_and(|deployed| deployed.made_by.is_none())
                && self.after(deployed).any(|record| record.made_by.is_some()),
            written_at: self.0.values().filter_map(|record| record.written_at).max(),
            is_complete: has(|status| status == Status::Deployed)
                && !has(|status| status == Status::Uninstalling),
            managers: Vec::from_iter(BTreeSet::from_iter(self.managers().cloned())),
        }
    }

    /// The highest deployed revision. A rollback that fails leaves none, and then the last that was deployed counts.
    /// No write but the applier's changes a baseline, so it also counts in place of a revision made by hand.
    fn deployed(&self) -> Option<&Record> {
        let newest_first = || self.0.values().rev();
        let was_deployed = |record: &&Record| matches!(record.status, Status::Deployed | Status::Superseded);
        let current = newest_first().find(|record| record.status == Status::Deployed);
        let current = current.or_else(|| newest_first().find(was_deployed))?;
        let mut earlier =
            newest_first().filter(|record| record.revision <= current.revision).filter(was_deployed);
        earlier.find(|record| record.made_by.is_none()).or(Some(current))
    }

    fn after(&self, record: Option<&Record>) -> impl DoubleEndedIterator<Item = &Record> {
        let revision = record.map(|record| record.revision);
        self.0.values().filter(move |later| Some(later.revision) > revision)
    }

    fn newest(&self) -> Option<&Record> {
        self.0.values().next_back()
    }

    fn managers(&self) -> impl Iterator<Item = &String> {
        self.0.values().flat_map(|record| &record.managers)
    }
}

fn unsettled(Record { revision, status, made_by, .. }: &Record) -> Option<String> {
    match (made_by, status) {
        (_, Status::Uninstalled) | (None, Status::Deployed) => None,
        (Some(user), _) => Some(format!(
            "revision {revision} was made by {}, who is not its applier",
            short_line(user, MAX_USER)
        )),
        (None, _) => Some(format!("revision {revision} of the release is {}", status.name())),
    }
}

impl Release {
    /// The revision that was read from this very record, if it has not been written since.
    pub fn revision_of(&self, record: &Record) -> Option<Arc<Revision>> {
        let is_same = |revision: &&Arc<Revision>| {
            revision.number == record.revision && revision.resource_version == record.resource_version
        };
        self.revisions.iter().find(is_same).cloned()
    }
}
