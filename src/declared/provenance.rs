//! Where an object is declared, in the form that is shown.

use std::fmt;

use serde::Serialize;

use super::release;
use crate::text::{Place, one_line};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Provenance {
    /// A source's name, an owner or a Helm release as `Kind/namespace/name`, or else an applier's name.
    pub source: String,
    pub revision: String,
    /// Known only for a listed source.
    pub place: Option<Place>,
    pub applied: Option<AppliedFrom>,
}

/// This is also part of `diff`'s JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct AppliedFrom {
    pub applier: String,
    /// `Kustomization flux-system/shop`
    pub owner: Option<String>,
    /// An Application may have several.
    pub locations: Vec<Location>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<FromRelease>,
    /// The applier's own command that applies the object again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<String>,
    /// Why what the owner last applied may not be what git has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<String>,
    #[serde(skip)]
    pub owner_presence: OwnerPresence,
    /// Helm, kubectl and the like may or may not be run from git.
    #[serde(skip)]
    pub is_from_git: bool,
}

/// The Helm release that an object is part of.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct FromRelease {
    pub name: String,
    pub namespace: String,
    /// `shop-1.2.0`
    pub chart: Option<String>,
    /// Absent unless the release's record has been read.
    pub revision: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum OwnerPresence {
    /// We have it, or there is none to have.
    #[default]
    Known,
    /// We have it, but cannot read the source that would tell whether it is behind.
    SourceUnread,
    /// It is not in this cluster, or seems to deploy to another.
    Elsewhere,
    /// It may be among those that cannot be read.
    Unread,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Location {
    /// Never with credentials.
    pub repository: Option<String>,
    /// A folder, or a chart's name.
    pub path: Option<String>,
    /// The one last applied.
    pub revision: Option<String>,
}

impl Provenance {
    /// An owner goes by `name`, `namespace/name` or `Kind/namespace/name`, and by its applier's name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let endings = self.source.match_indices('/').map(|(slash, _)| &self.source[slash + 1..]);
        let of_owner = self
            .applied
            .iter()
            .map(|applied| applied.applier.as_str())
            .chain(endings.filter(|_| self.applied.is_some()));
        [self.source.as_str()].into_iter().chain(of_owner)
    }

    /// The owner's kind, namespace and name. The marks of Argo CD do not always give the namespace.
    pub fn owner_name(&self) -> Option<(&str, Option<&str>, &str)> {
        self.applied.as_ref()?;
        let (kind, rest) = self.source.split_once('/')?;
        Some(rest.split_once('/').map_or((kind, None, rest), |(home, name)| (kind, Some(home), name)))
    }

    pub fn is_from_git(&self) -> bool {
        self.applied.as_ref().is_none_or(|applied| applied.is_from_git)
    }

    /// What declares the object, as the subject of a sentence.
    pub fn declarer(&self) -> &'static str {
        match self.release() {
            _ if self.is_from_git() => "git",
            Some(_) => "the release",
            None => "the last apply",
        }
    }

    pub fn release(&self) -> Option<&FromRelease> {
        self.applied.as_ref()?.release.as_ref()
    }

    pub fn behind(&self) -> Option<&str> {
        self.applied.as_ref()?.behind.as_deref()
    }

    pub fn short_revision(&self) -> &str {
        short(&self.revision)
    }
}

/// The first digits of a commit or digest. A version stays whole.
fn short(revision: &str) -> &str {
    let digits = revision.rsplit(':').next().unwrap_or_default();
    if digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        digits.get(..7).unwrap_or(digits)
    } else {
        revision
    }
}

/// The same for people. A digest keeps its algorithm, so that it does not pass for a commit.
pub(super) fn cite_revision(revision: &str) -> String {
    let algorithm = if revision.contains("sha256:") { "sha256:" } else { "" };
    format!("{algorithm}{}", short(revision))
}

/// `platform@3f2a91c, apps/web.yaml:16`, or `Kustomization flux-system/shop, https://example.com/platform.git@3f2a91c, ./apps`,
/// or `Helm release shop/web, chart shop-1.2.0, revision 3`
impl fmt::Display for Provenance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(AppliedFrom { applier, owner, locations, release, .. }) = &self.applied else {
            write!(out, "{}@{}", self.source, self.short_revision())?;
            return self.place.iter().try_for_each(|place| write!(out, ", {place}"));
        };
        match owner {
            Some(owner) => out.write_str(&one_line(owner))?,
            None => write!(out, "applied by {applier}")?,
        }
        for (position, location) in locations.iter().enumerate() {
            write!(out, "{}{location}", if position == 0 { ", " } else { " and " })?;
        }
        let Some(FromRelease { name, namespace, chart, revision }) = release else { return Ok(()) };
        // An owner's location has the chart, but its name need not be the release's.
        if !self.source.starts_with(release::KIND) && revision.is_some() {
            write!(out, ", release {}/{}", one_line(namespace), one_line(name))?;
        }
        if let Some(chart) = chart.as_ref().filter(|_| locations.is_empty()) {
            write!(out, ", chart {}", one_line(chart))?;
        }
        revision.iter().try_for_each(|revision| write!(out, ", revision {revision}"))
    }
}

impl Location {
    /// For telling where to commit, as a change goes on top of the revision.
    pub fn without_revision(&self) -> String {
        Self { revision: None, ..self.clone() }.to_string()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let revision = self.revision.as_deref().map(cite_revision);
        let at = [self.repository.as_deref(), revision.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("@");
        let parts: Vec<_> =
            [at.as_str()].into_iter().filter(|at| !at.is_empty()).chain(self.path.as_deref()).collect();
        out.write_str(&one_line(&parts.join(", ")))
    }
}
