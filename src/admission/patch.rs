//! Brings our annotations to the values that they must have, whatever the client sent.

use serde_json::{Value, json};

use super::Outcome;
use super::decision::{Action, Decision};
use crate::declared::annotation::{self, Annotation, Blame, Edit};
use crate::declared::baseline::{self, Tampering};
use crate::declared::release::{RECORD_PREFIX, is_release};
use crate::declared::unmanaged::{self, Creation};
use crate::ignore::Pointer;
use crate::json::{Json, LAST_APPLIED, Object, Path};
use crate::verdict::{Judge, Offence, Requester, Verdict};

/// The API server refuses an object whose annotations are larger than this together.
const MAX_ANNOTATIONS: usize = 256 * 1024;
/// etcd refuses a request of more than 1.5 MiB by default. The rest is left for its framing, for encryption,
/// and for what the server and later webhooks add.
const MAX_OBJECT: usize = 1536 * 1024 - 16 * 1024;
const OUR_KEYS: [&str; 3] = [baseline::KEY, annotation::KEY, unmanaged::KEY];

/// A JSON patch, if the admitted write needs one.
pub fn patch(judge: &Judge<'_, '_>, decision: &Decision) -> serde_json::Result<Option<Vec<u8>>> {
    let (Some(verdict), Some(sent), Some(new)) =
        (&decision.verdict, &judge.request.object, &judge.subject.new)
    else {
        return Ok(None);
    };
    let is_dry_run = judge.request.dry_run;
    // Whatever we wrote would show in a preview as a change. The applier's own dry run is the exception:
    // Flux applies only if that shows a change, and its apply is what clears our annotations.
    if is_dry_run && judge.requester != Requester::Trusted {
        return Ok(None);
    }
    let operations = if judge.request.sub_resource == "scale" {
        let add = |entries| json!({"op": "add", "path": "/metadata/managedFields", "value": entries});
        judge.remember_count().filter(|_| !is_dry_run).map(add).into_iter().collect()
    } else {
        let sent = sent.get()?;
        let byte_budget = byte_budget(sent, judge.request.object_bytes);
        let drift = drift_annotation(judge, decision, verdict);
        // Git's values matter more than who changed them, so they get most of the budget.
        let saved = judge.remember(verdict, matches!(decision.action, Action::Audit), byte_budget / 3 * 2);
        let drift = drift.into_text(byte_budget - saved.as_ref().map_or(0, String::len));
        // An object that has this one has neither of the others.
        let creation = creation(judge, decision, verdict).and_then(|creation| creation.to_text());
        let creation = creation.filter(|text| text.len() <= byte_budget);
        // Argo CD's client-side apply sends nothing if an export has brought its own last-applied back to the byte.
        let is_recreated = saved.is_some() && judge.subject.old.is_none() && judge.baselines.is_empty();
        let last_applied = sent.last_applied.as_ref().filter(|_| is_recreated).map(|text| format!("{text} "));
        let ours = OUR_KEYS.into_iter().zip([saved.as_deref(), drift.as_deref(), creation.as_deref()]);
        let is_stored = |key| judge.subject.old.as_ref().is_some_and(|old| old.annotation(key).is_some());
        let ours = ours.filter(|(key, _)| !is_dry_run || is_stored(key));
        let rolled_back = judge.subject.rolled_back.iter().map(|key| (key.as_str(), new.annotation(key)));
        let last_applied = last_applied.as_deref().map(|text| (LAST_APPLIED, Some(text)));
        set_annotations(sent, ours.chain(rolled_back).chain(last_applied))
    };
    (!operations.is_empty()).then(|| serde_json::to_vec(&operations)).transpose()
}

fn edit(judge: &Judge<'_, '_>, decision: &Decision) -> Edit {
    Edit::new(&judge.request.user_info.username, judge.context.world.now, decision.why().map(Into::into))
}

fn creation(judge: &Judge<'_, '_>, decision: &Decision, verdict: &Verdict) -> Option<Creation> {
    let (Some(create), Some(new), id) = (&verdict.unmanaged, &judge.subject.new, judge.subject.id) else {
        return verdict.creation.clone();
    };
    // Helm would drop it from a record with its next write.
    let is_record = is_release(&create.object) && id.name.starts_with(RECORD_PREFIX);
    (decision.outcome() == Outcome::Annotated && !is_record)
        .then(|| Creation::new(id, new, edit(judge, decision), &create.manager))
}

fn drift_annotation(judge: &Judge<'_, '_>, decision: &Decision, verdict: &Verdict) -> Annotation {
    let mut wanted = verdict.carried.clone();
    let drift = verdict.drift.as_ref().filter(|_| decision.outcome() == Outcome::Annotated);
    let commit = drift.map_or("", |drift| drift.provenance.short_revision());
    let edit = || edit(judge, decision);
    match drift.map(|drift| &drift.offence) {
        Some(Offence::Fields(fields)) => {
            wanted.add(&fields.blames, &edit(), commit);
            wanted.truncated |= fields.total > fields.blames.len();
        }
        Some(Offence::Created { .. }) => {
            wanted.add(&[Blame::at(&Tampering::LeftNoFields.path())], &edit(), commit)
        }
        _ => {}
    }
    // On a Helm release's record it marks the revision as made by hand, so that it replaces no baseline.
    let creates_record = judge.record.is_some() && judge.subject.old.is_none();
    if creates_record && (drift.is_some() || verdict.is_hand_made_record) {
        wanted.add(&[Blame::at(&Path::of_keys(&["data", "release"]))], &edit(), commit);
    }
    wanted
}

/// The operations that give each key its value, or remove it.
fn set_annotations<'k>(
    object: &Object<'_>,
    wanted: impl Iterator<Item = (&'k str, Option<&'k str>)>,
) -> Vec<Value> {
    let map = ["metadata", "annotations"];
    let mut has_map = matches!(object.tree.at(&map), Some(Json::Map(_)));
    let operations = wanted.filter(|(key, value)| object.annotation(key) != *value).map(|(key, value)| {
        let path = Pointer::spell([map[0], map[1], key]);
        match value {
            None => json!({"op": "remove", "path": path}),
            Some(value) if std::mem::replace(&mut has_map, true) => {
                json!({"op": "add", "path": path, "value": value})
            }
            Some(value) => json!({"op": "add", "path": Pointer::spell(map), "value": {key: value}}),
        }
    });
    operations.collect()
}

/// How many bytes the values of our annotations may have together. More would make a legal write fail.
fn byte_budget(object: &Object<'_>, object_bytes: usize) -> usize {
    let annotations = object.tree.at(&["metadata", "annotations"]).map_or(&[][..], Json::members);
    let bytes_of = |is_ours: bool| -> usize {
        let chosen = annotations.iter().filter(|(key, _)| OUR_KEYS.contains(&&**key) == is_ours);
        chosen.map(|(key, value)| key.len() + value.text().map_or(0, str::len)).sum()
    };
    let keys = OUR_KEYS.iter().map(|key| key.len()).sum::<usize>() + LAST_APPLIED.len();
    let last_applied = object.last_applied.as_ref().map_or(0, |text| text.len());
    let in_annotations = MAX_ANNOTATIONS.saturating_sub(bytes_of(false) + keys + last_applied);
    // The server limits these two to well below what etcd takes.
    if matches!((object.api().0, object.tree.text_at(&["kind"])), ("", Some("ConfigMap" | "Secret"))) {
        return in_annotations;
    }
    // A custom resource is stored as JSON, where each quote in our values takes two bytes.
    let in_etcd = (MAX_OBJECT + bytes_of(true)).saturating_sub(object_bytes) / 2;
    in_annotations.min(in_etcd)
}
