//! An inventory has only names, so a rule's paths are held against a few of the live objects that it selects.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::cluster::Api;
use crate::declared::{Applied, Owners, Record, Snapshot};
use crate::ignore::Advice;
use crate::json::Object;
use crate::kubernetes::{ManagedFields, ObjectRef};

/// For each rule and kind.
const SAMPLES: usize = 3;

pub async fn lint_with_samples(api: &Api, snapshot: &Snapshot, owners: &Owners) -> Vec<Advice> {
    let mut texts = Vec::new();
    for path in sample_paths(snapshot, owners) {
        // Without it, the rule is still held against the inventory.
        texts.extend(api.text(&path).await);
    }
    let objects: Vec<_> = texts.iter().filter_map(|text| Object::parse(text).ok()).collect();
    let fields: Vec<_> = objects.iter().map(ManagedFields::of).collect();
    let record_of = |(object, fields)| {
        Record::of(ObjectRef::of(object), (object, fields), None, &snapshot.config.appliers, owners)
    };
    let records: Vec<_> = objects.iter().zip(&fields).filter_map(record_of).collect();
    let resource = |id: ObjectRef<'_>| snapshot.resource(id.group, id.kind);
    let trees: Vec<_> = records.iter().map(|record| record.tree(resource(record.id), &[])).collect();
    let samples: Vec<_> = records
        .iter()
        .zip(&trees)
        .map(|(record, tree)| record.declaration(resource(record.id), tree))
        .collect();
    crate::lint::lint(snapshot, owners, &samples)
}

fn sample_paths(snapshot: &Snapshot, owners: &Owners) -> BTreeSet<String> {
    let applied: Vec<_> = owners.applied(&snapshot.config.appliers).collect();
    let (mut paths, mut taken) = (BTreeSet::new(), HashMap::<_, usize>::new());
    for listed in applied.iter().flat_map(Applied::inventory) {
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
