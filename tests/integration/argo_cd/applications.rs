//! The guard holds, and `diff` tells the truth, whatever state an Application is in.

use serde_json::json;

use super::rig::{ArgoCd, settings, with_argo_cd};
use crate::install::support::{HOTFIX, SETTINGS, assert_denied, await_refusal, document};
use crate::support::{WEB, assert_has, eventually};

const SKIPPED: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: skipped, annotations: {argocd.argoproj.io/hook: Skip}}}";

#[track_caller]
fn assert_guarded_but_behind(argo: &ArgoCd, why: &str) {
    await_refusal(argo.cluster(), HOTFIX, why);
    let refusal = argo.dev(HOTFIX).exits(1).stderr;
    assert!(refusal.contains("the last apply has") && !refusal.contains("git has"), "{refusal}");
    assert_denied(argo.dev("delete deploy/web"), "deletes it");
    assert_denied(argo.dev("delete namespace/shop"), "deletes it too");
    assert_has(&argo.diff(&[]).ok(), &["behind: Application argocd/store", why, "0 in sync", "0 orphaned"]);
    argo.diff(&["--fail-on=behind"]).exits(1);
}

#[test]
fn the_guard_holds_while_an_application_is_behind() {
    with_argo_cd(|argo| {
        let first = argo.commit(&[("store/web.yaml", WEB), ("store/skipped.yaml", &document(SKIPPED))]);
        argo.deploy("store", json!({}));
        await_refusal(argo.cluster(), HOTFIX, r#"git has "shop/web:1.4.0""#);
        let report = argo.diff(&["--fail-on=behind,orphaned"]).ok();
        assert_has(&report, &["1 opted-out", "1 in sync, 0 drifted, 0 missing"]);

        argo.commit(&[("store/web.yaml", "apiVersion: v1\nkind: Secret\nmetadata: [planted")]);
        argo.refresh("store");
        assert_guarded_but_behind(argo, "ComparisonError");
        assert_eq!(argo.server.logged("an owner is behind").len(), 1);
        assert!(!(argo.server.log() + &argo.diff(&[]).output()).contains("planted"));

        argo.commit(&[("store/web.yaml", &WEB.replace("1.4.0", "1.5.0"))]);
        argo.sync("store", "");
        await_refusal(argo.cluster(), HOTFIX, r#"git has "shop/web:1.5.0""#);

        let project = &argo.release.project;
        std::fs::rename(&project.repo.path, project.path("away")).unwrap();
        argo.refresh("store");
        assert_guarded_but_behind(argo, "ComparisonError");
        std::fs::rename(project.path("away"), &project.repo.path).unwrap();

        argo.sync("store", &format!("--revision={first}"));
        assert_guarded_but_behind(argo, &format!("it last applied {}", &first[..7]));
        // Argo CD now takes all that the folder lacks for something to prune.
        project.write("other/settings.yaml", &document(SETTINGS));
        argo.cli("app sync store --local=other --dry-run");
        argo.refresh("store");
        assert_guarded_but_behind(argo, "--local");
        project.write("local/web.yaml", &WEB.replace("1.4.0", "mine"));
        argo.sync("store", "--local=local");
        assert_guarded_but_behind(argo, "--local");

        // Neither a commit that changes nothing here nor OutOfSync alone is behind.
        argo.sync("store", "");
        argo.commit(&[("README", "")]);
        argo.refresh("store");
        argo.diff(&["--fail-on=behind"]).ok();
        argo.sync("store", "");
        argo.cluster().kubectl(crate::support::APPLIER, "scale deploy/web --replicas=5").ok();
        argo.refresh("store");
        assert_eq!(argo.application("store")["status"]["sync"]["status"], "OutOfSync");
        assert!(argo.diff(&["-ojson"]).json()["behindOwners"].is_null());
        assert_eq!(argo.server.metric("unguarded_writes_total", &[]).unwrap_or_default(), 0.0);
    });
}

#[test]
fn a_managed_namespace_and_a_renamed_cluster_are_guarded_until_the_application_is_deleted() {
    with_argo_cd(|argo| {
        let mut cluster = settings("Secret", "local", json!(null));
        cluster["metadata"]["labels"] = json!({"argocd.argoproj.io/secret-type": "cluster"});
        cluster["stringData"] =
            json!({"name": "production", "server": "https://kubernetes.default.svc", "config": "{}"});
        argo.create(&cluster);
        argo.commit(&[("store/web.yaml", WEB), ("store/settings.yaml", &document(SETTINGS))]);
        let level = "pod-security.kubernetes.io/enforce";
        argo.deploy(
            "store",
            json!({
                "destination": {"server": null, "name": "production", "namespace": "till"},
                "syncPolicy": {"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": {"labels": {level: "baseline"}}},
            }),
        );
        let lower = format!("label --overwrite namespace/till {level}=privileged");
        await_refusal(argo.cluster(), &lower, "Application argocd/store");
        assert_denied(argo.dev(&format!("label namespace/till {level}-")), r#"git has "baseline""#);
        assert_denied(argo.dev("delete namespace/till"), "Application argocd/store");
        argo.cluster().kubectl(crate::support::APPLIER, "-n till delete configmap/settings").ok();
        assert_has(&argo.diff(&[]).exits(1).stdout, &["ConfigMap till/settings: missing", "2 in sync"]);

        argo.cli("app delete store --cascade=false --yes").ok();
        eventually("its objects are free", || argo.dev(&format!("-n till {HOTFIX}")).code == 0);
        assert_eq!(argo.dev(&lower).exits(0).stderr.matches("drift").count(), 0);
        assert_eq!(argo.server.metric("unguarded_writes_total", &[("reason", "orphaned")]), Some(2.0));
        assert_has(&argo.diff(&["--fail-on=orphaned"]).exits(1).stdout, &["Deployment till/web: orphaned"]);
    });
}
