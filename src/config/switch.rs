//! A field or annotation that tells an applier how to behave, such as `spec.suspend: true`.

use serde::Deserialize;
use serde_json::Value;

use super::or_empty;
use crate::json::{Json, Path, Step};
use crate::text::Pattern;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Switch {
    #[serde(default)]
    pub of: PauseTarget,
    /// The keys that lead to it.
    pub at: Vec<String>,
    /// Without one, it is set while the field is absent.
    pub value: Option<Value>,
    /// While it is set, the controller answers no request to reconcile either.
    #[serde(default)]
    pub stops_reconciling: bool,
    /// API groups in which every kind has it too.
    #[serde(default, deserialize_with = "or_empty")]
    pub groups: Vec<Pattern>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PauseTarget {
    #[default]
    Owner,
    /// Any object that the applier has applied.
    Object,
}

impl Switch {
    pub fn keys(&self) -> Vec<&str> {
        self.at.iter().map(String::as_str).collect()
    }

    /// Its key, if it is an annotation.
    pub fn annotation(&self) -> Option<&str> {
        match self.at.as_slice() {
            [metadata, annotations, key] if metadata == "metadata" && annotations == "annotations" => {
                Some(key)
            }
            _ => None,
        }
    }

    /// Flux reads an object's switches from its labels as well.
    fn key_paths(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        let has_label = self.of == PauseTarget::Object && self.annotation().is_some();
        let keys = move |is_label: bool| {
            self.at
                .iter()
                .enumerate()
                .map(move |(depth, key)| if is_label && depth == 1 { "labels" } else { key })
        };
        [false].into_iter().chain(has_label.then_some(true)).map(keys)
    }

    /// Where it may be, as findings spell it.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.key_paths().map(|keys| Path(keys.map(Step::Key).collect()).to_string())
    }

    pub fn is_set_in(&self, tree: &Json<'_>) -> bool {
        let found = self.key_paths().filter_map(|mut keys| keys.try_fold(tree, Json::get));
        let mut found = found.filter(|value| **value != Json::Null);
        let Some(wanted) = &self.value else { return found.next().is_none() };
        let wanted = || wanted.as_str().map_or_else(|| wanted.to_string(), Into::into);
        found.filter_map(Json::spelling).any(|value| value.eq_ignore_ascii_case(&wanted()))
    }
}

/// `spec.suspend: true`
impl std::fmt::Display for Switch {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let path = self.paths().next().unwrap_or_default();
        match &self.value {
            Some(value) => write!(out, "{path}: {value}"),
            None => write!(out, "no {path}"),
        }
    }
}
