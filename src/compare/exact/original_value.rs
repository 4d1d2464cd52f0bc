//! One saved value of a baseline, and how it is put back.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::stored_value;
use crate::json::{Json, Path, Step};

/// No object is nested deeper.
const MAX_STEPS: usize = 128;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OriginalValue {
    pub at: Vec<Address>,
    pub git: GitValue,
    /// Of a list entry, in git's list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Address {
    Key(String),
    /// A list entry's keys, with their values.
    Entry(#[serde(deserialize_with = "Json::deserialize_owned")] Json<'static>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GitValue {
    /// The applier seems to manage it, and does not declare it.
    Absent,
    /// It is declared, and is a credential or too large to save.
    Unknown,
    /// In the form that [`stored_value`] gives it.
    Value(#[serde(deserialize_with = "Json::deserialize_owned")] Json<'static>),
}

impl OriginalValue {
    pub fn is_absent(&self) -> bool {
        self.git == GitValue::Absent
    }

    pub fn is_unknown(&self) -> bool {
        self.git == GitValue::Unknown
    }

    /// What `tree` has at this value's place.
    pub fn find<'j, 't>(&self, tree: &'j Json<'t>) -> Option<&'j Json<'t>> {
        self.at.iter().try_fold(tree, |node, step| step.find(node))
    }

    /// Whether `path` leads to this value, or below it.
    pub fn covers(&self, path: &Path<'_>) -> bool {
        let is_same = |(address, step): (&Address, &Step<'_>)| match (address, step) {
            (Address::Key(key), Step::Key(name)) => key == name,
            (Address::Entry(keys), Step::Item(item)) => is_entry(keys, item.entry),
            _ => false,
        };
        self.at.len() <= path.0.len() && self.at.iter().zip(&path.0).all(is_same)
    }

    pub(super) fn restore<'a>(&self, tree: &mut Json<'a>, live: &Json<'a>, may_copy: &mut usize) {
        let Some((last, parents)) = self.at.split_last().filter(|_| self.at.len() <= MAX_STEPS) else {
            return;
        };
        let value = match (&self.git, last) {
            (GitValue::Value(stored), _) => stored_value::read(stored, self.find(live), may_copy),
            // The keys stand for an unknown list entry, so that it is still paired with the live one.
            (GitValue::Unknown, Address::Entry(keys)) => keys.clone(),
            (GitValue::Unknown, Address::Key(_)) => Json::Unknown,
            (GitValue::Absent, _) => {
                let parent = parents.iter().try_fold(tree, |node, step| step.find_mut(node));
                return parent.into_iter().for_each(|parent| last.remove(parent));
            }
        };
        let parent = parents.iter().fold(tree, |node, step| step.make(node, None));
        *last.make(parent, self.index) = value;
    }
}

impl Address {
    pub fn position(&self, list: &Json<'_>) -> Option<usize> {
        let Self::Entry(keys) = self else { return None };
        list.entries().iter().position(|entry| is_entry(keys, entry))
    }

    pub fn find<'j, 't>(&self, node: &'j Json<'t>) -> Option<&'j Json<'t>> {
        match self {
            Self::Key(key) => node.get(key),
            Self::Entry(_) => node.entries().get(self.position(node)?),
        }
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
                entries.insert(position, keys.clone());
                &mut entries[position]
            }
            (_, _, node) => {
                *node = Json::List(Vec::new());
                self.make(node, index)
            }
        }
    }
}

/// Either side may leave a later key, such as a port's `protocol`, to its default.
fn is_entry(keys: &Json<'_>, entry: &Json<'_>) -> bool {
    let mut shared =
        keys.members().iter().filter_map(|(key, value)| Some(entry.get(key)? == value)).peekable();
    let is_port = keys.get("port").or(keys.get("containerPort")).is_some();
    let same_protocol =
        keys.text_at(&["protocol"]).unwrap_or("TCP") == entry.text_at(&["protocol"]).unwrap_or("TCP");
    shared.peek().is_some() && shared.all(|agrees| agrees) && (!is_port || same_protocol)
}
