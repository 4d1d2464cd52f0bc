use std::sync::Arc;

use serde_json::{Value, json};

use super::admit;
use crate::admission::Decision;
use crate::declared::unmanaged::{HandMade, KEY, may_be_hand_made};
use crate::declared::{Snapshot, Source};
use crate::fixture::{config, context, review, snapshot};
use crate::json::Object;
use crate::kubernetes::review::Request;
use crate::kubernetes::{LiveObject, ObjectRef};

const GIT: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: declared}}";
const OPERATOR: &str = "system:serviceaccount:shop:operator";

fn mine() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mine", "namespace": "shop"}})
}

fn create(snapshot: &Snapshot, user: &str, object: &Value) -> Decision {
    let body = review(user, None, Some(object)).to_string();
    Decision::new(&context(snapshot), &Request::parse(&body, &|_| false).unwrap()).unwrap()
}

fn created(snapshot: &Snapshot, user: &str, mut object: Value) -> Value {
    let patch: json_patch::Patch =
        serde_json::from_slice(&create(snapshot, user, &object).patch.unwrap()).unwrap();
    json_patch::patch(&mut object, &patch).unwrap();
    object
}

fn hand_made(object: &Value) -> Option<HandMade> {
    let text = object.to_string();
    let live = LiveObject::owned(Object::parse(&text).unwrap());
    let made = HandMade::of(ObjectRef::of(&live), &live);
    assert!(made.is_none() || may_be_hand_made(&text), "{text}");
    made
}

#[test]
fn only_its_own_mode_rejects_it() {
    for (settings, action) in [
        ("", "annotate"),
        ("mode: reject", "annotate"),
        ("mode: audit", "audit"),
        ("modeOverrides: [{requesters: people, mode: reject}]", "annotate"),
        ("modeOverrides: [{namespaces: [shop], mode: audit}]", "audit"),
        ("modeOverrides: [{sources: [main], mode: audit}]", "annotate"),
        ("mode: audit\nmodeOverrides: [{kinds: [ConfigMap], mode: reject}]", "annotate"),
        ("unmanaged: {mode: reject}", "reject"),
        ("unmanaged: {mode: reject}\nmode: audit", "reject"),
        ("unmanaged: {mode: reject}\nmodeOverrides: [{users: [dev], mode: annotate}]", "annotate"),
        ("unmanaged: {mode: reject, enabled: false}", "allow"),
        ("unmanaged: {mode: reject, ignore: [{group: '', namespace: '', name: 'm*'}]}", "allow"),
        ("unmanaged: {mode: reject, ignore: [{group: apps, name: mine}]}", "reject"),
        ("unmanaged: {mode: reject}\ntrusted: {users: [dev]}", "allow"),
        ("unmanaged: {mode: reject}\nappliers: [{use: kubectl, users: [dev], namespaces: [shop]}]", "allow"),
        ("unmanaged: {mode: reject}\nappliers: [{use: kubectl, users: [dev], namespaces: [till]}]", "reject"),
    ] {
        let decision = create(&snapshot(&config(settings), GIT).unwrap(), "dev", &mine());
        assert_eq!(
            (decision.action.name(), decision.patch.is_some()),
            (action, action == "annotate"),
            "{settings}"
        );
    }
}

#[test]
fn it_is_not_refused_while_a_source_may_declare_it() {
    let config = config("unmanaged: {mode: reject}");
    let loaded = snapshot(&config, GIT).unwrap();
    let sources = vec![loaded.sources[0].clone(), Arc::new(Source::not_loaded(config.sources[0].clone()))];
    let decision = create(&Snapshot::new(config, sources, None), "dev", &mine());
    assert_eq!(decision.action.name(), "annotate");
    assert_eq!(decision.unmanaged().unwrap().doubt.as_deref(), Some("source main has not loaded whole"));
}

#[test]
fn no_sequence_of_edits_changes_who_made_it() {
    let snapshot = snapshot(&config(""), GIT).unwrap();
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (maker, mut object) = (format!("dev \"{seed}\"\n\u{e9}"), mine());
        if random.bool() {
            object["metadata"]["annotations"] =
                created(&snapshot, "other", mine())["metadata"]["annotations"].take();
        }
        object = created(&snapshot, &maker, object);
        for _ in 0..6 {
            let mut new = object.clone();
            new["metadata"]["annotations"] = match random.u8(..5) {
                0 => Value::Null,
                1 => json!({"a": "b"}),
                2 => json!({KEY: "{"}),
                3 => created(&snapshot, "other", mine())["metadata"]["annotations"].take(),
                _ => object["metadata"]["annotations"].clone(),
            };
            let user = random.choice(["dev", OPERATOR, "system:kube-controller-manager"]).unwrap();
            object = admit(&snapshot, user, &object, new);
            assert_eq!(hand_made(&object).unwrap().edit.unwrap().by, maker, "seed {seed}");
        }
    }
}

/// The API server sends us a write to the annotation only if that begins as ours does.
#[test]
fn a_copy_of_the_annotation_and_one_that_is_spelled_otherwise_count_for_nothing() {
    let made = created(&snapshot(&config(""), GIT).unwrap(), "dev", mine());
    let text = made["metadata"]["annotations"][KEY].as_str().unwrap();
    for (name, text) in
        [("other", text.to_owned()), ("mine", format!(" {text}")), ("mine", text.replace("Map", r"\u004dap"))]
    {
        let metadata = json!({"name": name, "namespace": "shop", "annotations": {KEY: text}});
        assert!(
            hand_made(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).is_none(),
            "{text}"
        );
    }
}

#[test]
fn field_managers_tell_who_made_it() {
    let [spec, status, labels] =
        [json!({"f:spec": {}}), json!({"f:status": {}}), json!({"f:metadata": {"f:labels": {}}})];
    let finalizers = json!({"f:metadata": {"f:finalizers": {}}});
    // Each entry has its manager, how many seconds after the creation it last wrote, and its fields.
    let cases = [
        (vec![("kubectl-create", 0, &spec)], true),
        (vec![("Mozilla", 0, &spec)], true),
        (vec![("flux", 0, &spec), ("kustomize-controller", 0, &finalizers)], true),
        (vec![("kubectl-client-side-apply", 9, &spec), ("argocd-application-controller", 0, &status)], true),
        (vec![("kubectl-create", 0, &spec), ("kube-controller-manager", 0, &spec)], true),
        (
            vec![
                ("kubectl-client-side-apply", 9, &spec),
                ("operator", 5, &labels),
                ("kubectl-edit", 7, &spec),
            ],
            true,
        ),
        (vec![("kubectl-client-side-apply", 9, &spec), ("operator", 0, &labels)], false),
        (vec![("kubectl-client-side-apply", 5, &spec), ("operator", 9, &spec)], false),
        (vec![("kubectl-create", 0, &spec), ("argocd-controller", 9, &labels)], false),
        (vec![("kubectl-patch", 0, &spec), ("kubectl-label", 0, &labels)], false),
        (vec![("helm", 0, &spec)], false),
        (vec![("operator", 0, &spec)], false),
        (vec![], false),
    ];
    for (entries, is_hand_made) in cases {
        let time = |seconds| format!("2026-03-02T09:15:0{seconds}Z");
        let entry = |(manager, seconds, fields): &(&str, u8, &Value)| json!({"manager": manager, "operation": "Update", "time": time(*seconds), "fieldsV1": fields});
        let mut object = mine();
        object["metadata"]["creationTimestamp"] = time(0).into();
        object["metadata"]["managedFields"] = entries.iter().map(entry).collect();
        assert_eq!(hand_made(&object).is_some(), is_hand_made, "{entries:?}");
        object["metadata"]["ownerReferences"] = json!([{"kind": "Pool", "controller": true}]);
        assert!(hand_made(&object).is_none(), "{entries:?}");
    }
}
