//! Whether an owner is behind: what it last applied is not what it tracks, or it cannot tell what git has.
//!
//! A condition's message is never repeated, as an error from a render can quote a Secret.

use super::paths::{first, text, values};
use super::{Owner, Owners};
use crate::config::OwnerKind;
use crate::declared::provenance::cite_revision;
use crate::json::Json;
use crate::kubernetes::{FieldsEntry, LiveObject};
use crate::text::short_line;

const MAX_WORD: usize = 128;

#[derive(Debug, Clone, Default)]
pub struct Progress {
    /// The reason of a condition that tells of a failure, or else its type.
    failure: Option<String>,
    /// Flux is reconciling or waiting, and its condition no longer tells how the last attempt went.
    is_pending: bool,
    /// After `sync --local`, even a dry one, Argo CD compares the cluster with those manifests and not with git.
    pub(super) is_local: bool,
    /// A sync has been asked for. That wipes what shows that the inventory is of local manifests.
    pub(super) is_syncing: bool,
    /// How Argo CD's last sync differs from what the Application tracks.
    unsynced: Option<String>,
    /// What an owner last set out to apply, or what a source offers.
    revision: Option<String>,
    /// Its resourceVersion, if its last write was the end of a reconciliation that succeeded.
    pub reconciled_version: Option<String>,
}

impl Progress {
    pub(super) fn read(owner_kind: &OwnerKind, owner: &Json<'_>, stored: &LiveObject<'_>) -> Self {
        let is_reconciled = owner_kind.lists_skipped && has_just_reconciled(owner, stored);
        Self {
            // An uninstall is not `Ready` either.
            failure: failure(owner_kind, owner).filter(|_| stored.metadata("deletionTimestamp").is_none()),
            is_pending: is_pending(owner_kind, owner),
            is_local: first(owner, ["status.operationState.operation.sync.manifests.0"]).is_some(),
            is_syncing: owner.get("operation").is_some(),
            unsynced: unsynced(owner),
            revision: text(owner, &owner_kind.attempted_revision),
            reconciled_version: stored.metadata("resourceVersion").filter(|_| is_reconciled).map(Into::into),
        }
    }

    /// A failure lasts through each retry, until one succeeds.
    pub(super) fn follow(&mut self, before: &Self) {
        if self.is_pending && self.failure.is_none() {
            self.failure = before.failure.clone();
        }
    }

    /// Whether its inventory has all that it has applied.
    pub(super) fn is_settled(&self) -> bool {
        self.has_read_git() && !self.is_pending && !self.is_syncing
    }

    /// If not, its inventory proves nothing about what git no longer has.
    pub fn has_read_git(&self) -> bool {
        self.failure.is_none() && !self.is_local
    }
}

impl Owner {
    /// Why it is behind, if it is.
    pub fn behind(&self, owners: &Owners) -> Option<String> {
        let Progress { failure, is_local, unsynced, revision, .. } = &self.progress;
        let failed = || Some(format!("it cannot render or apply what it tracks ({})", failure.as_ref()?));
        let local = || is_local.then(|| "its last sync was of local manifests, with `--local`".into());
        let source_failed = || {
            let failure = self.sources(owners).find_map(|source| source.progress.failure.as_ref())?;
            Some(format!("its source cannot be fetched ({failure})"))
        };
        let outdated = || {
            let (applied, tracked) =
                (revision.as_ref()?, self.tracked_source(owners)?.progress.revision.as_ref()?);
            (applied != tracked).then(|| other_revision(applied, tracked))
        };
        failed().or_else(local).or_else(source_failed).or_else(|| unsynced.clone()).or_else(outdated)
    }
}

fn conditions<'j, 't>(owner: &'j Json<'t>, wanted: &str) -> impl Iterator<Item = &'j Json<'t>> {
    let all = owner.list_at(&["status", "conditions"]).iter();
    all.filter(move |condition| condition.text_at(&["type"]) == Some(wanted))
}

fn failure(owner_kind: &OwnerKind, owner: &Json<'_>) -> Option<String> {
    owner_kind.failures.iter().find_map(|failure| {
        let condition = conditions(owner, &failure.r#type).next()?;
        let reason = condition.text_at(&["reason"]).unwrap_or(&failure.r#type);
        let is_failure =
            failure.status.as_ref().is_none_or(|status| condition.text_at(&["status"]) == Some(status))
                && failure.unless.iter().chain(&failure.pending).all(|harmless| harmless != reason);
        is_failure.then(|| short_line(reason, MAX_WORD))
    })
}

fn is_pending(owner_kind: &OwnerKind, owner: &Json<'_>) -> bool {
    owner_kind.failures.iter().any(|failure| {
        let mut reasons =
            conditions(owner, &failure.r#type).filter_map(|condition| condition.text_at(&["reason"]));
        reasons.any(|reason| failure.pending.iter().any(|pending| pending == reason))
    })
}

/// OutOfSync alone says nothing, as it is often false. Nor does another revision alone: Argo CD applies no
/// commit that the cluster already matches.
fn unsynced(application: &Json<'_>) -> Option<String> {
    let sync =
        application.at(&["status", "sync"]).filter(|sync| sync.text_at(&["status"]) == Some("OutOfSync"))?;
    let state = application.at(&["status", "operationState"])?;
    let is_asked = |option| state.at(&["operation", "sync", option]).is_some_and(|value| !value.is_zero());
    let phase = state.text_at(&["phase"]).unwrap_or("Succeeded");
    if !is_asked("dryRun") && matches!(phase, "Failed" | "Error") {
        return Some("its last sync failed".into());
    }
    // The history has only the syncs that applied everything.
    let is_whole = phase == "Succeeded" && !is_asked("dryRun") && !is_asked("resources");
    let applied =
        if is_whole { state.get("syncResult") } else { first(application, ["status.history.last"]) }?;
    let revisions = |of| {
        let found = ["revisions.*", "revision"].into_iter().flat_map(move |path| values(of, path));
        found.flatten().filter_map(Json::text)
    };
    if let Some((applied, tracked)) =
        revisions(applied).zip(revisions(sync)).find(|(one, other)| one != other)
    {
        return Some(other_revision(applied, tracked));
    }
    let (applied, tracked) = (sources(applied)?, sources(sync.get("comparedTo")?)?);
    (applied != tracked).then(|| "its source or parameters have changed since its last sync".into())
}

fn sources<'j, 't>(holder: &'j Json<'t>) -> Option<&'j Json<'t>> {
    first(holder, ["sources", "source"])
}

fn other_revision(applied: &str, tracked: &str) -> String {
    let [applied, tracked] =
        [applied, tracked].map(|revision| short_line(&cite_revision(revision), MAX_WORD));
    format!("it last applied {applied}, but tracks {tracked}")
}

fn has_just_reconciled(owner: &Json<'_>, stored: &LiveObject<'_>) -> bool {
    let is_true =
        |wanted| conditions(owner, wanted).any(|condition| condition.text_at(&["status"]) == Some("True"));
    let fields = stored.fields();
    let is_last =
        |entry: &FieldsEntry<'_>| entry.subresource == "status" && entry.time() == fields.last_write();
    is_true("Ready")
        && !is_true("Reconciling")
        && owner.at(&["spec", "suspend"]).is_none_or(Json::is_zero)
        && owner.at(&["status", "observedGeneration"]) == owner.at(&["metadata", "generation"])
        && fields.0.iter().any(is_last)
}
