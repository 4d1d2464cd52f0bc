use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Project, Server, run};

/// Notes each run of a program, and then runs the real one.
pub struct Spy {
    folder: PathBuf,
}

impl Spy {
    pub fn on(project: &Project, program: &str) -> Self {
        let real = run(Command::new("sh").args(["-c", &format!("command -v {program}")]), "").ok();
        let runs = project.write("spy/runs", "");
        let prelude = project.write("spy/prelude", "");
        let script = format!(
            "#!/bin/sh\necho \"$*\" >>'{}'\n. '{}'\nexec '{}' \"$@\"\n",
            runs.display(),
            prelude.display(),
            real.trim()
        );
        // Written by another process: a file that this one has open while it forks cannot be run.
        let file = project.path(&format!("spy/{program}"));
        run(Command::new("tee").arg(&file), &script).ok();
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
        Self { folder: project.path("spy") }
    }

    /// A `PATH` on which the spy comes first.
    pub fn path(&self) -> String {
        format!("{}:{}", self.folder.display(), std::env::var("PATH").unwrap())
    }

    pub fn serve(&self, project: &Project) -> Server {
        Server::start(project.serve_command().arg("--no-cluster").env("PATH", self.path()))
            .trusting(&project.path("tls/ca.crt"))
            .ready()
    }

    /// Has the shell run `script` before each run of the program.
    pub fn run_first(&self, script: &str) {
        std::fs::write(self.folder.join("prelude"), script).unwrap();
    }

    /// Makes each write to a file fail, as on a full disk, also for root.
    pub fn set_disk_full(&self, is_full: bool) {
        self.run_first(if is_full { "trap '' XFSZ; ulimit -f 0" } else { "" });
    }

    pub fn runs(&self) -> usize {
        self.runs_with("")
    }

    pub fn runs_with(&self, arguments: &str) -> usize {
        let runs = std::fs::read_to_string(self.folder.join("runs")).unwrap();
        runs.lines().filter(|line| line.contains(arguments)).count()
    }
}
