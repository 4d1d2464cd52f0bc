//! The records of one release, and which of them say what it declares.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Record, Release, ReleaseKey, Revision, Status};
use crate::config::Applier;
use crate::declared::Owners;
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

    /// While a HelmRelease names the release, what another program has added to it was made by hand, whether or not
    /// admission saw that.
    pub fn with_unseen_hand_revisions(
        &self,
        key: &ReleaseKey,
        appliers: &[Applier],
        owners: &Owners,
    ) -> Cow<'_, Self> {
        let is_controllers = |record: &Record| {
            let mut controllers = appliers.iter().filter(|applier| applier.owner.is_some());
            controllers.any(|applier| record.managers.iter().any(|manager| applier.writes_as(manager)))
        };
        let last = self.0.values().rev().find(|record| is_controllers(record)).map(|record| record.revision);
        let is_followed_by_others = |last: &u32| self.newest().is_some_and(|newest| newest.revision > *last);
        let last =
            last.filter(is_followed_by_others).filter(|_| owners.applied_release(appliers, key).is_some());
        let Some(last) = last else { return Cow::Borrowed(self) };
        let mut history = self.clone();
        for record in history.0.values_mut().filter(|record| record.revision > last) {
            record.made_by.get_or_insert_with(|| "somebody".into());
        }
        Cow::Owned(history)
    }

    /// The records to read: the deployed one, then those that Helm may have applied in part since.
    pub fn needed(&self) -> Vec<&Record> {
        if self.newest().is_none_or(|newest| newest.status == Status::Uninstalled) {
            return Vec::new();
        }
        let deployed = self.deployed();
        let is_by_hand = self.is_by_hand();
        let later = self.after(deployed).filter(|record| is_by_hand || record.made_by.is_none());
        deployed.into_iter().chain(later.rev().take(MAX_LATER)).collect()
    }

    /// `revisions` are those of [`Self::needed`], or else why one of them could not be read.
    pub fn to_release(&self, key: &ReleaseKey, revisions: Result<Vec<Arc<Revision>>, String>) -> Release {
        let (deployed, problem) = (self.deployed(), revisions.as_ref().err().cloned());
        let revisions = revisions.unwrap_or_default();
        let is_uninstalling = self.newest().is_some_and(|newest| newest.status == Status::Uninstalling);
        Release {
            key: key.clone(),
            namespace: revisions.first().map_or(&key.storage_namespace, |first| &first.namespace).clone(),
            revisions,
            problem,
            unsettled: self.newest().and_then(unsettled),
            has_hand_revision: !self.is_by_hand()
                && self.after(deployed).any(|record| record.made_by.is_some()),
            is_by_hand: self.is_by_hand(),
            written_at: self.0.values().filter_map(|record| record.written_at).max(),
            is_complete: !is_uninstalling && self.0.values().any(|record| record.status == Status::Deployed),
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

    fn is_by_hand(&self) -> bool {
        let is_hand_made = |record: &Record| record.made_by.is_some();
        self.deployed().map_or_else(|| self.0.values().all(is_hand_made), is_hand_made)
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
