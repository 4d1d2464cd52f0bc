//! The chart's `webhook.excludeResources`. It is an annotation on the configuration that it applies to, so all
//! replicas agree on it at every moment.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::webhook_rules::RuleEntry;
use crate::kubernetes::{Catalog, builtin_kinds, guess_plural, is_builtin_group};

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

/// Without a group it is the built-in resource of that name, if there is one: `nodes` are not Longhorn's.
fn is_named(name: &str, group: &str, plural: &str) -> bool {
    let is_built_in = || builtin_kinds().any(|(_, kind, _)| guess_plural(kind) == name);
    match name.split_once('.') {
        Some(parts) => parts == (plural, group),
        None => name == plural && (is_builtin_group(group) || !is_built_in()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_is_the_built_in_resource_before_any_other() {
        assert!(is_named("nodes", "", "nodes") && !is_named("nodes", "longhorn.io", "nodes"));
        assert!(
            is_named("nodes.longhorn.io", "longhorn.io", "nodes")
                && !is_named("nodes.longhorn.io", "", "nodes")
        );
        assert!(is_named("widgets", "example.com", "widgets"));
    }
}
