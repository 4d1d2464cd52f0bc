//! Keeps `rules`, `matchConditions` and `caBundle` of our webhook configurations up to date. Helm
//! owns the objects and all their other fields.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MatchCondition, RuleWithOperations};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::CertificateSecret;
use super::match_conditions::{self, DECLARED};
use super::webhook_rules::{self, Purpose, RuleEntry};
use crate::cluster::{Api, ApiError, OwnerCache};
use crate::declared::Snapshot;
use crate::sync::{State, Store};
use crate::telemetry::{Metrics, Outage};
use crate::tls::Certificate;
use crate::tls::ServingCertificate;

const GROUP: &str = "admissionregistration.k8s.io";
const UPKEEP_WEBHOOK: &str = "tidy.driftgate.dev";
const POLL: Duration = Duration::from_secs(3);
/// Another replica may have seen a new kind this much sooner than we.
const CATALOG_LAG: Duration = Duration::from_secs(30);
/// Another replica may serve a certificate that we have not loaded yet, or no longer hold.
const KEEP_OTHER_AUTHORITIES: Duration = Duration::from_secs(600);

pub struct Registration {
    api: Api,
    /// Each configuration's kind and name, and what its webhook is for.
    configurations: Vec<(&'static str, String, Purpose)>,
    /// The name that the validating configuration shares with the chart's other objects.
    release: Option<String>,
    /// Since when we have seen things registered that we would not register.
    surplus_entries: BTreeMap<(Purpose, RuleEntry), Instant>,
    surplus_authorities: BTreeMap<String, Instant>,
}

#[derive(Deserialize)]
struct Configuration {
    metadata: ObjectMeta,
    #[serde(default)]
    webhooks: Vec<Webhook>,
}

/// Only the fields that are ours.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    name: String,
    #[serde(default)]
    rules: Vec<RuleWithOperations>,
    #[serde(default)]
    match_conditions: Vec<MatchCondition>,
    #[serde(skip_serializing_if = "ClientConfig::is_empty")]
    client_config: ClientConfig,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientConfig {
    ca_bundle: ByteString,
}

impl ClientConfig {
    fn is_empty(&self) -> bool {
        self.ca_bundle.0.is_empty()
    }
}

impl Registration {
    pub fn new(api: Api, mutating: Option<String>, validating: Option<String>) -> Self {
        let release = validating.clone();
        let validating_purpose = if mutating.is_some() { Purpose::Deletes } else { Purpose::Everything };
        let mutating = mutating.map(|name| ("MutatingWebhookConfiguration", name, Purpose::Writes));
        let validating = validating.map(|name| ("ValidatingWebhookConfiguration", name, validating_purpose));
        let configurations = mutating.into_iter().chain(validating).collect();
        Self {
            api,
            configurations,
            release,
            surplus_entries: BTreeMap::new(),
            surplus_authorities: BTreeMap::new(),
        }
    }

    /// The Secret is kept in the same loop, as a CA must be published before a leaf relies on it.
    pub async fn maintain(
        mut self,
        secret: Option<CertificateSecret>,
        certificate: Arc<ServingCertificate>,
        store: Arc<Store>,
        owners: Arc<OwnerCache>,
        metrics: Arc<Metrics>,
    ) {
        let (mut renewing, mut registering) =
            (Outage::of("keeping the certificate Secret"), Outage::of("registration"));
        let pause = secret.as_ref().map_or(POLL, |secret| POLL.min(secret.policy.lifetime / 24));
        let (mut changes, mut published) = (store.changes(), String::new());
        loop {
            if let Some(secret) = &secret {
                renewing.note(secret.keep(&self.api, &certificate, &published).await);
            }
            // Rules would send requests to a Service that has no ready endpoint.
            if let Some(pems) = certificate
                .pems()
                .filter(|_| store.is_ready() && owners.is_ready() && store.load().snapshot.catalog.is_some())
            {
                let registered =
                    registering.note(self.register(&store.load(), &pems.authorities).await).is_some();
                metrics.registration_up.with_label_values(Metrics::NO_LABELS).set(registered.into());
                published = if registered { pems.authorities } else { String::new() };
            }
            let pause = if owners.is_ready() { pause } else { pause / 10 };
            let _ = tokio::time::timeout(pause, changes.changed()).await;
        }
    }

    async fn register(&mut self, state: &State, authorities: &str) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for (kind, name, purpose) in self.configurations.clone() {
            let mut result = self.update(kind, &name, purpose, state, authorities).await;
            if result.as_ref().is_err_and(|error| error.code == Some(409)) {
                result = self.update(kind, &name, purpose, state, authorities).await;
            }
            outcome = outcome.and(result.with_context(|| format!("{kind} {name}")));
        }
        outcome
    }

    async fn update(
        &mut self,
        kind: &str,
        name: &str,
        purpose: Purpose,
        state: &State,
        authorities: &str,
    ) -> Result<(), ApiError> {
        let path = Api::path(GROUP, "v1", "", &crate::kubernetes::guess_plural(kind), name);
        let current: Configuration = self.api.get(&path).await?;
        let wanted: Vec<_> = (current.webhooks.iter())
            .map(|webhook| {
                let purpose =
                    if webhook.name == UPKEEP_WEBHOOK { Purpose::AnnotationUpkeep } else { purpose };
                let entries = self.entries(purpose, &webhook.rules, state);
                Webhook {
                    name: webhook.name.clone(),
                    rules: webhook_rules::rules(&entries),
                    match_conditions: match_conditions::conditions(
                        &state.snapshot.config,
                        self.release.as_deref(),
                        purpose,
                        &entries,
                    ),
                    client_config: ClientConfig {
                        ca_bundle: self.bundle(authorities, &webhook.client_config.ca_bundle),
                    },
                }
            })
            .collect();
        let is_current = |(wanted, current): (&Webhook, &Webhook)| {
            // An apply leaves conditions that others have added, so those must not call for another.
            wanted.rules == current.rules
                && wanted
                    .match_conditions
                    .iter()
                    .all(|condition| current.match_conditions.contains(condition))
                && current.match_conditions.iter().all(|condition| {
                    condition.name != DECLARED || wanted.match_conditions.contains(condition)
                })
                && (wanted.client_config.is_empty() || wanted.client_config == current.client_config)
        };
        if !wanted.iter().zip(&current.webhooks).all(is_current) {
            let metadata = json!({"name": name, "resourceVersion": current.metadata.resource_version});
            let object = json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": metadata, "webhooks": wanted});
            self.api.apply(&path, &object).await?;
            tracing::info!(kind, name, "registration updated");
        }
        Ok(())
    }

    /// Rules grow at once. One goes only after every source has been read whole since we first saw
    /// it to spare, so neither a failing source nor a replica that lags behind makes them shrink.
    fn entries(
        &mut self,
        purpose: Purpose,
        registered: &[RuleWithOperations],
        state: &State,
    ) -> BTreeSet<RuleEntry> {
        let mut entries = webhook_rules::wanted(&state.snapshot, purpose);
        let surplus: BTreeSet<_> =
            webhook_rules::entries_in(registered).difference(&entries).cloned().collect();
        self.surplus_entries.retain(|(of, entry), _| *of != purpose || surplus.contains(entry));
        let catalog_read =
            (!state.snapshot.config.appliers.is_empty()).then(|| Instant::now().checked_sub(CATALOG_LAG));
        let all_read_since = state
            .snapshot
            .sources
            .iter()
            .map(|source| state.read_whole_at(source))
            .chain(catalog_read)
            .min()
            .flatten();
        for entry in surplus {
            let since = *self.surplus_entries.entry((purpose, entry.clone())).or_insert_with(Instant::now);
            if may_return(&state.snapshot, &entry.group) || all_read_since < Some(since) {
                entries.insert(entry);
            }
        }
        entries
    }

    /// Empty if we have no CA to publish, which leaves the field to somebody else.
    fn bundle(&mut self, ours: &str, registered: &ByteString) -> ByteString {
        let mut bundle: BTreeSet<_> =
            Certificate::all_in(ours).into_iter().map(|certificate| certificate.pem).collect();
        self.surplus_authorities
            .retain(|pem, since| !bundle.contains(pem) && since.elapsed() < 2 * KEEP_OTHER_AUTHORITIES);
        for other in Certificate::all_in(&String::from_utf8_lossy(&registered.0)) {
            if !ours.is_empty() && !bundle.contains(&other.pem) && other.not_after > jiff::Timestamp::now() {
                let since = self.surplus_authorities.entry(other.pem.clone()).or_insert_with(Instant::now);
                bundle.extend((since.elapsed() < KEEP_OTHER_AUTHORITIES).then_some(other.pem));
            }
        }
        ByteString(bundle.into_iter().collect::<String>().into_bytes())
    }
}

/// Whether the group has kinds that discovery does not show now, as while an API server starts.
fn may_return(snapshot: &Snapshot, group: &str) -> bool {
    snapshot.catalog.as_ref().is_some_and(|catalog| catalog.unavailable_groups.contains(group))
        || snapshot.kinds.iter().any(|kind| kind.group == group && kind.resource.is_none())
}
