//! Keeps a new replica unready while it would replace one that guards more, as in a rollout while git is down.
//!
//! With no such replica it turns ready with what it has: one source that cannot load must not end every guard.

use std::time::Duration;

use k8s_openapi::api::discovery::v1::EndpointSlice;
use tracing::warn;

use super::{Check, CheckError};
use crate::cluster::{Api, ApiError};
use crate::sync::{Shortfall, Store};

const POLL: Duration = Duration::from_millis(500);
const POLL_WHILE_HELD: Duration = Duration::from_secs(2);
/// The Service's endpoints, and so the answers, lag behind the pods.
const ANSWERS_NEEDED: u32 = 4;

impl Check {
    /// Returns once the sources let this replica be ready.
    pub(super) async fn await_readiness(&self, store: &Store) {
        let (mut answers, mut logged) = (0, None);
        while !store.is_ready() {
            tokio::time::sleep(POLL).await;
            let Some(shortfall) = store.shortfall() else { continue };
            match self.reason_to_wait(&shortfall).await {
                Some(why) => {
                    if logged.as_ref() != Some(&why) {
                        warn!(why, "staying unready: another replica may guard what this one cannot load");
                    }
                    (answers, logged) = (0, Some(why));
                    tokio::time::sleep(POLL_WHILE_HELD).await;
                }
                None => answers += 1,
            }
            store.set_needs_every_source(answers < ANSWERS_NEEDED);
        }
    }

    async fn reason_to_wait(&self, shortfall: &Shortfall) -> Option<String> {
        // The Service leads only to ready replicas, so one of those answers.
        let unasked = match self.dry_run(shortfall).await {
            Ok(sources) => return sources.map(|sources| format!("it guards more of {sources}")),
            Err(error) => error,
        };
        match self.has_ready_replica().await {
            Ok(is_there) => is_there.then(|| format!("it is ready, and cannot be asked: {unasked}")),
            Err(CheckError::Unknown(error)) if !error.is_forbidden() => Some(error.to_string()),
            // Waiting would never end.
            Err(_) => None,
        }
    }

    async fn has_ready_replica(&self) -> Result<bool, CheckError> {
        let webhooks = self.webhooks_of(&self.configuration).await?;
        let Some(service) = webhooks.first().and_then(|webhook| webhook.client_config.service.as_ref())
        else {
            return Ok(false);
        };
        has_ready_endpoint(&self.api, &service.namespace, &service.name).await.map_err(CheckError::Unknown)
    }
}

async fn has_ready_endpoint(api: &Api, namespace: &str, service: &str) -> Result<bool, ApiError> {
    let slices = Api::path("discovery.k8s.io", "v1", namespace, "endpointslices", "");
    let selector = format!("kubernetes.io/service-name={service}");
    let mut is_ready = false;
    let mut note = |item: &str| {
        let slice: EndpointSlice = serde_json::from_str(item)?;
        let mut conditions = slice.endpoints.iter().filter_map(|endpoint| endpoint.conditions.as_ref());
        is_ready |= conditions.any(|conditions| conditions.ready == Some(true));
        Ok(())
    };
    api.list(&format!("{slices}?labelSelector={}", Api::escape(&selector)), &mut note).await?;
    Ok(is_ready)
}
