//! The webhooks' rules follow git, and outlast accidents.

use serde_json::json;

use super::support::{
    CHART, HOTFIX, MUTATING, RECOLOUR, Release, SETTINGS, VALIDATING, await_refusal, document,
};
use crate::support::{Project, Server, WEB, assert_has, eventually};

const LEASE: &str = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader}}";
const LIKE_AUTOPILOT: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: platform}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ['*'], apiVersions: [v1], resources: [mutatingwebhookconfigurations], operations: [CREATE, UPDATE]}
  validations:
    - expression: object.webhooks.all(hook, !has(hook.rules) || hook.rules.all(rule, !('nodes' in rule.resources)))
      message: no webhooks on nodes
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: platform}
spec: {policyName: platform, validationActions: [Deny]}
";
const SETTINGS_RULE: &str = "UPDATE /v1/configmaps";

#[test]
fn rules_follow_git_and_never_shrink_by_accident() {
    let release = Release::install(&[("web.yaml", WEB), ("lease.yaml", &document(LEASE))], json!({}));
    // Failing closed, a release whose pods never started blocks nobody.
    release.cluster.apply("dev", &format!("{WEB}{}", document(SETTINGS))).ok();
    let server = release.start_pod();
    await_refusal(&release.cluster, HOTFIX, "Deployment shop/web is declared in git");

    only_declared_kinds_are_named(&release);
    a_kind_is_guarded_while_git_declares_it(&release);
    wiped_fields_are_restored(&release);
    a_foreign_condition_starts_no_fight(&release, &server);
    drop(server);
    a_failing_source_keeps_its_rules(&release);
}

fn only_declared_kinds_are_named(release: &Release) {
    assert_eq!(
        Vec::from_iter(release.rules(MUTATING)),
        [
            "CREATE /*/namespaces",
            "CREATE apps/v1/deployments",
            "UPDATE /*/namespaces",
            "UPDATE apps/v1/deployments",
            "UPDATE apps/v1/deployments/scale",
            "UPDATE apps/v1/deployments/status"
        ]
    );
    await_refusal(&release.cluster, "delete deploy/web", "this request deletes it");
    assert_eq!(
        Vec::from_iter(release.rules(VALIDATING)),
        [
            "DELETE /v1/namespaces",
            "DELETE apiextensions.k8s.io/v1/customresourcedefinitions",
            "DELETE apps/v1/deployments"
        ]
    );
}

fn a_kind_is_guarded_while_git_declares_it(release: &Release) {
    release.project.repo.commit(&[("settings.yaml", &document(SETTINGS))]);
    await_refusal(&release.cluster, RECOLOUR, r#"git has "blue""#);
    release.project.repo.commit(&[("settings.yaml", "")]);
    eventually("the rule is gone", || !release.rules(MUTATING).contains(SETTINGS_RULE));
}

fn wiped_fields_are_restored(release: &Release) {
    let wipe = ["rules", "matchConditions", "clientConfig/caBundle"]
        .map(|field| json!({"op": "remove", "path": format!("/webhooks/0/{field}")}));
    let before = release.get(MUTATING)["webhooks"].take();
    release.cluster.admin(&["patch", MUTATING, "--type=json", "-p", &json!(wipe).to_string()], "").ok();
    eventually("all is put back", || release.get(MUTATING)["webhooks"] == before);
    await_refusal(&release.cluster, HOTFIX, "declared in git");
}

fn a_foreign_condition_starts_no_fight(release: &Release, server: &Server) {
    let updates =
        || server.logged("registration updated").iter().filter(|it| it["name"] == "driftgate").count();
    let add = json!([{"op": "add", "path": "/webhooks/0/matchConditions/-", "value": {"name": "site", "expression": "true"}}]);
    release.cluster.admin(&["patch", VALIDATING, "--type=json", "-p", &add.to_string()], "").ok();
    let before = updates();
    await_whole_round(release);
    assert_eq!(updates(), before);
}

fn a_failing_source_keeps_its_rules(release: &Release) {
    let other = Project::new("", &[("settings.yaml", &document(SETTINGS))]);
    let source = json!({"name": "other", "repoURL": other.repo.url(), "namespace": "shop"});
    release.upgrade(json!({"config": {"sources": [release.source(), source]}})).ok();
    let server = release.start_pod();
    await_refusal(&release.cluster, RECOLOUR, "declared in git (other@");

    let assert_kept = |server: &Server| {
        let syncs =
            |source, result| server.metric("source_syncs_total", &[("source", source), ("result", result)]);
        eventually("the source fails", || syncs("other", "error").is_some());
        await_whole_round(release);
        let before = syncs("platform", "ok").unwrap();
        eventually("the sound source is read anew", || syncs("platform", "ok") > Some(before + 1.0));
        await_whole_round(release);
        assert!(release.rules(MUTATING).contains(SETTINGS_RULE));
        assert!(release.rules(VALIDATING).contains("DELETE /v1/configmaps"));
    };
    std::fs::rename(&other.repo.path, other.path("away")).unwrap();
    assert_kept(&server);
    drop(server);
    let restarted = release.start_pod();
    assert_kept(&restarted);

    std::fs::rename(other.path("away"), &other.repo.path).unwrap();
    await_refusal(&release.cluster, RECOLOUR, "declared in git (other@");
}

/// Shows that the server has looked at both configurations, by giving it something to mend twice.
fn await_whole_round(release: &Release) {
    let wipe = r#"[{"op": "remove", "path": "/webhooks/1/matchConditions/0"}]"#;
    for _ in 0..2 {
        release.cluster.admin(&["patch", MUTATING, "--type=json", "-p", wipe], "").ok();
        // A commit brings the round forward.
        release.project.repo.commit(&[]);
        eventually("the condition is back", || {
            release.get(MUTATING)["webhooks"][1]["matchConditions"][1].is_object()
        });
    }
}

#[test]
fn a_refused_registration_is_reported_and_resources_can_be_left_out() {
    let release = Release::prepare(&[("web.yaml", WEB)]);
    release.cluster.apply("dev", LIKE_AUTOPILOT).ok();
    let on_nodes = document(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a}, webhooks: [{
          name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: 'https://127.0.0.1/'},
          rules: [{apiGroups: [''], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}]}]}",
    );
    eventually("the policy holds", || {
        release
            .cluster
            .admin(&["create", "--dry-run=server", "-f-"], &on_nodes)
            .stderr
            .contains("no webhooks on nodes")
    });
    release.deploy(&["install", "--create-namespace"], CHART, json!({"config": {"appliers": null}})).ok();
    let server = release.start_pod();
    let reason =
        ["MutatingWebhookConfiguration 000-driftgate", "no webhooks on nodes", "webhook.excludeResources"];
    assert_has(&release.await_event("RegistrationRefused"), &reason);
    assert_has(server.logged("registration failed; retrying")[0]["error"].as_str().unwrap(), &reason);
    assert_eq!(server.metric("registration_up", &[]), Some(0.0));
    assert_has(&release.test().exits(1).stdout, &["000-driftgate has no rules"]);

    let named = || -> Vec<_> {
        let rules = [MUTATING, VALIDATING].map(|name| release.get(name)["webhooks"].to_string()).concat();
        let resources =
            ["nodes", "persistentvolumes", "certificatesigningrequests", "deployments", "services"];
        resources
            .into_iter()
            .filter(|name| [r#"""#, "/"].iter().any(|end| rules.contains(&format!(r#""{name}{end}"#))))
            .collect()
    };
    assert_eq!(named().len(), 5);
    let excluded = [
        "nodes",
        "persistentvolumes",
        "certificatesigningrequests.certificates.k8s.io",
        "deployments.apps",
        "service",
    ];
    release.upgrade(json!({"config": {"appliers": null}, "webhook": {"excludeResources": excluded}})).ok();
    eventually("they are left out", || named() == ["services"] && !release.rules(MUTATING).is_empty());
    let unknown =
        server.logged("`webhook.excludeResources` names a resource that the cluster does not serve");
    assert_eq!(unknown[0]["resource"], "service");
}
