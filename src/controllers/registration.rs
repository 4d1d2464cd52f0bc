//! Keeps `rules`, `matchConditions` and `caBundle` of our webhook configurations up to date. Helm
//! owns the objects and all their other fields.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use tracing::{info, warn};

use super::alarm::Alarm;
use super::ca_bundle::OtherAuthorities;
use super::excluded_resources::ExcludedResources;
use super::registered_rules::SurplusRules;
use super::webhook_configuration::{CaBundle, Configuration, ConfigurationRef, Webhook, WebhookFields};
use super::webhook_rules::{self, Purpose};
use super::{CertificateSecret, Check, ConfigMapController, WebhookNames, match_conditions};
use crate::cluster::{Api, ApiError, OwnerCache};
use crate::declared::Owners;
use crate::sync::{State, Store};
use crate::telemetry::{Metrics, Outage};
use crate::tls::ServingCertificate;

const UPKEEP_WEBHOOK: &str = "tidy.driftgate.dev";
const UNMANAGED_WEBHOOK: &str = "unmanaged.driftgate.dev";
const POLL: Duration = Duration::from_secs(3);
/// Enough for a ready pod to be added to the Service. After that we fail closed, as we were asked to.
const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(30);
const REFUSAL_HINT: &str =
    "if it forbids webhooks for some resources, list them in `webhook.excludeResources`";

pub struct Registration {
    api: Api,
    names: WebhookNames,
    check: Option<Check>,
    config_map: Option<ConfigMapController>,
    alarm: Alarm,
    surplus_rules: SurplusRules,
    other_authorities: OtherAuthorities,
    /// Since when the webhooks have waited for their first rules.
    awaiting_first_call: Option<Instant>,
    /// These two are as they were last logged.
    excluded: ExcludedResources,
    lacks_unmanaged_webhook: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    /// The webhook fails closed and has no rules yet, and the API server cannot call it.
    AwaitsFirstCall,
    /// The config has just changed. Another replica may have registered it already, which we must not undo.
    AwaitsConfig,
    Current,
}

impl Registration {
    pub fn new(
        api: Api,
        names: WebhookNames,
        check: Option<Check>,
        config_map: Option<ConfigMapController>,
        alarm: Alarm,
    ) -> Self {
        Self {
            api,
            names,
            check,
            config_map,
            alarm,
            surplus_rules: SurplusRules::default(),
            other_authorities: OtherAuthorities::default(),
            awaiting_first_call: None,
            excluded: ExcludedResources::default(),
            lacks_unmanaged_webhook: false,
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
            let mut is_waiting = !owners.is_ready();
            // Rules would send requests to a Service that has no ready endpoint.
            if let Some(pems) = certificate
                .pems()
                .filter(|_| store.is_ready() && owners.is_ready() && store.load().snapshot.catalog.is_some())
            {
                let progress =
                    registering.note(self.register(&store.load(), &owners.load(), &pems.authorities).await);
                let is_up = progress.is_some_and(|progress| progress != Progress::AwaitsFirstCall);
                metrics.registration_up.with_label_values(Metrics::NO_LABELS).set(is_up.into());
                is_waiting = progress == Some(Progress::AwaitsFirstCall);
                self.note_progress(progress);
                published =
                    if progress == Some(Progress::Current) { pems.authorities } else { String::new() };
            }
            let pause = if is_waiting { pause / 10 } else { pause };
            let _ = tokio::time::timeout(pause, changes.changed()).await;
        }
    }

    fn note_progress(&mut self, progress: Option<Progress>) {
        match progress {
            Some(Progress::AwaitsFirstCall) if self.awaiting_first_call.is_none() => {
                info!("the webhooks fail closed, so they get their rules once the API server can call us");
                self.awaiting_first_call = Some(Instant::now());
            }
            Some(Progress::Current) => self.awaiting_first_call = None,
            _ => {}
        }
    }

    async fn register(
        &mut self,
        state: &State,
        owners: &Owners,
        authorities: &str,
    ) -> anyhow::Result<Progress> {
        let mut outcome = Ok(Progress::Current);
        for guard in self.names.guards() {
            let mut result = self.update(&guard, state, owners, authorities).await;
            if result.as_ref().is_err_and(|error| error.code == Some(409)) {
                result = self.update(&guard, state, owners, authorities).await;
            }
            let result = match result {
                Err(error) if error.is_refusal() => Err(error)
                    .context(format!("the API server refuses our update of {guard} ({REFUSAL_HINT})")),
                other => other.with_context(|| guard.to_string()),
            };
            outcome = outcome.and_then(|so_far| Ok(so_far.min(result?)));
        }
        let is_refusal = |error: &&anyhow::Error| error.downcast_ref().is_some_and(ApiError::is_refusal);
        self.alarm.set("RegistrationRefused", outcome.as_ref().err().filter(is_refusal));
        outcome
    }

    async fn update(
        &mut self,
        guard: &ConfigurationRef,
        state: &State,
        owners: &Owners,
        authorities: &str,
    ) -> Result<Progress, ApiError> {
        let current = guard.read(&self.api).await?;
        self.note_exclusions(&current, state);
        if guard.is_mutating == self.names.mutating.is_some() {
            let has_it = current.webhooks.iter().any(|webhook| webhook.name == UNMANAGED_WEBHOOK);
            let lacks_it = !has_it && state.snapshot.config.judges_creates();
            if !std::mem::replace(&mut self.lacks_unmanaged_webhook, lacks_it) && lacks_it {
                warn!(
                    name = guard.name,
                    "people's creates may go unreviewed, as there is no webhook {UNMANAGED_WEBHOOK}"
                );
            }
        }
        let wanted: Vec<_> = current
            .webhooks
            .iter()
            .map(|webhook| self.wanted(guard, webhook, state, owners, authorities))
            .collect();
        if let (Some(check), Some(webhook), Some(fields)) =
            (&self.check, current.webhooks.first(), wanted.first())
        {
            if !guard.is_mutating {
                let ours = fields.client_config.as_ref().map(|ours| &ours.ca_bundle);
                // If this fails, so does the check, which reports it. The guards must not depend on it.
                let _ = check.set_ca_bundle(ours.unwrap_or(&webhook.client_config.ca_bundle)).await;
            }
            let is_first = webhook.rules.is_empty() && fields.rules.iter().flatten().next().is_some();
            let may_wait = self.awaiting_first_call.is_none_or(|since| since.elapsed() < FIRST_CALL_TIMEOUT);
            if webhook.fails_closed() && is_first && may_wait && check.shows_unreachable(webhook).await {
                return Ok(Progress::AwaitsFirstCall);
            }
        }
        if wanted.iter().zip(&current.webhooks).all(|(wanted, current)| is_current(wanted, current)) {
            return Ok(Progress::Current);
        }
        if let Some(config_map) = &self.config_map
            && config_map.is_ahead_of(&state.snapshot.config).await
        {
            return Ok(Progress::AwaitsConfig);
        }
        guard.apply(&self.api, &current, &wanted).await?;
        info!(kind = guard.kind(), name = guard.name, "registration updated");
        Ok(Progress::Current)
    }

    fn wanted(
        &mut self,
        guard: &ConfigurationRef,
        webhook: &Webhook,
        state: &State,
        owners: &Owners,
        authorities: &str,
    ) -> WebhookFields {
        let purpose = match (guard.is_mutating, &self.names.mutating) {
            _ if webhook.name == UPKEEP_WEBHOOK => Purpose::AnnotationUpkeep,
            _ if webhook.name == UNMANAGED_WEBHOOK => Purpose::Unmanaged,
            (true, _) => Purpose::Writes,
            (false, Some(_)) => Purpose::Deletes,
            (false, None) => Purpose::Everything,
        };
        let mut entries = self.surplus_rules.entries(purpose, &webhook.rules, state);
        entries.retain(|entry| !self.excluded.has(entry));
        // The validating configuration has the name of the chart's other objects.
        let release = self.names.validating.as_deref();
        let bundle = self.other_authorities.bundle(authorities, webhook.client_config.authorities());
        WebhookFields {
            name: webhook.name.clone(),
            rules: Some(webhook_rules::rules(&entries)),
            match_conditions: Some(match_conditions::conditions(
                &state.snapshot,
                owners,
                release,
                purpose,
                &entries,
            )),
            client_config: CaBundle::unless_empty(bundle),
        }
    }

    fn note_exclusions(&mut self, configuration: &Configuration, state: &State) {
        let excluded = ExcludedResources::of(&configuration.metadata);
        if excluded != self.excluded && !excluded.0.is_empty() {
            info!(resources = excluded.0.join(", "), "writes to excluded resources are not reviewed");
            for resource in state.snapshot.catalog.iter().flat_map(|catalog| excluded.unknown(catalog)) {
                warn!(
                    resource,
                    "`webhook.excludeResources` names a resource that the cluster does not serve"
                );
            }
        }
        self.excluded = excluded;
    }
}

fn is_current(wanted: &WebhookFields, current: &Webhook) -> bool {
    // An apply leaves conditions that others have added, so those must not call for another.
    let has_conditions =
        |wanted: &Vec<_>| wanted.iter().all(|condition| current.match_conditions.contains(condition));
    wanted.rules.as_ref().is_none_or(|rules| *rules == current.rules)
        && wanted.match_conditions.as_ref().is_none_or(has_conditions)
        && wanted.client_config.as_ref().is_none_or(|ours| ours.ca_bundle == current.client_config.ca_bundle)
}
