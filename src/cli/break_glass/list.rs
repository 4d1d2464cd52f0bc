//! What is open, whether this command opened it or kubectl did.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::applier::Session;
use crate::cli::progress::Progress;
use crate::cli::{Exit, Output, print, remark};
use crate::cluster::{Api, ApiError};
use crate::json::Object;
use crate::kubernetes::{LiveObject, ObjectName, ObjectRef, Resource};
use crate::pause::{self, PausedFor};
use crate::scan::PauseSearch;
use crate::text::count;
use crate::verdict::break_glass::{Grant, UNTIL};

/// Their controllers copy a workload's annotations to them.
const COPIES: &[&str] = &["ReplicaSet", "ControllerRevision"];

#[derive(Serialize)]
struct Open {
    #[serde(skip)]
    object: ObjectName,
    group: String,
    kind: String,
    namespace: Option<String>,
    name: String,
    until: Timestamp,
    reason: String,
    /// What `--pause` paused for it.
    paused: Option<String>,
}

pub async fn run(session: Session<'_>, namespace: Option<&str>, output: Output) -> anyhow::Result<Exit> {
    let (mut open, mut unread, mut progress) = (Vec::new(), Vec::new(), Progress::new());
    let mut search = PauseSearch::new(session.config, Some(session.catalog));
    let resources = session.catalog.storable().filter(|resource| resource.kind != "Event");
    for resource in resources.filter(|resource| resource.namespaced || namespace.is_none()) {
        progress.show(format_args!("Looking through {}", resource.plural));
        if look_through(session.api, resource, namespace, &mut open, &mut search).await.is_err() {
            unread.push(resource.kind.as_str());
        }
    }
    let (mut paused, unlisted) = search.run(session.api).await;
    let mut warnings = Vec::from_iter(unlisted);
    paused.retain(|found| namespace.is_none_or(|namespace| found.concerns(namespace)));
    let overdue = search.overdue(session.api, &paused).await;
    drop(progress);
    for open in &mut open {
        let is_own = |holder: &PausedFor| holder.is(&open.object) && holder.depth == 0;
        let held = paused.iter().find(|found| found.paused_for.iter().any(is_own));
        open.paused = held.map(|found| found.target.to_string());
    }
    for found in paused.iter().filter(|found| overdue.iter().all(|pause| pause.paused != found.target)) {
        let is_unlisted =
            |holder: &&PausedFor| holder.depth == 0 && open.iter().all(|open| !holder.is(&open.object));
        warnings.extend(found.paused_for.iter().filter(is_unlisted).map(|holder| {
            let (target, object) = (&found.target, holder.object());
            format!("{target} is paused for {object}, which is deleted or closed: driftgate break-glass {} --close", object.arguments())
        }));
    }
    if !unread.is_empty() {
        let some = unread.iter().take(5).copied().collect::<Vec<_>>().join(", ");
        warnings.push(format!("{} cannot be listed, such as {some}", count(unread.len(), "kind")));
    }

    match output {
        Output::Json => {
            print(&format!("{:#}\n", json!({"open": open, "overduePauses": overdue, "warnings": warnings})))?
        }
        Output::Text => {
            let lines = open.iter().map(describe).chain(overdue.iter().map(|pause| format!("{pause}\n")));
            print(&(lines.collect::<String>() + if open.is_empty() { "Nothing is open.\n" } else { "" }))?;
            warnings.iter().for_each(|warning| remark(format_args!("warning: {warning}")));
        }
    }
    Ok(Exit::of(0, overdue.len()))
}

async fn look_through(
    api: &Api,
    resource: &Resource,
    namespace: Option<&str>,
    open: &mut Vec<Open>,
    search: &mut PauseSearch<'_>,
) -> Result<(), ApiError> {
    let (group, kind) = (resource.group.as_str(), resource.kind.as_str());
    let version = resource.preferred_version();
    let mut each = |item: &str| {
        if !item.contains(UNTIL) && !item.contains(pause::KEY) {
            return Ok(());
        }
        let live = Object::parse(item)?;
        if COPIES.contains(&kind) && !live.tree.list_at(&["metadata", "ownerReferences"]).is_empty() {
            return Ok(());
        }
        let object = ObjectRef { group, version, kind, ..ObjectRef::of(&live) }.to_name(resource.namespaced);
        if live.annotation(pause::KEY).is_some() {
            search.add_kind_of(&object);
        }
        let grant = Grant::claimed_on(&LiveObject::new(&live), Timestamp::now());
        if let Some(Grant { reason, until }) =
            grant.filter(|_| open.iter().all(|listed| listed.object != object))
        {
            let ObjectName { group, kind, namespace, name, .. } = object.clone();
            open.push(Open { object, group, kind, namespace, name, until, reason, paused: None });
        }
        Ok(())
    };
    api.list_metadata(
        &Api::path(group, version, namespace.unwrap_or_default(), &resource.plural, ""),
        &mut each,
    )
    .await
}

fn describe(Open { object, until, reason, paused, .. }: &Open) -> String {
    let paused = paused.as_ref().map(|paused| format!(", with {paused} paused")).unwrap_or_default();
    format!("{object} is open until {until}{paused}: {reason}\n")
}
