//! Learns the cluster's kinds, and the schemas of those that are asked for.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context;
use futures_util::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscovery, APIGroupDiscoveryList};

use super::{Api, ApiError};
use crate::json::Object;
use crate::kubernetes::{Catalog, Resource, Version};

const READS_AT_ONCE: usize = 8;

pub struct Discovery {
    api: Api,
    /// By the name of the CRD.
    definitions: HashMap<String, Definition>,
}

struct Definition {
    /// Absent if there is no such CRD, as for a kind that an API service serves.
    resource: Option<Arc<Resource>>,
    resource_version: Option<String>,
    is_current: bool,
}

impl Discovery {
    pub fn new(api: Api) -> Self {
        Self { api, definitions: HashMap::new() }
    }

    /// Notes that a CRD is now at this version, or gone.
    pub fn note_definition(&mut self, name: &str, resource_version: Option<&str>) {
        if let Some(definition) = self.definitions.get_mut(name) {
            definition.is_current = definition.resource_version.as_deref() == resource_version;
        }
    }

    /// Notes that any CRD may have changed.
    pub fn mark_definitions_stale(&mut self) {
        self.definitions.values_mut().for_each(|definition| definition.is_current = false);
    }

    /// `wants_schema` is asked with a group and kind.
    pub async fn catalog(
        &mut self,
        wants_schema: &(dyn Fn(&str, &str) -> bool + Sync),
    ) -> anyhow::Result<Catalog> {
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

        self.add_schemas(&mut catalog, wants_schema).await;
        Ok(catalog)
    }

    async fn add_schemas(
        &mut self,
        catalog: &mut Catalog,
        wants_schema: &(dyn Fn(&str, &str) -> bool + Sync),
    ) {
        // An API server that is starting lists no custom kinds yet, so only the CRD can tell that one is gone.
        let known = self.definitions.values().filter_map(|definition| definition.resource.as_ref());
        let wanted: HashMap<_, _> = (catalog.resources.values().chain(known))
            .filter(|resource| {
                wants_schema(&resource.group, &resource.kind)
                    && !resource.group.is_empty()
                    && Resource::builtin(&resource.group, &resource.kind).is_none()
                    && !catalog.transient.contains(&(resource.group.clone(), resource.kind.clone()))
            })
            .map(|resource| {
                (
                    format!("{}.{}", resource.plural, resource.group),
                    (resource.group.clone(), resource.kind.clone()),
                )
            })
            .collect();
        self.definitions.retain(|name, _| wanted.contains_key(name));

        let outdated = wanted
            .keys()
            .filter(|name| !self.definitions.get(*name).is_some_and(|definition| definition.is_current));
        let reads: Vec<_> = outdated.map(|name| read_definition(self.api.clone(), name.clone())).collect();
        let mut reads = stream::iter(reads).buffer_unordered(READS_AT_ONCE);
        while let Some((name, read)) = reads.next().await {
            match read {
                Ok(definition) => drop(self.definitions.insert(name, definition)),
                Err(_) if self.definitions.contains_key(&name) => {}
                Err(error) => catalog
                    .unread_definitions
                    .extend(wanted.get(&name).map(|kind| (kind.clone(), error.to_string()))),
            }
        }
        for resource in self
            .definitions
            .values()
            .filter_map(|definition| definition.resource.as_ref())
            .filter(|resource| !resource.versions.is_empty())
        {
            catalog.resources.insert((resource.group.clone(), resource.kind.clone()), resource.clone());
        }
    }
}

async fn read_definition(api: Api, name: String) -> (String, Result<Definition, ApiError>) {
    let path = Api::path("apiextensions.k8s.io", "v1", "", "customresourcedefinitions", &name);
    let text = match api.find_text(&path).await {
        Ok(text) => text.unwrap_or_default(),
        Err(error) => return (name, Err(error)),
    };
    let crd = Object::parse(&text).unwrap_or_default();
    let resource_version = crd.metadata("resourceVersion").map(Into::into);
    (
        name,
        Ok(Definition {
            resource: Resource::defined_by(&crd.tree).map(Arc::new),
            resource_version,
            is_current: true,
        }),
    )
}

fn add_group(catalog: &mut Catalog, group: APIGroupDiscovery) {
    let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
    for version in group.versions {
        if version.freshness.as_deref() == Some("Stale") {
            catalog.unavailable_groups.insert(name.clone());
        }
        for served in version.resources {
            let kind =
                served.response_kind.and_then(|response| response.kind).filter(|kind| !kind.is_empty());
            let Some((kind, plural)) = kind.zip(served.resource) else { continue };
            if !["list", "patch"].iter().all(|verb| served.verbs.iter().any(|allowed| allowed == verb)) {
                catalog.transient.insert((name.clone(), kind.clone()));
            }
            let resource = catalog.resources.entry((name.clone(), kind.clone())).or_insert_with(|| {
                let namespaced = served.scope.as_deref() == Some("Namespaced");
                Arc::new(Resource { group: name.clone(), kind, plural, namespaced, versions: Vec::new() })
            });
            Arc::make_mut(resource).versions.push(Version {
                name: version.version.clone().unwrap_or_default(),
                scalable: served
                    .subresources
                    .iter()
                    .any(|served| served.subresource.as_deref() == Some("scale")),
                ..Version::default()
            });
        }
    }
}
