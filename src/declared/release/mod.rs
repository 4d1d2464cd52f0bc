//! Helm releases. Helm stores each revision of a release in a Secret or ConfigMap, its *record*, with the
//! manifest that it applied.
//!
//! ```text
//!   Record (metadata) ─> History ─ picks the few that count ─> Revision (the manifest) ─> Release ─> Releases
//! ```
//!
//! A record also holds the chart and the user's values. Those are passed over, and no error quotes a record.

mod all;
mod history;
mod record;
mod revision;

use std::sync::Arc;

use jiff::Timestamp;

use super::{Declared, Listing};
use crate::config::Applier;
use crate::json::{Json, Object};
use crate::kubernetes::{ObjectName, ObjectRef};
pub use all::Releases;
pub use history::History;
pub use record::{Driver, RECORD_PREFIX, Record, ReleaseKey, Status};
pub use revision::{NAME_MARK, NAMESPACE_MARK, PRE_DELETE, Revision, StoredRelease, unpack_json};

/// A release is no Kubernetes object, but commands and messages name it like one of this group and kind.
pub const GROUP: &str = "helm.sh";
pub const KIND: &str = "Release";

/// What a release declares.
#[derive(Debug)]
pub struct Release {
    pub key: ReleaseKey,
    /// The one that it is installed in. Flux may keep the records in another.
    pub namespace: String,
    /// The deployed one, then those that failed or are under way. Each object is as one of them has it.
    /// Empty if the release is uninstalled, or has a `problem`.
    pub revisions: Vec<Arc<Revision>>,
    /// Why a record that counts could not be read.
    pub problem: Option<String>,
    /// Why the first of `revisions` is not the release's last word.
    pub unsettled: Option<String>,
    /// Somebody who is not the applier has made a revision since the first of `revisions`.
    pub has_hand_revision: bool,
    /// No revision of the applier's is left, if there ever was one.
    pub is_by_hand: bool,
    /// When Helm last wrote one of its records.
    pub written_at: Option<Timestamp>,
    /// Helm has made every object of the first revision, and has not begun to uninstall it.
    is_complete: bool,
    managers: Vec<String>,
}

impl Release {
    /// Each revision that has the object, with its manifest.
    pub fn manifests_of<'r>(
        &'r self,
        id: ObjectRef<'_>,
    ) -> impl Iterator<Item = (&'r Revision, &'r Declared)> {
        self.revisions.iter().filter_map(move |revision| Some((&**revision, revision.find(id)?)))
    }

    /// An object that only some of the revisions have may or may not exist.
    pub fn listing(&self, id: ObjectRef<'_>) -> Option<Listing> {
        match self.manifests_of(id).count() {
            0 => None,
            count if self.is_complete && count == self.revisions.len() => Some(Listing::Declared),
            _ => Some(Listing::Unknown),
        }
    }

    /// Each once. A cluster-scoped custom resource still has the release's namespace here.
    pub fn objects(&self) -> impl Iterator<Item = ObjectRef<'_>> {
        self.revisions.iter().enumerate().flat_map(move |(position, revision)| {
            let is_new = move |id: &ObjectRef<'_>| {
                self.revisions.iter().take(position).all(|earlier| earlier.find(*id).is_none())
            };
            revision.objects().map(Declared::id).filter(is_new)
        })
    }

    /// The followed applier that it belongs to, going by who wrote its records.
    pub fn applier<'a>(&self, appliers: &'a [Applier]) -> Option<&'a Applier> {
        applier_of(appliers, &self.namespace, &self.managers)
    }

    fn packed_bytes(&self) -> usize {
        self.revisions.iter().flat_map(|revision| revision.objects()).map(Declared::packed_bytes).sum()
    }
}

/// The name and namespace of the release that an object says it is part of.
pub fn named_by<'a>(object: &'a Object<'_>) -> Option<(&'a str, &'a str)> {
    object.annotation(NAME_MARK).zip(object.annotation(NAMESPACE_MARK))
}

/// A release, as commands and messages name it.
pub fn id<'a>(name: &'a str, namespace: &'a str) -> ObjectRef<'a> {
    ObjectRef { group: GROUP, version: "", kind: KIND, namespace, name }
}

/// Whether a command's argument names a release.
pub fn is_release(object: &ObjectName) -> bool {
    (&*object.group, &*object.kind) == (GROUP, KIND)
}

/// Whether Helm leaves this object in place when the release drops it, or is uninstalled.
pub fn is_kept(object: &Json<'_>) -> bool {
    let policy = object.text_at(&["metadata", "annotations", "helm.sh/resource-policy"]);
    policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// The one whose release in `namespace` it is, if its records have these field `managers`.
pub fn applier_of<'a>(appliers: &'a [Applier], namespace: &str, managers: &[String]) -> Option<&'a Applier> {
    let claims = |applier: &&Applier| {
        let has_written = applier.uses_helm() && managers.iter().any(|manager| applier.writes_as(manager));
        (has_written || applier.takes_all_releases()) && applier.covers(namespace)
    };
    appliers.iter().filter(claims).min_by_key(|applier| applier.takes_all_releases())
}

#[cfg(test)]
mod tests;
