//! The config file. `docs/config.md` describes each key.

mod applier;
mod load;
mod mode_override;
mod source;
mod switch;
mod unmanaged;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use crate::ignore::{Advice, RuleSet};
use crate::kubernetes::identities;
use crate::text::{Pattern, Place};
pub use applier::{Applier, Failure, OwnerKind, ReconcileRequest};
pub use load::DefaultAppliers;
pub use mode_override::{Choice, ModeOverride, Requesters, fits};
pub use source::{Auth, Chart, Origin, Remote, SourceConfig, is_exact_version};
pub use switch::{PauseTarget, Switch};
pub use unmanaged::{IgnoreEntry, Unmanaged};

#[derive(Debug)]
pub struct Config {
    /// For what appliers declare. Each source has its own.
    pub mode: Mode,
    /// The first that fits decides, also over a source's own mode.
    pub mode_overrides: Vec<ModeOverride>,
    pub additions: Additions,
    pub appliers: Vec<Applier>,
    pub appliers_place: Place,
    /// The built-in writers and the file's.
    pub trusted: Trusted,
    pub rules: RuleSet,
    pub break_glass: BreakGlass,
    pub scan: Scan,
    pub unmanaged: Unmanaged,
    pub sources: Vec<Arc<SourceConfig>>,
    /// The config file and those it imports rules from, as they were read.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// The SHA-256 of those files, one after another.
    pub digest: String,
}

/// From the softest to the strictest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Audit,
    #[default]
    Annotate,
    Reject,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Audit => "audit",
            Self::Annotate => "annotate",
            Self::Reject => "reject",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Additions {
    #[default]
    People,
    Everyone,
    Nobody,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trusted {
    #[serde(deserialize_with = "or_empty")]
    pub users: Vec<Pattern>,
    #[serde(deserialize_with = "or_empty")]
    pub groups: Vec<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct BreakGlass {
    #[serde(deserialize_with = "or_empty")]
    pub groups: Vec<Pattern>,
    pub max_duration: Period,
}

impl Default for BreakGlass {
    fn default() -> Self {
        let groups = identities::ADMINISTRATOR_GROUPS.iter().map(|group| Pattern::Exact((*group).into()));
        Self { groups: groups.collect(), max_duration: Period::seconds(4 * 3600) }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scan {
    pub enabled: bool,
    pub interval: Period,
    /// How long the applier has to catch up with a commit.
    pub grace: Period,
    /// Keep policy reports of what it finds.
    pub reports: bool,
}

impl Default for Scan {
    fn default() -> Self {
        Self { enabled: true, interval: Period::seconds(300), grace: Period::seconds(600), reports: false }
    }
}

/// A duration as people write it: `30s`, `5m`, `1h30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Duration);

impl Period {
    const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl TryFrom<String> for Period {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const RANGE: std::ops::RangeInclusive<Duration> =
            Duration::from_millis(10)..=Duration::from_secs(3650 * 86_400);
        let duration =
            humantime::parse_duration(&text).map_err(|_| "expected a duration such as 30s, 5m or 1h30m")?;
        RANGE
            .contains(&duration)
            .then_some(Self(duration))
            .ok_or("expected a duration between 10ms and 3650d")
    }
}

impl std::str::FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
    }
}

/// A key with nothing under it, as when its entries are commented out, holds an empty list or map.
fn or_empty<'de, D: serde::Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl Config {
    /// Each set of rules, with the source that it is limited to.
    pub fn rule_sets(&self) -> impl Iterator<Item = (Option<&str>, &RuleSet)> {
        let own = self.sources.iter().map(|source| (Some(source.name.as_str()), &source.rules));
        std::iter::once((None, &self.rules)).chain(own)
    }

    /// Whether people's creates concern us: they may make an unmanaged object, or one that an owner lists.
    pub fn judges_creates(&self) -> bool {
        self.unmanaged.enabled || !self.appliers.is_empty()
    }

    pub fn advice(&self) -> impl Iterator<Item = &Advice> {
        self.rule_sets().flat_map(|(_, set)| &set.advice)
    }
}

#[cfg(test)]
mod tests;
