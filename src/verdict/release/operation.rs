//! Tells from a write to a release record which Helm command it is the beginning of.

use crate::declared::release::{Record, Status, StoredRelease};
use crate::json::Object;
use crate::verdict::{Requester, Subject};

/// The labels by which Helm finds a record.
const IDENTITY: [&str; 3] = ["owner", "name", "version"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HelmOperation {
    /// It is drift only if the release's objects are there already, and guarded.
    Install,
    /// A service account creates a record as it once was, as a restore from backup does. That is never drift.
    Restore,
    Upgrade,
    Rollback,
    Uninstall,
    /// An upgrade or a rollback begins with this once the history is full.
    DeleteRevision,
    /// No Helm command writes a record in this way.
    EditRecord,
}

impl HelmOperation {
    /// `None` for a `helm test`, and for each later write of a command, which must be able to finish.
    /// `record` is the old object, or else the new one.
    pub fn of(record: &Record, subject: &Subject<'_>, requester: Requester) -> Option<Self> {
        match (&subject.old, &subject.new) {
            (None, _) => Some(Self::of_create(record, requester)),
            (Some(_), None) => {
                // Deleting a pending record is how a stuck release is repaired.
                (!record.status.is_pending() && !record.status.is_uninstall()).then_some(Self::DeleteRevision)
            }
            (Some(old), Some(new)) => {
                let status = Record::of(record.key.driver, new)?.status;
                let of_status = Self::of_status_change(record.status, status);
                of_status.or_else(|| is_rewritten(record, old, new).then_some(Self::EditRecord))
            }
        }
    }

    fn of_create(record: &Record, requester: Requester) -> Self {
        match record.status {
            Status::PendingInstall => Self::Install,
            Status::PendingUpgrade => Self::Upgrade,
            Status::PendingRollback => Self::Rollback,
            _ if requester.is_person() => Self::EditRecord,
            _ => Self::Restore,
        }
    }

    fn of_status_change(old: Status, new: Status) -> Option<Self> {
        if new.is_uninstall() && !old.is_uninstall() {
            return Some(Self::Uninstall);
        }
        let is_finishing = old.is_pending() || old.is_uninstall() || new == Status::Superseded;
        (old != new && !is_finishing).then_some(Self::EditRecord)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "helm install",
            Self::Restore => "restore of a release record",
            Self::Upgrade => "helm upgrade",
            Self::Rollback => "helm rollback",
            Self::Uninstall => "helm uninstall",
            Self::DeleteRevision => "deletion of a revision",
            Self::EditRecord => "edit of a release record",
        }
    }
}

/// Helm writes a record anew for each change of status, but never with another manifest.
fn is_rewritten(record: &Record, old: &Object<'_>, new: &Object<'_>) -> bool {
    let differs = |keys: &[&str]| old.tree.at(keys) != new.tree.at(keys);
    let unpack = |object| StoredRelease::unpack(record.key.driver, object);
    IDENTITY.iter().any(|label| differs(&["metadata", "labels", label]))
        || (differs(&["data"]) && unpack(old).is_ok_and(|old| unpack(new) != Ok(old)))
}
