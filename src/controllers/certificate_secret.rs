//! The Secret in which replicas agree on one CA and leaf. Each write names the version that it
//! replaces, so of two replicas that start together one wins and the other takes its result.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;

use crate::cluster::Api;
use crate::tls::ServingCertificate;
use crate::tls::{Pems, Policy};

pub struct CertificateSecret {
    pub namespace: String,
    pub name: String,
    pub policy: Policy,
}

impl CertificateSecret {
    /// `trusted` is the bundle that the API server is known to have.
    pub async fn keep(
        &self,
        api: &Api,
        certificate: &ServingCertificate,
        trusted: &str,
    ) -> anyhow::Result<()> {
        let path = |name| Api::path("", "v1", &self.namespace, "secrets", name);
        for _ in 0..3 {
            let mut secret: Secret = api.find(&path(&self.name)).await?.unwrap_or_default();
            secret.metadata.name = Some(self.name.clone());
            let data = secret.data.get_or_insert_default();
            let stored = read(data);
            // A wiped Secret gets back what we serve, so that nothing has to be trusted anew.
            let held =
                certificate.pems().filter(|_| stored == Pems::default()).unwrap_or_else(|| stored.clone());
            let pems = self.policy.renew(&held, trusted, Timestamp::now())?;
            if pems != stored {
                data.extend(
                    fields(&mut pems.clone())
                        .map(|(key, text)| (key.into(), ByteString(std::mem::take(text).into()))),
                );
                if !api
                    .save(&path(""), &secret.metadata, &secret)
                    .await
                    .with_context(|| format!("Secret {}", self.name))?
                {
                    continue;
                }
            }
            return certificate.install(pems);
        }
        bail!("Secret {} keeps changing", self.name)
    }
}

fn fields(pems: &mut Pems) -> [(&'static str, &mut String); 4] {
    [
        ("ca.crt", &mut pems.authorities),
        ("ca.key", &mut pems.authority_key),
        ("tls.crt", &mut pems.certificate),
        ("tls.key", &mut pems.key),
    ]
}

fn read(data: &BTreeMap<String, ByteString>) -> Pems {
    let mut pems = Pems::default();
    for (key, text) in fields(&mut pems) {
        *text = data.get(key).map(|bytes| String::from_utf8_lossy(&bytes.0).into()).unwrap_or_default();
    }
    pems
}
