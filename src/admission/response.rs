//! The `AdmissionReview` that goes back.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use serde::Serialize;
use serde_json::json;

use super::decision::{Action, Decision};
use super::{Outcome, Webhook, message};
use crate::json::Json;
use crate::verdict::review::{API_VERSION, Operation, Request};
use crate::verdict::{Offence, annotation};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

pub fn write(
    webhook: Webhook,
    request: &Request<'_>,
    decision: &Decision<'_>,
) -> serde_json::Result<Vec<u8>> {
    let refusal = match (&decision.action, decision.drift()) {
        (Action::Reject, Some(drift)) => Some(message::rejection(request, decision, drift)),
        (Action::RefuseBreakGlass(why), _) => Some(why.clone()),
        _ => None,
    };
    let can_patch = webhook == Webhook::Mutate && refusal.is_none() && request.sub_resource.is_empty();
    let patch =
        if can_patch && request.operation != Operation::Delete { patch(request, decision)? } else { None };
    let patch = patch.map(|operation| serde_json::to_vec(&[operation])).transpose()?;
    let response = Response {
        uid: &request.uid,
        allowed: refusal.is_none(),
        status: refusal.map(|message| Status { code: 403, reason: "Forbidden", message }),
        patch_type: patch.as_ref().map(|_| "JSONPatch"),
        patch: patch.map(|json| BASE64_STANDARD.encode(json)),
        warnings: message::warnings(decision),
        audit_annotations: audit_annotations(decision),
    };
    let mut body = Vec::with_capacity(2048);
    serde_json::to_writer(
        &mut body,
        &Review { api_version: API_VERSION, kind: "AdmissionReview", response },
    )?;
    Ok(body)
}

/// Brings the drift annotation to the value it must have, whatever the client sent.
fn patch(request: &Request<'_>, decision: &Decision<'_>) -> serde_json::Result<Option<PatchOperation>> {
    let (Some(verdict), Some(object)) = (&decision.verdict, &request.object) else { return Ok(None) };
    let mut wanted = verdict.carried.clone();
    if let (Outcome::Annotated, Some(drift)) = (decision.outcome(), &verdict.drift)
        && let Offence::Fields(fields) = &drift.offence
    {
        let paths = fields.findings.iter().map(|finding| &finding.path);
        wanted.record(paths, &request.user_info.username, drift.entry.source.short_revision());
    }
    let wanted = wanted.text();
    if wanted.as_deref() == object.annotation(annotation::KEY)? {
        return Ok(None);
    }
    let keys = ["metadata", "annotations", annotation::KEY];
    let add = |depth: usize, value| {
        PatchOperation::Add(AddOperation {
            path: PointerBuf::from_tokens(keys[..depth].iter().copied()),
            value,
        })
    };
    Ok(Some(match (wanted, object.get()?.tree.at(&keys[..2])) {
        (None, _) => PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens(keys) }),
        (Some(text), Some(Json::Map(_))) => add(3, text.into()),
        (Some(text), _) => add(2, json!({annotation::KEY: text})),
    }))
}

fn audit_annotations(decision: &Decision<'_>) -> BTreeMap<&'static str, String> {
    let mut annotations = BTreeMap::new();
    if let Some(drift) = decision.drift() {
        annotations.insert("action", decision.action.name().into());
        annotations.insert("drift", message::summary(drift));
        annotations.insert("declared-in", drift.entry.cite(&drift.place()));
    }
    if let (Action::BreakGlass(grant), _) | (_, Some(grant)) = (&decision.action, &decision.opened) {
        annotations.insert("break-glass", grant.reason.clone());
    }
    annotations
}
