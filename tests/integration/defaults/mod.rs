//! Holds what we believe about built-in kinds against what a real API server does with them.

mod flux;
mod manifests;
mod openapi;
mod probes;
mod report;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::{Cluster, Project, Server, eventually};

/// The checks share a cluster, so to each the objects of the others would be unmanaged.
const GUARD_SETTINGS: &str = "mode: reject\nscan: {enabled: false}\nunmanaged: {enabled: false}";

#[test]
fn nothing_that_the_api_server_does_to_an_object_is_drift() {
    let cluster = Cluster::start();
    let faults = [probes::faults, flux::faults, manifests::faults].map(|check| check(&cluster)).concat();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}

/// Sends the writes of every kind to `url` in place of any earlier webhook, failing closed.
/// `is_called` tells whether the creation of a Namespace `probe` has arrived there.
fn intercept_everything(cluster: &Cluster, url: &str, project: &Project, is_called: impl Fn() -> bool) {
    let authority = BASE64_STANDARD.encode(std::fs::read(project.path("tls/ca.crt")).unwrap());
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "000-everything"},
        "webhooks": [{
            "name": "test.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun",
            "clientConfig": {"url": url, "caBundle": authority}, "timeoutSeconds": 30,
            "matchConditions": [{"name": "by-the-test", "expression": "request.userInfo.username == 'dev'"}],
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]}],
        }],
    });
    cluster.admin(&["apply", "-f-"], &configuration.to_string()).ok();
    eventually("the API server calls the webhook", || {
        cluster.kubectl("dev", "create namespace probe --dry-run=server").code == 0 && is_called()
    });
}

fn guard_everything(cluster: &Cluster, project: &Project) -> Server {
    let server = cluster.serve(project);
    let is_called = || server.metric("reviews_total", &[]) > Some(0.0);
    intercept_everything(cluster, &server.url("/mutate"), project, is_called);
    server
}
