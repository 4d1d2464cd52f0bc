//! The names that the cluster's kinds go by on a command line.

use kube::core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscoveryList};

use super::{Api, ApiError};

pub struct KindNames {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub short: Vec<String>,
    pub is_namespaced: bool,
}

impl Api {
    /// In the server's order of preference, by which kubectl chooses among namesakes too.
    pub async fn kind_names(&self) -> Result<Vec<KindNames>, ApiError> {
        let mut all = Vec::new();
        for path in ["/api", "/apis"] {
            let groups: APIGroupDiscoveryList = self.get_as(path, ACCEPT_AGGREGATED_DISCOVERY_V2).await?;
            for group in groups.items {
                let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
                for version in group.versions {
                    all.extend(version.resources.into_iter().filter_map(|served| {
                        Some(KindNames {
                            group: name.clone(),
                            version: version.version.clone()?,
                            kind: served.response_kind?.kind.filter(|kind| !kind.is_empty())?,
                            plural: served.resource?,
                            short: served.short_names,
                            is_namespaced: served.scope.as_deref() == Some("Namespaced"),
                        })
                    }));
                }
            }
        }
        Ok(all)
    }
}
