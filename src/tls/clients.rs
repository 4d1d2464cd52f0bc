//! Which clients may connect: all, or only those with a certificate from a CA that can change at any time.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::sync::watch;

use super::ServingCertificate;
use crate::MIB;
use crate::file::read_text;
use crate::telemetry::Outage;

pub const HTTP2: &[u8] = b"h2";

/// The settings for a TLS handshake. Each has a session cache of its own, so no session outlives its CA.
#[derive(Clone)]
pub struct TlsConfig {
    pub with_http2: Arc<ServerConfig>,
    pub without_http2: Arc<ServerConfig>,
    verifier: Arc<dyn ClientCertVerifier>,
}

pub struct ClientCa {
    file: PathBuf,
    /// What the file held when it was last sound.
    loaded: String,
    certificate: Arc<ServingCertificate>,
    tls_config: watch::Sender<TlsConfig>,
}

impl TlsConfig {
    pub fn for_any_client(certificate: Arc<ServingCertificate>) -> anyhow::Result<watch::Receiver<Self>> {
        Ok(watch::channel(Self::new(certificate, WebPkiClientVerifier::no_client_auth())?).1)
    }

    fn new(
        certificate: Arc<ServingCertificate>,
        verifier: Arc<dyn ClientCertVerifier>,
    ) -> anyhow::Result<Self> {
        let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier.clone())
            .with_cert_resolver(certificate);
        config.alpn_protocols = vec![b"http/1.1".into()];
        let without_http2 = Arc::new(config.clone());
        config.alpn_protocols.insert(0, HTTP2.into());
        Ok(Self { with_http2: Arc::new(config), without_http2, verifier })
    }

    fn for_clients_of(bundle: &str, certificate: Arc<ServingCertificate>) -> anyhow::Result<Self> {
        let mut roots = RootCertStore::empty();
        for (position, authority) in (1..).zip(CertificateDer::pem_slice_iter(bundle.as_bytes())) {
            let added = authority.ok().and_then(|authority| roots.add(authority).ok());
            added.with_context(|| format!("certificate {position} is cut short or damaged"))?;
        }
        ensure!(!roots.is_empty(), "no PEM certificate");
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), default_provider().into());
        Self::new(certificate, verifier.build()?)
    }

    /// Resolves when the CA has changed so that a client with this chain could no longer connect.
    pub async fn exclude(mut tls_config: watch::Receiver<Self>, chain: &[CertificateDer<'_>]) {
        while tls_config.changed().await.is_ok() {
            let verifier = tls_config.borrow_and_update().verifier.clone();
            let is_trusted = chain.split_first().is_some_and(|(leaf, intermediates)| {
                verifier.verify_client_cert(leaf, intermediates, UnixTime::now()).is_ok()
            });
            if !is_trusted {
                return;
            }
        }
        std::future::pending().await
    }
}

impl ClientCa {
    pub fn load(file: PathBuf, certificate: Arc<ServingCertificate>) -> anyhow::Result<Self> {
        let loaded = read(&file)?;
        let tls_config = watch::Sender::new(parse(&file, &loaded, &certificate)?);
        Ok(Self { file, loaded, certificate, tls_config })
    }

    pub fn tls_config(&self) -> watch::Receiver<TlsConfig> {
        self.tls_config.subscribe()
    }

    pub async fn follow(mut self) {
        let mut outage = Outage::of("reloading the client CA");
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            outage.note(self.reload());
        }
    }

    fn reload(&mut self) -> anyhow::Result<()> {
        let bundle = read(&self.file)?;
        if bundle != self.loaded {
            self.tls_config.send_replace(parse(&self.file, &bundle, &self.certificate)?);
            self.loaded = bundle;
            tracing::info!("client CA reloaded");
        }
        Ok(())
    }
}

fn read(file: &Path) -> anyhow::Result<String> {
    read_text(file, &file.to_string_lossy().into(), MIB).context("the client CA")
}

fn parse(file: &Path, bundle: &str, certificate: &Arc<ServingCertificate>) -> anyhow::Result<TlsConfig> {
    TlsConfig::for_clients_of(bundle, certificate.clone())
        .with_context(|| format!("the client CA: {}", file.display()))
}
