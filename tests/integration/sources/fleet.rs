//! Many sources in one repository: the work follows what a commit or the cluster changes.

use serde_json::json;

use super::support::*;
use crate::support::{Cluster, Project, Server, eventually, review, run};

/// Sources named after their folders, with these further keys.
fn configure_all(project: &Project, settings: &str, folders: &[impl AsRef<str>], keys: &str) {
    let source = |folder: &str| format!("- {{name: {folder}, path: {folder}, namespace: shop, {keys}}}\n");
    let sources: String = folders.iter().map(|folder| source(folder.as_ref())).collect();
    project.write("config.yaml", &format!("{settings}\nsources:\n{sources}"));
}

fn plain_fleet(size: usize) -> (Project, Vec<String>) {
    let (project, folders) = (Project::new("", &[]), Vec::from_iter((0..size).map(|it| format!("app-{it}"))));
    for folder in &folders {
        project.write(&format!("repo/{folder}/a.yaml"), &config_map(folder, "x"));
    }
    project.repo.commit(&[]);
    (project, folders)
}

#[track_caller]
fn await_all(server: &Server, commit: &str, sources: usize) {
    eventually("all sources have the commit", || {
        server.metric("source_info", &[("revision", commit)]) == Some(sources as f64)
    });
}

#[test]
fn a_thousand_sources_share_a_fetch_and_a_push_can_be_applied_at_once() {
    let (project, folders) = plain_fleet(1000);
    let remote = GitServer::start(&project);
    configure_all(&project, "mode: reject\npollInterval: 1h", &folders, &remote.keys());
    let git = Spy::on(&project, "git");
    let server = git.serve(&project);
    assert_eq!((server.metric("declared_objects", &[]), remote.fetches()), (Some(1000.0), 1));
    assert!(git.runs() < 100, "{} runs of git", git.runs());

    assert_applies_after_push(&server, |value| {
        let manifest = config_map("app-999", value);
        (project.repo.commit(&[("app-999/a.yaml", &manifest)]), review::create(&manifest))
    });
}

#[test]
fn a_commit_loads_only_the_source_that_it_touches() {
    let (project, folders) = plain_fleet(20);
    configure_all(&project, "pollInterval: 200ms", &folders, "repoURL: repo");
    let server = project.serve();
    await_all(&server, &project.repo.commit(&[("app-7/a.yaml", &config_map("app-7", "z"))]), 20);
    eventually("the load is logged", || server.logged("synced").len() > 20);
    let later: Vec<_> = server.logged("synced").drain(20..).map(|line| line["span"].clone()).collect();
    assert_eq!(later, [json!({"name": "load", "source": "app-7", "refresh": false})]);
}

#[test]
fn kustomize_runs_only_where_a_commit_touches_a_folder_base_file_or_symlink_target() {
    let project = Project::new(
        "",
        &[
            ("base/kustomization.yaml", "resources: [a.yaml]"),
            ("base/a.yaml", &config_map("base", "x")),
            ("shared/file.yaml", &config_map("file", "x")),
            ("shared/target.yaml", &config_map("target", "x")),
            ("shared/other.yaml", &config_map("other", "x")),
            ("on-base/kustomization.yaml", "resources: [../base]"),
            ("on-file/kustomization.yaml", "resources: [../shared/file.yaml]"),
            ("on-link/kustomization.yaml", "resources: [link.yaml]"),
        ],
    );
    link(&project, "on-link/link.yaml", "../hop.yaml");
    link(&project, "hop.yaml", "shared/target.yaml");
    project.repo.commit(&[]);
    let settings = "mode: reject\npollInterval: 200ms";
    configure_all(&project, settings, &["on-base", "on-file", "on-link"], "repoURL: repo");
    let kustomize = Spy::on(&project, "kustomize");
    let server = kustomize.serve(&project);
    let renders_for = |files: &[(&str, &str)]| {
        let before = kustomize.runs();
        await_all(&server, &project.repo.commit(files), 3);
        kustomize.runs() - before
    };
    assert_eq!(renders_for(&[("README.md", "x"), ("shared/other.yaml", &config_map("other", "z"))]), 0);
    for (file, name) in
        [("base/a.yaml", "base"), ("shared/file.yaml", "file"), ("shared/target.yaml", "target")]
    {
        assert_eq!(renders_for(&[(file, &config_map(name, "z"))]), 1, "{file}");
        assert!(server.allows(&review::create(&config_map(name, "z"))), "{file}");
    }
    std::fs::remove_file(project.path("repo/hop.yaml")).unwrap();
    link(&project, "hop.yaml", "shared/other.yaml");
    assert_eq!(renders_for(&[]), 1);
    assert!(!server.allows(&review::create(&config_map("other", "x"))));
}

#[test]
fn helm_runs_only_where_a_commit_touches_a_chart_its_values_or_a_dependency() {
    let dependency = "dependencies: [{name: near, version: 1.0.0, repository: 'file://../near'}]";
    let project = Project::new(
        "",
        &[
            ("chart/Chart.yaml", &format!("{CHART}{dependency}")),
            ("chart/templates/a.yaml", &config_map("a", "{{ .Values.key }}")),
            ("near/Chart.yaml", &CHART.replace("shop", "near")),
            ("near/templates/a.yaml", &config_map("near", "x")),
            ("values/prod.yaml", "key: x"),
        ],
    );
    let helm = "helm: {valueFiles: [/values/prod.yaml, ../values/later.yaml], ignoreMissingValueFiles: true}";
    configure(&project, "mode: reject\npollInterval: 200ms", &format!("repoURL: repo, path: chart, {helm}"));
    let helm = Spy::on(&project, "helm");
    let (server, runs) = (helm.serve(&project), helm.runs());
    server.await_revision(&project.repo.commit(&[("values/staging.yaml", "key: other")]));
    assert_eq!(helm.runs(), runs);
    for (file, text, expected) in [
        ("values/prod.yaml", "key: second", config_map("a", "second")),
        ("values/later.yaml", "key: third", config_map("a", "third")),
        ("near/templates/a.yaml", &config_map("near", "z"), config_map("near", "z")),
    ] {
        server.await_revision(&project.repo.commit(&[(file, text)]));
        assert!(server.allows(&review::create(&expected)), "{file}");
    }
}

#[test]
fn renders_are_few_at_a_time_and_check_out_only_what_they_read() {
    let (project, folders) = plain_fleet(12);
    for folder in &folders {
        project.write(&format!("repo/{folder}/kustomization.yaml"), "resources: [a.yaml]");
    }
    project.repo.commit(&[]);
    configure_all(&project, "", &folders, "repoURL: repo");
    let kustomize = Spy::on(&project, "kustomize");
    // Each render has a folder of its own beside the clone's, and runs in it.
    let seen = project.path("seen");
    kustomize.run_first(&format!("echo $(ls .. | wc -l) $(ls checkout | wc -l) >>'{}'", seen.display()));
    std::fs::create_dir(project.path("tmp")).unwrap();
    let mut lint = project.command("lint");
    run(lint.env("PATH", kustomize.path()).env("TMPDIR", project.path("tmp")), "").ok();
    drop(kustomize.serve(&project));

    let seen = std::fs::read_to_string(seen).unwrap();
    assert_eq!(seen.lines().count(), 24);
    for (scratch_folders, checked_out) in seen.lines().filter_map(|line| line.split_once(' ')) {
        assert!(scratch_folders.parse::<usize>().unwrap() <= 1 + 4 && checked_out == "1", "{seen}");
    }
}

#[test]
fn a_new_crd_renders_only_the_charts_that_could_ask_for_it() {
    let has = |api: &str| format!("has-{{{{ .Capabilities.APIVersions.Has {api} }}}}");
    let charts = [
        ("named", has(r#""example.com/v1/Cart""#)),
        ("computed", has(r#"(print "example" ".com/v1")"#)),
        ("other", has(r#""example.org/v1""#)),
        ("silent", "x".into()),
    ];
    let (cluster, project) = (Cluster::start(), Project::new("", &[]));
    for (name, value) in &charts {
        project.write(&format!("repo/{name}/Chart.yaml"), CHART);
        project.write(&format!("repo/{name}/templates/a.yaml"), &config_map(name, value));
    }
    project.repo.commit(&[]);
    let names = charts.map(|(name, _)| name);
    configure_all(&project, "mode: reject\npollInterval: 200ms", &names, "repoURL: repo");
    let helm = Spy::on(&project, "helm");
    let mut serve = project.serve_command();
    serve.env("PATH", helm.path()).env("KUBECONFIG", cluster.kubeconfig());
    let server = Server::start(&mut serve).trusting(&project.path("tls/ca.crt")).ready();
    eventually("the charts are rendered", || server.metric("declared_objects", &[]) == Some(4.0));

    cluster.apply("dev", include_str!("support/carts-crd.yaml")).ok();
    for name in ["named", "computed"] {
        eventually("the chart sees the CRD", || {
            server.allows(&review::create(&config_map(name, "has-true")))
        });
    }
    await_syncs(&server, "ok", 8);
    let renders = names.map(|name| helm.runs_with(&format!("-- {name} ")) / 2);
    assert_eq!(renders, [2, 2, 1, 1]);
}
