//! Everyday writes that must pass, each beside one that must not.

use serde_json::json;

use super::support::{Followed, HOTFIX, OPERATOR, Way, install_flux, install_kind, kustomization};
use crate::install::support::assert_denied;
use crate::support::{APPLIER, MockWebhook, WEB, assert_has, eventually};

#[test]
fn a_preview_passes_with_a_warning_and_shows_nothing_of_ours() {
    for (mode, fate) in [("reject", "refused"), ("annotate", "recorded as drift")] {
        let site = Followed::start(&format!("mode: {mode}"));
        Way::Kustomize.apply(&site.cluster, WEB);
        let next = WEB.replace("1.4.0", "1.5.0");
        let kubectl = |arguments: &str| {
            site.cluster.admin(&Vec::from_iter(arguments.split(' ').chain(["--as=dev", "-f-"])), &next)
        };
        let as_flux = "apply --server-side --force-conflicts --field-manager=kustomize-controller";
        for preview in
            [&format!("{as_flux} --dry-run=server -oyaml"), "diff", "diff --server-side --force-conflicts"]
        {
            let ran = kubectl(preview);
            assert_has(&ran.stdout, &["shop/web:1.5.0"]);
            assert_has(&ran.stderr, &[&format!("applied by hand it would be {fate}"), "git has"]);
            assert!(
                !ran.stdout.contains("driftgate.dev") && !ran.stderr.contains("trusted"),
                "{}",
                ran.output()
            );
        }
        let ran = site.dev(&format!("{HOTFIX} --dry-run=server -oyaml")).exits((mode == "reject").into());
        assert!(ran.stderr.contains("git has") && !ran.stdout.contains("driftgate.dev"), "{}", ran.output());
        assert_eq!(site.server.metric("untrusted_applier_writes_total", &[]), Some(0.0));

        let ran = kubectl(as_flux).exits((mode == "reject").into());
        assert!(ran.stderr.contains("git has") && !ran.stderr.contains("trusted"), "{}", ran.stderr);
    }
}

#[test]
fn what_earlier_admission_changes_is_not_blamed_on_the_requester() {
    let site = Followed::start("mode: reject");
    for (index, way) in Way::ALL.into_iter().enumerate() {
        way.apply(&site.cluster, &WEB.replacen("name: web", &format!("name: web-{index}"), 1));
    }
    let webhook = MockWebhook::start(&site.project, |_| {
        json!([
            {"op": "add", "path": "/metadata/labels/cost-centre", "value": "retail"},
            {"op": "add", "path": "/spec/template/spec/tolerations", "value": [{"key": "spot", "operator": "Exists"}]},
            {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror.example/web:1.4.0"},
        ])
    });
    site.cluster.register("000-a-policy", &webhook.url, &site.project, &["deployments"]);
    eventually("the policy holds", || {
        site.cluster.admin(&["create", "--dry-run=server", "-oyaml", "-f-"], WEB).ok().contains("retail")
    });
    for index in 0..Way::ALL.len() {
        site.assert_refuses(&format!("label deploy/web-{index} cost-centre=retail"), &["cost-centre"]);
        site.assert_refuses(&format!("set env deploy/web-{index} DEBUG=1"), &["DEBUG"]);
        let account = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": format!("web-{index}")},
            "spec": {"template": {"spec": {"serviceAccount": "admin"}}}});
        let apply = ["--as=dev", "apply", "--server-side", "--field-manager=mine", "-f-"];
        assert_denied(site.cluster.admin(&apply, &account.to_string()), "serviceAccount");
        assert_eq!(site.dev(&format!("rollout restart deploy/web-{index}")).exits(0).stderr, "");
    }
    assert_has(&site.diff(&[]).ok(), &["mutated by another webhook", "5 in sync"]);
}

#[test]
fn a_write_to_an_object_that_a_rule_covers_whole_is_counted() {
    let site = Followed::start(
        "mode: reject\nignoreDifferences: [{kind: Deployment, name: web, jsonPointers: ['*']}]",
    );
    Way::Kustomize.apply(&site.cluster, WEB);
    for write in [HOTFIX, "rollout restart deploy/web", "delete deploy/web"] {
        site.dev(write).ok();
    }
    assert_eq!(site.server.metric("unguarded_writes_total", &[("reason", "ignored")]), Some(2.0));
}

#[test]
fn an_operator_may_fill_a_blank_secret_again_and_again() {
    let site = Followed::start("mode: reject");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: cert}, data: {tls.crt: '', tls.key: Cg==, kept: a2VwdA==}}";
    let write = |key: &str, value: &str| {
        format!("patch secret/cert --field-manager=operator -p {}", json!({"stringData": {key: value}}))
    };
    for way in Way::ALL {
        way.apply(&site.cluster, secret);
        for (key, value) in [("tls.crt", "planted-1"), ("tls.key", "planted-2"), ("tls.key", "planted-3")] {
            site.assert_refuses(&write(key, "mine"), &[key]);
            assert_eq!(site.cluster.kubectl(OPERATOR, &write(key, value)).exits(0).stderr, "", "{way:?}");
        }
        assert_denied(site.cluster.kubectl(OPERATOR, &write("kept", "other")), "kept");
        assert!(!site.annotations("secret/cert").contains("cGxhbnRlZC"));
        site.diff(&[]).ok();
        site.cluster.kubectl(way.user(), "delete secret/cert").ok();
    }
}

#[test]
fn the_flux_operators_page_can_suspend_and_resume_what_its_user_may() {
    let site = Followed::start("mode: reject");
    install_flux(&site.cluster);
    install_kind(&site.cluster, "fluxcd.controlplane.io", "ResourceSetInputProvider", "pools");
    let provider =
        "{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSetInputProvider, metadata: {name: branches}}";
    Way::Kustomize.apply(&site.cluster, provider);
    Way::Kustomize.apply(
        &site.cluster,
        &kustomization(
            json!({}),
            &[
                "shop_store_kustomize.toolkit.fluxcd.io_Kustomization",
                "shop_branches_fluxcd.controlplane.io_ResourceSetInputProvider",
            ],
        ),
    );
    let [by, reconcile] = ["suspendedBy", "reconcile"].map(|key| format!("fluxcd.controlplane.io/{key}"));
    let annotations = |annotations| json!({"metadata": {"annotations": annotations}});
    for (object, suspend, resume) in [
        (
            "pools/branches",
            annotations(json!({&by: "admin", &reconcile: "disabled"})),
            annotations(json!({&by: null, &reconcile: "enabled", "reconcile.fluxcd.io/requestedAt": "now"})),
        ),
        (
            "kustomization/store",
            json!({"metadata": {"annotations": {&by: "admin"}}, "spec": {"suspend": true}}),
            json!({"metadata": {"annotations": {&by: null}}, "spec": {"suspend": null}}),
        ),
    ] {
        site.assert_refuses(&format!("patch {object} --type=merge -p {suspend}"), &["may pause or resume"]);
        for patch in [suspend, resume] {
            site.cluster.admin(&["patch", object, "--type=merge", "-p", &patch.to_string()], "").ok();
        }
        assert_eq!(site.annotation(object), json!(null));
    }
    site.diff(&[]).ok();
}

#[test]
fn a_rule_that_selects_on_a_controllers_label_holds_for_service_accounts_alone() {
    let jq = r#"select(.metadata.labels.tuned == "yes") | .spec.template.spec.containers[].image"#;
    let site = Followed::start(&format!(
        "mode: reject\nignoreDifferences: [{}]",
        json!({"jqPathExpressions": [jq]})
    ));
    install_flux(&site.cluster);
    let rules = json!([{"paths": ["/spec/replicas"], "target": {"labelSelector": "tuned=yes"}}]);
    site.cluster.apply(APPLIER, &kustomization(json!({"ignore": rules}), &["shop_web_apps_Deployment"])).ok();
    Way::Kustomize.apply(&site.cluster, WEB);
    site.await_answer(HOTFIX, 1, "example.com/platform.git");
    let edits = [HOTFIX, r#"patch deploy/web -p {"spec":{"replicas":5}}"#];
    let operator =
        |command: &str| site.cluster.kubectl(OPERATOR, &format!("{command} --field-manager=operator"));
    edits.iter().for_each(|edit| assert_denied(operator(edit), "git has"));
    operator("label deploy/web tuned=yes").ok();
    for edit in edits {
        site.assert_refuses(edit, &["git has"]);
        assert_eq!(operator(edit).exits(0).stderr, "");
    }
    site.diff(&[]).ok();
}
