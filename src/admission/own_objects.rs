//! Answers the reviews of driftgate's own objects: the check's dry run, and a change to the config's ConfigMap.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use tracing::warn;

use super::{Unanswered, response};
use crate::sync::{ConfigFile, Shortfall, Store};
use crate::text::{one_line, some_of};

/// The label of the Lease that the check creates in a dry run, and the annotation with the asker's [`Shortfall`].
pub const CHECK_KEY: &str = "driftgate.dev/check";
/// The warning that proves to the check that we were called.
pub const ANSWERED: &str = "driftgate has answered";
/// Begins a further warning, which names sources.
pub const GUARDS_MORE: &str = "driftgate guards more of: ";
/// The API server's own limit for annotations.
const MAX_SHORTFALL: usize = 256 * 1024;

#[derive(Debug, Clone, Copy)]
pub enum OwnObject {
    Check,
    Config,
}

#[derive(Clone)]
pub struct OwnObjects {
    pub store: Arc<Store>,
    pub config_file: Option<Arc<ConfigFile>>,
}

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: String,
    #[serde(borrow)]
    object: &'a RawValue,
    old_object: Option<Head>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    uid: String,
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "driftgate.dev/check")]
    shortfall: Option<String>,
}

impl OwnObjects {
    pub(super) fn answer(&self, about: OwnObject, body: &[u8]) -> Result<Vec<u8>, Unanswered> {
        let Review { request } = serde_json::from_slice(body)?;
        let answer = match about {
            OwnObject::Check => response::write_plain(&request.uid, None, self.answer_check(&request)?),
            OwnObject::Config => response::write_plain(&request.uid, self.refusal(&request)?, Vec::new()),
        };
        answer.map_err(|_| Unanswered::Internal)
    }

    fn answer_check(&self, request: &Request<'_>) -> serde_json::Result<Vec<String>> {
        let Head { metadata } = serde_json::from_str(request.object.get())?;
        let text = metadata.annotations.shortfall.filter(|text| text.len() <= MAX_SHORTFALL);
        let shortfall: Shortfall =
            text.map_or_else(|| Ok(Shortfall::default()), |text| serde_json::from_str(&text))?;
        let state = self.store.load();
        let sources = state.guards_more_than(&shortfall);
        let guards_more = (!sources.is_empty()).then(|| format!("{GUARDS_MORE}{}", some_of(sources)));
        Ok([ANSWERED.into()].into_iter().chain(guards_more).collect())
    }

    /// A config that we would refuse must not be stored: a replica that restarts could not start with it.
    fn refusal(&self, request: &Request<'_>) -> serde_json::Result<Option<String>> {
        // Reading a config can be costly. Only who may read our ConfigMap knows its uid, and so can make us do that.
        let old_uid = request.old_object.as_ref().map(|old| &old.metadata.uid);
        let is_ours = |file: &&ConfigFile| {
            file.config_map.borrow().as_ref().is_some_and(|ours| ours.metadata.uid.as_ref() == old_uid)
        };
        let Some(file) = self.config_file.as_deref().filter(is_ours) else { return Ok(None) };
        let proposed: ConfigMap = serde_json::from_str(request.object.get())?;
        Ok(file.objection_to(&proposed).map(|problem| {
            warn!(%problem, "a change to the config's ConfigMap was refused");
            format!(
                "driftgate {} cannot run with this config: {} (if the config is for a later version, upgrade the image first)",
                env!("CARGO_PKG_VERSION"),
                one_line(&problem.to_string())
            )
        }))
    }
}
