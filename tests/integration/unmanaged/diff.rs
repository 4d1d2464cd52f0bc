//! `diff`, `lint` and the scan, on objects from before the install.

use serde_json::{Value, json};

use super::support::{BIND, OPEN_POLICY, deploy_web, unmanaged};
use crate::appliers::support::{OPERATOR, await_next_second, kustomization};
use crate::helm::support::Helm;
use crate::incidents::support::define;
use crate::install::support::forbidden::Requests;
use crate::install::support::{CHART, Release, SETTINGS, document};
use crate::support::{APPLIER, Cluster, Project, WEB, assert_has, eventually, run, yaml};

/// What the tests' own set-up makes by hand.
const SET_UP: &str = "
    - {kind: ClusterRoleBinding}
    - {kind: CustomResourceDefinition}
    - {namespace: shop, name: shop}
    - {kind: GitRepository}
    - {kind: Kustomization, namespace: shop, name: store}";

fn following_flux(more_ignored: &str) -> (Cluster, Project) {
    let (cluster, project) = (Cluster::start(), Project::new("", &[]));
    deploy_web(&cluster);
    project.write("config.yaml", &format!("appliers: [flux]\nunmanaged:\n  ignore:{SET_UP}{more_ignored}"));
    (cluster, project)
}

#[test]
fn they_are_listed_by_namespace_with_access_first_and_fail_only_if_asked() {
    let (cluster, project) = following_flux("");
    assert_has(&cluster.diff(&project, &["--fail-on=unmanaged"]).ok(), &["1 in sync"]);
    cluster
        .apply("dev", &[&*document(SETTINGS), OPEN_POLICY, "\n---\n", &WEB.replace("web", "api")].concat())
        .ok();
    let webhooks = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, \
        metadata: {name: spy, labels: {a: b}}}";
    cluster.admin(&["apply", "--server-side", "-f-"], &document(webhooks)).ok();
    for command in [
        BIND,
        "expose deploy/api --port=80",
        "create namespace play",
        "-n play create configmap toy --from-literal=a=b",
    ] {
        cluster.kubectl("dev", command).ok();
    }
    // An edit, or a later apply, does not make a controller's object a person's.
    cluster.kubectl(OPERATOR, "create configmap made --from-literal=a=b --field-manager=operator").ok();
    cluster.kubectl("dev", "label configmap/made a=b").ok();
    await_next_second();
    cluster.apply("dev", &document(&SETTINGS.replace("settings", "made"))).ok();
    cluster.apply("dev", &document(&SETTINGS.replace("blue", "red"))).ok();
    cluster.kubectl(OPERATOR, "annotate configmap/settings seen=yes --field-manager=operator").ok();

    let diff = cluster.diff(&project, &["-ojson"]).exits(0);
    let in_shop = [
        "NetworkPolicy shop/open",
        "RoleBinding shop/admin",
        "ConfigMap shop/settings",
        "Deployment shop/api",
        "Service shop/api",
    ];
    let all =
        [&["ValidatingWebhookConfiguration spy"], &in_shop[..2], &["Namespace play"], &in_shop[2..]].concat();
    assert_eq!(unmanaged(&diff), all);
    assert_eq!(
        (&diff.json()["summary"]["unmanaged"], &diff.json()["summary"]["inSync"]),
        (&json!(7), &json!(1))
    );
    assert_eq!(unmanaged(&cluster.diff(&project, &["-ojson", "-n", "shop"])), in_shop);
    assert_eq!(
        unmanaged(&cluster.diff(&project, &["-ojson", "deploy/api"]).exits(0)),
        ["Deployment shop/api"]
    );
    assert_has(
        &cluster.diff(&project, &["-n", "play", "configmap/toy"]).exits(2).stderr,
        &["is not declared"],
    );
    let text = cluster.diff(&project, &["--fail-on=unmanaged"]).exits(1).stdout;
    assert_has(
        &text,
        &[
            "In shop\n  NetworkPolicy shop/open: unmanaged, created with kubectl-client-side-apply at 20",
            "7 unmanaged",
        ],
    );
    assert_has(
        &cluster.diff(&project, &["--fail-on=unmanaged", "store"]).exits(2).stderr,
        &["takes no source"],
    );

    let export = cluster.get("deployments,rolebindings").to_string();
    assert_eq!(
        unmanaged(&project.diff(&export, &["-ojson"]).exits(0)),
        ["RoleBinding shop/admin", "Deployment shop/api"]
    );

    // Who may not list a kind cannot say that there are none of it.
    cluster.kubectl("dev", "create rolebinding reader --clusterrole=cluster-admin --user=reader").ok();
    let mut as_reader = project.command("diff");
    as_reader.env("KUBECONFIG", cluster.kubeconfig_as("reader")).arg("--fail-on=unmanaged");
    assert_has(
        &run(&mut as_reader, "").exits(2).stderr,
        &["--fail-on unmanaged cannot be checked", "ConfigMap"],
    );

    project.write("config.yaml", "appliers: [flux]\nunmanaged: {enabled: false}");
    assert!(!cluster.diff(&project, &["-ojson"]).ok().contains("unmanaged"));
    cluster.diff(&project, &["--fail-on=unmanaged"]).exits(2);
}

#[test]
fn a_release_is_one_line_and_an_owner_tells_what_it_owns_and_is_fed_by() {
    let (cluster, project) = following_flux("");
    cluster.kubectl("dev", "create namespace play").ok();
    let helm = Helm::new("helm", &cluster, &project);
    // Nothing tells that this one is not a pipeline's.
    helm.in_namespace("play").run("dev", "install elsewhere CHART").ok();
    let templates = std::fs::read_to_string(project.path("shop/templates/all.yaml")).unwrap();
    project.write("shop/templates/all.yaml", &templates.replace("name: web", "name: toy"));
    helm.run("dev", "install toy CHART").ok();
    await_next_second();
    let values = json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "values"}]}});
    let mut rogue = yaml(&kustomization(
        values,
        &["shop_web_apps_Deployment", "_backdoor_rbac.authorization.k8s.io_ClusterRole"],
    ));
    rogue["metadata"] = json!({"name": "rogue", "namespace": "play"});
    cluster.apply("dev", &rogue.to_string()).ok();
    cluster.kubectl("dev", "-n play create secret generic values --from-literal=a=planted").ok();

    let diff = cluster.diff(&project, &["-ojson"]);
    assert_eq!(
        unmanaged(&diff),
        ["Kustomization play/rogue", "Secret play/values", "Release shop/toy", "Namespace play"]
    );
    let rogue = diff.json()["objects"]
        .as_array()
        .unwrap()
        .iter()
        .find(|object| object["name"] == "rogue")
        .cloned()
        .unwrap();
    assert_eq!(
        rogue["takesOver"],
        json!([{"object": "Deployment shop/web", "from": "Kustomization shop/store"}])
    );
    let text = cluster.diff(&project, &[]).stdout;
    assert_has(
        &text,
        &[
            "Helm release shop/toy: unmanaged, created with helm at",
            "it has 6 objects (ClusterRole, ConfigMap, Deployment, Pool, Secret, Service)",
            "it owns 2 objects; it takes over Deployment shop/web from Kustomization shop/store",
            "add to unmanaged.ignore: {kind: Kustomization, namespace: play, name: rogue}",
            "it feeds spec.postBuild.substituteFrom of Kustomization play/rogue",
        ],
    );
    assert!(!text.contains("planted"));
}

#[test]
fn an_entry_that_matches_nothing_is_a_lint_finding() {
    let entries = "
    - {kind: RoleBinding, name: admn}
    - {kind: Secrets}
    - {kind: Pod}
    - {kind: ClusterRole, namespace: shop}
    - {group: apps, kind: RoleBinding}
    - {kind: Deployment, name: web}";
    let (cluster, project) = following_flux(entries);
    cluster.kubectl("dev", BIND).ok();
    let findings = |kubeconfig| {
        let report =
            run(project.command("lint").env("KUBECONFIG", kubeconfig).arg("-ojson"), "").exits(1).json();
        let findings =
            report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "warning");
        let mut findings: Vec<_> = findings
            .map(|finding| (finding["line"].as_u64().unwrap(), finding["mend"].to_string()))
            .collect();
        findings.sort();
        findings
    };
    let all = findings(cluster.kubeconfig());
    let mends = [
        "use name: admin",
        "use kind: Secret",
        "remove it",
        "remove `namespace`",
        "rbac.authorization.k8s.io",
        "declared by now",
    ];
    assert_eq!(all.len(), mends.len(), "{all:?}");
    for (((line, mend), wanted), number) in all.iter().zip(mends).zip(9..) {
        assert!(*line == number && mend.contains(wanted), "{line}: {mend}");
    }
    assert_eq!(findings(project.path("none")), all[1..5], "these need no cluster");

    project.write("config.yaml", "appliers: [flux]\nunmanaged:\n  ignore:\n  - {name: '*'}");
    assert_has(
        &run(&mut project.command("lint"), "").exits(2).stderr,
        &["config.yaml:4", "matches every object"],
    );
}

#[test]
fn the_scan_exports_and_reports_them_with_one_list_for_each_kind() {
    let mut release = Release::prepare(&[]);
    let requests = Requests::audit(&mut release.cluster);
    let cluster = &release.cluster;
    define(cluster, &["Report", "ClusterReport"].map(|kind| ("openreports.io", "v1alpha1", kind)));
    let namespaces = || (0..30).map(|number| format!("team-{number}"));
    let in_each = |object: &Value| -> String {
        let copy = |namespace: String| {
            let mut copy = object.clone();
            copy["metadata"][if object["kind"] == "Namespace" { "name" } else { "namespace" }] =
                namespace.into();
            format!("---\n{copy}\n")
        };
        namespaces().map(copy).collect()
    };
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mine"}, "stringData": {"a": "planted"}});
    let declared = in_each(&yaml(&OPEN_POLICY.replace("open", "declared")));
    release.project.repo.commit(&[("all.yaml", &declared)]);
    cluster
        .admin(
            &["create", "--field-manager=tool", "-f-"],
            &in_each(&json!({"apiVersion": "v1", "kind": "Namespace"})),
        )
        .ok();
    cluster.apply(APPLIER, &declared).ok();
    cluster.apply("dev", &(in_each(&yaml(OPEN_POLICY)) + &in_each(&secret))).ok();
    let ignore = json!([{"kind": "Role", "name": "gone"}]);
    let config = json!({"scan": {"reports": true}, "unmanaged": {"ignore": ignore}});
    let values = json!({"config": config, "rbac": {"secrets": {"namespaces": ["team-7"]}}});
    release.deploy(&["install", "--create-namespace"], CHART, values).ok();
    let server = release.start_pod();
    eventually("the reports are written", || server.metric("reports_up", &[]) == Some(1.0));

    assert_eq!(server.metric("unmanaged_objects", &[("kind", "NetworkPolicy")]), Some(30.0));
    assert_eq!(server.metric("unmanaged_objects", &[("kind", "Secret")]), Some(1.0));
    assert_eq!(server.metric("unmanaged_objects", &[("kind", "Release")]), None, "our own is none");
    assert_eq!(["networkpolicies", "ingresses", "pods"].map(|kind| requests.count(kind)), [1, 1, 0]);
    assert_eq!(requests.refused("secrets"), 1);
    let report = cluster.get("-n team-7 reports.openreports.io/driftgate");
    assert_eq!((&report["summary"]["warn"], &report["summary"]["fail"]), (&json!(2), &json!(0)));
    let first = ["rule", "result", "severity"].map(|key| report["results"][0][key].clone());
    assert_eq!(first, ["unmanaged", "warn", "high"]);
    assert!(!(report.to_string() + &server.log()).contains("planted"));
    assert_has(
        &server.log(),
        &["unmanaged.ignore[0] matches nothing", "cannot look for unmanaged objects in every kind"],
    );
}
