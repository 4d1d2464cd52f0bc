//! Starts the controllers.

use std::time::Duration;

use anyhow::Context;

use super::{Shared, Tasks};
use crate::cluster::{Api, Events, Lease, Regarding};
use crate::controllers::{
    Alarm, BackgroundScan, CatalogController, CertificateSecret, Check, ConfigMapController, OwnerController,
    Registration, ReleaseController, WebhookNames, find_local_destinations,
};
use crate::tls::Policy;

pub struct ClusterSettings {
    pub namespace: Option<String>,
    /// Its name, and that of the Service which the certificate is for.
    pub certificate_secret: Option<(String, String)>,
    pub certificate_lifetime: Duration,
    pub webhooks: WebhookNames,
    pub config_map: Option<String>,
    pub lease: Option<String>,
}

pub struct Joined {
    pub api: Api,
    pub events: Events,
    pub lease: Option<Lease>,
}

pub async fn join(settings: ClusterSettings, shared: &Shared, tasks: &mut Tasks) -> anyhow::Result<Joined> {
    let Shared { store, owners, metrics, certificate, config_file } = shared;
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
        "watching Helm releases",
        ReleaseController::new(api.clone(), store.clone(), owners.clone()).run(),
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
    let config_map = settings.config_map.zip(config_file.clone()).map(|(name, file)| ConfigMapController {
        api: api.clone(),
        namespace: namespace.clone(),
        name,
        file,
    });
    if let Some(config_map) = config_map.clone() {
        tasks.spawn("watching the config", config_map.run());
    }

    let alarm = || Alarm::new(events.clone(), own_pod(&namespace, &instance));
    let check = Check::new(api.clone(), namespace.clone(), &settings.webhooks);
    if let Some(check) = check.clone() {
        store.set_needs_every_source(true);
        tasks.spawn("checking", check.monitor(store.clone(), owners.clone(), metrics.clone(), alarm()));
    }
    let registration = Registration::new(api.clone(), settings.webhooks, check, config_map, alarm());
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

fn own_pod(namespace: &str, name: &str) -> Regarding {
    Regarding {
        api_version: "v1".into(),
        kind: "Pod".into(),
        namespace: namespace.into(),
        name: name.into(),
        // `kubectl describe` finds an object's Events by it.
        uid: std::env::var("POD_UID").unwrap_or_default(),
    }
}
