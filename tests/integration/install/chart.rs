//! What the chart renders, with no cluster.

use std::process::Command;

use super::support::CHART;
use crate::support::{Ran, assert_has, run};

const REPOSITORY: &str = "repoURL=https://example.com/platform.git";

fn render(values: &[&str]) -> Ran {
    let values = values.iter().flat_map(|value| ["--set", value]);
    run(Command::new("helm").args(["template", "driftgate", CHART, "--kube-version=1.30.0"]).args(values), "")
}

#[test]
fn two_renders_are_identical() {
    let options = "tls.provider=certManager,networkPolicy.enabled=true,serviceMonitor.enabled=true,\
        prometheusRule.enabled=true,dashboard.enabled=true,credentials.secretName=git,hostNetwork=true";
    for (values, expected) in [
        (
            &[REPOSITORY][..],
            &["replicas: 2", "failurePolicy: Ignore", "timeoutSeconds: 3", "mode: annotate"][..],
        ),
        (
            &[REPOSITORY, options],
            &["kind: Certificate", "kind: NetworkPolicy", "kind: ServiceMonitor", "kind: PrometheusRule"],
        ),
    ] {
        let first = render(values).ok();
        assert_has(&first, expected);
        assert_eq!(first, render(values).ok());
    }
}

#[test]
fn mistaken_values_fail_the_install() {
    for (values, complaint) in [
        (&["config.appliers={argo}"][..], "appliers"),
        (&["tls.provider=certManager", "tls.lifetime=59m"], "lifetime"),
        (&["tls.provider=certManager", "tls.lifetime=3599s"], "lifetime"),
        (
            &[
                "config.sources[0].name=a,config.sources[0].chart.repoURL=oci://a:b@example.com",
                "config.sources[0].chart.name=a,config.sources[0].chart.version=1.0.0",
            ],
            "holds a password",
        ),
        (&["config.ignoreDifferences[0].jsonPointer[0]=/spec"], "jsonPointer"),
        (&["config.appliers[0].name=a,config.appliers[0].managers={a},config.appliers[0].user={a}"], "user"),
        (&["tls.clientCA=ca.crt"], "clientCA"),
        (&[REPOSITORY, "webhook.failurPolicy=Fail"], "failurPolicy"),
        (&[REPOSITORY, "tls.provider=secret"], "tls.secret.name is required"),
        (&["repoURL=https://git:token@example.com/platform.git"], "holds a password"),
    ] {
        assert_has(&render(values).exits(1).stderr, &[complaint]);
    }
}

#[test]
fn credentials_are_read_from_where_their_secret_is_mounted() {
    assert_has(
        &render(&[REPOSITORY, "credentials.secretName=git"]).ok(),
        &[
            "passwordFile: /etc/driftgate/secrets/git/password",
            "mountPath: /etc/driftgate/secrets/git\n",
            r#"secretName: "git""#,
        ],
    );
}

#[test]
fn appliers_are_followed_unless_the_config_says_otherwise() {
    let following = [
        "    appliers:\n    - argocd\n    - flux\n",
        "resources: [applications, applicationsets, appprojects]",
        "- helmreleases",
    ];
    assert_has(&render(&[]).ok(), &following);
    assert_has(&render(&[REPOSITORY]).ok(), &following);
    let sources_only =
        ["template", CHART, "--set", REPOSITORY, "--set-json=config.appliers=[]", "--kube-version=1.30.0"];
    let listed = run(Command::new("helm").args(sources_only), "").ok();
    assert!(following.iter().all(|text| !listed.contains(text)), "{listed}");
}

#[test]
fn an_hour_suits_cert_manager_and_less_suits_the_built_in_provider() {
    for lifetime in ["1h", "60m", "3600s", "90d"] {
        assert_has(
            &render(&["tls.provider=certManager", &format!("tls.lifetime={lifetime}")]).ok(),
            &["duration:"],
        );
    }
    assert_has(&render(&["tls.lifetime=30s"]).ok(), &["--cert-lifetime=30s"]);
}

#[test]
fn both_registrations_are_shielded_from_aks() {
    let rendered = render(&["webhook.annotations.team=platform"]).ok();
    assert_eq!(rendered.matches("admissions.enforcer/disabled: \"true\"\n    team: platform").count(), 2);
}

#[test]
fn only_sources_need_volumes_that_stop_a_drain() {
    assert!(!render(&[]).ok().contains("emptyDir"));
    assert_has(&render(&[REPOSITORY]).ok(), &["emptyDir", "--cache-dir=/var/cache/driftgate"]);
}

#[test]
fn sources_get_the_image_with_git_unless_the_values_name_one() {
    let (version, digest) = (env!("CARGO_PKG_VERSION"), format!("sha256:{}", "0".repeat(64)));
    let listed = "config.sources[0].name=a,config.sources[0].repoURL=https://example.com/a.git";
    for (values, image) in [
        (&[][..], format!("driftgate:{version}")),
        (&[REPOSITORY], format!("driftgate:{version}-sources")),
        (&[listed, "image.repository=example.com/mirror"], format!("example.com/mirror:{version}-sources")),
        (&[REPOSITORY, "image.tag=mine"], "driftgate:mine".into()),
        (&[REPOSITORY, &format!("image.digest={digest}")], format!("driftgate@{digest}")),
    ] {
        let rendered = render(values).ok();
        let images = Vec::from_iter(rendered.lines().filter_map(|line| line.trim().strip_prefix("image: ")));
        // The server's, and that of `helm test`.
        assert_eq!(images, [&format!("{image:?}"); 2], "{values:?}");
    }
}

#[test]
fn ssh_gets_a_passwd_entry_for_any_other_user_than_the_images() {
    let has_entry = |values: &[&str]| render(values).ok().contains("mountPath: /etc/passwd");
    for user in [
        "podSecurityContext.runAsUser=null",
        "podSecurityContext.runAsUser=1000670000",
        "securityContext.runAsUser=7",
    ] {
        assert!(has_entry(&[REPOSITORY, user]) && !has_entry(&[user]), "{user}");
    }
    assert!(!has_entry(&[REPOSITORY]));
}

#[test]
fn the_alert_on_unmanaged_objects_is_off_unless_it_is_named() {
    let (rules, name) = ("prometheusRule.enabled=true", "DriftgateUnmanagedObjects");
    assert!(!render(&[rules]).ok().contains(name));
    assert_has(&render(&[rules, &format!("prometheusRule.enabledAlerts={{{name}}}")]).ok(), &[name]);
    let refusal = render(&[rules, "prometheusRule.enabledAlerts={Other}"]).exits(1).stderr;
    assert_has(&refusal, &["no optional alert is named Other"]);
}
