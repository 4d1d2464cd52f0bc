//! Reviews that real Argo CD and Flux controllers, and kubectl after them, had a real API server send.
//! The expected answers are model-labelled.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Project, assert_has};

#[derive(Deserialize)]
struct Case {
    why: String,
    allowed: bool,
    mentions: Vec<String>,
    review: Value,
}

fn check(way: &str) {
    let project = Project::new("", &[]);
    project.write("config.yaml", "{mode: reject, appliers: [argocd, flux]}");
    let (server, folder) =
        (project.serve(), PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/recorded").join(way));
    let files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() >= 10, "{files:?}");
    for file in files {
        let case: Case = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        for route in ["/mutate", "/validate"] {
            let response = server.post(route, &case.review);
            assert_eq!(response["allowed"], case.allowed, "{}: {} {response}", file.display(), case.why);
            assert!(response["patch"].is_null(), "{}: {response}", file.display());
            let mentions: Vec<_> = case.mentions.iter().map(String::as_str).collect();
            assert_has(response["status"]["message"].as_str().unwrap_or_default(), &mentions);
        }
    }
}

#[test]
fn argocd_client_side() {
    check("argocd-client-side");
}

#[test]
fn argocd_server_side() {
    check("argocd-server-side");
}

#[test]
fn argocd_replace() {
    check("argocd-replace");
}

#[test]
fn kustomize_controller() {
    check("kustomize-controller");
}

#[test]
fn helm_controller_client_side() {
    check("helm-controller-client-side");
}

#[test]
fn helm_controller_server_side() {
    check("helm-controller-server-side");
}
