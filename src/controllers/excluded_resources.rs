//! The chart's `webhook.excludeResources`. It is an annotation on the configuration that it applies to, so all
//! replicas agree on it at every moment.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::webhook_rules::RuleEntry;
use crate::kubernetes::Catalog;

const ANNOTATION: &str = "driftgate.dev/exclude-resources";

/// Each as kubectl names it: `nodes`, or `certificates.cert-manager.io`.
#[derive(Default, PartialEq)]
pub struct ExcludedResources(pub Vec<String>);

impl ExcludedResources {
    pub fn of(configuration: &ObjectMeta) -> Self {
        let text = configuration.annotations.as_ref().and_then(|annotations| annotations.get(ANNOTATION));
        let names = text.into_iter().flat_map(|text| text.split(',')).map(str::trim);
        Self(names.filter(|name| !name.is_empty()).map(str::to_lowercase).collect())
    }

    /// A resource's subresources go with it.
    pub fn has(&self, entry: &RuleEntry) -> bool {
        self.0.iter().any(|name| is_named(name, &entry.group, entry.plural()))
    }

    /// Those that the cluster does not serve, which may be misspelt.
    pub fn unknown(&self, catalog: &Catalog) -> Vec<&str> {
        let served = || catalog.resources.values();
        let is_served =
            |name: &&str| served().any(|resource| is_named(name, &resource.group, &resource.plural));
        self.0.iter().map(String::as_str).filter(|name| !is_served(name)).collect()
    }
}

/// Without a group, it is the core group's resource of that name, or any other's.
fn is_named(name: &str, group: &str, plural: &str) -> bool {
    name.split_once('.').map_or(name == plural, |parts| parts == (plural, group))
}
