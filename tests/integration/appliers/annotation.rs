//! An admitted edit takes its field from the applier, and our annotations keep track of it.

use serde_json::json;

use super::support::{Followed, HOTFIX, KUSTOMIZE, Way};
use crate::support::{WEB, assert_has};

const IMAGE: &str = "spec.template.spec.containers[name=app].image";

#[test]
fn a_second_edit_a_scan_and_the_repair_all_know_gits_value() {
    let site = Followed::start("");
    for way in Way::ALL {
        way.apply(&site.cluster, WEB);
        site.dev(HOTFIX).ok();
        let warning = site.dev("set image deploy/web app=shop/web:again").exits(0).stderr;
        assert_has(&warning, &[r#"git has "shop/web:1.4.0""#]);
        site.dev("set env deploy/web MODE-").ok();
        let annotation = site.annotation("deploy/web");
        assert_eq!((&annotation["paths"][0], &annotation["by"]), (&json!(IMAGE), &json!("dev")), "{way:?}");
        assert_has(
            &site.diff(&[]).exits(1).stdout,
            &[r#"git:  "shop/web:1.4.0""#, "env[name=MODE]", "by dev at "],
        );

        for repair in ["set image deploy/web app=shop/web:1.4.0", "set env deploy/web MODE=live"] {
            assert_eq!(site.dev(repair).exits(0).stderr, "", "{way:?}");
        }
        assert_eq!(site.annotation("deploy/web"), json!(null), "{way:?}");
        site.diff(&[]).ok();
        assert_has(&site.dev(HOTFIX).exits(0).stderr, &[r#"git has "shop/web:1.4.0""#]);
        site.cluster.kubectl(way.user(), "delete deploy/web").ok();
    }
}

#[test]
fn an_edit_stays_drift_when_flux_takes_its_field_over_and_goes_with_the_apply() {
    let site = Followed::start("");
    Way::Kustomize.apply(&site.cluster, WEB);
    let applied = site.cluster.get("deploy/web")["metadata"]["managedFields"].take();
    site.dev(HOTFIX).ok();
    let cleanup = json!([{"op": "replace", "path": "/metadata/managedFields", "value": applied}]);
    site.cluster
        .kubectl(
            KUSTOMIZE,
            &format!("patch deploy/web --field-manager=kustomize-controller --type=json -p {cleanup}"),
        )
        .ok();
    assert_has(&site.diff(&[]).exits(1).stdout, &[r#"git:  "shop/web:1.4.0""#]);

    Way::Kustomize.apply(&site.cluster, WEB);
    assert_eq!(site.annotation("deploy/web"), json!(null));
    site.diff(&[]).ok();
}

#[test]
fn it_goes_when_git_adopts_the_edit() {
    let site = Followed::start("");
    for way in [Way::ArgoClientSide, Way::ArgoServerSide, Way::Kustomize] {
        way.apply(&site.cluster, WEB);
        site.dev(HOTFIX).ok();
        way.apply(&site.cluster, &WEB.replace("1.4.0", "hotfix"));
        assert_eq!(site.annotation("deploy/web"), json!(null), "{way:?}");
        site.diff(&[]).ok();
        site.cluster.kubectl(way.user(), "delete deploy/web").ok();
    }
}

#[test]
fn it_cannot_be_stripped_through_status() {
    let site = Followed::start("");
    Way::Kustomize.apply(&site.cluster, WEB);
    site.dev(HOTFIX).ok();
    let before = site.annotation("deploy/web");
    // The server drops the spec that is sent here, so it repairs nothing.
    let containers = json!([{"name": "app", "image": "shop/web:1.4.0"}]);
    let strip = json!({"metadata": {"annotations": null}, "spec": {"template": {"spec": {"containers": containers}}}});
    site.dev(&format!("patch deploy/web --subresource=status -p {strip}")).ok();
    assert_eq!(site.annotation("deploy/web"), before);
    assert_eq!(before["paths"], json!([IMAGE]));
}

#[test]
fn it_keeps_nothing_of_a_secrets_value() {
    let site = Followed::start("");
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: cGxhbnRlZC1vbmU=}}";
    Way::Kustomize.apply(&site.cluster, secret);
    site.dev(r#"patch secret/login -p {"stringData":{"password":"planted-two"}}"#).ok();
    let annotation = site.annotations("secret/login");
    assert_has(&annotation, &[r#"{"password":{"$git":"unknown"}}"#]);
    let output = format!("{annotation}{}{}", site.diff(&["--explain"]).exits(1).output(), site.server.log());
    assert!(!output.contains("planted") && !output.contains("cGxhbnRlZC"), "{output}");
}
