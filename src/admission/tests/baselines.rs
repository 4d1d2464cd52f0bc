//! One manifest under each kind of baseline, with a small model of how the API server moves fields between
//! managers. In the model, maps are managed key by key and lists are atomic.

use serde_json::{Map, Value, json};

use super::admit;
use crate::declared::Snapshot;
use crate::fixture::{config, offences, review, snapshot};
use crate::json::LAST_APPLIED;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Listed,
    LastApplied,
    ApplyEntry,
    UpdateEntry,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Listed, Self::LastApplied, Self::ApplyEntry, Self::UpdateEntry];
}

pub struct Deployed {
    pub snapshot: Snapshot,
    /// The object just after it was applied.
    pub applied: Value,
}

impl Deployed {
    pub fn new(kind: Kind, settings: &str, git: &Value) -> Self {
        let mut applied = git.clone();
        applied["metadata"]["namespace"] = "shop".into();
        let (manager, operation, mark) = match kind {
            Kind::Listed => {
                return Self { snapshot: snapshot(&config(settings), &git.to_string()).unwrap(), applied };
            }
            Kind::LastApplied => ("argocd-controller", "Update", "argocd.argoproj.io/instance"),
            Kind::ApplyEntry => ("kustomize-controller", "Apply", "kustomize.toolkit.fluxcd.io/name"),
            Kind::UpdateEntry => ("helm-controller", "Update", "helm.toolkit.fluxcd.io/name"),
        };
        applied["metadata"]["labels"][mark] = "store".into();
        if kind == Kind::LastApplied {
            applied["metadata"]["annotations"][LAST_APPLIED] = applied.to_string().into();
        }
        applied["metadata"]["managedFields"] =
            json!([entry(manager, operation, changed(&Value::Null, &applied))]);
        let config = config(&format!("appliers: [argocd, flux]\n{settings}"));
        Self { snapshot: snapshot(&config, "").unwrap(), applied }
    }

    /// The stored object after `user` has given `old` the spec of `wanted`, and we have let that in.
    pub fn write(&self, user: &str, old: &Value, wanted: &Value) -> Value {
        admit(&self.snapshot, user, old, sent(user, old, wanted))
    }

    /// The paths that such a write is faulted for.
    pub fn offences(&self, user: &str, old: &Value, wanted: &Value) -> Vec<String> {
        offences(&self.snapshot, &review(user, Some(old), Some(&sent(user, old, wanted))))
    }
}

/// What the webhook is sent for that write.
fn sent(user: &str, old: &Value, wanted: &Value) -> Value {
    let mut new = old.clone();
    new["spec"] = wanted["spec"].clone();
    let Some(entries) = old["metadata"]["managedFields"].as_array() else { return new };
    let manager = if user.starts_with("system:") { "operator" } else { "kubectl-edit" };
    let mut own = changed(old, &new);
    let mut others = Vec::new();
    for before in entries {
        let kept = unchanged(&before["fieldsV1"], old, &new);
        if before["manager"] == manager {
            kept.iter().for_each(|kept| json_patch::merge(own.get_or_insert(json!({})), kept));
        } else {
            others.push(entry(
                before["manager"].as_str().unwrap(),
                before["operation"].as_str().unwrap(),
                kept,
            ));
        }
    }
    let entries = others.into_iter().chain([entry(manager, "Update", own)]);
    new["metadata"]["managedFields"] = entries.filter(|entry| !entry["fieldsV1"].is_null()).collect();
    new
}

fn entry(manager: &str, operation: &str, fields: Option<Value>) -> Value {
    json!({"manager": manager, "operation": operation, "time": "2030-01-01T00:00:00Z", "fieldsV1": fields})
}

/// The set of the fields that `new` has and `old` lacks or has otherwise.
fn changed(old: &Value, new: &Value) -> Option<Value> {
    let Some(members) = new.as_object().filter(|members| !members.is_empty()) else { return Some(json!({})) };
    let differing = members.iter().filter(|(key, member)| old.get(key) != Some(member));
    let set: Map<_, _> = differing
        .filter_map(|(key, member)| Some((format!("f:{key}"), changed(&old[key], member)?)))
        .collect();
    (!set.is_empty()).then(|| set.into())
}

/// What is left of `set` after the write.
fn unchanged(set: &Value, old: &Value, new: &Value) -> Option<Value> {
    let members = set.as_object().unwrap();
    if members.is_empty() {
        return (old == new).then(|| json!({}));
    }
    let kept = members.iter().filter_map(|(name, inner)| {
        Some((name.clone(), unchanged(inner, old.get(&name[2..])?, new.get(&name[2..])?)?))
    });
    Some(kept.collect::<Map<_, _>>()).filter(|kept| !kept.is_empty()).map(Value::from)
}
