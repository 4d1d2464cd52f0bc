//! The `AdmissionReview` that goes back.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use super::decision::{Action, Decision};
use super::message;
use crate::kubernetes::review::API_VERSION;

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

/// The request is allowed unless there is a `refusal`.
pub fn write(decision: &Decision, refusal: Option<String>) -> serde_json::Result<Vec<u8>> {
    let (patch, warnings) = (decision.patch.as_ref(), message::warnings(decision, refusal.as_deref()));
    serialize(Response {
        patch_type: patch.map(|_| "JSONPatch"),
        patch: patch.map(|json| BASE64_STANDARD.encode(json)),
        audit_annotations: audit_annotations(decision),
        ..Response::new(&decision.uid, refusal, warnings)
    })
}

/// The same for a request that is not judged for drift.
pub fn write_plain(uid: &str, refusal: Option<String>, warnings: Vec<String>) -> serde_json::Result<Vec<u8>> {
    serialize(Response::new(uid, refusal, warnings))
}

impl<'a> Response<'a> {
    fn new(uid: &'a str, refusal: Option<String>, warnings: Vec<String>) -> Self {
        Self {
            uid,
            allowed: refusal.is_none(),
            status: refusal.map(|message| Status { code: 403, reason: "Forbidden", message }),
            patch_type: None,
            patch: None,
            warnings,
            audit_annotations: BTreeMap::new(),
        }
    }
}

fn serialize(response: Response<'_>) -> serde_json::Result<Vec<u8>> {
    let mut body = Vec::with_capacity(2048);
    serde_json::to_writer(
        &mut body,
        &Review { api_version: API_VERSION, kind: "AdmissionReview", response },
    )?;
    Ok(body)
}

fn audit_annotations(decision: &Decision) -> BTreeMap<&'static str, String> {
    let mut annotations = BTreeMap::new();
    if let Some(drift) = decision.drift() {
        annotations.insert("action", decision.action.name().into());
        annotations.insert("drift", message::summary(drift));
        annotations.insert("declared-in", drift.provenance.to_string());
    }
    if let Some(create) = decision.unmanaged() {
        annotations.insert("action", decision.action.name().into());
        annotations.insert("unmanaged", create.object.to_string());
    }
    if let (Action::BreakGlass(grant), _) | (_, Some(grant)) = (&decision.action, &decision.opened) {
        annotations.insert("break-glass", grant.reason.clone());
    }
    annotations
}
