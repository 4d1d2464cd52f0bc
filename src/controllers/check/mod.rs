//! Proves that the API server calls us, by creating a Lease in a dry run.
//!
//! The dry run has a webhook configuration of its own, with the guards' Service and CA. That one always fails closed,
//! so the API server tells us why a call failed. With `failurePolicy: Ignore`, a guard would hide that.

mod causes;
mod monitor;
mod other_replicas;

use k8s_openapi::ByteString;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::webhook_configuration::{CaBundle, ConfigurationRef, Webhook, WebhookFields, WebhookNames};
use crate::admission::{ANSWERED, CHECK_KEY, GUARDS_MORE};
use crate::cluster::{Api, ApiError};
use crate::sync::Shortfall;

#[derive(Clone)]
pub struct Check {
    api: Api,
    namespace: String,
    configuration: ConfigurationRef,
    guards: Vec<ConfigurationRef>,
}

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error("the API server cannot call driftgate. Likely cause: {}. It says: {}", causes::likely_cause(&.0.to_string()), .0)]
    CallFailed(ApiError),
    #[error("the API server did not call driftgate for the check's dry run: {0} is gone, or was edited")]
    NotCalled(String),
    #[error("{0} does not exist, so no write is reviewed by it; `helm upgrade` brings it back")]
    Absent(String),
    #[error("{0} has no rules, so no write is reviewed by it; the log of a ready replica says why")]
    NoRules(String),
    #[error("{0} names another Service, port or CA than the one at which the API server reaches driftgate")]
    Misdirected(String),
    #[error("cannot tell whether the API server calls driftgate: {0}")]
    Unknown(ApiError),
}

impl Check {
    /// `None` if there is no configuration for it.
    pub fn new(api: Api, namespace: String, names: &WebhookNames) -> Option<Self> {
        let configuration = ConfigurationRef { is_mutating: false, name: names.check.clone()? };
        Some(Self { api, namespace, configuration, guards: names.guards().collect() })
    }

    /// Succeeds if a replica answers the dry run, and the guards send their writes the same way.
    async fn run(&self) -> Result<(), CheckError> {
        let mut guards = Vec::new();
        for guard in &self.guards {
            guards.push((guard, self.webhooks_of(guard).await?));
        }
        self.dry_run(&Shortfall::default()).await?;
        let checked = self.webhooks_of(&self.configuration).await?;
        let is_proven = |webhook: &Webhook| {
            checked.iter().any(|checked| webhook.has_address_of(checked) && webhook.shares_a_ca_with(checked))
        };
        for (guard, webhooks) in guards {
            if webhooks.iter().all(|webhook| webhook.rules.is_empty()) {
                return Err(CheckError::NoRules(guard.to_string()));
            }
            if !webhooks.iter().all(is_proven) {
                return Err(CheckError::Misdirected(guard.to_string()));
            }
        }
        Ok(())
    }

    /// Whether there is evidence that the API server's calls to `webhook` would fail.
    pub(super) async fn shows_unreachable(&self, webhook: &Webhook) -> bool {
        let checked = self.webhooks_of(&self.configuration).await.unwrap_or_default();
        checked.iter().any(|checked| webhook.has_address_of(checked))
            && matches!(self.dry_run(&Shortfall::default()).await, Err(CheckError::CallFailed(_)))
    }

    /// `bundle` is a guard's, whoever sets it there, so that the check proves that one.
    pub(super) async fn set_ca_bundle(&self, bundle: &ByteString) -> Result<(), ApiError> {
        let current = self.configuration.read(&self.api).await?;
        if current.webhooks.iter().all(|webhook| webhook.client_config.ca_bundle == *bundle) {
            return Ok(());
        }
        let fields = |webhook: &Webhook| WebhookFields {
            name: webhook.name.clone(),
            client_config: CaBundle::unless_empty(bundle.0.clone()),
            ..WebhookFields::default()
        };
        self.configuration
            .apply(&self.api, &current, &Vec::from_iter(current.webhooks.iter().map(fields)))
            .await
    }

    /// Gives the sources of which the replica that answered guards more than one with this `shortfall`.
    async fn dry_run(&self, shortfall: &Shortfall) -> Result<Option<String>, CheckError> {
        let entry = |value: String| Some([(CHECK_KEY.into(), value)].into());
        let metadata = ObjectMeta {
            generate_name: Some("driftgate-check-".into()),
            labels: entry("true".into()),
            annotations: entry(serde_json::to_string(shortfall).unwrap_or_default()),
            ..ObjectMeta::default()
        };
        let leases = Api::path("coordination.k8s.io", "v1", &self.namespace, "leases", "");
        let created = self.api.create_in_dry_run(&leases, &Lease { metadata, spec: None }).await;
        let warnings = created.map_err(|error| match causes::is_failed_call(&error.to_string()) {
            true => CheckError::CallFailed(error),
            false => CheckError::Unknown(error),
        })?;
        if !warnings.iter().any(|warning| warning == ANSWERED) {
            return Err(CheckError::NotCalled(self.configuration.to_string()));
        }
        Ok(warnings.iter().find_map(|warning| warning.strip_prefix(GUARDS_MORE)).map(Into::into))
    }

    async fn webhooks_of(&self, configuration: &ConfigurationRef) -> Result<Vec<Webhook>, CheckError> {
        match configuration.read(&self.api).await {
            Ok(found) => Ok(found.webhooks),
            Err(error) if error.code == Some(404) => Err(CheckError::Absent(configuration.to_string())),
            Err(error) => Err(CheckError::Unknown(error)),
        }
    }
}
