//! The chart's alerts and dashboard, against a real Prometheus that scrapes the server.

use std::collections::BTreeSet;
use std::process::Command;

use regex_lite::Regex;
use serde_json::{Value, json};

use crate::appliers::support::{Way, install_flux, open_to_service_accounts};
use crate::support::{
    APPLIER, Cluster, Daemon, Project, Server, WEB, eventually, free_port, review, run, yaml,
};

const ALERTS: &str = "charts/driftgate/files/alerts.yaml";
const OPTIONAL_ALERTS: &str = "charts/driftgate/files/optional-alerts.yaml";
const DASHBOARD: &str = "charts/driftgate/files/dashboard.json";

const ENCRYPTED: &str = "\
apiVersion: v1
kind: Secret
metadata: {name: key}
stringData: {key: 'ENC[AES256_GCM,data:eHh4,iv:eHh4,tag:eHh4,type:str]'}
sops: {version: 3.9.0, mac: 'ENC[AES256_GCM,data:eHh4,iv:eHh4,tag:eHh4,type:str]'}
";

struct Prometheus {
    _process: Daemon,
    address: String,
    agent: ureq::Agent,
}

impl Prometheus {
    fn scraping(server: &Server, project: &Project) -> Self {
        let job = json!({"job_name": "driftgate", "honor_labels": true, "static_configs": [{"targets": [server.metrics_address]}]});
        let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new("prometheus");
        command.arg("--config.file").arg(project.write("prometheus.yaml", &config.to_string()));
        command.arg("--storage.tsdb.path").arg(project.path("tsdb")).args(["--web.listen-address", &address]);
        let process = Daemon::start(&mut command, &project.path("prometheus.log"));
        let prometheus = Self { _process: process, address, agent: server.agent.clone() };
        eventually("Prometheus is ready", || {
            let ready = prometheus.agent.get(format!("http://{}/-/ready", prometheus.address)).call();
            ready.is_ok_and(|response| response.status() == 200)
        });
        prometheus
    }

    /// Whether a valid query has any result.
    #[track_caller]
    fn finds(&self, query: &str) -> bool {
        let request = self.agent.get(format!("http://{}/api/v1/query", self.address)).query("query", query);
        let answer: Value = serde_json::from_reader(request.call().unwrap().body_mut().as_reader()).unwrap();
        assert_eq!(answer["status"], "success", "{query}: {answer}");
        answer["data"]["result"] != json!([])
    }
}

fn expressions(value: &Value) -> Vec<String> {
    match value {
        Value::Array(entries) => entries.iter().flat_map(expressions).collect(),
        Value::Object(members) => match members.get("expr").and_then(Value::as_str) {
            Some(query) => vec![query.replace("$source", ".*").replace("$__rate_interval", "1m")],
            None => members.values().flat_map(expressions).collect(),
        },
        _ => Vec::new(),
    }
}

#[track_caller]
fn promtool(args: &[&str], input: &str) {
    run(Command::new("promtool").args(args), input).ok();
}

#[test]
fn the_alerts_pass_their_unit_tests() {
    promtool(&["check", "rules", "--lint-fatal", ALERTS, OPTIONAL_ALERTS], "");
    promtool(&["test", "rules", "tests/alerts/alerts_test.yaml"], "");
}

#[test]
fn a_single_write_shows_in_the_graph_of_drifting_writes() {
    let project = Project::new("mode: reject", &[("web.yaml", WEB)]);
    let server = project.serve();
    let prometheus = Prometheus::scraping(&server, &project);
    eventually("the server is scraped", || prometheus.finds("driftgate_ready == 1"));
    server.rejection(&review::delete(WEB));
    let dashboard: Value = serde_json::from_str(&std::fs::read_to_string(DASHBOARD).unwrap()).unwrap();
    let mut panels = dashboard["panels"].as_array().unwrap().iter();
    let query =
        expressions(panels.find(|panel| panel["title"] == "Writes that introduced drift").unwrap()).remove(0);
    eventually("the graph shows it", || prometheus.finds(&format!("({query}) == 1")));
}

#[test]
fn every_query_runs_on_metrics_that_the_server_exports() {
    // Some metrics exist only once there is something to count, so make a little of everything.
    let cluster = Cluster::start();
    let settings = "scan: {interval: 1s}\nappliers: [flux]\nignoreDifferences: [{kind: Deployment, jsonPointers: [/spec/replicas]}]";
    let project =
        Project::new(settings, &[("web.yaml", WEB), ("key.yaml", ENCRYPTED), ("more.jsonnet", "{}")]);
    cluster.apply(APPLIER, WEB).ok();
    open_to_service_accounts(&cluster);
    install_flux(&cluster);
    let orphan = WEB.replacen("name: web", "name: orphan", 1);
    Way::Kustomize.apply(&cluster, &orphan);
    Way::HelmApply.apply(&cluster, &WEB.replacen("name: web", "name: applied", 1));
    let mut serve = project.serve_command();
    serve
        .env("KUBECONFIG", cluster.kubeconfig())
        .args(["--validating-webhook=absent", "--check-webhook=absent"]);
    let server = Server::start(&mut serve).trusting(&project.path("tls/ca.crt")).ready();
    let prometheus = Prometheus::scraping(&server, &project);
    cluster.register("000-driftgate", &server.url("/mutate"), &project, &["deployments"]);
    eventually("the webhook sees drift", || {
        cluster.kubectl("dev", &format!("set env deploy/web MODE={}", fastrand::u64(..))).ok();
        server.metric("drift_total", &[]).is_some()
    });
    cluster.kubectl("dev", "label deploy/applied by=stranger --field-manager=helm-controller").ok();
    assert_eq!(server.post_text("/mutate", "{").0, 400);

    let [alerts, dashboard] = [ALERTS, DASHBOARD].map(|file| std::fs::read_to_string(file).unwrap());
    let everything = [&*alerts, &dashboard].concat();
    let metric = Regex::new(r"\b(driftgate|process)_\w+").unwrap();
    for name in metric.find_iter(&everything).map(|found| found.as_str()).collect::<BTreeSet<_>>() {
        eventually(&format!("Prometheus has {name}"), || prometheus.finds(name));
    }
    promtool(&["check", "metrics"], &server.probe("/metrics").1);

    let panels = expressions(&serde_json::from_str(&dashboard).unwrap());
    assert_eq!(panels.len(), dashboard.matches("\"expr\"").count());
    for query in &panels {
        eventually(&format!("there is data for {query}"), || prometheus.finds(query));
    }

    let rules = yaml(&alerts)["groups"][0]["rules"].take();
    let holding =
        rules.as_array().unwrap().iter().filter(|rule| prometheus.finds(rule["expr"].as_str().unwrap()));
    // How long reviews take depends on the machine.
    let holding: Vec<_> =
        holding.map(|rule| &rule["alert"]).filter(|name| *name != "DriftgateReviewsSlow").collect();
    assert_eq!(
        holding,
        [
            "DriftgateDriftPersists",
            "DriftgateApplierNotTrusted",
            "DriftgateWebhookUnreachable",
            "DriftgateRegistrationFailing"
        ]
    );
}
