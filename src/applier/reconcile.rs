//! Asks an owner's controller to reconcile now, as `flux reconcile` and `argocd app get --refresh` do, and waits.

use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{ManagingApplier, Session, Stored};
use crate::adopt::override_in;
use crate::config::ReconcileRequest;
use crate::declared::paths;
use crate::json::Json;
use crate::kubernetes::ObjectName;
use crate::pause::application_set;
use crate::text::{age, short_line};

const POLL: Duration = Duration::from_millis(200);
const REAPPLY: &str = "driftgate.dev/reapply";

/// All its waits share one time limit, so that a controller that is down costs that only once.
pub struct Reconciler<'s> {
    session: Session<'s>,
    limit: Duration,
    deadline: Instant,
}

/// Whether Argo CD finds the object as git has it. It overlooks fields that git does not declare.
pub fn is_synced(application: &Json<'_>, object: &ObjectName) -> Option<bool> {
    let (id, listed) = (object.id(), application.list_at(&["status", "resources"]));
    let names = [("group", id.group), ("kind", id.kind), ("namespace", id.namespace), ("name", id.name)];
    let is_it =
        |entry: &&Json<'_>| names.iter().all(|(key, name)| entry.text_at(&[key]).unwrap_or("") == *name);
    match listed.iter().find(is_it)?.text_at(&["status"])? {
        "Synced" => Some(true),
        "OutOfSync" => Some(false),
        _ => None,
    }
}

impl<'s> Reconciler<'s> {
    pub fn new(session: Session<'s>, limit: Duration) -> Self {
        Self { session, limit, deadline: Instant::now() + limit }
    }

    /// Has the owner's Flux sources fetch. Argo CD does that as part of each reconciliation.
    pub async fn fetch(&self, managing: &ManagingApplier) -> anyhow::Result<()> {
        for source in managing.sources(self.session).await.iter().rev() {
            // An OCI HelmRepository and an ExternalArtifact have nothing to fetch, and do not answer.
            if source.tree.at(&["status", "observedGeneration"]).is_some()
                && source.name.kind != "ExternalArtifact"
            {
                self.ask(managing, &source.name).await?;
            }
        }
        Ok(())
    }

    /// Gives the owner as it is afterwards.
    pub async fn reconcile(&self, managing: &ManagingApplier) -> anyhow::Result<Stored> {
        let owner = managing.owner.as_ref().with_context(|| format!("{} cannot be read", managing.title))?;
        self.ask(managing, &owner.name).await
    }

    async fn ask(&self, managing: &ManagingApplier, name: &ObjectName) -> anyhow::Result<Stored> {
        let request = managing.applier.reconcile.as_ref();
        let ReconcileRequest { annotation, value, handled_at } =
            request.with_context(|| format!("{name} cannot be asked to reconcile"))?;
        let before = self.session.read(name).await?.tree;
        let value = value.clone().unwrap_or_else(|| Timestamp::now().to_string());
        let patch = json!({"metadata": {"annotations": {annotation: value}}});
        self.session.patch("reconcile", name, &patch, false).await?;
        // The request stands all the same, so that it does not resume with a commit from its cache.
        let mut stops = managing.applier.pauses.iter().filter(|switch| switch.stops_reconciling);
        ensure!(!stops.any(|switch| switch.is_set_in(&before)), "{name} is paused");
        let has_run = before.get("status").is_some_and(|status| !status.is_zero());
        ensure!(has_run, "no controller has ever reconciled {name}");
        let is_handled = |tree: &Json<'_>| match handled_at {
            Some(path) => paths::text(tree, [path]).as_ref() == Some(&value),
            None => tree.at(&["metadata", "annotations", annotation]).is_none(),
        };
        let after = self.wait(name, is_handled).await?;
        if application_set::is_one(name.id()) {
            // Nothing depends on it.
            let _ = self.remove_padding(name, before.get("spec").unwrap_or(&Json::Null)).await;
        }
        Ok(after)
    }

    /// An ApplicationSet's controller answers by writing the whole object back, with empty values for much that it lacked.
    async fn remove_padding(&self, name: &ObjectName, spec: &Json<'_>) -> anyhow::Result<()> {
        let restore = |stored: &Stored| {
            let padded = stored
                .tree
                .get("spec")
                .filter(|now| *now != spec && without_zeros(now) == without_zeros(spec));
            Ok((padded.map(|now| json!({"spec": override_in(&Json::Null, now, spec, true)})), ()))
        };
        self.session.update("restore", name, false, restore).await
    }

    /// Has Flux apply objects that already match git. It skips those, unless it finds a field of kubectl's to remove.
    pub async fn reapply(&self, managing: &ManagingApplier, objects: &[&ObjectName]) -> anyhow::Result<()> {
        let annotate = async |value: Option<&str>| {
            let patch = json!({"metadata": {"annotations": {REAPPLY: value}}});
            for object in objects {
                self.session
                    .api
                    .merge_as("kubectl-driftgate", &self.session.path(object)?, &patch, false)
                    .await?;
            }
            anyhow::Ok(())
        };
        let reconciled = annotate(Some("true")).await.and(self.reconcile(managing).await);
        annotate(None).await.and(reconciled.map(drop))
    }

    /// Has Argo CD apply objects that already match git, which it would not do by itself. It applies no others, and
    /// only the revision that it has compared them with.
    pub async fn sync(&self, application: &ObjectName, objects: &[&ObjectName]) -> anyhow::Result<()> {
        let request = |Stored { tree, .. }: &Stored| {
            let matching = objects.iter().filter(|object| is_synced(tree, object) == Some(true));
            let resources = Vec::from_iter(matching.map(|object| {
                json!({"group": object.group, "kind": object.kind, "namespace": object.namespace, "name": object.name})
            }));
            let is_free = resources.is_empty() || tree.get("operation").is_none();
            ensure!(is_free, "{application} has another sync under way");
            let mut options = tree.list_at(&["spec", "syncPolicy", "syncOptions"]).to_vec();
            options.retain(|option| option.text() != Some("ApplyOutOfSyncOnly=true"));
            // Else it would overwrite what Argo CD has left out of the comparison.
            options.push("RespectIgnoreDifferences=true".into());
            let [revision, revisions] =
                ["revision", "revisions"].map(|key| tree.at(&["status", "sync", key]));
            let sync = json!({"revision": revision, "revisions": revisions, "resources": resources, "syncOptions": options});
            let operation: Value =
                json!({"operation": {"initiatedBy": {"username": "driftgate"}, "sync": sync}});
            Ok((Some(operation).filter(|_| !resources.is_empty()), !resources.is_empty()))
        };
        self.wait(application, |_| true).await?;
        if self.session.update("sync", application, false, request).await? {
            let after = self.wait(application, |_| true).await?;
            let phase = after.tree.text_at(&["status", "operationState", "phase"]).unwrap_or_default();
            ensure!(phase == "Succeeded", "the sync of {application} has ended as {}", short_line(phase, 20));
        }
        Ok(())
    }

    /// Also waits for the end of any sync, which a refresh of an Application may have begun.
    async fn wait(&self, name: &ObjectName, is_done: impl Fn(&Json<'_>) -> bool) -> anyhow::Result<Stored> {
        loop {
            let stored = self.session.read(name).await?;
            if is_done(&stored.tree) && stored.tree.get("operation").is_none() {
                return Ok(stored);
            }
            ensure!(Instant::now() < self.deadline, "{name} has not reconciled within {}", age(self.limit));
            sleep(POLL).await;
        }
    }
}

fn without_zeros<'j>(value: &Json<'j>) -> Json<'j> {
    match value {
        Json::Map(members) => {
            let members = members.iter().map(|(key, member)| (key.clone(), without_zeros(member)));
            Json::Map(members.filter(|(_, member)| !member.is_zero()).collect())
        }
        Json::List(entries) => Json::List(entries.iter().map(without_zeros).collect()),
        scalar => scalar.clone(),
    }
}
