//! Follows the ConfigMap that holds the config, so that all replicas change together and at once.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::Event;
use tokio::task::block_in_place;

use crate::cluster::Api;
use crate::config::Config;
use crate::sync::ConfigFile;
use crate::telemetry::Outage;

const AFTER_REFUSAL: Duration = Duration::from_secs(10);
/// An API server that is starting refuses everyone for a moment.
const BRIEF_REFUSALS: u32 = 2;

#[derive(Clone)]
pub struct ConfigMapController {
    pub api: Api,
    pub namespace: String,
    pub name: String,
    pub file: Arc<ConfigFile>,
}

impl ConfigMapController {
    pub async fn run(self) {
        let watch = || self.api.watch_one::<ConfigMap>(&self.namespace, &self.name);
        let (mut events, mut outage) = (watch(), Outage::of("watching the config's ConfigMap"));
        let mut refusals = 0;
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(config_map) | Event::InitApply(config_map)) => {
                    self.file.config_map.send_replace(Some(Arc::new(config_map)));
                    if std::mem::take(&mut refusals) == 0 {
                        outage.note(Ok(()));
                    }
                }
                // If it is deleted, the last config keeps serving.
                Ok(Event::Init | Event::InitDone | Event::Delete(_)) => {}
                Err(error) if error.is_forbidden() => {
                    outage.note::<()>(Err(error.into()));
                    refusals += 1;
                    // The kubelet may still read it, so the files count again. In any other failure they are no newer.
                    if refusals > BRIEF_REFUSALS {
                        self.file.config_map.send_replace(None);
                    }
                    // A new watch begins with a list, which may still be allowed.
                    tokio::time::sleep(AFTER_REFUSAL).await;
                    events = watch();
                }
                Err(error) => drop(outage.note::<()>(Err(error.into()))),
            }
        }
    }

    /// Whether the ConfigMap now has another config, which we are about to load.
    pub(super) async fn is_ahead_of(&self, config: &Config) -> bool {
        let path = Api::path("", "v1", &self.namespace, "configmaps", &self.name);
        let Ok(config_map) = self.api.get::<ConfigMap>(&path).await else { return false };
        block_in_place(|| self.file.read_with(Some(&config_map)))
            .is_ok_and(|next| next.digest != config.digest)
    }
}
