//! The drift annotation over sequences of writes.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::admit;
use crate::compare::{Compare, Next};
use crate::declared::annotation::{Annotation, KEY};
use crate::fixture::{config, scan, snapshot, value};
use crate::json::{Json, Naming};
use crate::kubernetes::KindSchema;

const GIT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web}}
spec:
  replicas: 3
  template:
    spec:
      tolerations: [{key: declared, operator: Exists}]
      containers:
        - {name: app, image: 'web:1', args: [serve], env: [{name: MODE, value: live}]}
";
const POD: &str = "/spec/template/spec";

fn annotation(object: &Value) -> Annotation {
    Annotation::read(object["metadata"]["annotations"][KEY].as_str())
}

/// Without the paths that tell who changed what inside an added entry.
fn annotated(object: &Value) -> BTreeSet<String> {
    let paths: Vec<_> = annotation(object).fields.into_iter().map(|blame| blame.path).collect();
    paths
        .iter()
        .filter(|path| !paths.iter().any(|entry| path.starts_with(&format!("{entry}."))))
        .cloned()
        .collect()
}

fn list<'v>(object: &'v mut Value, path: &str) -> &'v mut Vec<Value> {
    object.pointer_mut(&format!("{POD}{path}")).unwrap().as_array_mut().unwrap()
}

/// One thing that a person might do, which may well undo an earlier one.
fn edit(random: &mut Rng, object: &mut Value) {
    let (choice, number, place) = (random.u8(..7), random.u8(..3), random.usize(..8));
    let toggle =
        |entries: &mut Vec<Value>, entry: Value| match entries.iter().position(|known| *known == entry) {
            Some(position) => drop(entries.remove(position)),
            None => entries.insert(place.min(entries.len()), entry),
        };
    let labels = object["metadata"]["labels"].as_object_mut().unwrap();
    match choice {
        0 => toggle(
            list(object, "/tolerations"),
            json!({"key": format!("extra-{number}"), "effect": "NoSchedule"}),
        ),
        1 => toggle(
            list(object, "/containers/0/env"),
            json!({"name": format!("EXTRA_{number}"), "value": "1"}),
        ),
        2 => object["spec"]["replicas"] = (3 + number).into(),
        3 => list(object, "/containers")[0]["image"] = format!("web:{}", number + 1).into(),
        4 => labels.extend((0..20 * number).map(|index| (format!("extra-{index}"), "x".into()))),
        5 => labels.retain(|key, _| key == "app" || key.len() % 2 == usize::from(number)),
        _ => object["metadata"]["annotations"] = json!({KEY: r#"{"paths":["forged"]}"#}),
    }
}

fn fresh_comparison(git: &Value, live: &Value) -> BTreeSet<String> {
    let (texts, mut paths) = ([git, live].map(Value::to_string), BTreeSet::new());
    let [git, live] = [0, 1].map(|side| Json::parse(&texts[side]).unwrap());
    Compare::new(KindSchema::new("apps", "v1", "Deployment", None), &git, &live).run(&mut |path, _| {
        paths.insert(path.text(Naming::Index));
        Next::Continue
    });
    paths
}

#[test]
fn after_any_writes_the_annotation_and_a_scan_agree_with_a_fresh_comparison() {
    let (snapshot, git, mut most) = (snapshot(&config(""), GIT).unwrap(), value(GIT).unwrap(), 0);
    for seed in 0..60 {
        let (mut random, mut live) = (Rng::with_seed(seed), git.clone());
        for step in 0..20 {
            let mut new = live.clone();
            (0..random.u8(1..3)).for_each(|_| edit(&mut random, &mut new));
            live = admit(&snapshot, "dev", &live, new);
            let expected = fresh_comparison(&git, &live);
            let scanned: BTreeSet<_> =
                scan(&snapshot, &live).drift.into_iter().map(|field| field.finding.path).collect();
            assert_eq!(
                (&annotated(&live), &scanned),
                (&expected, &expected),
                "seed {seed}, step {step}: {live}"
            );
            most = most.max(expected.len());
        }
        assert_eq!(admit(&snapshot, "dev", &live, git.clone()), git, "seed {seed}");
    }
    assert!(most > 40, "no sequence came past the 32 paths of the short list");
}

#[test]
fn an_insertion_moves_no_blame() {
    let (snapshot, git) = (snapshot(&config(""), GIT).unwrap(), value(GIT).unwrap());
    let with = |user, old: &Value, key| {
        let mut new = old.clone();
        list(&mut new, "/tolerations").insert(1, json!({"key": key}));
        admit(&snapshot, user, old, new)
    };
    let live = with("system:serviceaccount:tools:bot", &with("dev", &git, "mine"), "the-bots");
    let drift = scan(&snapshot, &live).drift;
    let found: Vec<_> = drift
        .iter()
        .map(|field| (field.finding.live.as_deref(), field.edit.as_ref().map(|edit| &*edit.by)))
        .collect();
    assert_eq!(found, [(Some(r#"{"key":"mine"}"#), Some("dev"))]);
}

#[test]
fn a_default_that_an_edit_caused_outlasts_the_edit() {
    let policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {}}}";
    let container = |image, policy| json!({"template": {"spec": {"containers": [{"name": "app", "image": image, "imagePullPolicy": policy}]}}});
    let pod = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: app, image: 'web:1'}]}}}}";
    let types = json!(["Ingress", "Egress"]);
    for (git, specs, left) in [
        (
            pod,
            [
                container("web:1", "IfNotPresent"),
                container("web:latest", "Always"),
                container("web:1", "Always"),
            ],
            "imagePullPolicy",
        ),
        (
            policy,
            [
                json!({"policyTypes": ["Ingress"]}),
                json!({"policyTypes": types, "egress": [{}]}),
                json!({"policyTypes": types}),
            ],
            "policyTypes",
        ),
    ] {
        let snapshot = snapshot(&config(""), git).unwrap();
        let objects = specs.map(|spec| {
            let mut object = value(git).unwrap();
            json_patch::merge(&mut object["spec"], &spec);
            object
        });
        let undone = objects.iter().cloned().reduce(|old, new| admit(&snapshot, "dev", &old, new)).unwrap();
        let scanned: BTreeSet<_> =
            scan(&snapshot, &undone).drift.into_iter().map(|field| field.finding.path).collect();
        assert!(!scanned.is_empty() && scanned.iter().all(|path| path.contains(left)), "{scanned:?}");
        assert_eq!(annotated(&undone), scanned);
        assert_eq!(admit(&snapshot, "dev", &undone, objects[0].clone()), objects[0]);
    }
}
