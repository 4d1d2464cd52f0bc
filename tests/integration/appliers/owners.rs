//! What Applications and Kustomizations add to the record.

use serde_json::{Value, json};

use super::support::{COMMIT, Followed, HOTFIX, Way, install_flux, install_kind, kustomization};
use crate::support::{APPLIER, WEB, assert_has, eventually, run};

const LISTED_WEB: &str = "shop_web_apps_Deployment";
const SCALE: &str = "scale deploy/web --replicas=9";
const TENANT: &str = "system:serviceaccount:shop:reconciler";

/// Flux is installed after the server has started.
fn with_flux(spec: Value, ids: &[&str]) -> Followed {
    let site = Followed::start("mode: reject");
    install_flux(&site.cluster);
    site.cluster.apply(APPLIER, &kustomization(spec, ids)).ok();
    Way::Kustomize.apply(&site.cluster, WEB);
    site.await_answer("delete deploy/web", 1, "example.com/platform.git");
    site
}

fn application(spec: Value) -> String {
    let source = json!({"repoURL": "https://example.com/platform.git", "path": "apps/store"});
    let web = json!({"group": "apps", "version": "v1", "kind": "Deployment", "namespace": "shop", "name": "web", "status": "Synced"});
    let mut owner = json!({
        "apiVersion": "argoproj.io/v1", "kind": "Application", "metadata": {"name": "store"}, "spec": {"source": source},
        "status": {"resources": [web], "sync": {"revision": "0".repeat(40)},
                   "operationState": {"syncResult": {"revision": COMMIT, "source": source}}},
    });
    json_patch::merge(&mut owner["spec"], &spec);
    owner.to_string()
}

#[test]
fn a_rejection_and_diff_say_where_to_make_the_change() {
    let site = with_flux(json!({}), &[LISTED_WEB, "shop_gone__Service", "shop_migrate_batch_Job"]);
    let cited = ["Kustomization shop/store", "https://example.com/platform.git", "3f2a91c", "./apps/store"];
    site.assert_refuses(HOTFIX, &cited);
    let report = site.diff(&[]).exits(1).stdout;
    assert_has(&report, &[&cited[..], &["Service shop/gone: missing", "1 expired", "1 missing"]].concat());
    assert!(!format!("{report}{}", site.server.log()).contains("planted-token"));
    let by_owner = [("source", "Kustomization/shop/store"), ("action", "reject")];
    assert_eq!(site.server.metric("drift_total", &by_owner), Some(1.0));
}

#[test]
fn the_revision_is_the_applied_one_and_argos_own_rules_hold() {
    let site = Followed::start("mode: reject");
    install_kind(&site.cluster, "argoproj.io", "Application", "applications");
    let replicas = json!({"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]});
    site.cluster.apply(APPLIER, &application(json!({"ignoreDifferences": [replicas]}))).ok();
    Way::ArgoClientSide.apply(&site.cluster, WEB);
    site.await_answer(
        HOTFIX,
        1,
        "Application shop/store, https://example.com/platform.git@3f2a91c, apps/store",
    );
    site.dev(SCALE).ok();

    let key = "resource.customizations.ignoreDifferences.apps_Deployment";
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"},
        "data": {key: "jqpathexpressions: ['.spec.template.spec.containers[].image']"}});
    site.cluster.apply(APPLIER, &settings.to_string()).ok();
    site.await_answer(HOTFIX, 0, "image updated");
    site.assert_refuses("set env deploy/web MODE=test", &["MODE"]);
}

#[test]
fn a_hydrated_application_names_the_source_that_it_is_made_from() {
    let site = Followed::start("mode: reject");
    install_kind(&site.cluster, "argoproj.io", "Application", "applications");
    let dry = json!({"repoURL": "https://example.com/dry.git", "path": "charts/store"});
    let mut owner: Value =
        serde_json::from_str(&application(json!({"sourceHydrator": {"drySource": dry}}))).unwrap();
    owner["status"]["sourceHydrator"] =
        json!({"lastSuccessfulOperation": {"drySHA": "d".repeat(40), "hydratedSHA": COMMIT}});
    site.cluster.apply(APPLIER, &owner.to_string()).ok();
    Way::ArgoClientSide.apply(&site.cluster, WEB);
    site.await_answer(HOTFIX, 1, "https://example.com/dry.git@ddddddd, charts/store)");
}

#[test]
fn lint_finds_an_owners_rule_that_does_nothing() {
    let rules = json!([
        {"paths": ["/spec/replica"], "target": {"kind": "Deployment"}},
        {"paths": ["/spec/replicas"], "target": {"kind": "Deployment", "name": "wbe"}},
    ]);
    let site = with_flux(json!({"ignore": rules}), &[LISTED_WEB]);
    let report =
        run(site.project.command("lint").env("KUBECONFIG", site.cluster.kubeconfig()), "").exits(1).stdout;
    assert_has(&report, &["Kustomization/shop/store", "use `replicas`", "use web", "2 rules, 1 finding"]);
}

#[test]
fn an_owners_account_and_rules_hold_for_its_own_objects_only() {
    let ignore = json!([{"paths": ["/spec/replicas"]}]);
    let site = with_flux(json!({"serviceAccountName": "reconciler", "ignore": ignore}), &[LISTED_WEB]);
    Way::Kustomize.apply_as(TENANT, &site.cluster, &WEB.replace("1.4.0", "1.5.0")).ok();
    site.dev(SCALE).ok();
    let until = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(30);
    let switches = format!(
        "driftgate.dev/break-glass=outage driftgate.dev/break-glass-until={until} kustomize.toolkit.fluxcd.io/reconcile=disabled"
    );
    assert_eq!(
        site.cluster
            .kubectl(TENANT, &format!("annotate deploy/web {switches} --dry-run=server"))
            .exits(0)
            .stderr,
        ""
    );
    assert!(site.server.logged("applier paused").is_empty());

    Way::HelmApply.apply(&site.cluster, &WEB.replacen("name: web", "name: other", 1));
    let refusal = site.cluster.kubectl(TENANT, "set image deploy/other app=shop/web:1.5.0").exits(1).stderr;
    assert_has(&refusal, &["denied"]);
    site.assert_refuses("scale deploy/other --replicas=9", &["git has 3"]);
}

#[test]
fn an_orphan_is_reported_and_not_guarded() {
    let site = with_flux(json!({}), &[LISTED_WEB]);
    site.cluster.apply(APPLIER, &kustomization(json!({}), &[])).ok();
    site.await_answer(HOTFIX, 0, "image updated");

    site.cluster.apply(APPLIER, &kustomization(json!({}), &[LISTED_WEB])).ok();
    site.await_answer(HOTFIX, 1, "denied");
    site.dev("delete kustomization/store").ok();
    site.await_answer(HOTFIX, 0, "image updated");
    eventually("diff calls it an orphan", || site.diff(&[]).stdout.contains("orphaned\n  its owner is gone"));
}

#[test]
fn a_new_object_is_guarded_while_the_inventory_lags_and_a_remote_owner_misses_nothing() {
    let site = with_flux(json!({}), &[]);
    site.assert_refuses(HOTFIX, &["Kustomization shop/store"]);

    let remote =
        kustomization(json!({"kubeConfig": {"secretRef": {"name": "edge"}}}), &["shop_elsewhere__Service"]);
    site.cluster.apply(APPLIER, &remote.replace(r#""store""#, r#""edge""#)).ok();
    assert_has(&site.diff(&[]).ok(), &["1 in sync, 0 drifted, 0 missing"]);
}

#[test]
fn an_untrusted_applier_is_told_the_line_that_would_trust_it() {
    let (site, stranger) =
        (Followed::start("mode: reject"), "system:serviceaccount:gitops:argocd-application-controller");
    Way::ArgoServerSide.apply_as(stranger, &site.cluster, WEB).ok();
    for version in ["1.5.0", "1.6.0"] {
        let answer = Way::ArgoServerSide.apply_as(stranger, &site.cluster, &WEB.replace("1.4.0", version));
        assert_has(&answer.stderr, &["trusted", stranger]);
    }
    assert_eq!(site.server.logged("untrusted applier").len(), 1);
    assert_eq!(site.server.metric("untrusted_applier_writes_total", &[("applier", "argocd")]), Some(2.0));
}

#[test]
fn a_site_can_add_its_own_applier() {
    let site = Followed::start("");
    let row = "{name: pipeline, managers: [deploy-job], users: ['system:serviceaccount:ci:*']}";
    site.project.write("config.yaml", &format!("{{mode: reject, appliers: [{row}]}}"));
    let apply = |manifest: &str| {
        let arguments = [
            "--as=system:serviceaccount:ci:deployer",
            "apply",
            "--server-side",
            "--field-manager=deploy-job",
            "-f-",
        ];
        site.cluster.admin(&arguments, manifest).ok()
    };
    apply(WEB);
    site.await_answer(HOTFIX, 1, "pipeline");
    apply(&WEB.replace("1.4.0", "1.5.0"));
    site.assert_refuses(HOTFIX, &[r#"the last apply has "shop/web:1.5.0""#]);
}
