use std::collections::BTreeMap;

use serde_json::json;

use super::revision::Damage;
use super::*;
use crate::declared::WatchState;
use crate::fixture;

fn read(number: u32, manifest: &str) -> Result<Revision, Damage> {
    let json = json!({"name": "web", "namespace": "shop", "manifest": manifest, "config": {"a": "planted"}});
    let (record, text) = fixture::record(number, "deployed", &json.to_string());
    Revision::read(&record, &Object::parse(&text).unwrap())
}

/// Each word is a revision's status. A `!` marks one that was made by hand.
fn history(statuses: &str) -> History {
    let mut history = History::default();
    for (status, revision) in statuses.split(' ').zip(1..) {
        let record = fixture::record(revision, status.trim_end_matches('!'), "").0;
        history.insert(Record { made_by: status.ends_with('!').then(|| "dev".into()), ..record });
    }
    history
}

fn config_map(name: &str) -> ObjectRef<'_> {
    ObjectRef { group: "", version: "v1", kind: "ConfigMap", namespace: "shop", name }
}

#[test]
fn the_deployed_revision_counts_and_those_that_may_have_been_applied_since() {
    let cases: [(&str, &[u32], bool); 13] = [
        ("superseded superseded deployed", &[3], true),
        ("superseded deployed failed pending-upgrade", &[2, 4, 3], true),
        ("failed deployed", &[2], true),
        // Helm could not mark the first as superseded.
        ("deployed deployed", &[2], true),
        ("failed", &[1], false),
        ("pending-install", &[1], false),
        // A rollback has failed.
        ("superseded superseded failed", &[2, 3], false),
        ("superseded uninstalling", &[1, 2], false),
        ("superseded uninstalling deployed", &[3], true),
        ("superseded uninstalled", &[], false),
        ("superseded superseded superseded! deployed!", &[2], true),
        ("superseded superseded! deployed", &[3], true),
        ("superseded! deployed!", &[2], true),
    ];
    for (statuses, needed, is_complete) in cases {
        let history = history(statuses);
        assert_eq!(
            Vec::from_iter(history.needed().iter().map(|record| record.revision)),
            needed,
            "{statuses}"
        );
        let release = history.to_release(&fixture::record(1, "", "").0.key, Ok(Vec::new()));
        assert_eq!(release.is_complete, is_complete, "{statuses}");
        assert_eq!(
            release.unsettled.is_none(),
            statuses.ends_with("deployed") || needed.is_empty(),
            "{statuses}"
        );
    }
    assert_eq!(history(&format!("deployed{}", " failed".repeat(100))).needed().len(), 10);
}

#[test]
fn a_manifest_is_read_as_helm_applies_it() {
    let manifest = "---\n# Source: empty.yaml\n---\n\
        {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: null}, data: {first: a}}\n---\n\
        {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {last: a}}]}\n---\n\
        {apiVersion: batch/v1, kind: Job, metadata: {generateName: a-}}\n---\n\
        {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: other}, stringData: {a: b}}\n---\n\
        {apiVersion: example.com/v1, kind: Pool, metadata: {name: a}}";
    let revision = read(1, manifest).unwrap();
    assert_eq!(revision.objects().count(), 3);
    let tree = revision.find(config_map("a")).unwrap().tree();
    assert_eq!(tree.get("data").unwrap().to_string(), r#"{"last":"a"}"#);
    assert_eq!(tree.text_at(&["metadata", "annotations", NAMESPACE_MARK]), Some("shop"));
    let secret = ObjectRef { kind: "Secret", namespace: "other", ..config_map("a") };
    assert_eq!(revision.find(secret).unwrap().tree().text_at(&["data", "a"]), Some("Yg=="));
    assert!(revision.find(ObjectRef { namespace: "shop", ..secret }).is_none());
    assert!(
        revision.find(ObjectRef { group: "example.com", kind: "Pool", namespace: "", ..secret }).is_some()
    );

    let many: String = (0..=10_000)
        .map(|n| format!("---\n{{apiVersion: v1, kind: A, metadata: {{name: a{n}}}}}\n"))
        .collect();
    assert_eq!(read(1, &many).unwrap_err(), Damage::TooManyObjects);
    assert_eq!(read(1, &format!("a: 1\nb: {}", "[".repeat(200))).unwrap_err(), Damage::NotYaml(2));
}

#[test]
fn the_index_always_finds_just_the_releases_that_have_an_object() {
    for seed in 0..30 {
        let (mut random, mut releases, mut expected) =
            (fastrand::Rng::with_seed(seed), Releases::default(), BTreeMap::new());
        releases.set_states([(Driver::ConfigMap, WatchState::Synced)].into());
        for _ in 0..20 {
            let key = ReleaseKey { name: random.u8(..4).to_string(), ..fixture::record(1, "", "").0.key };
            if random.u8(..4) == 0 {
                releases.remove(&key);
                expected.remove(&key.name);
            } else {
                let names: [Vec<_>; 2] =
                    [(); 2].map(|()| (0..random.u8(..4)).map(|_| random.char('a'..'f')).collect());
                let manifest =
                    |name| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n");
                let revisions =
                    names.iter().map(|names| read(1, &String::from_iter(names.iter().map(manifest))));
                let revisions = revisions.map(|revision| Arc::new(revision.unwrap())).collect();
                releases.insert(history("deployed failed").to_release(&key, Ok(revisions)));
                expected.insert(key.name, names.concat());
            }
            for name in 'a'..'f' {
                let text = name.to_string();
                let mut found =
                    Vec::from_iter(releases.listing(config_map(&text)).map(|release| &release.key.name));
                found.sort();
                let holders =
                    expected.iter().filter(|(_, names)| names.contains(&name)).map(|(release, _)| release);
                assert_eq!(found, Vec::from_iter(holders), "seed {seed}");
            }
        }
        releases.set_states([(Driver::ConfigMap, WatchState::Failed("down".into()))].into());
        assert_eq!(releases.all().count(), 0);
    }
}
