//! `unmanaged`: what to do about the objects that people make beside git's.

use serde::Deserialize;

use super::{Mode, or_empty};
use crate::kubernetes::ObjectRef;
use crate::text::{Pattern, Place};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Unmanaged {
    pub enabled: bool,
    /// Without one, it is the top level's, but at most `annotate`.
    pub mode: Option<Mode>,
    #[serde(deserialize_with = "or_empty")]
    pub ignore: Vec<IgnoreEntry>,
}

/// A key that is left out matches everything.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IgnoreEntry {
    pub group: Pattern,
    pub kind: Pattern,
    #[serde(deserialize_with = "any_if_empty")]
    pub namespace: Pattern,
    #[serde(deserialize_with = "any_if_empty")]
    pub name: Pattern,
    #[serde(skip)]
    pub place: Place,
}

impl Default for Unmanaged {
    fn default() -> Self {
        Self { enabled: true, mode: None, ignore: Vec::new() }
    }
}

/// As in an ignore rule.
fn any_if_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Pattern, D::Error> {
    let pattern = Pattern::deserialize(deserializer)?;
    Ok(if pattern.exact() == Some("") { Pattern::Any } else { pattern })
}

impl Unmanaged {
    pub fn rejects(&self) -> bool {
        self.enabled && self.mode == Some(Mode::Reject)
    }

    /// Whether no object of this kind can be unmanaged.
    pub fn ignores_kind(&self, group: &str, kind: &str) -> bool {
        self.ignore.iter().any(|entry| {
            matches!((&entry.namespace, &entry.name), (Pattern::Any, Pattern::Any))
                && entry.matches_kind(group, kind)
        })
    }
}

impl IgnoreEntry {
    pub fn matches_kind(&self, group: &str, kind: &str) -> bool {
        self.kind.matches(kind) && self.group.matches(group)
    }

    /// A Namespace counts as being in itself.
    pub fn matches(&self, object: ObjectRef<'_>) -> bool {
        self.matches_kind(object.group, object.kind)
            && self.namespace.matches(object.home())
            && self.name.matches(object.name)
    }

    pub(super) fn matches_everything(&self) -> bool {
        [&self.group, &self.kind, &self.namespace, &self.name].iter().all(|key| matches!(key, Pattern::Any))
    }
}
