//! A thin layer over the Kubernetes client: paths in, JSON out, and a time limit on every call.

use std::time::Duration;

use anyhow::Context;
use futures_util::AsyncReadExt;
use hyper::header::{ACCEPT, CONTENT_TYPE};
use hyper::{Method, Request};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::config::{KubeConfigOptions, Kubeconfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::kubernetes::{Catalog, ObjectName};

pub(super) const TIMEOUT: Duration = Duration::from_secs(30);
const JSON: &str = "application/json";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

#[derive(Clone)]
pub struct Api(pub(super) kube::Client);

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status. `None` if there was no answer.
    pub code: Option<u16>,
    message: String,
}

impl ApiError {
    pub fn unanswered(cause: impl Into<anyhow::Error>) -> Self {
        Self { code: None, message: format!("{:#}", cause.into()) }
    }
}

impl Api {
    /// With the kubeconfig's `context`; otherwise its current one, or the pod's service account.
    pub async fn connect(context: Option<String>) -> anyhow::Result<Self> {
        let config = match context {
            Some(_) => {
                kube::Config::from_kubeconfig(&KubeConfigOptions { context, ..Default::default() }).await?
            }
            None => kube::Config::infer()
                .await
                .ok()
                .context("found neither a usable kubeconfig nor a pod's service account")?,
        };
        Self::new(config)
    }

    /// The same with another kubeconfig than the usual one.
    pub async fn connect_with(file: &std::path::Path, context: Option<String>) -> anyhow::Result<Self> {
        // The parser's message could quote a token.
        let kubeconfig = Kubeconfig::read_from(file).ok();
        let kubeconfig =
            kubeconfig.with_context(|| format!("{} is not a readable kubeconfig", file.display()))?;
        let options = KubeConfigOptions { context, ..Default::default() };
        Self::new(kube::Config::from_custom_kubeconfig(kubeconfig, &options).await?)
    }

    fn new(mut config: kube::Config) -> anyhow::Result<Self> {
        config.connect_timeout = Some(Duration::from_secs(5));
        // The server ends each watch sooner than this, so one that stays silent for so long is dead.
        (config.read_timeout, config.reset_reader_on_write) = (Some(TIMEOUT), true);
        Ok(Self(config.try_into()?))
    }

    pub fn default_namespace(&self) -> &str {
        self.0.default_namespace()
    }

    /// An empty `namespace` or `name` is left out.
    pub fn path(group: &str, version: &str, namespace: &str, plural: &str, name: &str) -> String {
        let root = if group.is_empty() { "api" } else { "apis" };
        let scope = if namespace.is_empty() { "" } else { "namespaces" };
        let parts = [root, group, version, scope, namespace, plural, name]
            .into_iter()
            .filter(|part| !part.is_empty());
        parts.map(|part| format!("/{}", Self::escape(part))).collect()
    }

    /// In the object's version if that is served. `None` if its kind is not.
    pub fn path_of(object: &ObjectName, catalog: &Catalog) -> Option<String> {
        let resource = catalog.get(&object.group, &object.kind)?;
        let (version, namespace) = (resource.closest_version(&object.version)?, object.namespace.as_deref());
        Some(Self::path(
            &object.group,
            &version.name,
            namespace.unwrap_or_default(),
            &resource.plural,
            &object.name,
        ))
    }

    pub fn escape(text: &str) -> impl std::fmt::Display {
        utf8_percent_encode(text, RESERVED)
    }

    pub async fn text(&self, path: &str) -> Result<String, ApiError> {
        self.send(Method::GET, path, JSON, Vec::new()).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        self.get_as(path, JSON).await
    }

    pub async fn get_as<T: DeserializeOwned>(&self, path: &str, media_type: &str) -> Result<T, ApiError> {
        let text = self.send(Method::GET, path, media_type, Vec::new()).await?;
        serde_json::from_str(&text)
            .map_err(|_| ApiError::unanswered(anyhow::anyhow!("unexpected answer from {path}")))
    }

    /// `None` if there is no such object.
    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        unless_absent(self.get(path).await)
    }

    /// The same, as text.
    pub async fn find_text(&self, path: &str) -> Result<Option<String>, ApiError> {
        unless_absent(self.text(path).await)
    }

    /// `None` if the answer is longer than `limit` bytes.
    pub async fn text_up_to(
        &self,
        path: &str,
        media_type: &str,
        limit: usize,
    ) -> Result<Option<String>, ApiError> {
        let request =
            Request::get(path).header(ACCEPT, media_type).body(Vec::new()).map_err(ApiError::unanswered)?;
        let read = async {
            let mut bytes = Vec::new();
            let stream = self.0.request_stream(request).await?;
            stream.take(limit as u64 + 1).read_to_end(&mut bytes).await.map_err(ApiError::unanswered)?;
            (bytes.len() <= limit).then(|| String::from_utf8(bytes).map_err(ApiError::unanswered)).transpose()
        };
        tokio::time::timeout(TIMEOUT, read).await.map_err(ApiError::unanswered)?
    }

    pub async fn create(&self, collection: &str, object: &impl Serialize) -> Result<(), ApiError> {
        self.write(Method::POST, collection, JSON, object).await
    }

    /// Creates the object, or replaces it unless it has changed since its `resourceVersion`.
    /// False if somebody else was first.
    pub async fn save(
        &self,
        collection: &str,
        metadata: &ObjectMeta,
        object: &impl Serialize,
    ) -> Result<bool, ApiError> {
        let saved = match (&metadata.resource_version, &metadata.name) {
            (Some(_), Some(name)) => {
                self.write(Method::PUT, &format!("{collection}/{}", Self::escape(name)), JSON, object).await
            }
            _ => self.create(collection, object).await,
        };
        saved.map(|()| true).or_else(|error| if error.code == Some(409) { Ok(false) } else { Err(error) })
    }

    /// Server-side apply, taking the fields over from whoever has them.
    pub async fn apply(&self, path: &str, object: &impl Serialize) -> Result<(), ApiError> {
        self.write(Method::PATCH, &format!("{path}?force=true"), "application/apply-patch+yaml", object).await
    }

    /// A JSON merge patch. Returns the object as it then is.
    pub async fn merge(
        &self,
        path: &str,
        patch: &serde_json::Value,
        is_dry_run: bool,
    ) -> Result<String, ApiError> {
        let path = format!("{path}?fieldManager=driftgate{}", if is_dry_run { "&dryRun=All" } else { "" });
        self.send(Method::PATCH, &path, "application/merge-patch+json", patch.to_string().into()).await
    }

    pub async fn delete(&self, path: &str) -> Result<(), ApiError> {
        self.send(Method::DELETE, path, JSON, Vec::new()).await.map(drop)
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        object: &impl Serialize,
    ) -> Result<(), ApiError> {
        let path = format!("{path}{}fieldManager=driftgate", if path.contains('?') { '&' } else { '?' });
        self.send(method, &path, media_type, serde_json::to_vec(object).map_err(ApiError::unanswered)?)
            .await
            .map(drop)
    }

    /// `media_type` is what a GET accepts, or what any other request holds.
    async fn send(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<String, ApiError> {
        let header = if method == Method::GET { ACCEPT } else { CONTENT_TYPE };
        let request = Request::builder().method(method).uri(path).header(header, media_type).body(body);
        let answer =
            tokio::time::timeout(TIMEOUT, self.0.request_text(request.map_err(ApiError::unanswered)?)).await;
        Ok(answer.map_err(ApiError::unanswered)??)
    }
}

fn unless_absent<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    answer.map(Some).or_else(|error| if error.code == Some(404) { Ok(None) } else { Err(error) })
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self { code: Some(status.code), message: status.message },
            // Its message could quote the object.
            kube::Error::SerdeError(_) => {
                Self::unanswered(anyhow::anyhow!("unexpected answer from the API server"))
            }
            other => Self::unanswered(anyhow::anyhow!(
                "no answer from the API server: {}",
                anyhow::Error::from(other).root_cause()
            )),
        }
    }
}
