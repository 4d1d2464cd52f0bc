//! `diff` over many Helm releases, beside `helm get manifest | kubectl diff` for each.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::cluster::Client;
use crate::load::{cpu_seconds_of, memory_of};
use crate::support::{BINARY, Cluster, Project, run};
use crate::{WEB, median};

/// The real Helm installs the release in this namespace. The others are copies, each in its own.
const ORIGINAL: &str = "team-0";
const REVISIONS: usize = 10;
const OBJECTS: usize = 20;
const RUNS: usize = 5;
/// Helm and kubectl take seconds for each release, so they get only some.
const RELEASES_BY_HAND: usize = 20;

const OTHERS: &str = "
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {revision: '{{ .Release.Revision }}', settings: '{{ randAlphaNum 1000 }}'}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
---
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {password: '{{ randAlphaNum 32 }}'}
";

pub fn against_helm_and_kubectl() {
    let (cluster, project) = (Cluster::start(), Project::new("", &[]));
    let (originals, client) = (install(&cluster, &project), Client::new(&cluster, ""));
    println!(
        "| Releases | Objects | `diff`, s | Its CPU, s | Peak MiB | `helm get manifest \\| kubectl diff`, s for each |"
    );
    println!("|--:|--:|--:|--:|--:|--:|");
    for numbers in [1..50, 50..500] {
        for number in numbers.clone() {
            originals.iter().for_each(|object| create_copy(&client, object, &format!("team-{number}")));
        }
        let releases = numbers.end;
        let runs: Vec<_> = (0..RUNS).map(|_| diff(&cluster, releases * OBJECTS)).collect();
        let [seconds, cpu, peak] = [0, 1, 2].map(|column| median(runs.iter().map(|run| run[column])));
        let began = Instant::now();
        for namespace in (0..RELEASES_BY_HAND).map(|number| format!("team-{number}")) {
            let manifest =
                run(cluster.client("helm").args(["get", "manifest", "web", "-n", &namespace]), "").ok();
            let ran = cluster.admin(&["diff", "-n", &namespace, "-f-"], &manifest);
            assert!(ran.code <= 1, "{}", ran.stderr);
        }
        let by_hand = began.elapsed().as_secs_f64() / RELEASES_BY_HAND as f64;
        println!(
            "| {releases} | {} | {seconds:.2} | {cpu:.2} | {peak:.0} | {by_hand:.2} |",
            releases * OBJECTS
        );
    }
}

/// Gives the Namespace, the release's objects and its records.
fn install(cluster: &Cluster, project: &Project) -> Vec<Value> {
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.2.0}");
    for number in 0..OBJECTS / 5 {
        let manifests = format!("{WEB}{OTHERS}").replace("name: web", &format!("name: web-{number}"));
        project.write(&format!("chart/templates/{number}.yaml"), &manifests);
    }
    for _ in 0..REVISIONS {
        let mut helm = cluster.client("helm");
        helm.args(["upgrade", "--install", "--create-namespace", "-n", ORIGINAL, "web"]);
        run(helm.arg(project.path("chart")), "").ok();
    }
    let kinds = "deployments,services,configmaps,serviceaccounts,secrets";
    let mut objects = cluster.get(&format!("-n {ORIGINAL} {kinds}"))["items"].as_array().unwrap().clone();
    assert_eq!(objects.len(), OBJECTS + REVISIONS);
    objects.insert(0, json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ORIGINAL}}));
    objects
}

fn create_copy(client: &Client, original: &Value, namespace: &str) {
    let mut copy: Value = serde_json::from_str(&original.to_string().replace(ORIGINAL, namespace)).unwrap();
    json_patch::merge(
        &mut copy["metadata"],
        &json!({"uid": null, "resourceVersion": null, "managedFields": null}),
    );
    if copy["kind"] == "Service" {
        json_patch::merge(&mut copy["spec"], &json!({"clusterIP": null, "clusterIPs": null}));
    }
    if let Some(Value::String(release)) = copy.pointer_mut("/data/release") {
        let (packed, mut json) = (decode(&decode(release.as_bytes())), String::new());
        GzDecoder::new(&packed[..]).read_to_string(&mut json).unwrap();
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(json.replace(ORIGINAL, namespace).as_bytes()).unwrap();
        *release = BASE64_STANDARD.encode(BASE64_STANDARD.encode(gzip.finish().unwrap()));
    }
    let path = match copy["kind"].as_str().unwrap() {
        "Namespace" => "/api/v1/namespaces".into(),
        "Deployment" => format!("/apis/apps/v1/namespaces/{namespace}/deployments"),
        kind => format!("/api/v1/namespaces/{namespace}/{}s", kind.to_lowercase()),
    };
    client.send("POST", &format!("{path}?fieldManager=helm"), "application/json", &copy);
}

fn decode(text: &[u8]) -> Vec<u8> {
    BASE64_STANDARD.decode(text).unwrap()
}

/// Its seconds, its CPU seconds and its peak MiB.
fn diff(cluster: &Cluster, objects: usize) -> [f64; 3] {
    let (began, mut command) = (Instant::now(), Command::new(BINARY));
    command.args(["diff", "-o", "json"]).env("KUBECONFIG", cluster.kubeconfig()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // The report is larger than a pipe holds, so the process is still there, with all of its work done.
    let (mut output, mut report) = (child.stdout.take().unwrap(), vec![0]);
    output.read_exact(&mut report).unwrap();
    let (cpu, peak) = (cpu_seconds_of(child.id()), memory_of(child.id(), "VmHWM"));
    output.read_to_end(&mut report).unwrap();
    assert!(child.wait().unwrap().success());
    let seconds = began.elapsed().as_secs_f64();
    let summary = serde_json::from_slice::<Value>(&report).unwrap()["summary"].take();
    assert_eq!([&summary["inSync"], &summary["comparedExactly"]], [objects, objects]);
    [seconds, cpu, peak]
}
