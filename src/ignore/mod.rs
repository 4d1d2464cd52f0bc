//! Ignore rules. A rule selects objects, and paths in them; it deletes nothing, so indexes never
//! shift and we can tell which rule hid what. Pure: the caller reads the files.

mod filter;
pub mod import;
mod jq;
mod jq_plain;
mod jq_program;
mod jq_stem;
mod jq_syntax;
mod labels;
mod near_miss;
mod pointer;
mod pointer_fix;
mod read;
mod selection;
mod suggest;

use std::sync::Arc;

use serde::Serialize;

use crate::json::Json;
use crate::kubernetes::ObjectRef;
use crate::text::Pattern;
use crate::text::{Place, one_line};
pub use filter::{Filter, RuleUse};
pub use jq::{Jq, JqSteps};
use labels::LabelSelector;
pub use pointer::Pointer;
pub use pointer_fix::fix;
pub use selection::Segment;
pub use suggest::{RuleDraft, yaml_scalar};

#[derive(Debug)]
pub struct Rule {
    /// Names the rule in metrics.
    pub id: String,
    pub place: Place,
    pub selector: Selector,
    pub paths: Vec<PathRule>,
    pub managers: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Selector {
    pub group: Pattern,
    pub kind: Pattern,
    pub name: Pattern,
    pub namespace: Pattern,
    /// These three come only from Flux's rules.
    pub version: Pattern,
    pub labels: LabelSelector,
    pub annotations: LabelSelector,
}

#[derive(Debug)]
pub struct PathRule {
    pub place: Place,
    pub text: String,
    pub matcher: Matcher,
}

#[derive(Debug)]
pub enum Matcher {
    Pointer(Pointer),
    Jq(Jq),
}

impl Rule {
    /// Whether an object's labels or annotations may decide what it covers.
    fn reads_labels(&self) -> bool {
        let is_reader = |path: &PathRule| {
            matches!(path.matcher, Matcher::Jq(_))
                && ["labels", "annotations"].iter().any(|map| path.text.contains(map))
        };
        !self.selector.labels.is_empty()
            || !self.selector.annotations.is_empty()
            || self.paths.iter().any(is_reader)
    }
}

impl Selector {
    /// Each name pattern, with what it is called and what it is held against.
    pub fn fields<'a>(&'a self, object: ObjectRef<'a>) -> [(&'static str, &'a Pattern, &'a str); 5] {
        [
            ("kind", &self.kind, object.kind),
            ("group", &self.group, object.group),
            ("name", &self.name, object.name),
            ("namespace", &self.namespace, object.namespace),
            ("version", &self.version, object.version),
        ]
    }

    pub fn matches_names(&self, object: ObjectRef<'_>) -> bool {
        self.fields(object).iter().all(|(_, pattern, value)| pattern.matches(value))
    }

    /// Labels are read from git, so that an edit cannot label itself into a rule.
    pub fn matches_labels(&self, git: &Json<'_>) -> bool {
        self.labels.matches(git, "labels") && self.annotations.matches(git, "annotations")
    }
}

/// Rules, and what was noticed while reading them.
#[derive(Debug, Default)]
pub struct RuleSet {
    pub rules: Vec<Arc<Rule>>,
    pub advice: Vec<Advice>,
}

/// Something to tell a rule's author.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Advice {
    #[serde(flatten)]
    pub place: Place,
    pub severity: Severity,
    pub message: String,
    pub mend: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A rule in our own config that cannot run. Only `lint` accepts such a config.
    Error,
    /// The rule does nothing, or not what it seems to.
    Warning,
    Note,
}

impl Advice {
    pub fn warning(place: &Place, message: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { place: place.clone(), severity: Severity::Warning, message: message.into(), mend: mend.into() }
    }

    pub fn note(place: &Place, message: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::warning(place, message, mend) }
    }
}

impl std::fmt::Display for Advice {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {}; {}", self.place, one_line(&self.message), one_line(&self.mend))
    }
}
