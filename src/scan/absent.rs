//! Whether an object that an owner or a Helm release lists, and that is not in the cluster, is missing. Git may have told the
//! applier to skip it.

use super::{Inspector, ScanResult, SyncStatus};
use crate::cluster::Api;
use crate::declared::{Declaration, Listing, Unguarded};
use crate::kubernetes::ObjectRef;

const MAY_BE_SKIPPED: &str = "unless git marks it `ssa: Ignore` or `reconcile: disabled`, which shows for a few minutes after Flux reconciles";

pub async fn result(api: &Api, inspector: &Inspector<'_>, listed: Declaration<'_>) -> Option<ScanResult> {
    let applied = listed.applied()?;
    if let Some(release) = applied.listing_release() {
        // An upgrade that failed, or is under way, may have deleted it or not yet made it.
        (release.listing(listed.object)? == Listing::Declared).then_some(())?;
        let manifest = release.manifests_of(listed.object).next()?.1.tree();
        let status =
            applied.excluded_by(listed.object, &manifest).map_or(SyncStatus::Missing, SyncStatus::Unguarded);
        return inspector.unseen(&[applied.declaration(listed.object, None, &manifest)], status);
    }
    let (owner, kind) = (applied.owner?, applied.applier.owner.as_ref()?);
    let listing = owner.listing(listed.object)?;
    let is_skipped = match &owner.progress.reconciled_version {
        // Nothing says that git has it, and the owner is reported as behind.
        _ if listing == Listing::Unknown && !owner.progress.has_read_git() => return None,
        _ if listing != Listing::Declared => Some(true),
        _ if !kind.lists_skipped => Some(false),
        // A reconciliation that succeeds leaves every object in place, but for those that it skips.
        Some(version) => existed_at(api, inspector, listed.object, version).await.map(|existed| !existed),
        None => None,
    };
    let was_skipped = || inspector.scope.skipped.contains(&listed.name());
    if is_skipped.unwrap_or_else(was_skipped) {
        return inspector.unseen(&[listed], SyncStatus::Unguarded(Unguarded::Skipped));
    }
    let result = inspector.unseen(&[listed], SyncStatus::Missing)?;
    let is_unsure = is_skipped.is_none() && result.status == SyncStatus::Missing;
    Some(ScanResult { remark: is_unsure.then_some(MAY_BE_SKIPPED), ..result })
}

/// Whether the object was there when its owner had this resourceVersion, which counts the writes to all of etcd.
/// `None` if etcd has compacted that away, as it does after five to ten minutes.
async fn existed_at(api: &Api, inspector: &Inspector<'_>, id: ObjectRef<'_>, version: &str) -> Option<bool> {
    let resource = inspector.snapshot.catalog.as_ref()?.get(id.group, id.kind)?;
    let path = format!(
        "{}?fieldSelector={}&resourceVersionMatch=Exact&resourceVersion={}",
        Api::path(id.group, resource.preferred_version(), id.namespace, &resource.plural, ""),
        Api::escape(&format!("metadata.name={}", id.name)),
        Api::escape(version),
    );
    let mut existed = false;
    let mut note = |_: &str| {
        existed = true;
        Ok(())
    };
    api.list_metadata(&path, &mut note).await.ok()?;
    Some(existed)
}
