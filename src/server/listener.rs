//! Accepts connections within limits, and winds them down without losing a request.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsAcceptor;

use super::Reply;
use crate::telemetry::Metrics;

const MAX_CONNECTIONS: u32 = 2048;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the API server's own 90 s, so that we never close a connection as it sends on it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_HEADER_SIZE: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Serving,
    /// Unready, but still answering while the Service's endpoints catch up.
    Draining,
    Closing,
}

pub trait Handler: Send + Sync + 'static {
    fn handle(&self, request: Request<Incoming>) -> impl Future<Output = Reply> + Send;
}

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    pub async fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let socket =
            TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Returns once the phase is `Closing` and every request in flight has been answered.
    pub async fn serve(
        self,
        handler: impl Handler,
        tls: Option<TlsAcceptor>,
        mut phase: watch::Receiver<Phase>,
        metrics: Arc<Metrics>,
    ) {
        let (handler, slots) = (Arc::new(handler), Arc::new(Semaphore::new(MAX_CONNECTIONS as usize)));
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                () = closing(&mut phase) => break,
            };
            let Ok((stream, _)) = accepted else {
                // Most likely out of file descriptors, which spinning would not mend.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let Ok(slot) = slots.clone().try_acquire_owned() else {
                metrics.refused_requests.with_label_values(&["connections"]).inc();
                continue;
            };
            let _ = stream.set_nodelay(true);
            let (handler, tls, phase, metrics) =
                (handler.clone(), tls.clone(), phase.clone(), metrics.clone());
            tokio::spawn(async move {
                match tls {
                    None => converse(stream, &*handler, phase).await,
                    Some(tls) => match tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                        Ok(Ok(stream)) => converse(stream, &*handler, phase).await,
                        _ => metrics.refused_requests.with_label_values(&["handshake"]).inc(),
                    },
                }
                drop(slot);
            });
        }
        drop(self.socket);
        let _ = slots.acquire_many(MAX_CONNECTIONS).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handler: &impl Handler,
    mut phase: watch::Receiver<Phase>,
) {
    let current = &phase.clone();
    let service = service_fn(|request| async move {
        let mut reply = handler.handle(request).await;
        // Sends the API server, which keeps connections open, to another replica.
        if *current.borrow() != Phase::Serving {
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(reply)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_header_size(MAX_HEADER_SIZE)
        .max_buf_size(MAX_HEADER_SIZE)
        .auto_date_header(false);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = closing(&mut phase) => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

async fn closing(phase: &mut watch::Receiver<Phase>) {
    let _ = phase.wait_for(|phase| *phase == Phase::Closing).await;
}
