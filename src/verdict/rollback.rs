//! `kubectl rollout undo` replaces a Deployment's annotations with those that an old ReplicaSet has copies of.
//! That must not reopen a break-glass or pause the applier again, nor end either.

use super::{Subject, break_glass};
use crate::config::{Config, Switch};
use crate::json::{Json, Object};
use crate::kubernetes::{FieldsEntry, LiveObject};
use crate::pause;

/// Whether `kubectl rollout undo` may have made the entry. A server-side apply is `kubectl` too.
pub fn is_rollback(entry: &FieldsEntry<'_>) -> bool {
    matches!(&*entry.manager, "kubectl" | "kubectl-rollout")
        && !entry.is_apply()
        && entry.has(&["spec", "template"])
}

/// If the write is a rollback, gives the new object those annotations as the old one has them.
pub fn keep_annotations(subject: &mut Subject<'_>, config: &Config) {
    let (Some(old), Some(new), ("apps", "Deployment")) =
        (&subject.old, &subject.new, (subject.id.group, subject.id.kind))
    else {
        return;
    };
    let switches = pause::switches(config, "apps", "Deployment").filter_map(Switch::annotation);
    let keys = [break_glass::REASON, break_glass::UNTIL, pause::KEY].into_iter().chain(switches);
    let changed: Vec<String> =
        keys.filter(|key| old.annotation(key) != new.annotation(key)).map(Into::into).collect();
    let template = ["spec", "template"];
    if changed.is_empty()
        || old.tree.at(&template) == new.tree.at(&template)
        || !new.fields().written_since(old.fields()).into_iter().any(is_rollback)
    {
        return;
    }
    let mut kept = Object::clone(new);
    let annotations = kept.tree.member("metadata".into()).member("annotations".into());
    for key in &changed {
        match old.annotation(key) {
            Some(value) => *annotations.member(key.clone().into()) = Json::Text(value.to_owned().into()),
            None => drop(annotations.remove(key)),
        }
    }
    (subject.new, subject.rolled_back) = (Some(LiveObject::owned(kept)), changed);
}
