//! Scans one object, which takes a read or two where a whole scan lists every kind.

use super::{Governed, Inspector, ScanResult, Scope, Search, SyncStatus, Unmanaged, absent, autoscalers};
use crate::cluster::Api;
use crate::declared::baseline::World;
use crate::declared::unmanaged::lists_anything_in;
use crate::declared::{Listing, Owners, Snapshot};
use crate::json::Object;
use crate::kubernetes::ObjectName;

pub enum Found {
    Declared(Box<ScanResult>),
    Unmanaged(Unmanaged),
}

#[derive(Debug, thiserror::Error)]
pub enum NotScanned {
    #[error("there is no {0}")]
    Absent(ObjectName),
    #[error("{0} is not declared: no source lists it, and no followed applier has applied it")]
    Undeclared(ObjectName),
    #[error("cannot read {0}: {1}")]
    Unreadable(ObjectName, String),
}

pub async fn object(
    api: &Api,
    snapshot: &Snapshot,
    owners: &Owners,
    scope: &Scope,
    object: &ObjectName,
) -> Result<Found, Box<NotScanned>> {
    let id = object.id();
    let scope = Scope { namespace: object.namespace.clone(), ..scope.clone() };
    let mut inspector = Inspector::new(snapshot, owners, &scope);
    let listed = snapshot.declarations_of(id);
    let inventory = owners
        .applied_listing(&snapshot.config.appliers, id)
        .filter(|found| found.1 != Listing::AwaitsPruning);
    let inventory =
        inventory.as_ref().map(|(applied, _)| applied.declaration(id, None, &crate::json::Json::Null));
    let served = snapshot.catalog.as_ref().and_then(|catalog| catalog.get(id.group, id.kind));
    let can_scale = served.is_some_and(|resource| resource.versions.iter().any(|version| version.scalable));
    if can_scale && let Some(warning) = autoscalers::read(api, &mut inspector).await {
        tracing::warn!("{warning}");
    }

    let mut version = listed.first().map_or(id.version, |declaration| declaration.object.version).to_owned();
    let mut has_switched = !listed.is_empty();
    loop {
        let Some(text) =
            read(api, snapshot, ObjectName { version: version.clone(), ..object.clone() }).await?
        else {
            let result = match inventory.filter(|_| listed.is_empty()) {
                Some(inventory) => absent::result(api, &inspector, inventory).await,
                None => inspector.unseen(&listed, SyncStatus::Missing),
            };
            return result
                .map(|result| Found::Declared(result.into()))
                .ok_or_else(|| NotScanned::Absent(object.clone()).into());
        };
        let too_large =
            |_| NotScanned::Unreadable(object.clone(), "it is past 128 levels or 1,000,000 values".into());
        let live = Object::parse(&text).map_err(too_large)?;
        let mut result = inspector.seen(&live);
        if result.as_ref().is_some_and(ScanResult::may_have_dropped_fields) {
            result = inspector.seen_with_openapi(api, &live).await;
        }
        let mut search = Search::new(inspector.world(), &scope);
        let Some(result) = result.or_else(|| inspector.not_applied(&live, inventory, &mut search)) else {
            let governed = governed(api, inspector.world(), id.namespace).await;
            let found = search.finish_one_by_one(&governed).objects.pop();
            return found.map(Found::Unmanaged).ok_or_else(|| NotScanned::Undeclared(object.clone()).into());
        };
        // A record names its fields as in the version that the applier wrote.
        if has_switched || result.object.version == version {
            return Ok(Found::Declared(result.into()));
        }
        (version, has_switched) = (result.object.version, true);
    }
}

/// As admission finds it out.
async fn governed(api: &Api, world: World<'_>, namespace: &str) -> Governed {
    let mut governed = Governed::default();
    for place in [namespace, ""] {
        if lists_anything_in(world, place) || api.finds_guarded(world, place).await.unwrap_or(false) {
            governed.add(place);
            break;
        }
    }
    governed
}

async fn read(api: &Api, snapshot: &Snapshot, object: ObjectName) -> Result<Option<String>, Box<NotScanned>> {
    let Some(path) = snapshot.catalog.as_ref().and_then(|catalog| Api::path_of(&object, catalog)) else {
        return Ok(None);
    };
    api.find_text(&path).await.map_err(|error| NotScanned::Unreadable(object, error.to_string()).into())
}
