use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::Release;
use crate::support::{BINARY, Server};

/// What a kubelet would make of the release's Deployment, with a folder for its file system.
pub struct Pod {
    name: String,
    spec: Value,
    root: PathBuf,
    kubeconfig: PathBuf,
}

impl Pod {
    pub(super) fn new(release: &Release, name: &str) -> Self {
        let spec = release.get("deployment/driftgate")["spec"]["template"]["spec"].take();
        let account = spec["serviceAccountName"].as_str().unwrap();
        let token = release.cluster.admin(&["-n", "driftgate", "create", "token", account], "").ok();
        let kubeconfig = release.cluster.kubeconfig_for(name, token.trim());
        let pod = Self { name: name.into(), spec, root: release.project.path(name), kubeconfig };
        // An emptyDir does not outlive its pod.
        let _ = std::fs::remove_dir_all(&pod.root);
        pod.sync_volumes(release);
        pod
    }

    /// Brings the mounted ConfigMaps and Secrets up to date.
    pub fn sync_volumes(&self, release: &Release) {
        for mount in self.container("volumeMounts") {
            let folder = self.root.join(&mount["mountPath"].as_str().unwrap()[1..]);
            std::fs::create_dir_all(&folder).unwrap();
            let mut volumes = self.spec["volumes"].as_array().unwrap().iter();
            let volume = volumes.find(|volume| volume["name"] == mount["name"]).unwrap();
            if let Some(name) = volume["configMap"]["name"].as_str() {
                write_files(&folder, &release.get(&format!("configmap/{name}")), |text| text.into());
            } else if let Some(name) = volume["secret"]["secretName"].as_str() {
                let secret = release.get(&format!("secret/{name}"));
                write_files(&folder, &secret, |text| BASE64_STANDARD.decode(text).unwrap());
            }
        }
    }

    pub fn start(&self, address: SocketAddr) -> Server {
        Server::start(&mut self.command(address))
    }

    /// Only the addresses differ from the Deployment's, as all pods here share one network.
    pub fn command(&self, address: SocketAddr) -> Command {
        let mut command = Command::new(BINARY);
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("KUBECONFIG", &self.kubeconfig);
        for variable in self.container("env") {
            let value = variable["value"].as_str().map_or(self.name.clone(), |value| self.mounted(value));
            command.env(variable["name"].as_str().unwrap(), value);
        }
        for argument in self.container("args").map(|argument| argument.as_str().unwrap()) {
            command.arg(match argument.split_once('=') {
                Some(("--listen", _)) => format!("--listen={address}"),
                Some(("--metrics-listen", _)) => "--metrics-listen=127.0.0.1:0".into(),
                Some((flag, value)) => format!("{flag}={}", self.mounted(value)),
                None => argument.into(),
            });
        }
        command
    }

    fn container(&self, list: &str) -> impl Iterator<Item = &Value> {
        self.spec["containers"][0][list].as_array().unwrap().iter()
    }

    /// Where a path of the container is on this machine. Other values stay as they are.
    pub fn mounted(&self, value: &str) -> String {
        if !value.starts_with('/') {
            return value.into();
        }
        let mut mounts = self.container("volumeMounts");
        assert!(
            value == "/dev/shm" || mounts.any(|it| value.starts_with(it["mountPath"].as_str().unwrap())),
            "{value} is on no volume"
        );
        format!("{}{value}", self.root.display())
    }
}

fn write_files(folder: &Path, object: &Value, decode: impl Fn(&str) -> Vec<u8>) {
    for (name, text) in object["data"].as_object().unwrap() {
        std::fs::write(folder.join(".new"), decode(text.as_str().unwrap())).unwrap();
        std::fs::rename(folder.join(".new"), folder.join(name)).unwrap();
    }
}
