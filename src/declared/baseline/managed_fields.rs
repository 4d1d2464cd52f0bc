//! The applied state where there is no last-applied: the live values of the fields that the applier manages.

use super::AppliedState;
use super::applied_state::is_appliers;
use crate::compare::projection::{self, FieldSet};
use crate::json::Json;
use crate::kubernetes::{FieldsEntry, KindSchema};

pub fn content<'a>(state: &AppliedState<'a>) -> Json<'a> {
    let (id, live) = (state.id, state.live);
    let own = state.entries().map(|entry| FieldSet { fields: &entry.fields, is_apply: entry.is_apply() });
    let inherited = live.fields().0.iter().filter(|entry| is_predecessor(state, entry));
    let sets =
        own.chain(inherited.map(|entry| FieldSet { fields: &entry.fields, is_apply: false })).collect();
    let others = || {
        let entries = live.fields().0.iter().filter(|entry| !is_appliers(state.applied.applier, entry));
        entries.map(|entry| &entry.fields).collect()
    };
    let schema = KindSchema::new(id.group, id.version, id.kind, state.resource);
    let mut tree = projection::project(&live.tree, sets, &others, schema);
    for key in ["apiVersion", "kind"] {
        tree.set(&[key], live.tree.get(key).cloned().unwrap_or_default());
    }
    // An Update that adds a finalizer declares none.
    if !state.entries().any(|entry| entry.is_apply() && entry.has(&["metadata", "finalizers"])) {
        tree.get_mut("metadata").and_then(|metadata| metadata.remove("finalizers"));
    }
    if (id.group, id.kind) == ("", "Secret") {
        add_string_data(state, &mut tree);
    }
    tree
}

/// Whether this manager made the object before the applier took it over with an Update. An Update takes no
/// value that already matches, so the earlier manager's fields count as declared until the applier says more.
pub fn is_predecessor(state: &AppliedState<'_>, entry: &FieldsEntry<'_>) -> bool {
    let came_first = match &*entry.manager {
        "kubectl-create" | "kubectl-client-side-apply" | "before-first-apply" => {
            entry.time() < state.applied_at()
        }
        "kubectl" => entry.is_apply() && entry.time() < state.applied_at(),
        "helm" => entry.time() <= state.applied_at(),
        _ => false,
    };
    came_first
        && entry.subresource.is_empty()
        && state.applied.from_managed_fields
        && !state.entries().any(FieldsEntry::is_apply)
}

/// The server moves a Secret's `stringData` into `data`, but an Apply entry still names it.
fn add_string_data<'a>(state: &AppliedState<'a>, tree: &mut Json<'a>) {
    let data = state.live.tree.get("data").map_or(&[][..], Json::members);
    for entry in state.entries().filter(|entry| entry.has(&["stringData"])) {
        // An edit of `data` takes nothing from `stringData`, so only the times tell who wrote last.
        let is_edited = |key: &str| {
            state.live.fields().0.iter().any(|other| {
                other.time() >= entry.time()
                    && !is_appliers(state.applied.applier, other)
                    && other.has(&["data", key])
            })
        };
        for (key, value) in data.iter().filter(|(key, _)| entry.has(&["stringData", key])) {
            *tree.member("data".into()).member(key.clone()) =
                if is_edited(key) { Json::Unknown } else { value.clone() };
        }
    }
}
