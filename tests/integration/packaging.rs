//! What a user gets from the repository itself.

use std::process::Command;

use crate::support::{Project, assert_has, run};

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
