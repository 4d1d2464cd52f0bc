//! An inventory has only names, so a rule's paths are held against a few of the live objects that it selects.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::cluster::Api;
use crate::declared::baseline::Baseline;
use crate::declared::{Owners, Snapshot};
use crate::ignore::Advice;
use crate::json::Object;
use crate::kubernetes::{LiveObject, ObjectRef};

/// For each rule and kind.
const SAMPLES: usize = 3;

pub async fn lint_with_samples(api: &Api, snapshot: &Snapshot, owners: &Owners) -> Vec<Advice> {
    let mut texts = Vec::new();
    for path in sample_paths(snapshot, owners) {
        // Without it, the rule is still held against the inventory.
        texts.extend(api.text(&path).await);
    }
    let objects: Vec<_> = texts.iter().filter_map(|text| Object::parse(text).ok()).collect();
    let objects: Vec<_> = objects.iter().map(LiveObject::new).collect();
    let baselines = objects.iter().filter_map(|live| {
        let id = ObjectRef::of(live);
        Baseline::applied(id, live, snapshot.resource(id.group, id.kind), &snapshot.config.appliers, owners)
    });
    let baselines: Vec<_> = baselines.collect();
    let samples: Vec<_> = baselines.iter().map(Baseline::declaration).collect();
    crate::lint::lint(snapshot, owners, &samples)
}

fn sample_paths(snapshot: &Snapshot, owners: &Owners) -> BTreeSet<String> {
    let applied: Vec<_> = owners.applied(&snapshot.config.appliers).collect();
    let (mut paths, mut taken) = (BTreeSet::new(), HashMap::<_, usize>::new());
    for listed in applied.iter().flat_map(|owner| owner.inventory(snapshot)) {
        let id = listed.object;
        let Some(resource) = snapshot.resource(id.group, id.kind) else { continue };
        for rule in listed.rules(&snapshot.config).filter(|rule| rule.selector.matches_names(id)) {
            let count = taken.entry((Arc::as_ptr(rule), id.kind)).or_default();
            if *count < SAMPLES {
                *count += 1;
                paths.insert(Api::path(id.group, id.version, id.namespace, &resource.plural, id.name));
            }
        }
    }
    paths
}
