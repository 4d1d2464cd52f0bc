//! `modeOverrides`: another mode for some objects, or for some of those who write them.

use serde::{Deserialize, Deserializer};

use super::{Mode, or_empty};
use crate::text::{Pattern, Place};

/// A key that is left out fits everything, and one with an empty list nothing.
pub type Choice = Option<Vec<Pattern>>;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModeOverride {
    pub mode: Mode,
    #[serde(default, deserialize_with = "choice")]
    pub namespaces: Choice,
    #[serde(default, deserialize_with = "choice")]
    pub kinds: Choice,
    #[serde(default, alias = "owners", deserialize_with = "choice")]
    pub sources: Choice,
    pub requesters: Option<Requesters>,
    #[serde(default, deserialize_with = "choice")]
    pub users: Choice,
    #[serde(default, deserialize_with = "choice")]
    pub groups: Choice,
    /// `modeOverrides[0]`.
    #[serde(skip)]
    pub id: String,
    #[serde(skip)]
    pub place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Requesters {
    People,
    ServiceAccounts,
}

pub(super) fn choice<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Choice, D::Error> {
    or_empty(deserializer).map(Some)
}

impl ModeOverride {
    /// As the log and `--explain` name it.
    pub fn cite(&self) -> String {
        format!("{} at {}", self.id, self.place)
    }

    pub fn is_for_everyone(&self) -> bool {
        self.requesters.is_none() && self.users.is_none() && self.groups.is_none()
    }
}

/// Whether `choice` fits a thing that goes by any of these names.
pub fn fits<T: AsRef<str>>(choice: &Choice, names: impl IntoIterator<Item = T>) -> bool {
    let Some(patterns) = choice else { return true };
    names.into_iter().any(|name| patterns.iter().any(|pattern| pattern.matches(name.as_ref())))
}
