//! Scans of kinds that the chart's account may not read.

use serde_json::json;

use super::support::Release;
use super::support::forbidden::{ADVICE, Requests, declare_in_namespaces};
use crate::support::eventually;

#[test]
fn a_scan_asks_before_it_lists_and_drift_keeps_its_labels() {
    let mut release = Release::prepare(&[]);
    let requests = Requests::audit(&mut release.cluster);
    declare_in_namespaces(&release, 120);
    let secrets: String = (0..15)
        .map(|number| {
            format!(
                "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: a, namespace: team-{number}}}}}\n"
            )
        })
        .collect();
    release.project.repo.commit(&[("secrets.yaml", &secrets)]);
    let values = json!({"config": {"appliers": null, "scan": {"grace": "10ms", "interval": "1s"}}, "rbac": {"secrets": {"namespaces": ["team-7"]}}});
    release.deploy(&["install", "--create-namespace"], super::support::CHART, values).ok();
    let server = release.start_pod();
    eventually("two scans have ended", || server.logged("scanned").len() >= 2);

    let objects = |labels: &[(&str, &str)]| server.metric("scan_objects", labels);
    let missing =
        |kind, namespace| objects(&[("kind", kind), ("namespace", namespace), ("state", "missing")]);
    assert_eq!(missing("Secret", "team-7"), Some(2.0), "the one namespace that was opened is read");
    assert_eq!(missing("ConfigMap", "team-119"), Some(1.0));
    assert_eq!(
        objects(&[("kind", "Secret"), ("namespace", "(other)"), ("state", "unreadable")]),
        Some(133.0)
    );

    let advice = server.logged(ADVICE);
    assert_eq!(advice.len(), 1);
    let values = "rbac: {extraAPIGroups: [example.com], secrets: {allNamespaces: true}}";
    assert_eq!((&advice[0]["level"], &advice[0]["values"]), (&"INFO".into(), &values.into()));
    assert_eq!(server.logged("the scan is not whole").len(), 0);

    // One for the source and one for the appliers, in each scan that has begun.
    let (refused, asked) = (requests.refused("secrets"), requests.count("selfsubjectaccessreviews"));
    let scans = server.logged("scanned").len() + 1;
    assert!((2..=2 * scans).contains(&refused), "{refused} in {scans}");
    assert!(asked <= 20 * scans, "{asked} in {scans}");
}
