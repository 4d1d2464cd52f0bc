//! What a user gets from the repository, and from the scripts in `release/`.

use std::process::Command;

use serde_json::json;

use crate::support::{Project, Ran, assert_has, run, yaml};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs as in the repository `Some-One/gate`, and leaves its files in the project's `dist`.
fn release(project: &Project, script: &str, arguments: &[&str]) -> Ran {
    let mut command = Command::new(format!("{}/release/{script}", env!("CARGO_MANIFEST_DIR")));
    command.args(arguments).env("DIST", project.path("dist")).envs([
        ("GITHUB_SERVER_URL", "https://example.com"),
        ("GITHUB_REPOSITORY", "Some-One/gate"),
        ("GITHUB_REPOSITORY_OWNER", "Some-One"),
        ("REGISTRY", "registry.example.com"),
    ]);
    run(&mut command, "")
}

#[test]
fn the_released_chart_names_the_images_of_the_repositorys_owner() {
    let project = Project::new("", &[]);
    release(&project, "chart", &[]).ok();
    for (values, suffix) in [("replicas=2", ""), ("repoURL=https://example.com/a.git", "-sources")] {
        let mut helm = Command::new("helm");
        helm.args(["template", "--kube-version=1.30.0", "--set", values]);
        let rendered = run(helm.arg(project.path(&format!("dist/driftgate-{VERSION}.tgz"))), "").ok();
        assert_has(
            &rendered,
            &[&format!(r#"image: "registry.example.com/some-one/driftgate:{VERSION}{suffix}""#)],
        );
    }
}

#[test]
fn the_krew_manifest_has_each_archive_with_its_checksum() {
    let (project, archive) = (Project::new("", &[]), format!("driftgate-{VERSION}-windows-amd64.tar.gz"));
    project.write("dist/LICENSE", "");
    project.write("dist/driftgate.exe", "");
    let in_dist = |program, arguments: &[&str]| {
        run(Command::new(program).args(arguments).current_dir(project.path("dist")), "").ok()
    };
    in_dist("tar", &["-czf", &archive, "LICENSE", "driftgate.exe"]);
    release(&project, "krew", &[]).ok();
    let platform = json!({
        "selector": {"matchLabels": {"os": "windows", "arch": "amd64"}},
        "uri": format!("https://example.com/Some-One/gate/releases/download/v{VERSION}/{archive}"),
        "sha256": in_dist("sha256sum", &[&archive])[..64],
        "bin": "driftgate.exe",
    });
    assert_eq!(yaml(&in_dist("cat", &["driftgate.yaml"]))["spec"]["platforms"], json!([platform]));
}

#[test]
fn a_tag_of_another_version_releases_nothing() {
    let stderr = release(&Project::new("", &[]), "notes", &["v99.0.0"]).exits(1).stderr;
    assert_has(&stderr, &["v99.0.0", VERSION]);
}

/// Cargo reads every manifest in a git repository, and refuses to choose between two that have a binary.
#[test]
fn cargo_install_from_git_needs_no_package_name() {
    let (project, root) = (Project::new("", &[]), env!("CARGO_MANIFEST_DIR"));
    let files = run(Command::new("git").args(["-C", root, "ls-files", "*Cargo.toml", "*.rs"]), "").ok();
    let read = |name| Some((name, std::fs::read_to_string(format!("{root}/{name}")).ok()?));
    let files = Vec::from_iter(files.lines().filter_map(read));
    project.repo.commit(&Vec::from_iter(files.iter().map(|(name, text)| (*name, text.as_str()))));

    // With no crates to be had, it stops as soon as it has chosen the package.
    project
        .write("cargo/config.toml", "source = {crates-io.replace-with = 'none', none.directory = 'cargo'}");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--git", &project.repo.url()]).env("CARGO_HOME", project.path("cargo"));
    assert_has(&run(cargo.current_dir(project.path("")), "").stderr, &["Installing driftgate v"]);
}
