//! Pausing an applier: the switches that do it, and the annotation in which `break-glass --pause` notes its own.

pub mod application_set;
mod record;

use serde_json::Value;

use crate::config::{Config, PauseTarget, Switch};
use crate::json::{Json, Path};
use crate::kubernetes::is_builtin_group;
pub use record::{Pause, PausedFor, Pauses, Released};

/// An annotation that holds [`Pauses`], and a label by which to find it.
pub const KEY: &str = "driftgate.dev/pause";
pub const MAX_PAUSED_FOR: usize = 100;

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

/// One thing that `--pause` can write.
#[derive(Debug, Clone)]
pub enum Setting {
    Switch(Switch),
    /// An entry in a list of what an [`application_set`] leaves alone.
    Entry {
        at: Vec<String>,
        entry: Value,
    },
}

impl Setting {
    pub fn at(&self) -> &[String] {
        match self {
            Self::Switch(switch) => &switch.at,
            Self::Entry { at, .. } => at,
        }
    }

    pub fn keys(&self) -> Vec<&str> {
        self.at().iter().map(String::as_str).collect()
    }

    pub fn path(&self) -> String {
        Path::of_keys(&self.keys()).to_string()
    }

    pub fn is_set_in(&self, tree: &Json<'_>) -> bool {
        match self {
            Self::Switch(switch) => switch.is_set_in(tree),
            Self::Entry { entry, .. } => self.list_in(tree).contains(entry),
        }
    }

    fn entry(&self) -> Option<&Value> {
        if let Self::Entry { entry, .. } = self { Some(entry) } else { None }
    }

    fn list_in(&self, tree: &Json<'_>) -> Vec<Value> {
        tree.list_at(&self.keys()).iter().map(Json::to_value).collect()
    }
}
