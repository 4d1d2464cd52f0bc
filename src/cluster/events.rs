//! Kubernetes Events, sent from a task of their own and at a bounded rate. kube's `Recorder`
//! does not fit: it needs the right to patch Events, and names them after objects, which RBAC names break.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1 as events;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use tokio::sync::mpsc;

use super::Api;
use crate::bucket::Bucket;
use crate::kubernetes::{ObjectName, join_api_version};
use crate::telemetry::{Metrics, Outage};
use crate::text::shorten;

const QUEUE: usize = 128;
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(1);
/// How long the same Event is not sent again.
const REPEAT_AFTER: Duration = Duration::from_secs(60);
/// The API server refuses a longer note.
const MAX_NOTE: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Event {
    pub regarding: Regarding,
    pub reason: &'static str,
    pub action: &'static str,
    pub note: String,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Regarding {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Regarding {
    pub fn new(object: &ObjectName, uid: &str) -> Self {
        let ObjectName { group, version, kind, namespace, name } = object.clone();
        let (api_version, namespace) = (join_api_version(&group, &version), namespace.unwrap_or_default());
        Self { api_version, kind, namespace, name, uid: uid.into() }
    }
}

#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<Event>,
    metrics: Arc<Metrics>,
}

impl Events {
    /// The second value does the sending, and must be spawned.
    pub fn new(api: Api, instance: String, metrics: Arc<Metrics>) -> (Self, impl Future<Output = ()>) {
        let (queue, queued) = mpsc::channel(QUEUE);
        (Self { queue, metrics: metrics.clone() }, deliver(api, instance, queued, metrics))
    }

    /// Never waits.
    pub fn send(&self, event: Event) {
        if self.queue.try_send(event).is_err() {
            self.metrics.events_dropped.inc();
        }
    }
}

async fn deliver(api: Api, instance: String, mut queued: mpsc::Receiver<Event>, metrics: Arc<Metrics>) {
    let (mut allowance, mut outage) = (Bucket::new(BURST, REFILL), Outage::of("sending an Event"));
    let mut recent: HashMap<Event, Instant> = HashMap::new();
    while let Some(event) = queued.recv().await {
        let now = Instant::now();
        recent.retain(|_, sent| now - *sent < REPEAT_AFTER);
        if recent.contains_key(&event) || !allowance.take(now) {
            metrics.events_dropped.inc();
            continue;
        }
        let object = event.to_object(&instance);
        // Events about cluster-scoped objects live in `default`.
        let namespace =
            Some(event.regarding.namespace.as_str()).filter(|name| !name.is_empty()).unwrap_or("default");
        let sent = api.create(&Api::path("events.k8s.io", "v1", namespace, "events", ""), &object).await;
        if outage.note(sent.map_err(Into::into)).is_none() {
            metrics.events_dropped.inc();
        }
        recent.insert(event, now);
    }
}

impl Event {
    fn to_object(&self, instance: &str) -> events::Event {
        let Regarding { api_version, kind, namespace, name, uid } = self.regarding.clone();
        let [api_version, kind, namespace, name, uid] = [api_version, kind, namespace, name, uid].map(Some);
        events::Event {
            metadata: ObjectMeta { generate_name: Some("driftgate-".into()), ..ObjectMeta::default() },
            type_: Some("Warning".into()),
            event_time: Some(MicroTime(jiff::Timestamp::now())),
            reporting_controller: Some("driftgate.dev/driftgate".into()),
            reporting_instance: Some(instance.into()),
            regarding: Some(ObjectReference {
                api_version,
                kind,
                namespace,
                name,
                uid,
                ..ObjectReference::default()
            }),
            reason: Some(self.reason.into()),
            action: Some(self.action.into()),
            note: Some(shorten(self.note.clone(), MAX_NOTE)),
            ..events::Event::default()
        }
    }
}
