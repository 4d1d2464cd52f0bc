//! A thin layer over the Kubernetes client: paths in, JSON out, and a time limit on every call.

use std::time::Duration;

use futures_util::AsyncReadExt;
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderValue, WARNING};
use hyper::{Method, Request};
use k8s_openapi::Resource;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::Status;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connect::describe_auth_error;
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

    pub fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }

    /// Whether authorization, validation or admission has said no, so that trying again will not help.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, Some(400 | 403 | 422))
    }
}

impl Api {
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
        parse(&self.send(Method::GET, path, media_type, Vec::new()).await?, path)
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

    /// Creates a review, such as a SelfSubjectAccessReview, and gives it back with its answer.
    pub async fn ask<R: Resource + Serialize + DeserializeOwned>(&self, review: R) -> Result<R, ApiError> {
        let path = Self::path(R::GROUP, R::VERSION, "", R::URL_PATH_SEGMENT, "");
        let body = serde_json::to_vec(&review).map_err(ApiError::unanswered)?;
        parse(&self.send(Method::POST, &path, JSON, body).await?, &path)
    }

    /// The warnings that admission gives for creating it. Nothing is stored.
    pub async fn create_in_dry_run(
        &self,
        collection: &str,
        object: &impl Serialize,
    ) -> Result<Vec<String>, ApiError> {
        let body = serde_json::to_vec(object).map_err(ApiError::unanswered)?;
        let request = Request::post(format!("{collection}?dryRun=All&fieldManager=driftgate"));
        let request = request.header(CONTENT_TYPE, JSON).body(body.into()).map_err(ApiError::unanswered)?;
        let create = async {
            let (head, body) = self.0.send(request).await?.into_parts();
            if !head.status.is_success() {
                let status = serde_json::from_slice::<Status>(&body.collect_bytes().await?);
                let message = status.map_or_else(|_| head.status.to_string(), |status| status.message);
                return Err(ApiError { code: Some(head.status.as_u16()), message });
            }
            // Each is like `299 - "the text"`.
            let warnings = head.headers.get_all(WARNING).into_iter();
            let text = |header: &HeaderValue| {
                Some(String::from_utf8_lossy(header.as_bytes()).split_once('"')?.1.strip_suffix('"')?.into())
            };
            Ok(warnings.filter_map(text).collect())
        };
        tokio::time::timeout(TIMEOUT, create).await.map_err(ApiError::unanswered)?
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
        self.merge_as("driftgate", path, patch, is_dry_run).await
    }

    /// The same, under another field manager.
    pub async fn merge_as(
        &self,
        manager: &str,
        path: &str,
        patch: &serde_json::Value,
        is_dry_run: bool,
    ) -> Result<String, ApiError> {
        let path = format!("{path}?fieldManager={manager}{}", if is_dry_run { "&dryRun=All" } else { "" });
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

fn parse<T: DeserializeOwned>(text: &str, path: &str) -> Result<T, ApiError> {
    serde_json::from_str(text)
        .map_err(|_| ApiError::unanswered(anyhow::anyhow!("unexpected answer from {path}")))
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
            other => {
                let other = anyhow::Error::from(other);
                let credentials =
                    other.chain().find_map(|cause| cause.downcast_ref()).map(describe_auth_error);
                let message = credentials
                    .unwrap_or_else(|| format!("no answer from the API server: {}", other.root_cause()));
                Self { code: None, message }
            }
        }
    }
}
