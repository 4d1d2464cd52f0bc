//! Configs, snapshots and requests made from text, for unit tests and fuzzing.

use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::admission::Decision;
use crate::config::{Config, SourceConfig};
use crate::declared::baseline::{Observed, Resolution, World, resolve};
use crate::declared::release::{Driver, Record};
use crate::declared::{Owners, Snapshot, Source};
use crate::ignore::{Jq, JqSteps, Segment};
use crate::json::{Item, Json, Object, Step};
use crate::kubernetes::review::Request;
use crate::kubernetes::{Autoscalers, LiveObject, ObjectRef};
use crate::render::Manifests;
use crate::sync::read_config;
use crate::text::Problem;
use crate::verdict::scan::{Scanned, Scanner};
use crate::verdict::{Context, NoVerdict, Offence, Verdict};
use crate::yaml;

pub fn load(text: &str) -> Result<Config, Problem> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("config.yaml"), text).unwrap();
    read_config(Some(&folder.path().join("config.yaml")))
}

/// One source, for namespace `shop`.
pub fn config(settings: &str) -> Arc<Config> {
    load(&format!("{settings}\nsources: [{{name: main, path: ., namespace: shop}}]")).unwrap().into()
}

pub fn source(config: &Arc<SourceConfig>, text: &str) -> Result<Source, Problem> {
    let (file, mut manifests) = ("git.yaml".into(), Manifests::default());
    yaml::documents(text, &file, |node| manifests.add(node, &file, &config.origin))?;
    Ok(Source::loaded(config.clone(), "3f2a91c", manifests.objects))
}

pub fn snapshot(config: &Arc<Config>, text: &str) -> Result<Snapshot, Problem> {
    Ok(Snapshot::new(config.clone(), vec![Arc::new(source(&config.sources[0], text)?)], None))
}

pub fn context(snapshot: &Snapshot) -> Context<'_> {
    static NONE: LazyLock<Owners> = LazyLock::new(Owners::default);
    Context {
        world: World { snapshot, owners: &NONE, now: jiff::Timestamp::now() },
        fetched: &[],
        may_fetch: false,
        may_read_owner: false,
        found_guarded: Some(false),
        staleness: &|_| None,
        jq_steps: JqSteps::All,
        can_patch: true,
    }
}

pub fn judge(context: &Context<'_>, request: &Request<'_>) -> Result<Option<Verdict>, NoVerdict> {
    Decision::new(context, request).map(|decision| decision.verdict)
}

pub fn value(text: &str) -> Result<Value, Problem> {
    Ok(serde_json::to_value(yaml::document(text, &"object.yaml".into())?).unwrap())
}

pub fn review(user: &str, old: Option<&Value>, new: Option<&Value>) -> Value {
    let object = new.or(old).unwrap();
    let (group, version) =
        crate::kubernetes::split_api_version(object["apiVersion"].as_str().unwrap_or_default());
    json!({"apiVersion": "admission.k8s.io/v1", "request": {
        "uid": "1",
        "kind": {"group": group, "version": version, "kind": object["kind"].as_str().unwrap_or_default()},
        "namespace": "shop",
        "operation": if old.is_none() { "CREATE" } else if new.is_none() { "DELETE" } else { "UPDATE" },
        "userInfo": {"username": user},
        "object": new,
        "oldObject": old,
    }})
}

/// A record of the Helm release `shop/web` that holds `json`, and its ConfigMap as text.
pub fn record(revision: u32, status: &str, json: &str) -> (Record, String) {
    let name = format!("sh.helm.release.v1.web.v{revision}");
    let metadata = json!({"name": name, "namespace": "shop", "labels": {"status": status}});
    let text = json!({"metadata": metadata, "data": {"release": BASE64_STANDARD.encode(json)}}).to_string();
    let record = Record::of(Driver::ConfigMap, &LiveObject::owned(Object::parse(&text).unwrap())).unwrap();
    (record, text)
}

/// The paths that a review is faulted for.
pub fn offences(snapshot: &Snapshot, review: &Value) -> Vec<String> {
    let body = review.to_string();
    let verdict = judge(&context(snapshot), &Request::parse(&body, &|_| false).unwrap()).unwrap();
    offences_in(verdict)
}

pub fn offences_in(verdict: Option<Verdict>) -> Vec<String> {
    match verdict.and_then(|verdict| verdict.drift).map(|drift| drift.offence) {
        None => Vec::new(),
        Some(Offence::Fields(fields)) => fields.findings.into_iter().map(|finding| finding.path).collect(),
        Some(Offence::Release(hand)) => vec![hand.operation.name().into()],
        Some(Offence::Created { .. }) => vec!["created".into()],
        Some(Offence::Deleted) => vec!["deleted".into()],
        Some(Offence::CascadeDeleted { parent, more }) => vec![format!("{parent} and {more} more")],
    }
}

/// How many paths the jq in `text` selects, after checking that its stem parts from none of them.
pub fn select_within_stem(text: &str, tree: &Json<'_>) -> usize {
    let Ok(jq) = Jq::compile(text) else { return 0 };
    let paths = jq.paths(tree, false).0;
    for path in &paths {
        let steps = path.iter().map(|segment| {
            if let Segment::Key(key) = segment { Step::Key(key) } else { Step::Item(Item::ANY) }
        });
        assert!(!jq.stem.parts_from(&steps.collect::<Vec<_>>()), "{text} selects {path:?}");
    }
    paths.len()
}

/// An explaining scan of `live`, which must be declared.
pub fn scan(snapshot: &Snapshot, live: &Value) -> Scanned {
    let text = live.to_string();
    let live = Object::parse(&text).unwrap();
    let live = LiveObject::new(&live);
    let id = ObjectRef::of(&live);
    let Resolution::Guarded(baselines) = resolve(context(snapshot).world, id, Observed::Object(&live)) else {
        panic!("not guarded: {text}")
    };
    let mut autoscalers = Autoscalers::default();
    autoscalers.extend(snapshot.scale_targets().cloned());
    let scanner =
        Scanner { config: &snapshot.config, autoscalers: &autoscalers, openapi: None, explain: true };
    scanner.scan(&baselines, &live).unwrap().1
}
