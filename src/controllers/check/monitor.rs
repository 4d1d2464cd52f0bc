//! Runs the check regularly, and reports when it keeps failing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Check, CheckError};
use crate::cluster::OwnerCache;
use crate::controllers::alarm::Alarm;
use crate::sync::Store;
use crate::telemetry::{Metrics, Outage};

const INTERVAL: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_secs(2);
/// A new pod needs this long to be found ready, and to be added to the Service.
const GRACE: Duration = Duration::from_secs(15);

impl Check {
    /// Like `run`, but a failure counts only if it lasts.
    pub async fn run_patiently(&self) -> Result<(), CheckError> {
        let began = Instant::now();
        loop {
            match self.run().await {
                Err(_) if began.elapsed() < GRACE => tokio::time::sleep(RETRY).await,
                outcome => return outcome,
            }
        }
    }

    pub async fn monitor(
        self,
        store: Arc<Store>,
        owners: Arc<OwnerCache>,
        metrics: Arc<Metrics>,
        mut alarm: Alarm,
    ) {
        self.await_readiness(&store).await;
        while !owners.is_ready() {
            tokio::time::sleep(RETRY / 8).await;
        }
        let mut outage = Outage::of("the check that the API server calls driftgate");
        loop {
            let outcome = self.run_patiently().await;
            // A policy that refuses the dry run says nothing of the webhook.
            if let Err(error @ CheckError::Unknown(_)) = &outcome {
                metrics.health.reachable.reset();
                alarm.set("CheckImpossible", Some(error));
            } else {
                metrics.health.reachable.with_label_values(Metrics::NO_LABELS).set(outcome.is_ok().into());
                alarm.set("WebhookUnreachable", outcome.as_ref().err());
            }
            outage.note(outcome.map_err(Into::into));
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
