//! How a kind is served: its resource name, scope, versions and schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::schema::Schema;
use super::{builtin_kinds, guess_plural};
use crate::json::Json;
use crate::text::some_of;

/// What a cluster has told us about itself.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Catalog {
    pub server_version: String,
    /// By group, then kind.
    pub resources: BTreeMap<(String, String), Arc<Resource>>,
    /// Groups whose API service does not answer, so that a kind missing from them may still exist.
    pub unavailable_groups: BTreeSet<String>,
    /// Kinds that cannot be both listed and patched, so that no applier keeps any.
    pub transient: BTreeSet<(String, String)>,
    /// Custom kinds whose CRD could not be read, with the reason. Their schemas are not known.
    pub unread_definitions: BTreeMap<(String, String), String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Resource {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// The preferred version comes first.
    pub versions: Vec<Version>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Version {
    pub name: String,
    pub scalable: bool,
    /// A custom resource's `specReplicasPath`.
    pub replicas_path: Option<String>,
    pub schema: Option<Schema>,
}

impl Catalog {
    /// One line for all CRDs that could not be read.
    pub fn warning(&self) -> Option<String> {
        let why = self.unread_definitions.values().next()?;
        let kinds = some_of(self.unread_definitions.keys().map(|(group, kind)| format!("{kind}.{group}")));
        Some(format!("the CRD of {kinds} cannot be read, so only a CRD in git can tell its defaults: {why}"))
    }

    /// The kinds that an applier may have written.
    pub fn storable(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.resources.iter().filter(|(key, _)| !self.transient.contains(key)).map(|(_, resource)| resource)
    }

    pub fn get(&self, group: &str, kind: &str) -> Option<&Arc<Resource>> {
        self.resources.get(&(group.to_owned(), kind.to_owned()))
    }
}

impl Resource {
    pub fn builtin(group: &str, kind: &str) -> Option<Self> {
        let (.., namespaced) = builtin_kinds().find(|known| (known.0, known.1) == (group, kind))?;
        Some(Self {
            group: group.into(),
            kind: kind.into(),
            plural: guess_plural(kind),
            namespaced,
            versions: vec![],
        })
    }

    pub fn is_builtin_cluster_scoped(group: &str, kind: &str) -> bool {
        builtin_kinds().any(|known| known == (group, kind, false))
    }

    /// What a CustomResourceDefinition defines.
    pub fn defined_by(crd: &Json<'_>) -> Option<Self> {
        let spec = crd.get("spec")?;
        let served = spec
            .list_at(&["versions"])
            .iter()
            .filter(|version| version.get("served") == Some(&Json::Bool(true)));
        let versions = served.filter_map(|version| {
            let replicas_path = version.text_at(&["subresources", "scale", "specReplicasPath"]);
            Some(Version {
                name: version.text_at(&["name"])?.into(),
                scalable: replicas_path.is_some(),
                replicas_path: replicas_path.map(Into::into),
                schema: version.at(&["schema", "openAPIV3Schema"]).map(Schema::new),
            })
        });
        let mut versions: Vec<_> = versions.collect();
        versions
            .sort_by_key(|version| std::cmp::Reverse(kube::core::Version::parse(&version.name).priority()));
        Some(Self {
            group: spec.text_at(&["group"])?.into(),
            kind: spec.text_at(&["names", "kind"])?.into(),
            plural: spec.text_at(&["names", "plural"])?.into(),
            namespaced: spec.text_at(&["scope"])? == "Namespaced",
            versions,
        })
    }

    pub fn version(&self, name: &str) -> Option<&Version> {
        self.versions.iter().find(|version| version.name == name)
    }

    /// Empty if no version is known.
    pub fn preferred_version(&self) -> &str {
        self.versions.first().map_or("", |version| &version.name)
    }

    /// The declared version if it is served, and otherwise the preferred one.
    pub fn closest_version(&self, declared: &str) -> Option<&Version> {
        self.version(declared).or(self.versions.first())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crds_versions_are_preferred_by_kubernetes_priority_and_not_by_their_order() {
        let versions = ["v1alpha1", "old", "v2beta1", "v1", "v10", "v2"]
            .map(|name| format!(r#"{{"name":"{name}","served":true}}"#));
        let crd = format!(
            r#"{{"spec":{{"group":"a.io","scope":"Cluster","names":{{"kind":"A","plural":"as"}},"versions":[{}]}}}}"#,
            versions.join(",")
        );
        let resource = Resource::defined_by(&Json::parse(&crd).unwrap()).unwrap();
        let names: Vec<_> = resource.versions.iter().map(|version| version.name.as_str()).collect();
        assert_eq!(names, ["v10", "v2", "v1", "v2beta1", "v1alpha1", "old"]);
        assert_eq!(resource.closest_version("v0").unwrap().name, "v10");
    }
}
