//! Kubeconfigs that kubectl takes, and the causes of those that fail.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::support::{APPLIER, Cluster, MockWebhook, Project, Ran, WEB, assert_has, run, yaml};

const PLANTED: &str = "planted-credential";

struct Setting {
    cluster: Cluster,
    project: Project,
}

impl Setting {
    fn new() -> Self {
        let cluster = Cluster::start();
        cluster.apply(APPLIER, WEB).ok();
        Self { cluster, project: Project::new("", &[("web.yaml", WEB)]) }
    }

    /// `diff` with this user, and these further keys for the cluster.
    fn diff(&self, user: Value, cluster: Value) -> Ran {
        let mut config = yaml(&std::fs::read_to_string(self.cluster.kubeconfig()).unwrap());
        config["users"][0]["user"] = user;
        json_patch::merge(&mut config["clusters"][0]["cluster"], &cluster);
        self.diff_with(self.project.write("kubeconfig", &config.to_string()).to_str().unwrap())
    }

    fn diff_with(&self, kubeconfigs: &str) -> Ran {
        let mut diff = self.project.command("diff");
        run(diff.env("KUBECONFIG", kubeconfigs).env("SSL_CERT_FILE", self.project.path("tls/ca.crt")), "")
    }

    fn plugin(&self, script: &str) -> Value {
        let file = self.project.write("plugin", &format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).unwrap();
        exec("sh", &[file.to_str().unwrap(), PLANTED])
    }
}

fn exec(command: &str, args: &[&str]) -> Value {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": command, "args": args,
        "env": [{"name": "KEY", "value": PLANTED}], "interactiveMode": "Never"}})
}

/// SOCKS5 with no login, to loopback only. It counts its connections.
fn socks_proxy() -> (String, Arc<AtomicUsize>) {
    let (listener, connections) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (url, count) = (format!("socks5://{}", listener.local_addr().unwrap()), connections.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let read = |mut client: &TcpStream, length| {
                let mut bytes = vec![0; length];
                client.read_exact(&mut bytes).map(|()| bytes).unwrap()
            };
            read(&client, read(&client, 2)[1].into());
            client.write_all(&[5, 0]).unwrap();
            let request = read(&client, 10);
            assert_eq!(request[..8], [5, 1, 0, 1, 127, 0, 0, 1]);
            let port = u16::from_be_bytes([request[8], request[9]]);
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            count.fetch_add(1, Ordering::SeqCst);
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (url, connections)
}

#[test]
fn what_kubectl_takes_is_taken() {
    let setting = Setting::new();
    let in_sync = |ran: Ran| assert_has(&ran.ok(), &["1 in sync"]);
    in_sync(setting.diff_with(&format!("/absent/config::{}", setting.cluster.kubeconfig().display())));

    let (proxy, connections) = socks_proxy();
    in_sync(setting.diff(json!({"token": "admin"}), json!({"proxy-url": proxy})));
    assert!(connections.load(Ordering::SeqCst) > 0);

    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "admin"}});
    in_sync(setting.diff(setting.plugin(&format!("echo '{credential}'")), json!({})));

    // A service account's token is a JWT that this API server takes, so it stands in for the new ID token.
    setting.cluster.kubectl("dev", "create serviceaccount person").ok();
    setting
        .cluster
        .kubectl(
            "dev",
            "create clusterrolebinding person --clusterrole=cluster-admin --serviceaccount=shop:person",
        )
        .ok();
    let (token, url) =
        (setting.cluster.kubectl("dev", "create token person").ok(), Arc::new(OnceLock::new()));
    let endpoint = url.clone();
    let issuer = MockWebhook::answering(
        &setting.project,
        move |_| json!({"token_endpoint": endpoint.get(), "id_token": token.trim()}),
    );
    url.set(issuer.url.clone()).unwrap();
    let config = json!({
        "idp-issuer-url": issuer.url.trim_end_matches('/'), "client-id": "kubectl", "client-secret": "secret",
        "id-token": format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#)), "refresh-token": "again",
    });
    in_sync(setting.diff(json!({"auth-provider": {"name": "oidc", "config": config}}), json!({})));
    assert_has(&issuer.received.lock().unwrap().concat(), &["refresh_token=again"]);
}

#[test]
fn a_failure_names_its_cause_and_no_credential() {
    let setting = Setting::new();
    let with_user = |user| setting.diff(user, json!({}));
    let broken = setting.project.write("broken", &format!("apiVersion: v1\nusers: {PLANTED}\n"));
    let no_context =
        setting.project.write("no-context", "{apiVersion: v1, kind: Config, current-context: prod}");
    let oidc = json!({"auth-provider": {"name": "oidc", "config": {"id-token": PLANTED}}});
    for (ran, causes) in [
        (
            with_user(exec("absent-login-plugin", &[PLANTED])),
            &["absent-login-plugin", "cannot be run", "No such file"][..],
        ),
        (with_user(setting.plugin("echo $1; exit 3")), &["the exec plugin failed with exit status: 3"]),
        (with_user(setting.plugin("echo $1")), &["did not print an ExecCredential"]),
        (with_user(json!({"tokenFile": "/absent/token"})), &["/absent/token"]),
        (
            setting.diff(json!({}), json!({"proxy-url": format!("socks4://me:{PLANTED}@127.0.0.1:1")})),
            &["proxy's scheme"],
        ),
        (with_user(oidc), &["OIDC", "not a valid JWT"]),
        (setting.diff_with(broken.to_str().unwrap()), &["broken:2: not a valid kubeconfig"]),
        (setting.diff_with(no_context.to_str().unwrap()), &["context: prod"]),
        (setting.diff_with("/absent/config"), &["neither a kubeconfig at /absent/config"]),
    ] {
        let said = ran.exits(2).output();
        assert_has(&said, causes);
        assert!(!said.contains(PLANTED), "{said}");
    }
}
