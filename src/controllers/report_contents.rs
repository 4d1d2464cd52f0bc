//! What the policy reports say. They name paths and people, and no value of any object.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cluster::Regarding;
use crate::hash::digest;
use crate::kubernetes::split_api_version;
use crate::scan::{ScanResult, Unmanaged};
use crate::text::{short_line, shorten};

/// With the limits on its texts, this keeps a report well within the 1.5 MiB that etcd takes.
const MAX_RESULTS: usize = 200;
/// Further namespaces share the cluster's report.
const MAX_REPORTS: usize = 500;
const MAX_MESSAGE: usize = 1024;
const MAX_PROPERTY: usize = 256;
const MAX_PATHS: usize = 10;
pub const SOURCE: &str = "driftgate";

/// By namespace. The cluster's own report has the empty one.
#[derive(Default)]
pub struct Findings(pub BTreeMap<String, Contents>);

#[derive(Default)]
pub struct Contents {
    /// The first by rank and name, so that a report that is cut short is the same after each scan.
    results: BTreeMap<(Rank, [String; 4]), Value>,
    failed: usize,
    warned: usize,
}

/// In the order in which results are kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Drift,
    /// It controls access or deployment.
    UnmanagedFirst,
    Unmanaged,
}

impl Findings {
    /// `state` is `drifted` or `missing`.
    pub fn add(&mut self, regarding: &Regarding, state: &str, result: &ScanResult) {
        self.insert(regarding, Rank::Drift, describe(regarding, state, result));
    }

    pub fn add_unmanaged(&mut self, object: &Unmanaged) {
        let regarding = Regarding::new(&object.name(), &object.uid);
        let rank = if object.comes_first() { Rank::UnmanagedFirst } else { Rank::Unmanaged };
        self.insert(&regarding, rank, describe_unmanaged(&regarding, object));
    }

    fn insert(&mut self, regarding: &Regarding, rank: Rank, result: Value) {
        let Regarding { api_version, kind, namespace, name, .. } = regarding;
        let has_room = self.0.len() < MAX_REPORTS || self.0.contains_key(namespace);
        let contents = self.0.entry(if has_room { namespace.clone() } else { String::new() }).or_default();
        let key = (rank, [namespace, kind, name, api_version].map(Clone::clone));
        let failed = usize::from(rank == Rank::Drift);
        contents.absorb(Contents { results: [(key, result)].into(), failed, warned: 1 - failed });
    }
}

impl Contents {
    pub fn absorb(&mut self, other: Self) {
        self.failed += other.failed;
        self.warned += other.warned;
        self.results.extend(other.results);
        while self.results.len() > MAX_RESULTS {
            self.results.pop_last();
        }
    }

    /// The report's `summary` and `results`. A result that `existing` already has keeps its time.
    pub fn fields(&self, existing: Option<&Value>, now: Timestamp) -> Value {
        let mut times = BTreeMap::new();
        for mut result in
            existing.and_then(|report| report["results"].as_array()).into_iter().flatten().cloned()
        {
            let time = result.as_object_mut().and_then(|members| members.remove("timestamp"));
            times.extend(time.map(|time| (result.to_string(), time)));
        }
        let results = self.results.values().cloned().map(|mut result| {
            let time = times.remove(&result.to_string());
            result["timestamp"] = time.unwrap_or_else(|| json!({"seconds": now.as_second(), "nanos": 0}));
            result
        });
        json!({
            "summary": {"pass": 0, "fail": self.failed, "warn": self.warned, "error": 0, "skip": 0},
            "results": results.collect::<Vec<_>>(),
        })
    }
}

/// The revision is left out, or every commit would rewrite every report.
fn describe(
    regarding: &Regarding,
    state: &str,
    ScanResult { provenance, scanned, remark, .. }: &ScanResult,
) -> Value {
    let paths: Vec<_> =
        scanned.drift.iter().take(MAX_PATHS).map(|field| field.finding.path.as_str()).collect();
    let declarer = provenance.declarer();
    let message = match (paths.join(", "), scanned.total - paths.len()) {
        _ if state == "missing" => format!("Declared in {declarer}, but not in the cluster"),
        _ if let Some(remark) = remark => format!("Differs from {declarer}: {remark}"),
        (paths, 0) => format!("Differs from {declarer}: {paths}"),
        (paths, more) => format!("Differs from {declarer}: {paths} and {more} more"),
    };
    let edit = scanned.drift.iter().filter_map(|field| field.edit.as_ref()).max_by_key(|edit| edit.time);
    let location = provenance.applied.as_ref().and_then(|applied| applied.locations.first());
    let file = provenance.place.as_ref().map(|place| place.file.to_string());
    let properties = [
        ("declaredIn", Some(provenance.source.clone())),
        ("repository", location.and_then(|location| location.repository.clone())),
        ("path", file.or_else(|| location?.path.clone())),
        ("editedBy", edit.map(|edit| edit.by.clone())),
        ("editedAt", edit.map(|edit| edit.time.to_string())),
        ("reason", edit.and_then(|edit| edit.why.clone())),
    ];
    result(regarding, Outcome { rule: state, result: "fail", severity: "medium" }, message, texts(properties))
}

fn describe_unmanaged(regarding: &Regarding, object: &Unmanaged) -> Value {
    let edit = object.edit.as_deref();
    let properties = [
        ("createdBy", edit.map(|edit| edit.by.clone())),
        ("createdAt", edit.map(|edit| edit.time).or(object.created).map(|time| time.to_string())),
        ("reason", edit.and_then(|edit| edit.why.clone())),
    ];
    let severity = if object.comes_first() { "high" } else { "low" };
    let message = format!("Not declared in git: {}", object.description());
    result(regarding, Outcome { rule: "unmanaged", result: "warn", severity }, message, texts(properties))
}

struct Outcome<'o> {
    rule: &'o str,
    result: &'static str,
    severity: &'static str,
}

fn result(
    regarding: &Regarding,
    outcome: Outcome<'_>,
    message: String,
    mut properties: BTreeMap<&'static str, String>,
) -> Value {
    let Regarding { api_version, kind, namespace, name, uid } = regarding;
    let (group, _) = split_api_version(api_version);
    // Without it, Policy Reporter tells results apart by uid and name, and a missing object has no uid.
    properties.insert("resultID", digest([[outcome.rule, group, kind, namespace, name].join("/")]));
    let resource =
        [("apiVersion", api_version), ("kind", kind), ("namespace", namespace), ("name", name), ("uid", uid)];
    json!({
        "source": SOURCE, "policy": "matches-git", "rule": outcome.rule, "category": "GitOps drift",
        "result": outcome.result, "severity": outcome.severity, "scored": true,
        "message": shorten(message, MAX_MESSAGE),
        "resources": [texts(resource.map(|(key, value)| (key, Some(value.clone()))))],
        "properties": properties,
    })
}

fn texts<const N: usize>(members: [(&'static str, Option<String>); N]) -> BTreeMap<&'static str, String> {
    let given =
        members.into_iter().filter_map(|(key, value)| Some((key, value.filter(|text| !text.is_empty())?)));
    given.map(|(key, value)| (key, short_line(&value, MAX_PROPERTY))).collect()
}
