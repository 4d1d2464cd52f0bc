//! The drift annotation: a hint, kept on the object, of which paths have drifted, who did it and when.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::json::{Naming, Object, Path, rest_below};
use crate::text::shorten;

pub const KEY: &str = "driftgate.dev/drift";
/// How the baseline and unmanaged annotations begin, before the kind of their object. Match conditions go by it.
pub const OBJECT_PREFIX: &str = r#"{"object":""#;
/// Of the whole value.
pub const MAX_BYTES: usize = 32 * 1024;
/// More than fit in those bytes.
pub const MAX_FIELDS: usize = 512;
const MAX_PATHS: usize = 32;
const MAX_USER: usize = 256;
/// How many list entries up an annotated path may lie, and still be taken for a difference.
const ENCLOSING_ENTRIES: usize = 4;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Annotation {
    /// The first paths of `fields`. Only the stored form has them.
    paths: Vec<String>,
    /// Who last introduced drift, and the commit that they drifted from.
    pub by: String,
    pub commit: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Blame>,
    /// More has drifted than the annotation can name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

/// One drifted path.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Blame {
    pub path: String,
    /// The path with added list entries named by their content, where it has any that lack keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    /// Absent for a path that only `paths` names.
    #[serde(flatten)]
    pub edit: Option<Edit>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub by: String,
    pub time: Timestamp,
    /// The reason of the break-glass that let it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

impl Edit {
    pub fn new(by: &str, now: Timestamp, why: Option<String>) -> Self {
        let time = Timestamp::from_second(now.as_second()).unwrap_or(now);
        Self { by: shorten(by.into(), MAX_USER), time, why }
    }
}

impl Blame {
    pub fn at(path: &Path<'_>) -> Self {
        let id = path.contents().next().map(|_| path.text(Naming::Content));
        Self { path: path.text(Naming::Index), id, edit: None }
    }

    fn id(&self) -> &str {
        self.id.as_ref().unwrap_or(&self.path)
    }
}

impl Annotation {
    /// What cannot be read names no path, and so goes away with the next write.
    pub fn read(text: Option<&str>) -> Self {
        let Some(mut annotation) = text.and_then(|text| serde_json::from_str::<Self>(text).ok()) else {
            return Self::default();
        };
        annotation.fields.truncate(MAX_FIELDS);
        let mut fields = Vec::new();
        for path in std::mem::take(&mut annotation.paths).into_iter().take(MAX_PATHS) {
            fields.push(match annotation.fields.iter().position(|field| field.path == path) {
                Some(position) => annotation.fields.remove(position),
                None => Blame { path, ..Blame::default() },
            });
        }
        annotation.fields.splice(..0, fields);
        annotation
    }

    pub fn of(object: &Object<'_>) -> Self {
        Self::read(object.annotation(KEY))
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && !self.truncated
    }

    /// The same, about no path yet.
    pub fn emptied(&self) -> Self {
        Self { by: self.by.clone(), commit: self.commit.clone(), ..Self::default() }
    }

    /// Adds the paths that one write has drifted.
    pub fn add(&mut self, drifted: &[Blame], edit: &Edit, commit: &str) {
        for blame in drifted {
            let blame = Blame { edit: Some(edit.clone()), ..blame.clone() };
            match self.fields.iter_mut().find(|known| known.id() == blame.id()) {
                Some(known) => *known = blame,
                None => self.fields.push(blame),
            }
        }
        (self.by, self.commit) = (edit.by.clone(), commit.into());
    }

    /// The annotation's value in at most `byte_budget` bytes, or `None` when there is no drift to tell of.
    pub fn into_text(mut self, byte_budget: usize) -> Option<String> {
        (!self.is_empty()).then_some(())?;
        let mut fields = std::mem::take(&mut self.fields);
        loop {
            self.paths = fields.iter().take(MAX_PATHS).map(|field| field.path.clone()).collect();
            let says_more = |(position, field): &(usize, &Blame)| {
                *position >= MAX_PATHS || field.edit.is_some() || field.id.is_some()
            };
            self.fields =
                fields.iter().enumerate().filter(says_more).map(|(_, field)| field.clone()).collect();
            let text = serde_json::to_string(&self).ok()?;
            if text.len() <= byte_budget.min(MAX_BYTES) {
                return Some(text);
            }
            self.truncated = true;
            fields.truncate(fields.len().checked_sub(1 + fields.len() / 8)?);
        }
    }
}

/// Finds the annotation's paths that a difference still confirms.
pub struct PathIndex<'a> {
    pub annotation: &'a Annotation,
    positions: BTreeMap<&'a str, usize>,
}

/// An annotated path that still differs.
pub struct Match {
    pub position: usize,
    /// As it is called now that other entries may have come or gone.
    pub blame: Blame,
    /// The annotated path is a list entry around the difference.
    pub encloses: bool,
}

impl<'a> PathIndex<'a> {
    pub fn new(annotation: &'a Annotation) -> Self {
        Self { annotation, positions: annotation.fields.iter().map(Blame::id).zip(0..).collect() }
    }

    pub fn matching(&self, path: &Path<'_>) -> Vec<Match> {
        let mut found = Vec::new();
        if self.positions.is_empty() {
            return found;
        }
        self.find(path, Naming::Content, &mut found);
        if path.contents().any(|[now, old]| now != old) {
            self.find(path, Naming::OldContent, &mut found);
        }
        if path.contents().next().is_some()
            && self.annotation.fields.first().is_some_and(|field| field.edit.is_none())
        {
            self.find(path, Naming::Index, &mut found);
        }
        found
    }

    fn find(&self, path: &Path<'_>, naming: Naming, found: &mut Vec<Match>) {
        let own = path.text(naming);
        let candidates = self.positions.range(own.as_str()..).take_while(|(id, _)| id.starts_with(&own));
        for (rest, position) in
            candidates.filter_map(|(id, position)| Some((rest_below(id, &own)?, *position)))
        {
            let annotated = &self.annotation.fields[position];
            // An index alone is all that a path without an edit has to go by.
            if naming != Naming::Index || annotated.edit.is_none() {
                let now = Blame::at(path);
                let blame = Blame {
                    path: now.path + rest,
                    id: now.id.map(|id| id + rest),
                    edit: annotated.edit.clone(),
                };
                found.push(Match { position, blame, encloses: false });
            }
        }
        let around =
            own.rmatch_indices(']').map(|(end, _)| &own[..=end]).filter(|entry| entry.len() < own.len());
        for position in around.take(ENCLOSING_ENTRIES).filter_map(|entry| self.positions.get(entry).copied())
        {
            found.push(Match { position, blame: self.annotation.fields[position].clone(), encloses: true });
        }
    }
}
