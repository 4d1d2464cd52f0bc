//! Valid manifests, stored for real: this shows what the server adds after admission, too.

use super::report::{self, entries};
use crate::support::{Cluster, Project};

/// `HOW` in a name makes room for one copy for each way of applying.
const MANIFESTS: [&str; 2] = [include_str!("minimal.yaml"), include_str!("spelled.yaml")];
const WAYS: [(&str, &str); 2] = [("client", "--server-side=false"), ("server", "--server-side=true")];

pub fn faults(cluster: &Cluster) -> Vec<String> {
    let copies = WAYS.map(|(how, _)| MANIFESTS.join("---\n").replace("HOW", how));
    let project =
        Project::new(super::GUARD_SETTINGS, &[("client.yaml", &copies[0]), ("server.yaml", &copies[1])]);
    let server = super::guard_everything(cluster, &project);

    let mut faults = Vec::new();
    for (manifests, (_, flag)) in copies.iter().zip(WAYS) {
        // The second round is an update, which is judged more strictly.
        for _ in 0..2 {
            let applied = cluster.admin(&["--as=dev", "apply", flag, "-f-"], manifests);
            faults.extend((applied.code != 0).then_some(applied.stderr));
        }
    }
    let report = cluster.diff(&project, report::ARGS).json();
    faults.extend(report::unexplained(&report));

    let objects = entries(&report["objects"]);
    let kinds: std::collections::BTreeSet<_> = objects.iter().map(|it| it["kind"].as_str()).collect();
    println!("{} stored objects of {} kinds", objects.len(), kinds.len());
    assert_eq!(objects.len(), copies.concat().matches("\nkind: ").count());
    let reviewable = objects.iter().filter(|it| it["group"] != "admissionregistration.k8s.io").count();
    let allowed = server.metric("reviews_total", &[("operation", "CREATE"), ("verdict", "allowed")]);
    if allowed < Some(reviewable as f64) {
        faults.push(format!("{allowed:?} of {reviewable} creations were judged and allowed"));
    }
    faults
}
