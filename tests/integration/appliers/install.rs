//! The chart with no source, failing closed.

use serde_json::json;

use super::support::{HOTFIX, KUSTOMIZE, Way, install_flux, kustomization, open_to_service_accounts};
use crate::install::support::{ACCOUNT, Release, UNANSWERED, assert_denied, await_refusal};
use crate::support::{APPLIER, Server, WEB, assert_has, eventually};

fn install() -> (Release, Server) {
    let config = json!({"sources": null, "scan": {"interval": "1s"}});
    let release = Release::install(&[], json!({"config": config}));
    open_to_service_accounts(&release.cluster);
    let server = release.start_pod();
    Way::Kustomize.apply(&release.cluster, WEB);
    await_refusal(&release.cluster, HOTFIX, "Kustomization shop/store");
    await_refusal(&release.cluster, "delete deploy/web", "deletes it");
    (release, server)
}

#[test]
fn what_no_applier_wrote_never_waits_on_us() {
    let (release, server) = install();
    let cluster = &release.cluster;
    drop(server);
    let marks = "kustomize.toolkit.fluxcd.io/name=store kustomize.toolkit.fluxcd.io/namespace=shop";
    for command in [
        "run child --image=shop/web:1.4.0",
        "create deployment child --image=shop/web:1.4.0",
        &format!("label pod/child deploy/child {marks}"),
        "set image pod/child deploy/child *=shop/web:1.5.0",
        "delete pod/child deploy/child --wait=false",
        r#"patch deploy/web --subresource=status -p {"status":{"replicas":1}}"#,
    ] {
        cluster.kubectl("dev", command).ok();
    }
    Way::Kustomize.apply(cluster, &WEB.replace("1.4.0", "1.5.0"));
    for command in
        [HOTFIX, r#"patch deploy/web --subresource=status -p {"metadata":{"annotations":{"a":"b"}}}"#]
    {
        assert_has(&cluster.kubectl("dev", command).exits(1).stderr, &[UNANSWERED]);
    }
}

#[test]
fn metadata_cannot_be_changed_through_status() {
    let (release, _server) = install();
    let cluster = &release.cluster;
    let service = "{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]},
        metadata: {name: web, labels: {app: web}, finalizers: [example.com/keep]}}";
    Way::Kustomize.apply(cluster, service);
    let through_status = |object: &str, metadata: &str| {
        format!(r#"patch {object} --subresource=status --type=merge -p {{"metadata":{metadata}}}"#)
    };
    let relabel = r#"{"labels":{"app":"other"}}"#;
    let reparent = r#"{"ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"gone","uid":"1"}]}"#;
    for (metadata, path) in [
        (relabel, "metadata.labels.app"),
        (reparent, "metadata.ownerReferences"),
        (r#"{"finalizers":null}"#, "metadata.finalizers"),
    ] {
        await_refusal(cluster, &through_status("service/web", metadata), path);
    }
    // The server keeps a Deployment's labels, so that write changes nothing.
    cluster.kubectl("dev", &through_status("deploy/web", relabel)).ok();
    assert_eq!(cluster.get("deploy/web")["metadata"]["labels"]["app"], "web");
}

#[test]
fn what_a_trusted_writer_takes_from_the_applier_is_saved() {
    let (release, _server) = install();
    let cluster = &release.cluster;
    let autoscaler = "system:serviceaccount:kube-system:horizontal-pod-autoscaler";
    for write in
        ["scale deploy/web --replicas=5", "scale deploy/web --replicas=0", "set env deploy/web MODE=other"]
    {
        cluster.kubectl(autoscaler, write).ok();
        assert_denied(cluster.kubectl("dev", "scale deploy/web --replicas=9"), "git has 3");
    }
    assert_denied(cluster.kubectl("dev", "set env deploy/web MODE=mine"), r#"git has "live""#);
    Way::Kustomize.apply(cluster, WEB);
    let object = cluster.get("deploy/web").to_string();
    assert!(!object.contains("driftgate.dev"), "{object}");
}

#[test]
fn the_charts_permissions_suffice_for_an_applier_that_comes_later() {
    let (release, server) = install();
    let cluster = &release.cluster;
    install_flux(cluster);
    cluster.apply(APPLIER, &kustomization(json!({}), &["shop_web_apps_Deployment"])).ok();
    await_refusal(cluster, HOTFIX, "example.com/platform.git");
    assert_denied(cluster.kubectl("dev", "delete namespace/shop"), "deletes it too");
    eventually("a scan has counted it", || {
        server.metric("guarded_objects", &[("applier", "flux")]) == Some(1.0)
    });
    assert_eq!(server.metric("owners", &[("kind", "Kustomization")]), Some(1.0));
    let may_read_secrets = "auth can-i list secrets --all-namespaces";
    assert_eq!(cluster.kubectl(ACCOUNT, may_read_secrets).stdout.trim(), "no");
}

#[test]
fn owners_that_may_not_be_read_are_reported_and_the_record_still_guards() {
    let (release, server) = install();
    let cluster = &release.cluster;
    let mut role = cluster.get("clusterrole/driftgate");
    role["rules"].as_array_mut().unwrap().retain(|rule| !rule.to_string().contains("kustomizations"));
    cluster.admin(&["replace", "-f-"], &role.to_string()).ok();
    install_flux(cluster);
    eventually("the metric tells", || server.metric("owners_up", &[("kind", "Kustomization")]) == Some(0.0));
    assert_has(&server.log(), &["Kustomization", "forbidden"]);
    assert_denied(cluster.kubectl("dev", HOTFIX), "Kustomization shop/store");
}

#[test]
fn a_scale_of_an_object_that_may_not_be_read_is_refused_only_where_the_scale_shows_gits_count() {
    let (release, _server) = install();
    let cluster = &release.cluster;
    install_flux(cluster);
    cluster.apply(APPLIER, &kustomization(json!({}), &["shop_web_apps_Deployment"])).ok();
    await_refusal(cluster, HOTFIX, "example.com/platform.git");
    let mut role = cluster.get("clusterrole/driftgate");
    role["rules"].as_array_mut().unwrap().retain(|rule| !rule.to_string().contains("\"apps\""));
    cluster.admin(&["replace", "-f-"], &role.to_string()).ok();
    eventually("it may not be read", || cluster.kubectl(ACCOUNT, "get deploy/web").code != 0);
    assert_denied(cluster.kubectl("dev", "scale deploy/web --replicas=7"), "git has 3");

    // Git's count is now in the annotation, which a Scale does not show.
    let takes_count = r#"patch deploy/web --field-manager=operator -p {"spec":{"replicas":5}}"#;
    cluster.kubectl(KUSTOMIZE, takes_count).ok();
    let ran = cluster.kubectl("dev", "scale deploy/web --replicas=3");
    assert_has(&ran.exits(0).stderr, &["the declared value is unknown"]);
}
