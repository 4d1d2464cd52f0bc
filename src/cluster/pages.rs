//! Reads a list in pages that are bounded in objects and in bytes. One is in memory at a time.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, ApiError};
use crate::MIB;

const PAGE_OBJECTS: usize = 250;
/// Enough for the largest object, however much escaping it takes.
const PAGE_BYTES: usize = 16 * MIB;
/// How often a list begins again because it took longer than the API server keeps its place.
const MAX_RESTARTS: usize = 3;
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

type Each<'e> = &'e mut (dyn FnMut(&str) -> serde_json::Result<()> + Send);

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ListMetadata {
    r#continue: String,
}

impl Api {
    /// Hands each object at `path` to `each`, as JSON, on a thread that may block. One may come twice.
    pub async fn list(&self, path: &str, each: Each<'_>) -> Result<(), ApiError> {
        self.list_as("application/json", path, each).await
    }

    /// The same, with only the metadata of each.
    pub async fn list_metadata(&self, path: &str, each: Each<'_>) -> Result<(), ApiError> {
        self.list_as(METADATA_ONLY, path, each).await
    }

    /// The metadata of the first `limit`, on the caller's thread.
    pub(super) async fn sample_metadata(
        &self,
        path: &str,
        limit: usize,
        each: Each<'_>,
    ) -> Result<(), ApiError> {
        let text = self.text_up_to(&with_limit(path, limit), METADATA_ONLY, PAGE_BYTES).await?;
        read_page(&text.ok_or_else(too_large)?, each).map(drop)
    }

    async fn list_as(&self, media_type: &str, path: &str, each: Each<'_>) -> Result<(), ApiError> {
        let (mut token, mut limit, mut restarts) = (String::new(), PAGE_OBJECTS, 0);
        loop {
            let path = format!("{}&continue={}", with_limit(path, limit), Self::escape(&token));
            let text = match self.text_up_to(&path, media_type, PAGE_BYTES).await {
                Ok(Some(text)) => text,
                Ok(None) if limit > 1 => {
                    limit = limit.div_ceil(8);
                    continue;
                }
                Ok(None) => return Err(too_large()),
                Err(error) if error.code == Some(410) && restarts < MAX_RESTARTS => {
                    (token, restarts) = (String::new(), restarts + 1);
                    continue;
                }
                Err(error) => return Err(error),
            };
            token = tokio::task::block_in_place(|| read_page(&text, each))?;
            if token.is_empty() {
                return Ok(());
            }
            if text.len() < PAGE_BYTES / 4 {
                limit = PAGE_OBJECTS.min(2 * limit);
            }
        }
    }
}

fn with_limit(path: &str, limit: usize) -> String {
    format!("{path}{}limit={limit}", if path.contains('?') { '&' } else { '?' })
}

/// Gives the token for the next page.
fn read_page(text: &str, each: Each<'_>) -> Result<String, ApiError> {
    let read = serde_json::from_str(text).and_then(|page: Page<'_>| {
        page.items.into_iter().flatten().try_for_each(|item| each(item.get()))?;
        Ok(page.metadata.r#continue)
    });
    // serde's message could quote a Secret.
    read.map_err(|_| unreadable("an object is malformed, or nested past 128 levels".into()))
}

fn too_large() -> ApiError {
    unreadable(format!("a page is larger than the limit of {} MiB", PAGE_BYTES / MIB))
}

fn unreadable(why: String) -> ApiError {
    ApiError::unanswered(anyhow::anyhow!(why))
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::sync::{Arc, Mutex};

    use hyper::server::conn::http1;
    use hyper::{Request, Response};
    use hyper_util::rt::TokioIo;

    use super::*;

    /// A real API server keeps a list's place for minutes, so this one stands in for it.
    async fn answering(answers: Vec<(u16, &'static str)>) -> Api {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answers = Arc::new(Mutex::new(answers.into_iter()));
        let service = hyper::service::service_fn(move |_: Request<_>| {
            let (status, body) = answers.lock().unwrap().next().unwrap();
            async move { Ok::<_, Infallible>(Response::builder().status(status).body(body.to_owned()).unwrap()) }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
            }
        });
        Api(kube::Config::new(url.parse().unwrap()).try_into().unwrap())
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_list_begins_again_when_its_continue_token_has_expired() {
        let first = (200, r#"{"metadata":{"continue":"a"},"items":[1]}"#);
        let expired = (410, r#"{"kind":"Status","status":"Failure","reason":"Expired","code":410}"#);
        let api = answering(vec![first, expired, first, (200, r#"{"metadata":{},"items":[2]}"#)]).await;
        let mut seen = String::new();
        let mut note = |item: &str| {
            seen += item;
            Ok(())
        };
        api.list("/api/v1/pods", &mut note).await.unwrap();
        assert_eq!(seen, "112");
    }
}
