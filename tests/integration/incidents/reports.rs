//! Policy reports, written with just the rights that the chart grants.

use std::process::Command;

use serde_json::{Value, json};

use super::support::{HOTFIX, define};
use crate::support::{APPLIER, Cluster, Project, Server, WEB, assert_has, eventually, run};

const SETTINGS: &str = "scan: {interval: 200ms, grace: 10ms, reports: true}\npollInterval: 1s";
const SECRET: &str =
    "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: from-git}\n";
const ACCOUNT: &str = "system:serviceaccount:shop:driftgate";

fn serve(cluster: &Cluster, project: &Project) -> Server {
    let chart = [
        "template",
        "driftgate",
        "charts/driftgate",
        "-n=shop",
        "--kube-version=1.30.0",
        "-s=templates/reports.yaml",
    ];
    let values = "--set=repoURL=https://example.com/platform.git,config.scan.reports=true";
    cluster.apply("dev", &run(Command::new("helm").args(chart).arg(values), "").ok()).ok();
    cluster
        .kubectl("dev", "create clusterrole scans --verb=list --resource=deployments,secrets,configmaps")
        .ok();
    cluster
        .kubectl("dev", &format!("create clusterrolebinding scans --clusterrole=scans --user={ACCOUNT}"))
        .ok();
    cluster.kubectl("dev", "create serviceaccount driftgate").ok();
    let kubeconfig =
        cluster.kubeconfig_for("driftgate", cluster.kubectl("dev", "create token driftgate").ok().trim());
    Server::start(project.serve_command().env("KUBECONFIG", kubeconfig)).ready()
}

fn reports(cluster: &Cluster, kind: &str) -> Vec<Value> {
    serde_json::from_value(cluster.get(&format!("{kind} -A"))["items"].take()).unwrap()
}

fn await_two_scans(server: &Server) {
    let scans = server.logged("scanned").len();
    eventually("two more scans", || server.logged("scanned").len() > scans + 2);
}

#[test]
fn reports_follow_the_scan_and_are_written_only_on_change() {
    let cluster = Cluster::start();
    let setting = |namespace: &str, number| {
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{number}, namespace: {namespace}}}}}\n"
        )
    };
    let many: String =
        (0..205).map(|number| setting("default", number)).chain([setting("absent", 0)]).collect();
    let project = Project::new(SETTINGS, &[("web.yaml", WEB), ("login.yaml", SECRET), ("many.yaml", &many)]);
    cluster.apply(APPLIER, &format!("{WEB}---\n{SECRET}")).ok();
    cluster.kubectl("dev", HOTFIX).ok();
    cluster.kubectl("dev", r#"patch secret/login -p {"stringData":{"password":"by-hand"}}"#).ok();
    let server = serve(&cluster, &project);
    eventually("the lack of CRDs shows", || server.metric("reports_up", &[]) == Some(0.0));
    assert_has(&server.log(), &["neither the CRDs of openreports.io nor"]);

    define(
        &cluster,
        &["PolicyReport", "ClusterPolicyReport"].map(|kind| ("wgpolicyk8s.io", "v1alpha2", kind)),
    );
    eventually("reports are up", || server.metric("reports_up", &[]) == Some(1.0));
    let [cut_short, shop] = &reports(&cluster, "policyreports")[..] else { panic!("not two reports") };
    assert_eq!(
        (&cut_short["summary"]["fail"], cut_short["results"].as_array().unwrap().len()),
        (&json!(205), 200)
    );
    let results = cut_short["results"].as_array().unwrap().iter();
    let ids: std::collections::BTreeSet<_> =
        results.map(|result| result["properties"]["resultID"].as_str().unwrap()).collect();
    assert_eq!(ids.len(), 200);
    let uid = &cluster.get("deploy/web")["metadata"]["uid"];
    let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "web", "uid": uid});
    assert_eq!(shop["results"][0]["resources"], json!([web]));
    assert_eq!(
        shop["results"][0]["message"],
        "Differs from git: spec.template.spec.containers[name=app].image"
    );
    assert_eq!(shop["results"][1]["message"], "Differs from git: data.password");
    for value in ["from-git", "by-hand", "ZnJvbS1naXQ", "YnktaGFuZA"] {
        assert!(!shop.to_string().contains(value), "{shop}");
    }
    let homeless = &reports(&cluster, "clusterpolicyreports")[0]["results"][0];
    assert_eq!(
        (&homeless["rule"], &homeless["resources"][0]["namespace"]),
        (&json!("missing"), &json!("absent"))
    );

    let writes = server.metric("report_writes_total", &[]);
    server.await_revision(&project.repo.commit(&[("README", "unrelated")]));
    await_two_scans(&server);
    assert_eq!((writes, server.metric("report_writes_total", &[])), (Some(3.0), Some(3.0)));

    project.repo.commit(&[("many.yaml", "")]);
    eventually("stale reports go", || reports(&cluster, "policyreports,clusterpolicyreports").len() == 1);

    define(&cluster, &["Report", "ClusterReport"].map(|kind| ("openreports.io", "v1alpha1", kind)));
    eventually("the newer format takes over", || reports(&cluster, "policyreports").is_empty());
    assert_eq!(reports(&cluster, "reports")[0]["summary"]["fail"], 2);

    project.configure(&SETTINGS.replace("true", "false"));
    eventually("switching off removes them", || reports(&cluster, "reports").is_empty());
}
