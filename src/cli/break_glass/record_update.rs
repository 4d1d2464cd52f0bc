//! An applier's record of an object has the old values until it applies the object again. Neither Argo CD nor
//! Flux does that where the cluster already matches the new commit.

use std::path::{Path, PathBuf};

use super::warn;
use crate::applier::{ManagingApplier, Reconciler, Session};
use crate::cli::connect::{Focus, Loaded, load_with_cluster};
use crate::kubernetes::ObjectName;
use crate::scan::{self, Found, ScanResult, Scope, SyncStatus};
use crate::sync::read_config_for_comparing;
use crate::text::{count, some_of};

/// Of an owner's other objects, which resuming it would revert too.
const MAX_SIBLINGS: usize = 200;

/// The objects that differ from their applier's record as they are closed.
pub struct HandEdits {
    pub loaded: Loaded,
    /// Their applier and its parents, if they show one.
    pub chain: Vec<ManagingApplier>,
    pub results: Vec<ScanResult>,
    parts: Vec<ObjectName>,
    config_file: Option<PathBuf>,
}

async fn load(
    session: Session<'_>,
    config_file: Option<&Path>,
    object: &ObjectName,
) -> anyhow::Result<Loaded> {
    let config = read_config_for_comparing(config_file)?;
    load_with_cluster(config, session.api, &mut Focus::on_object(object)).await?.whole()
}

/// Those of `objects` that are declared.
async fn scan_each(session: Session<'_>, loaded: &Loaded, objects: &[ObjectName]) -> Vec<ScanResult> {
    let (scope, mut results) = (Scope { adopts: true, ..Scope::default() }, Vec::new());
    for object in objects {
        if let Ok(Found::Declared(result)) =
            scan::object(session.api, &loaded.snapshot, &loaded.owners, &scope, object).await
        {
            results.push(*result);
        }
    }
    results
}

/// Other than by a pause.
fn is_edited(result: &ScanResult) -> bool {
    let edits = result.adoption.as_ref().and_then(|adoption| adoption.edits.as_ref());
    match result.status {
        SyncStatus::Drifted => edits.is_none_or(|edits| edits.paths().next().is_some()),
        SyncStatus::Missing => true,
        _ => false,
    }
}

impl HandEdits {
    /// `None` if there are none.
    pub async fn read(
        session: Session<'_>,
        config_file: Option<&Path>,
        parts: &[ObjectName],
        with_siblings: bool,
    ) -> anyhow::Result<Option<Self>> {
        let Some(first) = parts.first() else { return Ok(None) };
        let (loaded, mut objects) = (load(session, config_file, first).await?, parts.to_vec());
        let listing = loaded.owners.applied_listing(&loaded.snapshot.config.appliers, first.id());
        if let Some((applied, _)) = listing.filter(|_| with_siblings) {
            let siblings = applied.inventory(&loaded.snapshot).map(|sibling| sibling.name());
            objects.extend(
                siblings.filter(|sibling| !parts.iter().any(|part| part.is(sibling))).take(MAX_SIBLINGS),
            );
        }
        let mut results = scan_each(session, &loaded, &objects).await;
        results.retain(is_edited);
        if results.is_empty() {
            return Ok(None);
        }
        let chain = ManagingApplier::chain_of(session, &loaded.owners, first).await?;
        let config_file = config_file.map(Into::into);
        Ok(Some(Self { loaded, chain, results, parts: parts.into(), config_file }))
    }

    /// Asks the applier to reconcile, and gives the lines that say what has come of it.
    pub async fn update_record(
        &self,
        session: Session<'_>,
        reconciler: &Reconciler<'_>,
        whole: &ObjectName,
        may_sync: bool,
    ) -> String {
        let (mut results, mut failure) = (None, None);
        if let Some(managing) = self.chain.first().filter(|managing| managing.applier.reconcile.is_some()) {
            failure = reconciler.reconcile(managing).await.err();
            results = self.scan_again(session).await;
            let skips_matching = managing.applier.owner.as_ref().is_some_and(|kind| kind.skips_matching);
            let stale = results
                .iter()
                .flatten()
                .filter(|result| is_edited(result) && result.provenance.applied.is_some());
            let stale = Vec::from_iter(stale.map(|result| &result.object));
            let applied = match &managing.owner {
                _ if failure.is_some() || stale.is_empty() => None,
                Some(owner) if skips_matching && may_sync => Some(reconciler.sync(&owner.name, &stale).await),
                _ if managing.applier.reverts_additions => Some(reconciler.reapply(managing, &stale).await),
                _ => None,
            };
            if let Some(applied) = applied {
                (failure, results) = (applied.err(), self.scan_again(session).await);
            }
        }
        let is_own = |result: &&ScanResult| self.parts.iter().any(|part| part.is(&result.object));
        let now = Vec::from_iter(results.as_ref().unwrap_or(&self.results).iter().filter(is_own));
        let left: usize =
            now.iter().filter(|result| is_edited(result)).map(|result| result.scanned.total).sum();
        if now.iter().any(|result| is_edited(result)) {
            failure
                .into_iter()
                .for_each(|why| warn(format_args!("its record is not up to date, as {why:#}")));
            let what =
                if left > 0 { format!("has {} edited", count(left, "field")) } else { "is deleted".into() };
            return format!("It {what} by hand and not yet deployed: driftgate diff {}\n", whole.arguments());
        }
        let mut reverted = Vec::new();
        for edits in self.results.iter().filter_map(|result| result.adoption.as_ref()?.edits.as_ref()) {
            if let Ok(Some(stored)) = session.find(&edits.object).await {
                reverted.extend(edits.compare(&stored.object().tree).lacks.into_iter().map(|gap| gap.path));
            }
        }
        let revision = now
            .first()
            .map(|result| result.provenance.short_revision())
            .filter(|revision| !revision.is_empty());
        let applied = format!(
            "{} has applied {}",
            self.chain.first().map_or("Its applier", |managing| &managing.title),
            revision.unwrap_or("git")
        );
        match reverted.is_empty() {
            true => format!("{applied}, and the record of {whole} is up to date.\n"),
            false => format!(
                "{applied}, and has changed {} back. The record of {whole} is up to date.\n",
                some_of(reverted)
            ),
        }
    }

    async fn scan_again(&self, session: Session<'_>) -> Option<Vec<ScanResult>> {
        let objects = Vec::from_iter(self.results.iter().map(|result| result.object.clone()));
        let loaded = load(session, self.config_file.as_deref(), self.parts.first()?).await.ok()?;
        Some(scan_each(session, &loaded, &objects).await)
    }
}

/// Has each applier in `chain` fetch, and each parent reconcile, so that the owner does not resume with the old
/// commit or its old values. Gives the first of them as it then is.
pub async fn deliver_commit(
    session: Session<'_>,
    reconciler: &Reconciler<'_>,
    chain: &[ManagingApplier],
) -> Option<ManagingApplier> {
    for (depth, link) in chain.iter().enumerate().rev() {
        if let Err(why) = reconciler.fetch(link).await {
            warn(format_args!("{} may not have the newest commit, as {why:#}", link.title));
        }
        // Whether this has worked shows in what the owner would apply.
        if depth > 0 {
            let _ = reconciler.reconcile(link).await;
        }
    }
    let mut managing = chain.first()?.clone();
    if let Some(owner) = &mut managing.owner
        && let Ok(fresh) = session.read(&owner.name).await
    {
        *owner = fresh;
    }
    Some(managing)
}
