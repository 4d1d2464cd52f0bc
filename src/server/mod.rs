//! The two listeners: HTTPS for reviews, and plain HTTP for metrics and probes.

mod body;
mod connection;
mod connection_limit;
mod heartbeat;
mod listener;
mod probes;
mod webhook;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Request, Response, StatusCode};

pub use listener::{Listener, allow_enough_open_files};
pub use probes::Probes;
pub use webhook::Reviews;

type Reply = Response<Full<Bytes>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Serving,
    /// Unready, but still answering while the Service's endpoints catch up.
    Draining,
    Closing,
}

pub trait Handler: Send + Sync + 'static {
    /// How many requests can be under way at once.
    const MAX_CONNECTIONS: u32;
    /// Whether a connection that has sent a request is spared when the connection limit is reached.
    const KEEPS_CLIENTS: bool;

    fn handle(&self, request: Request<Incoming>) -> impl Future<Output = Reply> + Send;
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn plain(status: StatusCode, text: impl std::fmt::Display) -> Reply {
    reply(status, "text/plain; charset=utf-8", format!("{text}\n"))
}
