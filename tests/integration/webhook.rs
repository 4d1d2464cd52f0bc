//! The main job, with a real API server asking and real kubectl typing.

use serde_json::{Value, json};

use crate::support::{APPLIER, Cluster, MockWebhook, Project, WEB, assert_has, eventually};

const HOTFIX: &str = "set image deploy/web app=shop/web:hotfix";
const DEPLOYMENTS: &[&str] = &["deployments", "deployments/scale"];

fn annotation(cluster: &Cluster) -> Option<Value> {
    let text = cluster.get("deploy/web")["metadata"]["annotations"]["driftgate.dev/drift"].take();
    text.as_str().map(|text| serde_json::from_str(text).unwrap())
}

#[test]
fn reject_mode_refuses_edits_scaling_and_deletion_until_git_changes() {
    let (cluster, project) =
        (Cluster::start(), Project::new("mode: reject\npollInterval: 1s", &[("apps/web.yaml", WEB)]));
    let server = cluster.guard(&project, DEPLOYMENTS);
    cluster.apply("dev", WEB).ok();

    let commit = project.repo.git(&["rev-parse", "HEAD"]);
    let refusal = cluster.kubectl("dev", HOTFIX).exits(1).stderr;
    assert_has(
        &refusal,
        &[
            &format!("Deployment shop/web is declared in git (platform@{commit:.7}, apps/web.yaml:16)"),
            r#"spec.template.spec.containers[name=app].image: git has "shop/web:1.4.0", this request sets "shop/web:hotfix""#,
            "Requested by dev. Change it in git, or add an ignore rule: {group: apps, kind: Deployment",
        ],
    );
    let line = &server.logged("drift")[0];
    assert_eq!(
        [&line["user"], &line["what"], &line["commit"]],
        ["dev", "spec.template.spec.containers[name=app].image", &commit]
    );
    assert_has(
        &cluster.kubectl("dev", "scale deploy/web --replicas=0").exits(1).stderr,
        &["apps/web.yaml:7", "git has 3, this request sets 0"],
    );
    assert_has(&cluster.kubectl("dev", "delete deploy/web").exits(1).stderr, &["this request deletes it"]);

    // A dry run gets the same verdict, and stays out of the drift metrics.
    let rejected = || {
        server.metric(
            "drift_total",
            &[("source", "platform"), ("kind", "Deployment"), ("namespace", "shop"), ("action", "reject")],
        )
    };
    assert_eq!(rejected(), Some(3.0));
    assert_has(
        &cluster.kubectl("dev", &format!("{HOTFIX} --dry-run=server")).exits(1).stderr,
        &["shop/web:hotfix"],
    );
    assert_eq!(rejected(), Some(3.0));

    server.await_revision(&project.repo.commit(&[("apps/web.yaml", &WEB.replace("1.4.0", "hotfix"))]));
    cluster.kubectl("dev", HOTFIX).ok();
    assert_has(&cluster.apply("dev", WEB).exits(1).stderr, &[r#"git has "shop/web:hotfix""#]);
    cluster.kubectl(APPLIER, "delete deploy/web").ok();
}

#[test]
fn the_annotation_lives_exactly_as_long_as_the_drift() {
    let (cluster, project) = (Cluster::start(), Project::new("", &[("web.yaml", WEB)]));
    let server = cluster.guard(&project, DEPLOYMENTS);
    cluster.admin(&["--as=dev", "create", "-f-"], WEB).ok();
    assert_eq!(annotation(&cluster), None);

    assert_has(
        &cluster.kubectl("dev", HOTFIX).exits(0).stderr,
        &["Warning: drift: Deployment shop/web", "shop/web:hotfix"],
    );
    let (image, commit) = (
        "spec.template.spec.containers[name=app].image",
        project.repo.git(&["rev-parse", "--short=7", "HEAD"]),
    );
    let recorded = annotation(&cluster);
    let time = &recorded.as_ref().unwrap()["fields"][0]["time"];
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let fields = json!([{"path": image, "by": "dev", "time": time}]);
    assert_eq!(recorded, Some(json!({"paths": [image], "by": "dev", "commit": commit, "fields": fields})));

    for tampering in ["driftgate.dev/drift-", "driftgate.dev/drift={}"] {
        assert_eq!(
            cluster.kubectl("dev", &format!("annotate --overwrite deploy/web {tampering}")).exits(0).stderr,
            ""
        );
        assert_eq!(annotation(&cluster), recorded);
    }

    cluster.kubectl("dev", "set env deploy/web DEBUG=1").ok();
    let debug = "spec.template.spec.containers[name=app].env[name=DEBUG]";
    assert_eq!(annotation(&cluster).unwrap()["paths"], json!([image, debug]));
    cluster.kubectl(APPLIER, "set image deploy/web app=shop/web:1.4.0").ok();
    assert_eq!(annotation(&cluster).unwrap()["paths"], json!([debug]));
    cluster.kubectl("dev", "set env deploy/web DEBUG-").ok();
    assert_eq!(annotation(&cluster), None);

    cluster.kubectl("dev", r#"annotate deploy/web driftgate.dev/drift={"paths":["spec.replicas"]}"#).ok();
    assert_eq!(annotation(&cluster), None);

    // Audit mode only takes note.
    project.configure("mode: audit");
    eventually("the config is reloaded", || !server.logged("config reloaded").is_empty());
    assert_eq!(cluster.kubectl("dev", HOTFIX).exits(0).stderr, "");
    assert_eq!(
        (annotation(&cluster), server.metric("drift_total", &[("action", "audit")])),
        (None, Some(1.0))
    );
}

#[test]
fn another_mutating_webhook_causes_no_false_drift() {
    let (cluster, project) = (Cluster::start(), Project::new("mode: reject", &[("web.yaml", WEB)]));
    let mirror = MockWebhook::start(&project, |request| {
        let mut containers =
            request["object"]["spec"]["template"]["spec"]["containers"].as_array().unwrap().clone();
        containers.retain(|container| container["name"] == "app");
        containers[0]["image"] = format!(
            "mirror.example/{}",
            containers[0]["image"].as_str().unwrap().trim_start_matches("mirror.example/")
        )
        .into();
        containers.insert(0, json!({"name": "proxy", "image": "mesh/proxy:1"}));
        json!([{"op": "replace", "path": "/spec/template/spec/containers", "value": containers}])
    });
    cluster.register("platform", &mirror.url, &project, &["deployments"]);
    let _server = cluster.guard(&project, DEPLOYMENTS);

    cluster.apply("dev", WEB).ok();
    assert_eq!(mirror.received.lock().unwrap().len(), 1);
    assert_eq!(
        cluster.get("deploy/web")["spec"]["template"]["spec"]["containers"][1]["image"],
        "mirror.example/shop/web:1.4.0"
    );
    cluster.apply("dev", WEB).ok();
    cluster.kubectl("dev", "rollout restart deploy/web").ok();
    assert_has(&cluster.diff(&project, &[]).ok(), &["mutated by another webhook", "1 in sync, 0 drifted"]);
    for format in ["yaml", "json"] {
        let exported = cluster.kubectl("dev", &format!("get deploy -o {format} --show-managed-fields")).ok();
        assert_has(&project.diff(&exported, &[]).ok(), &["1 in sync"]);
    }
    assert_has(&cluster.kubectl("dev", HOTFIX).exits(1).stderr, &["shop/web:hotfix"]);
    assert_has(
        &cluster.kubectl("dev", "set image deploy/web proxy=evil").exits(1).stderr,
        &["containers[name=proxy].image: not in git"],
    );
}
