//! Scans a cluster for what the listed sources declare.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use super::{Gaps, Inspector, Report, Search, SyncStatus, unserved};
use crate::cluster::{Api, ApiError};
use crate::declared::{Entry, Kind};
use crate::json::Object;
use crate::kubernetes::join_api_version;

/// Past this, one list of the whole cluster is cheaper than one for each namespace.
const MAX_NAMESPACED_LISTS: usize = 20;

#[derive(Deserialize)]
struct Named {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: String,
}

/// The declared objects of one kind in one served version.
struct Batch<'s> {
    kind: &'s Kind,
    version: &'s str,
    by_namespace: BTreeMap<&'s str, Vec<&'s [Entry]>>,
    /// By namespace and name.
    unseen: HashSet<(&'s str, &'s str)>,
}

/// Reports each declared object in scope exactly once.
pub async fn scan<'s>(
    api: &Api,
    inspector: &Inspector<'s>,
    search: &mut Search<'_>,
    gaps: &mut Gaps,
    report: Report<'_>,
) {
    let (snapshot, scope) = (inspector.snapshot, inspector.scope);
    for kind in &snapshot.kinds {
        let served = snapshot.catalog.as_ref().and_then(|catalog| catalog.get(&kind.group, &kind.name));
        let mut batches: BTreeMap<&str, Batch<'s>> = BTreeMap::new();
        for entries in kind.objects().filter(|entries| scope.includes(kind, entries)) {
            let declared = entries.first().map_or("", |entry| &entry.object.version);
            match served.and_then(|resource| resource.closest_version(declared)) {
                Some(version) => batches
                    .entry(&version.name)
                    .or_insert_with(|| Batch::new(kind, &version.name))
                    .add(entries),
                None => inspector
                    .unseen(&snapshot.declarations(kind, entries), unserved(snapshot, &kind.group))
                    .into_iter()
                    .for_each(&mut *report),
            }
        }
        for batch in batches.into_values() {
            batch.scan(api, inspector, search, gaps, report).await;
        }
    }
}

impl<'s> Batch<'s> {
    fn new(kind: &'s Kind, version: &'s str) -> Self {
        Self { kind, version, by_namespace: BTreeMap::new(), unseen: HashSet::new() }
    }

    fn key(&self, entries: &'s [Entry]) -> (&'s str, &'s str) {
        entries.first().map_or(("", ""), |entry| {
            (self.kind.namespace_of(&entry.object).unwrap_or_default(), &entry.object.name)
        })
    }

    fn add(&mut self, entries: &'s [Entry]) {
        let key = self.key(entries);
        self.by_namespace.entry(key.0).or_default().push(entries);
        self.unseen.insert(key);
    }

    async fn scan(
        mut self,
        api: &Api,
        inspector: &Inspector<'s>,
        search: &mut Search<'_>,
        gaps: &mut Gaps,
        report: Report<'_>,
    ) {
        // The outcome of a list of the whole cluster, or the first refusal. It holds wherever we do not list.
        let mut known = None;
        if self.by_namespace.len() > MAX_NAMESPACED_LISTS {
            known = Some(self.list(api, "", inspector, search, report).await);
        }
        let namespaces = Vec::from_iter(self.by_namespace.keys().copied());
        // After a refusal, we list only where we may.
        let mut listable = None;
        for (namespace, objects) in std::mem::take(&mut self.by_namespace) {
            if listable.is_none() && matches!(&known, Some(Err(error)) if error.is_forbidden()) {
                let resource = (self.kind.group.as_str(), self.kind.plural.as_str());
                listable = Some(inspector.access.listable(api, resource, namespaces.clone()).await);
            }
            let is_listable = listable.as_ref().is_some_and(|listable| listable.contains(namespace));
            let listed = match &known {
                Some(known) if !is_listable => known.clone(),
                _ => self.list(api, namespace, inspector, search, report).await,
            };
            if listed.as_ref().is_err_and(ApiError::is_forbidden) {
                gaps.forbidden.insert((self.kind.group.clone(), self.kind.name.clone()));
                known.get_or_insert_with(|| listed.clone());
            }
            let status = listed
                .map_or_else(|error| SyncStatus::Unreadable(error.to_string()), |()| SyncStatus::Missing);
            let unseen = objects.into_iter().filter(|entries| self.unseen.contains(&self.key(entries)));
            unseen
                .filter_map(|entries| {
                    inspector.unseen(&inspector.snapshot.declarations(self.kind, entries), status.clone())
                })
                .for_each(&mut *report);
        }
    }

    async fn list(
        &mut self,
        api: &Api,
        namespace: &str,
        inspector: &Inspector<'s>,
        search: &mut Search<'_>,
        report: Report<'_>,
    ) -> Result<(), ApiError> {
        let path = Api::path(&self.kind.group, self.version, namespace, &self.kind.plural, "");
        let api_version = join_api_version(&self.kind.group, self.version);
        // A list of the whole cluster saves the search its own. The appliers' scan does that where there is one.
        let is_searched = namespace.is_empty()
            && inspector.snapshot.config.appliers.is_empty()
            && search.is_for(&self.kind.group, &self.kind.name);
        let mut in_doubt = Vec::new();
        let mut each = |item: &str| {
            let Named { metadata } = serde_json::from_str(item)?;
            let entries = self.kind.find(&metadata.namespace, &metadata.name);
            if self.unseen.contains(&self.key(entries)) {
                let live = Object::parse_item(item, &api_version, &self.kind.name)?;
                self.unseen.remove(&self.key(entries));
                match inspector.seen(&live) {
                    Some(result) if result.may_have_dropped_fields() => in_doubt.push(item.to_owned()),
                    result => result.into_iter().for_each(&mut *report),
                }
            } else if is_searched {
                search.offer(item, &api_version, &self.kind.name)?;
            }
            Ok(())
        };
        let listed = api.list(&path, &mut each).await;
        inspector.report_with_openapi(api, &in_doubt, (&api_version, &self.kind.name), report).await;
        listed?;
        if is_searched {
            search.note_list(&self.kind.group, &self.kind.name, true);
        }
        Ok(())
    }
}
