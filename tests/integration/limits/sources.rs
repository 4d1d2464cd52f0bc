//! What is too large or too slow is refused in words that name the limit.

use std::process::Command;

use super::support::*;
use crate::support::{Project, assert_has, run};

const MIB: u64 = 1 << 20;

#[test]
fn manifests_are_limited_one_by_one_and_together() {
    let project = Project::new("", &[]);
    configure(&project, "", "path: repo");
    let sparse = |name: &str, size| {
        std::fs::File::create(project.repo.path.join(name)).unwrap().set_len(size).unwrap()
    };
    sparse("large.yaml", 64 * MIB + 1);
    assert_has(&load_error(&project), &["large.yaml: larger than the limit of 64 MiB"]);
    (0..5).for_each(|number| sparse(&format!("{number}.yaml"), 60 * MIB));
    assert_has(&load_error(&project), &["the manifests are larger than the limit of 256 MiB in all"]);
}

#[test]
fn aliases_and_nesting_are_limited() {
    let bomb: String =
        (1..10).map(|it| format!("l{it}: &l{it} [{}]\n", format!("*l{},", it - 1).repeat(10))).collect();
    let project = Project::new(
        "",
        &[
            ("bomb.yaml", &(config_map("a", &format!("&l0 {}", "x".repeat(10_000))) + &bomb)),
            ("deep.yaml", &config_map("b", &format!("{}{}", "[".repeat(200), "]".repeat(200)))),
        ],
    );
    assert_has(
        &load_error(&project),
        &[
            "bomb.yaml:",
            "aliases expand past the limit",
            "deep.yaml:5: nested deeper than the limit of 100 levels",
        ],
    );
}

/// Commits `10^levels` copies of a file, which cost git next to nothing, beside a kustomization.
fn commit_copies(project: &Project, content: &str, levels: u32) {
    let git = |args: &[&str], input: &str| {
        run(Command::new("git").args(args).current_dir(&project.repo.path), input).ok().trim().to_owned()
    };
    let blob = |content| format!("100644 blob {}", git(&["hash-object", "-w", "--stdin"], content));
    let copies = (0..levels).fold(blob(content), |entry, _| {
        format!(
            "040000 tree {}",
            git(&["mktree"], &(0..10).map(|name| format!("{entry}\t{name}\n")).collect::<String>())
        )
    });
    let tree = git(
        &["mktree"],
        &format!("{copies}\ta\n{copies}\tb\n{copies}\tc\n{}\tkustomization.yaml\n", blob("")),
    );
    let commit = project.repo.git(&["commit-tree", "-m", "Copy", &tree]);
    project.repo.git(&["update-ref", "refs/heads/main", &commit]);
}

#[test]
fn a_commit_is_limited_in_size_and_files() {
    let project = Project::new("", &[]);
    commit_copies(&project, &"x".repeat(MIB as usize), 3);
    assert_has(&load_error(&project), &["the commit is larger than the limit of 1024 MiB"]);
    commit_copies(&project, "", 5);
    assert_has(&load_error(&project), &["more files than the limit of 200000"]);
}

#[test]
fn a_render_is_limited_in_time_and_output() {
    let endless = "{{ $all := until 10000 }}{{ range $all }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}{{ end }}";
    let project = Project::new("", &[("Chart.yaml", CHART), ("templates/a.yaml", endless)]);
    configure(&project, "", "repoURL: repo, renderTimeout: 500ms");
    assert_has(&load_error(&project), &["helm did not finish within 500ms"]);

    // helm passes crds/ on without parsing it, which keeps this quick.
    project.write("repo/templates/a.yaml", "");
    for number in 0..17 {
        project.write(&format!("repo/crds/{number}.yaml"), &"#".repeat(4 * MIB as usize));
    }
    configure(&project, "", "path: repo");
    assert_has(&load_error(&project), &["helm printed more than the limit of 64 MiB"]);
}
