//! A webhook configuration, as far as we read or write it.

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MatchCondition, RuleWithOperations, ServiceReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::cluster::{Api, ApiError};
use crate::kubernetes::guess_plural;
use crate::tls::Certificate;

const GROUP: &str = "admissionregistration.k8s.io";

/// The names of our webhook configurations.
#[derive(Clone)]
pub struct WebhookNames {
    pub mutating: Option<String>,
    pub validating: Option<String>,
    /// The validating one for our own objects.
    pub check: Option<String>,
}

#[derive(Clone)]
pub struct ConfigurationRef {
    pub is_mutating: bool,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Configuration {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub webhooks: Vec<Webhook>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    #[serde(default)]
    pub rules: Vec<RuleWithOperations>,
    #[serde(default)]
    pub match_conditions: Vec<MatchCondition>,
    pub client_config: ClientConfig,
    failure_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientConfig {
    pub ca_bundle: ByteString,
    pub service: Option<ServiceReference>,
}

/// The fields of a webhook that we apply. One that is `None` is left to somebody else.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookFields {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Vec<RuleWithOperations>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_conditions: Option<Vec<MatchCondition>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_config: Option<CaBundle>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CaBundle {
    pub ca_bundle: ByteString,
}

impl WebhookNames {
    /// Those that get the writes which we guard.
    pub(super) fn guards(&self) -> impl Iterator<Item = ConfigurationRef> + use<> {
        let names = [(false, self.validating.clone()), (true, self.mutating.clone())];
        names
            .into_iter()
            .filter_map(|(is_mutating, name)| Some(ConfigurationRef { is_mutating, name: name? }))
    }
}

impl ConfigurationRef {
    pub fn kind(&self) -> &'static str {
        if self.is_mutating { "MutatingWebhookConfiguration" } else { "ValidatingWebhookConfiguration" }
    }

    pub async fn read(&self, api: &Api) -> Result<Configuration, ApiError> {
        api.get(&self.path()).await
    }

    /// Fails with 409 if the configuration has changed since it was `current`.
    pub async fn apply(
        &self,
        api: &Api,
        current: &Configuration,
        webhooks: &[WebhookFields],
    ) -> Result<(), ApiError> {
        let object = json!({
            "apiVersion": format!("{GROUP}/v1"),
            "kind": self.kind(),
            "metadata": {"name": self.name, "resourceVersion": current.metadata.resource_version},
            "webhooks": webhooks,
        });
        api.apply(&self.path(), &object).await
    }

    fn path(&self) -> String {
        Api::path(GROUP, "v1", "", &guess_plural(self.kind()), &self.name)
    }
}

impl std::fmt::Display for ConfigurationRef {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.kind(), self.name)
    }
}

impl Webhook {
    pub fn fails_closed(&self) -> bool {
        self.failure_policy.as_deref() == Some("Fail")
    }

    /// Whether both name the same port of the same Service.
    pub fn has_address_of(&self, other: &Self) -> bool {
        let address = |webhook: &Self| {
            let ServiceReference { name, namespace, port, .. } = webhook.client_config.service.clone()?;
            Some((name, namespace, port))
        };
        address(self).is_some() && address(self) == address(other)
    }

    pub fn shares_a_ca_with(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|webhook| webhook.client_config.authorities());
        ours.iter().any(|own| theirs.iter().any(|their| own.pem == their.pem))
    }
}

impl ClientConfig {
    pub fn authorities(&self) -> Vec<Certificate> {
        Certificate::all_in(&String::from_utf8_lossy(&self.ca_bundle.0))
    }
}

impl CaBundle {
    pub fn unless_empty(pems: Vec<u8>) -> Option<Self> {
        (!pems.is_empty()).then_some(Self { ca_bundle: ByteString(pems) })
    }
}
