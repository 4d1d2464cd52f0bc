//! Reads the appliers' owners from the API server, with no watch.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use super::{Api, ApiError, Document};
use crate::config::Applier;
use crate::declared::{Owner, OwnerName, OwnerSource, Owners, WatchState};
use crate::kubernetes::Catalog;

const LISTS_AT_ONCE: usize = 8;

/// Where to list one kind.
#[derive(Debug, Clone, PartialEq)]
pub struct Collection {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    /// A field selector.
    pub fields: Option<String>,
}

impl Collection {
    /// `None` if the kind is not installed.
    pub fn of(source: &OwnerSource, catalog: &Catalog) -> Option<Self> {
        let resource = catalog.get(&source.owner_kind.group, &source.owner_kind.kind)?;
        let [group, version, kind, plural] =
            [&resource.group, &resource.versions.first()?.name, &resource.kind, &resource.plural]
                .map(Clone::clone);
        let fields = source.name.as_ref().map(|name| format!("metadata.name={name}"));
        Some(Self { group, version, kind, plural, fields })
    }

    fn path(&self, namespace: &str) -> String {
        let query = self.fields.as_ref().map(|fields| format!("?fieldSelector={}", Api::escape(fields)));
        Api::path(&self.group, &self.version, namespace, &self.plural, "") + &query.unwrap_or_default()
    }
}

/// Lists the objects of one source.
struct Reader<'r> {
    api: &'r Api,
    source: &'r OwnerSource,
    collection: Collection,
    appliers: &'r [Applier],
    known: &'r Owners,
}

impl Api {
    /// A kind that cannot be read costs only what it would add. One that may not be listed in the whole cluster is
    /// looked for in each namespace that we know of, among them these `namespaces`.
    pub async fn read_owners(
        &self,
        appliers: &[Applier],
        catalog: &Catalog,
        namespaces: &[String],
    ) -> Owners {
        let (mut owners, none, mut candidates) = (Owners::default(), Owners::default(), None);
        for source in &OwnerSource::all(appliers) {
            let Some(collection) = Collection::of(source, catalog) else {
                owners.set_state(source, WatchState::NotInstalled);
                continue;
            };
            let reader = Reader { api: self, source, collection, appliers, known: &none };
            let (found, state) = match reader.list("").await {
                Ok(found) => (found, WatchState::Synced),
                Err(error) if error.is_forbidden() => {
                    if candidates.is_none() {
                        candidates = Some(self.namespaces_to_try(appliers, namespaces).await);
                    }
                    reader.list_each(candidates.iter().flatten(), error).await
                }
                Err(error) => (Vec::new(), WatchState::Failed(error.to_string())),
            };
            owners.replace(source, found, Timestamp::now());
            owners.set_state(source, state);
        }
        owners
    }

    pub(super) async fn namespaces_to_try(&self, appliers: &[Applier], given: &[String]) -> BTreeSet<String> {
        let usual =
            appliers.iter().flat_map(|applier| &applier.owner).flat_map(|kind| &kind.usual_namespaces);
        let mut names: BTreeSet<_> =
            usual.chain(given).cloned().chain([self.default_namespace().into()]).collect();
        let mut add =
            |item: &str| serde_json::from_str(item).map(|found: Document| names.extend(found.metadata.name));
        // Most who may not list a kind everywhere may not list the namespaces either.
        let _ = self.list_metadata("/api/v1/namespaces", &mut add).await;
        names
    }

    /// `known` with this one owner as the API server has it now.
    pub async fn read_owner_again(
        &self,
        wanted: &OwnerName,
        appliers: &[Applier],
        catalog: &Catalog,
        known: &Owners,
    ) -> Result<Owners, ApiError> {
        // As a source of one name, it replaces only its namesakes.
        let mut source = OwnerSource::of(&wanted.kind);
        source.name = Some(wanted.name.clone());
        let mut owners = known.clone();
        if let Some(collection) = Collection::of(&source, catalog) {
            let reader = Reader { api: self, source: &source, collection, appliers, known };
            let (found, now) =
                (reader.list(wanted.namespace.as_deref().unwrap_or_default()).await?, Timestamp::now());
            match &wanted.namespace {
                Some(namespace) if found.is_empty() => owners.remove(&source, &wanted.name, namespace, now),
                Some(_) => found.into_iter().for_each(|owner| owners.insert(&source, owner)),
                None => owners.replace(&source, found, now),
            }
        }
        Ok(owners)
    }
}

impl Reader<'_> {
    /// An empty namespace is the whole cluster.
    async fn list(&self, namespace: &str) -> Result<Vec<Owner>, ApiError> {
        let mut found = Vec::new();
        let mut add = |text: &str| {
            self.source.read(text, self.appliers, self.known, Timestamp::now()).map(|owner| found.push(owner))
        };
        self.api.list(&self.collection.path(namespace), &mut add).await?;
        Ok(found)
    }

    async fn list_each(
        &self,
        candidates: impl Iterator<Item = &String>,
        forbidden: ApiError,
    ) -> (Vec<Owner>, WatchState) {
        let lists = candidates.map(|namespace| async move { (namespace, self.list(namespace).await) });
        let mut lists = stream::iter(Vec::from_iter(lists)).buffer_unordered(LISTS_AT_ONCE);
        let (mut found, mut namespaces) = (Vec::new(), BTreeSet::new());
        while let Some((namespace, listed)) = lists.next().await {
            if let Ok(mut owners) = listed {
                found.append(&mut owners);
                namespaces.insert(namespace.clone());
            }
        }
        (found, WatchState::Partial { namespaces, why: forbidden.to_string() })
    }
}
