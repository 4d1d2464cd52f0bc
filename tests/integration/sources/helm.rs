//! Sources that helm renders.

use std::process::Command;

use super::support::*;
use crate::support::{Cluster, Project, Server, assert_has, eventually, run};

const CRD: &str = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: carts.example.com}\n";

const RANDOM: &str = r#"{{- $password := randAlphaNum 24 -}}
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations: {checksum: {{ sha256sum $password | quote }}}
stringData: {password: {{ quote $password }}, user: shop}
"#;

#[test]
fn values_come_in_argo_cds_order_and_hooks_are_not_declared() {
    let value = "{{ .Release.Namespace }} {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }} {{ .Values.e }}";
    let hook = |name, hook| {
        config_map(name, "x").replace("shop}", &format!("shop, annotations: {{helm.sh/hook: {hook}}}}}"))
    };
    let project = Project::new(
        "",
        &[
            ("chart/Chart.yaml", CHART),
            ("chart/values.yaml", "{a: chart, b: chart, c: chart, d: chart, e: chart}"),
            ("chart/prod,eu.yaml", "{b: near, c: near, d: near, e: near}"),
            ("values/prod.yaml", "{c: far, d: far, e: far}"),
            ("chart/templates/a.yaml", &config_map("{{ .Release.Name }}", value)),
            ("chart/templates/hook.yaml", &hook("hook", "pre-install")),
            ("chart/templates/tests/test.yaml", &hook("test", "test")),
            ("chart/crds/carts.yaml", CRD),
        ],
    );
    let helm = "helm: {releaseName: live, valueFiles: ['prod,eu.yaml', absent.yaml, /values/prod.yaml], \
        ignoreMissingValueFiles: true, valuesObject: {d: inline, e: inline}, parameters: [{name: e, value: 'p,q'}]}";
    for keys in both_ways(&project, "chart") {
        configure(&project, "", &format!("{keys}, {helm}"));
        let report =
            assert_in_sync(&project, &[config_map("live", "shop chart near far inline p,q"), CRD.into()]);
        assert_eq!(report["objects"][0]["file"], "chart/templates/a.yaml");
        assert_eq!(not_compared(&report), ["hook: ConfigMap hook", "hook: ConfigMap test"]);
    }
}

#[test]
fn dependencies_come_from_the_repository_and_from_a_chart_repository() {
    let project = Project::new("", &[]);
    let remote = GitServer::start(&project);
    project.write("far/Chart.yaml", &CHART.replace("shop", "far"));
    project.write("far/templates/a.yaml", &config_map("far", "{{ .Values.key }}"));
    project.write("far/templates/clock.yaml", &config_map("clock", "t{{ now | unixEpoch }}"));
    for args in [&["package", "far", "--destination=charts"][..], &["repo", "index", "charts"]] {
        run(Command::new("helm").args(args).current_dir(project.path("")), "").ok();
    }
    let dependencies = format!(
        "dependencies:\n- {{name: near, version: 1.0.0, repository: 'file://../near'}}\n- {{name: far, version: 1.x, repository: '{}'}}",
        remote.url("charts")
    );
    project.repo.commit(&[
        ("chart/Chart.yaml", &format!("{CHART}{dependencies}")),
        ("chart/values.yaml", "far: {key: given}"),
        ("near/Chart.yaml", &CHART.replace("shop", "near")),
        ("near/templates/a.yaml", &config_map("near", "x")),
    ]);
    let live = [config_map("near", "x"), config_map("far", "given"), config_map("clock", "t0")].join("---\n");
    for keys in both_ways(&project, "chart") {
        configure(&project, "", &keys);
        let mut diff = project.command("diff");
        diff.arg("--live=-").env("SSL_CERT_FILE", project.path("tls/ca.crt"));
        assert_has(&run(&mut diff, &live).ok(), &["3 in sync", "1 not compared"]);
    }
    assert_eq!(project.repo.git(&["status", "--porcelain"]), "");
    assert_has(
        &load_error(&project),
        &["chart/Chart.yaml:6: cannot read the chart repository", "unknown authority"],
    );
}

#[test]
fn what_differs_between_two_renders_is_not_compared() {
    let project = Project::new(
        "pollInterval: 100ms",
        &[
            ("Chart.yaml", CHART),
            ("templates/db.yaml", RANDOM),
            ("templates/ca.yaml", &config_map("ca", r#"{{ (genCA "shop" 1).Cert | quote }}"#)),
            ("templates/once.yaml", &config_map("once-{{ randAlpha 12 | lower }}", "x")),
        ],
    );
    let listed = not_compared(&assert_in_sync(&project, &[config_map("ca", "anything")]));
    assert!(listed[1].starts_with("random: ConfigMap once-"), "{listed:?}");
    assert_eq!(
        [&listed[..1], &listed[2..]].concat(),
        [
            "random: ConfigMap ca data.key",
            "random: Secret db data.password",
            "random: Secret db metadata.annotations.checksum"
        ]
    );
    let spy = Spy::on(&project, "helm");
    await_syncs(&spy.serve(&project), "ok", 3);
    assert_eq!(spy.runs(), 2);
}

#[test]
fn a_chart_with_a_random_password_installs_and_an_edit_beside_it_is_caught() {
    let capabilities = r#"{{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }} {{ .Capabilities.APIVersions.Has "batch/v1beta1/CronJob" }}"#;
    let files = [
        ("Chart.yaml", CHART),
        ("templates/db.yaml", RANDOM),
        ("templates/a.yaml", &config_map("a", capabilities)),
    ];
    let (cluster, project) = (Cluster::start(), Project::new("mode: reject", &files));
    let server = cluster.guard(&project, &["secrets"]);
    eventually("the chart is rendered", || server.metric("declared_objects", &[]) == Some(2.0));
    run(
        cluster.client("helm").args(["install", "--kube-as-user=dev", "platform"]).arg(&project.repo.path),
        "",
    )
    .ok();
    assert_has(cluster.get("configmap/a")["data"]["key"].as_str().unwrap(), &[" true false"]);
    assert_has(&cluster.diff(&project, &[]).ok(), &["2 in sync, 0 drifted, 0 missing, 2 not compared"]);

    cluster.kubectl("dev", r#"patch secret db -p {"stringData":{"password":"hunter2"}}"#).ok();
    let refusal =
        cluster.kubectl("dev", r#"patch secret db -p {"stringData":{"user":"hunter2"}}"#).exits(1).stderr;
    assert_has(&refusal, &["templates/db.yaml", "data.user"]);
    assert!(!refusal.contains("hunter2") && !refusal.contains("data.password"), "{refusal}");
}

#[test]
fn errors_tell_the_place_and_cause_but_no_value() {
    let project = Project::new("", &[("Chart.yaml", CHART)]);
    for (template, password, expected) in [
        ("a: *{{ .Values.password }}", "hunter2", &["templates/a.yaml", "unknown anchor"][..]),
        ("a: b\nc: {{ .Values.password }}: x", "hunter2", &["templates/a.yaml", "line 2", "mapping values"]),
        (
            "{{ range .Values.password }}{{ end }}",
            "hunter2",
            &["a.yaml:1:", "<.Values.password>", "can't iterate"],
        ),
        (
            "{{ fail (print \"weak: \" .Values.password) }}",
            "hunter2",
            &["templates/a.yaml:1:", "execution error"],
        ),
        ("{{ required \"set db.host\" .Values.host }}", "hunter2", &["templates/a.yaml:1:", "set db.host"]),
        ("{{ tpl .Values.password . }}", "'{{hunter2}}'", &["templates/a.yaml:1:", "error calling tpl"]),
        ("{{ .Values.db.host }}", "hunter2", &["<.Values.db.host>", "nil pointer"]),
        ("", "{{hunter2}}", &["values.yaml", "invalid map key"]),
    ] {
        project
            .repo
            .commit(&[("templates/a.yaml", template), ("values.yaml", &format!("password: {password}"))]);
        let output = load(&project).exits(2);
        assert!(!output.output().contains("hunter2"), "{}", output.output());
        assert_has(&output.stderr, expected);
    }
}

#[test]
fn a_vendors_suffix_fits_a_constraint_and_what_appliers_disagree_on_is_not_compared() {
    let value = "m{{ .Capabilities.KubeVersion.Minor }}\n  whole: {{ .Capabilities.KubeVersion.Version }}";
    let project = Project::new("", &[("Chart.yaml", CHART), ("templates/a.yaml", &config_map("a", value))]);
    configure(&project, "", "repoURL: repo, helm: {kubeVersion: v1.31.2-eks-1}");
    let live = |version| [config_map("a", &format!("m31\n  whole: {version}"))];
    // What `helm install` would make of it. Some releases of helm drop the suffix themselves.
    let installed = run(helm(&project).args(["template", "repo", "--kube-version=v1.31.2-eks-1"]), "").ok();
    assert_in_sync(&project, &[installed]);
    assert_in_sync(&project, &live("v1.31.2"));
    project.diff(&config_map("a", "m30\n  whole: v1.31.2"), &[]).exits(1);
    project.repo.commit(&[("Chart.yaml", &format!("{CHART}kubeVersion: '>=1.25.0'"))]);
    assert_in_sync(&project, &live("v1.31.2"));
    project.repo.commit(&[("Chart.yaml", &format!("{CHART}kubeVersion: '>=1.32.0'"))]);
    assert_has(&load_error(&project), &["chart requires kubeVersion"]);
}

#[test]
fn a_helm_that_is_too_old_is_named_as_the_cause() {
    let project = Project::new("", &[("Chart.yaml", CHART)]);
    let old = Spy::on(&project, "helm");
    old.run_first("[ $1 = version ] && exec echo v3.15.4+gfa9efb0; echo 'Error: unknown flag' >&2; exit 1");
    let stderr = run(project.command("lint").env("PATH", old.path()), "").exits(2).stderr;
    assert_has(&stderr, &["helm 3.15 is too old; 3.16 or later is needed"]);
}

#[test]
fn the_server_names_a_chart_that_waits_for_the_cluster() {
    let project = Project::new("", &[("chart/Chart.yaml", CHART), ("plain/a.yaml", &config_map("a", "x"))]);
    let sources = ["chart", "plain"].map(|name| format!("{{name: {name}, repoURL: repo, path: {name}}}"));
    project.write("config.yaml", &format!("sources: [{}]", sources.join(", ")));
    // A cluster that takes the connection and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}], \
          clusters: [{{name: a, cluster: {{server: 'http://{}'}}}}]}}",
        silent.local_addr().unwrap()
    );
    let began = std::time::Instant::now();
    let server =
        Server::start(project.serve_command().env("KUBECONFIG", project.write("kubeconfig", &kubeconfig)))
            .ready();
    assert!(began.elapsed().as_secs() >= 10, "a cluster that is merely slow must be waited for");
    assert_has(&server.probe("/readyz").1, &["1 source not loaded, and so not guarded: chart"]);
    assert_eq!(server.metric("source_stale", &[("source", "chart")]), Some(1.0));
    assert!(!server.log().contains("sync failed"), "waiting for the cluster is no failure of the source");
    assert_eq!(server.metric("source_syncs_total", &[("result", "error")]), None);
}
