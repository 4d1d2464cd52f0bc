//! A large install that somebody else wrote, with no ignore rules.

use super::report::{self, entries};
use crate::support::{Cluster, Project, run};

/// Their schemas have defaults that these leave out.
const CUSTOM_RESOURCES: &str = "\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: fleet, namespace: flux-system}
spec: {url: 'https://127.0.0.1/fleet.git', interval: 1m, verify: {secretRef: {name: keys}}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: fleet, namespace: flux-system}
spec:
  interval: 10m
  prune: false
  sourceRef: {kind: GitRepository, name: fleet}
  postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}
";

pub fn faults(cluster: &Cluster) -> Vec<String> {
    let extra = "--components-extra=image-reflector-controller,image-automation-controller";
    let install = run(cluster.client("flux").args(["install", "--export", extra]), "").ok();
    let files = [("flux.yaml", &*install), ("fleet.yaml", CUSTOM_RESOURCES)];
    let project = Project::new(super::GUARD_SETTINGS, &files);
    let server = super::guard_everything(cluster, &project);

    for (_, manifests) in files {
        cluster.admin(&["--as=dev", "apply", "--server-side", "-f-"], manifests).ok();
        cluster.kubectl("dev", "wait crd --all --for=condition=Established --timeout=120s").ok();
    }
    // The same again as an update, by the other way of applying.
    cluster.apply("dev", &format!("{install}\n---\n{CUSTOM_RESOURCES}")).ok();

    let report = cluster.diff(&project, report::ARGS).json();
    let objects = entries(&report["objects"]).len();
    println!("{objects} objects of Flux, in {} KB", install.len() / 1000);
    assert_eq!(objects, install.matches("\nkind: ").count() + 2);
    assert!(server.metric("reviews_total", &[("verdict", "allowed")]) >= Some(2.0 * objects as f64));
    report::unexplained(&report)
}
