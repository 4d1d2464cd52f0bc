//! What looking for unmanaged objects adds to a background scan.

use std::time::Duration;

use serde_json::{Value, json};

use crate::cluster::Client;
use crate::install::forbidden::Requests;
use crate::install::{ACCOUNT, document};
use crate::load::{cpu_seconds, memory};
use crate::played::{install_flux, kustomization};
use crate::support::{Cluster, Project, Server, eventually, yaml};
use crate::{WEB, median};

const RUNS: usize = 3;
const SCANS: usize = 3;
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Of one namespace, each with the field manager that makes it.
fn objects(namespace: &str) -> Vec<(&'static str, Value)> {
    let object = |api_version: &str, kind: &str, name: &str, rest: Value| {
        let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}});
        json_patch::merge(&mut object, &rest);
        object
    };
    let (web, settings) = (yaml(WEB), json!({"data": {"settings": "x".repeat(500)}}));
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [{"kind": "User", "name": "dev"}]});
    let headless =
        json!({"spec": {"clusterIP": "None", "selector": {"app": "web"}, "ports": [{"port": 80}]}});
    let mut declared = [
        object("v1", "Namespace", namespace, json!({"metadata": {"namespace": null}})),
        object("apps/v1", "Deployment", "web", web.clone()),
        object("v1", "Service", "web", headless),
        object("v1", "ConfigMap", "web", settings.clone()),
        object("v1", "ServiceAccount", "web", json!({})),
        object(RBAC, "RoleBinding", "web", binding.clone()),
        object("networking.k8s.io/v1", "NetworkPolicy", "web", json!({"spec": {"podSelector": {}}})),
    ];
    let ids = declared.each_ref().map(|object| {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let group = text("/apiVersion").split_once('/').unwrap_or_default().0;
        [text("/metadata/namespace"), text("/metadata/name"), group, text("/kind")].join("_")
    });
    let marks = json!({"kustomize.toolkit.fluxcd.io/name": "store", "kustomize.toolkit.fluxcd.io/namespace": namespace});
    declared.iter_mut().for_each(|object| json_patch::merge(&mut object["metadata"]["labels"], &marks));
    let mut owner = yaml(&kustomization(json!({}), &ids.each_ref().map(String::as_str)));
    owner["metadata"]["namespace"] = namespace.into();

    let child = json!({"metadata": {"labels": {"app": "web"}, "ownerReferences": [
        {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": true}]}});
    let with = |mut rest: Value| {
        json_patch::merge(&mut rest, &child);
        rest
    };
    let replica_set = |name| object("apps/v1", "ReplicaSet", name, with(json!({"spec": web["spec"]})));
    let slice = json!({"addressType": "IPv4", "endpoints": [{"addresses": ["10.0.0.1"]}]});
    let by_controllers = [
        replica_set("web-1"),
        replica_set("web-2"),
        replica_set("web-3"),
        object("discovery.k8s.io/v1", "EndpointSlice", "web", with(slice)),
        object("v1", "Endpoints", "web", json!({"subsets": [{"addresses": [{"ip": "10.0.0.1"}]}]})),
        object("v1", "ConfigMap", "kube-root-ca.crt", json!({"data": {"ca.crt": "x".repeat(1100)}})),
        object("v1", "ServiceAccount", "default", json!({})),
    ];
    let by_hand = [object(RBAC, "RoleBinding", "mine", binding), object("v1", "ConfigMap", "mine", settings)];
    (declared.map(|object| ("kustomize-controller", object)).into_iter())
        .chain([("bootstrap", owner)])
        .chain(by_controllers.map(|object| ("kube-controller-manager", object)))
        .chain(by_hand.map(|object| ("kubectl-create", object)))
        .collect()
}

fn apply(client: &Client, manager: &str, object: &Value) {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let (api_version, kind) = (text("/apiVersion").unwrap(), text("/kind").unwrap().to_lowercase());
    let plural = kind.replace("policy", "policie").trim_end_matches('s').to_owned() + "s";
    let root = if api_version == "v1" { "api" } else { "apis" };
    let scope = text("/metadata/namespace").map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    let collection = format!("/{root}/{api_version}{scope}/{plural}");
    if manager == "kustomize-controller" {
        let path = format!("{collection}/{}?fieldManager={manager}", text("/metadata/name").unwrap());
        client.send("PATCH", &path, "application/apply-patch+yaml", object);
    } else {
        client.send("POST", &format!("{collection}?fieldManager={manager}"), "application/json", object);
    }
}

pub fn added_to_a_scan() {
    let (mut cluster, project) = (Cluster::start(), Project::new("", &[]));
    let requests = Requests::audit(&mut cluster);
    install_flux(&cluster);
    let binding = format!("create clusterrolebinding scans --clusterrole=cluster-admin --user={ACCOUNT}");
    for command in ["create namespace driftgate", "-n driftgate create serviceaccount driftgate", &binding] {
        cluster.kubectl("dev", command).ok();
    }
    cluster.kubeconfig_for(
        "scans",
        cluster.kubectl("dev", "-n driftgate create token driftgate --duration=3h").ok().trim(),
    );
    println!(
        "| Declared by | Namespaces | Objects | Unmanaged | CPU s: off | On | Peak MiB: off | On | Lists: off | On | Pages: off | On |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let (mut total, mut git) = (0, String::new());
    for numbers in [0..300, 300..3_000] {
        let client = Client::new(&cluster, "");
        for (manager, object) in numbers.clone().flat_map(|number| objects(&format!("team-{number}"))) {
            apply(&client, manager, &object);
            total += 1;
            git.extend((manager == "kustomize-controller").then(|| document(&object.to_string())));
        }
        project.write("git/all.yaml", &git);
        for (title, declarer) in
            [("Flux", "appliers: [flux]"), ("A source", "sources: [{name: all, path: git}]")]
        {
            let mut runs = [Vec::new(), Vec::new()];
            for is_on in [false, true].repeat(RUNS) {
                let settings = format!(
                    "{declarer}\npollInterval: 1h\nscan: {{interval: 2s}}\nunmanaged: {{enabled: {is_on}}}"
                );
                project.write("config.yaml", &settings);
                runs[usize::from(is_on)].push(measure(&cluster, &project, &requests));
            }
            let column =
                |is_on: bool, column: usize| median(runs[usize::from(is_on)].iter().map(|run| run[column]));
            let pairs = [(1, 2), (2, 0), (3, 0), (4, 0)].map(|(index, digits)| {
                format!("{:.digits$} | {:.digits$}", column(false, index), column(true, index))
            });
            println!("| {title} | {} | {total} | {} | {} |", numbers.end, column(true, 0), pairs.join(" | "));
        }
    }
}

/// The unmanaged objects that it finds, and for one scan its CPU seconds, peak MiB, lists and pages.
fn measure(cluster: &Cluster, project: &Project, requests: &Requests) -> [f64; 5] {
    let server =
        Server::start(project.serve_command().env("KUBECONFIG", cluster.path("scans.kubeconfig"))).ready();
    let after_scan = |number: usize| {
        eventually("a scan ends", || server.logged("scanned").len() >= number);
        std::thread::sleep(Duration::from_millis(200));
        let (cpu, (lists, pages)) = (cpu_seconds(&server), requests.lists_and_pages());
        [cpu, lists as f64, pages as f64]
    };
    let (first, last) = (after_scan(1), after_scan(1 + SCANS));
    let [cpu, lists, pages] = [0, 1, 2].map(|index| (last[index] - first[index]) / SCANS as f64);
    let found = server.logged("scanned")[0]["unmanaged"].as_f64().unwrap();
    [found, cpu, memory(&server, "VmHWM"), lists, pages]
}
