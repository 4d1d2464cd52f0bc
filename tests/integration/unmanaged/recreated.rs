//! An object that its owner lists, made by someone else.

use serde_json::{Value, json};

use super::support::{annotation, await_answer, deploy_web, install, open, unmanaged};
use crate::appliers::support::{KUSTOMIZE, OPERATOR, Way, await_next_second, definition, kustomization};
use crate::helm::support::{self as helm, Helm, bare_cluster, driftgate};
use crate::install::support::{HOTFIX, assert_denied};
use crate::support::{Cluster, WEB, assert_has, eventually, yaml};

const RECREATED: &str = "somebody else has created it";

fn mine() -> String {
    WEB.replace("1.4.0", "mine")
}

#[track_caller]
fn assert_reported(cluster: &Cluster, parts: &[&str]) {
    let report = driftgate(cluster.kubeconfig(), "diff -n shop").exits(1).stdout;
    assert_has(&report, &[&["Deployment shop/web: drifted", RECREATED, "1 drifted"], parts].concat());
}

#[test]
fn it_is_drift_and_stays_guarded_until_the_applier_has_applied_it() {
    let (release, server) = install(json!({}));
    let cluster = &release.cluster;
    cluster.kubectl(KUSTOMIZE, "delete deploy/web").ok();
    let restore = "flux reconcile kustomization store -n shop";
    assert_has(&cluster.apply("dev", WEB).exits(1).stderr, &["this request creates it", restore]);

    // The applier's own field manager does not make a person the applier.
    for manager in ["kubectl-create", "kustomize-controller"] {
        let mut opened = yaml(&mine());
        opened["metadata"]["annotations"] = open();
        if manager == "kubectl-create" {
            opened["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/ssa"] = "IfNotPresent".into();
        }
        let created = cluster.admin(&["create", "--field-manager", manager, "-f-"], &opened.to_string());
        assert_has(&created.exits(0).stderr, &["drift: Deployment shop/web", "allowed by break-glass"]);
        await_next_second();
        cluster.kubectl("dev", &format!("set env deploy/web DEBUG=1 --field-manager={manager}")).ok();
        driftgate(cluster.kubeconfig(), "break-glass deploy/web --close").ok();

        assert_denied(cluster.kubectl("dev", HOTFIX), "the declared value is unknown");
        assert_denied(cluster.kubectl("dev", "scale deploy/web --replicas=0"), "spec.replicas");
        assert_denied(cluster.kubectl("dev", "label deploy/web more=1"), restore);
        assert_denied(cluster.kubectl("dev", "delete deploy/web"), "deletes it");
        cluster.kubectl("dev", "annotate deploy/web driftgate.dev/baseline- driftgate.dev/drift-").ok();
        cluster.kubectl("dev", "rollout restart deploy/web").ok();
        for value in ["1", "2"] {
            let label = format!("label --overwrite deploy/web seen={value} --field-manager=operator");
            assert_eq!(cluster.kubectl(OPERATOR, &label).exits(0).stderr, "");
        }
        assert_reported(cluster, &["by admin at", "outage", restore]);
        assert_has(&driftgate(cluster.kubeconfig(), "adopt deploy/web").exits(2).stderr, &[RECREATED]);
        eventually("the scan counts it", || {
            server.metric("scan_objects", &[("state", "drifted")]) == Some(1.0)
        });

        Way::Kustomize.apply(cluster, WEB);
        assert_eq!(annotation(cluster, "deploy/web", "driftgate.dev/baseline")["createdAs"], Value::Null);
        assert_denied(cluster.kubectl("dev", HOTFIX), r#"git has "shop/web:1.4.0""#);
        assert!(!driftgate(cluster.kubeconfig(), "diff -n shop").stdout.contains(RECREATED));
        cluster.kubectl(KUSTOMIZE, "delete deploy/web").ok();
    }
}

#[test]
fn replace_with_force_is_recorded_and_a_trusted_restore_passes() {
    let restorer = "system:serviceaccount:tools:velero";
    let config = json!({"mode": "annotate", "trusted": {"users": [restorer, "ops"]}});
    let (release, server) = install(json!({"config": config}));
    let cluster = &release.cluster;
    await_answer(cluster, "delete deploy/web", "deletes it");
    let warnings = cluster.admin(&["--as=dev", "replace", "--force", "-f-"], &mine()).exits(0).stderr;
    assert_has(&warnings, &["this request deletes it", "this request creates it"]);
    assert_has(&cluster.kubectl("dev", HOTFIX).exits(0).stderr, &["Warning: drift"]);
    assert_reported(cluster, &["by dev at"]);
    assert_eq!(server.metric("unmanaged_creates_total", &[]), Some(0.0));

    for user in [restorer, "ops"] {
        let restore = ["--as", user, "replace", "--force", "--field-manager=velero-server", "-f-"];
        assert_eq!(cluster.admin(&restore, WEB).exits(0).stderr, "");
        let report = driftgate(cluster.kubeconfig(), "diff -n shop").ok();
        assert_has(&report, &["Deployment shop/web: its owner lists it, but it has no field", "1 no-record"]);
    }
}

#[test]
fn a_scan_names_one_that_admission_did_not_see_unless_flux_skips_it() {
    let (cluster, _project) = bare_cluster();
    cluster.kubectl("dev", "delete clusterrolebinding accounts").ok();
    deploy_web(&cluster);
    cluster.admin(&["replace", "--force", "-f-"], &mine()).ok();
    assert_reported(&cluster, &[]);
    assert_has(&driftgate(cluster.kubeconfig(), "diff deploy/web").exits(1).stdout, &[RECREATED]);
    assert!(
        !unmanaged(&driftgate(cluster.kubeconfig(), "diff -ojson")).contains(&"Deployment shop/web".into())
    );

    // Flux has reconciled since and left it alone, so git must have told it to.
    let definition = definition("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations", true);
    cluster.admin(&["apply", "-f-"], &definition.to_string()).ok();
    await_next_second();
    let mut status = yaml(&kustomization(json!({}), &["shop_web_apps_Deployment"]))["status"].take();
    json_patch::merge(
        &mut status,
        &json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    let patch = format!(
        "patch kustomization/store --subresource=status --type=merge -p {}",
        json!({"status": status})
    );
    eventually("its status is written", || cluster.kubectl(KUSTOMIZE, &patch).code == 0);
    assert_has(&driftgate(cluster.kubeconfig(), "diff -n shop").ok(), &["1 opted-out"]);
    cluster.kubectl("dev", "annotate deploy/web kustomize.toolkit.fluxcd.io/reconcile=disabled").ok();
    assert_reported(&cluster, &[]);
}

#[test]
fn a_releases_object_is_compared_with_its_manifest_until_the_pipeline_deploys() {
    let values = json!({"config": {"mode": "annotate"}, "rbac": {"secrets": {"allNamespaces": true}}});
    let (release, _server) = helm::install(values);
    let cluster = &release.cluster;
    for program in ["helm3", "helm"] {
        let helm = Helm::new(program, cluster, &release.project);
        helm.deploy("");
        await_answer(cluster, HOTFIX, "revision 1");
        let export = cluster.get("deploy/web").to_string();
        let warnings = cluster.admin(&["--as=dev", "replace", "--force", "-f-"], &export).exits(0).stderr;
        assert_has(&warnings, &["this request creates it"]);
        await_answer(cluster, HOTFIX, r#"the release has "shop/web:1.4.0""#);
        assert_reported(cluster, &["Helm release shop/web"]);
        await_next_second();
        helm.deploy(if program == "helm" { "--force-conflicts" } else { "" });
        driftgate(cluster.kubeconfig(), "diff -n shop").ok();
        helm.run(helm::PIPELINE, "uninstall web").ok();
    }
}
