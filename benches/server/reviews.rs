//! What one review costs.

use serde_json::{Value, json};

use crate::load::{Protocol, Work, compare, compare_over, serve};
use crate::loading::deployments;
use crate::support::{Cluster, MockWebhook, Project, Server, eventually, review};
use crate::{WEB, floor};

const REQUESTS: usize = 20_000;

/// Reviews as a real API server sends them for kubectl commands.
pub struct Recorded {
    undeclared: String,
    allowed: String,
    drifting: String,
}

impl Recorded {
    pub fn new() -> Self {
        let (cluster, project) = (Cluster::start(), Project::new("", &[]));
        let recorder = MockWebhook::start(&project, |_| json!([]));
        cluster.apply("dev", WEB).ok();
        cluster.apply("dev", &WEB.replace("name: web", "name: api")).ok();
        cluster.register("record", &recorder.url, &project, &["deployments"]);
        let record = |command| record(&cluster, &recorder, command);
        Self {
            undeclared: record("annotate --overwrite deploy/api example.com/note=hello"),
            allowed: record("rollout restart deploy/web"),
            drifting: record("set image deploy/web app=shop/web:hotfix"),
        }
    }
}

/// The review that the API server sends for this command of a person's.
pub fn record(cluster: &Cluster, recorder: &MockWebhook, command: &str) -> String {
    recorder.received.lock().unwrap().clear();
    eventually("a review is recorded", || {
        cluster.kubectl("dev", command).ok();
        !recorder.received.lock().unwrap().is_empty()
    });
    recorder.received.lock().unwrap().remove(0)
}

pub fn work<'a>(name: &'a str, server: &'a Server, review: &'a str, verdict: &'a str) -> Work<'a> {
    Work { name, server, review, verdict: Some(verdict), requests: REQUESTS }
}

pub fn against_floor(recorded: &Recorded) {
    against_floor_over(Protocol::Http1, recorded);
}

pub fn over_http2(recorded: &Recorded) {
    against_floor_over(Protocol::Http2, recorded);
}

fn against_floor_over(protocol: Protocol, recorded: &Recorded) {
    let projects = ["mode: reject", "mode: annotate"].map(|mode| Project::new(mode, &[("web.yaml", WEB)]));
    let (floor, rejecting, annotating) =
        (floor::start(&projects[0]), serve(&projects[0]), serve(&projects[1]));
    compare_over(
        protocol,
        &[
            Work { verdict: None, ..work("Floor", &floor, &recorded.allowed, "") },
            work("Undeclared", &rejecting, &recorded.undeclared, "undeclared"),
            work("Declared, allowed", &rejecting, &recorded.allowed, "allowed"),
            work("Rejected", &rejecting, &recorded.drifting, "rejected"),
            work("Annotated", &annotating, &recorded.drifting, "annotated"),
        ],
    );
}

pub fn scaling(recorded: &Recorded) {
    let with_objects =
        |count: usize| Project::new("", &[("web.yaml", WEB), ("others.yaml", &deployments(1..count, 0))]);
    let rule = |number: usize| match (number % 20, number % 2) {
        (10, _) => {
            json!({"kind": "Deployment", "jqPathExpressions": [format!(".spec.template.spec.containers[].env[] | select(.name == \"V{number}\")")]})
        }
        (0, _) => {
            json!({"group": "apps", "kind": "Deployment", "jsonPointers": [format!("/metadata/annotations/note-{number}")]})
        }
        (_, 0) => {
            json!({"group": "*.example.com", "kind": format!("Kind{number}"), "jsonPointers": ["/spec/size"]})
        }
        _ => {
            json!({"kind": format!("Kind{number}"), "jqPathExpressions": [".spec.items[] | select(.name == \"a\")"]})
        }
    };
    let rules: Value = (0..200).map(rule).collect();
    let projects = [50, 50_000, 50, 50].map(with_objects);
    projects[2].configure(&format!("ignoreDifferences: {rules}"));
    let jq = json!({"kind": "Deployment", "jqPathExpressions": [".spec.template.spec.containers[] | select(.name == \"proxy\") | .image"]});
    projects[3].configure(&format!("ignoreDifferences: [{jq}]"));
    let [few, many, ruled, with_jq] = projects.each_ref().map(serve);
    for (review, verdict) in [(&recorded.allowed, "allowed"), (&recorded.drifting, "annotated")] {
        let name = |what: &str| format!("{what}, {verdict}");
        compare(&[
            work(&name("50 objects, no rules"), &few, review, verdict),
            work(&name("50,000 objects"), &many, review, verdict),
            work(&name("200 rules, 20 for this kind"), &ruled, review, verdict),
            work(&name("One jq rule for this field"), &with_jq, review, verdict),
        ]);
    }
}

/// `many` declares [`WEB`] among much else, and logs as JSON.
pub fn against_one_object(recorded: &Recorded, many: &Server) {
    let project = Project::new("", &[("web.yaml", WEB)]);
    let one = project.serve();
    for (review, verdict) in [(&recorded.allowed, "allowed"), (&recorded.drifting, "annotated")] {
        let names = ["One object", "All those objects"].map(|what| format!("{what}, {verdict}"));
        compare(&[work(&names[0], &one, review, verdict), work(&names[1], many, review, verdict)]);
    }
}

/// Each shape at two sizes, with a write that reverses its order and changes one value.
pub fn growth() {
    type Shape = fn(Vec<usize>) -> Value;
    let shapes: [(&str, Shape); 3] = [
        ("map keys", |numbers| {
            Value::Object(numbers.iter().map(|it| (format!("key-{it}"), json!("value"))).collect())
        }),
        ("keyed entries", |numbers| {
            numbers.iter().map(|it| json!({"name": format!("entry-{it}"), "value": "x"})).collect()
        }),
        ("unkeyed entries", |numbers| {
            numbers.iter().map(|it| json!({"host": format!("host-{it}"), "port": 80})).collect()
        }),
    ];
    for (shape, make) in shapes {
        let sizes = [1_000, 10_000].map(|size| {
            let object = |numbers| json!({"apiVersion": "example.com/v1", "kind": "Large", "metadata": {"name": "a"}, "spec": {"items": make(numbers)}});
            let (git, changed) = (object((0..size).collect()).to_string(), object((1..=size).rev().collect()).to_string());
            let project = Project::new("", &[("large.json", &git)]);
            (format!("{size} {shape}"), serve(&project), review::update(&git, &changed).to_string(), 1_000_000 / size, project)
        });
        compare(&sizes.each_ref().map(|(name, server, review, requests, _)| Work {
            requests: *requests,
            ..work(name, server, review, "annotated")
        }));
    }
}
