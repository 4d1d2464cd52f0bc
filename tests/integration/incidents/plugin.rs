//! `kubectl driftgate`, and completion.

use std::process::Command;

use crate::support::{BINARY, Project, WEB, assert_has, run};

#[test]
fn kubectl_runs_and_completes_it_through_two_links() {
    let project = Project::new("", &[("web.yaml", WEB)]);
    for name in ["kubectl-driftgate", "kubectl_complete-driftgate"] {
        std::os::unix::fs::symlink(BINARY, project.path(name)).unwrap();
    }
    let kubectl = |args: &[&str], input: &str| {
        let path = format!("{}:{}", project.path("").display(), std::env::var("PATH").unwrap());
        let mut kubectl = Command::new("kubectl");
        kubectl.env("PATH", path).env("KUBECONFIG", project.path("no-kubeconfig"));
        run(kubectl.args(args).current_dir(project.path("")), input)
    };
    let diff = ["driftgate", "diff", "--config=config.yaml", "--live=-", "deploy/web"];
    assert_has(&kubectl(&diff, &WEB.replace("1.4.0", "hotfix")).exits(1).stdout, &["1 drifted"]);
    assert_has(&kubectl(&["driftgate", "adopt", "--help"], "").ok(), &["Usage: kubectl driftgate adopt"]);
    for (words, offered) in [
        (&["br"][..], "break-glass\n:4\n"),
        (&["break-glass", "deploy/web", "--p"], "--pause\n:4\n"),
        (&["diff", "-o", ""], "text\njson\n:4\n"),
        (&["adopt", "--live", ""], ":0\n"),
    ] {
        assert_eq!(kubectl(&[&["__complete", "driftgate"], words].concat(), "").ok(), offered);
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = run(Command::new(BINARY).args(["completions", "bash"]), "").ok();
    let ask = "COMP_WORDS=(driftgate break-glass --re); COMP_CWORD=2; _driftgate driftgate --re break-glass; echo ${COMPREPLY[@]}";
    assert_eq!(run(&mut Command::new("bash"), &format!("{script}\n{ask}")).ok(), "--reason\n");
}
