//! Scans a cluster for what the followed appliers have applied, and for what their owners and releases list.

use std::collections::{BTreeMap, BTreeSet};

use super::taken_over::MissingFromReleases;
use super::{
    Gaps, Inspector, Report, Search, SyncStatus, absent, cannot_list, queries_without_records, unserved,
};
use crate::cluster::{Api, ApiError};
use crate::declared::unmanaged::may_be_hand_made;
use crate::declared::{Declaration, Listing};
use crate::json::Object;
use crate::kubernetes::{FOLDED_ENTRIES, ObjectRef, Resource, join_api_version};
use crate::text::Pattern;

/// Kinds that controllers make by the thousand. They are listed only if an inventory has one.
const MADE_BY_CONTROLLERS: &[&str] = &[
    "CiliumEndpoint",
    "CiliumIdentity",
    "ControllerRevision",
    "Endpoints",
    "EndpointSlice",
    "Event",
    "Lease",
    "Node",
    "Pod",
    "PolicyReport",
    "ReplicaSet",
    "Report",
];

/// What the owners list of one kind and we have not seen yet, by namespace and name.
type Unseen<'s> = BTreeMap<&'s str, BTreeMap<&'s str, Declaration<'s>>>;

/// The scan of one kind.
struct KindScan<'k, 's, 'w> {
    api: &'k Api,
    inspector: &'k Inspector<'k>,
    search: &'k mut Search<'w>,
    resource: &'k Resource,
    unseen: Unseen<'s>,
    /// A list that has to begin again brings some objects twice.
    reported: BTreeSet<String>,
    /// Other versions in which objects were applied, and so must be read.
    other_versions: BTreeSet<String>,
}

pub async fn scan(
    api: &Api,
    inspector: &Inspector<'_>,
    search: &mut Search<'_>,
    gaps: &mut Gaps,
    report: Report<'_>,
) {
    let (snapshot, scope) = (inspector.snapshot, inspector.scope);
    let owners: Vec<_> = inspector
        .owners
        .applied(&snapshot.config.appliers)
        .filter(|applied| !applied.is_unmanaged_release(&snapshot.config))
        .collect();
    let mut inventory: BTreeMap<_, Unseen<'_>> = BTreeMap::new();
    for listed in owners
        .iter()
        .flat_map(|owner| owner.listed(snapshot, |listing| listing != Listing::AwaitsPruning))
        .filter(|declaration| {
            scope.has_namespace(declaration.object.namespace) && !snapshot.lists(declaration.object)
        })
    {
        let object = listed.object;
        inventory
            .entry((object.group, object.kind))
            .or_default()
            .entry(object.namespace)
            .or_default()
            .insert(object.name, listed);
    }

    let mut missing = MissingFromReleases::new(&inspector.owners.releases);
    let final_report = report;
    let report: Report<'_> = &mut |result| missing.hold(result).into_iter().for_each(&mut *final_report);
    let (tells_all, mut unread) =
        (!scope.is_thorough && inspector.owners.list_everything(&snapshot.config.appliers), Vec::new());
    for resource in snapshot.catalog.iter().flat_map(|catalog| catalog.storable()) {
        let unseen = inventory.remove(&(resource.group.as_str(), resource.kind.as_str())).unwrap_or_default();
        let is_built_in = Resource::builtin(&resource.group, &resource.kind).is_some();
        let may_have_some = !MADE_BY_CONTROLLERS.contains(&resource.kind.as_str())
            && (is_built_in || !tells_all)
            && (resource.namespaced || scope.namespace.is_none());
        let is_listed = !unseen.is_empty();
        if is_listed || may_have_some {
            let scan = KindScan {
                api,
                inspector,
                search,
                resource,
                unseen,
                reported: BTreeSet::new(),
                other_versions: BTreeSet::new(),
            };
            let listed = scan.run(gaps, report).await;
            search.note_list(&resource.group, &resource.kind, listed.is_ok());
            match listed {
                Err(error) if !is_listed && error.is_forbidden() => {
                    gaps.forbidden_undeclared.push(resource.kind.clone())
                }
                Err(_) if !is_listed => unread.push(resource.kind.clone()),
                _ => {}
            }
        }
    }
    for listed in inventory.into_values().flat_map(BTreeMap::into_values).flat_map(BTreeMap::into_values) {
        let result = match unserved(snapshot, listed.object.group) {
            SyncStatus::Missing => absent::result(api, inspector, listed).await,
            status => inspector.unseen(&[listed], status),
        };
        result.into_iter().for_each(&mut *report);
    }
    missing.results().for_each(final_report);
    gaps.warnings.extend(cannot_list(&unread));
}

impl KindScan<'_, '_, '_> {
    async fn run(mut self, gaps: &mut Gaps, report: Report<'_>) -> Result<(), ApiError> {
        let whole = self.list(self.inspector.scope.namespace.as_deref().unwrap_or_default(), report).await;
        let (Resource { group, kind, plural, .. }, namespaces) =
            (self.resource, Vec::from_iter(self.unseen.keys().copied()));
        let listable = match &whole {
            Err(error) if error.is_forbidden() => {
                self.inspector.access.listable(self.api, (group, plural), namespaces.clone()).await
            }
            _ => BTreeSet::new(),
        };
        for namespace in namespaces {
            let listed =
                if listable.contains(namespace) { self.list(namespace, report).await } else { whole.clone() };
            if listed.as_ref().is_err_and(ApiError::is_forbidden) {
                gaps.forbidden.insert((group.clone(), kind.clone()));
            }
            for unseen in self.unseen.remove(namespace).unwrap_or_default().into_values() {
                let result = match &listed {
                    Ok(()) => absent::result(self.api, self.inspector, unseen).await,
                    Err(error) => self.inspector.unseen(&[unseen], SyncStatus::Unreadable(error.to_string())),
                };
                result.into_iter().for_each(&mut *report);
            }
        }
        whole
    }

    async fn list(&mut self, namespace: &str, report: Report<'_>) -> Result<(), ApiError> {
        let preferred = self.resource.preferred_version();
        self.list_in(preferred, namespace, report).await?;
        for version in std::mem::take(&mut self.other_versions) {
            self.list_in(&version, namespace, report).await?;
        }
        Ok(())
    }

    async fn list_in(&mut self, version: &str, namespace: &str, report: Report<'_>) -> Result<(), ApiError> {
        let (api, inspector, resource) = (self.api, self.inspector, self.resource);
        let api_version = join_api_version(&resource.group, version);
        let (mut in_doubt, is_searched) = (Vec::new(), self.search.is_for(&resource.group, &resource.kind));
        let mut each = |item: &str| {
            let managers = inspector.snapshot.config.applier_managers().map(Pattern::literal);
            let may_be_applied = managers.chain([FOLDED_ENTRIES]).any(|manager| item.contains(manager));
            if !may_be_applied && self.unseen.is_empty() && !(is_searched && may_be_hand_made(item)) {
                return Ok(());
            }
            let live = Object::parse_item(item, &api_version, &resource.kind)?;
            let [namespace, name] = ["namespace", "name"].map(|key| live.metadata(key).unwrap_or_default());
            // `listed` has reported those that a source lists.
            let is_reported = inspector.snapshot.lists(ObjectRef::of(&live));
            let result = if is_reported { None } else { inspector.seen(&live) };
            let applied_in = result
                .as_ref()
                .map(|result| &result.object.version)
                .filter(|applied| *applied != version && resource.version(applied).is_some());
            if let Some(other) = applied_in {
                self.other_versions.insert(other.clone());
                return Ok(());
            }
            let listed = self.unseen.get_mut(namespace).and_then(|names| names.remove(name));
            let is_in_question = result.is_none()
                && !is_reported
                && (listed.is_some() || (is_searched && may_be_hand_made(item)));
            let result =
                if is_in_question { inspector.not_applied(&live, listed, self.search) } else { result };
            match result.filter(|_| self.reported.insert(format!("{namespace}/{name}"))) {
                Some(result) if result.may_have_dropped_fields() => in_doubt.push(item.to_owned()),
                result => result.into_iter().for_each(&mut *report),
            }
            Ok(())
        };
        let path = Api::path(&resource.group, version, namespace, &resource.plural, "");
        let mut listed = Ok(());
        for query in queries_without_records(resource) {
            if listed.is_ok() {
                listed = api.list(&format!("{path}{query}"), &mut each).await;
            }
        }
        inspector.report_with_openapi(api, &in_doubt, (&api_version, &resource.kind), report).await;
        listed
    }
}
