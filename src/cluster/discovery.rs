//! Learns the cluster's kinds, and the schemas of only those that git declares: all of a large
//! cluster's schemas would take more memory than everything else together.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscovery, APIGroupDiscoveryList};

use super::{Api, ApiError};
use crate::declared::Kind;
use crate::json::Object;
use crate::kubernetes::{Catalog, Resource, Version};
use crate::source::Store;
use crate::telemetry::Outage;

const POLL: Duration = Duration::from_secs(30);
/// While a declared kind is not served, its CRD may be about to arrive.
const EAGER_POLL: Duration = Duration::from_secs(3);
/// After this long with no news from git or the cluster, it is not about to.
const EAGER_FOR: Duration = Duration::from_secs(300);

/// What a CRD defines, and the `resourceVersion` that it was read at.
type Definition = (Option<String>, Arc<Resource>);

pub struct Discovery {
    api: Api,
    /// By group and kind.
    definitions: HashMap<(String, String), Definition>,
}

impl Discovery {
    pub fn new(api: Api) -> Self {
        Self { api, definitions: HashMap::new() }
    }

    pub async fn follow(mut self, store: Arc<Store>) {
        let (mut changes, mut outage) = (store.changes(), Outage::of("discovery"));
        let mut last_news = Instant::now();
        loop {
            let state = store.load();
            let catalog = outage.note(self.catalog(&state.snapshot.kinds).await);
            let knows = |kind: &Kind| {
                catalog.as_ref().is_some_and(|catalog| catalog.get(&kind.group, &kind.name).is_some())
            };
            let awaits_kind = last_news.elapsed() < EAGER_FOR && !state.snapshot.kinds.iter().all(knows);
            let pause = if catalog.is_none() || awaits_kind { EAGER_POLL } else { POLL };
            if let Some(catalog) =
                catalog.filter(|catalog| state.snapshot.catalog.as_deref() != Some(catalog))
            {
                store.set_catalog(catalog);
            }
            drop(state);
            if tokio::time::timeout(pause, changes.changed()).await.is_ok() {
                last_news = Instant::now();
            }
        }
    }

    pub async fn catalog(&mut self, declared: &[Kind]) -> anyhow::Result<Catalog> {
        let version: Info = self.api.get("/version").await.context("cannot reach the cluster")?;
        let mut catalog = Catalog { server_version: version.git_version, ..Catalog::default() };
        for path in ["/api", "/apis"] {
            let groups: APIGroupDiscoveryList = self.api.get_as(path, ACCEPT_AGGREGATED_DISCOVERY_V2).await?;
            anyhow::ensure!(
                !groups.items.is_empty(),
                "the cluster has no aggregated discovery; Kubernetes 1.30 or later is needed"
            );
            groups.items.into_iter().for_each(|group| add_group(&mut catalog, group));
        }

        let earlier = std::mem::take(&mut self.definitions);
        for kind in declared.iter().filter(|kind| Resource::builtin(&kind.group, &kind.name).is_none()) {
            let key = (kind.group.clone(), kind.name.clone());
            let known = earlier.get(&key);
            // An API server that is starting lists no custom kinds yet, so only the CRD can tell that one is gone.
            let Some(resource) = catalog.resources.get(&key).or(known.map(|(_, resource)| resource)) else {
                continue;
            };
            let current =
                match self.definition(&format!("{}.{}", resource.plural, resource.group), known).await {
                    Ok(current) => current,
                    Err(error) => known.filter(|_| error.code != 404).cloned(),
                };
            // Without a readable CRD, a kind is compared like any unknown one.
            if let Some(definition) = current.filter(|(_, resource)| !resource.versions.is_empty()) {
                catalog.resources.insert(key.clone(), definition.1.clone());
                self.definitions.insert(key, definition);
            }
        }
        Ok(catalog)
    }

    async fn definition(
        &self,
        name: &str,
        known: Option<&Definition>,
    ) -> Result<Option<Definition>, ApiError> {
        let path = Api::path("apiextensions.k8s.io", "v1", "", "customresourcedefinitions", name);
        let head = self.api.metadata_only(&path).await?;
        let revision =
            Object::parse(&head).ok().and_then(|crd| crd.metadata("resourceVersion").map(Into::into));
        if let Some(known) = known.filter(|(read_at, _)| *read_at == revision) {
            return Ok(Some(known.clone()));
        }
        let text = self.api.text(&path).await?;
        Ok(Object::parse(&text)
            .ok()
            .and_then(|crd| Resource::defined_by(&crd.tree))
            .map(|resource| (revision, Arc::new(resource))))
    }
}

fn add_group(catalog: &mut Catalog, group: APIGroupDiscovery) {
    let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
    for version in group.versions {
        if version.freshness.as_deref() == Some("Stale") {
            catalog.unavailable_groups.insert(name.clone());
        }
        for served in version.resources {
            let kind = served.response_kind.and_then(|it| it.kind).filter(|kind| !kind.is_empty());
            let Some((kind, plural)) = kind.zip(served.resource) else { continue };
            let resource = catalog.resources.entry((name.clone(), kind.clone())).or_insert_with(|| {
                let namespaced = served.scope.as_deref() == Some("Namespaced");
                Arc::new(Resource { group: name.clone(), kind, plural, namespaced, versions: Vec::new() })
            });
            Arc::make_mut(resource).versions.push(Version {
                name: version.version.clone().unwrap_or_default(),
                scalable: served.subresources.iter().any(|it| it.subresource.as_deref() == Some("scale")),
                ..Version::default()
            });
        }
    }
}
