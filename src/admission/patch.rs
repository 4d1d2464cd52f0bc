//! Brings the drift annotation to the value it must have, whatever the client sent.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Outcome;
use super::decision::Decision;
use crate::declared::annotation::{self, Annotation, Edit};
use crate::ignore::Pointer;
use crate::json::{Json, LAST_APPLIED, Object};
use crate::verdict::review::{Operation, Request};
use crate::verdict::{Offence, Verdict};

/// The API server refuses an object whose annotations are larger than this together.
const MAX_ANNOTATIONS: usize = 256 * 1024;

pub fn patch(
    request: &Request<'_>,
    decision: &Decision,
    now: Timestamp,
) -> serde_json::Result<Option<Vec<u8>>> {
    let can_patch = request.sub_resource != "scale" && request.operation != Operation::Delete;
    let Some((verdict, object)) =
        decision.verdict.as_ref().zip(request.object.as_ref()).filter(|_| can_patch)
    else {
        return Ok(None);
    };
    let wanted = wanted(request, decision, verdict, now);
    if wanted.is_empty() && verdict.managed_fields.is_none() && object.annotation(annotation::KEY)?.is_none()
    {
        return Ok(None);
    }
    let hand_back = verdict
        .managed_fields
        .as_ref()
        .map(|it| json!({"op": "add", "path": "/metadata/managedFields", "value": it}));
    let operations: Vec<_> = set_annotation(object.get()?, wanted).into_iter().chain(hand_back).collect();
    (!operations.is_empty()).then(|| serde_json::to_vec(&operations)).transpose()
}

fn wanted(request: &Request<'_>, decision: &Decision, verdict: &Verdict, now: Timestamp) -> Annotation {
    let mut wanted = verdict.carried.clone();
    if let (Outcome::Annotated, Some(drift)) = (decision.outcome(), &verdict.drift)
        && let Offence::Fields(fields) = &drift.offence
    {
        let edit = Edit::new(&request.user_info.username, now, decision.why().map(Into::into));
        wanted.record(&fields.blames, &edit, drift.provenance.short_revision());
        wanted.kept = fields.kept.clone();
        wanted.truncated |= fields.total > fields.blames.len();
    }
    wanted
}

fn set_annotation(object: &Object<'_>, wanted: Annotation) -> Option<Value> {
    let keys = ["metadata", "annotations", annotation::KEY];
    let text = wanted.into_text(room(object));
    if text.as_deref() == object.annotation(annotation::KEY) {
        return None;
    }
    Some(match (text, object.tree.at(&keys[..2])) {
        (None, _) => json!({"op": "remove", "path": Pointer::spell(keys)}),
        (Some(text), Some(Json::Map(_))) => json!({"op": "add", "path": Pointer::spell(keys), "value": text}),
        (Some(text), _) => {
            json!({"op": "add", "path": Pointer::spell(&keys[..2]), "value": {annotation::KEY: text}})
        }
    })
}

/// What the other annotations leave. Taking more would make the API server refuse the write.
fn room(object: &Object<'_>) -> usize {
    let others = object.tree.at(&["metadata", "annotations"]).map_or(&[][..], Json::members);
    let sizes = others
        .iter()
        .filter(|(key, _)| key != annotation::KEY)
        .map(|(key, value)| key.len() + value.text().map_or(0, str::len));
    let left =
        MAX_ANNOTATIONS.saturating_sub(sizes.sum::<usize>() + annotation::KEY.len() + LAST_APPLIED.len());
    let last_applied = object.last_applied.filter(|text| text.at_most() + annotation::MAX_BYTES > left);
    left.saturating_sub(last_applied.and_then(|text| text.read::<String>().ok()).map_or(0, |text| text.len()))
}
