//! `adopt` of an unmanaged object.

use serde_json::{Value, json};

use super::support::{BIND, install};
use crate::helm::support::{bare_cluster, driftgate};
use crate::install::support::document;
use crate::support::{WEB, assert_has, run, yaml};

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: api, namespace: shop}, \
    spec: {type: NodePort, selector: {app: api}, ports: [{name: a, port: 80}, {name: b, port: 81, nodePort: 30081}]}}";
const OTHERS: [&str; 5] = [
    "{apiVersion: v1, kind: Service, metadata: {name: headless, namespace: shop}, spec: {clusterIP: None, selector: {app: api}}}",
    "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open, namespace: shop}, spec: {podSelector: {}, ingress: [{}]}}",
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: odd, namespace: shop}, data: {'no': 'on', empty: '', text: \"a\\nb\\n\", name: '1.0'}}",
    "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, \
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    "{apiVersion: v1, kind: Namespace, metadata: {name: play, labels: {team: a}}}",
];

#[test]
fn the_manifest_is_what_the_person_wrote() {
    let (release, _server) = install(json!({}));
    let cluster = &release.cluster;
    let _controllers = super::support::start_controller_manager(cluster);
    let mut api = yaml(&WEB.replace("web", "api"));
    api["metadata"]["namespace"] = "shop".into();
    api["spec"]["template"]["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    let manifests: Vec<Value> = [SERVICE].into_iter().chain(OTHERS).map(yaml).chain([api]).collect();
    for verb in ["apply", "create", "apply --server-side"] {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests}).to_string();
        let arguments: Vec<_> = verb.split(' ').chain(["-f-"]).collect();
        cluster.admin(&arguments, &list).ok();
        cluster.kubectl("dev", "rollout restart deploy/api").ok();
        for manifest in &manifests {
            let object = format!(
                "{}/{}",
                manifest["kind"].as_str().unwrap(),
                manifest["metadata"]["name"].as_str().unwrap()
            );
            let adopted = driftgate(cluster.kubeconfig(), &format!("adopt {object}")).exits(0);
            assert_eq!(&yaml(&adopted.stdout), manifest, "{verb}");
            assert!(adopted.stdout.starts_with("apiVersion: ") && adopted.stderr.contains("is unmanaged"));
        }
        cluster.admin(&["delete", "-f-"], &list).ok();
    }
}

#[test]
fn secrets_are_refused_and_credentials_left_out() {
    let (cluster, project) = bare_cluster();
    cluster.kubectl("dev", "create secret generic login --from-literal=password=planted").ok();
    let refused = driftgate(cluster.kubeconfig(), "adopt secret/login").exits(2);
    assert_has(&refused.stderr, &["a Secret's values are never printed"]);
    assert!(refused.stdout.is_empty() && !refused.stderr.contains("planted"));

    cluster.apply("dev", &WEB.replace("MODE, value: live", "DB_PASSWORD, value: planted")).ok();
    let adopted = driftgate(cluster.kubeconfig(), "adopt deploy/web").exits(1);
    assert_has(
        &adopted.output(),
        &["name: DB_PASSWORD", "Left out spec.template.spec.containers[0].env[0].value"],
    );
    assert!(!adopted.output().contains("planted"));

    cluster.kubectl("dev", BIND).ok();
    cluster.apply("dev", &document(SERVICE)).ok();
    let file = project.write("live.json", &cluster.get("rolebindings,services").to_string());
    let adopted = run(project.command("adopt").arg("rolebinding/admin").arg("--live").arg(file), "").ok();
    assert_eq!(yaml(&adopted)["subjects"], json!([{"kind": "User", "name": "dev"}]));
    cluster.admin(&["replace", "--force", "-f-"], &adopted).ok();
}
