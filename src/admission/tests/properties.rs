//! Properties that hold for any object, tried on seeded random ones under every kind of baseline.

use std::cell::Cell;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::baselines::{Deployed, Kind};
use crate::declared::baseline::{self, Observed, Resolution, resolve};
use crate::fixture::{context, offences, review, scan};
use crate::json::Object;
use crate::kubernetes::{LiveObject, ObjectRef};

const SEEDS: std::ops::Range<u64> = 0..150;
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

const SETTINGS: &str = "additions: everyone";
const PERSON: &str = "dev";

/// An object in git, and two others that are somewhat like it.
fn objects(seed: u64) -> [Value; 3] {
    let mut rng = Rng::with_seed(seed);
    let (api_version, kind) = KINDS[rng.usize(..KINDS.len())];
    let spec = map(&mut rng, 2);
    let [old, new] = [(); 2].map(|()| disturbed(&mut rng, &spec));
    [spec, old, new]
        .map(|spec| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}))
}

/// Each seed under each kind of baseline.
fn for_each_case(check: impl Fn(&str, Kind, &Deployed, [Value; 3])) {
    for (seed, kind) in SEEDS.flat_map(|seed| Kind::ALL.map(|kind| (seed, kind))) {
        let objects = objects(seed);
        check(&format!("seed {seed}, {kind:?}"), kind, &Deployed::new(kind, SETTINGS, &objects[0]), objects);
    }
}

#[test]
fn an_object_never_drifts_from_itself() {
    for_each_case(|case, kind, deployed, [git, old, _]| {
        assert_eq!(offences(&deployed.snapshot, &review(PERSON, None, Some(&git))), NONE, "{case}");
        assert_eq!(scan(&deployed.snapshot, &deployed.applied).total, 0, "{case}");
        let edited = deployed.write(PERSON, &deployed.applied, &old);
        assert_eq!(deployed.offences(PERSON, &edited, &git), NONE, "{case}");
        let repaired = deployed.write(PERSON, &edited, &git);
        assert_eq!(scan(&deployed.snapshot, &repaired).total, 0, "{case}: {repaired}");
        let has_saved = repaired["metadata"]["annotations"].get(baseline::KEY).is_some();
        assert!(!has_saved || kind != Kind::Listed, "{case}: {repaired}");
    });
}

#[test]
fn a_write_that_changes_nothing_is_allowed_and_changes_no_annotation() {
    for_each_case(|case, _, deployed, [_, old, _]| {
        let edited = deployed.write(PERSON, &deployed.applied, &old);
        assert_eq!(deployed.offences(PERSON, &edited, &old), NONE, "{case}");
        let saved = |object: &Value| object["metadata"]["annotations"][baseline::KEY].clone();
        assert_eq!(saved(&deployed.write(PERSON, &edited, &old)), saved(&edited), "{case}");
    });
}

#[test]
fn no_write_but_the_appliers_changes_the_baseline() {
    let desired = |deployed: &Deployed, object: &Value| {
        let text = object.to_string();
        let object = Object::parse(&text).unwrap();
        let live = LiveObject::new(&object);
        match resolve(context(&deployed.snapshot).world, ObjectRef::of(&object), Observed::Object(&live)) {
            Resolution::Guarded(baselines) => baselines[0].desired().to_string(),
            _ => panic!("not guarded: {text}"),
        }
    };
    for_each_case(|case, _, deployed, [git, old, new]| {
        let [old, new] =
            [old, new].map(|object| if object["spec"].is_object() { object } else { git.clone() });
        let mut stored = deployed.applied.clone();
        let users =
            ["system:serviceaccount:tools:operator", PERSON, "system:kube-controller-manager", PERSON];
        for (user, wanted) in users.into_iter().zip([&old, &new, &old, &git]) {
            let mut wanted = wanted.clone();
            // A write that only removes leaves no manager, so a trusted one may be the applier's.
            wanted["spec"].as_object_mut().map(|spec| spec.insert("writer".into(), user.into()));
            stored = deployed.write(user, &stored, &wanted);
            assert_eq!(
                desired(deployed, &stored),
                desired(deployed, &deployed.applied),
                "{case}: after {user}, {stored}"
            );
        }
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
    for_each_case(|case, _, deployed, [git, ..]| {
        let mut all = Vec::new();
        leaves(&git["spec"], "/spec", &["spec"], &mut all);
        for (pointer, keys) in Rng::with_seed(git.to_string().len() as u64).choose_multiple(all, 6) {
            let mut new = git.clone();
            *new.pointer_mut(&pointer).unwrap() = "changed".into();
            let found = deployed.offences(PERSON, &deployed.applied, &new);
            // Changing the key of a list entry makes it another entry.
            let is_key = ["name", "port", "protocol", "mountPath"].contains(&keys[keys.len() - 1].as_str());
            let is_there =
                |path: &String| keys_of(path) == keys || (is_key && keys_of(path) == keys[..keys.len() - 1]);
            assert!(found.iter().any(is_there), "{case}: {pointer} of {git} gives {found:?}");
            tried.set(tried.get() + 1);
        }
    });
    assert!(tried.get() > 12 * SEEDS.end, "only {} leaves were tried", tried.get());
}

#[test]
fn invented_fields_and_kinds_change_no_answer() {
    for_each_case(|case, kind, known, objects| {
        let answer = |deployed: &Deployed, [_, old, new]: &[Value; 3]| {
            deployed.offences(PERSON, &deployed.write(PERSON, &deployed.applied, old), new)
        };
        let expected = answer(known, &objects);
        let invented = tree(&mut Rng::with_seed(objects[0].to_string().len() as u64), 2);
        let objects = objects.map(|mut object| {
            object["inventedIn2031"] = invented.clone();
            if let Some(spec) = object["spec"].as_object_mut() {
                spec.insert("inventedIn2032".into(), json!(null));
            }
            if object["kind"] == "Pool" {
                object["apiVersion"] = "invented.example/v9".into();
                object["kind"] = "Invented".into();
            }
            object
        });
        assert_eq!(answer(&Deployed::new(kind, SETTINGS, &objects[0]), &objects), expected, "{case}");
    });
}

#[test]
fn the_suggested_rule_silences_the_drift_that_it_is_made_for() {
    let tried = Cell::new(0);
    for_each_case(|case, kind, plain, [git, edit, _]| {
        let live = plain.write(PERSON, &plain.applied, &edit);
        let scanned = scan(&plain.snapshot, &live);
        assert_eq!(scanned.rule.is_some(), scanned.total > 0, "{case}");
        let Some(rule) = scanned.rule else { return };
        let ruled = Deployed::new(kind, &format!("ignoreDifferences: [{rule}]"), &git);
        let left: Vec<_> =
            scan(&ruled.snapshot, &live).drift.into_iter().map(|field| field.finding.path).collect();
        assert_eq!(left, NONE, "{case}: {rule} on {git} against {live}");
        tried.set(tried.get() + 1);
    });
    assert!(tried.get() > 2 * SEEDS.end, "only {} cases drifted", tried.get());
}
