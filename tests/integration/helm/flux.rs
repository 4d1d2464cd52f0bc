//! HelmReleases. The real Helm stands in for helm-controller, with its field manager, account and labels.

use serde_json::{Value, json};

use super::support::{HOTFIX, Helm, bare_cluster, driftgate, findings, install, rename_manager};
use crate::appliers::support::{HELM, install_kind};
use crate::install::support::{assert_denied, await_refusal};
use crate::support::{Cluster, Project, assert_has, eventually, run};

const TENANT: &str = "system:serviceaccount:shop:tenant";

/// Installs the release `web` in `shop`, and moves its record to `storage`.
fn install_as_flux<'c>(cluster: &'c Cluster, project: &Project, storage: &str) -> Helm<'c> {
    let helm = Helm::new("helm3", cluster, project);
    let labels = "helm.toolkit.fluxcd.io/name: store, helm.toolkit.fluxcd.io/namespace: shop";
    let deployment = crate::support::WEB.replacen("{app: web}", &format!("{{app: web, {labels}}}"), 1);
    let settings =
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings, labels: {{{labels}}} }} }}");
    let manifests = format!("{}---\n{settings}", deployment.replace("1.4.0", "{{ .Values.tag }}"));
    project.write("shop/templates/all.yaml", &manifests);
    helm.run(HELM, "install web CHART").ok();
    rename_manager(cluster, "deploy/web configmap/settings", "helm-controller");

    let name = "secret/sh.helm.release.v1.web.v1";
    let mut record = cluster.get(name);
    cluster.kubectl(HELM, &format!("delete {name}")).ok();
    record["metadata"] = json!({"name": record["metadata"]["name"], "labels": record["metadata"]["labels"]});
    let create = ["--as", HELM, "-n", storage, "create", "--field-manager=helm-controller", "-f-"];
    run(cluster.client("kubectl").args(create), &record.to_string()).ok();

    install_kind(cluster, "helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases");
    cluster.apply(HELM, &helm_release(storage).to_string()).ok();
    helm
}

/// With no inventory, as before Flux 2.8.
fn helm_release(storage: &str) -> Value {
    json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v1", "kind": "HelmRelease", "metadata": {"name": "store"},
        "spec": {"chart": {"spec": {"chart": "shop"}}, "serviceAccountName": "tenant"},
        "status": {"storageNamespace": storage, "history": [{"name": "web", "namespace": "shop", "chartVersion": "1.2.0"}]},
    })
}

#[test]
fn a_helmrelease_is_compared_with_its_record_in_its_storage_namespace() {
    let (cluster, project) = bare_cluster();
    install_as_flux(&cluster, &project, "default");
    cluster.kubectl("dev", "set env deploy/web MODE-").ok();
    cluster.kubectl("dev", "delete configmap/settings").ok();
    let removed = r#"removed Deployment/web spec.template.spec.containers[name=app].env[name=MODE] {"name":"MODE","value":"live"}"#;
    for args in ["diff", "diff -n shop", "diff helmrelease/store", "diff release/web -n shop"] {
        let report = driftgate(cluster.kubeconfig(), &format!("{args} -o json")).exits(1).json();
        assert_eq!(findings(&report), ["missing ConfigMap/settings", removed], "{args}");
        let first = &report["objects"][0];
        assert_eq!([&first["source"], &first["applier"]], ["HelmRelease/shop/store", "flux"]);
    }
    let text = driftgate(cluster.kubeconfig(), "diff deploy/web").exits(1).stdout;
    assert_has(&text, &["HelmRelease shop/store", "release shop/web, revision 1", "MODE"]);
}

#[test]
fn a_hand_upgrade_of_a_helmrelease_that_nobody_saw_is_drift() {
    let (cluster, project) = bare_cluster();
    install_as_flux(&cluster, &project, "shop").run("dev", "upgrade web CHART --set tag=hotfix").ok();
    let report = driftgate(cluster.kubeconfig(), "diff -o json").exits(1).json();
    let image = r#"changed Deployment/web spec.template.spec.containers[name=app].image "shop/web:1.4.0""#;
    assert_eq!(findings(&report), [image]);
}

#[test]
fn helm_by_hand_is_refused_on_a_helmrelease_and_on_nothing_else() {
    let (release, _server) = install(json!({"config": {"appliers": ["argocd", "flux"]}}));
    let cluster = &release.cluster;
    let helm = install_as_flux(cluster, &release.project, "shop");
    await_refusal(cluster, HOTFIX, "HelmRelease shop/store");
    eventually("creates of records are sent to us", || {
        let record = "create secret generic sh.helm.release.v1.web.v9 --dry-run=server";
        cluster.kubectl("dev", record).stderr.contains("HelmRelease shop/store")
    });
    for command in ["upgrade web CHART --set tag=hotfix", "rollback web 1", "uninstall web"] {
        let said = helm.run("dev", command).exits(1).stderr;
        assert_has(&said, &["declared in git (HelmRelease shop/store", "Change it in git"]);
    }
    assert_eq!(helm.history(), "1 deployed");

    // helm-controller writes the records as the account that the HelmRelease names.
    assert_eq!(helm.run(TENANT, "upgrade web CHART --set tag=1.5.0").exits(0).stderr, "");
    assert_denied(helm.run("system:serviceaccount:shop:other", "rollback web 1"), "rolls it back");
    helm.run(TENANT, "uninstall web").ok();

    for command in
        ["install mine CHART --create-namespace", "upgrade mine CHART --set tag=2", "uninstall mine"]
    {
        release
            .project
            .write("shop/templates/all.yaml", &crate::support::WEB.replace("1.4.0", "{{ .Values.tag }}"));
        assert_eq!(helm.run("dev", command).exits(0).stderr, "", "{command}");
    }
}
