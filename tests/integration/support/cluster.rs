use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Daemon, Project, Ran, Server, eventually, free_port, run};

pub const APPLIER: &str = "system:serviceaccount:argocd:argocd-application-controller";

/// etcd and kube-apiserver on loopback, with a namespace `shop`. Services get loopback addresses
/// too, so the API server never dials off the host. `dev` and the applier may do anything.
pub struct Cluster {
    api_server: Option<Daemon>,
    /// Further flags, from its next start on.
    pub api_server_flags: Vec<String>,
    _etcd: Daemon,
    etcd_url: String,
    port: u16,
    home: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let home = TempDir::new().unwrap();
        let [client, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = Command::new("etcd");
        etcd.current_dir(home.path()).args(["--data-dir=etcd", "--unsafe-no-fsync"]);
        etcd.args(["listen-client-urls", "advertise-client-urls"].map(|flag| format!("--{flag}={client}")));
        etcd.args(
            ["listen-peer-urls=", "initial-advertise-peer-urls=", "initial-cluster=default="]
                .map(|flag| format!("--{flag}{peer}")),
        );
        let etcd = Daemon::start(&mut etcd, &home.path().join("etcd.log"));

        let mut cluster = Self {
            api_server: None,
            api_server_flags: Vec::new(),
            _etcd: etcd,
            etcd_url: client,
            port: free_port(),
            home,
        };
        std::fs::write(cluster.path("tokens.csv"), "admin,admin,1,\"system:masters\"\n").unwrap();
        run(Command::new("openssl").args(["genrsa", "-out"]).arg(cluster.path("sa.key")), "").ok();
        cluster.kubeconfig_for("admin", "admin");
        cluster.start_api_server();
        let subject = |name| json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": name});
        let setup = json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
            {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "writers"},
             "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
             "subjects": [subject("dev"), subject(APPLIER)]},
        ]});
        cluster.admin(&["create", "--validate=false", "-f-"], &setup.to_string()).ok();
        cluster
    }

    /// Stops a running one first.
    pub fn start_api_server(&mut self) {
        self.api_server = None;
        let mut command = Command::new("kube-apiserver");
        command.current_dir(self.home.path()).arg(format!("--etcd-servers={}", self.etcd_url));
        command.arg(format!("--secure-port={}", self.port)).args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.96.0.0/16",
            "--cert-dir=pki",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=sa.key",
            "--service-account-signing-key-file=sa.key",
            "--allow-privileged",
            "--disable-admission-plugins=ServiceAccount",
        ]);
        command.args(&self.api_server_flags);
        let mut api_server = Daemon::start(&mut command, &self.path("kube-apiserver.log"));
        eventually("the API server is ready", || {
            let log = || std::fs::read_to_string(self.path("kube-apiserver.log")).unwrap();
            assert!(api_server.0.try_wait().unwrap().is_none(), "{}", log());
            self.admin(&["get", "--raw=/readyz"], "").code == 0
        });
        self.api_server = Some(api_server);
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// An administrator's.
    pub fn kubeconfig(&self) -> PathBuf {
        self.path("admin.kubeconfig")
    }

    pub fn kubeconfig_for(&self, name: &str, token: &str) -> PathBuf {
        self.write_kubeconfig(name, json!({"token": token}))
    }

    /// One that impersonates `user`.
    pub fn kubeconfig_as(&self, user: &str) -> PathBuf {
        self.write_kubeconfig(user, json!({"token": "admin", "as": user}))
    }

    fn write_kubeconfig(&self, name: &str, user: Value) -> PathBuf {
        let server = json!({"server": self.url(), "certificate-authority": self.path("pki/apiserver.crt")});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "local",
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name, "namespace": "shop"}}],
        });
        let path = self.path(&format!("{}.kubeconfig", name.replace(':', "-")));
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// kubectl, helm or another client, as the administrator.
    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.path("cache"));
        command
    }

    pub fn admin(&self, args: &[&str], input: &str) -> Ran {
        run(self.client("kubectl").args(args), input)
    }

    /// kubectl as `user`, in `shop`. The arguments are split at spaces.
    pub fn kubectl(&self, user: &str, args: &str) -> Ran {
        run(self.client("kubectl").args(["--as", user]).args(args.split(' ')), "")
    }

    pub fn apply(&self, user: &str, manifests: &str) -> Ran {
        self.admin(&["--as", user, "apply", "-f-"], manifests)
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.kubectl("dev", &format!("get {object} -o json --show-managed-fields")).exits(0).json()
    }

    /// Sends the writes and deletes of `resources` in `shop` to a mutating webhook, failing closed.
    /// It takes effect a moment later.
    pub fn register(&self, name: &str, url: &str, project: &Project, resources: &[&str]) {
        let authority = BASE64_STANDARD.encode(std::fs::read(project.path("tls/ca.crt")).unwrap());
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": name},
            "webhooks": [{
                "name": "test.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun",
                "clientConfig": {"url": url, "caBundle": authority},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}},
                "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": resources, "operations": ["CREATE", "UPDATE", "DELETE"]}],
            }],
        });
        self.admin(&["apply", "-f-"], &configuration.to_string()).ok();
    }

    /// A ready server for `project` that talks to this cluster as the administrator.
    pub fn serve(&self, project: &Project) -> Server {
        Server::start(project.serve_command().env("KUBECONFIG", self.kubeconfig()))
            .trusting(&project.path("tls/ca.crt"))
            .ready()
    }

    /// The same, registered by URL for ConfigMaps and `resources`, and known to be called.
    pub fn guard(&self, project: &Project, resources: &[&str]) -> Server {
        let server = self.serve(project);
        self.register(
            "000-driftgate",
            &server.url("/mutate"),
            project,
            &[resources, &["configmaps"]].concat(),
        );
        eventually("the API server calls the webhook", || {
            self.kubectl("dev", "create configmap probe --dry-run=server").ok();
            server.metric("reviews_total", &[]) > Some(0.0)
        });
        server
    }

    /// `driftgate diff` against this cluster.
    pub fn diff(&self, project: &Project, args: &[&str]) -> Ran {
        run(project.command("diff").env("KUBECONFIG", self.kubeconfig()).args(args), "")
    }
}
