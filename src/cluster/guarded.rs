//! Asks the cluster whether a namespace holds a guarded object. No inventory lists what a hub or a pipeline has
//! applied, so only the objects show that git governs there.

use super::{Api, ApiError};
use crate::declared::baseline::World;
use crate::declared::unmanaged::is_guarded;
use crate::json::Object;
use crate::kubernetes::join_api_version;

/// Nearly every namespace that git governs is or has one of these. The likeliest come first.
const KINDS: &[(&str, &str)] = &[
    ("apps", "Deployment"),
    ("", "Namespace"),
    ("", "Service"),
    ("", "ConfigMap"),
    ("", "ServiceAccount"),
    ("rbac.authorization.k8s.io", "RoleBinding"),
    ("networking.k8s.io", "NetworkPolicy"),
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("batch", "CronJob"),
    ("", "ResourceQuota"),
];
/// Of each kind. A review waits for this.
const MAX_OBJECTS: usize = 100;

impl Api {
    /// The empty namespace is the whole cluster. A kind that we may not list is passed over.
    pub async fn finds_guarded(&self, world: World<'_>, namespace: &str) -> Result<bool, ApiError> {
        let has_appliers = !world.snapshot.config.appliers.is_empty();
        for (group, kind) in KINDS.iter().filter(|_| has_appliers) {
            let Some(resource) = world.snapshot.resource(group, kind) else { continue };
            let version = resource.preferred_version();
            let path = match resource.namespaced || namespace.is_empty() {
                true => Self::path(group, version, namespace, &resource.plural, ""),
                false => {
                    let selector = format!("metadata.name={namespace}");
                    let path = Self::path(group, version, "", &resource.plural, "");
                    format!("{path}?fieldSelector={}", Self::escape(&selector))
                }
            };
            let (api_version, mut is_found) = (join_api_version(group, version), false);
            let mut look = |item: &str| {
                is_found = is_found || is_guarded(world, &Object::parse_item(item, &api_version, kind)?);
                Ok(())
            };
            match self.sample_metadata(&path, MAX_OBJECTS, &mut look).await {
                Err(error) if !error.is_forbidden() => return Err(error),
                _ if is_found => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }
}
