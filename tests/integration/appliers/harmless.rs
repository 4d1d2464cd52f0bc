//! Our annotations leak nothing, revive nothing, and make no legal write fail.

use serde_json::{Value, json};

use super::support::{Followed, HOTFIX, Way, install_kind};
use crate::support::{APPLIER, WEB, assert_has, yaml};

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

#[test]
fn a_credential_is_neither_shown_nor_saved() {
    let site = Followed::start("");
    let manifest = WEB
        .replace("          env:", "          args: [--token, planted-1, --verbose]\n          env:")
        + "            - {name: DB_PASSWORD, value: planted-2}\n            - {name: DB, value: 'postgres://shop:planted-3@db'}\n";
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {apiKey: planted-4, secretName: shown}}";
    for way in Way::ALL {
        way.apply(&site.cluster, &manifest);
        way.apply(&site.cluster, settings);
        let mut output = String::new();
        for edit in [
            r#"patch deploy/web --type=json -p [{"op":"remove","path":"/spec/template/spec/containers/0/args"}]"#,
            "set env deploy/web DB_PASSWORD-",
            "set env deploy/web DB=postgres://shop:planted-5@db NEW_TOKEN=planted-6",
            r#"patch cm/settings -p {"data":{"apiKey":null,"secretName":null}}"#,
        ] {
            output += &site.dev(edit).exits(0).stderr;
        }
        assert_has(&output, &["DB_PASSWORD", "(hidden)", "--verbose", r#""shown""#]);
        output += &(site.annotations("deploy/web") + &site.annotations("cm/settings"));
        output += &(site.diff(&["--explain"]).exits(1).output() + &site.server.log());
        assert!(!output.contains("planted"), "{way:?}: {output}");
        site.cluster.kubectl(way.user(), "delete deploy/web cm/settings").ok();
    }
}

#[test]
fn a_credential_that_nobody_has_changed_stays_guarded() {
    let site = Followed::start("mode: reject\nmodeOverrides: [{users: [ops], mode: annotate}]");
    Way::Kustomize.apply(
        &site.cluster,
        &WEB.replace("          env:", "          args: [--token=planted, --quiet]\n          env:"),
    );
    let set_argument = |index: usize, value: &str| {
        let path = format!("/spec/template/spec/containers/0/args/{index}");
        format!(
            "patch deploy/web --type=json -p {}",
            json!([{"op": "replace", "path": path, "value": value}])
        )
    };
    site.cluster.kubectl("ops", &set_argument(1, "--verbose")).ok();
    assert!(!site.annotations("deploy/web").contains("planted"));
    site.assert_refuses(&set_argument(0, "--token=other"), &["(hidden)"]);
    site.dev(&set_argument(1, "--quiet")).ok();
    site.diff(&[]).ok();
}

#[test]
fn the_appliers_dry_run_shows_no_change_unless_git_has_one() {
    let site = Followed::start("");
    Way::ArgoServerSide.apply(&site.cluster, WEB);
    site.dev(HOTFIX).ok();
    site.dev("set image deploy/web app=shop/web:1.4.0").ok();
    let stored = site.cluster.get("deploy/web")["metadata"]["annotations"].take();
    let annotations_after = |manifest: &str| {
        let mut manifest = yaml(manifest);
        manifest["metadata"]["annotations"] = json!({TRACKING_ID: stored[TRACKING_ID]});
        let apply = "apply --server-side --force-conflicts --dry-run=server --field-manager=argocd-controller -ojson -f-";
        let arguments: Vec<_> = apply.split(' ').chain(["--as", APPLIER]).collect();
        site.cluster.admin(&arguments, &manifest.to_string()).exits(0).json()["metadata"]["annotations"]
            .take()
    };
    assert!(stored["driftgate.dev/baseline"].is_string());
    assert_eq!(annotations_after(WEB), stored);
    assert_eq!(annotations_after(&WEB.replace("1.4.0", "1.5.0"))["driftgate.dev/baseline"], Value::Null);
}

/// Stands in for the Deployment controller: makes revision 1, of another image, with these annotations.
fn make_old_revision(site: &Followed, mut annotations: Value) {
    let deployment = site.cluster.get("deploy/web");
    annotations["deployment.kubernetes.io/revision"] = "1".into();
    let mut template = deployment["spec"]["template"].clone();
    template["spec"]["containers"][0]["image"] = "shop/web:1.3.0".into();
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": deployment["metadata"]["uid"], "controller": true});
    let replica_set = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet",
        "metadata": {"name": "web-1", "labels": {"app": "web"}, "annotations": annotations, "ownerReferences": [owner]},
        "spec": {"selector": deployment["spec"]["selector"], "template": template},
    });
    site.cluster.admin(&["create", "-f-"], &replica_set.to_string()).ok();
}

fn open_break_glass() -> Value {
    let until = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(30);
    json!({"driftgate.dev/break-glass": "outage", "driftgate.dev/break-glass-until": until,
           "kustomize.toolkit.fluxcd.io/reconcile": "disabled", "driftgate.dev/pause": "{}"})
}

#[test]
fn a_rollback_is_never_blocked_in_annotate_mode_and_reopens_nothing() {
    let site = Followed::start("");
    Way::Kustomize.apply(&site.cluster, WEB);
    make_old_revision(&site, open_break_glass());
    let warning = site.dev("rollout undo deploy/web --to-revision=1").exits(0).stderr;
    assert!(warning.contains("shop/web:1.3.0") && !warning.contains("break-glass"), "{warning}");
    let annotations = site.cluster.get("deploy/web")["metadata"]["annotations"].take();
    for key in open_break_glass().as_object().unwrap().keys() {
        assert_eq!(annotations[key], Value::Null, "{key}");
    }
}

#[test]
fn in_reject_mode_a_rollback_needs_a_break_glass_that_is_open_now_and_leaves_it_open() {
    let site = Followed::start("mode: reject");
    Way::Kustomize.apply(&site.cluster, WEB);
    make_old_revision(&site, open_break_glass());
    let undo = || site.cluster.admin(&["rollout", "undo", "deploy/web", "--to-revision=1"], "");
    assert_has(&undo().exits(1).stderr, &[r#"git has "shop/web:1.4.0""#]);

    site.dev("delete replicaset/web-1").ok();
    make_old_revision(&site, json!({}));
    let until = format!(
        "driftgate.dev/break-glass-until={}",
        open_break_glass()["driftgate.dev/break-glass-until"].as_str().unwrap()
    );
    site.cluster.admin(&["annotate", "deploy/web", "driftgate.dev/break-glass=outage", &until], "").ok();
    undo().ok();
    assert_has(&site.dev(HOTFIX).exits(0).stderr, &["allowed by break-glass"]);
}

#[test]
fn near_etcds_limit_we_save_less_and_the_write_goes_through() {
    let site = Followed::start("");
    install_kind(&site.cluster, "example.com", "Pool", "pools");
    for (spare, is_saved) in [(60_000, true), (3_000, false)] {
        let notes = "a".repeat(15_000);
        let filler = "x".repeat(1536 * 1024 - notes.len() - spare);
        let pool = json!({"apiVersion": "example.com/v1", "kind": "Pool", "metadata": {"name": "big"}, "spec": {"notes": notes, "filler": filler}});
        Way::Kustomize.apply(&site.cluster, &pool.to_string());
        let edit = json!({"spec": {"notes": "b".repeat(15_000)}});
        assert_has(
            &site.dev(&format!("patch pool/big --type=merge -p {edit}")).exits(0).stderr,
            &["spec.notes"],
        );
        assert!(
            site.cluster.get("pool/big")["metadata"]["managedFields"].is_array(),
            "the server had to drop managedFields"
        );
        assert_eq!(site.annotations("pool/big").contains("driftgate.dev/baseline"), is_saved);
        site.dev("delete pool/big").ok();
    }
}

#[test]
fn audit_mode_does_not_begin_to_annotate_at_the_appliers_write() {
    let site = Followed::start("mode: audit");
    Way::Kustomize.apply(&site.cluster, WEB);
    site.dev("set env deploy/web DEBUG=1").ok();
    // With a key of ours on the object, the applier's write is judged too.
    site.dev("label deploy/web driftgate.dev/note=x").ok();
    Way::Kustomize.apply(&site.cluster, WEB);
    assert_eq!(site.annotations("deploy/web"), "");
}
