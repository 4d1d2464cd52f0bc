//! Argo CD's controller, server, repo server and ApplicationSet controller, each as its own service account.

use std::os::unix::process::CommandExt;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::appliers::support::definition;
use crate::install::support::{Release, assert_denied};
use crate::support::{Cluster, Daemon, Ran, Server, eventually, run};

const IS_ISOLATED: &str = "DRIFTGATE_TEST_IS_ISOLATED";
const SERVER: &str = "argocd-server";
const PROGRAMS: [(&str, &str); 4] = [
    ("argocd-repo-server", "--redis=127.0.0.1:6379"),
    (SERVER, "--namespace=argocd --redis=127.0.0.1:6379 --repo-server=127.0.0.1:8081 --insecure"),
    (
        "argocd-application-controller",
        "--namespace=argocd --redis=127.0.0.1:6379 --repo-server=127.0.0.1:8081",
    ),
    (
        "argocd-applicationset-controller",
        "--namespace=argocd --argocd-repo-server=127.0.0.1:8081 --metrics-addr=:8090 --probe-addr=:8091",
    ),
];

pub struct ArgoCd {
    programs: Vec<(&'static str, Daemon)>,
    pub server: Server,
    pub release: Release,
}

/// Argo CD cannot be kept from listening on every address. So the calling test starts itself again in a
/// network namespace that has only loopback, and runs `scenario` there.
pub fn with_argo_cd(scenario: impl FnOnce(&mut ArgoCd)) {
    if std::env::var_os(IS_ISOLATED).is_some() {
        return scenario(&mut ArgoCd::start());
    }
    let closure = std::any::type_name_of_val(&scenario);
    let test = closure.split_once("::").unwrap().1.trim_end_matches("::{{closure}}");
    let mut command = Command::new("unshare");
    command.args(["--net", "--map-root-user", "sh", "-c", r#"ip link set lo up && exec "$@""#, "-"]);
    command.arg(std::env::current_exe().unwrap()).args(["--exact", test]).env(IS_ISOLATED, "1");
    assert!(run(&mut command, "").ok().contains("1 passed"), "{test} did not run");
}

/// An object that Argo CD takes for one of its own.
pub fn settings(kind: &str, name: &str, data: Value) -> Value {
    let labels = json!({"app.kubernetes.io/part-of": "argocd"});
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "argocd", "labels": labels}, "data": data})
}

pub fn custom(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name, "namespace": "argocd"}, "spec": spec})
}

impl ArgoCd {
    fn start() -> Self {
        let release = Release::prepare(&[]);
        install(&release.cluster);
        let values = json!({"config": {"sources": null, "scan": {"interval": "2s"}}});
        release.deploy(&["install", "--create-namespace"], crate::install::support::CHART, values).ok();
        let mut redis = Command::new("redis-server");
        let redis = Daemon::start(redis.args(["--save", ""]), &release.project.path("redis.log"));
        let mut argo = Self { programs: vec![("redis", redis)], server: release.start_pod(), release };
        PROGRAMS.iter().for_each(|(name, _)| argo.restart(name));
        argo.log_in();
        argo
    }

    pub fn restart(&mut self, name: &'static str) {
        self.programs.retain(|(running, _)| *running != name);
        let (cluster, project) = (&self.release.cluster, &self.release.project);
        let token = cluster.admin(&["-n", "argocd", "create", "token", name], "").ok();
        let flags = PROGRAMS.iter().find(|(known, _)| *known == name).unwrap().1;
        // The name that it is started under picks the program, and is its field manager.
        let mut command = self.argocd();
        command
            .arg0(name)
            .args(flags.split(' '))
            .env("KUBECONFIG", cluster.kubeconfig_for(name, token.trim()));
        command.envs([("ARGOCD_FAKE_IN_CLUSTER", "true"), ("ARGOCD_GPG_ENABLED", "false")]);
        command.env("ARGOCD_ASK_PASS_SOCK", project.path("ask.sock"));
        self.programs.push((name, Daemon::start(&mut command, &project.path(&format!("{name}.log")))));
    }

    fn argocd(&self) -> Command {
        let (mut command, home) = (Command::new("argocd"), self.release.project.path(""));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", &home).env("TMPDIR", &home).current_dir(home);
        command
    }

    pub fn password(&self) -> String {
        let get = "-n argocd get secret/argocd-initial-admin-secret -o jsonpath={.data.password}";
        String::from_utf8(BASE64_STANDARD.decode(self.dev(get).stdout).unwrap()).unwrap()
    }

    pub fn log_in(&self) {
        eventually("Argo CD's server lets us in", || {
            std::net::TcpStream::connect("127.0.0.1:8080").is_ok() && {
                let login = "login 127.0.0.1:8080 --plaintext --skip-test-tls --username=admin";
                self.cli(&format!("{login} --password={}", self.password())).code == 0
            }
        });
    }

    /// The `argocd` command. The arguments are split at spaces.
    pub fn cli(&self, arguments: &str) -> Ran {
        run(self.argocd().args(arguments.split(' ')), "")
    }

    pub fn cluster(&self) -> &Cluster {
        &self.release.cluster
    }

    pub fn dev(&self, arguments: &str) -> Ran {
        self.cluster().kubectl("dev", arguments)
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.release.project.repo.commit(files)
    }

    pub fn create(&self, object: &Value) {
        self.cluster().admin(&["apply", "-f-"], &object.to_string()).ok();
    }

    /// Of an Application that deploys the folder `path` to `shop`, with more of a spec.
    pub fn spec(&self, path: &str, more: Value) -> Value {
        let mut spec = json!({
            "project": "default",
            "source": {"repoURL": self.release.project.repo.url(), "path": path, "targetRevision": "main"},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "shop"},
        });
        json_patch::merge(&mut spec, &more);
        spec
    }

    /// Makes an Application for the folder of its name, and syncs it.
    pub fn deploy(&self, name: &str, more: Value) {
        self.create(&custom("Application", name, self.spec(name, more)));
        self.sync(name, "");
    }

    #[track_caller]
    pub fn sync(&self, name: &str, flags: &str) {
        self.refresh(name);
        self.cli(format!("app sync {name} --timeout=100 {flags}").trim_end()).ok();
    }

    /// Returns once Argo CD has read git again.
    pub fn refresh(&self, name: &str) {
        self.dev(&format!(
            "-n argocd annotate --overwrite application/{name} argocd.argoproj.io/refresh=hard"
        ))
        .ok();
        eventually("Argo CD has refreshed", || {
            self.application(name)["metadata"]["annotations"]["argocd.argoproj.io/refresh"].is_null()
        });
    }

    pub fn application(&self, name: &str) -> Value {
        self.cluster().get(&format!("-n argocd application/{name}"))
    }

    /// Without Helm, as that has installed driftgate.
    pub fn diff(&self, arguments: &[&str]) -> Ran {
        let config = self.cluster().path("diff.yaml");
        std::fs::write(&config, "appliers: [argocd, flux]").unwrap();
        run(
            self.cluster()
                .client(crate::support::BINARY)
                .args(["diff", "--config"])
                .arg(config)
                .args(arguments),
            "",
        )
    }

    /// driftgate as the administrator. `line` is split at spaces.
    pub fn driftgate(&self, line: &str) -> Ran {
        let mut driftgate = self.cluster().client(crate::support::BINARY);
        run(driftgate.args(line.split(' ')).current_dir(self.release.project.path("")), "")
    }

    /// For a command of Argo CD's, whose exit codes are its own.
    #[track_caller]
    pub fn assert_cli_denied(&self, arguments: &str, why: &str) {
        let ran = self.cli(arguments);
        assert_denied(Ran { code: ran.code.min(1), ..ran }, why);
    }
}

impl Drop for ArgoCd {
    fn drop(&mut self) {
        for (name, _) in self.programs.iter().filter(|_| std::thread::panicking()) {
            let log = std::fs::read_to_string(self.release.project.path(&format!("{name}.log"))).unwrap();
            eprintln!(
                "--- {name}'s log ends:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(1500))..]
            );
        }
    }
}

fn install(cluster: &Cluster) {
    let mut items = vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "argocd"}})];
    for (kind, plural) in [
        ("Application", "applications"),
        ("AppProject", "appprojects"),
        ("ApplicationSet", "applicationsets"),
    ] {
        items.push(definition("argoproj.io/v1alpha1", kind, plural, kind == "ApplicationSet"));
    }
    items.extend(PROGRAMS.map(|(name, _)| {
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": "argocd"}})
    }));
    items.extend([
        settings("ConfigMap", "argocd-cm", Value::Null),
        settings("Secret", "argocd-secret", Value::Null),
    ]);
    cluster
        .admin(&["create", "-f-"], &json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
        .ok();
    let accounts = "--group=system:serviceaccounts:argocd --group=system:serviceaccounts:shop";
    cluster
        .kubectl("dev", &format!("create clusterrolebinding argocd --clusterrole=cluster-admin {accounts}"))
        .ok();
}
