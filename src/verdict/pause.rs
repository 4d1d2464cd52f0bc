//! Pausing an applier: the writes that do it, and the record that `break-glass --pause` keeps of its own.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::requester::Requester;
use super::{Drift, Judge, Offence};
use crate::config::{Config, PauseTarget, Switch};
use crate::json::{Json, Object, Path, rest_below};
use crate::kubernetes::{ManagedFields, ObjectName, ObjectRef, is_builtin_group};

/// An annotation that holds a [`Pause`], and a label by which to find it.
pub const KEY: &str = "driftgate.dev/pause";
pub const MAX_PAUSED_FOR: usize = 100;
const OUR_MANAGER: &str = "driftgate";

/// A write that pauses or resumes an applier.
#[derive(Debug, PartialEq)]
pub struct Switched {
    pub pauses: bool,
    /// Of the switches that it turns.
    pub paths: Vec<String>,
}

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

impl Switched {
    pub fn by(judge: &Judge<'_, '_>) -> Option<Self> {
        let (subject, config) = (judge.subject, &judge.context.world.snapshot.config);
        (judge.request.sub_resource.is_empty() && judge.requester != Requester::Trusted).then_some(())?;
        let (old, new) = (&subject.old.as_ref()?.tree, &subject.new.as_ref()?.tree);
        let mut switched = None;
        for switch in switches(config, subject.id.group, subject.id.kind) {
            let pauses = switch.is_set_in(new);
            if pauses != switch.is_set_in(old) {
                let switched = switched.get_or_insert(Self { pauses, paths: Vec::new() });
                switched.pauses |= pauses;
                // Filling in an absent field may set anything below it, so it must match git.
                if pauses || switch.value.is_some() {
                    switched.paths.extend(switch.paths());
                }
            }
        }
        switched
    }

    /// Whether the write drifts in nothing but these switches.
    pub fn is_all_of(&self, drift: &Drift) -> bool {
        let Offence::Fields(fields) = &drift.offence else { return false };
        let is_switch = |path: &str| self.paths.iter().any(|switch| rest_below(path, switch).is_some());
        fields.total == fields.findings.len()
            && fields.findings.iter().all(|finding| is_switch(&finding.path))
    }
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
