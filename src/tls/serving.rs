//! The certificate that we serve. It can be replaced at any time, and a bad one is never taken.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use arc_swap::ArcSwapOption;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::MIB;
use crate::file::read_text;
use crate::telemetry::{Metrics, Outage};
use crate::tls::{Certificate, Pems};

pub struct ServingCertificate {
    current: ArcSwapOption<(Pems, Arc<CertifiedKey>)>,
    metrics: Arc<Metrics>,
}

pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub authority: Option<PathBuf>,
}

impl ServingCertificate {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { current: ArcSwapOption::empty(), metrics }
    }

    pub fn is_loaded(&self) -> bool {
        self.current.load().is_some()
    }

    pub fn pems(&self) -> Option<Pems> {
        self.current.load().as_ref().map(|current| current.0.clone())
    }

    pub fn install(&self, pems: Pems) -> anyhow::Result<()> {
        if self.pems().as_ref() == Some(&pems) {
            return Ok(());
        }
        let chain =
            CertificateDer::pem_slice_iter(pems.certificate.as_bytes()).collect::<Result<Vec<_>, _>>();
        let leaf = Certificate::all_in(&pems.certificate).into_iter().next().context("no PEM certificate")?;
        let key = PrivateKeyDer::from_pem_slice(pems.key.as_bytes()).ok().context("no PEM private key")?;
        let certified = CertifiedKey::from_der(chain?, key, &default_provider())
            .context("the key does not fit the certificate")?;
        let authority =
            Certificate::all_in(&pems.authorities).iter().map(|certificate| certificate.not_after).max();
        ensure!(authority.is_some() || pems.authorities.trim().is_empty(), "no PEM certificate for the CA");
        for (name, expiry) in [("leaf", Some(leaf.not_after)), ("ca", authority)] {
            expiry.into_iter().for_each(|expiry| {
                self.metrics.certificate_expiry.with_label_values(&[name]).set(expiry.as_second())
            });
        }
        self.current.store(Some(Arc::new((pems, Arc::new(certified)))));
        tracing::info!(expires = %leaf.not_after, "certificate loaded");
        Ok(())
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current.load().as_ref().map(|current| current.1.clone())
    }
}

impl fmt::Debug for ServingCertificate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("ServingCertificate")
    }
}

impl TlsFiles {
    pub fn load(&self, serving: &ServingCertificate) -> anyhow::Result<()> {
        let read = |path: &Path| read_text(path, &path.to_string_lossy().into(), MIB);
        let authorities = self.authority.as_deref().map(read).transpose()?.unwrap_or_default();
        let pems = Pems {
            certificate: read(&self.certificate)?,
            key: read(&self.key)?,
            authorities,
            ..Pems::default()
        };
        serving
            .install(pems)
            .with_context(|| format!("{} and {}", self.certificate.display(), self.key.display()))
    }

    pub async fn follow(self, serving: Arc<ServingCertificate>) {
        let mut outage = Outage::of("reloading the certificate");
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            outage.note(self.load(&serving));
        }
    }
}
