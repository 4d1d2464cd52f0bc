//! Makes a client as kubectl would, and says why not without quoting a credential.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::Api;
use super::api::TIMEOUT;
use crate::text::Place;

impl Api {
    /// With the kubeconfig's `context` or its current one. With no kubeconfig, as the pod's service account.
    pub async fn connect(context: Option<String>) -> anyhow::Result<Self> {
        let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let usual = || Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config")));
        let files: Vec<PathBuf> = listed.map_or_else(usual, |list| std::env::split_paths(&list).collect());
        // kubectl passes over those that do not exist.
        let existing: Vec<_> = files.iter().map(PathBuf::as_path).filter(|file| file.exists()).collect();
        if !existing.is_empty() {
            return Self::connect_with(&existing, context).await;
        }
        let names = Vec::from_iter(files.iter().map(|file| file.to_string_lossy())).join(" or ");
        match kube::Config::incluster().ok().filter(|_| context.is_none()) {
            Some(config) => Self::new(config),
            None => bail!("found neither a kubeconfig at {names} nor a pod's service account"),
        }
    }

    /// The same with these files, of which the first to set a value wins.
    pub async fn connect_with(files: &[&Path], context: Option<String>) -> anyhow::Result<Self> {
        let mut merged = Kubeconfig::default();
        for file in files {
            let read = Kubeconfig::read_from(file).and_then(|next| merged.merge(next));
            merged = read.map_err(|error| unreadable(file, error))?;
        }
        let options = KubeConfigOptions { context, ..Default::default() };
        let config = kube::Config::from_custom_kubeconfig(merged, &options).await;
        // Each of kube's errors repeats its source.
        Self::new(config.map_err(|error| anyhow!("the kubeconfig cannot be used: {error}"))?)
    }

    fn new(mut config: kube::Config) -> anyhow::Result<Self> {
        config.connect_timeout = Some(Duration::from_secs(5));
        // The server ends each watch sooner than this, so one that stays silent for so long is dead.
        (config.read_timeout, config.reset_reader_on_write) = (Some(TIMEOUT), true);
        let plugin = config.auth_info.exec.as_ref().and_then(|exec| exec.command.clone());
        let client = config.try_into().map_err(|error| match (error, plugin) {
            (kube::Error::Auth(error), Some(plugin)) => anyhow!("{plugin}: {}", describe_auth_error(&error)),
            (kube::Error::Auth(error), None) => anyhow!(describe_auth_error(&error)),
            // Its message has the URL, with any password.
            (kube::Error::ProxyProtocolUnsupported { .. }, _) => {
                anyhow!("the proxy's scheme is not supported")
            }
            (other, _) => anyhow!("{other}"),
        });
        client.map(Self).context("the kubeconfig cannot be used")
    }
}

fn unreadable(file: &Path, error: KubeconfigError) -> anyhow::Error {
    match error {
        // The parser's message could quote a token.
        KubeconfigError::Parse(error) => {
            let line = error.location().and_then(|location| location.line().try_into().ok());
            let place = Place::new(&file.to_string_lossy().into(), line.unwrap_or(0));
            place.problem("not a valid kubeconfig").into()
        }
        other => anyhow!("{} is not a readable kubeconfig: {other}", file.display()),
    }
}

/// kube's own words quote a plugin's arguments, environment and output.
pub(super) fn describe_auth_error(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecStart(cause) => format!("the exec plugin cannot be run: {cause}"),
        AuthError::AuthExecRun { out, .. } => format!("the exec plugin failed with {}", out.status),
        AuthError::AuthExecParse(_) => "the exec plugin did not print an ExecCredential".into(),
        other => format!("no credentials: {other}"),
    }
}
