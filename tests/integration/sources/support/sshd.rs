use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Daemon, Project, eventually, free_port, run};

/// sshd on loopback. It lets the current user in with the keys in the project's `authorized_keys`.
pub struct Sshd {
    pub url: String,
    port: u16,
    _daemon: Daemon,
}

impl Sshd {
    pub fn start(project: &Project) -> Self {
        let user = run(Command::new("id").arg("-un"), "").ok();
        let root = rustix::process::geteuid().is_root();
        if root {
            // Where sshd drops its privileges: Debian's build, and others. Only a service would make them.
            ["/run/sshd", "/var/empty"].iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        }
        Self::make_key(project, "host_key");
        let (port, home) = (free_port(), project.path(""));
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {home}host_key\nAuthorizedKeysFile {home}authorized_keys\n\
             PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
             AcceptEnv GIT_PROTOCOL\nSetEnv \"PATH={path}\"\nIgnoreUserKnownHosts yes\nPermitUserRC no\n",
            home = home.display(),
            path = std::env::var("PATH").unwrap(),
        );
        let config = project.write("sshd_config", &config);
        // sshd must be run by its full path.
        let program = run(Command::new("sh").args(["-c", "command -v sshd"]), "").ok();
        let lacks_user = root && run(Command::new("id").arg("sshd"), "").code != 0;
        let users = if lacks_user { Self::made_up_users(project, program.trim()) } else { Vec::new() };
        let start = |options: &[&str]| {
            let mut sshd = Command::new(program.trim());
            sshd.envs(users.clone()).arg("-f").arg(&config).args(options);
            sshd
        };
        // Without PAM, sshd turns away an account whose password is locked, as root's often is. Newer
        // ones also shun an address after a failed login. Not every build knows these two options.
        let optional = ["-oUsePAM=yes", "-oPerSourcePenalties=no"].into_iter();
        let wanted = optional.skip(usize::from(!root));
        let options: Vec<_> =
            wanted.filter(|option| run(&mut start(&["-t", option]), "").code == 0).collect();
        let log = project.path("sshd.log");
        let mut daemon = Daemon::start(start(&options).args(["-D", "-e"]), &log);
        eventually("sshd listens", || {
            assert!(daemon.0.try_wait().unwrap().is_none(), "{}", std::fs::read_to_string(&log).unwrap());
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        let url = format!("ssh://{}@127.0.0.1:{port}{}", user.trim(), project.repo.path.display());
        Self { url, port, _daemon: daemon }
    }

    /// As root, sshd insists on a user named `sshd`. This environment shows it one through nss_wrapper,
    /// which `scripts/tools` puts beside it, so that the system's users stay as they are.
    fn made_up_users(project: &Project, program: &str) -> Vec<(&'static str, PathBuf)> {
        let program = std::fs::canonicalize(program).unwrap();
        let library = program.ancestors().nth(2).unwrap().join("lib/libnss_wrapper.so");
        assert!(library.exists(), "there is no user sshd, and no {library:?}; scripts/test installs it");
        let passwd = format!(
            "root:x:0:0::{}:/bin/sh\nsshd:x:65534:65534::/var/empty:/bin/false\n",
            project.path("").display()
        );
        vec![
            ("LD_PRELOAD", library),
            ("NSS_WRAPPER_PASSWD", project.write("passwd", &passwd)),
            ("NSS_WRAPPER_GROUP", project.write("group", "root:x:0:\nsshd:x:65534:\n")),
        ]
    }

    /// The private and the public key.
    pub fn make_key(project: &Project, name: &str) -> [String; 2] {
        run(
            Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(project.path(name)),
            "",
        )
        .ok();
        [name, &format!("{name}.pub")].map(|file| std::fs::read_to_string(project.path(file)).unwrap())
    }

    pub fn known_host(&self, public_key: &str) -> String {
        format!("[127.0.0.1]:{} {public_key}", self.port)
    }
}
