//! Whether a write pauses or resumes an applier.

use super::update;
use crate::json::{Json, Path, rest_below};
use crate::pause::{application_set, switches};
use crate::verdict::{Drift, Judge, Offence};

/// A write that pauses or resumes an applier.
#[derive(Debug, PartialEq)]
pub struct Switched {
    pub pauses: bool,
    /// Of the switches that it turns.
    pub paths: Vec<String>,
}

impl Switched {
    pub fn by(judge: &Judge<'_, '_>) -> Option<Self> {
        let (id, config) = (judge.subject.id, &judge.context.world.snapshot.config);
        let (old, new) = update(judge).map(|(old, new)| (&old.tree, &new.tree))?;
        let mut switched = application_set::is_one(id).then(|| Self::in_application_set(old, new)).flatten();
        for switch in switches(config, id.group, id.kind) {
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

    fn in_application_set(old: &Json<'_>, new: &Json<'_>) -> Option<Self> {
        let [before, after] = [old, new].map(|set| application_set::entries(set, true).concat());
        let is_only_ours = application_set::entries(old, false) == application_set::entries(new, false);
        let paths = application_set::FIELDS.map(|keys| Path::of_keys(&keys).to_string()).into();
        (before != after && is_only_ours).then_some(Self { pauses: after.len() >= before.len(), paths })
    }

    /// Whether the write drifts in nothing but these switches.
    pub fn is_all_of(&self, drift: &Drift) -> bool {
        let Offence::Fields(fields) = &drift.offence else { return false };
        let is_switch = |path: &str| self.paths.iter().any(|switch| rest_below(path, switch).is_some());
        fields.total == fields.findings.len()
            && fields.findings.iter().all(|finding| is_switch(&finding.path))
    }
}
