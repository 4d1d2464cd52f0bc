//! The `rules` of our webhooks: which operations on which kinds the API server should consider sending us.

use std::collections::{BTreeMap, BTreeSet};
use std::slice::from_ref;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;

use crate::config::Applier;
use crate::declared::Snapshot;
use crate::declared::release::Driver;
use crate::declared::unmanaged::is_left_out;
use crate::kubernetes::{Resource, metadata_open_to_status};

/// The version of an entry for what appliers declare, which may be in any.
const ANY_VERSION: &str = "*";

/// The API server calls no webhook for the first group, and the cluster must never wait on us for the rest.
const NEVER_REGISTERED: &[(&str, &str)] = &[
    ("admissionregistration.k8s.io", "*"),
    ("coordination.k8s.io", "Lease"),
    ("events.k8s.io", "Event"),
    ("", "Event"),
];

/// What one entry of a webhook configuration is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Writes,
    Deletes,
    /// Where a site allows no mutating webhook.
    Everything,
    /// Trusted writes after which our annotations must change, and all by the users of a `use` entry. This entry always fails open.
    AnnotationUpkeep,
    /// People's creates, unless unmanaged objects are refused, and writes to the unmanaged annotation. This entry
    /// always fails open too.
    Unmanaged,
}

/// One operation on one resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RuleEntry {
    pub group: String,
    version: String,
    resource: String,
    operation: String,
}

impl RuleEntry {
    fn new(group: &str, version: &str, resource: &str, operation: &str) -> Self {
        Self {
            group: group.into(),
            version: version.into(),
            resource: resource.into(),
            operation: operation.into(),
        }
    }

    /// `UPDATE apps/deployments`, if every such request is to be sent and not only those with a record.
    pub fn listed_name(&self) -> Option<String> {
        (self.version != ANY_VERSION).then(|| format!("{} {}/{}", self.operation, self.group, self.plural()))
    }

    /// The resource, without any subresource.
    pub fn plural(&self) -> &str {
        self.resource.split_once('/').map_or(&self.resource, |(plural, _)| plural)
    }
}

fn is_exempt(resource: &Resource) -> bool {
    NEVER_REGISTERED
        .iter()
        .any(|(group, name)| *group == resource.group && ["*", &resource.kind].contains(name))
}

/// `is_listed` is for a kind that a source declares. Any create of such a kind is judged.
fn entries_for(resource: &Resource, version: &str, purpose: Purpose, is_listed: bool) -> Vec<RuleEntry> {
    let (writes, deletes) =
        (purpose != Purpose::Deletes, matches!(purpose, Purpose::Deletes | Purpose::Everything));
    let is_scalable = resource
        .versions
        .iter()
        .any(|served| served.scalable && [ANY_VERSION, &served.name].contains(&version));
    let has_leaky_status = !metadata_open_to_status(&resource.group, &resource.kind).is_empty();
    let candidates = [
        ("", "CREATE", writes && is_listed),
        ("", "UPDATE", writes),
        ("", "DELETE", deletes),
        ("/scale", "UPDATE", writes && is_scalable),
        ("/status", "UPDATE", writes && has_leaky_status && purpose != Purpose::AnnotationUpkeep),
    ];
    let chosen = candidates.into_iter().filter(|(.., is_wanted)| *is_wanted && !is_exempt(resource));
    chosen
        .map(|(sub, operation, _)| {
            RuleEntry::new(&resource.group, version, &format!("{}{sub}", resource.plural), operation)
        })
        .collect()
}

/// One operation on each kind that a person's create is judged for.
fn for_peoples_objects<'s>(snapshot: &'s Snapshot, operation: &'s str) -> impl Iterator<Item = RuleEntry> {
    let served = snapshot.catalog.iter().flat_map(|catalog| catalog.storable());
    let chosen =
        served.filter(|resource| !is_exempt(resource) && !is_left_out(&resource.group, &resource.kind));
    chosen.map(|resource| RuleEntry::new(&resource.group, ANY_VERSION, &resource.plural, operation))
}

pub fn wanted(snapshot: &Snapshot, purpose: Purpose) -> BTreeSet<RuleEntry> {
    let config = &snapshot.config;
    if purpose == Purpose::Unmanaged {
        let operations = [("CREATE", config.judges_creates()), ("UPDATE", config.unmanaged.enabled)];
        let operations = operations.into_iter().filter(|(_, is_wanted)| *is_wanted);
        return operations.flat_map(|(operation, _)| for_peoples_objects(snapshot, operation)).collect();
    }
    let judges_too = purpose == Purpose::AnnotationUpkeep && config.names_appliers();
    let (purpose, mut entries) = (if judges_too { Purpose::Everything } else { purpose }, BTreeSet::new());
    for kind in &snapshot.kinds {
        let Some(resource) = &kind.resource else { continue };
        // The API server converts to the version that a rule names.
        let declared: BTreeSet<_> = kind.entries.iter().map(|entry| &*entry.object.version).collect();
        for version in declared.into_iter().filter_map(|declared| resource.closest_version(declared)) {
            entries.extend(entries_for(resource, &version.name, purpose, true));
        }
    }
    // Each is named, as a wildcard would have the API server weigh our conditions on every Lease and Event.
    let served = snapshot
        .catalog
        .iter()
        .flat_map(|catalog| catalog.storable())
        .filter(|_| !config.appliers.is_empty());
    for resource in served.filter(|resource| snapshot.kind(&resource.group, &resource.kind).is_none()) {
        entries.extend(entries_for(resource, ANY_VERSION, purpose, false));
    }
    // An upgrade or a rollback begins by creating a record, and an uninstall may create Jobs.
    if matches!(purpose, Purpose::Writes | Purpose::Everything) {
        let drivers = appliers_with_records(snapshot).flat_map(|applier| Driver::used_by(from_ref(applier)));
        let created = drivers.flat_map(|driver| [("", driver.plural()), ("batch", "jobs")]);
        entries.extend(created.map(|(group, plural)| RuleEntry::new(group, ANY_VERSION, plural, "CREATE")));
        let opening = ["CREATE", "UPDATE"].into_iter().filter(|_| config.judges_creates());
        entries.extend(opening.map(|operation| RuleEntry::new("", ANY_VERSION, "namespaces", operation)));
        entries.extend(for_peoples_objects(snapshot, "CREATE").filter(|_| config.unmanaged.rejects()));
    }
    if matches!(purpose, Purpose::Deletes | Purpose::Everything) {
        entries.insert(RuleEntry::new("", "v1", "namespaces", "DELETE"));
        entries.insert(RuleEntry::new("apiextensions.k8s.io", "v1", "customresourcedefinitions", "DELETE"));
    }
    entries
}

/// Those whose Helm releases we guard. Where Flux is followed but not installed, no `helm` must wait on us for its sake.
pub fn appliers_with_records(snapshot: &Snapshot) -> impl Iterator<Item = &Applier> {
    snapshot.config.helm_appliers().filter(|applier| {
        applier.owner.as_ref().is_none_or(|owner| snapshot.resource(&owner.group, &owner.kind).is_some())
    })
}

pub fn entries_in(rules: &[RuleWithOperations]) -> BTreeSet<RuleEntry> {
    // We write a wildcard only for versions, so any other is somebody's edit and not worth keeping.
    fn named(names: &Option<Vec<String>>) -> impl Iterator<Item = &String> {
        names.iter().flatten().filter(|name| !name.contains('*'))
    }
    let mut entries = BTreeSet::new();
    for rule in rules {
        for group in named(&rule.api_groups) {
            for version in rule.api_versions.iter().flatten() {
                for resource in named(&rule.resources) {
                    entries.extend(
                        named(&rule.operations)
                            .map(|operations| RuleEntry::new(group, version, resource, operations)),
                    );
                }
            }
        }
    }
    entries
}

pub fn rules(entries: &BTreeSet<RuleEntry>) -> Vec<RuleWithOperations> {
    let mut operations: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in entries {
        operations
            .entry((&entry.group, &entry.version, &entry.resource))
            .or_default()
            .push(entry.operation.clone());
    }
    let mut resources: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((group, version, resource), operations) in operations {
        resources.entry((group, version, operations)).or_default().push(resource.clone());
    }
    let rule = |((group, version, operations), resources): ((&String, &String, _), _)| RuleWithOperations {
        api_groups: Some(vec![group.clone()]),
        api_versions: Some(vec![version.clone()]),
        operations: Some(operations),
        resources: Some(resources),
        scope: Some("*".into()),
    };
    resources.into_iter().map(rule).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::fixture::{config, snapshot};
    use crate::kubernetes::{Catalog, Version};

    const GIT: &str = "{apiVersion: apps/v1beta2, kind: Deployment, metadata: {name: a}}\n---\n\
        {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: a}}\n---\n\
        {apiVersion: example.com/v1, kind: NotInstalled, metadata: {name: a}}";

    fn registered(settings: &str, purpose: Purpose) -> BTreeSet<RuleEntry> {
        let served =
            [("apps", "Deployment"), ("apps", "StatefulSet"), ("coordination.k8s.io", "Lease"), ("", "Pod")]
                .map(|(group, kind)| {
                    let versions =
                        vec![Version { name: "v1".into(), scalable: group == "apps", ..Version::default() }];
                    (
                        (group.into(), kind.into()),
                        Arc::new(Resource { versions, ..Resource::builtin(group, kind).unwrap() }),
                    )
                });
        let catalog = Catalog {
            resources: served.into(),
            transient: [(String::new(), "Pod".into())].into(),
            ..Catalog::default()
        };
        wanted(&snapshot(&config(settings), GIT).unwrap().with_catalog(catalog), purpose)
    }

    #[test]
    fn each_webhook_gets_the_operations_that_it_is_for() {
        let cases = [
            (
                "",
                Purpose::Writes,
                "*/namespaces CREATE, */namespaces UPDATE, v1/deployments CREATE, v1/deployments UPDATE, v1/deployments/scale UPDATE, v1/deployments/status UPDATE",
            ),
            (
                "",
                Purpose::Unmanaged,
                "*/deployments CREATE, */deployments UPDATE, */statefulsets CREATE, */statefulsets UPDATE",
            ),
            ("unmanaged: {enabled: false}", Purpose::Unmanaged, ""),
            (
                "",
                Purpose::Deletes,
                "v1/namespaces DELETE, v1/customresourcedefinitions DELETE, v1/deployments DELETE",
            ),
            (
                "appliers: [flux]",
                Purpose::Writes,
                "*/namespaces CREATE, */namespaces UPDATE, */statefulsets UPDATE, */statefulsets/scale UPDATE, */statefulsets/status UPDATE, v1/deployments CREATE, v1/deployments UPDATE, v1/deployments/scale UPDATE, v1/deployments/status UPDATE",
            ),
        ];
        for (settings, purpose, expected) in cases {
            let names: Vec<_> = registered(settings, purpose)
                .iter()
                .map(|entry| format!("{}/{} {}", entry.version, entry.resource, entry.operation))
                .collect();
            assert_eq!(names.join(", "), expected, "{purpose:?} with {settings:?}");
        }
    }

    #[test]
    fn rules_read_back_as_the_entries_that_they_were_made_from() {
        let entries = registered("appliers: [flux]", Purpose::Everything);
        assert_eq!(entries_in(&rules(&entries)), entries);
        let widened = RuleWithOperations { resources: Some(vec!["*".into()]), ..rules(&entries).remove(0) };
        assert_eq!(entries_in(&[widened]), BTreeSet::new());
    }
}
