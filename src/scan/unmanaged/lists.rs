//! Lists the kinds that the rest of the scan has had no reason to. Their metadata is enough.

use super::{Governed, Search};
use crate::cluster::{Access, Api, ApiError};
use crate::declared::baseline::{Observed, Resolution, resolve};
use crate::declared::unmanaged::{HandMade, may_be_hand_made};
use crate::json::Object;
use crate::kubernetes::{LiveObject, ObjectRef, Resource, join_api_version};
use crate::scan::{Gaps, queries_without_records};
use crate::text::some_of;

impl Search<'_> {
    pub async fn list_the_rest(&mut self, api: &Api, access: &Access, governed: &Governed, gaps: &mut Gaps) {
        let (snapshot, namespace) = (self.world.snapshot, self.scope.namespace.as_deref());
        // Where nothing is guarded, git governs nothing.
        let Some(catalog) = snapshot.catalog.as_ref().filter(|_| !governed.0.is_empty()) else { return };
        let mut unread = Vec::new();
        for resource in catalog.storable().filter(|resource| resource.namespaced || namespace.is_none()) {
            let (group, kind) = (&resource.group, &resource.kind);
            if !self.is_for(group, kind) {
                continue;
            }
            let key = (group.clone(), kind.clone());
            let is_whole = match self.lists.get(&key) {
                Some(is_whole) => *is_whole,
                None if gaps.forbidden.contains(&key) => false,
                None => match self.list(api, resource, namespace.unwrap_or_default()).await {
                    Ok(()) => true,
                    Err(error) => {
                        if error.is_forbidden() { &mut gaps.forbidden_undeclared } else { &mut unread }
                            .push(kind.clone());
                        false
                    }
                },
            };
            self.lists.insert(key, is_whole);
            // The chart can grant Secrets namespace by namespace.
            if !is_whole && namespace.is_none() && (group.as_str(), kind.as_str()) == ("", "Secret") {
                let governed = governed.0.iter().map(String::as_str).collect();
                for namespace in access.listable(api, (group, &resource.plural), governed).await {
                    // The kind already counts as unread.
                    let _ = self.list(api, resource, namespace).await;
                }
            }
        }
        let warning =
            format!("unmanaged objects may go unseen, as these kinds cannot be listed: {}", some_of(&unread));
        gaps.warnings.extend((!unread.is_empty()).then_some(warning));
    }

    async fn list(&mut self, api: &Api, resource: &Resource, namespace: &str) -> Result<(), ApiError> {
        let version = resource.preferred_version();
        let api_version = join_api_version(&resource.group, version);
        let mut each = |item: &str| self.offer(item, &api_version, &resource.kind);
        let path = Api::path(&resource.group, version, namespace, &resource.plural, "");
        for query in queries_without_records(resource) {
            api.list_metadata(&format!("{path}{query}"), &mut each).await?;
        }
        Ok(())
    }

    /// An item of a list, of a kind that no inventory has.
    pub fn offer(&mut self, item: &str, api_version: &str, kind: &str) -> serde_json::Result<()> {
        if !may_be_hand_made(item) {
            return Ok(());
        }
        let live = LiveObject::owned(Object::parse_item(item, api_version, kind)?);
        let id = ObjectRef::of(&live);
        if let Some(made) = HandMade::of(id, &live)
            && let Resolution::Unmanaged(_) | Resolution::Undeclared =
                resolve(self.world, id, Observed::Object(&live))
        {
            self.add(&live, made);
        }
        Ok(())
    }
}
