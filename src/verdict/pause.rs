//! Whether a write pauses or resumes an applier, and whether it may.

use jiff::Timestamp;

use super::break_glass::{self, Grant};
use super::mode::ModeChoice;
use super::{Drift, Judge, Offence, Requester};
use crate::config::{Mode, PauseTarget};
use crate::json::{Json, Object, Path, rest_below};
use crate::kubernetes::ObjectName;
use crate::pause::{Pause, PausedFor, Pauses, application_set, switches};

/// A write that pauses or resumes an applier.
#[derive(Debug, PartialEq)]
pub struct Switched {
    pub pauses: bool,
    /// Of the switches that it turns.
    pub paths: Vec<String>,
}

/// A write from outside the break-glass groups that ends a pause, or its record, while the break-glass is open. That
/// is a move back to git, and so no drift, but it would have the applier revert the fix.
pub struct EarlyResume {
    pub open_object: ObjectName,
    pub until: Timestamp,
    pub mode: Mode,
}

/// The object before and after an untrusted update.
fn update<'j>(judge: &'j Judge<'_, '_>) -> Option<(&'j Object<'j>, &'j Object<'j>)> {
    (judge.request.sub_resource.is_empty() && judge.requester != Requester::Trusted).then_some(())?;
    Some((judge.subject.old.as_ref()?, judge.subject.new.as_ref()?))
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

impl EarlyResume {
    pub fn by(judge: &Judge<'_, '_>) -> Option<Self> {
        let (world, id, (old, new)) = (judge.context.world, judge.subject.id, update(judge)?);
        let config = &world.snapshot.config;
        let recorded = || {
            let latest = world.now.checked_add(config.break_glass.max_duration.0).ok()?;
            let is_set = |pause: &Pause, object| pause.setting(object, config);
            Pauses::recorded_on(old).0.iter().find_map(|pause| {
                let (setting, after) = (is_set(pause, old)?, Pauses::recorded_on(new));
                let kept = after.0.iter().find(|after| after.is_of(&setting) && is_set(after, new).is_some());
                let is_dropped = |open: &&PausedFor| {
                    (world.now..=latest).contains(&open.until)
                        && !kept.is_some_and(|kept| kept.paused_for.contains(open))
                };
                pause.paused_for.iter().find(is_dropped).map(|open| (open.object(), open.until))
            })
        };
        // An object that is open shows that itself, whoever set its switch.
        let own = || {
            let grant = Grant::on(judge.subject.old.as_ref()?, config, world.now)?;
            switches(config, id.group, id.kind)
                .filter(|switch| switch.of == PauseTarget::Object)
                .any(|switch| switch.is_set_in(&old.tree) && !switch.is_set_in(&new.tree))
                .then(|| (id.to_name(!id.namespace.is_empty()), grant.until))
        };
        let (open_object, until) = recorded().or_else(own)?;
        let mode = ModeChoice::of_any(judge);
        (!break_glass::may_open(judge.request, config)).then_some(Self { open_object, until, mode })
    }
}
