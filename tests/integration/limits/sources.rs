//! Repositories that are past a limit. The benchmark loads them too, under a cap.

use std::process::Command;

use crate::support::{Project, WEB, run};

const MIB: u64 = 1 << 20;

/// The words that must refuse it, and what makes it.
pub type Excess = (&'static str, fn(&Project));

pub const FILES: [Excess; 5] = [
    ("0.yaml: larger than the limit of 64 MiB", |project| sparse_files(project, 1, 64 * MIB + 1)),
    ("the manifests are larger than the limit of 256 MiB in all", |project| {
        sparse_files(project, 5, 60 * MIB)
    }),
    ("nested deeper than the limit of 100 levels", |project| {
        manifest(project, &format!("deep: {}{}", "[".repeat(100_000), "]".repeat(100_000)))
    }),
    ("a document is larger than the limit of 1,000,000 nodes", |project| {
        manifest(project, &format!("dense:\n{}", "- 0\n".repeat(1_000_000)))
    }),
    ("aliases expand past the limit", |project| manifest(project, &alias_bomb())),
];

pub const COMMITS: [Excess; 2] = [
    ("the commit is larger than the limit of 1024 MiB", |project| {
        copies(project, &"x".repeat(MIB as usize), 3)
    }),
    ("more files than the limit of 200000", |project| copies(project, "", 5)),
];

pub const RENDERS: [Excess; 2] = [
    ("helm did not finish within 500ms", |project| {
        let endless =
            format!("{{{{ $all := until 10000 }}}}{}{}", "{{ range $all }}".repeat(3), "{{ end }}".repeat(3));
        project.write("repo/templates/a.yaml", &endless);
        chart(project, "renderTimeout: 500ms");
    }),
    ("helm printed more than the limit of 64 MiB", |project| {
        // helm passes crds/ on without parsing it, which keeps this quick.
        for number in 0..17 {
            project.write(&format!("repo/crds/{number}.yaml"), &"#".repeat(4 * MIB as usize));
        }
        chart(project, "");
    }),
];

pub fn alias_bomb() -> String {
    let levels = (1..10).map(|it| format!("l{it}: &l{it} [{}]\n", format!("*l{},", it - 1).repeat(10)));
    format!("l0: &l0 {}\n{}", "x".repeat(10_000), levels.collect::<String>())
}

fn read_folder(project: &Project, keys: &str) {
    project.write("config.yaml", &format!("sources: [{{name: platform, path: repo, {keys}}}]"));
}

fn sparse_files(project: &Project, count: usize, size: u64) {
    for number in 0..count {
        std::fs::File::create(project.path(&format!("repo/{number}.yaml"))).unwrap().set_len(size).unwrap();
    }
    read_folder(project, "");
}

fn manifest(project: &Project, ending: &str) {
    project.repo.commit(&[("web.yaml", &format!("{WEB}{ending}"))]);
}

fn chart(project: &Project, keys: &str) {
    project.write("repo/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    read_folder(project, keys);
}

/// Commits `3 * 10^levels` copies of a file, which cost git next to nothing, beside a kustomization.
fn copies(project: &Project, content: &str, levels: u32) {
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
