use super::*;
use crate::fixture::{self, config, load};

fn places(snapshot: &Snapshot) -> Vec<String> {
    let describe =
        |declaration: Declaration<'_>| format!("{} in {}", declaration.name(), declaration.provenance());
    snapshot.entries().map(|(kind, entry)| describe(snapshot.declaration(kind, entry))).collect()
}

#[test]
fn replacing_some_sources_gives_what_a_whole_build_would() {
    let config =
        Arc::new(load("sources: [{name: a, path: .}, {name: b, path: .}, {name: c, path: .}]").unwrap());
    let mut random = fastrand::Rng::with_seed(3);
    let mut source = |position: usize| {
        let object = |_| {
            let kind = ["ConfigMap", "Service", "Pod"][random.usize(..3)];
            format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: n{}}}}}\n", random.usize(..4))
        };
        let text: String = (0..position + 1).map(object).collect();
        Arc::new(fixture::source(&config.sources[position], &text).unwrap())
    };
    let mut snapshot = Snapshot::new(config.clone(), (0..3).map(&mut source).collect(), None);
    for round in 0..200 {
        snapshot = snapshot.with_sources(&[source(round % 3), source(round / 3 % 3)]);
        assert_eq!(places(&snapshot), places(&Snapshot::new(config.clone(), snapshot.sources.clone(), None)));
        assert_eq!(places(&snapshot).len(), 6);
    }
}

#[test]
fn the_crd_in_git_gives_the_schema_when_the_clusters_cannot_be_read() {
    let git = "
        {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pools.a.io}, spec: {
          group: a.io, scope: Namespaced, names: {kind: Pool, plural: pools},
          versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object}}}]}}\n---
        {apiVersion: a.io/v1, kind: Pool, metadata: {name: a}}";
    let key = ("a.io".to_owned(), "Pool".to_owned());
    let versions = vec![crate::kubernetes::Version { name: "v1".into(), ..Default::default() }];
    let served = Resource {
        group: "a.io".into(),
        kind: "Pool".into(),
        plural: "pools".into(),
        namespaced: true,
        versions,
    };
    let catalog = Catalog {
        resources: [(key.clone(), Arc::new(served))].into(),
        unread_definitions: [(key, "forbidden".into())].into(),
        ..Catalog::default()
    };
    let snapshot = fixture::snapshot(&config(""), git).unwrap().with_catalog(catalog);
    assert!(snapshot.kind("a.io", "Pool").unwrap().resource.as_ref().unwrap().versions[0].schema.is_some());
}
