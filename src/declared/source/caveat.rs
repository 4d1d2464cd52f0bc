//! Where a source is not read as its applier would read it, and what its owner can do.

use crate::ignore::Advice;
use crate::text::{Place, short_line};

const FOLLOW: &str = "follow the applier with `appliers` in place of this source";

#[derive(Debug, Clone, PartialEq)]
pub struct Caveat {
    pub kind: CaveatKind,
    place: Place,
    /// The key, file or name that it is about.
    subject: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CaveatKind {
    Empty,
    PathRemoved,
    Jsonnet,
    NestedPackage,
    Submodule,
    Override,
    OtherApplication,
    UnknownVariable,
    VersionRange,
}

impl CaveatKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::PathRemoved => "path-removed",
            Self::Jsonnet => "jsonnet",
            Self::NestedPackage => "nested-package",
            Self::Submodule => "submodule",
            Self::Override | Self::OtherApplication => "override",
            Self::UnknownVariable => "variable",
            Self::VersionRange => "version-range",
        }
    }
}

impl Caveat {
    pub fn new(kind: CaveatKind, place: Place, subject: impl AsRef<str>) -> Self {
        Self { kind, place, subject: short_line(subject.as_ref(), 120) }
    }

    /// A note is for what may well be meant, and a warning for the rest.
    pub fn advice(&self, source: &str) -> Advice {
        let subject = &self.subject;
        let warning = |message: &str, remedy: &str| {
            Advice::warning(&self.place, format!("source {source} {message}"), remedy)
        };
        let note = |message: &str, remedy: &str| {
            Advice::note(&self.place, format!("source {source} {message}"), remedy)
        };
        match self.kind {
            CaveatKind::Empty => warning(
                "declares nothing, so it guards nothing",
                "check its `path`, `include` and `exclude`, and what `diff --explain` lists as not compared",
            ),
            CaveatKind::PathRemoved => warning(
                "declares nothing, because a commit removed its path",
                "remove the source, or give it the new path",
            ),
            CaveatKind::Jsonnet => warning(
                "does not evaluate Jsonnet, so this file's objects are not guarded",
                &format!("`exclude` the file, or {FOLLOW}"),
            ),
            CaveatKind::NestedPackage => note(
                &format!("does not render {subject}"),
                "give that folder a source of its own, and `exclude` it here",
            ),
            CaveatKind::Submodule => note(
                &format!("does not read the submodule {subject}"),
                "give its repository a source of its own",
            ),
            CaveatKind::Override => warning(
                &format!("cannot apply `{subject}` as Argo CD does, so none of its objects is compared"),
                &format!("move the setting into the chart's values or the kustomization, or {FOLLOW}"),
            ),
            CaveatKind::OtherApplication => warning(
                &format!(
                    "is taken for the Application `{subject}`, but this file is for another, so none of its objects is compared"
                ),
                "set the source's `application` to the Application's name",
            ),
            CaveatKind::UnknownVariable => note(
                &format!(
                    "does not compare what depends on the parameter `{subject}`, whose value only Argo CD knows"
                ),
                &format!("to guard that too, {FOLLOW}"),
            ),
            CaveatKind::VersionRange => warning(
                &format!(
                    "may render another version of `{subject}` than the applier did, because none is pinned"
                ),
                "name an exact version, or for a dependency commit Chart.lock",
            ),
        }
    }
}
