//! Whether a write pauses or resumes an applier.

use super::{Drift, Judge, Offence, Requester};
use crate::json::rest_below;
use crate::pause::switches;

/// A write that pauses or resumes an applier.
#[derive(Debug, PartialEq)]
pub struct Switched {
    pub pauses: bool,
    /// Of the switches that it turns.
    pub paths: Vec<String>,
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
