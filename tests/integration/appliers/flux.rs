//! What Flux's owners, sources and controllers tell beyond an inventory.

use serde_json::{Value, json};

use super::support::{
    COMMIT, Followed, HOTFIX, Way, await_next_second, definition, install_flux, install_kind, kustomization,
};
use crate::support::{APPLIER, WEB, assert_has, eventually};

const LISTED_WEB: &str = "shop_web_apps_Deployment";

fn create(site: &Followed, group: &str, kind: &str, name: &str, more: Value) {
    let mut object =
        json!({"apiVersion": format!("{group}.fluxcd.io/v1"), "kind": kind, "metadata": {"name": name}});
    json_patch::merge(&mut object, &more);
    site.cluster.apply(APPLIER, &object.to_string()).ok();
}

fn set_status(site: &Followed, object: &str, status: Value) {
    site.cluster
        .admin(&["patch", object, "--type=merge", "-p", &json!({"status": status}).to_string()], "")
        .ok();
}

fn with_store() -> Followed {
    let site = Followed::start("mode: reject");
    install_flux(&site.cluster);
    site.cluster.apply(APPLIER, &kustomization(json!({}), &[LISTED_WEB])).ok();
    Way::Kustomize.apply(&site.cluster, WEB);
    site.await_answer(HOTFIX, 1, "example.com/platform.git");
    site
}

#[test]
fn a_kustomization_is_behind_if_it_fails_or_has_not_applied_its_sources_revision() {
    let site = with_store();
    let (owner, source) = ("kustomization/store", "gitrepository/platform");
    let not_ready = |reason| json!({"conditions": [{"type": "Ready", "status": "False", "reason": reason, "message": "planted"}]});
    let revision = |commit: &str| json!({"artifact": {"revision": format!("main@sha1:{commit}")}});
    for (object, status, why) in [
        (source, revision(COMMIT), None),
        (owner, not_ready("HealthCheckFailed"), None),
        (source, revision(&"b".repeat(40)), Some("it last applied 3f2a91c, but tracks bbbbbbb")),
        (source, not_ready("GitOperationFailed"), Some("its source cannot be fetched (GitOperationFailed)")),
        (owner, not_ready("BuildFailed"), Some("it cannot render or apply what it tracks (BuildFailed)")),
    ] {
        set_status(&site, object, status);
        let ran = site.diff(&["--fail-on=behind", "-ojson"]).exits(why.is_some().into());
        assert_eq!(ran.json()["behindOwners"][0]["reason"].as_str(), why);
        assert_eq!(ran.json()["objects"][0]["status"], if why.is_some() { "behind" } else { "inSync" });
        assert!(!ran.output().contains("planted"));
        site.await_answer(HOTFIX, 1, why.unwrap_or("git has"));
    }
    // An apply that fails half way leaves the inventory as it was.
    Way::Kustomize.apply(&site.cluster, &WEB.replacen("name: web", "name: new", 1));
    await_next_second();
    set_status(&site, owner, not_ready("ReconciliationFailed"));
    site.await_answer("delete deploy/new", 1, "ReconciliationFailed");
    let retry = json!({"conditions": [{"type": "Ready", "status": "Unknown", "reason": "Progressing"}]});
    set_status(&site, owner, retry);
    site.assert_refuses("delete deploy/new", &["ReconciliationFailed"]);
    site.diff(&["--fail-on=orphaned"]).ok();
    set_status(&site, owner, not_ready("BuildFailed"));
    site.await_answer("delete deploy/new", 1, "BuildFailed");
    assert_eq!(site.server.logged("an owner is behind").len(), 1);
    set_status(&site, owner, json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    site.await_answer("delete deploy/new", 0, "deleted");
}

#[test]
fn an_object_that_a_reconciliation_did_not_make_is_skipped_and_one_deleted_since_is_missing() {
    let site = Followed::start("");
    let kind = definition("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations", true);
    site.cluster.admin(&["create", "-f-"], &kind.to_string()).ok();
    let owner = kustomization(json!({}), &[LISTED_WEB, "shop_ignored__ConfigMap"]);
    eventually("the kind is served", || site.cluster.apply(APPLIER, &owner).code == 0);
    Way::Kustomize.apply(&site.cluster, WEB);
    let mut status = serde_json::from_str::<Value>(&owner).unwrap()["status"].take();
    json_patch::merge(
        &mut status,
        &json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    let patch = json!({"status": status}).to_string();
    site.cluster
        .admin(&["patch", "kustomization/store", "--subresource=status", "--type=merge", "-p", &patch], "")
        .ok();
    assert_has(&site.diff(&[]).ok(), &["1 opted-out", "0 missing"]);
    site.diff(&["configmap/ignored"]).ok();

    site.dev("delete deploy/web").ok();
    assert_has(&site.diff(&[]).exits(1).stdout, &["Deployment shop/web: missing\n\n", "1 opted-out"]);
    site.dev(r#"patch kustomization/store --type=merge -p {"spec":{"suspend":true}}"#).ok();
    assert_has(&site.diff(&[]).exits(1).stdout, &["2 missing", "unless git marks it"]);
}

#[test]
fn the_default_service_account_is_read_from_a_trusted_controller() {
    let site = with_store();
    let tenant = "system:serviceaccount:shop:reconciler";
    let apply = |version| Way::Kustomize.apply_as(tenant, &site.cluster, &WEB.replace("1.4.0", version));
    let start_controller = |namespace| {
        let pod = "    spec:\n      serviceAccountName: kustomize-controller\n";
        let controller =
            WEB.replacen("name: web", "name: kustomize-controller", 1).replace("    spec:\n", pod)
                + "          args: [--default-service-account=reconciler]\n";
        site.cluster.admin(&["-n", namespace, "create", "-f-"], &controller).ok();
    };
    start_controller("shop");
    eventually("it is seen", || site.server.metric("owners", &[("kind", "Deployment")]) == Some(1.0));
    assert_has(&apply("1.5.0").exits(1).stderr, &["denied", "{use: flux, users"]);

    site.dev("create namespace flux-system").ok();
    start_controller("flux-system");
    eventually("the tenant may apply", || apply("1.6.0").code == 0);
    site.assert_refuses(HOTFIX, &[r#"git has "shop/web:1.6.0""#]);
    site.cluster.kubectl("system:serviceaccount:tools:reconciler", HOTFIX).exits(1);
}

#[test]
fn a_generated_artifact_leads_to_the_repository_that_people_change() {
    let site = with_store();
    for (group, kind) in [
        ("source.toolkit", "ExternalArtifact"),
        ("source.toolkit", "HelmChart"),
        ("source.extensions", "ArtifactGenerator"),
        ("helm.toolkit", "HelmRelease"),
    ] {
        install_kind(
            &site.cluster,
            &format!("{group}.fluxcd.io"),
            kind,
            &format!("{}s", kind.to_lowercase()),
        );
    }
    let reference = |kind, name| json!({"kind": kind, "name": name});
    let generator = json!({
        "sources": [{"alias": "repo", "kind": "GitRepository", "name": "platform"}],
        "artifacts": [
            {"name": "other", "copy": [{"from": "@repo/apps/other/**", "to": "@artifact/"}]},
            {"name": "web", "copy": [{"from": "@repo/apps/web/**", "to": "@artifact/"}]},
        ],
    });
    create(&site, "source.extensions", "ArtifactGenerator", "split", json!({"spec": generator}));
    create(
        &site,
        "source.toolkit",
        "ExternalArtifact",
        "web",
        json!({"spec": {"sourceRef": reference("ArtifactGenerator", "split")}}),
    );
    let spec = json!({"path": "./", "sourceRef": reference("ExternalArtifact", "web")});
    site.cluster.apply(APPLIER, &kustomization(spec, &[LISTED_WEB])).ok();
    let digest = format!("latest@sha256:{}", "d".repeat(64));
    set_status(
        &site,
        "kustomization/store",
        json!({"lastAppliedRevision": digest, "lastAppliedOriginRevision": format!("main@sha1:{COMMIT}")}),
    );
    site.await_answer(
        HOTFIX,
        1,
        "(Kustomization shop/store, https://example.com/platform.git@3f2a91c, apps/web)",
    );

    let chart = json!({"chart": "./charts/till", "sourceRef": reference("GitRepository", "platform")});
    create(&site, "source.toolkit", "HelmChart", "till", json!({"spec": chart}));
    let release = json!({"spec": {"chartRef": reference("HelmChart", "till")}, "status": {"history": [{"chartVersion": "2.0.1"}]}});
    create(&site, "helm.toolkit", "HelmRelease", "store", release);
    Way::HelmApply.apply(&site.cluster, &WEB.replacen("name: web", "name: till", 1));
    site.await_answer("delete deploy/till", 1, "https://example.com/platform.git@2.0.1, ./charts/till)");
    set_status(&site, "helmrelease/store", json!({"lastAttemptedRevision": "2.0.1"}));
    set_status(&site, "helmchart/till", json!({"artifact": {"revision": "2.1.0"}}));
    site.await_answer("delete deploy/till", 1, "it last applied 2.0.1, but tracks 2.1.0");
}
