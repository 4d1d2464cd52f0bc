//! The Applications that an ApplicationSet makes.

use serde_json::{Value, json};

use super::rig::{ArgoCd, custom, with_argo_cd};
use crate::install::support::{HOTFIX, assert_denied, await_refusal};
use crate::support::{APPLIER, WEB, assert_has, eventually};

const OWNER: &str = "ApplicationSet argocd/shops";
const RETARGET: &str =
    r#"-n argocd patch application/store --type=merge -p {"spec":{"source":{"targetRevision":"HEAD"}}}"#;

fn generate(argo: &ArgoCd, names: &[&str], more: Value) {
    let elements: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
    let template = json!({"metadata": {"name": "{{name}}"}, "spec": argo.spec("{{name}}", json!({}))});
    let mut spec = json!({"generators": [{"list": {"elements": elements}}], "template": template});
    json_patch::merge(&mut spec, &more);
    argo.create(&custom("ApplicationSet", "shops", spec));
}

fn await_exit(argo: &ArgoCd, command: &str, code: i32) {
    eventually(&format!("`{command}` exits {code}"), || argo.dev(command).code == code);
}

#[test]
fn a_generated_application_is_guarded_as_far_as_its_set_keeps_it() {
    with_argo_cd(|argo| {
        argo.commit(&[("store/web.yaml", WEB), ("spare/README", "")]);
        generate(argo, &["store", "spare"], json!({}));
        await_refusal(argo.cluster(), RETARGET, OWNER);
        argo.sync("store", "");
        argo.assert_cli_denied("app delete store --yes", OWNER);
        argo.assert_cli_denied("app set store --directory-recurse", "spec.source.directory");
        argo.assert_cli_denied("app set store --sync-policy=automated", "spec.syncPolicy");
        assert_denied(argo.dev("-n argocd label application/store team=mine"), OWNER);
        argo.cli("app confirm-deletion store").ok();
        assert_has(&argo.diff(&["--fail-on=unguarded,behind"]).ok(), &["3 in sync"]);

        // The controller's own update and delete pass.
        generate(argo, &["store"], json!({"template": {"spec": {"revisionHistoryLimit": 3}}}));
        await_exit(argo, "-n argocd get application/spare", 1);
        eventually("it is updated", || argo.application("store")["spec"]["revisionHistoryLimit"] == 3);

        let pointers = ["/spec/source/targetRevision", "/spec/ignoreDifferences"];
        let ignored = json!([{"name": "store", "jsonPointers": pointers}]);
        generate(
            argo,
            &["store"],
            json!({"ignoreApplicationDifferences": ignored, "preservedFields": {"labels": ["team"]}}),
        );
        await_exit(argo, RETARGET, 0);
        argo.dev("-n argocd label application/store team=mine").ok();
        assert_denied(argo.dev("-n argocd label application/store other=mine"), OWNER);
        let rules = json!({"spec": {"ignoreDifferences": [{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec"]}]}});
        argo.dev(&format!("-n argocd patch application/store --type=merge -p {rules}")).ok();
        argo.refresh("store");
        assert_denied(argo.dev(HOTFIX), "Application argocd/store");
        argo.diff(&[]).ok();

        let with_policy =
            |policy| generate(argo, &["store"], json!({"syncPolicy": {"applicationsSync": policy}}));
        let delete = "-n argocd delete application/store --dry-run=server";
        with_policy("create-update");
        await_exit(argo, delete, 0);
        assert_has(&argo.dev(delete).stderr, &["deletes no Application"]);
        await_refusal(argo.cluster(), "-n argocd label application/store other=mine", OWNER);
        with_policy("create-delete");
        await_exit(argo, "-n argocd label application/store other=mine", 0);
        assert_denied(argo.dev(delete), OWNER);

        // This is what the garbage collector does after a delete with `--cascade=orphan`.
        argo.dev("-n argocd delete applicationset/shops").ok();
        let release =
            r#"-n argocd patch application/store --type=merge -p {"metadata":{"ownerReferences":null}}"#;
        argo.cluster().kubectl(APPLIER, release).ok();
        argo.dev(delete).ok();
    });
}
