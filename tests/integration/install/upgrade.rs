//! From the first release's chart, values and certificate Secret to today's chart, with the changelog's step
//! for those who want sources only.

use serde_json::{Value, json};

use super::support::{ACCOUNT, CHART, HOTFIX, MUTATING, Release, VALIDATING, await_refusal};
use crate::support::{APPLIER, Ran, Server, WEB, eventually, yaml};

const FIRST_CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/driftgate-0.1.0.tgz");
const SECRET: &str = "secret/driftgate-tls";

/// No source declares it. With Argo CD followed, its record would guard it.
const APPLIED: &str = "---
{apiVersion: apps/v1, kind: Deployment,
 metadata: {name: api, annotations: {argocd.argoproj.io/tracking-id: 'shop:apps/Deployment:shop/api'}},
 spec: {selector: {matchLabels: {app: api}},
  template: {metadata: {labels: {app: api}}, spec: {containers: [{name: app, image: api}]}}}}";
const EDIT_APPLIED: &str = "set image deploy/api app=hotfix --dry-run=server";

fn upgrade_keeps_all_that_it_had(upgrade: fn(&Release, Value) -> Ran) {
    let release = Release::prepare(&[("prod/web.yaml", WEB)]);
    let mut values = yaml(include_str!("../../released/values.yaml"));
    values["config"]["sources"][0]["repoURL"] = release.project.repo.url().into();
    let mut first_values = values.clone();
    first_values["config"]["appliers"] = Value::Null;
    release.deploy(&["install", "--create-namespace"], FIRST_CHART, first_values).ok();
    let (cluster, secret) = (&release.cluster, yaml(include_str!("../../released/secret.json")));
    let data = json!({"data": secret["data"]}).to_string();
    cluster.admin(&["-n", "driftgate", "patch", SECRET, "-p", &data], "").ok();
    cluster.apply(APPLIER, WEB).ok();
    cluster.admin(&["--as", APPLIER, "apply", "--field-manager=argocd-controller", "-f-"], APPLIED).ok();

    // Registers as a running release has, so that the upgrade meets fields that are not Helm's.
    let before = release.start_pod();
    assert_guards_as_before(&release, &before, &secret);
    let kept = || {
        let mut webhooks = [MUTATING, VALIDATING].map(|name| release.get(name)["webhooks"].take());
        webhooks[0].as_array_mut().unwrap().retain(|webhook| webhook["name"] != "unmanaged.driftgate.dev");
        (webhooks, release.get("configmap/driftgate")["data"].to_string().replace(r"appliers: []\n", ""))
    };
    let had = kept();
    upgrade(&release, values).ok();
    assert_eq!(kept(), had);
    let annotations = json!({"admissions.enforcer/disabled": "true", "example.com/team": "platform"});
    for (key, value) in annotations.as_object().unwrap() {
        assert_eq!(&release.get(VALIDATING)["metadata"]["annotations"][key], value);
    }
    drop(before);
    assert_guards_as_before(&release, &release.start_pod(), &secret);
}

fn assert_guards_as_before(release: &Release, server: &Server, secret: &Value) {
    let cluster = &release.cluster;
    eventually("it has registered", || server.metric("registration_up", &[]) == Some(1.0));
    await_refusal(cluster, HOTFIX, "declared in git");
    assert_eq!(release.get(SECRET)["data"], secret["data"], "no key or certificate is made anew");
    assert_eq!(release.get(VALIDATING)["webhooks"][0]["clientConfig"]["caBundle"], secret["data"]["ca.crt"]);

    let undeclared = || server.metric("reviews_total", &[("verdict", "undeclared")]).unwrap();
    let before = undeclared();
    assert_eq!(cluster.kubectl("dev", EDIT_APPLIED).exits(0).stderr, "");
    assert!(undeclared() > before, "no applier is followed");
    assert_eq!(cluster.kubectl(ACCOUNT, "auth can-i watch applications.argoproj.io -A").stdout, "no\n");
}

#[test]
fn an_upgrade_with_the_same_values_changes_no_verdict() {
    upgrade_keeps_all_that_it_had(Release::upgrade);
}

/// Helm then takes the old chart's defaults too, so values that are new are missing.
#[test]
fn an_upgrade_that_reuses_values_changes_no_verdict() {
    upgrade_keeps_all_that_it_had(|release, _| {
        release.helm(&["upgrade", "driftgate", CHART, "--reuse-values", "--set-json=config.appliers=[]"])
    });
}
