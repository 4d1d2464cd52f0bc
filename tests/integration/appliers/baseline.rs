//! No write but the applier's changes the baseline, and what we cannot know is said to be unknown.

use serde_json::json;

use super::support::{Followed, HOTFIX, KUSTOMIZE, OPERATOR, Way, install_flux, kustomization};
use crate::support::{APPLIER, Project, WEB, assert_has, eventually};

const REPAIR: &str = "set image deploy/web app=shop/web:1.4.0";
const LENIENT_TO_OPS: &str = "mode: reject\nmodeOverrides: [{users: [ops], mode: annotate}]";
const ADD_TOLERATION: &str = r#"patch deploy/web --field-manager=operator --type=json -p [{"op":"add","path":"/spec/template/spec/tolerations/0","value":{"key":"spot","operator":"Exists"}}]"#;

fn with_pod_field(field: &str) -> String {
    WEB.replace("      containers:", &format!("      {field}\n      containers:"))
}

fn tolerant() -> String {
    with_pod_field("tolerations: [{key: gpu, operator: Equal, value: small}]")
}

fn set_toleration(value: &str) -> String {
    let patch = json!([{"op": "replace", "path": "/spec/template/spec/tolerations/1/value", "value": value}]);
    format!("patch deploy/web --type=json -p {patch}")
}

fn assert_only_the_edit_is_blamed(site: &Followed) {
    site.cluster.kubectl(OPERATOR, ADD_TOLERATION).ok();
    site.diff(&[]).ok();
    site.assert_refuses(&set_toleration("large"), &[r#"git has "small""#]);
    site.cluster.kubectl("ops", &set_toleration("large")).ok();
    let report = site.diff(&["-ojson"]).exits(1).json();
    assert_eq!(report["objects"][0]["driftedFields"], 1, "{report}");
    assert_eq!(report["objects"][0]["drift"][0]["git"], r#""small""#);
    site.dev(&set_toleration("small")).ok();
    site.diff(&[]).ok();
}

#[test]
fn an_atomic_list_stays_guarded_and_an_operators_entry_is_blamed_on_nobody() {
    let site = Followed::start(LENIENT_TO_OPS);
    for way in Way::ALL {
        way.apply(&site.cluster, &tolerant());
        assert_only_the_edit_is_blamed(&site);
        site.cluster.kubectl(way.user(), "delete deploy/web").ok();
    }
}

#[test]
fn that_holds_for_a_listed_source_too() {
    let site = Followed::with(Project::new(LENIENT_TO_OPS, &[("web.yaml", &tolerant())]));
    site.cluster.apply(APPLIER, &tolerant()).ok();
    assert_only_the_edit_is_blamed(&site);
}

#[test]
fn a_server_side_apply_that_changes_nothing_frees_nothing() {
    let site = Followed::start("mode: reject");
    let as_root = r#"patch deploy/web -p {"spec":{"template":{"spec":{"securityContext":{"runAsUser":0}}}}}"#;
    for (way, is_export) in Way::ALL.into_iter().flat_map(|way| [(way, true), (way, false)]) {
        way.apply(&site.cluster, WEB);
        let manifest = if is_export { site.dev("get deploy/web -oyaml").ok() } else { WEB.into() };
        site.cluster.admin(&["apply", "--server-side", "--as=dev", "-f-"], &manifest).ok();
        site.assert_refuses(as_root, &["runAsUser"]);
        site.assert_refuses(HOTFIX, &[r#"git has "shop/web:1.4.0""#]);
        assert_has(&site.diff(&[]).ok(), &["1 object guarded"]);
        site.cluster.kubectl(way.user(), "delete deploy/web").ok();
    }
}

#[test]
fn the_guard_outlasts_the_folding_of_old_entries() {
    let site = Followed::start("mode: reject");
    for (way, is_reviewed) in
        [Way::ArgoClientSide, Way::HelmUpdate].into_iter().flat_map(|way| [(way, true), (way, false)])
    {
        way.apply(&site.cluster, WEB);
        let forged = json!({"metadata": {"managedFields": [{"manager": "ancient-changes", "operation": "Update",
            "apiVersion": "apps/v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:paused": {}}}}]}});
        site.assert_refuses(&format!("patch deploy/web --type=merge -p {forged}"), &["managedFields"]);
        let fold = || {
            for number in 0..11 {
                let annotate = format!("annotate deploy/web seen-{number}=yes --field-manager=tool-{number}");
                site.cluster.kubectl(OPERATOR, &annotate).ok();
            }
        };
        if is_reviewed {
            fold()
        } else {
            site.unreviewed(fold)
        }
        let entries = site.cluster.get("deploy/web")["metadata"]["managedFields"].to_string();
        assert!(entries.contains("ancient-changes") && !entries.contains("-controller"), "{entries}");
        site.assert_refuses(HOTFIX, &[r#"git has "shop/web:1.4.0""#]);
        site.cluster
            .kubectl(OPERATOR, "annotate deploy/web seen-0=again --overwrite --field-manager=tool-0")
            .ok();
        assert_has(&site.diff(&[]).output(), &["1 object guarded"]);
        site.cluster.kubectl(way.user(), "delete deploy/web").ok();
    }
}

#[test]
fn what_plain_helm_made_before_the_applier_came_counts_as_declared() {
    let site = Followed::start("mode: reject");
    let manifest = with_pod_field("securityContext: {runAsNonRoot: true}");
    site.cluster.admin(&["create", "--field-manager=helm", "-f-"], &manifest).ok();
    let adopt = "label deploy/web helm.toolkit.fluxcd.io/name=store --field-manager=helm-controller";
    site.cluster.kubectl(Way::HelmUpdate.user(), adopt).ok();
    let remove = r#"patch deploy/web -p {"spec":{"template":{"spec":{"securityContext":null}}}}"#;
    site.assert_refuses(remove, &["runAsNonRoot: git has true"]);
    site.diff(&[]).ok();
}

#[test]
fn a_restore_from_backup_keeps_what_was_saved() {
    let site = Followed::start(LENIENT_TO_OPS);
    Way::Kustomize.apply(&site.cluster, WEB);
    site.cluster.kubectl("ops", HOTFIX).ok();
    let mut backup = site.cluster.get("deploy/web");
    site.cluster.kubectl(KUSTOMIZE, "delete deploy/web").ok();

    // As Velero does it: a create, then a patch of managedFields.
    let entries = json!({"metadata": {"managedFields": backup["metadata"]["managedFields"].take()}});
    json_patch::merge(
        &mut backup["metadata"],
        &json!({"uid": null, "resourceVersion": null, "managedFields": null}),
    );
    site.cluster
        .admin(&["create", "--as", OPERATOR, "--field-manager=velero", "-f-"], &backup.to_string())
        .ok();
    site.cluster
        .admin(&["patch", "deploy/web", "--as", OPERATOR, "--type=merge", "-p", &entries.to_string()], "")
        .ok();
    site.assert_refuses("set image deploy/web app=shop/web:again", &[r#"git has "shop/web:1.4.0""#]);
    site.dev(REPAIR).ok();
    site.diff(&[]).ok();
}

#[test]
fn a_field_edited_before_the_install_is_unknown_until_the_applier_applies() {
    let site = Followed::start("mode: reject");
    Way::Kustomize.apply(&site.cluster, WEB);
    site.unreviewed(|| drop(site.dev(HOTFIX).ok()));
    let restore = "flux reconcile kustomization store -n shop";
    let report = site.diff(&[]).exits(1).stdout;
    assert_has(&report, &["git:  (unknown)", restore, "0 compared exactly, 1 only by field ownership"]);

    for image in ["again", "1.4.0"] {
        let warning = site.dev(&format!("set image deploy/web app=shop/web:{image}")).exits(0).stderr;
        assert_has(&warning, &["the declared value is unknown", restore]);
        assert!(!warning.contains("not in git"), "{warning}");
        assert_eq!(site.annotation("deploy/web")["by"], "dev");
    }
    site.assert_refuses("set env deploy/web MODE=debug", &[r#"git has "live""#]);

    Way::Kustomize.apply(&site.cluster, WEB);
    assert_eq!(site.annotations("deploy/web"), "");
    site.assert_refuses(HOTFIX, &[r#"git has "shop/web:1.4.0""#]);
}

#[test]
fn a_namespace_may_go_if_each_object_in_it_may() {
    let site = Followed::start("mode: reject");
    install_flux(&site.cluster);
    let ids = ["shop_once__ConfigMap", "shop_gone__ConfigMap", "shop_web_apps_Deployment"];
    site.cluster.apply(APPLIER, &kustomization(json!({}), &ids)).ok();
    let once = "{apiVersion: v1, kind: ConfigMap, metadata: {name: once, annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}}}";
    Way::Kustomize.apply(&site.cluster, once);
    Way::Kustomize.apply(&site.cluster, WEB);
    let delete = || site.dev("delete namespace shop --dry-run=server");
    eventually("the inventory is known", || delete().stderr.contains("Deployment shop/web"));

    site.cluster.kubectl(KUSTOMIZE, "delete deploy/web").ok();
    assert_eq!(delete().exits(0).stderr, "");
}

#[test]
fn an_entry_too_deep_to_read_does_not_hide_the_appliers() {
    let site = Followed::start("mode: reject");
    Way::Kustomize.apply(&site.cluster, WEB);
    let fields = (0..200).fold(json!({}), |inner, _| json!({"f:deep": inner}));
    let entry = json!({"manager": "deep", "operation": "Apply", "apiVersion": "apps/v1", "fieldsType": "FieldsV1", "fieldsV1": fields});
    let patch = json!([{"op": "add", "path": "/metadata/managedFields/-", "value": entry}]);
    site.dev(&format!("patch deploy/web --type=json -p {patch}")).ok();
    assert_has(&site.dev("get deploy/web -ojson --show-managed-fields").ok(), &["f:deep"]);
    site.assert_refuses(HOTFIX, &[r#"git has "shop/web:1.4.0""#]);
}
