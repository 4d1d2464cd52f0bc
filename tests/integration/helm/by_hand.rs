//! A person runs Helm on a guarded release. The server may read no Secret.

use serde_json::json;

use super::support::{HOTFIX, Helm, PIPELINE, await_guard, driftgate, findings, install};
use crate::install::support::{ACCOUNT, DENIED, assert_denied};
use crate::support::{Cluster, assert_has, eventually};

const UPGRADE: &str = "upgrade web CHART --set tag=hotfix";

super::with_each_helm!(
    a_refusal_leaves_the_release_as_it_was,
    a_refused_uninstall_runs_no_pre_delete_hook,
    break_glass_opens_a_release,
    an_admitted_upgrade_is_drift_until_the_pipeline_deploys,
);

/// Whatever is written gets a new resourceVersion.
fn versions(cluster: &Cluster) -> String {
    let kinds = "deploy,service,configmap,secret,job,pool,clusterrole";
    let columns = "custom-columns=:kind,:metadata.name,:metadata.resourceVersion";
    cluster.kubectl("dev", &format!("get {kinds} -o {columns}")).ok()
}

fn a_refusal_leaves_the_release_as_it_was(program: &'static str) {
    let (release, server) = install(json!({}));
    let cluster = &release.cluster;
    let helm = Helm::new(program, cluster, &release.project);
    helm.deploy("");
    helm.deploy("--set tag=1.5.0");
    await_guard(cluster);
    assert_eq!(cluster.kubectl(ACCOUNT, "auth can-i get secrets").stdout.trim(), "no");
    let before = versions(cluster);
    for (command, what) in [
        (UPGRADE, "upgrades it, to revision 3 of chart shop-1.2.0"),
        (&format!("{UPGRADE} --history-max 2"), "deletes revision 1"),
        ("rollback web 1", "rolls it back"),
        ("uninstall web", "uninstalls it, at revision 2"),
        ("uninstall web --keep-history", "uninstalls it"),
    ] {
        let said = helm.run("dev", command).exits(1).stderr;
        assert_has(
            &said,
            &["Helm release shop/web", what, "driftgate break-glass -n shop release.helm.sh/web"],
        );
        assert!(!said.contains("git") && !said.contains("planted"), "{said}");
        assert_eq!(versions(cluster), before, "{command}");
    }
    let record = "secret/sh.helm.release.v1.web.v2";
    for (command, what) in [
        (format!("delete {record}"), "deletes revision 2"),
        ("delete secrets -l owner=helm".into(), "deletes revision 1"),
        (format!("label {record} owner-"), "rewrites the record"),
        (format!(r#"patch {record} -p {{"stringData":{{"release":"e30="}}}}"#), "rewrites the record"),
    ] {
        assert_denied(cluster.kubectl("ops", &command), what);
    }
    helm.run("dev", "test web").ok();
    assert_eq!(helm.deploy("--set tag=1.6.0,extra=true --history-max 2").stderr, "");
    helm.run(PIPELINE, "rollback web 2").ok();
    assert_eq!(helm.history(), "2 superseded, 3 superseded, 4 deployed");
    helm.run(PIPELINE, "uninstall web").ok();
    assert!(server.logged("untrusted applier").is_empty() && !server.log().contains("planted"));
}

fn a_refused_uninstall_runs_no_pre_delete_hook(program: &'static str) {
    let (release, _server) = install(json!({}));
    let helm = Helm::new(program, &release.cluster, &release.project);
    helm.deploy("--set hook=true");
    await_guard(&release.cluster);
    let before = versions(&release.cluster);
    let said = helm.run("dev", "uninstall web --timeout 5s").exits(1).stderr;
    assert_has(&said, &[DENIED, "pre-delete hook of Release shop/web"]);
    assert_eq!(versions(&release.cluster), before);
}

fn break_glass_opens_a_release(program: &'static str) {
    let (release, _server) = install(json!({}));
    let cluster = &release.cluster;
    let helm = Helm::new(program, cluster, &release.project);
    helm.deploy("");
    helm.deploy("--set tag=1.5.0");
    await_guard(cluster);
    let open = "break-glass -n shop release/web --reason outage";
    assert_has(&driftgate(cluster.kubeconfig_as("dev"), open).exits(2).stderr, &["only members"]);
    let record = "break-glass secret/sh.helm.release.v1.web.v2 --reason outage";
    assert_has(&driftgate(cluster.kubeconfig(), record).exits(2).stderr, &["open the release"]);
    // One open object does not open the release.
    driftgate(cluster.kubeconfig(), "break-glass configmap/kept --reason outage").ok();
    assert_has(&helm.run("dev", UPGRADE).exits(1).stderr, &["upgrades it"]);

    assert_has(&driftgate(cluster.kubeconfig(), open).ok(), &["Release shop/web is open until"]);
    assert_has(
        &helm.run("dev", "rollback web 1 --history-max 3").exits(0).stderr,
        &["allowed by break-glass"],
    );
    assert_has(&cluster.get("deploy/web").to_string(), &["shop/web:1.4.0", "outage"]);
    let closed = driftgate(cluster.kubeconfig(), "break-glass -n shop release/web --close").ok();
    assert_has(&closed, &["Release shop/web is closed", "1 field edited by hand"]);
    assert_has(&helm.run("dev", UPGRADE).exits(1).stderr, &["upgrades it"]);
    assert_denied(cluster.kubectl("dev", HOTFIX), "shop/web:1.5.0");

    driftgate(cluster.kubeconfig(), open).ok();
    helm.run("dev", "uninstall web").ok();
    assert_eq!(cluster.kubectl("dev", "get secrets,deployments -oname").ok(), "");
}

fn an_admitted_upgrade_is_drift_until_the_pipeline_deploys(program: &'static str) {
    let (release, server) = install(json!({"config": {"mode": "annotate"}}));
    let cluster = &release.cluster;
    let helm = Helm::new(program, cluster, &release.project);
    helm.deploy("");
    eventually("the API server calls us", || {
        cluster.kubectl("dev", &format!("{HOTFIX} --dry-run=server")).stderr.contains("drift")
    });
    let diff = |code| driftgate(cluster.kubeconfig(), "diff release/web -o json").exits(code).json();
    for tag in ["first", "second"] {
        let said = helm.run("dev", &format!("upgrade web CHART --set tag={tag}")).exits(0).stderr;
        assert_has(&said, &["drift: Release shop/web", "upgrades it"]);
        let report = diff(1);
        let image =
            r#"changed Deployment/web spec.template.spec.containers[name=app].image "shop/web:1.4.0""#;
        assert_eq!(findings(&report), [image]);
        assert_has(&report["behindOwners"].to_string(), &["was made by dev"]);
    }
    assert_eq!(server.logged("drift").iter().filter(|line| line["what"] == "helm upgrade").count(), 1);
    helm.deploy("--set tag=1.5.0");
    assert_eq!(diff(0)["summary"]["inSync"], 6);
    assert!(!cluster.get("deploy/web").to_string().contains("driftgate.dev"));
}

#[test]
fn the_configmap_driver_is_guarded_too() {
    let (release, _server) = install(json!({}));
    let helm = Helm { driver: "configmap", ..Helm::new("helm", &release.cluster, &release.project) };
    helm.deploy("");
    await_guard(&release.cluster);
    for command in [UPGRADE, "uninstall web"] {
        assert_has(&helm.run("dev", command).exits(1).stderr, &["Helm release shop/web"]);
    }
    assert_eq!(helm.history(), "1 deployed");
    // No right to Secrets is needed for these records.
    crate::install::support::await_refusal(&release.cluster, HOTFIX, "revision 1");
}

#[test]
fn the_strictest_mode_of_its_objects_decides() {
    let overrides = json!([{"kinds": ["Service"], "mode": "reject"}]);
    let (release, _server) = install(json!({"config": {"mode": "annotate", "modeOverrides": overrides}}));
    let helm = Helm::new("helm", &release.cluster, &release.project);
    helm.deploy("");
    crate::install::support::await_refusal(&release.cluster, "label service/web a=b", "shop/web");
    let before = versions(&release.cluster);
    assert_has(&helm.run("dev", UPGRADE).exits(1).stderr, &["upgrades it"]);
    assert_has(&helm.run("dev", "uninstall web").exits(1).stderr, &["uninstalls it"]);
    assert_eq!(versions(&release.cluster), before);
}

#[test]
fn a_refused_uninstall_keeps_the_records_of_a_release_whose_objects_are_gone() {
    let (release, _server) = install(json!({}));
    let helm = Helm::new("helm", &release.cluster, &release.project);
    helm.deploy("--set kept=false");
    await_guard(&release.cluster);
    let objects = "deploy/web service/web secret/login clusterrole/web-shop pool/pool-shop";
    release.cluster.kubectl(PIPELINE, &format!("delete {objects}")).ok();
    assert_has(&helm.run("dev", "uninstall web").exits(1).stderr, &["has just been refused"]);
    assert_eq!(helm.history(), "1 deployed");
}

#[test]
fn a_second_install_replaces_no_baseline() {
    let (release, server) = install(json!({}));
    let cluster = &release.cluster;
    let helm = Helm::new("helm", cluster, &release.project);
    helm.deploy("");
    helm.run(PIPELINE, "upgrade web CHART --set broken=true").exits(1);
    await_guard(cluster);
    // These are the only records that the server may read.
    let other_driver = Helm { driver: "configmap", ..helm.clone() };
    for (helm, flags) in [(&helm, "--replace --set tag=hotfix"), (&other_driver, "--set tag=hotfix")] {
        assert_has(
            &helm.run("dev", &format!("install web CHART {flags}")).exits(1).stderr,
            &["installs it again"],
        );
    }
    release.project.write("shop/templates/all.yaml", "");
    assert_has(
        &other_driver.run("dev", "install web CHART").exits(0).stderr,
        &["unmanaged: Helm release shop/web"],
    );
    other_driver.run(PIPELINE, "install later CHART").ok();
    eventually("it has read both", || server.metric("helm_releases", &[("record", "read")]) == Some(1.0));
    assert_denied(cluster.kubectl("dev", HOTFIX), "shop/web:1.4.0");
    assert_eq!(findings(&driftgate(cluster.kubeconfig(), "diff -n shop -o json").json()), [""; 0]);

    cluster
        .kubectl(PIPELINE, "label --overwrite secret/sh.helm.release.v1.web.v2 status=pending-upgrade")
        .ok();
    assert_has(&helm.run("dev", "uninstall web").exits(1).stderr, &["uninstalls it"]);
    cluster.kubectl("dev", "delete secret/sh.helm.release.v1.web.v2").ok();
}
