//! Pausing an applier: the switches that do it, and the annotation in which `break-glass --pause` notes its own.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::{Config, PauseTarget, Switch};
use crate::json::{Json, Object, Path};
use crate::kubernetes::{ManagedFields, ObjectName, ObjectRef, is_builtin_group};

/// An annotation that holds a [`Pause`], and a label by which to find it.
pub const KEY: &str = "driftgate.dev/pause";
pub const MAX_PAUSED_FOR: usize = 100;
const OUR_MANAGER: &str = "driftgate";

/// The switches that objects of a kind can have.
pub fn switches<'c>(config: &'c Config, group: &str, kind: &str) -> impl Iterator<Item = &'c Switch> {
    let is_custom = !is_builtin_group(group);
    config.known_appliers().flat_map(move |applier| {
        let is_owner = applier.owner.as_ref().is_some_and(|owner| owner.group == group && owner.kind == kind);
        applier.pauses.iter().filter(move |switch| {
            is_owner
                || switch.of == PauseTarget::Object
                || (is_custom && switch.groups.iter().any(|pattern| pattern.matches(group)))
        })
    })
}

/// What `--pause` did to the object that bears this, so that `--close` can undo just that.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub at: Vec<String>,
    /// Null if the field was absent.
    before: Value,
    /// Several objects of one owner may be open at once. The last to close resumes it.
    #[serde(rename = "for")]
    pub paused_for: Vec<PausedFor>,
}

/// An object whose break-glass asked for the pause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PausedFor {
    group: String,
    kind: String,
    namespace: Option<String>,
    name: String,
    /// For when the object is gone, or cannot be read.
    pub until: Timestamp,
}

impl PausedFor {
    pub fn new(object: &ObjectName, until: Timestamp) -> Self {
        let ObjectName { group, kind, namespace, name, .. } = object.clone();
        Self { group, kind, namespace, name, until }
    }

    /// With no version.
    pub fn object(&self) -> ObjectName {
        let Self { group, kind, namespace, name, .. } = self.clone();
        ObjectName { group, version: String::new(), kind, namespace, name }
    }

    pub fn is(&self, object: &ObjectName) -> bool {
        *self == Self::new(object, self.until)
    }
}

impl Pause {
    pub fn new(switch: &Switch, target: &Object<'_>) -> Self {
        let before = target.tree.at(&switch.keys()).and_then(|value| serde_json::to_value(value).ok());
        Self { at: switch.at.clone(), before: before.unwrap_or_default(), paused_for: Vec::new() }
    }

    pub fn recorded_on(target: &Object<'_>) -> Option<Self> {
        let pause: Self = serde_json::from_str(target.annotation(KEY)?).ok()?;
        let is_plain = Json::deserialize(&pause.before).is_ok_and(|before| before.is_scalar());
        (is_plain && pause.paused_for.len() <= MAX_PAUSED_FOR).then_some(pause)
    }

    /// The switch, if it is still as `--pause` left it. Anyone can write the record, so only the table's count.
    pub fn in_force<'c>(&self, target: &Object<'_>, config: &'c Config) -> Option<&'c Switch> {
        let id = ObjectRef::of(target);
        let mut known = switches(config, id.group, id.kind).filter(|switch| switch.value.is_some());
        let switch = known.find(|switch| switch.at == self.at && switch.is_set_in(&target.tree))?;
        let fields = ManagedFields::of(target);
        let managers = fields.managers(&Path::of_keys(&switch.keys()));
        (managers.is_empty() || managers.iter().any(|manager| manager.name == OUR_MANAGER)).then_some(switch)
    }

    /// A merge patch that sets `switch` and keeps this record.
    pub fn setting(&self, switch: &Switch) -> Value {
        let mut patch = self.recording();
        put(&mut patch, &switch.at, switch.value.clone().unwrap_or_default());
        patch
    }

    pub fn recording(&self) -> Value {
        json!({"metadata": {"labels": {KEY: "true"}, "annotations": {KEY: json!(self).to_string()}}})
    }

    pub fn forgetting() -> Value {
        json!({"metadata": {"labels": {KEY: null}, "annotations": {KEY: null}}})
    }

    pub fn undoing(&self) -> Value {
        let mut patch = Self::forgetting();
        put(&mut patch, &self.at, self.before.clone());
        patch
    }
}

fn put(patch: &mut Value, keys: &[String], value: Value) {
    match (keys.split_first(), patch) {
        (None, patch) => *patch = value,
        (Some((key, rest)), Value::Object(members)) => {
            put(members.entry(key).or_insert(json!({})), rest, value)
        }
        _ => {}
    }
}
