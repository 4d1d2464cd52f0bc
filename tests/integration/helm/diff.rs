//! `diff` and `adopt` with only a kubeconfig, where driftgate has never run.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::support::{
    HOTFIX, Helm, PASSWORD, PIPELINE, UNUSED_VALUE, bare_cluster, driftgate, findings, pack, rename_manager,
};
use crate::appliers::support::{Way, await_next_second};
use crate::install::support::forbidden::Requests;
use crate::support::{Cluster, MockWebhook, WEB, assert_has, eventually};

const IMAGE: &str = "spec.template.spec.containers[name=app].image";
const NONE: [&str; 0] = [];

super::with_each_helm!(
    helms_own_commands_make_no_drift,
    every_kind_of_hand_edit_is_found_with_the_declared_value,
    a_failed_upgrade_is_no_drift_and_hides_none,
    what_helm_leaves_behind_is_an_orphan,
);

#[track_caller]
fn report(cluster: &Cluster, args: &str, code: i32) -> Value {
    driftgate(cluster.kubeconfig(), format!("diff -o json {args}").trim()).exits(code).json()
}

fn helms_own_commands_make_no_drift(program: &'static str) {
    let (cluster, project) = bare_cluster();
    let helm = Helm::new(program, &cluster, &project);
    let commands =
        ["install web CHART", "upgrade web CHART --set tag=1.5.0,extra=true,password=new", "rollback web 1"];
    for (command, (revision, objects)) in commands.into_iter().zip([(1, 6), (2, 7), (3, 6)]) {
        helm.run(PIPELINE, command).ok();
        let report = report(&cluster, "", 0);
        let summary =
            ["inSync", "comparedExactly", "comparedByFieldOwnership"].map(|key| &report["summary"][key]);
        assert_eq!(summary, [objects, objects, 0], "{report:#}");
        assert_eq!(report["warnings"], json!([]));
        let release =
            json!({"name": "web", "namespace": "shop", "chart": "shop-1.2.0", "revision": revision});
        let objects = report["objects"].as_array().unwrap();
        assert!(objects.iter().all(|it| it["status"] != "inSync" || it["release"] == release), "{report:#}");
        assert_has(&report["notCompared"].to_string(), &["CustomResourceDefinition pools.example.com"]);
    }
}

fn every_kind_of_hand_edit_is_found_with_the_declared_value(program: &'static str) {
    let (cluster, project) = bare_cluster();
    Helm::new(program, &cluster, &project).deploy("--set extra=true");
    for edit in [
        HOTFIX,
        "set env deploy/web MODE- DEBUG=1",
        "scale deploy/web --replicas=0",
        r#"patch deploy/web --type=json -p [{"op":"remove","path":"/spec/template/spec/containers/0/resources/limits/memory"}]"#,
        r#"patch pool/pool-shop --type=merge -p {"spec":{"size":null}}"#,
        r#"patch secret/login -p {"stringData":{"password":"planted-other"}}"#,
        "annotate configmap/extra meta.helm.sh/release-name-",
        "delete service/web clusterrole/web-shop",
    ] {
        cluster.kubectl("dev", edit).ok();
    }
    let app = "Deployment/web spec.template.spec.containers[name=app]";
    let expected = [
        format!("added {app}.env[name=DEBUG] -"),
        "changed Deployment/web spec.replicas 3".into(),
        format!(r#"changed {app}.image "shop/web:1.4.0""#),
        "changed Secret/login data.password (hidden)".into(),
        "missing ClusterRole/web-shop".into(),
        "missing Service/web".into(),
        r#"removed ConfigMap/extra metadata.annotations["meta.helm.sh/release-name"] "web""#.into(),
        format!(r#"removed {app}.env[name=MODE] {{"name":"MODE","value":"live"}}"#),
        format!(r#"removed {app}.resources.limits.memory "1024Mi""#),
        "removed Pool/pool-shop spec.size 2".into(),
    ];
    assert_eq!(findings(&report(&cluster, "", 1)), expected);
    assert_eq!(findings(&report(&cluster, "release/web -n shop", 1)), expected);
    assert_eq!(findings(&report(&cluster, "pool/pool-shop", 1)), expected[9..]);
    assert_eq!(findings(&report(&cluster, "service/web", 1)), expected[5..6]);

    let text = driftgate(cluster.kubeconfig(), "diff --explain").exits(1).output();
    assert_has(
        &text,
        &["Helm release shop/web, chart shop-1.2.0, revision 1", r#"declared: "shop/web:1.4.0""#],
    );
    let patch = driftgate(cluster.kubeconfig(), "adopt deploy/web").exits(0).output();
    assert_has(&patch, &["shop/web:hotfix", "the chart or values of Helm release shop/web"]);
    for hidden in ["git", "planted", &BASE64_STANDARD.encode(PASSWORD), UNUSED_VALUE] {
        assert!(!text.contains(hidden) && !patch.contains(hidden), "{hidden}:\n{text}{patch}");
    }
}

fn a_failed_upgrade_is_no_drift_and_hides_none(program: &'static str) {
    let (cluster, project) = bare_cluster();
    let helm = Helm::new(program, &cluster, &project);
    helm.deploy("");
    helm.run(PIPELINE, "upgrade web CHART --set tag=1.5.0,extra=true,broken=true").exits(1);
    assert_eq!(helm.history(), "1 deployed, 2 failed");
    assert_has(&cluster.get("deploy/web").to_string(), &["shop/web:1.5.0"]);
    cluster.kubectl("dev", "delete configmap/extra").ok();
    for status in ["failed", "pending-upgrade"] {
        cluster
            .kubectl("dev", &format!("label --overwrite secret/sh.helm.release.v1.web.v2 status={status}"))
            .ok();
        let report = report(&cluster, "", 0);
        assert_eq!((findings(&report), &report["summary"]["inSync"]), (vec![], &json!(0)));
        assert_eq!(report["behindOwners"][0]["reason"], format!("revision 2 of the release is {status}"));
    }
    cluster.kubectl("dev", HOTFIX).ok();
    cluster.kubectl("dev", "delete secret/login").ok();
    let expected =
        [format!(r#"changed Deployment/web {IMAGE} "shop/web:1.4.0""#), "missing Secret/login".into()];
    assert_eq!(findings(&report(&cluster, "", 1)), expected);
}

fn what_helm_leaves_behind_is_an_orphan(program: &'static str) {
    let (cluster, project) = bare_cluster();
    let helm = Helm::new(program, &cluster, &project);
    for command in ["upgrade web CHART --set kept=false", "uninstall web --keep-history", "uninstall web"] {
        if !command.starts_with("uninstall") || command.ends_with("history") {
            helm.deploy("--set kept=true");
        }
        helm.run(PIPELINE, command).ok();
        assert_eq!(findings(&report(&cluster, "", 0)), ["orphaned ConfigMap/kept"], "{command}");
    }
}

#[test]
fn any_program_and_either_driver_is_compared_exactly() {
    let (cluster, project) = bare_cluster();
    let helm = Helm::new("helm3", &cluster, &project);
    helm.deploy("");
    rename_manager(&cluster, "deploy/web service/web configmap/kept secret/login", "some-operator");
    Helm { driver: "configmap", ..helm.in_namespace("other") }.deploy("");
    cluster.kubectl("dev", "create configmap mine --from-literal=a=b").ok();
    cluster.kubectl("dev", "label configmap/kept owner=helm").ok();
    cluster.kubectl("dev", "set env -n other deploy/web MODE-").ok();
    let report = report(&cluster, "", 1);
    assert_eq!(report["summary"]["comparedExactly"], 12, "{report:#}");
    let found = findings(&report);
    assert_eq!(found.len(), 2, "{found:?}");
    assert_has(&found.join("\n"), &["added ConfigMap/kept metadata.labels.owner", "env[name=MODE]"]);
}

#[test]
fn a_field_that_the_server_dropped_or_a_webhook_changed_is_no_drift() {
    let (cluster, project) = bare_cluster();
    let mirror = MockWebhook::start(
        &project,
        |_| json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror/web:1.4.0"}]),
    );
    cluster.register("mirror", &mirror.url, &project, &["deployments"]);
    eventually("the webhook is called", || {
        cluster
            .kubectl("dev", "create deploy probe --image=a --dry-run=server -oyaml")
            .ok()
            .contains("mirror")
    });
    // A pod has `fsGroup`, but a container has not.
    let helm = Helm::new("helm3", &cluster, &project);
    helm.deploy("--set more.securityContext.fsGroup=1,more.securityContext.runAsUser=1,more.colour=blue");
    for args in ["", "deploy/web"] {
        let report = report(&cluster, args, 0);
        assert_eq!(findings(&report), NONE);
        assert_has(&report.to_string(), &["mirror/web:1.4.0"]);
    }
    let remove = r#"[{"op":"remove","path":"/spec/template/spec/containers/0/securityContext"}]"#;
    cluster.kubectl("dev", &format!("patch deploy/web --type=json -p {remove}")).ok();
    let expected =
        "removed Deployment/web spec.template.spec.containers[name=app].securityContext.runAsUser 1";
    assert_eq!(findings(&report(&cluster, "", 1)), [expected]);
}

#[test]
fn a_damaged_record_costs_only_its_release() {
    let (cluster, project) = bare_cluster();
    let helm = Helm::new("helm", &cluster, &project);
    helm.deploy("");
    helm.in_namespace("other").deploy("");
    cluster.kubectl("dev", "set env -n other deploy/web MODE-").ok();
    let bad_manifest = json!({"name": "web", "manifest": "a: 1\nb: \"planted\n- ]"}).to_string();
    for (release, why) in [
        ("planted!".to_owned(), "it is not base64"),
        (pack(b"{}")[..16].into(), "its gzip stream is broken"),
        (pack(br#"{"name": ["planted"]}"#), "it does not hold a release's JSON"),
        (pack(bad_manifest.as_bytes()), "of its manifest is not YAML"),
        (pack(&vec![b' '; 33 << 20]), "more than the limit of 32 MiB"),
    ] {
        let patch = json!({"stringData": {"release": release}}).to_string();
        cluster.admin(&["patch", "secret/sh.helm.release.v1.web.v1", "--patch-file=/dev/stdin"], &patch).ok();
        let ran = driftgate(cluster.kubeconfig(), "diff -o json").exits(2);
        assert_has(&ran.stderr, &["Helm release shop/web", "Secret shop/sh.helm.release.v1.web.v1", why]);
        assert!(!ran.output().contains("planted"), "{}", ran.output());
        assert_eq!((findings(&ran.json()).len(), &ran.json()["summary"]["comparedExactly"]), (1, &json!(6)));
        assert_eq!(report(&cluster, "-n other", 1)["errors"], json!([]));
    }
}

#[test]
fn without_secrets_it_goes_by_field_ownership_and_says_so() {
    let (cluster, project) = bare_cluster();
    let helm = Helm::new("helm", &cluster, &project);
    helm.deploy("");
    helm.in_namespace("other").deploy("");
    cluster.kubectl("dev", "set env deploy/web DEBUG=1").ok();
    for command in [
        "create clusterrole reader --verb=get,list --resource=deployments,configmaps,namespaces,horizontalpodautoscalers",
        "create clusterrolebinding reader --clusterrole=reader --user=viewer",
        "create role secrets -n other --verb=get,list --resource=secrets,services",
        "create rolebinding secrets -n other --role=secrets --user=viewer",
    ] {
        cluster.kubectl("dev", command).ok();
    }
    eventually("the rights hold", || cluster.kubectl("viewer", "get secrets -n other").code == 0);
    let ran = driftgate(cluster.kubeconfig_as("viewer"), "diff -n shop").exits(1);
    assert_has(
        &ran.stdout,
        &["DEBUG", "by field ownership only, as their records cannot be read", "forbidden", "shop/web"],
    );
    let report = driftgate(cluster.kubeconfig_as("viewer"), "diff -o json").json();
    let web = |namespace| {
        let mut objects = report["objects"].as_array().unwrap().iter();
        objects.find(|it| it["kind"] == "Deployment" && it["namespace"] == namespace).unwrap()["comparedBy"]
            .clone()
    };
    assert_eq!([web("shop"), web("other")], ["fieldOwnership", "manifest"]);
}

#[test]
fn only_the_records_that_count_are_read() {
    let (mut cluster, project) = bare_cluster();
    let requests = Requests::audit(&mut cluster);
    let helm = Helm::new("helm", &cluster, &project);
    for tag in 1..=3 {
        helm.deploy(&format!("--set tag={tag}"));
    }
    helm.in_namespace("other").deploy("");
    for command in [
        "create namespace driftgate",
        "create serviceaccount -n driftgate driftgate",
        "create clusterrolebinding reader --clusterrole=cluster-admin --serviceaccount=driftgate:driftgate",
    ] {
        cluster.kubectl("dev", command).ok();
    }
    let token = cluster.kubectl("dev", "create token -n driftgate driftgate").ok();
    driftgate(cluster.kubeconfig_for("audited", token.trim()), "diff -n shop").ok();
    assert_eq!(requests.names_read("secrets"), ["sh.helm.release.v1.web.v3"]);
}

#[test]
fn a_release_that_argo_cd_has_taken_over_is_no_longer_the_baseline() {
    let (cluster, project) = bare_cluster();
    Helm::new("helm3", &cluster, &project).deploy("");
    await_next_second();
    Way::ArgoClientSide.apply_as(crate::support::APPLIER, &cluster, &WEB.replace("1.4.0", "2.0.0")).ok();
    cluster.kubectl("dev", "delete service/web").ok();
    let report = report(&cluster, "", 0);
    assert_eq!(findings(&report), NONE);
    assert_has(&report["notCompared"].to_string(), &["Service shop/web", "taken-over"]);
}
