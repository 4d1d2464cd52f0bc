//! Whether a write resumes an applier that must stay paused.

use jiff::Timestamp;

use super::update;
use crate::config::{Mode, PauseTarget};
use crate::kubernetes::ObjectName;
use crate::pause::{Pause, PausedFor, Pauses, switches};
use crate::verdict::Judge;
use crate::verdict::break_glass::{self, Grant};
use crate::verdict::mode::ModeChoice;

/// A write from outside the break-glass groups that ends a pause, or its record, while the break-glass is open. That
/// is a move back to git, and so no drift, but it would have the applier revert the fix.
pub struct EarlyResume {
    pub open_object: ObjectName,
    pub until: Timestamp,
    pub mode: Mode,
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
