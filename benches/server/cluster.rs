//! What a client of the real API server notices, and what a scan costs.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::load::{cpu_seconds, memory, serve};
use crate::loading::deployments;
use crate::support::server::agent;
use crate::support::{Cluster, Project, assert_has, eventually, yaml};
use crate::{WEB, floor, median, percentile};

const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: guard}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}]
  validations:
    - expression: object.spec.template.spec.containers.all(c, c.name != "app" || c.image == "shop/web:1.4.0")
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: guard}
spec: {policyName: guard, validationActions: [Deny]}
"#;

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";

/// One kept-alive connection to a collection.
pub struct Client(ureq::Agent, String);

impl Client {
    pub fn new(cluster: &Cluster, collection: &str) -> Self {
        let config = yaml(&std::fs::read_to_string(cluster.kubeconfig()).unwrap());
        let server = config["clusters"][0]["cluster"]["server"].as_str().unwrap();
        let authority = std::fs::read(cluster.path("pki/apiserver.crt")).unwrap();
        Self(agent(Some(&authority)), format!("{server}{collection}"))
    }

    /// The milliseconds that it took.
    pub fn send(&self, method: &str, path: &str, media_type: &str, body: &Value) -> f64 {
        let request = hyper::Request::builder().method(method).uri(format!("{}{path}", self.1));
        let request = request.header("Authorization", "Bearer admin").header("Content-Type", media_type);
        let (request, began) = (request.body(body.to_string()).unwrap(), Instant::now());
        let mut response = self.0.run(request).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{text}");
        began.elapsed().as_secs_f64() * 1e3
    }
}

pub fn through_the_api_server() {
    let (cluster, project) = (Cluster::start(), Project::new("mode: reject", &[("web.yaml", WEB)]));
    let (floor, driftgate, client) =
        (floor::start(&project), serve(&project), Client::new(&cluster, DEPLOYMENTS));
    cluster.apply("dev", WEB).ok();
    let guards: [(&str, &dyn Fn()); 4] = [
        ("No webhook", &|| ()),
        ("Floor", &|| cluster.register("guard", &floor.url("/mutate"), &project, &["deployments"])),
        ("driftgate", &|| cluster.register("guard", &driftgate.url("/mutate"), &project, &["deployments"])),
        ("ValidatingAdmissionPolicy", &|| drop(cluster.apply("dev", POLICY).ok())),
    ];
    let mut times = [(); 4].map(|()| Vec::new());
    for _ in 0..3 {
        for ((name, install), times) in guards.iter().zip(&mut times) {
            let kinds =
                "mutatingwebhookconfiguration,validatingadmissionpolicy,validatingadmissionpolicybinding";
            cluster.kubectl("dev", &format!("delete {kinds} --all")).ok();
            install();
            std::thread::sleep(Duration::from_secs(3));
            let refuses = cluster.kubectl("dev", "set image deploy/web app=other --dry-run=server").code != 0;
            assert_eq!(refuses, !["No webhook", "Floor"].contains(name), "{name}");
            // What `kubectl rollout restart` sends.
            times.extend((0..500).map(|_| {
                let annotations = json!({"kubectl.kubernetes.io/restartedAt": fastrand::u64(..).to_string()});
                let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
                client.send("PATCH", "/web", "application/strategic-merge-patch+json", &patch)
            }));
        }
    }
    println!("| Update guarded by | p50 ms | p99 ms |\n|---|--:|--:|");
    for ((name, _), times) in guards.iter().zip(times) {
        println!("| {name} | {:.2} | {:.2} |", median(times.clone()), percentile(times, 0.99));
    }
    scan(&cluster, &client);
}

fn scan(cluster: &Cluster, client: &Client) {
    let project = Project::new("", &[("all.yaml", &deployments(0..10_000, 0))]);
    for number in 0..10_000 {
        client.send("POST", "", "application/json", &yaml(&deployments(number..number + 1, 0)));
    }
    let began = Instant::now();
    assert_has(&cluster.diff(&project, &[]).ok(), &["10000 in sync"]);
    println!(
        "\n10,000 live Deployments: diff takes {:.1} s, with reading git",
        began.elapsed().as_secs_f64()
    );

    let server = cluster.serve(&project);
    eventually("the scan ends", || !server.logged("scanned").is_empty());
    let seconds = server.logged("scanned")[0]["seconds"].as_f64().unwrap();
    let (cpu, peak) = (cpu_seconds(&server), memory(&server, "VmHWM"));
    println!(
        "The background scan takes {seconds:.1} s; with its first load, {cpu:.1} s of CPU and {peak:.0} MiB at peak"
    );
}
