//! A person's create, through the chart's own registration.

use serde_json::{Value, json};

use super::support::{BIND, KEY, OPEN_POLICY, annotation, await_answer, install, open, unmanaged};
use crate::appliers::support::{OPERATOR, Way};
use crate::helm::support::{Helm, PIPELINE, driftgate};
use crate::install::support::{HOTFIX, Release, SETTINGS, UNANSWERED, assert_denied, document};
use crate::support::{APPLIER, Cluster, Server, WEB, assert_has, eventually, yaml};

const CONSOLE: &str = "system:serviceaccount:gitops:argocd-server";

fn forgery(object: &str) -> String {
    format!(r#"{{"object":"{object}","by":"ops","time":"2026-01-01T00:00:00Z"}}"#)
}

fn creates_reviewed(server: &Server) -> Option<f64> {
    server.metric("reviews_total", &[("operation", "CREATE")])
}

fn await_event(cluster: &Cluster, reason: &str, parts: &[&str]) {
    eventually(&format!("an Event {reason} has {parts:?}"), || {
        let events = cluster.kubectl("dev", &format!("get events --field-selector=reason={reason}")).ok();
        events.lines().any(|line| parts.iter().all(|part| line.contains(part)))
    });
}

#[test]
fn a_persons_create_is_annotated_where_git_governs_and_nobody_elses_is_sent() {
    let (release, server) = install(json!({}));
    let cluster = &release.cluster;
    let warning = cluster.kubectl("dev", BIND).exits(0).stderr;
    assert_has(&warning, &["Warning: unmanaged: RoleBinding shop/admin is not declared in git"]);
    let made = annotation(cluster, "rolebinding/admin", KEY);
    assert_eq!((&made["by"], &made["manager"]), (&json!("dev"), &json!("kubectl-create")));
    assert!(made["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    await_event(cluster, "UnmanagedCreated", &["By dev", "rolebinding/admin"]);
    assert_eq!(server.metric("unmanaged_creates_total", &[("action", "annotate")]), Some(1.0));
    assert_eq!(server.metric("drift_total", &[]), None);

    // Admission comes before the server's own refusal of a name that is taken.
    let again = cluster.kubectl("dev", BIND).exits(1).stderr;
    assert!(again.contains("already exists") && !again.contains("unmanaged"), "{again}");
    assert_has(&cluster.kubectl("dev", "create namespace play").exits(0).stderr, &["governs this cluster"]);
    assert_eq!(cluster.kubectl("dev", &format!("-n play {BIND}")).exits(0).stderr, "");
    assert_has(&cluster.kubectl(CONSOLE, "create configmap clicked").exits(0).stderr, &["unmanaged"]);
    let generated = "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: try-}}";
    let name = cluster.admin(&["create", "-oname", "-f-"], &document(generated)).ok();
    cluster.kubectl("dev", &format!("annotate {} {KEY}-", name.trim())).ok();
    assert_eq!(annotation(cluster, name.trim(), KEY)["by"], "admin");

    let before = creates_reviewed(&server);
    for (user, command) in [
        (OPERATOR, "create configmap made"),
        (APPLIER, "create secret generic made"),
        ("dev", "run debug --image=busybox"),
        ("dev", "create job debug --image=busybox"),
        ("dev", "auth can-i get pods"),
    ] {
        assert_eq!(cluster.kubectl(user, command).exits(0).stderr, "", "{command}");
    }
    for user in ["eks:cluster-bootstrap", "system:gke-common-webhooks", "aksService"] {
        let create =
            ["create", "configmap", "a", "--dry-run=server", "--as-group=system:masters", "--as", user];
        cluster.admin(&create, "").ok();
    }
    assert_eq!(creates_reviewed(&server), before);

    // Drift is refused while no replica answers, and a create is not.
    drop(server);
    assert_has(&cluster.kubectl("dev", HOTFIX).exits(1).stderr, &[UNANSWERED]);
    cluster.apply("dev", OPEN_POLICY).ok();
    cluster.kubectl("dev", &format!("annotate rolebinding/admin {KEY}-")).ok();
}

#[test]
fn the_annotation_outlasts_every_edit_and_goes_when_an_applier_takes_the_object() {
    let (release, _server) = install(json!({}));
    let (cluster, manifest) = (&release.cluster, document(SETTINGS));
    for way in [Way::ArgoClientSide, Way::ArgoServerSide, Way::Kustomize, Way::HelmApply] {
        cluster.apply("dev", &manifest).ok();
        let made = annotation(cluster, "configmap/settings", KEY);
        assert_eq!(made["by"], "dev");
        let forged = forgery("ConfigMap/shop/settings");
        for user in ["ops", OPERATOR, APPLIER] {
            cluster.kubectl(user, &format!("annotate configmap/settings {KEY}-")).ok();
            cluster.kubectl(user, &format!("annotate --overwrite configmap/settings {KEY}={forged}")).ok();
            cluster.admin(&["--as", user, "replace", "-f-"], &manifest.replace("blue", "red")).ok();
            assert_eq!(annotation(cluster, "configmap/settings", KEY), made, "{user}");
        }
        way.apply_as(way.user(), cluster, SETTINGS).ok();
        assert_eq!(annotation(cluster, "configmap/settings", KEY), Value::Null, "{way:?}");
        cluster.kubectl(APPLIER, "delete configmap/settings").ok();
    }

    // Nobody can pin an object on somebody else, or free one of git's in this way.
    cluster.apply(OPERATOR, &manifest).ok();
    for (object, path) in
        [("configmap/settings", "ConfigMap/shop/settings"), ("deploy/web", "Deployment/shop/web")]
    {
        let forged = forgery(path);
        cluster.kubectl("dev", &format!("annotate {object} {KEY}={forged}")).ok();
        assert_eq!(annotation(cluster, object, KEY), Value::Null);
    }
}

#[test]
fn reject_refuses_it_unless_it_is_ignored_or_the_glass_is_broken() {
    let ignore = json!([{"kind": "Secret", "name": "tls-*"}, {"kind": "Release", "name": "tools"}]);
    let (release, server) = install(json!({"config": {"unmanaged": {"mode": "reject", "ignore": ignore}}}));
    let cluster = &release.cluster;
    let refusal = cluster.kubectl("dev", BIND).exits(1).stderr;
    let entry = "{kind: RoleBinding, namespace: shop, name: admin}";
    assert_has(&refusal, &["denied the request", entry, "driftgate break-glass namespace/shop"]);
    await_event(cluster, "UnmanagedRejected", &["By dev", "rolebinding/admin"]);
    assert_eq!(server.metric("unmanaged_creates_total", &[]), Some(1.0), "it is judged once");
    assert_eq!(cluster.kubectl("dev", "create secret generic tls-web").exits(0).stderr, "");
    assert_has(&cluster.kubectl("dev", "create namespace shop").exits(1).stderr, &["already exists"]);
    let preview = cluster.admin(&["--as=dev", "apply", "--dry-run=server", "-f-"], OPEN_POLICY);
    assert_has(&preview.exits(0).stderr, &["this is a preview; applied by hand it would be refused"]);

    for program in ["helm", "helm3"] {
        let helm = Helm::new(program, cluster, &release.project);
        release.project.write("tools/Chart.yaml", "{apiVersion: v2, name: tools, version: 1.0.0}");
        release.project.write("tools/templates/all.yaml", OPEN_POLICY);
        let helm = Helm { chart: release.project.path("tools"), ..helm };
        assert_denied(
            helm.run("dev", "install mine CHART --create-namespace"),
            "Helm release shop/mine is not declared",
        );
        assert_eq!(cluster.kubectl("dev", "get secrets,networkpolicies -oname").ok(), "secret/tls-web\n");
        helm.run("dev", "install tools CHART").ok();
        helm.run("dev", "uninstall tools").ok();
    }

    let mut opened = yaml(SETTINGS);
    opened["metadata"]["annotations"] = open();
    assert_denied(cluster.apply("dev", &opened.to_string()), "only members of breakGlass.groups");
    assert_has(
        &cluster.admin(&["apply", "-f-"], &opened.to_string()).exits(0).stderr,
        &["allowed by break-glass"],
    );
    assert_eq!(annotation(cluster, "configmap/settings", KEY)["why"], "outage");

    // Git does not declare this Namespace.
    let open_namespace = "break-glass namespace/shop --reason=outage";
    for user in ["dev", OPERATOR] {
        let ran = driftgate(cluster.kubeconfig_as(user), open_namespace);
        assert_has(&ran.exits(2).stderr, &["only members of breakGlass.groups"]);
    }
    assert_has(&driftgate(cluster.kubeconfig(), open_namespace).ok(), &["People may create objects in it"]);
    assert_has(&cluster.kubectl("dev", BIND).exits(0).stderr, &["allowed by break-glass", "outage"]);
    assert_denied(cluster.kubectl("dev", HOTFIX), "git has");
    driftgate(cluster.kubeconfig(), "break-glass namespace/shop --close").ok();
    assert_denied(cluster.apply("dev", OPEN_POLICY), "NetworkPolicy shop/open");

    drop(server);
    assert_has(&cluster.apply("dev", OPEN_POLICY).exits(1).stderr, &[UNANSWERED]);
    cluster.apply(OPERATOR, OPEN_POLICY).ok();
    cluster.kubectl("dev", "run debug --image=busybox").ok();
    cluster.kubectl("dev", "label rolebinding/admin still=mine").ok();
    release.upgrade(json!({"config": {"sources": null, "scan": {"reports": true}}})).ok();
}

#[test]
fn the_objects_alone_show_that_a_hub_governs_a_namespace() {
    let (release, _server) = install(json!({}));
    let cluster = &release.cluster;
    cluster.kubectl(APPLIER, "create namespace till").ok();
    assert_eq!(cluster.kubectl("dev", &format!("-n till {BIND} --dry-run=server")).exits(0).stderr, "");
    let marks = "name: settings, namespace: till, annotations: {argocd.argoproj.io/tracking-id: 'hub:/ConfigMap:till/settings'}";
    let apply = ["--as", APPLIER, "apply", "--field-manager=argocd-controller", "-f-"];
    cluster.admin(&apply, &document(&SETTINGS.replace("name: settings", marks))).ok();
    await_answer(cluster, &format!("-n till {BIND}"), "governs this namespace");
}

#[test]
fn a_persons_release_is_theirs_and_not_the_pipelines() {
    let helm = json!({"use": "helm", "users": [PIPELINE, "ops"], "namespaces": ["shop", "shop-*"]});
    let rbac = json!({"secrets": {"allNamespaces": true}});
    let (release, server) = install(json!({"config": {"appliers": ["flux", helm]}, "rbac": rbac}));
    let (cluster, project) = (&release.cluster, &release.project);
    // A pipeline that logs in like a person: its hook, its CRD and its namespace are no person's.
    let named = Helm::new("helm", cluster, project).in_namespace("shop-eu");
    assert!(!named.run("ops", "install web CHART --create-namespace").exits(0).stderr.contains("unmanaged"));

    project.write("tools/Chart.yaml", "{apiVersion: v2, name: tools, version: 1.0.0}");
    let hook = "---\n{apiVersion: v1, kind: Secret, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}";
    let templates =
        format!("{OPEN_POLICY}\n{hook}\n{}", document(&SETTINGS.replace("blue", "'{{ .Values.colour }}'")));
    project.write("tools/templates/all.yaml", &templates);
    cluster.kubectl("ops", "create namespace shop-empty").ok();
    let first = Helm { chart: project.path("tools"), ..named.in_namespace("shop-empty") };
    assert_has(
        &first.run("dev", "install mine CHART").exits(0).stderr,
        &["unmanaged: Helm release shop-empty/mine"],
    );
    first.run("dev", "uninstall mine").ok();
    for program in ["helm", "helm3"] {
        let helm = Helm { chart: project.path("tools"), program, ..named.in_namespace("shop") };
        let installed = helm.run("dev", "install mine CHART").exits(0);
        assert_has(&installed.stderr, &["unmanaged: Helm release shop/mine is not declared"]);
        helm.run("dev", "upgrade mine CHART --set colour=red").ok();
        cluster.kubectl("dev", "label configmap/settings mine=yes").ok();

        let diff = driftgate(cluster.kubeconfig(), "diff -n shop -ojson").exits(0);
        assert_eq!(
            unmanaged(&diff),
            ["Release shop/mine", "Kustomization shop/store", "GitRepository shop/platform"]
        );
        let text = driftgate(cluster.kubeconfig(), "diff -n shop release/mine").ok();
        assert_has(
            &text,
            &[
                "Helm release shop/mine: unmanaged, created by dev",
                "3 objects (NetworkPolicy, ConfigMap, Secret)",
            ],
        );
        assert!(!text.contains("behind"), "{text}");
        eventually("the scan counts it as one", || {
            server.metric("unmanaged_objects", &[("kind", "Release"), ("namespace", "shop")]) == Some(1.0)
        });
        helm.run("dev", "uninstall mine").ok();
        cluster.kubectl("dev", "delete secret/hook").ok();
    }
    assert_eq!(server.metric("drift_total", &[]), None);
}

#[test]
fn without_a_mutating_webhook_it_warns_and_fails_open() {
    let kubectl = json!({"use": "kubectl", "users": [PIPELINE], "namespaces": ["shop"]});
    let values = json!({"webhook": {"mutating": false}, "config": {"appliers": ["flux", kubectl]}});
    let (release, server) = install(values);
    let cluster = &release.cluster;
    assert_has(&cluster.kubectl("dev", BIND).exits(0).stderr, &["Warning: unmanaged"]);
    cluster.apply(PIPELINE, &document(SETTINGS)).ok();
    let forged = forgery("ConfigMap/shop/settings");
    assert_denied(cluster.kubectl("dev", &format!("annotate configmap/settings {KEY}={forged}")), KEY);
    drop(server);
    cluster.apply("dev", OPEN_POLICY).ok();
}

#[test]
fn beside_a_listed_source_a_push_and_an_apply_is_not_unmanaged() {
    let config = json!({"unmanaged": {"mode": "reject"}, "pollInterval": "1h"});
    let release = Release::install(&[("web.yaml", WEB)], json!({"config": config}));
    let (cluster, server) = (&release.cluster, release.start_pod());
    await_answer(cluster, BIND, "denied the request");
    assert_denied(cluster.apply("dev", &WEB.replace("web", "api")), "Deployment shop/api is not declared");
    assert_eq!(server.metric("unmanaged_creates_total", &[]), Some(1.0));
    release.project.repo.commit(&[("settings.yaml", &document(SETTINGS))]);
    assert_eq!(cluster.apply("dev", &document(SETTINGS)).exits(0).stderr, "");

    // An open Namespace lets a person's create in, also of what the source declares otherwise.
    let hotfix = WEB.replace("1.4.0", "mine");
    assert_denied(cluster.apply("dev", &hotfix), "git has");
    driftgate(cluster.kubeconfig(), "break-glass namespace/shop --reason=outage").ok();
    assert_has(&cluster.apply("dev", &hotfix).exits(0).stderr, &["allowed by break-glass"]);
    assert_denied(cluster.kubectl("dev", HOTFIX), "git has");
}
