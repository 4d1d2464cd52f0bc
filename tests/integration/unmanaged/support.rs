use std::process::Command;

use serde_json::{Value, json};

use crate::appliers::support::{Way, install_flux, kustomization, open_to_service_accounts};
use crate::install::support::Release;
use crate::support::{Cluster, Daemon, Ran, Server, WEB, eventually, yaml};

pub const KEY: &str = "driftgate.dev/unmanaged";
pub const BIND: &str = "create rolebinding admin --clusterrole=admin --user=dev";
pub const OPEN_POLICY: &str = "---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open}, spec: {podSelector: {}, ingress: [{}]}}";

/// The chart, following Argo CD and Flux, rejecting drift and failing closed. A Kustomization has applied `web`.
pub fn install(values: Value) -> (Release, Server) {
    let mut all = json!({"config": {"scan": {"interval": "1s"}}});
    json_patch::merge(&mut all, &values);
    all["config"]["sources"] = Value::Null;
    let release = Release::install(&[], all);
    deploy_web(&release.cluster);
    let server = release.start_pod();
    await_answer(&release.cluster, BIND, "is not declared in git");
    (release, server)
}

pub fn deploy_web(cluster: &Cluster) {
    open_to_service_accounts(cluster);
    install_flux(cluster);
    cluster.apply("dev", &kustomization(json!({}), &["shop_web_apps_Deployment"])).ok();
    Way::Kustomize.apply(cluster, WEB);
}

/// Waits until a dry run of `dev`'s command warns or fails with this text.
#[track_caller]
pub fn await_answer(cluster: &Cluster, command: &str, text: &str) {
    eventually(&format!("`{command}` gets `{text}`"), || {
        cluster.kubectl("dev", &format!("{command} --dry-run=server")).stderr.contains(text)
    });
}

pub fn annotation(cluster: &Cluster, object: &str, key: &str) -> Value {
    cluster.get(object)["metadata"]["annotations"][key].as_str().map(yaml).unwrap_or_default()
}

/// The annotations that open an object for ten minutes.
pub fn open() -> Value {
    let until = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(10);
    json!({"driftgate.dev/break-glass": "outage", "driftgate.dev/break-glass-until": until})
}

/// Each unmanaged object in a JSON report, in order, as `Kind namespace/name`.
#[track_caller]
pub fn unmanaged(diff: &Ran) -> Vec<String> {
    let report = diff.json();
    let objects =
        report["objects"].as_array().unwrap().iter().filter(|object| object["status"] == "unmanaged");
    let title = |object: &Value| {
        let [kind, namespace, name] = ["kind", "namespace", "name"].map(|key| object[key].as_str());
        format!("{} {}", kind.unwrap(), Vec::from_iter(namespace.into_iter().chain(name)).join("/"))
    };
    objects.map(title).collect()
}

/// The real one, with each controller under its own service account.
pub fn start_controller_manager(cluster: &Cluster) -> Daemon {
    let mut command = Command::new("kube-controller-manager");
    command.arg("--kubeconfig").arg(cluster.kubeconfig());
    command.arg("--service-account-private-key-file").arg(cluster.path("sa.key"));
    command.args(["--use-service-account-credentials", "--secure-port=0"]);
    let daemon = Daemon::start(&mut command, &cluster.path("kube-controller-manager.log"));
    eventually("the controllers run", || {
        cluster.kubectl("dev", "get serviceaccount/default configmap/kube-root-ca.crt").code == 0
    });
    daemon
}
