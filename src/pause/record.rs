//! What `--pause` did to the object that bears the record, so that `--close` can undo just that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{KEY, MAX_PAUSED_FOR, Setting, application_set, switches};
use crate::config::Config;
use crate::json::{Json, Object, Path};
use crate::kubernetes::{ManagedFields, ObjectName, ObjectRef};

const OUR_MANAGER: &str = "driftgate";

/// There are several where an owner is also paused as its parent's object, or an ApplicationSet for several Applications.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pauses(pub Vec<Pause>);

#[derive(Serialize, Deserialize)]
struct Annotation {
    #[serde(flatten)]
    first: Pause,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<Pause>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub at: Vec<String>,
    /// Null if the field was absent.
    before: Value,
    /// Set if this was added to the list at `at`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    entry: Option<Value>,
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
    /// 0 for the pause of the object's own applier, 1 for that of the applier's parent, and so on.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub depth: usize,
}

/// What comes of a pause when one of its objects closes.
#[derive(Debug, PartialEq)]
pub enum Released {
    Resumed,
    StillHeldBy(Vec<PausedFor>),
    /// Somebody has set the switch by hand, before or since.
    LeftAlone,
}

fn is_zero(depth: &usize) -> bool {
    *depth == 0
}

impl PausedFor {
    pub fn new(object: &ObjectName, until: Timestamp, depth: usize) -> Self {
        let ObjectName { group, kind, namespace, name, .. } = object.clone();
        Self { group, kind, namespace, name, until, depth }
    }

    /// With no version.
    pub fn object(&self) -> ObjectName {
        let Self { group, kind, namespace, name, .. } = self.clone();
        ObjectName { group, version: String::new(), kind, namespace, name }
    }

    pub fn is(&self, object: &ObjectName) -> bool {
        *self == Self::new(object, self.until, self.depth)
    }
}

impl Pause {
    pub fn is_of(&self, setting: &Setting) -> bool {
        self.at == setting.at() && self.entry.as_ref() == setting.entry()
    }

    pub fn is_entry(&self) -> bool {
        self.entry.is_some()
    }

    pub fn holder(&self, object: &ObjectName) -> Option<&PausedFor> {
        self.paused_for.iter().find(|open_object| open_object.is(object))
    }

    /// What it has set, if that is still set. Anyone can write the record, so only what we would set counts.
    pub fn setting(&self, target: &Object<'_>, config: &Config) -> Option<Setting> {
        let id = ObjectRef::of(target);
        let setting = match &self.entry {
            Some(entry) => {
                let setting = Setting::Entry { at: self.at.clone(), entry: entry.clone() };
                let is_ours = application_set::is_ours(&setting.keys(), &Json::deserialize(entry).ok()?);
                (application_set::is_one(id) && is_ours).then_some(setting)
            }
            None => switches(config, id.group, id.kind)
                .find(|switch| switch.value.is_some() && switch.at == self.at)
                .map(|switch| Setting::Switch(switch.clone())),
        };
        setting.filter(|setting| setting.is_set_in(&target.tree))
    }

    /// The same, if it was `--pause` that last set it.
    pub fn in_force(&self, target: &Object<'_>, config: &Config) -> Option<Setting> {
        let (setting, fields) = (self.setting(target, config)?, ManagedFields::of(target));
        let managers = fields.managers(&Path::of_keys(&setting.keys()));
        let is_ours = managers.is_empty() || managers.iter().any(|manager| manager.name == OUR_MANAGER);
        (is_ours || self.entry.is_some()).then_some(setting)
    }

    fn undo(&self, setting: &Setting, target: &Json<'_>, patch: &mut Value) {
        let Some(entry) = &self.entry else { return put(patch, &self.at, self.before.clone()) };
        let mut list = setting.list_in(target);
        list.retain(|other| other != entry);
        // An emptied list goes, and with it a map that was there only to hold it.
        let (keys, is_empty) = (setting.keys(), list.is_empty());
        let above = &keys[..keys.len().saturating_sub(1)];
        let is_alone = above.len() > 1 && target.at(above).is_some_and(|map| map.members().len() == 1);
        let depth = if is_empty && is_alone { above.len() } else { keys.len() };
        put(patch, &self.at[..depth], if is_empty { Value::Null } else { list.into() });
    }
}

impl Pauses {
    pub fn recorded_on(target: &Object<'_>) -> Self {
        let annotation = target.annotation(KEY).and_then(|text| serde_json::from_str(text).ok());
        let all =
            annotation.into_iter().flat_map(|Annotation { first, also }| [first].into_iter().chain(also));
        let is_plain = |pause: &Pause| {
            !pause.before.is_object() && !pause.before.is_array() && pause.paused_for.len() <= MAX_PAUSED_FOR
        };
        Self(all.filter(is_plain).take(MAX_PAUSED_FOR).collect())
    }

    /// How many objects they are for, counting each once for each pause.
    pub fn holders(&self) -> usize {
        self.0.iter().map(|pause| pause.paused_for.len()).sum()
    }

    /// Adds `open_object` to those that `setting` is for, and gives the merge patch that sets and records it.
    pub fn add(&mut self, setting: &Setting, open_object: &PausedFor, target: &Object<'_>) -> Value {
        let is_set = setting.is_set_in(&target.tree);
        let earlier = self.0.extract_if(.., |pause| pause.is_of(setting)).last().filter(|_| is_set);
        let before = target.tree.at(&setting.keys()).filter(|value| value.is_scalar());
        let mut pause = earlier.unwrap_or_else(|| Pause {
            at: setting.at().into(),
            before: before.map(Json::to_value).unwrap_or_default(),
            entry: setting.entry().cloned(),
            paused_for: Vec::new(),
        });
        pause.paused_for.retain(|other| !other.is(&open_object.object()));
        pause.paused_for.push(open_object.clone());
        self.0.push(pause);

        let mut patch = self.recording();
        let value = match setting {
            Setting::Switch(switch) => switch.value.clone().unwrap_or_default(),
            Setting::Entry { entry, .. } => {
                setting.list_in(&target.tree).into_iter().chain([entry.clone()]).collect()
            }
        };
        if !is_set {
            put(&mut patch, setting.at(), value);
        }
        patch
    }

    /// Takes `object` off the pause like `which`, and gives the merge patch for that.
    pub fn remove(
        mut self,
        which: &Pause,
        object: &ObjectName,
        target: &Object<'_>,
        config: &Config,
    ) -> (Value, Released) {
        // An ApplicationSet removes the record as soon as it is no longer told to keep it, but maybe not the switch.
        let own =
            self.0.extract_if(.., |pause| (&pause.at, &pause.entry) == (&which.at, &which.entry)).last();
        let mut pause = own.unwrap_or_else(|| which.clone());
        pause.paused_for.retain(|open_object| !open_object.is(object));
        let in_force = pause.in_force(target, config);
        if !pause.paused_for.is_empty() && pause.setting(target, config).is_some() {
            let others = pause.paused_for.clone();
            self.0.push(pause);
            return (self.recording(), Released::StillHeldBy(others));
        }
        let mut patch = self.recording();
        in_force.iter().for_each(|setting| pause.undo(setting, &target.tree, &mut patch));
        (patch, if in_force.is_some() { Released::Resumed } else { Released::LeftAlone })
    }

    fn recording(&self) -> Value {
        let text = self
            .0
            .split_first()
            .map(|(first, also)| json!(Annotation { first: first.clone(), also: also.into() }).to_string());
        json!({"metadata": {"labels": {KEY: text.as_ref().map(|_| "true")}, "annotations": {KEY: text}}})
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_format_1_is_read_undone_and_written_as_it_was() {
        let record = r#"{"at":["spec","suspend"],"before":false,"for":[{"group":"apps","kind":"Deployment","name":"web","namespace":"shop","until":"2030-01-01T00:00:00Z"}]}"#;
        let release = json!({
            "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease",
            "metadata": {"name": "shop", "annotations": {KEY: record}}, "spec": {"suspend": true},
        });
        let (text, config) = (release.to_string(), crate::fixture::config(""));
        let target = Object::parse(&text).unwrap();
        let pauses = Pauses::recorded_on(&target);
        assert_eq!(pauses.recording()["metadata"]["annotations"][KEY], record);

        let pause = pauses.0[0].clone();
        let (patch, released) = pauses.remove(&pause, &pause.paused_for[0].object(), &target, &config);
        let forgotten = json!({"labels": {KEY: null}, "annotations": {KEY: null}});
        assert_eq!(patch, json!({"metadata": forgotten, "spec": {"suspend": false}}));
        assert_eq!(released, Released::Resumed);
    }
}
