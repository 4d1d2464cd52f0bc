//! What a scan asks of the API server when it may not read kinds that are declared in many namespaces.

use serde_json::json;

use crate::install::forbidden::{ADVICE, Requests, declare_in_namespaces};
use crate::install::{CHART, Release};
use crate::support::eventually;

const NAMESPACES: usize = 3_000;

pub fn in_many_namespaces() {
    let mut release = Release::prepare(&[]);
    let requests = Requests::audit(&mut release.cluster);
    declare_in_namespaces(&release, NAMESPACES);
    let values = json!({"config": {"appliers": null, "sources": null}, "rbac": {"secrets": {"namespaces": ["team-7"]}}});
    release.deploy(&["install", "--create-namespace"], CHART, values).ok();
    let server = release.start_pod();
    eventually("the scan has ended", || !server.logged("scanned").is_empty());

    let metrics = server.probe("/metrics").1;
    let series = metrics.lines().filter(|line| line.starts_with("driftgate_scan_objects"));
    let (unreadable, others): (Vec<_>, Vec<_>) = series.partition(|line| line.contains("unreadable"));
    println!(
        "| Namespaces | Refused lists of Secrets | Of Widgets | Access reviews | Series: unreadable | Others | Of those, `(other)` | Scan, s |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    println!(
        "| {NAMESPACES} | {} | {} | {} | {} | {} | {} | {:.1} |",
        requests.refused("secrets"),
        requests.refused("widgets"),
        requests.count("selfsubjectaccessreviews"),
        unreadable.len(),
        others.len(),
        others.iter().filter(|line| line.contains("(other)")).count(),
        server.logged("scanned")[0]["seconds"].as_f64().unwrap(),
    );
    println!("\n{}", server.logged(ADVICE)[0]["values"]);
}
