//! `POST /mutate` and `/validate`, and `/check` and `/config` for our own objects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::body::{BODY_TIMEOUT, Bodies, BodyError, MAX_BODY};
use super::{Handler, Reply, plain, reply};
use crate::MIB;
use crate::admission::{Gate, OwnObject, OwnObjects, Unanswered, Webhook};
use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};

const JSON: &str = "application/json";
/// The API server's default, for a request that names none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest that the API server lets a webhook ask for.
const MAX_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Reviews {
    gate: Arc<Gate>,
    own_objects: OwnObjects,
    bodies: Bodies,
}

enum Route {
    Guard(Webhook),
    Own(OwnObject),
}

/// The status, the `reason` label of the metric, and the words.
struct Refusal(StatusCode, &'static str, String);

impl Handler for Reviews {
    const MAX_CONNECTIONS: u32 = 2048;
    /// The API server does not send a review again if its connection closes under it.
    const KEEPS_CLIENTS: bool = true;

    async fn handle(&self, request: Request<Incoming>) -> Reply {
        let (head, mut incoming) = request.into_parts();
        self.review(head, &mut incoming).await.unwrap_or_else(|Refusal(status, reason, words)| {
            self.gate.journal.metrics.refused_requests.with_label_values(&[reason]).inc();
            self.bodies.discard(incoming);
            let mut refusal = plain(status, words);
            if status == StatusCode::METHOD_NOT_ALLOWED {
                refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            }
            refusal
        })
    }
}

impl Reviews {
    pub fn new(gate: Arc<Gate>, own_objects: OwnObjects) -> Self {
        Self { gate, own_objects, bodies: Bodies::default() }
    }

    async fn review(&self, head: Parts, incoming: &mut Incoming) -> Result<Reply, Refusal> {
        let (route, timeout, arrived) = (route(&head)?, timeout(head.uri.query()), Instant::now());
        // It would keep the connection's buffer from being used again.
        drop(head);
        // A body that waited longer would be read only to find no time left for judging it.
        let body = self.bodies.read(incoming, timeout / 2).await?;
        let left = timeout.saturating_sub(arrived.elapsed());
        let answer = match route {
            Route::Guard(webhook) => self.gate.review(webhook, body, left).await?,
            Route::Own(about) => self.gate.review_own(self.own_objects.clone(), about, body, left).await?,
        };
        Ok(reply(StatusCode::OK, JSON, self.bodies.hold_answer(answer)?))
    }
}

fn route(head: &Parts) -> Result<Route, Refusal> {
    let route = match head.uri.path() {
        "/mutate" => Some(Route::Guard(Webhook::Mutate)),
        "/validate" => Some(Route::Guard(Webhook::Validate)),
        "/check" => Some(Route::Own(OwnObject::Check)),
        "/config" => Some(Route::Own(OwnObject::Config)),
        _ => None,
    };
    let media_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    match route {
        None => Err(Refusal(StatusCode::NOT_FOUND, "route", "use /mutate or /validate".into())),
        Some(_) if head.method != Method::POST => {
            Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "method", "use POST".into()))
        }
        Some(route) if media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(JSON)) => {
            Ok(route)
        }
        Some(_) => Err(Refusal(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "content-type",
            format!("Content-Type must be {JSON}"),
        )),
    }
}

/// The API server's `?timeout=`, which it rounds up to whole seconds.
fn timeout(query: Option<&str>) -> Duration {
    let timeout =
        query.into_iter().flat_map(|query| query.split('&')).find_map(|pair| pair.strip_prefix("timeout="));
    timeout.and_then(|text| humantime::parse_duration(text).ok()).unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT)
}

impl From<Unanswered> for Refusal {
    fn from(error: Unanswered) -> Self {
        match error {
            Unanswered::Busy => Self(StatusCode::TOO_MANY_REQUESTS, "overloaded", error.to_string()),
            Unanswered::Malformed(_) | Unanswered::NotText => {
                Self(StatusCode::BAD_REQUEST, "malformed", error.to_string())
            }
            Unanswered::Internal => Self(StatusCode::INTERNAL_SERVER_ERROR, "internal", error.to_string()),
        }
    }
}

impl From<BodyError> for Refusal {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::TooLarge => Self(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too-large",
                format!("the body is larger than the limit of {} MiB", MAX_BODY / MIB),
            ),
            BodyError::OverBudget => Self(
                StatusCode::TOO_MANY_REQUESTS,
                "overloaded",
                "too many large reviews are in flight".into(),
            ),
            BodyError::TooSlow => Self(
                StatusCode::REQUEST_TIMEOUT,
                "too-slow",
                format!("the body did not arrive within {BODY_TIMEOUT:?}"),
            ),
            BodyError::Broken => Self(StatusCode::BAD_REQUEST, "malformed", "the body broke off".into()),
        }
    }
}
