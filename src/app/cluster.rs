//! Starts the controllers.

use std::time::Duration;

use anyhow::Context;

use super::{Shared, Tasks};
use crate::cluster::{Api, Events, Lease};
use crate::controllers::{
    BackgroundScan, CatalogController, CertificateSecret, OwnerController, Registration,
    find_local_destinations,
};
use crate::tls::Policy;

pub struct ClusterSettings {
    pub namespace: Option<String>,
    /// Its name, and that of the Service which the certificate is for.
    pub certificate_secret: Option<(String, String)>,
    pub certificate_lifetime: Duration,
    pub mutating_webhook: Option<String>,
    pub validating_webhook: Option<String>,
    pub lease: Option<String>,
}

pub struct Joined {
    pub api: Api,
    pub events: Events,
    pub lease: Option<Lease>,
}

pub async fn join(settings: ClusterSettings, shared: &Shared, tasks: &mut Tasks) -> anyhow::Result<Joined> {
    let Shared { store, owners, metrics, certificate } = shared;
    let api = Api::connect(None).await.context("no cluster to join (--no-cluster runs without one)")?;
    let namespace = settings.namespace.unwrap_or_else(|| api.default_namespace().into());
    let instance = std::env::var("POD_NAME").unwrap_or_else(|_| format!("driftgate-{}", std::process::id()));

    let (events, delivery) = Events::new(api.clone(), instance.clone(), metrics.clone());
    tasks.spawn("sending Events", delivery);
    let catalog = CatalogController::new(api.clone(), store.clone());
    tasks.spawn("discovery", catalog.clone().run());

    tasks.spawn(
        "watching owners",
        OwnerController { api: api.clone(), store: store.clone(), owners: owners.clone() }.run(),
    );

    tasks.spawn(
        "finding this cluster's names",
        find_local_destinations(api.clone(), store.clone(), owners.clone()),
    );

    let secret = settings.certificate_secret.map(|(name, service)| CertificateSecret {
        policy: Policy {
            names: vec![format!("{service}.{namespace}.svc")],
            lifetime: settings.certificate_lifetime,
        },
        namespace: namespace.clone(),
        name,
    });
    let registration = Registration::new(api.clone(), settings.mutating_webhook, settings.validating_webhook);
    tasks.spawn(
        "registration",
        registration.maintain(secret, certificate.clone(), store.clone(), owners.clone(), metrics.clone()),
    );

    let lease = settings.lease.map(|name| Lease { api: api.clone(), namespace, name, holder: instance });
    let scan = BackgroundScan {
        api: api.clone(),
        catalog,
        owners: owners.clone(),
        store: store.clone(),
        metrics: metrics.clone(),
        events: events.clone(),
        report_name: lease.as_ref().map_or("driftgate", |lease| &lease.name).into(),
    };
    tasks.spawn("scanning", scan.run(lease.clone()));
    Ok(Joined { api, events, lease })
}
