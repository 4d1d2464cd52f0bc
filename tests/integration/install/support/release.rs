use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::process::Command;

use serde_json::{Value, json};

use super::pod::Pod;
use crate::support::{BINARY, Cluster, Project, Ran, Server, eventually, free_port, run, yaml};

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/driftgate");
pub const ACCOUNT: &str = "system:serviceaccount:driftgate:driftgate";
pub const MUTATING: &str = "mutatingwebhookconfiguration/000-driftgate";
pub const VALIDATING: &str = "validatingwebhookconfiguration/driftgate";

/// The chart, installed in namespace `driftgate`. No kubelet runs, so tests start the pods.
pub struct Release {
    pub cluster: Cluster,
    pub project: Project,
    port: u16,
}

impl Release {
    /// Guards only `files` in namespace `shop`, rejecting and failing closed unless `values` say otherwise.
    pub fn install(files: &[(&str, &str)], values: Value) -> Self {
        let release = Self::prepare(files);
        release.deploy(&["install", "--create-namespace"], CHART, values).ok();
        release
    }

    /// The cluster and the repository, with nothing installed yet.
    pub fn prepare(files: &[(&str, &str)]) -> Self {
        Self { cluster: Cluster::start(), project: Project::new("", files), port: free_port() }
    }

    pub fn upgrade(&self, values: Value) -> Ran {
        self.deploy(&["upgrade"], CHART, values)
    }

    pub fn source(&self) -> Value {
        json!({"name": "platform", "repoURL": self.project.repo.url(), "namespace": "shop"})
    }

    pub fn deploy(&self, verb: &[&str], chart: &str, values: Value) -> Ran {
        let mut all = json!({
            "config": {"mode": "reject", "pollInterval": "1s", "sources": [self.source()]},
            // A slow answer on a busy machine must be neither a failure nor a pass.
            "webhook": {"failurePolicy": "Fail", "timeoutSeconds": 30},
            "service": {"port": self.port},
            "ports": {"webhook": self.port},
        });
        if values["config"].get("sources") != Some(&Value::Null) {
            all["config"]["appliers"] = json!([]);
        }
        json_patch::merge(&mut all, &values);
        let file = self.project.write("values.json", &all.to_string());
        self.helm(&[verb, &["driftgate", chart, "--values", file.to_str().unwrap()]].concat())
    }

    pub fn helm(&self, args: &[&str]) -> Ran {
        run(self.cluster.client("helm").args(args).arg("--namespace=driftgate"), "")
    }

    /// An object in the release's namespace.
    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.cluster.get(&format!("-n driftgate {object}"))
    }

    /// Where the API server sends reviews.
    pub fn service_address(&self) -> SocketAddr {
        let ip = self.get("service/driftgate")["spec"]["clusterIP"].as_str().unwrap().parse().unwrap();
        SocketAddr::new(ip, self.port)
    }

    pub fn pod(&self, name: &str) -> Pod {
        Pod::new(self, name)
    }

    /// A ready replica that the Service leads to.
    pub fn start_pod(&self) -> Server {
        self.pod("only").start(self.service_address()).ready()
    }

    /// What `helm test` would run, as the hook's service account.
    pub fn test(&self) -> Ran {
        let hook = yaml(&self.helm(&["get", "hooks", "driftgate"]).ok());
        let args: Vec<String> =
            serde_json::from_value(hook["spec"]["containers"][0]["args"].clone()).unwrap();
        let account = format!(
            "system:serviceaccount:driftgate:{}",
            hook["spec"]["serviceAccountName"].as_str().unwrap()
        );
        run(Command::new(BINARY).args(args).env("KUBECONFIG", self.cluster.kubeconfig_as(&account)), "")
    }

    /// Waits for an Event with this reason in the release's namespace, and gives its note.
    #[track_caller]
    pub fn await_event(&self, reason: &str) -> String {
        let find =
            || self.get(&format!("events --field-selector=reason={reason}"))["items"][0]["message"].clone();
        eventually(&format!("there is an Event {reason}"), || find().is_string());
        find().as_str().unwrap().into()
    }

    /// A replica that the Service does not lead to.
    pub fn start_pod_aside(&self, name: &str) -> Server {
        self.pod(name).start(([127, 0, 0, 1], 0).into())
    }

    /// What a configuration's first webhook is called for, each as `UPDATE apps/v1/deployments`.
    pub fn rules(&self, configuration: &str) -> BTreeSet<String> {
        let each = |list: &Value| -> Vec<String> { serde_json::from_value(list.clone()).unwrap() };
        let mut rules = BTreeSet::new();
        for rule in self.get(configuration)["webhooks"][0]["rules"].as_array().into_iter().flatten() {
            let [group, version] = ["apiGroups", "apiVersions"].map(|key| each(&rule[key]).join(","));
            for resource in each(&rule["resources"]) {
                let operations = each(&rule["operations"]).into_iter();
                rules.extend(operations.map(|operation| format!("{operation} {group}/{version}/{resource}")));
            }
        }
        rules
    }
}
