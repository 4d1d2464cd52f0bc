//! The server with and without the right to read release records.

use serde_json::json;

use super::support::{HOTFIX, Helm, PIPELINE, await_guard, install};
use crate::install::support::forbidden::Requests;
use crate::install::support::{CHART, Release, UNANSWERED, assert_denied, await_refusal};
use crate::support::{assert_has, eventually};

super::with_each_helm!(the_record_guards_what_was_removed_before_the_install);

fn the_record_guards_what_was_removed_before_the_install(program: &'static str) {
    let release = Release::prepare(&[]);
    let cluster = &release.cluster;
    crate::appliers::support::open_to_service_accounts(cluster);
    let helm = Helm::new(program, cluster, &release.project);
    helm.deploy("--set extra=true");
    cluster.kubectl("dev", "set env deploy/web MODE-").ok();
    cluster.kubectl("dev", "delete configmap/extra").ok();
    let appliers = json!([{"use": "helm", "users": [PIPELINE]}]);
    let config = json!({"appliers": appliers, "sources": null, "scan": {"interval": "1s", "grace": "1s"}});
    let rbac = json!({"secrets": {"namespaces": ["shop"]}, "extraAPIGroups": ["example.com"]});
    release.deploy(&["install", "--create-namespace"], CHART, json!({"config": config, "rbac": rbac})).ok();
    let server = release.start_pod();
    await_guard(cluster);

    let wrong = cluster.kubectl("dev", "set env deploy/web MODE=mine").exits(1).stderr;
    assert_has(&wrong, &["Helm release shop/web, chart shop-1.2.0, revision 1", r#"the release has "live""#]);
    let objects = |state| server.metric("scan_objects", &[("source", "Release/shop/web"), ("state", state)]);
    eventually("a scan has found both", || [objects("drifted"), objects("missing")] == [Some(1.0); 2]);
    assert_eq!(cluster.kubectl("dev", "set env deploy/web MODE=live").exits(0).stderr, "");
    assert_denied(cluster.kubectl("dev", "scale deploy/web --replicas=9"), "the release has 3");
    assert_denied(cluster.kubectl("dev", "delete namespace/shop"), "deletes it too");
    assert_denied(
        cluster.kubectl("dev", r#"patch secret/login -p {"stringData":{"password":"a"}}"#),
        "(hidden)",
    );

    assert_eq!(helm.deploy("--set tag=1.5.0").stderr, "");
    await_refusal(cluster, HOTFIX, r#"the release has "shop/web:1.5.0""#);
    assert_eq!(server.metric("helm_releases", &[("record", "read")]), Some(1.0));

    let damage = r#"patch secret/sh.helm.release.v1.web.v2 -p {"stringData":{"release":"planted!"}}"#;
    cluster.kubectl(PIPELINE, damage).ok();
    eventually("it is reported", || server.metric("helm_releases", &[("record", "unreadable")]) == Some(1.0));
    assert_denied(cluster.kubectl("dev", HOTFIX), "shop/web:1.5.0");
    assert_has(&server.log(), &["guarded by field ownership only", "it is not base64"]);
    assert!(!server.log().contains("planted"));
}

#[test]
fn no_record_is_tried_until_rbac_allows_it() {
    let mut release = Release::prepare(&[]);
    let requests = Requests::audit(&mut release.cluster);
    let cluster = &release.cluster;
    crate::appliers::support::open_to_service_accounts(cluster);
    Helm::new("helm", cluster, &release.project).deploy("");
    let config = json!({"appliers": [{"use": "helm", "users": [PIPELINE]}], "sources": null, "scan": {"enabled": false}});
    release.deploy(&["install", "--create-namespace"], CHART, json!({"config": config})).ok();
    let server = release.start_pod();
    await_guard(cluster);
    assert_denied(cluster.kubectl("dev", HOTFIX), "(Helm release shop/web, chart shop-1.2.0)");
    assert_eq!(requests.refused("secrets"), 0);
    assert_has(&server.log(), &["guarded by field ownership; `rbac.secrets` gives their records"]);

    release.upgrade(json!({"config": config, "rbac": {"secrets": {"allNamespaces": true}}})).ok();
    await_refusal(cluster, HOTFIX, "revision 1");
    let read = requests.names_read("secrets");
    assert_eq!(read.iter().filter(|name| name.contains("release.v1.web")).count(), 1, "{read:?}");
}

#[test]
fn neither_the_pipeline_nor_scratch_work_waits_on_us() {
    let (release, server) = install(json!({}));
    let cluster = &release.cluster;
    let helm = Helm::new("helm", cluster, &release.project);
    helm.deploy("");
    await_guard(cluster);
    drop(server);
    helm.deploy("--set tag=1.5.0,extra=true");
    helm.deploy("");
    for command in ["install web CHART --create-namespace", "upgrade web CHART --set tag=2", "uninstall web"]
    {
        helm.in_namespace("scratch").run("dev", command).ok();
    }
    assert_has(&helm.run("dev", "rollback web 1").exits(1).stderr, &[UNANSWERED]);
}
