//! What Argo CD writes under other names than its controller's.

use serde_json::{Value, json};

use super::rig::{custom, settings, with_argo_cd};
use crate::install::support::{HOTFIX, SETTINGS, assert_denied, await_refusal, document};
use crate::support::{APPLIER, WEB, assert_has, eventually};

const DEPLOYER: &str = "system:serviceaccount:shop:deployer";

fn project(name: &str, more: Value) -> Value {
    let mut spec = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    json_patch::merge(&mut spec, &more);
    custom("AppProject", name, spec)
}

#[test]
fn a_projects_account_may_sync_its_own_applications_and_nothing_else() {
    with_argo_cd(|argo| {
        argo.commit(&[("store/web.yaml", WEB), ("other/settings.yaml", &document(SETTINGS))]);
        argo.deploy("other", json!({}));
        argo.create(&settings(
            "ConfigMap",
            "argocd-cm",
            json!({"application.sync.impersonation.enabled": "true"}),
        ));
        let account =
            |namespace, name| json!({"server": "*", "namespace": namespace, "defaultServiceAccount": name});
        let remote =
            json!({"server": "https://*.example.com", "namespace": "*", "defaultServiceAccount": "remote"});
        let accounts =
            [remote, account("till", "cashier"), account("sh*", "deployer"), account("*", "fallback")];
        argo.create(&project("retail", json!({"destinationServiceAccounts": accounts})));
        argo.deploy(
            "store",
            json!({"project": "retail", "destination": {"server": null, "name": "in-cluster"}}),
        );
        await_refusal(argo.cluster(), HOTFIX, "Application argocd/store");

        for (version, flags) in [("1.5.0", ""), ("1.6.0", "--server-side"), ("1.7.0", "--replace")] {
            argo.commit(&[("store/web.yaml", &WEB.replace("1.4.0", version))]);
            argo.sync("store", flags);
            assert_denied(argo.dev(HOTFIX), &format!(r#"git has "shop/web:{version}""#));
        }
        argo.cluster().kubectl(DEPLOYER, &format!("{HOTFIX} --dry-run=server")).ok();
        for stranger in ["remote", "cashier", "fallback"] {
            let user = format!("system:serviceaccount:shop:{stranger}");
            assert_denied(argo.cluster().kubectl(&user, HOTFIX), "Application argocd/store");
        }
        assert_denied(
            argo.cluster().kubectl(DEPLOYER, "delete configmap/settings"),
            "Application argocd/other",
        );
        let patch = r#"app patch-resource store --kind=Deployment --resource-name=web --patch={"spec":{"replicas":9}}"#;
        argo.assert_cli_denied(patch, "git has 3");
        assert_denied(
            argo.cluster().kubectl(DEPLOYER, &format!("{HOTFIX} --field-manager=argocd-server")),
            "git has",
        );

        argo.commit(&[("store/web.yaml", &document(&SETTINGS.replace("settings", "last")))]);
        argo.sync("store", "--prune");
        assert!(argo.cluster().get("deploy/web")["metadata"]["deletionTimestamp"].is_string());
        assert_eq!(argo.server.metric("untrusted_applier_writes_total", &[]), Some(0.0));
    });
}

#[test]
fn argo_cd_can_manage_the_objects_in_which_its_server_keeps_state() {
    with_argo_cd(|argo| {
        let role =
            json!({"name": "ci", "policies": ["p, proj:retail:ci, applications, sync, retail/*, allow"]});
        let own = [
            settings("Secret", "argocd-secret", Value::Null),
            settings("ConfigMap", "argocd-cm", json!({"accounts.robot": "apiKey, login"})),
            project("retail", json!({"roles": [role]})),
        ];
        argo.commit(&[("itself/all.yaml", &own.map(|object| document(&object.to_string())).concat())]);
        let destination = json!({"namespace": "argocd"});
        argo.deploy(
            "itself",
            json!({"destination": destination, "syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}),
        );
        let add_key = r#"-n argocd patch secret/argocd-secret -p {"stringData":{"admin.tokens":"[]"}}"#;
        await_refusal(argo.cluster(), add_key, "Application argocd/itself");

        // As at a first start, the server finds no signing key and no password.
        let empty = r#"-n argocd patch secret/argocd-secret --type=merge -p {"data":null}"#;
        argo.cluster().kubectl(APPLIER, empty).ok();
        argo.restart("argocd-server");
        argo.log_in();
        eventually("a token is made", || argo.cli("account generate-token --account=robot").code == 0);
        argo.cli("proj role create-token retail ci").ok();
        argo.assert_cli_denied("proj role create retail everything", "spec.roles");
        let widen =
            r#"--kind=ConfigMap --resource-name=argocd-cm --patch={"data":{"accounts.mine":"login"}}"#;
        argo.assert_cli_denied(&format!("app patch-resource itself {widen}"), "accounts.mine");
        let change = format!(
            "account update-password --current-password={} --new-password=planted-password",
            argo.password()
        );
        argo.cli(&change).ok();
        assert_has(&argo.diff(&[]).ok(), &["3 in sync"]);
        assert_eq!(argo.server.metric("drift_total", &[]), Some(2.0));
    });
}
