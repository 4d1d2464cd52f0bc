//! What the record on an object declares, and the ways in which it misleads.

use super::support::{Followed, HELM, HOTFIX, OPERATOR, Way};
use crate::support::{APPLIER, MockWebhook, WEB, assert_has, eventually};

const LOGIN: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: planted-one}}";

#[test]
fn each_way_of_applying_guards_updates_scaling_and_deletion() {
    let site = Followed::start("mode: reject");
    for way in Way::ALL {
        way.apply(&site.cluster, WEB);
        site.assert_refuses(HOTFIX, &["store", r#"git has "shop/web:1.4.0""#]);
        site.assert_refuses("scale deploy/web --replicas=9", &["git has 3, this request sets 9"]);
        let addition = match way {
            Way::ArgoClientSide => "env[name=DEBUG]: not in git",
            _ => "env[name=DEBUG]: not among the fields that",
        };
        site.assert_refuses("set env deploy/web DEBUG=1", &[addition]);
        site.assert_refuses("delete deploy/web", &["deletes it"]);
        site.dev("rollout restart deploy/web").ok();
        // An Update entry owns the server's defaults too, which git never declared.
        site.cluster
            .kubectl(
                OPERATOR,
                r#"patch deploy/web -p {"spec":{"revisionHistoryLimit":2}} --field-manager=operator"#,
            )
            .ok();
        site.cluster
            .kubectl(
                "system:serviceaccount:kube-system:horizontal-pod-autoscaler",
                "scale deploy/web --replicas=5 --dry-run=server",
            )
            .ok();
        assert_has(&site.diff(&[]).ok(), &["1 object guarded", "1 in sync"]);
        site.cluster.kubectl(way.user(), "delete deploy/web").ok();
    }
}

#[test]
fn the_record_and_what_steers_the_applier_cannot_be_edited() {
    let site = Followed::start("mode: reject");
    Way::Kustomize.apply(&site.cluster, WEB);
    site.assert_refuses(
        "label deploy/web kustomize.toolkit.fluxcd.io/name-",
        &["kustomize.toolkit.fluxcd.io/name"],
    );
    site.assert_refuses(
        r#"patch deploy/web --type=merge -p {"metadata":{"managedFields":[{}]}}"#,
        &["managedFields"],
    );
    let pause = "annotate deploy/web kustomize.toolkit.fluxcd.io/reconcile=disabled";
    assert_has(&site.cluster.kubectl(OPERATOR, pause).exits(1).stderr, &["denied", "reconcile"]);
    site.cluster.kubectl(APPLIER, "delete deploy/web").ok();

    // Anyone's apply writes last-applied, and anyone can take a manager's name.
    Way::ArgoClientSide.apply(&site.cluster, WEB);
    let mine = WEB.replace("1.4.0", "mine");
    assert_has(&site.cluster.apply("dev", &mine).exits(1).stderr, &[r#"git has "shop/web:1.4.0""#]);
    assert_has(&Way::ArgoClientSide.apply_as("dev", &site.cluster, &mine).exits(1).stderr, &["denied"]);
}

#[test]
fn copied_marks_hooks_and_objects_made_only_once_are_not_guarded() {
    let site = Followed::start("mode: reject");
    let with = |metadata: &str| WEB.replacen("  labels: {app: web}", &format!("  {metadata}"), 1);
    let copy = with(
        "labels: {kustomize.toolkit.fluxcd.io/name: store, kustomize.toolkit.fluxcd.io/namespace: shop}",
    );
    site.cluster.apply(OPERATOR, &copy).ok();
    site.dev(HOTFIX).ok();
    site.dev("delete deploy/web").ok();
    for (way, metadata) in [
        (Way::Kustomize, "annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}"),
        (Way::ArgoClientSide, "annotations: {argocd.argoproj.io/hook: PreSync}"),
        (Way::HelmApply, "annotations: {helm.sh/hook: pre-install}"),
    ] {
        way.apply(&site.cluster, &with(metadata));
        site.dev(HOTFIX).ok();
        assert_has(&site.diff(&[]).ok(), &["0 objects guarded, 1 opted-out"]);
        site.dev("delete deploy/web").ok();
    }
}

#[test]
fn string_data_declares_keys_of_data_and_no_value_is_shown() {
    let site = Followed::start("mode: reject");
    for way in Way::ALL {
        way.apply(&site.cluster, LOGIN);
        let refusal =
            site.dev(r#"patch secret/login -p {"stringData":{"password":"planted-two"}}"#).exits(1).stderr;
        assert_has(&refusal, &["denied", "data.password"]);
        assert!(!refusal.contains("planted") && !refusal.contains("cGxhbnRlZC"), "{way:?}: {refusal}");
        site.diff(&[]).ok();
        site.cluster.kubectl(way.user(), "delete secret/login").ok();
    }
}

#[test]
fn what_the_applier_left_behind_is_found_by_a_scan() {
    let site = Followed::start("mode: reject");
    let account = WEB.replace("      containers:", "      serviceAccountName: admin\n      containers:");
    for way in [Way::ArgoClientSide, Way::ArgoServerSide] {
        for manifest in [&LOGIN.replace("password:", "token: planted-two, password:"), LOGIN, &account, WEB] {
            way.apply(&site.cluster, manifest);
        }
        let report = site.diff(&[]).exits(1).stdout;
        assert_has(&report, &["data.token", "spec.template.spec.serviceAccountName", "2 drifted"]);
        assert!(!report.contains("planted") && !report.contains("cGxhbnRlZC"), "{way:?}: {report}");
        site.cluster.kubectl(way.user(), "delete secret/login deploy/web").ok();
    }
}

#[test]
fn what_helm_repairs_by_update_stays_declared() {
    let site = Followed::start("mode: reject");
    Way::HelmApply.apply(&site.cluster, WEB);
    site.cluster.kubectl(APPLIER, HOTFIX).ok();
    assert_has(&site.diff(&[]).exits(1).stdout, &["managed by kubectl-set", r#"git:  "shop/web:1.4.0""#]);
    site.cluster
        .kubectl(HELM, "set image deploy/web app=shop/web:1.4.0 --field-manager=helm-controller")
        .ok();
    site.diff(&[]).ok();
    site.assert_refuses(HOTFIX, &[r#"git has "shop/web:1.4.0""#]);
}

#[test]
fn another_webhooks_change_blocks_no_later_write() {
    let site = Followed::start("mode: reject");
    let pinned = format!("shop/web:1.4.0@sha256:{}", "ab".repeat(32));
    let pin = serde_json::json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": pinned}]);
    let webhook = MockWebhook::start(&site.project, move |_| pin.clone());
    site.cluster.register("000-a-pinner", &webhook.url, &site.project, &["deployments"]);
    eventually("the image is pinned", || {
        site.cluster.admin(&["create", "--dry-run=server", "-oyaml", "-f-"], WEB).ok().contains(&pinned)
    });
    Way::ArgoClientSide.apply(&site.cluster, WEB);
    site.dev("rollout restart deploy/web").ok();
    assert_has(&site.diff(&[]).ok(), &["mutated by another webhook"]);
}
