//! What a kubelet and kube-proxy would do for the release's two pods.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::install::{Release, ServiceProxy};
use crate::support::Server;

pub const DISK_SIZE: usize = 16 << 20;
/// For how long a stopping pod still gets new connections.
const ENDPOINT_LAG: Duration = Duration::from_secs(2);

pub struct Replicas {
    /// Oldest first, each with its cache folder.
    running: VecDeque<(Server, PathBuf)>,
    service: ServiceProxy,
    started: usize,
}

impl Replicas {
    pub fn start(release: &Release) -> Self {
        let service = ServiceProxy::start(release.service_address(), Vec::new());
        let mut replicas = Self { running: VecDeque::new(), service, started: 0 };
        (0..2).for_each(|_| replicas.add(release));
        replicas
    }

    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        self.running.iter().map(|(server, _)| server)
    }

    /// Each one's cache, as seen from outside its mount namespace.
    pub fn disks(&self) -> impl Iterator<Item = PathBuf> {
        let outside = |(server, cache): &(Server, PathBuf)| {
            format!("/proc/{}/root{}", server.process.0.id(), cache.display())
        };
        self.running.iter().map(move |replica| outside(replica).into())
    }

    /// Its cache is a small file system that only it has mounted, and that ends with it.
    pub fn add(&mut self, release: &Release) {
        self.started += 1;
        let pod = release.pod(&format!("replica-{}", self.started));
        let (serve, cache) =
            (pod.command(([127, 0, 0, 1], 0).into()), PathBuf::from(pod.mounted("/var/cache/driftgate")));
        let mount = format!(r#"mount -t tmpfs -o size={DISK_SIZE} cache "$0" && exec "$@""#);
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", &mount]).arg(&cache);
        command.arg(serve.get_program()).args(serve.get_args());
        command.env_clear().envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
        self.running.push_back((Server::start(&mut command).ready(), cache));
        self.publish_endpoints();
    }

    /// Its endpoint is withdrawn as soon as it is dead.
    pub fn kill_oldest(&mut self) {
        drop(self.running.pop_front());
        self.publish_endpoints();
    }

    pub fn stop_oldest(&mut self) {
        let (mut server, _) = self.running.pop_front().unwrap();
        server.terminate();
        std::thread::sleep(ENDPOINT_LAG);
        self.publish_endpoints();
        assert!(server.process.0.wait().unwrap().success());
    }

    fn publish_endpoints(&self) {
        self.service.route_to(self.servers().map(|server| server.address).collect());
    }
}
