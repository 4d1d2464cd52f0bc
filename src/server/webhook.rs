//! `POST /mutate` and `POST /validate`.

use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use super::body::{self, BODY_TIMEOUT, MAX_BODY, MAX_IN_FLIGHT, Unread};
use super::listener::Handler;
use super::{Reply, plain, reply};
use crate::MIB;
use crate::admission::{Gate, Unanswered, Webhook};

const JSON: &str = "application/json";
/// The API server's default, for a request that names none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PATIENCE: Duration = Duration::from_secs(5);
/// Past this size, judging can take long enough for other reviews to notice.
const LARGE_BODY: usize = MIB;
/// The trees of one review can take 100 MiB.
const LARGE_AT_ONCE: usize = 4;

pub struct Reviews {
    gate: Gate,
    bytes_in_flight: AtomicUsize,
    large_turns: Semaphore,
}

/// The status, the `reason` label of the metric, and the words.
struct Refusal(StatusCode, &'static str, String);

impl Handler for Reviews {
    async fn handle(&self, request: Request<Incoming>) -> Reply {
        let (head, mut incoming) = request.into_parts();
        self.review(&head, &mut incoming).await.unwrap_or_else(|Refusal(status, reason, words)| {
            self.gate.metrics.refused_requests.with_label_values(&[reason]).inc();
            body::discard(incoming);
            let mut refusal = plain(status, words);
            if status == StatusCode::METHOD_NOT_ALLOWED {
                refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            }
            refusal
        })
    }
}

impl Reviews {
    pub fn new(gate: Gate) -> Self {
        Self { gate, bytes_in_flight: AtomicUsize::new(0), large_turns: Semaphore::new(LARGE_AT_ONCE) }
    }

    async fn review(&self, head: &Parts, incoming: &mut Incoming) -> Result<Reply, Refusal> {
        let webhook = route(head)?;
        let body = body::read(incoming, &self.bytes_in_flight).await?;
        let text = std::str::from_utf8(&body.bytes)
            .map_err(|_| Refusal(StatusCode::BAD_REQUEST, "malformed", "the body is not UTF-8".into()))?;
        let review = self.gate.review(webhook, text, patience(head.uri.query()));
        let response = if text.len() > LARGE_BODY { self.aside(review).await } else { review.await };
        Ok(reply(StatusCode::OK, JSON, response?))
    }

    /// Runs a large review in its turn, and hands this thread's other work to another thread meanwhile.
    async fn aside<T>(&self, review: impl Future<Output = T>) -> T {
        let _turn = self.large_turns.acquire().await;
        block_in_place(|| Handle::current().block_on(review))
    }
}

fn route(head: &Parts) -> Result<Webhook, Refusal> {
    let webhook =
        Webhook::ALL.into_iter().find(|webhook| head.uri.path().strip_prefix('/') == Some(webhook.name()));
    let media_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    match webhook {
        None => Err(Refusal(StatusCode::NOT_FOUND, "route", "use /mutate or /validate".into())),
        Some(_) if head.method != Method::POST => {
            Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "method", "use POST".into()))
        }
        Some(webhook) if media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case(JSON)) => Ok(webhook),
        Some(_) => Err(Refusal(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "content-type",
            format!("Content-Type must be {JSON}"),
        )),
    }
}

/// Half of the API server's `?timeout=`, which it rounds up to whole seconds.
fn patience(query: Option<&str>) -> Duration {
    let timeout =
        query.into_iter().flat_map(|query| query.split('&')).find_map(|pair| pair.strip_prefix("timeout="));
    (timeout.and_then(|text| humantime::parse_duration(text).ok()).unwrap_or(DEFAULT_TIMEOUT) / 2)
        .min(MAX_PATIENCE)
}

impl From<Unanswered> for Refusal {
    fn from(error: Unanswered) -> Self {
        match error {
            Unanswered::Malformed(_) => Self(StatusCode::BAD_REQUEST, "malformed", error.to_string()),
            Unanswered::Internal => Self(StatusCode::INTERNAL_SERVER_ERROR, "internal", error.to_string()),
        }
    }
}

impl From<Unread> for Refusal {
    fn from(unread: Unread) -> Self {
        match unread {
            Unread::TooLarge => Self(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too-large",
                format!("the body is larger than the limit of {} MiB", MAX_BODY / MIB),
            ),
            Unread::Overloaded => Self(
                StatusCode::TOO_MANY_REQUESTS,
                "overloaded",
                format!("more than {} MiB of requests are in flight", MAX_IN_FLIGHT / MIB),
            ),
            Unread::TooSlow => Self(
                StatusCode::REQUEST_TIMEOUT,
                "too-slow",
                format!("the body did not arrive within {BODY_TIMEOUT:?}"),
            ),
            Unread::Broken => Self(StatusCode::BAD_REQUEST, "malformed", "the body broke off".into()),
        }
    }
}
