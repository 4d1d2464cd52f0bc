//! What an ApplicationSet leaves alone in the Applications that it makes.

use super::Applied;
use crate::ignore::Pointer;
use crate::json::Json;
use crate::pause;

/// Keys of `argocd-cmd-params-cm`.
const POLICY: &str = "applicationsetcontroller.policy";
const MAY_OVERRIDE: &str = "applicationsetcontroller.enable.policy.override";
const PRESERVED_PREFIX: &str = "applicationsetcontroller.global.preserved.";
pub const SETTINGS: &[&str] = &[POLICY, MAY_OVERRIDE];

/// The labels and annotations that an ApplicationSet or the controller's settings preserve, as a list of rules.
pub fn preserved_fields(object: &Json<'_>) -> Json<'static> {
    let pointers = ["labels", "annotations"].into_iter().flat_map(|map| {
        let own = object.list_at(&["spec", "preservedFields", map]).iter().filter_map(Json::text);
        let global = object.text_at(&["data", &format!("{PRESERVED_PREFIX}{map}")]).unwrap_or_default();
        let keys = own.chain(global.split(',').map(str::trim)).filter(|key| !["", pause::KEY].contains(key));
        keys.map(move |key| Json::Text(Pointer::spell(["metadata", map, key]).into()))
    });
    let pointers: Vec<_> = pointers.collect();
    let rule = (!pointers.is_empty()).then(|| Json::Map(vec![("jsonPointers".into(), Json::List(pointers))]));
    Json::List(rule.into_iter().collect())
}

impl Applied<'_> {
    /// Whether the owner puts back what is changed in its objects.
    pub fn is_updated(&self) -> bool {
        !matches!(self.sync_policy(), "create-only" | "create-delete")
    }

    /// Whether the owner deletes what it no longer makes. If not, a person has to.
    pub fn is_pruned(&self) -> bool {
        !matches!(self.sync_policy(), "create-only" | "create-update")
    }

    /// A policy in the controller's settings beats the ApplicationSet's, unless they allow it to be overridden.
    fn sync_policy(&self) -> &str {
        let setting =
            |key| self.settings?.data.get(key).map(String::as_str).filter(|value| !value.is_empty());
        let may_override =
            setting(MAY_OVERRIDE).map_or(setting(POLICY).is_none(), |allowed| allowed == "true");
        let own = self.owner.and_then(|owner| owner.sync_policy.as_deref()).filter(|_| may_override);
        own.or(setting(POLICY)).unwrap_or_default()
    }
}
