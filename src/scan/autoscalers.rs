//! Reads the autoscalers that exist. One that git declares may be gone, and one that a person made counts too.

use super::Inspector;
use crate::cluster::Api;
use crate::json::Object;
use crate::kubernetes::Autoscalers;

const KINDS: [(&str, &str); 2] = [("autoscaling", "HorizontalPodAutoscaler"), ("keda.sh", "ScaledObject")];

/// Returns a warning if they cannot be listed. Then those that the sources declare stand in for them.
pub async fn read(api: &Api, inspector: &mut Inspector<'_>) -> Option<String> {
    let catalog = inspector.snapshot.catalog.as_ref()?;
    let namespace = inspector.scope.namespace.as_deref().unwrap_or_default();
    let (mut found, mut unread) = (Vec::new(), Vec::new());
    for resource in KINDS.iter().filter_map(|(group, kind)| catalog.get(group, kind)) {
        let path = Api::path(&resource.group, resource.preferred_version(), namespace, &resource.plural, "");
        let mut note = |item: &str| {
            Object::parse_item(item, "", &resource.kind)
                .map(|object| found.extend(Autoscalers::target_of(&object.tree)))
        };
        if api.list(&path, &mut note).await.is_err() {
            unread.push(resource.plural.as_str());
        }
    }
    if unread.is_empty() {
        inspector.autoscalers = Autoscalers::default();
        inspector.autoscalers.is_complete = true;
    }
    inspector.autoscalers.extend(found);
    (!unread.is_empty()).then(|| {
        format!(
            "{} cannot be listed, so a count that an autoscaler once set is taken to be in sync",
            unread.join(" and ")
        )
    })
}
