//! What `scripts/fuzz` runs. Each target takes any text, and panics if something breaks on it.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::admission::{Gate, Journal, Unanswered, Webhook};
use crate::config::Config;
use crate::declared::release::Revision;
use crate::declared::unmanaged::{self, Creation};
use crate::declared::{OwnerSource, Owners, Snapshot, annotation};
use crate::fetch::Cache;
use crate::fixture;
use crate::ignore::import::import;
use crate::ignore::{Filter, JqSteps, Pointer, fix};
use crate::json::{Json, Object, Path, Step};
use crate::kubernetes::ObjectRef;
use crate::kubernetes::review::Request;
use crate::kubernetes::units::{duration, quantity};
use crate::sync::{Store, read_config, supervise};
use crate::telemetry::Metrics;

const WEB: &str = include_str!("../examples/manifests/web.yaml");

pub type Target = fn(&str);

pub const TARGETS: [(&str, Target); 10] = [
    ("pointers", pointers),
    ("units", units),
    ("managed-fields", managed_fields),
    ("annotation", annotation),
    ("imported-rules", imported_rules),
    ("jq", jq),
    ("comparison", comparison),
    ("review", review),
    ("owner", owner),
    ("release", release),
];

static CONFIG: LazyLock<Arc<Config>> = LazyLock::new(|| {
    fixture::config("appliers: [argocd, flux]\nignoreDifferences: [{managedFieldsManagers: [tuner]}]")
});
static SNAPSHOT: LazyLock<Snapshot> = LazyLock::new(|| fixture::snapshot(&CONFIG, WEB).unwrap());
static DRIFTED: LazyLock<Value> = LazyLock::new(|| {
    fixture::value(&WEB.replace("1.4.0", "2").replace("MODE", "X").replace("8080}", "1}")).unwrap()
});

fn pointers(text: &str) {
    let Ok(pointer) = Pointer::parse(text) else { return };
    let tree = SNAPSHOT.kinds[0].entries[0].object.tree();
    assert!(pointer.select(&tree).iter().all(|path| path.len() == pointer.segments.len()));
    fix(&pointer, &tree);
    // Any key can be spelled, and reads back as itself.
    if let Ok(spelled) = Pointer::parse(&Pointer::spell(["data", text])) {
        assert!(spelled.covers(&[Step::Key("data"), Step::Key(text)]));
    }
}

fn units(text: &str) {
    for parse in [quantity, duration] {
        if let (Some(value), false) = (parse(text), text.starts_with(['+', '-'])) {
            assert!(value >= 0 && parse(&format!("-{text}")) == Some(-value));
        }
    }
}

fn managed_fields(text: &str) {
    let Ok(fields) = serde_json::from_str::<Value>(text) else { return };
    let mut live = DRIFTED.clone();
    live["metadata"]["managedFields"] =
        json!([{"manager": "kubectl-edit", "operation": "Apply", "fieldsV1": fields}, fields]);
    // No record of who wrote it makes a changed image right for a person.
    assert!(!fixture::offences(&SNAPSHOT, &fixture::review("dev", None, Some(&live))).is_empty());
    fixture::scan(&SNAPSHOT, &live);
}

fn annotation(text: &str) {
    let mut live = DRIFTED.clone();
    live["metadata"]["annotations"] = json!({annotation::KEY: text, unmanaged::KEY: text});
    assert!(fixture::offences(&SNAPSHOT, &fixture::review("dev", Some(&live), Some(&live))).is_empty());
    assert!(fixture::scan(&SNAPSHOT, &live).total > 0);
    let read = annotation::Annotation::read(Some(text));
    let again = annotation::Annotation::read(read.clone().into_text(usize::MAX).as_deref());
    assert!(again.truncated || again.fields.len() == read.fields.len());
    // A source lists this object, so neither the review nor the scan has read the unmanaged annotation.
    let live = live.to_string();
    let object = Object::parse(&live).unwrap();
    if let Some(creation) = Creation::on(ObjectRef::of(&object), &object) {
        assert_eq!(serde_json::from_str(&creation.to_text().unwrap()).ok(), Some(creation));
    }
}

fn imported_rules(text: &str) {
    let Ok(set) = import(text, &"rules.yaml".into()) else { return };
    let (object, live) =
        (SNAPSHOT.declaration(&SNAPSHOT.kinds[0], &SNAPSHOT.kinds[0].entries[0]), DRIFTED.to_string());
    let (git, live) = (object.tree(), Json::parse(&live).unwrap());
    let (filter, path) = (
        Filter::new(set.rules.iter(), object.object, &git, &live, JqSteps::All),
        Path(vec![Step::Key("spec"), Step::Key("replicas")]),
    );
    filter.by_path(&path);
    set.rules.iter().for_each(|rule| drop(filter.near_miss(rule, &path, &[])));
}

fn jq(text: &str) {
    fixture::select_within_stem(text, &SNAPSHOT.kinds[0].entries[0].object.tree());
}

/// Three YAML documents: the body of an object in git, in the cluster, and in a request.
fn comparison(text: &str) {
    for (api_version, kind) in [("apps/v1", "Deployment"), ("example.com/v1", "Custom")] {
        let object = |body| {
            Some(
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": fixture::value(body).ok()?}),
            )
        };
        let Some([git, old, new]) = text
            .split("\n---\n")
            .map(object)
            .collect::<Option<Vec<_>>>()
            .and_then(|parts| <[_; 3]>::try_from(parts).ok())
        else {
            return;
        };
        let Ok(snapshot) = fixture::snapshot(&CONFIG, &git.to_string()) else { return };
        let offences = |old, new| fixture::offences(&snapshot, &fixture::review("dev", old, Some(new)));
        assert_eq!(offences(Some(&old), &old), [""; 0], "a write that changes nothing");
        assert_eq!(offences(Some(&old), &git), [""; 0], "a move back to git");
        offences(Some(&old), &new);
        fixture::scan(&snapshot, &new);
    }
}

fn review(body: &str) {
    static GATES: LazyLock<(tokio::runtime::Runtime, [Gate; 2], tempfile::TempDir)> = LazyLock::new(|| {
        let (runtime, folder) = (tokio::runtime::Runtime::new().unwrap(), tempfile::tempdir().unwrap());
        let gates = ["reject", "annotate"].map(|mode| {
            let (file, manifests) = (folder.path().join(mode), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/manifests"));
            let rule = json!({"jqPathExpressions": [".spec.template.spec.containers[] | select(.name == \"proxy\")"], "managedFieldsManagers": ["tuner"]});
            let config = json!({"mode": mode, "appliers": ["argocd", "flux"], "ignoreDifferences": [rule], "sources": [{"name": "main", "path": manifests, "namespace": "shop"}]});
            std::fs::write(&file, config.to_string()).unwrap();
            let (store, metrics) = (Arc::new(Store::new(read_config(Some(&file)).unwrap(), false)), Arc::new(Metrics::new().unwrap()));
            runtime.spawn(supervise(store.clone(), None, Cache::new(Some(folder.path().into())), metrics.clone()));
            while !store.is_ready() {
                std::thread::sleep(Duration::from_millis(10));
            }
            Gate::new(store, Arc::new(crate::cluster::OwnerCache::new(false)), None, Journal::new(metrics, None))
        });
        (runtime, gates, folder)
    });
    for gate in &GATES.1 {
        match GATES.0.block_on(gate.review(
            Webhook::Mutate,
            body.to_owned().into(),
            Duration::from_millis(20),
        )) {
            Ok(response) => {
                let response: Value = serde_json::from_slice(&response).unwrap();
                assert!(response["response"]["allowed"].is_boolean());
                serde_json::from_str::<IgnoredAny>(body).expect("only JSON is answered");
            }
            Err(error) => assert!(matches!(error, Unanswered::Malformed(_))),
        }
    }
    // Whether the objects are read at once or skimmed first changes no verdict.
    let [read, skimmed] = [true, false].map(|needs_trees| {
        let request = Request::parse(body, &|_| needs_trees).ok()?;
        let verdict = fixture::judge(&fixture::context(&SNAPSHOT), &request).ok()?;
        Some(fixture::offences_in(verdict))
    });
    assert!(read.is_none() || read == skimmed, "{read:?} {skimmed:?}");
}

/// The same text as each kind of owner, and as their settings.
fn owner(text: &str) {
    let mut owners = Owners::default();
    for source in OwnerSource::all(&CONFIG.appliers) {
        let Ok(owner) = source.read(text, &CONFIG.appliers, &owners, jiff::Timestamp::now()) else { return };
        owners.insert(&source, owner);
    }
    for applied in owners.applied(&CONFIG.appliers) {
        assert!(applied.provenance().to_string().lines().count() <= 1);
    }
    crate::lint::lint(&SNAPSHOT, &owners, &[]);
}

/// The text as a record's JSON, and as the manifest in one. Each object must be found again by its name.
fn release(text: &str) {
    for json in [text.to_owned(), json!({"name": "web", "manifest": text}).to_string()] {
        let (record, object) = fixture::record(1, "deployed", &json);
        let Ok(revision) = Revision::read(&record, &Object::parse(&object).unwrap()) else { continue };
        assert!(revision.objects().all(|object| revision.find(object.id()).is_some()));
    }
}

/// The seeds, which include every input that has ever failed.
#[test]
fn seeds_pass() {
    for (name, target) in TARGETS {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").join(name);
        let seeds: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!seeds.is_empty(), "{name}");
        seeds.iter().for_each(|seed| target(&std::fs::read_to_string(seed).unwrap()));
    }
}
