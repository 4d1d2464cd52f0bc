//! Accepts connections within limits, from the clients that may connect.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Context;
use rustls::server::Acceptor;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;
use tracing::{error, warn};

use super::connection::{BUFFER_SIZE, Connection, MAX_STREAMS};
use super::connection_limit::{ConnectionLimit, ConnectionPermit};
use super::heartbeat::{self, Heartbeat};
use super::{Handler, Phase};
use crate::bucket::Bucket;
use crate::os;
use crate::telemetry::Metrics;
use crate::tls::{HTTP2, TlsConfig};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// A client that finds it full tries again only after a second.
const BACKLOG: u32 = 2048;
/// For both listeners' connections, with plenty left for git and the API client.
const OPEN_FILES: u64 = 8192;

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    pub heartbeat: Heartbeat,
}

/// What the connections of one listener share.
struct Shared<H> {
    handler: Arc<H>,
    limit: Arc<ConnectionLimit>,
    tls: Option<watch::Receiver<TlsConfig>>,
    phase: watch::Receiver<Phase>,
    metrics: Arc<Metrics>,
    signing: tokio::sync::Mutex<()>,
    /// Anyone can be refused over and over, so only a few are logged.
    log_allowance: Mutex<Bucket>,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        let socket = listen().with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self { address: socket.local_addr()?, socket, heartbeat: Heartbeat::new() })
    }

    /// Like `serve`, with no TLS and on a thread that no amount of reviews can keep busy.
    pub async fn serve_apart(
        self,
        handler: impl Handler,
        phase: watch::Receiver<Phase>,
        metrics: Arc<Metrics>,
    ) {
        let serve = move || {
            let Self { socket, address, heartbeat } = self;
            let socket = socket.into_std()?;
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let listener = Self { socket: TcpListener::from_std(socket)?, address, heartbeat };
                listener.serve(handler, None, phase, metrics).await;
                std::io::Result::Ok(())
            })
        };
        if let Err(error) = tokio::task::spawn_blocking(serve).await.map_err(Into::into).flatten() {
            error!(%error, "a listener has failed");
        }
    }

    /// Returns once the phase is `Closing` and every request in flight has been answered.
    pub async fn serve<H: Handler>(
        self,
        handler: H,
        tls: Option<watch::Receiver<TlsConfig>>,
        mut phase: watch::Receiver<Phase>,
        metrics: Arc<Metrics>,
    ) {
        let shared = Arc::new(Shared {
            handler: Arc::new(handler),
            limit: ConnectionLimit::new(H::MAX_CONNECTIONS),
            tls,
            phase: phase.clone(),
            metrics,
            signing: Default::default(),
            log_allowance: Mutex::new(Bucket::new(5, Duration::from_secs(60))),
        });
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                () = tokio::time::sleep(heartbeat::INTERVAL) => {
                    self.heartbeat.beat();
                    continue;
                }
                _ = phase.wait_for(|phase| *phase == Phase::Closing) => break,
            };
            let Ok((stream, client)) = accepted else {
                // Most likely out of file descriptors, which spinning would not mend.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            self.heartbeat.beat();
            let Some(permit) = shared.limit.enter().await.map(Arc::new) else {
                shared.count_refusal("connections");
                continue;
            };
            let _ = stream.set_nodelay(true);
            let shared = shared.clone();
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    () = permit.evicted() => shared.count_refusal("connections"),
                    () = shared.converse(stream, client, &permit) => {}
                }
            });
        }
        drop(self.socket);
        shared.limit.all_free().await;
    }
}

impl<H: Handler> Shared<H> {
    async fn converse(&self, stream: TcpStream, client: SocketAddr, permit: &Arc<ConnectionPermit>) {
        let connection = Connection::new(self.handler.clone(), self.phase.clone(), permit);
        let Some(mut tls_config) = self.tls.clone() else { return connection.serve_http1(stream).await };
        let current = tls_config.borrow_and_update().clone();
        // Boxed, so that its state is freed when it is done.
        let handshake = Box::pin(self.shake_hands(stream, current));
        let (stream, _stream_permits) = match tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await {
            Ok(Ok(accepted)) => accepted,
            Ok(Err(error)) if is_about_the_certificate(&error) => return self.refuse_client(client, &error),
            _ => return self.count_refusal("handshake"),
        };
        let (_, session) = stream.get_ref();
        let chain = session.peer_certificates().unwrap_or_default().to_vec();
        let is_http2 = session.alpn_protocol() == Some(HTTP2);
        let serve = async {
            if is_http2 { connection.serve_http2(stream).await } else { connection.serve_http1(stream).await }
        };
        tokio::select! {
            biased;
            () = TlsConfig::exclude(tls_config, &chain) => self.refuse_client(client, &"its CA is no longer trusted"),
            () = serve => {}
        }
    }

    /// A stream can hold as much memory as a whole HTTP/1.1 connection, so HTTP/2 is offered only
    /// while the connection limit has permits to spare.
    async fn shake_hands(
        &self,
        stream: TcpStream,
        tls_config: TlsConfig,
    ) -> std::io::Result<(TlsStream<TcpStream>, Option<OwnedSemaphorePermit>)> {
        let start = LazyConfigAcceptor::new(Acceptor::default(), stream).await?;
        let wants_http2 =
            start.client_hello().alpn().is_some_and(|mut names| names.any(|name| name == HTTP2));
        let stream_permits = wants_http2.then(|| self.limit.take_spare(MAX_STREAMS - 1)).flatten();
        let config = if stream_permits.is_some() { tls_config.with_http2 } else { tls_config.without_http2 };
        let rest = {
            // Signing takes longer than a review. One at a time, with reviews in between, a thousand
            // new connections delay no open one.
            let _permit = self.signing.lock().await;
            tokio::task::yield_now().await;
            start.into_stream_with(config, |tls| tls.set_buffer_limit(Some(BUFFER_SIZE)))
        };
        Ok((rest.await?, stream_permits))
    }

    fn refuse_client(&self, client: SocketAddr, error: &dyn std::fmt::Display) {
        if self.log_allowance.lock().is_ok_and(|mut allowance| allowance.take(Instant::now())) {
            warn!(%client, %error, "refused a client without a certificate from the client CA");
        }
        self.count_refusal("client-certificate");
    }

    fn count_refusal(&self, reason: &str) {
        self.metrics.refused_requests.with_label_values(&[reason]).inc();
    }
}

fn is_about_the_certificate(error: &std::io::Error) -> bool {
    matches!(
        error.get_ref().and_then(|cause| cause.downcast_ref()),
        Some(rustls::Error::NoCertificatesPresented | rustls::Error::InvalidCertificate(_))
    )
}

/// Some container runtimes start with 1,024, which reviews alone could use up and leave none for probes.
pub fn allow_enough_open_files() {
    let maximum = os::allow_open_files(OPEN_FILES);
    if maximum < OPEN_FILES {
        warn!(
            maximum,
            "fewer than {OPEN_FILES} files may be open, so many connections could starve the probes"
        );
    }
}
