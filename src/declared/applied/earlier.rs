//! An admitted edit takes its path from the applier, so the drift annotation keeps git's value.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Record;
use crate::compare::{Change, LOST};
use crate::declared::annotation::Blame;
use crate::json::{Json, Naming, Path, Side, Step, rest_below};
use crate::kubernetes::{EntrySets, member_set};

/// In values. A larger one would not fit in the annotation.
const MAX_VALUE: usize = 4_000;
/// Leaving out a value shorter than this, in bytes, makes less room than dropping a path.
const SMALL_VALUE: usize = 128;
const MAX_STEPS: usize = 128;

/// The part of the drift annotation that stands in for the record.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kept {
    pub applier: String,
    /// Tells the applier's rows apart.
    pub manager: String,
    /// Of the object that this is about.
    pub uid: String,
    /// When it was last added to, by the API server's clock.
    pub as_of: Option<Timestamp>,
    pub earlier: Vec<Earlier>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Earlier {
    pub path: String,
    /// The same path, to be followed.
    at: Vec<Address>,
    git: GitValue,
    /// Of a list entry, in git's list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Address {
    Key(String),
    /// A list entry's keys, with their values.
    Entry(Map<String, Value>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum GitValue {
    Absent,
    /// A Secret's, or too large.
    Unknown,
    Value(Value),
}

impl Kept {
    /// Leaves out the largest value, if that makes room.
    pub fn shed_largest(&mut self) -> bool {
        let size = |earlier: &Earlier| {
            if let GitValue::Value(value) = &earlier.git { value.to_string().len() } else { 0 }
        };
        let largest = self
            .earlier
            .iter_mut()
            .max_by_key(|earlier| size(earlier))
            .filter(|earlier| size(earlier) > SMALL_VALUE);
        largest.map(|earlier| earlier.git = GitValue::Unknown).is_some()
    }

    pub fn retain_for(&mut self, drifted: &[Blame]) {
        self.earlier.retain(|earlier| drifted.iter().any(|blame| earlier.covers(&blame.path)));
    }
}

impl Earlier {
    /// Adds to `all` what `git` has at `path`, or at what is around it and was owned whole.
    pub fn keep(all: &mut Vec<Self>, record: &Record<'_>, git: &Json<'_>, path: &Path<'_>, change: Change) {
        let steps = Path(path.0[..addressable(record, git, path, change)].to_vec());
        let text = steps.text(Naming::Index);
        if all.iter().any(|earlier| earlier.covers(&text)) {
            return;
        }
        let is_public = !record.id.is_secret() || steps.is_public_in_secret();
        let value = match steps.0.iter().try_fold(git, |node, step| step.follow(node, Side::Git)) {
            None => GitValue::Absent,
            Some(value) if !is_public || value.size() > MAX_VALUE || value.text() == Some(LOST) => {
                GitValue::Unknown
            }
            Some(value) => serde_json::to_value(value).map_or(GitValue::Unknown, GitValue::Value),
        };
        let address = |step: &Step<'_>| match step {
            Step::Key(key) => Address::Key((*key).into()),
            Step::Item(item) => Address::Entry(
                item.identity()
                    .filter_map(|(key, value)| Some((key.into(), serde_json::to_value(value).ok()?)))
                    .collect(),
            ),
        };
        let index = if let Some(Step::Item(item)) = steps.0.last() { item.git } else { None };
        let earlier = Self { path: text, at: steps.0.iter().map(address).collect(), git: value, index };
        all.retain(|inner| !earlier.covers(&inner.path));
        all.push(earlier);
    }

    /// Whether `path` is this one's, or below it.
    pub fn covers(&self, path: &str) -> bool {
        rest_below(path, &self.path).is_some()
    }

    pub fn is_lost(&self) -> bool {
        self.git == GitValue::Unknown
    }

    pub fn is_declared(&self) -> bool {
        self.git != GitValue::Absent
    }

    /// The same, now that git has dropped the value.
    pub fn undeclared(self) -> Self {
        Self { git: GitValue::Absent, ..self }
    }

    pub(super) fn restore(&self, tree: &mut Json<'_>) {
        let Some((last, parents)) = self.at.split_last().filter(|_| self.at.len() <= MAX_STEPS) else {
            return;
        };
        let value = match &self.git {
            GitValue::Value(value) => to_json(value),
            // A list entry cannot be told by a marker, but its keys can stand for it.
            GitValue::Unknown => {
                if let Address::Entry(keys) = last {
                    to_json(&keys.clone().into())
                } else {
                    LOST.into()
                }
            }
            GitValue::Absent => {
                let parent = parents.iter().try_fold(tree, |node, step| step.find_mut(node));
                return parent.into_iter().for_each(|parent| last.remove(parent));
            }
        };
        let parent = parents.iter().fold(tree, |node, step| step.make(node, None));
        *last.make(parent, self.index) = value;
    }

    /// The names that lead to this value in a field set, if the set has it.
    pub fn names_in(&self, mut set: &Json<'_>) -> Option<Vec<String>> {
        let mut names = Vec::new();
        for step in &self.at {
            let (name, inner) = set.members().iter().find(|(name, _)| match step {
                Address::Key(key) => name.strip_prefix("f:") == Some(key),
                Address::Entry(keys) => name
                    .strip_prefix("k:")
                    .and_then(|text| Json::parse(text).ok())
                    .is_some_and(|it| is_entry(keys, &it)),
            })?;
            names.push(name.to_string());
            set = inner;
        }
        Some(names)
    }

    pub(super) fn is_in(&self, set: &Json<'_>, is_secret: bool) -> bool {
        let as_string_data = || match self.at.as_slice() {
            [Address::Key(data), Address::Key(key)] if data == "data" => {
                member_set(member_set(set, "stringData")?, key)
            }
            _ => None,
        };
        self.names_in(set).is_some() || (is_secret && as_string_data().is_some())
    }
}

/// How many steps of `path` can be found again, whatever happens to the lists on the way, and lie
/// outside any value that the applier owned whole and so has lost whole.
fn addressable(record: &Record<'_>, git: &Json<'_>, path: &Path<'_>, change: Change) -> usize {
    let (mut sets, mut declared): (Vec<_>, _) =
        (record.entries().map(|entry| entry.fields()).collect(), Some(git));
    for (depth, step) in path.0.iter().enumerate() {
        let is_whole = depth > 0 && !sets.is_empty() && sets.iter().all(|set| set.members().is_empty());
        let has_address = match step {
            Step::Key(_) => true,
            Step::Item(item) => {
                item.identity().next().is_some()
                    && item.repeat == 0
                    && (change != Change::Moved || depth + 1 < path.0.len())
            }
        };
        if !has_address || (is_whole && declared.is_some_and(|value| !value.is_zero())) {
            return depth;
        }
        let inner = |set| match step {
            Step::Key(key) => member_set(set, key),
            Step::Item(item) => EntrySets::of(set).get(item.entry),
        };
        (sets, declared) = (
            sets.into_iter().filter_map(inner).collect(),
            declared.and_then(|node| step.follow(node, Side::Git)),
        );
    }
    path.0.len()
}

impl Address {
    fn position(&self, list: &Json<'_>) -> Option<usize> {
        let Self::Entry(keys) = self else { return None };
        list.entries().iter().position(|entry| is_entry(keys, entry))
    }

    fn find_mut<'j, 't>(&self, node: &'j mut Json<'t>) -> Option<&'j mut Json<'t>> {
        match (self, self.position(node), node) {
            (Self::Key(key), _, node) => node.get_mut(key),
            (_, Some(position), Json::List(entries)) => entries.get_mut(position),
            _ => None,
        }
    }

    fn remove(&self, node: &mut Json<'_>) {
        match (self, self.position(node), node) {
            (Self::Key(key), _, node) => drop(node.remove(key)),
            (_, Some(position), Json::List(entries)) => drop(entries.remove(position)),
            _ => {}
        }
    }

    /// A new list entry goes at `index`, or else last.
    fn make<'j, 't>(&self, node: &'j mut Json<'t>, index: Option<usize>) -> &'j mut Json<'t> {
        match (self, self.position(node), node) {
            (Self::Key(key), _, node) => node.member(Cow::Owned(key.clone())),
            (_, Some(position), Json::List(entries)) => &mut entries[position],
            (Self::Entry(keys), None, Json::List(entries)) => {
                let position = index.unwrap_or(usize::MAX).min(entries.len());
                entries.insert(position, to_json(&keys.clone().into()));
                &mut entries[position]
            }
            (_, _, node) => {
                *node = Json::List(Vec::new());
                self.make(node, index)
            }
        }
    }
}

/// Either side may leave a later key, such as `protocol`, to its default.
fn is_entry(keys: &Map<String, Value>, entry: &Json<'_>) -> bool {
    let agrees: Vec<_> =
        keys.iter().filter_map(|(key, value)| Some(*entry.get(key)? == to_json(value))).collect();
    let protocol = keys.get("protocol").and_then(Value::as_str).unwrap_or("TCP");
    let is_port = keys.contains_key("port") || keys.contains_key("containerPort");
    !agrees.is_empty()
        && !agrees.contains(&false)
        && (!is_port || entry.text_at(&["protocol"]).unwrap_or("TCP") == protocol)
}

fn to_json(value: &Value) -> Json<'static> {
    Json::deserialize(value).map(|json| json.to_static()).unwrap_or_default()
}
