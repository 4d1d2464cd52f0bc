//! Answers "what is known about this path of this kind?" from the tables and a CRD's schema.

use std::collections::HashMap;
use std::iter::once;
use std::sync::LazyLock;

use super::Resource;
use super::builtin_kinds::is_builtin_group;
use super::fields::{self, Fact};
use super::schema::Schema;
use crate::json::{Json, Path, Step};

#[derive(Debug, Clone, Copy)]
pub struct Knowledge<'a> {
    kind: &'a str,
    built_in: bool,
    schema: Option<&'a Schema>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Free,
    /// Nothing says whether it matters, so a person who changes it is taken to mean it.
    Unknown,
    Matters,
}

/// The union of every [`Fact`] about one path. A list's entries share the list's facts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Facts<'a> {
    /// Stored as a Go struct, which loses empty strings, lists and maps.
    pub typed: bool,
    /// The user's own text, compared to the letter.
    pub text: bool,
    never: Option<&'static str>,
    pub default: Option<&'a Json<'a>>,
    pub derived: Option<fn(&Site<'_>) -> bool>,
    pub appends: Option<fn(&Json<'_>) -> bool>,
    pub discarded: Option<fn(&Json<'_>) -> bool>,
    /// What a tool writes here, whatever git says.
    pub stamped: Option<&'static str>,
    pub open: bool,
    pub allocated: bool,
    pub drops_zero: bool,
    pub keeps_empty: bool,
    pub quantity: bool,
    pub base64: bool,
    /// A list to which the server adds no entries that we do not know of.
    pub never_filled: bool,
    /// The fields that tell a list's entries apart, separated by commas. Empty if none are known.
    pub list_keys: &'a str,
    pub order: Order,
}

/// A live value that git does not declare, with its surroundings.
pub struct Site<'a> {
    pub key: &'a str,
    pub value: &'a Json<'a>,
    pub parent: Option<&'a Json<'a>>,
    pub declared_parent: Option<&'a Json<'a>>,
    pub root: &'a Json<'a>,
}

impl<'a> Site<'a> {
    pub(super) fn sibling(&self, key: &str) -> Option<&'a Json<'a>> {
        self.parent?.get(key)
    }
}

impl<'a> Knowledge<'a> {
    pub fn new(group: &str, version: &str, kind: &'a str, resource: Option<&'a Resource>) -> Self {
        let schema = resource.and_then(|resource| resource.version(version)?.schema.as_ref());
        Self { kind, built_in: is_builtin_group(group), schema }
    }

    /// Whether a value that is not a known default is surely not the server's.
    pub fn knows_defaults(&self) -> bool {
        self.built_in || self.schema.is_some()
    }

    pub fn facts(&self, path: &Path<'_>) -> Facts<'a> {
        let mut upward = path.keys().rev();
        let (key, parent) = (upward.next().unwrap_or_default(), upward.next());
        let section = path.keys().next().unwrap_or_default();
        let typed = self.built_in || section == "metadata";
        let mut facts = Facts { typed, text: self.is_text(path, key, parent), ..Facts::default() };

        if let (false, Some(schema)) = (typed, self.schema) {
            let (default, unordered_by) = schema.lookup(path);
            facts.default = default;
            (facts.never_filled, facts.list_keys) = (true, unordered_by.unwrap_or_default());
            facts.order = if unordered_by.is_some() { Order::Free } else { Order::Unknown };
        } else if !typed {
            facts.order = Order::Unknown;
        }

        match (section, parent, key) {
            ("status" | "apiVersion" | "kind", None, _) => facts.never = Some("set by the server"),
            ("metadata", Some("metadata"), "finalizers" | "ownerReferences") => {
                facts.appends = Some(|_| true)
            }
            ("metadata", Some("metadata"), _) if fields::SERVER_METADATA.contains(&key) => {
                facts.never = Some("set by the server");
            }
            ("metadata", Some("labels"), "app.kubernetes.io/managed-by") => {
                (facts.open, facts.stamped) = (true, Some("Helm"));
            }
            (_, Some("labels" | "annotations"), _) if is_bookkeeping(key) => {
                facts.never = Some("a tool's bookkeeping")
            }
            _ => {}
        }

        let ancestry = path.keys().rev().skip(1).chain(once(self.kind));
        for row in [key, "*"].into_iter().filter_map(|last| INDEX.get(last)).flatten() {
            // A pattern that names no kind could match a user's own key.
            let applies = (self.built_in || row.any_kind) && (!facts.text || row.parents.len() > 1);
            if applies && row.follows(ancestry.clone()) {
                facts.add(row);
            }
        }
        facts
    }

    fn is_text(&self, path: &Path<'_>, key: &str, parent: Option<&str>) -> bool {
        let holds_text = |name: &str| fields::TEXT_MAPS.contains(&name);
        if !self.built_in {
            // `data` may as well be a list of settings, and `extraEnv` is as much `env` as that is.
            let is_env = |name: &str| name.to_ascii_lowercase().contains("env");
            return path.0.windows(2).any(|steps| match steps {
                [Step::Key(name), Step::Key(_)] => {
                    holds_text(name) || *name == "env" || name.ends_with("Args")
                }
                [Step::Key(name), Step::Item(_)] => {
                    name.ends_with("Args")
                        || matches!(*name, "args" | "command")
                        || (key == "value" && is_env(name))
                }
                _ => false,
            });
        }
        let in_text_map = match parent {
            Some("selector") => matches!(self.kind, "Service" | "ReplicationController"),
            Some("parameters") => matches!(self.kind, "StorageClass" | "VolumeAttributesClass"),
            parent => parent.is_some_and(holds_text),
        };
        // In a CRD's schema, `labels` or `data` is only the name of somebody's property.
        in_text_map && !path.keys().any(|name| name == "openAPIV3Schema")
    }
}

fn is_bookkeeping(key: &str) -> bool {
    fields::BOOKKEEPING
        .iter()
        .any(|known| known.strip_suffix('*').map_or(key == *known, |prefix| key.starts_with(prefix)))
}

impl<'a> Facts<'a> {
    /// Why nothing at `path` of the declared object `git` is ever drift, if that is so.
    pub fn never(&self, path: &Path<'_>, git: &Json<'_>) -> Option<&'static str> {
        let is_aggregated = path.is(&["rules"]) && git.get("aggregationRule").is_some();
        self.never.or(is_aggregated.then_some("filled in by role aggregation"))
    }

    fn add(&mut self, row: &'a Row) {
        for fact in row.facts {
            match *fact {
                Fact::Never(reason) => self.never = Some(reason),
                Fact::Default(_) => self.default = row.default.as_ref(),
                Fact::Derived(holds) => self.derived = Some(holds),
                Fact::Open => self.open = true,
                Fact::Allocated => self.allocated = true,
                Fact::Appends(holds) => self.appends = Some(holds),
                Fact::Discarded(holds) => self.discarded = Some(holds),
                Fact::DropsZero => self.drops_zero = true,
                Fact::KeepsEmpty => self.keeps_empty = true,
                Fact::Quantity => self.quantity = true,
                Fact::Base64 => self.base64 = true,
                Fact::List(keys) => (self.never_filled, self.list_keys) = (true, keys),
                Fact::OrderMatters => self.order = Order::Matters,
            }
        }
    }
}

/// One row of a table, filed under each key that its pattern can end in.
struct Row {
    /// The pattern's other parts, nearest first, each with its alternatives.
    parents: Vec<Vec<&'static str>>,
    any_kind: bool,
    facts: &'static [Fact],
    default: Option<Json<'static>>,
}

impl Row {
    fn follows<'k>(&self, mut ancestry: impl Iterator<Item = &'k str>) -> bool {
        self.parents.iter().all(|names| ancestry.next().is_some_and(|key| names.contains(&key)))
    }
}

static INDEX: LazyLock<HashMap<&str, Vec<Row>>> = LazyLock::new(|| {
    let mut index: HashMap<_, Vec<_>> = HashMap::new();
    for (table, any_kind) in [(fields::ANY_KIND, true), (fields::BUILT_IN, false)] {
        for &(pattern, facts) in table {
            let mut parts = pattern.rsplit('.').map(|part| part.split('|').collect::<Vec<_>>());
            let (endings, parents) = (parts.next().unwrap_or_default(), parts.collect::<Vec<_>>());
            let default = facts.iter().find_map(|fact| match fact {
                Fact::Default(json) => Json::parse(json).ok(),
                _ => None,
            });
            for ending in endings {
                let row = Row { parents: parents.clone(), any_kind, facts, default: default.clone() };
                index.entry(ending).or_default().push(row);
            }
        }
    }
    index
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_in_the_tables_is_json() {
        for row in INDEX.values().flatten() {
            let has_default = row.facts.iter().any(|fact| matches!(fact, Fact::Default(_)));
            assert_eq!(row.default.is_some(), has_default, "{:?}", row.facts);
        }
    }
}
