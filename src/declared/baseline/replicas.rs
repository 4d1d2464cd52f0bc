//! The declared replica count after a write to the scale subresource.
//!
//! A `Scale` has no annotations, but an entry that we add to its managedFields reaches the parent. So the
//! count is saved in a manager's name, such as `driftgate.dev/kustomize-controller/replicas=3`. The server
//! drops that entry when the count next changes.

use serde_json::{Value, json};

use super::applied_state::is_appliers;
use super::{AppliedState, Baseline};
use crate::config::Applier;
use crate::declared::{Applied, Owners};
use crate::json::{Json, Object, Path};
use crate::kubernetes::identities::is_by_hand;
use crate::kubernetes::scale::{USUAL_PATH, count, replicas_path};
use crate::kubernetes::{FieldsEntry, LiveObject, OUR_PREFIX, ObjectRef, Resource};

const UNDECLARED: &str = "none";
const UNKNOWN: &str = "unknown";

/// Adds the count to `content` if a scale has taken it from the applier.
pub fn restore_count<'a>(state: &AppliedState<'a>, content: &mut Json<'a>) {
    let Some(path) = replicas_path(state.id, state.resource, &state.live.tree) else { return };
    let Some(live_count) = state.live.tree.at(&path).filter(|_| content.at(&path).is_none()) else { return };
    let fields = state.live.fields();
    let declared = match fields.0.iter().find_map(|entry| saved_count(state.applied.applier, entry)) {
        Some(UNDECLARED) => return,
        Some(count) => count.parse::<i64>().map_or(Json::Unknown, Json::from),
        None => {
            let managers = fields.managers(&Path::of_keys(&path));
            let is_scaled_by_hand =
                managers.iter().any(|manager| manager.subresource == "scale" && is_by_hand(manager.name));
            // Scaling to zero leaves no manager behind.
            if !(is_scaled_by_hand || (managers.is_empty() && live_count.is_zero())) {
                return;
            }
            Json::Unknown
        }
    };
    content.set(&path, declared);
}

/// The baseline of an object of which we have only the `Scale`. An inventory or the count's manager names the applier.
pub fn baseline_of_scale<'a>(
    id: ObjectRef<'a>,
    scale: &'a LiveObject<'a>,
    resource: Option<&'a Resource>,
    appliers: &'a [Applier],
    owners: &'a Owners,
) -> Option<Baseline<'a>> {
    let has_count = |applier: &&Applier| {
        scale
            .fields()
            .0
            .iter()
            .any(|entry| is_appliers(applier, entry) || saved_count(applier, entry).is_some())
    };
    let applied = match owners.applied_listing(appliers, id) {
        Some((applied, listing)) if listing.may_be_declared() => applied,
        _ => Applied::by(
            appliers.iter().filter(|applier| applier.covers(id.namespace)).find(has_count)?,
            None,
            owners,
        ),
    };
    let state = AppliedState { id, ..AppliedState::new(id, scale, resource, applied) };
    let mut content = scale.tree.clone();
    // An Update also manages the count of 1 that the server fills in.
    let path = replicas_path(id, resource, &scale.tree)?;
    let is_default = matches!(id.group, "" | "apps") && content.at(&path) == Some(&1.into());
    if !state.entries().any(|entry| entry.is_apply() || !is_default) {
        content.set(&path[..1], Json::Map(Vec::new()));
        restore_count(&state, &mut content);
    }
    // Whoever took the count, git's may be saved in the annotation that we cannot read.
    if !has_count(&state.applied.applier) {
        content.set(&path, Json::Unknown);
    }
    Some(Baseline::with_content(state, content, None))
}

fn saved_count<'e>(applier: &Applier, entry: &'e FieldsEntry<'_>) -> Option<&'e str> {
    let (manager, count) = entry.manager.strip_prefix(OUR_PREFIX)?.rsplit_once("/replicas=")?;
    applier.writes_as(manager).then_some(count)
}

impl Baseline<'_> {
    /// The managedFields that an admitted `scale` must have so that the declared count is not lost.
    pub fn remember_count(&self, scale: &Object<'_>, is_trusted: bool) -> Option<Value> {
        if self.is_from_release() {
            return self.beneath_release()?.remember_count(scale, is_trusted);
        }
        let state = self.applied_state().filter(|_| self.is_from_managed_fields() && !self.is_recreated())?;
        let path = replicas_path(state.id, state.resource, &state.live.tree)?;
        let declared =
            self.desired().at(&path).or(self.may_have_lost(&Path::of_keys(&path)).then_some(&Json::Unknown));
        let declared = match declared.map(Json::integer) {
            Some(Some(count)) => count.to_string(),
            // An autoscaler leaves its own entry, which says as much, except at zero.
            None if !is_trusted || count(scale) == 0 => UNDECLARED.into(),
            Some(None) if !is_trusted => UNKNOWN.into(),
            _ => return None,
        };
        let applier = state.applied.applier;
        let mut entries: Vec<Value> =
            scale.managed_fields.and_then(|text| text.read().ok()).unwrap_or_default();
        // A scale that changes nothing leaves an Apply entry as it is. An Update entry loses the count even so.
        let manager_of = |entry: &Value| entry["manager"].as_str().unwrap_or_default().to_owned();
        if entries.iter().any(|entry| applier.writes_as(&manager_of(entry)) && entry["operation"] == "Apply")
        {
            return None;
        }
        entries.retain(|entry| {
            !manager_of(entry).starts_with(OUR_PREFIX) && !applier.writes_as(&manager_of(entry))
        });
        entries.push(json!({
            "manager": format!("{OUR_PREFIX}{}/replicas={declared}", applier.managers.first()?),
            // The server never folds an Apply entry into another.
            "operation": "Apply",
            "apiVersion": scale.tree.text_at(&["apiVersion"]),
            "fieldsType": "FieldsV1",
            "fieldsV1": {format!("f:{}", USUAL_PATH[0]): {format!("f:{}", USUAL_PATH[1]): {}}},
        }));
        Some(entries.into())
    }
}
