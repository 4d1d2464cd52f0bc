//! The memory that Applications with jq rules take, under the chart's limit.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::cluster::Client;
use crate::limits::MEMORY_CAP;
use crate::load::{cpu_seconds, memory};
use crate::played::install_kind;
use crate::support::{Cluster, Project, Server, eventually};

/// No two expressions are alike, and one of each three needs jaq.
fn application(number: usize, repeats: usize) -> Value {
    let expressions = [
        format!(r#".metadata.annotations["example.com/team-{number}"]"#),
        format!(r#".spec.template.spec.containers[] | select(.name == "proxy-{number}") | .image"#),
        format!(r#".spec.template.spec.containers[].env[]? | select(.name | test("^TEAM_{number}_"))"#),
    ];
    let rule = json!({"group": "apps", "kind": "Deployment", "jqPathExpressions": expressions});
    let name = format!("team-{number}");
    let resource = json!({"group": "apps", "version": "v1", "kind": "Deployment", "namespace": name, "name": "web", "status": "Synced"});
    json!({
        "apiVersion": "argoproj.io/v1", "kind": "Application", "metadata": {"name": name},
        "spec": {
            "source": {"repoURL": "https://example.com/platform.git", "path": name},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
            "ignoreDifferences": vec![rule; repeats],
        },
        "status": {"sync": {"status": "Synced"}, "resources": [resource]},
    })
}

pub fn with_three_expressions_each() {
    let (cluster, project) = (Cluster::start(), Project::new("", &[]));
    project.write("config.yaml", "appliers: [argocd, flux]");
    install_kind(&cluster, "argoproj.io", "Application", "applications");
    let client = Client::new(&cluster, "/apis/argoproj.io/v1/namespaces/shop/applications");
    println!(
        "| Applications | jq expressions | Ready after, s | CPU until scanned, s | RSS MiB | Peak MiB |"
    );
    println!("|--:|--:|--:|--:|--:|--:|");
    let mut expressions = 0;
    // The last one is past the limit for one owner.
    for (numbers, repeats) in [(0..1_000, 1), (1_000..10_000, 1), (10_000..10_001, 2_400)] {
        expressions += 3 * repeats * numbers.len();
        for number in numbers.clone() {
            client.send("POST", "", "application/json", &application(number, repeats));
        }
        let (serve, mut capped) = (project.serve_command(), Command::new("prlimit"));
        capped.arg(MEMORY_CAP).arg(serve.get_program()).args(serve.get_args()).current_dir(project.path(""));
        let (began, server) = (Instant::now(), Server::start(capped.env("KUBECONFIG", cluster.kubeconfig())));
        while server.probe("/readyz").0 != 200 {
            std::thread::sleep(Duration::from_millis(10));
        }
        let ready = began.elapsed().as_secs_f64();
        eventually("the scan has ended", || !server.logged("scanned").is_empty());
        let cpu = cpu_seconds(&server);
        // Linting follows within a few seconds, and counts towards the peak.
        std::thread::sleep(Duration::from_secs(5));
        assert_eq!(server.metric("owners", &[("kind", "Application")]), Some(numbers.end as f64));
        assert_eq!(server.log().contains("pass the limit of"), repeats > 1);
        let [held, peak] = ["VmRSS", "VmHWM"].map(|field| memory(&server, field));
        println!("| {} | {expressions} | {ready:.1} | {cpu:.1} | {held:.0} | {peak:.0} |", numbers.end);
    }
}
