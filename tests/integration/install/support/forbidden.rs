//! A cluster in which the chart's account may not read much of what is declared, and its audit log.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{ACCOUNT, Release};
use crate::appliers::support::{install_flux, install_kind, kustomization};
use crate::support::Cluster;

pub const ADVICE: &str =
    "the scan may not read some kinds that are declared; these chart values would let it";

/// Makes the namespaces `team-N`, each with an owner that lists a Secret, a Widget and a ConfigMap. None exists.
pub fn declare_in_namespaces(release: &Release, count: usize) {
    install_flux(&release.cluster);
    install_kind(&release.cluster, "example.com", "Widget", "widgets");
    let objects = (0..count).flat_map(|number| {
        let name = format!("team-{number}");
        let ids = ["_Secret", "example.com_Widget", "_ConfigMap"].map(|kind| format!("{name}_web_{kind}"));
        let mut owner: Value =
            serde_json::from_str(&kustomization(json!({}), &ids.each_ref().map(|id| &**id))).unwrap();
        owner["metadata"]["name"] = name.clone().into();
        [json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}), owner]
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)});
    release.cluster.admin(&["create", "--validate=false", "-f-"], &list.to_string()).ok();
}

/// What the chart's account has asked of the API server.
pub struct Requests(PathBuf);

impl Requests {
    /// Restarts the API server.
    pub fn audit(cluster: &mut Cluster) -> Self {
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "users": [ACCOUNT]}]});
        std::fs::write(cluster.path("audit.json"), policy.to_string()).unwrap();
        cluster.api_server_flags =
            vec!["--audit-policy-file=audit.json".into(), "--audit-log-path=audit.log".into()];
        cluster.start_api_server();
        Self(cluster.path("audit.log"))
    }

    fn to(&self, resource: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.0).unwrap();
        let requests = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        requests.filter(|request| request["objectRef"]["resource"] == resource).collect()
    }

    pub fn count(&self, resource: &str) -> usize {
        self.to(resource).len()
    }

    /// Of the objects that were asked for one by one.
    pub fn names_read(&self, resource: &str) -> Vec<String> {
        let gets = self.to(resource).into_iter().filter(|request| request["verb"] == "get");
        gets.map(|request| request["objectRef"]["name"].as_str().unwrap().into()).collect()
    }

    /// How many lists were begun, and how many requests they took.
    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn lists_and_pages(&self) -> (usize, usize) {
        let log = std::fs::read_to_string(&self.0).unwrap();
        let pages = || log.lines().filter(|line| line.contains(r#""verb":"list""#));
        (pages().filter(|line| line.contains(r#"continue=""#)).count(), pages().count())
    }

    pub fn refused(&self, resource: &str) -> usize {
        self.to(resource).iter().filter(|request| request["responseStatus"]["code"] == 403).count()
    }
}
