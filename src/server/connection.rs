//! Speaks HTTP/1.1 or HTTP/2 on one connection, and winds it down without losing a request.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::connection_limit::ConnectionPermit;
use super::{Handler, Phase, Reply};

/// One TLS record. It is also the limit for a request's headers.
pub const BUFFER_SIZE: usize = 16 * 1024;
/// A client with more to send opens another connection, which may lead to another replica.
pub const MAX_STREAMS: u32 = 32;
const STREAM_WINDOW: u32 = 64 * 1024;
/// An HTTP/2 client sends everything down one connection, and would never find a new replica.
const MAX_HTTP2_AGE: Duration = Duration::from_secs(30);
/// Longer than the API server's own 90 s, so that we never close a connection as it sends on it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Connection<H> {
    handler: Arc<H>,
    phase: watch::Receiver<Phase>,
    /// Weak, as the task of an HTTP/2 stream can outlast the connection.
    permit: Weak<ConnectionPermit>,
    opened: Instant,
    /// When a request last began or was answered, in seconds since `opened`.
    last_active: AtomicU64,
    answered_while_draining: Notify,
}

impl<H: Handler> Connection<H> {
    pub fn new(handler: Arc<H>, phase: watch::Receiver<Phase>, permit: &Arc<ConnectionPermit>) -> Arc<Self> {
        Arc::new(Self {
            handler,
            phase,
            permit: Arc::downgrade(permit),
            opened: Instant::now(),
            last_active: AtomicU64::new(0),
            answered_while_draining: Notify::new(),
        })
    }

    pub async fn serve_http1(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(|request| async move {
            let mut reply = self.answer(request).await;
            // Sends the API server, which keeps connections open, to another replica.
            if self.is_draining() {
                reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(reply)
        });
        let mut http = http1::Builder::new();
        // Without `writev`, hyper may copy an answer into a buffer that then stays that large.
        http.writev(true)
            .header_read_timeout(None)
            .max_header_size(BUFFER_SIZE)
            .max_buf_size(BUFFER_SIZE)
            .auto_date_header(false);
        let connection = http.serve_connection(TokioIo::new(stream), service);
        self.drive(connection, std::future::pending(), http1::Connection::graceful_shutdown).await;
    }

    pub async fn serve_http2(self: &Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let this = self.clone();
        let service = service_fn(move |request| {
            let this = this.clone();
            async move {
                let reply = this.answer(request).await;
                // Not sooner, or a client that is still sent here would be turned away for ever.
                if this.is_draining() {
                    this.answered_while_draining.notify_one();
                }
                Ok::<_, Infallible>(reply)
            }
        });
        let mut http = http2::Builder::new(TokioExecutor::new());
        // Every stream can fill its window, so one that waits for its turn holds up no other.
        http.max_concurrent_streams(MAX_STREAMS)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS)
            .max_header_list_size(BUFFER_SIZE as u32)
            .max_send_buf_size(BUFFER_SIZE)
            .auto_date_header(false);
        let should_move = async {
            let _ = tokio::time::timeout(MAX_HTTP2_AGE, self.answered_while_draining.notified()).await;
        };
        let connection = http.serve_connection(TokioIo::new(stream), service);
        self.drive(connection, should_move, http2::Connection::graceful_shutdown).await;
    }

    async fn drive<C: Future>(
        &self,
        connection: C,
        should_move: impl Future<Output = ()>,
        wind_down: impl FnOnce(Pin<&mut C>),
    ) {
        let (mut connection, mut phase) = (pin!(connection), self.phase.clone());
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            () = self.idle() => return,
            () = should_move => {}
            _ = phase.wait_for(|phase| *phase == Phase::Closing) => {}
        }
        wind_down(connection.as_mut());
        tokio::select! {
            _ = connection => {}
            () = self.idle() => {}
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Reply {
        if H::KEEPS_CLIENTS
            && let Some(permit) = self.permit.upgrade()
        {
            permit.keep();
        }
        let note_activity = || self.last_active.store(self.opened.elapsed().as_secs(), Ordering::Relaxed);
        note_activity();
        let reply = self.handler.handle(request).await;
        note_activity();
        reply
    }

    /// Also ends a client that never finishes its headers, or never reads its answer.
    async fn idle(&self) {
        let deadline =
            || self.opened + Duration::from_secs(self.last_active.load(Ordering::Relaxed)) + IDLE_TIMEOUT;
        while Instant::now() < deadline() {
            tokio::time::sleep_until(deadline()).await;
        }
    }

    fn is_draining(&self) -> bool {
        *self.phase.borrow() != Phase::Serving
    }
}
