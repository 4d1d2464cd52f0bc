//! Helm 3 and Argo CD send a field that the kind does not have, and the server drops it. Many charts have one.
//! It then looks just like a field that somebody has removed, and only the server's OpenAPI tells them apart.
//! That is large, so it is read only once such a field has been found.

use std::collections::HashMap;

use tokio::sync::Mutex;

use super::{Inspector, Report, ScanResult};
use crate::MIB;
use crate::cluster::Api;
use crate::compare::Change;
use crate::json::Object;
use crate::kubernetes::OpenApi;

const MAX_DOCUMENT: usize = 32 * MIB;

/// By path. `None` for one that cannot be read.
#[derive(Default)]
pub struct OpenApiCache(Mutex<HashMap<String, Option<OpenApi>>>);

impl ScanResult {
    pub(super) fn may_have_dropped_fields(&self) -> bool {
        self.scanned.drift.iter().any(|field| field.finding.change == Change::Removed)
    }
}

impl Inspector<'_> {
    /// Reports items of a list whose results [`ScanResult::may_have_dropped_fields`].
    pub(super) async fn report_with_openapi(
        &self,
        api: &Api,
        items: &[String],
        (api_version, kind): (&str, &str),
        report: Report<'_>,
    ) {
        for live in items.iter().filter_map(|item| Object::parse_item(item, api_version, kind).ok()) {
            self.seen_with_openapi(api, &live).await.into_iter().for_each(&mut *report);
        }
    }

    /// Like [`Self::seen`], for an object whose result [`ScanResult::may_have_dropped_fields`].
    pub(super) async fn seen_with_openapi(&self, api: &Api, live: &Object<'_>) -> Option<ScanResult> {
        let (group, version) = live.api();
        let path = format!("/openapi/v3{}", Api::path(group, version, "", "", ""));
        let mut documents = self.openapi.0.lock().await;
        if !documents.contains_key(&path) {
            let text = api.text_up_to(&path, "application/json", MAX_DOCUMENT).await.ok().flatten();
            documents.insert(path.clone(), text.and_then(|text| serde_json::from_str(&text).ok()));
        }
        self.seen_knowing(live, documents.get(&path)?.as_ref())
    }
}
