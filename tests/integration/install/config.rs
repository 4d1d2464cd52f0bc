//! A change of the config: it holds on all replicas with no kubelet's help, or it fails the upgrade.

use std::process::Command;

use serde_json::{Value, json};

use super::support::{HOTFIX, MUTATING, Release, ServiceProxy, await_refusal};
use crate::support::{APPLIER, Server, WEB, assert_has, eventually, run};

fn stored_digest(release: &Release) -> String {
    let config = release.get("configmap/driftgate")["data"]["config.yaml"].take();
    run(Command::new("openssl").args(["sha256", "-r"]), config.as_str().unwrap()).ok()[..64].into()
}

#[test]
fn a_new_config_holds_on_all_replicas_with_one_update_of_the_registration() {
    let release = Release::install(&[("web.yaml", WEB)], json!({}));
    release.cluster.apply(APPLIER, WEB).ok();
    let replicas = ["a", "b"].map(|name| release.start_pod_aside(name).ready());
    let _proxy =
        ServiceProxy::start(release.service_address(), replicas.iter().map(|it| it.address).collect());
    await_refusal(&release.cluster, HOTFIX, "declared in git");

    let updates = || release.get(MUTATING)["metadata"]["generation"].as_i64().unwrap();
    for (mode, user) in [("annotate", "first"), ("audit", "second"), ("reject", "third")] {
        let before = updates();
        release.upgrade(json!({"config": {"mode": mode, "trusted": {"users": [user]}}})).ok();
        let digest = stored_digest(&release);
        let has_it = |replica: &Server| {
            replica.metric("config_info", &[("mode", mode), ("digest", &digest)]).is_some()
        };
        eventually("both replicas have it", || replicas.iter().all(has_it));
        eventually("it is registered", || release.get(MUTATING)["webhooks"].to_string().contains(user));
        assert_eq!(updates(), before + 1, "{mode}");
    }
}

#[test]
fn a_config_that_the_server_would_refuse_fails_the_upgrade_and_is_not_stored() {
    let release = Release::install(&[("web.yaml", WEB)], json!({}));
    release.cluster.apply(APPLIER, WEB).ok();
    let server = release.start_pod();
    await_refusal(&release.cluster, HOTFIX, "declared in git");
    let before = stored_digest(&release);

    let rule = |rule: Value| json!({"config": {"ignoreDifferences": [rule]}});
    let importing = |name: &str| json!({"config": {"ignoreDifferencesFrom": [name]}, "configFiles": {"rules.yaml": "a: ["}});
    for (values, cause) in [
        (rule(json!({"jsonPointer": ["/spec"]})), "jsonPointer"),
        (rule(json!("{jsonPointer: [/spec]}")), "did you mean `jsonPointers`?"),
        (rule(json!({"jqPathExpressions": [".spec["]})), "does not compile"),
        (json!({"config": {"pollInterval": "3 fortnights"}}), "expected a duration"),
        (
            json!({"config": {"sources": [{"name": "a", "repoURL": "https://example.com/a", "path": ".."}]}}),
            "leads out",
        ),
        (importing("absent.yaml"), "absent.yaml: the ConfigMap has no such key"),
        (importing("rules/a.yaml"), "rules/a.yaml: there is no such file"),
        (importing("./rules.yaml"), "rules.yaml:1"),
    ] {
        assert_has(&release.upgrade(values).exits(1).stderr, &[cause]);
        assert_eq!(stored_digest(&release), before);
    }
    assert_eq!(server.metric("config_valid", &[]), Some(1.0));
    release.start_pod_aside("restarted").ready();

    // The way to stop rejecting still works.
    let stop = [
        "upgrade",
        "driftgate",
        super::support::CHART,
        "--reset-then-reuse-values",
        "--set=config.mode=annotate",
    ];
    release.helm(&stop).ok();
    eventually("drift passes", || release.cluster.kubectl("dev", HOTFIX).code == 0);
    let on_another_volume = release.project.write("rules.yaml", "- jsonPointers: [/spec]");
    release.upgrade(json!({"config": {"ignoreDifferencesFrom": [on_another_volume]}})).ok();
}

#[test]
fn a_stranger_cannot_have_a_config_read() {
    let project = crate::support::Project::new("", &[("web.yaml", WEB)]);
    let config_map = json!({"metadata": {"uid": "guessed"}, "data": {"config.yaml": "mode: ["}});
    let review = json!({"request": {"uid": "1", "object": config_map, "oldObject": config_map}});
    let server = project.serve();
    assert_eq!(server.post("/config", &review)["allowed"], true);
    assert_eq!(server.post_text("/config", "{").0, 400);
}
