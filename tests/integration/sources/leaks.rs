//! A marker stands in every credential and Secret position, each failure is caused, and all output
//! is searched for the marker in plain and encoded forms.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::support::*;
use crate::support::{Project, Server, WEB, assert_has, eventually, run};

const MARKER: &str = "hunter2marker";

#[track_caller]
fn assert_clean(output: &str) {
    let hex: String = MARKER.bytes().map(|byte| format!("{byte:02x}")).collect();
    // In base64 it has one form for each offset. Its ends blend with what is around it.
    let base64 =
        ["", "x", "xx"].map(|lead| BASE64_STANDARD.encode(format!("{lead}{MARKER}"))[4..16].to_owned());
    for form in base64.into_iter().chain([MARKER.into(), hex]) {
        assert!(!output.to_lowercase().contains(&form.to_lowercase()), "{form} is in:\n{output}");
    }
}

/// Each source must fail, in `diff`, in `lint` and in the server.
#[track_caller]
fn assert_fail_cleanly(project: &Project, sources: &[String]) {
    let named = sources.iter().enumerate().map(|(index, keys)| format!("- {{name: case-{index}, {keys}}}\n"));
    project.write("config.yaml", &format!("sources:\n{}", named.collect::<String>()));
    for ran in [project.diff(WEB, &["--explain"]), load(project), run(&mut project.command("lint"), "")] {
        assert_clean(&ran.output());
        let stderr = ran.exits(2).stderr;
        (0..sources.len()).for_each(|index| assert_has(&stderr, &[&format!("source case-{index}: ")]));
    }
    let server = Server::start(project.serve_command().args(["--no-cluster", "--log-level=debug"]));
    eventually("each source has failed", || {
        let log = server.log();
        (0..sources.len()).all(|index| log.contains(&format!(r#""source":"case-{index}""#)))
    });
    assert_clean(&[server.log(), server.probe("/metrics").1, server.probe("/readyz").1].concat());
}

#[test]
fn no_failure_shows_a_credential_or_a_secrets_value() {
    let project = Project::new("", &[]);
    let remote = GitServer::start(&project);
    let mut sources = Vec::new();

    project.write("user", &format!("{MARKER}-name"));
    project.write("password", MARKER);
    project.write("two-lines", &format!("{MARKER}\n{MARKER}"));
    std::fs::write(project.path("not-text"), [MARKER.as_bytes(), b"\xff"].concat()).unwrap();
    let auth =
        |password| format!("auth: {{usernameFile: user, passwordFile: {password}, caFile: tls/ca.crt}}");
    for path in ["repo", "echo/text", "echo/packet", "echo/redirect", "echo/json"] {
        let url = remote.url(path);
        sources.push(format!("repoURL: '{url}', {}", auth("password")));
        for url in [url.replace("https", "oci"), url] {
            sources.push(format!(
                "chart: {{repoURL: '{url}', name: far, version: 1.0.0, {}}}",
                auth("password")
            ));
        }
    }
    sources.extend(
        ["two-lines", "not-text"].map(|file| format!("repoURL: '{}', {}", remote.url("repo"), auth(file))),
    );
    let ssh = remote.url("repo").replace("https", "ssh");
    sources.push(format!(
        "repoURL: '{ssh}', fetchTimeout: 2s, auth: {{sshKeyFile: password, knownHostsFile: user}}"
    ));

    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: ";
    for (index, value) in [
        "*@",
        "*@.yaml",
        "\"@",
        "[@",
        "@: @: x",
        "!!int @",
        "!!float @.txt",
        "!!binary @!",
        "!@!x y",
        "\"\\@\"",
        "{<<: @}",
        "{[@]: x}",
        "%@",
        "|@",
        "a\n @: b\n@",
    ]
    .into_iter()
    .enumerate()
    {
        let manifest = format!("{secret}{}\n", value.replace('@', MARKER));
        project.write(&format!("repo/plain-{index}/db.yaml"), &manifest);
        sources.push(format!("repoURL: repo, path: plain-{index}"));
        if index < 7 {
            project.write(&format!("repo/kustomize-{index}/db.yaml"), &manifest);
            project.write(&format!("repo/kustomize-{index}/kustomization.yaml"), "resources: [db.yaml]");
            project.write(&format!("repo/helm-{index}/templates/db.yaml"), &manifest);
            project.write(&format!("repo/helm-{index}/Chart.yaml"), CHART);
            sources.extend(["kustomize", "helm"].map(|tool| format!("repoURL: repo, path: {tool}-{index}")));
        }
    }
    project.write(
        "repo/literal/kustomization.yaml",
        &format!("secretGenerator: [{{name: db, literals: [{MARKER}.json]}}]"),
    );
    project.write("repo/fail/Chart.yaml", CHART);
    project.write("repo/fail/templates/a.yaml", "{{ fail (print .Values.a (b64enc .Values.a)) }}");
    sources.push("repoURL: repo, path: literal".into());
    for helm in [
        "valuesObject: {a: @.txt}",
        "values: 'a: [@'",
        "parameters: [{name: a, value: @.env}]",
        "parameters: [{name: 'a[', value: @}]",
        "valueFiles: ['https://ci:@-@127.0.0.1/a.yaml?token=@']",
    ] {
        let helm = helm.replace('@', MARKER).replace(&format!("-{MARKER}"), "@");
        sources.push(format!("repoURL: repo, path: fail, helm: {{{helm}}}"));
    }
    project.repo.commit(&[]);
    assert_fail_cleanly(&project, &sources);

    let (queried, prefixed) =
        (format!("https://127.0.0.1:1/repo?token={MARKER}"), format!("https://{MARKER}@127.0.0.1/repo"));
    let chart = |url| format!("chart: {{repoURL: '{url}', name: a, version: 1.0.0}}");
    for (keys, cause) in [
        (format!("repoURL: '{queried}'"), "from https://127.0.0.1:1/repo "),
        (format!("repoURL: 'git://127.0.0.1:1/repo?token={MARKER}'"), "from git://127.0.0.1:1/repo "),
        (format!("repoURL: '{prefixed}'"), "a credential"),
        (chart(&queried), "a credential"),
        (chart(&prefixed), "a credential"),
    ] {
        configure(&project, "", &keys);
        let output = load(&project).exits(2).output();
        assert_has(&output, &[cause]);
        assert_clean(&output);
    }
}
