//! The check that the API server really calls us.

use std::net::TcpListener;

use serde_json::json;

use super::support::{HOTFIX, MUTATING, Release, ServiceProxy, VALIDATING, await_refusal};
use crate::support::{APPLIER, Server, WEB, assert_has, eventually};

const FAILED: &str = "the check that the API server calls driftgate failed; retrying";

fn await_reachable(server: &Server, value: f64) {
    eventually(&format!("reachable is {value}"), || server.metric("webhook_reachable", &[]) == Some(value));
}

#[test]
fn a_port_that_cannot_be_reached_is_reported_with_its_likely_cause() {
    let values = json!({"webhook": {"failurePolicy": "Ignore", "timeoutSeconds": 3}});
    let release = Release::install(&[("web.yaml", WEB)], values);
    // Like a firewall that drops packets, it never answers.
    let firewall = TcpListener::bind(release.service_address()).unwrap();
    let server = release.start_pod_aside("only").ready();
    let cause = ["Likely cause: a firewall or NetworkPolicy", "deadline exceeded"];
    assert_has(&release.test().exits(1).stdout, &cause);
    await_reachable(&server, 0.0);
    assert_has(&release.await_event("WebhookUnreachable"), &cause);
    assert_has(server.logged(FAILED)[0]["error"].as_str().unwrap(), &cause);
    assert_eq!(server.metric("ready", &[]), Some(1.0));

    drop(firewall);
    let _proxy = ServiceProxy::start(release.service_address(), vec![server.address]);
    assert_eq!(release.test().ok(), "the API server calls driftgate\n");
    await_reachable(&server, 1.0);
    assert_eq!(server.metric("reviews_total", &[]), Some(0.0), "the check is no review");
    assert_eq!(release.get("leases")["items"].as_array().unwrap().len(), 1, "the dry run stores nothing");
}

#[test]
fn a_first_install_that_fails_closed_blocks_nobody_before_it_can_be_called() {
    let release = Release::install(&[("web.yaml", WEB)], json!({}));
    release.cluster.apply(APPLIER, WEB).ok();
    let server = release.start_pod_aside("only").ready();
    eventually("it has tried to register", || server.metric("registration_up", &[]) == Some(0.0));
    assert!(release.rules(MUTATING).is_empty() && release.rules(VALIDATING).is_empty());
    release.cluster.kubectl("dev", "rollout restart deploy/web").ok();

    let _proxy = ServiceProxy::start(release.service_address(), vec![server.address]);
    await_refusal(&release.cluster, HOTFIX, "declared in git");
    assert!(!server.log().contains("registration failed"), "{}", server.log());
}

#[test]
fn the_check_fails_unless_the_guards_take_the_way_that_it_proves() {
    let release = Release::install(&[("web.yaml", WEB)], json!({}));
    let _server = release.start_pod();
    release.test().ok();
    let elsewhere = r#"[{"op": "replace", "path": "/webhooks/0/clientConfig/service/port", "value": 1}]"#;
    release.cluster.admin(&["patch", MUTATING, "--type=json", "-p", elsewhere], "").ok();
    assert_has(&release.test().exits(1).stdout, &["000-driftgate names another Service, port or CA"]);
    release.cluster.admin(&["delete", MUTATING], "").ok();
    assert_has(&release.test().exits(1).stdout, &["000-driftgate does not exist"]);
}

#[test]
fn a_dry_run_that_is_refused_says_nothing_of_the_webhook() {
    let release = Release::install(&[("web.yaml", WEB)], json!({}));
    let server = release.start_pod();
    await_reachable(&server, 1.0);
    release.cluster.admin(&["-n", "driftgate", "delete", "rolebinding/driftgate"], "").ok();
    assert_has(&release.await_event("CheckImpossible"), &["cannot tell", "forbidden"]);
    assert_eq!(server.metric("webhook_reachable", &[]), None);
    // This brings the binding back. The watch on the ConfigMap must have outlived its loss.
    release.upgrade(json!({"config": {"mode": "audit"}})).ok();
    eventually("the new mode holds", || server.metric("config_info", &[("mode", "audit")]).is_some());
}
