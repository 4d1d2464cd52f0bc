//! Charts that come from a Helm repository or an OCI registry.

use super::support::*;
use crate::support::{Project, WEB, assert_has, eventually, review, run};

const TEMPLATE: &str = "{{ .Chart.Version }} {{ .Values.a }} {{ .Values.b }}";

#[test]
fn a_private_chart_is_pulled_once_and_takes_its_values_from_git() {
    let project = Project::new("", &[("envs/prod.yaml", "b: git")]);
    let remote = GitServer::start(&project);
    project.write("far/values-large.yaml", "{a: packed, b: packed}");
    for version in ["1.0.0", "1.1.0"] {
        publish_chart(&project, "private", version, TEMPLATE);
    }
    for url in [remote.url("private"), remote.url("registry").replace("https", "oci")] {
        project.repo.commit(&[("envs/prod.yaml", "b: git")]);
        let chart = |more: &str| {
            format!("chart: {{repoURL: '{url}', name: far, auth: {{caFile: tls/ca.crt, {more}}}")
        };
        let private = chart("username: ci, passwordFile: token}, version: 1.0.0");
        let helm = "helm: {valueFiles: [values-large.yaml, $values/envs/prod.yaml]}";
        let source = |name| format!("{{name: {name}, namespace: shop, repoURL: repo, {private}, {helm}}}");
        let sources = format!("sources: [{}, {}]", source("one"), source("two"));
        project.write("config.yaml", &format!("mode: reject\npollInterval: 200ms\n{sources}"));
        let report = assert_in_sync(&project, &[config_map("one", "1.0.0 packed git")]);
        assert_eq!(report["objects"][0]["file"], "far/templates/a.yaml");

        let spy = Spy::on(&project, "helm");
        let server = spy.serve(&project);
        server.await_revision(&project.repo.commit(&[("envs/prod.yaml", "b: later")]));
        eventually("the new values hold", || {
            server.allows(&review::create(&config_map("two", "1.0.0 packed later")))
        });
        assert_eq!((spy.runs_with("pull "), spy.runs_with("t0ken")), (1, 0));

        configure(&project, "", &format!("{private}, helm: {{valuesObject: {{a: inline, b: alone}}}}"));
        assert_in_sync(&project, &[config_map("platform", "1.0.0 inline alone")]);
        configure(&project, "", &chart("}, version: 1.0.0"));
        let cause = if url.starts_with("oci") { "credential not found" } else { "401 Unauthorized" };
        assert_has(&load_error(&project), &["cannot pull far 1.0.0", cause]);
        configure(&project, "", &private.replace("1.0.0", "2.0.0"));
        assert_has(&load_error(&project), &["cannot pull far 2.0.0", " found"]);
    }
}

#[test]
fn a_chart_needs_an_exact_version_and_a_plain_name() {
    let project = Project::new("", &[]);
    for (keys, cause) in [
        ("repoURL: 'https://127.0.0.1', name: far, version: 1.x", "must be exact"),
        ("repoURL: 'https://127.0.0.1', name: far, version: '>=1.0.0'", "must be exact"),
        ("repoURL: 'https://127.0.0.1', name: ../far, version: 1.0.0", "not the name of a chart"),
        ("repoURL: 127.0.0.1/charts, name: far, version: 1.0.0", "oci://"),
    ] {
        configure(&project, "", &format!("chart: {{{keys}}}"));
        assert_has(&load_error(&project), &["config.yaml:2: sources[0].chart: ", cause]);
    }
}

fn diff_trusting_the_server(project: &Project, live: &str) -> String {
    run(project.command("diff").arg("--live=-").env("SSL_CERT_FILE", project.path("tls/ca.crt")), live).ok()
}

#[test]
fn a_lock_pins_a_dependencys_range_and_a_range_without_one_is_reported() {
    let project = Project::new("", &[]);
    let remote = GitServer::start(&project);
    publish_chart(&project, "charts", "1.0.0", "v{{ .Chart.Version }}");
    let dependency =
        format!("dependencies:\n- {{name: far, version: 1.x, repository: '{}'}}", remote.url("charts"));
    project.repo.commit(&[("Chart.yaml", &format!("{CHART}{dependency}")), (".gitignore", "charts/")]);
    let unpinned = diff_trusting_the_server(&project, &config_map("platform", "v1.0.0"));
    assert_has(&unpinned, &["1 in sync", "Chart.yaml:5", "another version of `far`", "commit Chart.lock"]);

    run(helm(&project).args(["dependency", "update", "repo"]), "").ok();
    project.repo.commit(&[]);
    publish_chart(&project, "charts", "1.1.0", "v{{ .Chart.Version }}");
    let pinned = diff_trusting_the_server(&project, &config_map("platform", "v1.0.0"));
    assert!(pinned.contains("1 in sync") && !pinned.contains("warning"), "{pinned}");
}

#[test]
fn a_kustomizations_helm_charts_are_rendered_twice_like_any_chart() {
    let project = Project::new("", &[]);
    let remote = GitServer::start(&project);
    publish_chart(&project, "charts", "1.0.0", "{{ .Values.a }}\n  salt: s{{ randAlpha 12 }}");
    let far = format!(
        "{{name: far, version: 1.0.0, repo: '{}', releaseName: far, valuesFile: ../values.yaml}}",
        remote.url("charts")
    );
    let near = "{name: near, releaseName: near, valuesInline: {a: inline}}";
    project.repo.commit(&[
        ("app/kustomization.yaml", &format!("namePrefix: my-\nhelmCharts:\n- {far}\n- {near}")),
        ("app/charts/near/Chart.yaml", &CHART.replace("shop", "near")),
        ("app/charts/near/values.yaml", "a: chart"),
        ("app/charts/near/templates/a.yaml", &config_map("near", "{{ .Values.a }}")),
        ("values.yaml", "a: file"),
    ]);
    configure(&project, "", "repoURL: repo, path: app");
    let live = [config_map("my-far", "file\n  salt: any"), config_map("my-near", "inline")].join("---\n");
    assert_has(&diff_trusting_the_server(&project, &live), &["2 in sync", "1 not compared"]);

    configure(&project, "", "path: repo/app");
    assert_has(&load_error(&project), &["app/kustomization.yaml:3: ", "give the source a `repoURL`"]);
    configure(&project, "", "repoURL: repo, path: app");
    for (kustomization, cause) in [
        ("helmCharts: [{name: near, releaseName: --post-renderer=x}]", "is malformed"),
        ("helmCharts: [{name: near}]\nhelmGlobals: {chartHome: ../..}", "leads out of the repository"),
        ("helmCharts: [{name: near}]\nhelmGlobals: {configHome: here}", "configure helm"),
        ("helmCharts: [{name: near}]\ngenerators: [../values.yaml]", "cannot be rendered beside"),
    ] {
        project.repo.commit(&[("app/kustomization.yaml", kustomization)]);
        assert_has(&load_error(&project), &[cause]);
    }
}

#[test]
fn a_chart_repository_that_hangs_holds_up_neither_other_sources_nor_readiness() {
    let project = Project::new("", &[("web.yaml", WEB)]);
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    // More than there are workers.
    let chart = |it| {
        format!(
            "- {{name: chart-{it}, renderTimeout: 1h, chart: {{repoURL: '{url}', name: a, version: 1.0.{it}}}}}\n"
        )
    };
    let charts: String = (0..8).map(chart).collect();
    project.write(
        "config.yaml",
        &format!("pollInterval: 200ms\nsources:\n{charts}- {{name: plain, repoURL: repo}}"),
    );
    let server = project.serve();
    assert_has(&server.probe("/readyz").1, &["8 sources not loaded"]);
    server.await_revision(&project.repo.commit(&[("web.yaml", &web("2"))]));
}
