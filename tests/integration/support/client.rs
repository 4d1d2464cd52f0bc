//! Clients that choose their certificate and their version of HTTP.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::{http1, http2};
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::{Project, Server, crypto};

pub const HTTP1: &str = "http/1.1";
pub const HTTP2: &str = "h2";

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A CA, and a client that it has issued, as PEM.
pub struct Identity {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl Identity {
    /// All have the same names, so that only the signature tells them apart.
    pub fn generate() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "clients");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::default().signed_by(&key, &authority).unwrap().pem();
        Self { authority: authority.pem(), certificate, key: key.serialize_pem() }
    }
}

/// Opens connections to one server, and resumes its TLS sessions.
#[derive(Clone)]
pub struct Dialer {
    address: SocketAddr,
    config: Arc<ClientConfig>,
}

pub struct Connection {
    pub sender: Sender,
    /// Ends when the connection does.
    pub task: JoinHandle<hyper::Result<()>>,
}

pub enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

impl Dialer {
    pub fn new(project: &Project, server: &Server, protocols: &[&str], identity: Option<&Identity>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(project.path("tls/ca.crt")).unwrap()).unwrap();
        let builder = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
        let builder = builder.unwrap().with_root_certificates(roots);
        let mut config = match identity {
            None => builder.with_no_client_auth(),
            Some(Identity { certificate, key, .. }) => {
                let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
                builder
                    .with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap())
                    .unwrap()
            }
        };
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().into()).collect();
        Self { address: server.address, config: config.into() }
    }

    pub async fn shake_hands(&self) -> std::io::Result<TlsStream<tokio::net::TcpStream>> {
        let socket = tokio::net::TcpSocket::new_v4()?;
        // Left to grow, the buffers of a flood would take all the memory that the kernel has for TCP.
        socket.set_send_buffer_size(64 << 10)?;
        let socket = socket.connect(self.address).await?;
        socket.set_nodelay(true)?;
        TlsConnector::from(self.config.clone()).connect(self.address.ip().into(), socket).await
    }

    pub async fn dial(&self) -> Result<Connection, Failure> {
        let stream = self.shake_hands().await?;
        if stream.get_ref().1.alpn_protocol() == Some(HTTP2.as_bytes()) {
            let mut http = http2::Builder::new(TokioExecutor::new());
            // Assumes nothing until the server has named its limit.
            let (sender, driver) = http.initial_max_send_streams(1).handshake(TokioIo::new(stream)).await?;
            return Ok(Connection { sender: Sender::Http2(sender), task: tokio::spawn(driver) });
        }
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        Ok(Connection { sender: Sender::Http1(sender), task: tokio::spawn(driver) })
    }

    /// For what no HTTP client would send.
    pub fn dial_raw(&self) -> impl Read + Write + use<> {
        let session = ClientConnection::new(self.config.clone(), self.address.ip().into()).unwrap();
        let socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        StreamOwned::new(session, socket)
    }
}

impl Sender {
    /// Posts to `/mutate` with this timeout, in seconds.
    pub async fn post(&mut self, body: Bytes, timeout: u32) -> Result<(StatusCode, String), Failure> {
        let request = Request::post(format!("https://localhost/mutate?timeout={timeout}s"));
        let request = request.header("Content-Type", "application/json").body(Full::new(body))?;
        let response = match self {
            Self::Http1(sender) => {
                sender.ready().await?;
                sender.send_request(request).await?
            }
            Self::Http2(sender) => sender.send_request(request).await?,
        };
        Ok((response.status(), String::from_utf8(response.collect().await?.to_bytes().into())?))
    }

    /// Whether a review gets this far, and is rejected.
    pub async fn is_rejected(&mut self, review: &serde_json::Value) -> bool {
        self.post(review.to_string().into(), 30)
            .await
            .is_ok_and(|(_, text)| text.contains(r#""allowed":false"#))
    }

    /// Another sender on the same connection, if that speaks HTTP/2.
    pub fn share(&self) -> Option<Self> {
        if let Self::Http2(sender) = self { Some(Self::Http2(sender.clone())) } else { None }
    }
}
