//! Why an object that an applier wrote is not guarded. Each reason needs positive evidence: that an owner,
//! an entry or a permission is missing is not enough.

use std::time::Duration;

use jiff::Timestamp;

use super::{Applied, Listing, Owner, WatchState};
use crate::config::{OwnerKind, PauseTarget};
use crate::declared::release;
use crate::json::{Json, Object};
use crate::kubernetes::{LiveObject, ObjectRef};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unguarded {
    OwnerGone,
    /// We have not seen the owner go, but its applier runs here, and nothing shows that a hub deploys here too.
    OwnerNotFound,
    NoLongerListed,
    OptedOut,
    /// The same, going by its owner: the mark in git has never reached the object.
    Skipped,
    /// Its ApplicationSet only creates and deletes Applications.
    NotUpdated,
    /// Helm installs what is in a chart's `crds/` once, and leaves its upgrades to others.
    InstalledOnce,
    /// It is gone, but another applier has taken over objects of its Helm release, and may have pruned it.
    TakenOver,
    Copy,
    /// A rule covers the whole object.
    Ignored,
    NoRecord,
    /// Any declared Job can be this.
    Expired,
}

impl Unguarded {
    pub fn is_orphan(self) -> bool {
        matches!(self, Self::OwnerGone | Self::OwnerNotFound | Self::NoLongerListed)
    }

    /// Whether it follows from the owner, of which we may have an old copy.
    pub fn depends_on_owner(self) -> bool {
        self.is_orphan() || matches!(self, Self::NotUpdated | Self::Skipped)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::OwnerGone | Self::OwnerNotFound | Self::NoLongerListed => "orphaned",
            Self::OptedOut | Self::Skipped | Self::NotUpdated | Self::InstalledOnce => "opted-out",
            Self::TakenOver => "taken-over",
            Self::Copy => "copy",
            Self::Ignored => "ignored",
            Self::NoRecord => "no-record",
            Self::Expired => "expired",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::OwnerGone => "its owner is gone",
            Self::OwnerNotFound => "its owner is gone, unless it is in a hub cluster",
            Self::NoLongerListed => "its owner no longer lists it",
            Self::OptedOut | Self::Skipped => {
                "a hook, or marked in its manifest as not to be kept as declared"
            }
            Self::NotUpdated => "its ApplicationSet's sync policy allows no updates",
            Self::InstalledOnce => "a CRD from a chart's crds/, which Helm installs once and never upgrades",
            Self::TakenOver => "it is gone, but another applier has taken over its Helm release",
            Self::Copy => "a copy: its tracking id names another object",
            Self::Ignored => "a rule covers the whole object",
            Self::NoRecord => "its owner lists it, but it has no field of the applier's",
            Self::Expired => "a Job that is gone, as its TTL can make it",
        }
    }
}

/// When an object was last applied.
#[derive(Clone, Copy)]
pub struct AppliedAt {
    pub time: Option<Timestamp>,
    /// An inventory has had its time to follow.
    is_past_grace: bool,
}

impl AppliedAt {
    pub fn new(time: Option<Timestamp>, now: Timestamp, grace: Duration) -> Self {
        let is_past = |at| Duration::try_from(now.duration_since(at)).is_ok_and(|elapsed| elapsed > grace);
        Self { time, is_past_grace: time.is_none_or(is_past) }
    }
}

impl Applied<'_> {
    /// What a manifest itself says against guarding the object.
    pub fn excluded_by(&self, id: ObjectRef<'_>, manifest: &Json<'_>) -> Option<Unguarded> {
        let marks = |key| {
            ["annotations", "labels"]
                .into_iter()
                .filter_map(move |map| manifest.text_at(&["metadata", map, key]))
        };
        let opts_out = self.applier.opt_outs.iter().any(|(key, wanted)| {
            marks(key)
                .any(|value| wanted.eq_ignore_ascii_case(value) || (wanted == "*" && value != "crd-install"))
        });
        // Where Argo CD tracks by label, it applies a tracking id that was pasted into git as it is.
        let is_copy = || {
            self.applier.name_marks.iter().flat_map(|key| marks(key)).any(|mark| names_another(mark, id))
                && self.owner.is_none_or(|owner| owner.listing(id) != Some(Listing::Declared))
        };
        if self.is_plain_release() && id.kind == "CustomResourceDefinition" && self.release_name.is_none() {
            return Some(Unguarded::InstalledOnce);
        }
        if opts_out { Some(Unguarded::OptedOut) } else { is_copy().then_some(Unguarded::Copy) }
    }

    /// Whether Flux has reconciled since somebody created the object, and so must have been told by git to skip it.
    pub fn has_skipped(&self, live: &LiveObject<'_>) -> bool {
        let mut switches = self.applier.pauses.iter().filter(|switch| switch.of == PauseTarget::Object);
        let has_reconciled =
            |owner: &Owner| owner.progress.reconciled_version.is_some() && owner.reconciled > live.created();
        self.owner.is_some_and(has_reconciled) && !switches.any(|switch| switch.is_set_in(&live.tree))
    }

    /// What Helm's records say against guarding an object that has been `applied`. Helm leaves behind what has
    /// `resource-policy: keep`. No record at all proves nothing else, as Helm can store them in a database.
    fn left_by_release(&self, id: ObjectRef<'_>, live: &Object<'_>, applied: AppliedAt) -> Option<Unguarded> {
        let (_, namespace) = self.release_name.filter(|_| self.is_plain_release())?;
        let Some(release) = self.release else {
            let is_left = release::is_kept(&live.tree) && self.owners.releases.has_read(namespace);
            return is_left.then_some(Unguarded::OwnerGone);
        };
        // Our copy of the records may be older than the apply.
        let is_dropped = release.problem.is_none()
            && !release.has_hand_revision
            && release.listing(id).is_none()
            && applied.time <= release.written_at;
        is_dropped.then_some(if release.revisions.is_empty() {
            Unguarded::OwnerGone
        } else {
            Unguarded::NoLongerListed
        })
    }

    /// What the owners say against guarding the object.
    pub(in crate::declared) fn let_go(
        &self,
        id: ObjectRef<'_>,
        live: &Object<'_>,
        applied: AppliedAt,
    ) -> Option<Unguarded> {
        let Some(kind) = &self.applier.owner else { return self.left_by_release(id, live, applied) };
        if kind.by_reference {
            // The garbage collector removes the reference, or else the object.
            let policy = || (!self.is_updated()).then_some(Unguarded::NotUpdated);
            return if self.named.is_none() { Some(Unguarded::OwnerGone) } else { policy() };
        }
        let state = self.owners.state(&kind.group, &kind.kind, None).filter(|_| !self.is_foreign)?;
        match (self.owner, state) {
            (Some(owner), WatchState::Synced | WatchState::Partial { .. }) => {
                self.unlisted(kind, owner, id, applied)
            }
            (None, WatchState::Synced | WatchState::Partial { .. }) if !self.is_owner_unread() => {
                self.ownerless(kind, id, applied)
            }
            _ => None,
        }
    }

    fn unlisted(
        &self,
        kind: &OwnerKind,
        owner: &Owner,
        id: ObjectRef<'_>,
        applied: AppliedAt,
    ) -> Option<Unguarded> {
        match owner.listing(id) {
            Some(Listing::Declared | Listing::Unknown) => None,
            Some(Listing::OptedOut) => Some(Unguarded::Skipped),
            Some(Listing::AwaitsPruning) => Some(Unguarded::NoLongerListed),
            None => {
                let has_caught_up =
                    owner.reconciled > applied.time || (applied.is_past_grace && owner.progress.is_settled());
                // A hub's owner may have the same name as ours.
                (owner.has_inventory() && has_caught_up && !self.may_have_hub(kind))
                    .then_some(Unguarded::NoLongerListed)
            }
        }
    }

    /// An owner that is not here has been deleted, or lives in a hub cluster.
    fn ownerless(&self, kind: &OwnerKind, id: ObjectRef<'_>, applied: AppliedAt) -> Option<Unguarded> {
        let is_its_owner = |owner: &Owner| match self.named {
            Some((name, namespace)) => {
                owner.name == name && namespace.is_none_or(|home| owner.namespace == home)
            }
            None => owner.listing(id).is_some(),
        };
        // Whoever has applied it since the deletion is another owner.
        if self.owners.deleted(kind).any(|(owner, at)| is_its_owner(owner) && applied.time <= Some(at)) {
            return Some(Unguarded::OwnerGone);
        }
        if self.may_have_hub(kind)
            || !self.owners.has_applier(kind, self.named.and_then(|(_, namespace)| namespace))
        {
            return None;
        }
        // We would have seen any owner in this cluster that has applied something while we were watching.
        let is_recent = self.owners.watched_since().is_some_and(|since| applied.time > Some(since));
        if self.named.is_some() {
            return (!is_recent).then_some(Unguarded::OwnerNotFound);
        }
        let is_dropped = applied.is_past_grace
            // One that seems to deploy elsewhere may yet turn out to be local.
            && self.owners.of_kind(kind).all(|owner| !owner.listing(id).is_some_and(Listing::may_be_declared))
            && self.owners.local(kind).all(|owner| owner.progress.has_read_git())
            && (!is_recent || self.owners.local(kind).any(|owner| owner.reconciled > applied.time));
        is_dropped.then_some(Unguarded::NoLongerListed)
    }

    fn may_have_hub(&self, kind: &OwnerKind) -> bool {
        kind.hub_account.iter().any(|name| {
            self.owners.may_lack("", "ServiceAccount", Some(name))
                || self.owners.named("", "ServiceAccount", name, None).next().is_some()
        })
    }

    /// Whether the owner may be among those that we have failed to read.
    pub(super) fn is_owner_unread(&self) -> bool {
        let Some(kind) = self.applier.owner.as_ref().filter(|_| self.owner.is_none()) else { return false };
        let namespace = self.named.and_then(|(_, namespace)| namespace);
        self.owners.state(&kind.group, &kind.kind, None).is_some_and(|state| state.may_lack(namespace))
    }
}

/// Argo CD's tracking id is `app:group/Kind:namespace/name`. A cluster-scoped object's has the app's namespace.
fn names_another(mark: &str, id: ObjectRef<'_>) -> bool {
    let named = || {
        let (kind, object) = mark.split_once(':')?.1.split_once(':')?;
        Some((kind.split_once('/')?, object.split_once('/')?))
    };
    named().is_some_and(|(kind, (namespace, name))| {
        kind != (id.group, id.kind)
            || name != id.name
            || !(id.namespace.is_empty() || namespace == id.namespace)
    })
}
