//! Answers "what is known about this path of this kind?" from the tables and a CRD's schema.

use std::iter::once;

use super::Resource;
use super::builtin_kinds::is_builtin_group;
use super::fields::{self, Fact, Row};
use super::schema::Schema;
use crate::json::{Json, Path, Step};

/// No field that holds variables has a longer name.
const MAX_FIELD_NAME: usize = 128;
/// How far up a custom resource's path to look for a sign that it holds text.
const NEAR_ANCESTORS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct KindSchema<'a> {
    kind: &'a str,
    built_in: bool,
    crd: Option<&'a Schema>,
    /// Compare an applier's marks like any label or annotation, as its record has them.
    marks: &'a [&'a str],
    /// The labels and annotations that its applier obeys.
    steering: &'a [String],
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
pub struct FieldInfo<'a> {
    /// Stored as a Go struct, which loses empty strings, lists and maps.
    pub typed: bool,
    /// The user's own text, compared to the letter.
    pub text: bool,
    never: Option<&'static str>,
    /// The values with which an annotation only asks a controller to act.
    trigger_values: &'static [&'static str],
    pub default: Option<&'a Json<'a>>,
    pub derived: Option<fn(&DefaultContext<'_>) -> bool>,
    pub appends: Option<fn(&Json<'_>) -> bool>,
    pub discarded: Option<fn(&Json<'_>) -> bool>,
    pub placeholder: Option<fn(&str) -> bool>,
    /// What a tool writes here, whatever git says.
    pub stamped: Option<&'static str>,
    /// Makes a trusted controller depart from git, so that even adding it goes against git.
    pub steers: bool,
    pub open: bool,
    pub allocated: bool,
    pub routine: bool,
    pub drops_zero: bool,
    pub keeps_empty: bool,
    pub follows: bool,
    pub lingers: bool,
    pub expands: bool,
    pub float: bool,
    pub quantity: bool,
    pub base64: bool,
    /// A list to which the server adds no entries that we do not know of.
    pub never_filled: bool,
    /// The fields that tell a list's entries apart, separated by commas. Empty if none are known.
    pub list_keys: &'a str,
    pub order: Order,
}

/// A live value that git does not declare, with its surroundings.
pub struct DefaultContext<'a> {
    pub key: &'a str,
    pub value: &'a Json<'a>,
    pub parent: Option<&'a Json<'a>>,
    pub declared_parent: Option<&'a Json<'a>>,
    pub root: &'a Json<'a>,
}

impl<'a> DefaultContext<'a> {
    pub(super) fn sibling(&self, key: &str) -> Option<&'a Json<'a>> {
        self.parent?.get(key)
    }

    /// The same value, were its surroundings as git has them.
    pub fn as_declared(&self) -> Self {
        Self { parent: self.declared_parent.or(self.parent), ..*self }
    }
}

impl<'a> KindSchema<'a> {
    pub fn new(group: &str, version: &str, kind: &'a str, resource: Option<&'a Resource>) -> Self {
        let crd = resource.and_then(|resource| resource.version(version)?.schema.as_ref());
        Self { kind, built_in: is_builtin_group(group), crd, marks: &[], steering: &[] }
    }

    pub fn with_applier(self, marks: &'a [&'a str], steering: &'a [String]) -> Self {
        Self { marks, steering, ..self }
    }

    /// Whether a value that is not a known default is surely not the server's.
    pub fn knows_defaults(&self) -> bool {
        self.built_in || self.crd.is_some()
    }

    /// `false` only if the server fills in nothing at `path`. Quicker than asking for all facts.
    pub fn may_have_default(&self, path: &Path<'_>) -> bool {
        let mut upward = path.keys().rev();
        let (key, parent) = (upward.next().unwrap_or_default(), upward.next().unwrap_or(self.kind));
        let fills = |fact: &Fact| matches!(fact, Fact::Default(_) | Fact::Derived(_) | Fact::Follows(_));
        self.crd.is_some() || Row::candidates(key, parent).any(|row| row.facts.iter().any(fills))
    }

    pub fn field(&self, path: &Path<'_>) -> FieldInfo<'a> {
        let mut upward = path.keys().rev();
        let (key, parent) = (upward.next().unwrap_or_default(), upward.next());
        let section = path.keys().next().unwrap_or_default();
        let typed = self.built_in || section == "metadata";
        let mut field = FieldInfo { typed, text: self.is_text(path, key, parent), ..FieldInfo::default() };

        if let (false, Some(crd)) = (typed, self.crd) {
            let (default, unordered_by) = crd.lookup(path);
            field.default = default;
            (field.never_filled, field.list_keys) = (true, unordered_by.unwrap_or_default());
            field.order = if unordered_by.is_some() { Order::Free } else { Order::Unknown };
        } else if !typed {
            field.order = Order::Unknown;
        }

        match (section, parent, key) {
            ("status" | "apiVersion" | "kind", None, _) => field.never = Some("set by the server"),
            ("metadata", Some("metadata"), "finalizers") => field.appends = Some(|_| true),
            // Not free like finalizers: naming an owner that is gone has the garbage collector delete the object.
            ("metadata", Some("metadata"), "ownerReferences") => field.open = true,
            ("metadata", Some("metadata"), _) if fields::SERVER_METADATA.contains(&key) => {
                field.never = Some("set by the server");
            }
            ("metadata", Some("labels"), "app.kubernetes.io/managed-by") => {
                (field.open, field.stamped) = (true, Some("Helm"));
            }
            ("metadata", Some("labels" | "annotations"), _) if self.marks.contains(&key) => {}
            ("metadata", Some("labels" | "annotations"), _)
                if self.steering.iter().any(|steering| steering == key) =>
            {
                field.steers = true
            }
            (_, Some("labels" | "annotations"), _) if is_bookkeeping(key) => {
                field.never = Some("a tool's bookkeeping")
            }
            (_, Some("annotations"), _) => {
                field.trigger_values = fields::trigger_values(self.kind, key).unwrap_or_default()
            }
            _ => {}
        }

        if section == "metadata" && fields::ENABLED_BY_DEFAULT.contains(&key) {
            field.derived = Some(|context| context.value.text() == Some("enabled"));
        }

        let ancestry = path.keys().rev().skip(1).chain(once(self.kind));
        for row in Row::candidates(key, parent.unwrap_or(self.kind)) {
            // A pattern that names no kind could match a user's own key.
            let applies = (self.built_in || row.any_kind) && (!field.text || row.parents.len() > 1);
            if applies && row.follows(ancestry.clone()) {
                field.add(row);
            }
        }
        field
    }

    fn is_text(&self, path: &Path<'_>, key: &str, parent: Option<&str>) -> bool {
        let holds_text = |name: &str| fields::TEXT_MAPS.contains(&name);
        if !self.built_in {
            // `data` may as well be a list of settings, and `extraEnv` is as much `env` as that is.
            let is_env = |name: &str| {
                name.len() <= MAX_FIELD_NAME && ["env", "Env", "ENV"].iter().any(|word| name.contains(word))
            };
            return path.0.windows(2).rev().take(NEAR_ANCESTORS).any(|steps| match steps {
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
    fields::BOOKKEEPING.iter().any(|known| fields::fits(known, key))
}

impl<'a> FieldInfo<'a> {
    /// Why nothing at `path` of the declared object `git` is ever drift, if that is so.
    pub fn never(&self, path: &Path<'_>, git: &Json<'_>) -> Option<&'static str> {
        let is_aggregated = path.is(&["rules"]) && git.get("aggregationRule").is_some();
        let is_trigger = self.trigger_values == ["*"];
        let never = self.never.filter(|_| !self.steers).or(is_trigger.then_some(fields::REQUEST_TO_ACT));
        never.or(is_aggregated.then_some("filled in by role aggregation"))
    }

    /// Whether an annotation with this value only asks a controller to act.
    pub fn is_trigger(&self, value: &Json<'_>) -> bool {
        self.trigger_values.iter().any(|known| value.text().is_some_and(|text| fields::fits(known, text)))
    }

    fn add(&mut self, row: &'a Row) {
        for fact in row.facts {
            match *fact {
                Fact::Never(reason) => self.never = Some(reason),
                Fact::Default(_) => self.default = row.default.as_ref(),
                Fact::Derived(holds) => self.derived = Some(holds),
                Fact::Follows(holds) => (self.derived, self.follows) = (Some(holds), true),
                Fact::Open => self.open = true,
                Fact::Allocated => self.allocated = true,
                Fact::Routine => self.routine = true,
                Fact::Placeholder(holds) => self.placeholder = Some(holds),
                Fact::Appends(holds) => self.appends = Some(holds),
                Fact::Discarded(holds) => self.discarded = Some(holds),
                Fact::DropsZero => self.drops_zero = true,
                Fact::KeepsEmpty => self.keeps_empty = true,
                Fact::Lingers => self.lingers = true,
                Fact::Steers => self.steers = true,
                Fact::Float => self.float = true,
                Fact::Expands => self.expands = true,
                Fact::Quantity => self.quantity = true,
                Fact::Base64 => self.base64 = true,
                Fact::List(keys) => (self.never_filled, self.list_keys) = (true, keys),
                Fact::OrderMatters => self.order = Order::Matters,
            }
        }
    }
}
