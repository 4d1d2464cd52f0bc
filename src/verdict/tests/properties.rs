//! Properties that hold for any object, tried on seeded random ones.

use std::cell::Cell;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::declared::Snapshot;
use crate::fixture::{config, offences, review, scan, snapshot};

const SEEDS: std::ops::Range<u64> = 0..300;
const NONE: [&str; 0] = [];
const KINDS: [(&str, &str); 4] =
    [("apps/v1", "Deployment"), ("v1", "Service"), ("v1", "Pod"), ("example.com/v1", "Pool")];
/// Names that the tables know, so that their special cases are met, and some that they do not.
const KEYS: &str = "name containers initContainers env args ports port protocol limits cpu data labels replicas paused readOnly \
    tolerations key value mountPath template type namespaceSelector size a.b/c ~";

fn tree(rng: &mut Rng, depth: usize) -> Value {
    let scalars = [
        json!(null),
        json!(""),
        json!(0),
        json!(false),
        json!(true),
        json!(1),
        json!(0.5),
        json!("500m"),
        json!("1h"),
        json!("TCP"),
        json!("x"),
    ];
    match rng.usize(..if depth == 0 { 1 } else { 5 }) {
        0 => rng.choice(scalars).unwrap(),
        1 => (0..rng.usize(..4)).map(|_| tree(rng, 0)).collect(),
        2 => (0..rng.usize(..4)).map(|_| map(rng, depth - 1)).collect(),
        _ => map(rng, depth - 1),
    }
}

fn map(rng: &mut Rng, depth: usize) -> Value {
    let keys: Vec<_> = KEYS.split(' ').filter(|key| !key.is_empty()).collect();
    let member = |_| (keys[rng.usize(..keys.len())].to_owned(), tree(rng, depth));
    Value::Object((0..4).map(member).collect::<Map<_, _>>())
}

/// `value` with a few things changed, dropped, doubled or reordered.
fn disturbed(rng: &mut Rng, value: &Value) -> Value {
    match value {
        _ if rng.usize(..12) == 0 => tree(rng, 1),
        Value::Array(entries) => {
            let copies: Vec<_> =
                entries.iter().flat_map(|entry| vec![entry; [0, 1, 1, 1, 1, 2][rng.usize(..6)]]).collect();
            let mut entries: Vec<_> = copies.into_iter().map(|entry| disturbed(rng, entry)).collect();
            if rng.usize(..3) == 0 {
                rng.shuffle(&mut entries);
            }
            entries.into()
        }
        Value::Object(members) => {
            let member = |(key, value): (&String, _)| {
                (rng.usize(..10) > 0).then(|| (key.clone(), disturbed(rng, value)))
            };
            Value::Object(members.iter().filter_map(member).collect())
        }
        scalar => scalar.clone(),
    }
}

/// An object in git, and two others that are somewhat like it.
fn for_each_case(check: impl Fn(u64, &Snapshot, [Value; 3])) {
    let config = config("additions: everyone");
    for seed in SEEDS {
        let mut rng = Rng::with_seed(seed);
        let (api_version, kind) = KINDS[rng.usize(..KINDS.len())];
        let spec = map(&mut rng, 2);
        let specs = [disturbed(&mut rng, &spec), disturbed(&mut rng, &spec), spec];
        let [old, new, git] = specs.map(
            |spec| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}),
        );
        check(seed, &snapshot(&config, &git.to_string()).unwrap(), [git, old, new]);
    }
}

fn update(snapshot: &Snapshot, old: &Value, new: &Value) -> Vec<String> {
    offences(snapshot, &review("dev", Some(old), Some(new)))
}

#[test]
fn an_object_never_drifts_from_itself() {
    for_each_case(|seed, snapshot, [git, old, _]| {
        assert_eq!(offences(snapshot, &review("dev", None, Some(&git))), NONE, "seed {seed}");
        assert_eq!(update(snapshot, &old, &git), NONE, "seed {seed}");
        assert_eq!(scan(snapshot, &git).total, 0, "seed {seed}");
    });
}

#[test]
fn a_write_that_changes_nothing_is_allowed() {
    for_each_case(|seed, snapshot, [_, old, _]| {
        assert_eq!(update(snapshot, &old, &old), NONE, "seed {seed}")
    });
}

/// Each scalar's pointer, and the map keys on the way to it.
fn leaves(value: &Value, pointer: &str, keys: &[&str], found: &mut Vec<(String, Vec<String>)>) {
    match value {
        Value::Array(entries) => entries
            .iter()
            .enumerate()
            .for_each(|(index, entry)| leaves(entry, &format!("{pointer}/{index}"), keys, found)),
        Value::Object(members) => {
            for (key, member) in members {
                leaves(
                    member,
                    &(pointer.to_owned() + &crate::ignore::Pointer::spell([key])),
                    &[keys, &[key]].concat(),
                    found,
                );
            }
        }
        Value::Null => {}
        _ => found.push((pointer.into(), keys.iter().map(|key| (*key).into()).collect())),
    }
}

/// The map keys of a path as it is shown.
fn keys_of(path: &str) -> Vec<String> {
    let step =
        regex_lite::Regex::new(r#"\["([^"]*)"\]|\[(?:[^\]\[]|\[(?:[^\]\[]|\[[^\]]*\])*\])*\]|([\w-]+)"#)
            .unwrap();
    step.captures_iter(path)
        .filter_map(|found| found.get(1).or(found.get(2)).map(|key| key.as_str().into()))
        .collect()
}

#[test]
fn changing_any_declared_leaf_is_found_at_its_path() {
    let tried = Cell::new(0);
    for_each_case(|seed, snapshot, [git, ..]| {
        let mut all = Vec::new();
        leaves(&git["spec"], "/spec", &["spec"], &mut all);
        for (pointer, keys) in Rng::with_seed(seed).choose_multiple(all, 6) {
            let mut new = git.clone();
            *new.pointer_mut(&pointer).unwrap() = "changed".into();
            let found = update(snapshot, &git, &new);
            // Changing the key of a list entry makes it another entry.
            let is_key = ["name", "port", "protocol", "mountPath"].contains(&keys[keys.len() - 1].as_str());
            let is_there =
                |path: &String| keys_of(path) == keys || (is_key && keys_of(path) == keys[..keys.len() - 1]);
            assert!(found.iter().any(is_there), "seed {seed}: {pointer} of {git} gives {found:?}");
            tried.set(tried.get() + 1);
        }
    });
    assert!(tried.get() > 3 * SEEDS.end, "only {} leaves were tried", tried.get());
}

#[test]
fn invented_fields_and_kinds_change_no_answer() {
    let config = config("additions: everyone");
    for_each_case(|seed, known, objects| {
        let expected = update(known, &objects[1], &objects[2]);
        let invented = tree(&mut Rng::with_seed(seed), 2);
        let [git, old, new] = objects.map(|mut object| {
            object["inventedIn2031"] = invented.clone();
            if let Some(spec) = object["spec"].as_object_mut() {
                spec.insert("inventedIn2032".into(), json!(null));
            }
            if object["kind"] == "Pool" {
                (object["apiVersion"], object["kind"]) =
                    ("invented.example/v9".into(), format!("Kind{seed}").into());
            }
            object
        });
        assert_eq!(
            update(&snapshot(&config, &git.to_string()).unwrap(), &old, &new),
            expected,
            "seed {seed}"
        );
    });
}

#[test]
fn the_suggested_rule_silences_the_drift_that_it_is_made_for() {
    let tried = Cell::new(0);
    for_each_case(|seed, plain, [git, live, _]| {
        let scanned = scan(plain, &live);
        assert_eq!(scanned.rule.is_some(), scanned.total > 0, "seed {seed}");
        let Some(rule) = scanned.rule else { return };
        let ruled = snapshot(&config(&format!("ignoreDifferences: [{rule}]")), &git.to_string()).unwrap();
        let left: Vec<_> = scan(&ruled, &live).drift.into_iter().map(|field| field.finding.path).collect();
        assert_eq!(left, NONE, "seed {seed}: {rule} on {git} against {live}");
        tried.set(tried.get() + 1);
    });
    assert!(tried.get() > SEEDS.end / 2, "only {} seeds drifted", tried.get());
}
