//! A write to an object that is not guarded is never drift. But nobody may strip or forge the unmanaged
//! annotation, and a Namespace may be opened only by those who may open any other object.

use super::{Judge, Requester, Verdict, break_glass};
use crate::declared::baseline::Baseline;
use crate::declared::unmanaged::Creation;
use crate::kubernetes::LiveObject;

/// `None` if the write needs neither a patch nor a check.
pub fn judge<'a>(judge: &Judge<'a, '_>, new: &'a LiveObject<'a>) -> Option<Verdict> {
    let Judge { request, subject, .. } = *judge;
    (request.sub_resource != "scale").then_some(())?;
    let creation = judge.creation.clone().filter(|_| !is_appliers_write(judge, new));
    // A restore from backup brings the annotation along.
    let changes_annotation = judge.context.world.snapshot.config.unmanaged.enabled
        && subject.old.is_some()
        && Creation::on(subject.id, new) != creation;
    let may_open = subject.id.is_namespace() && new.annotation(break_glass::UNTIL).is_some();
    (changes_annotation || may_open).then(|| Verdict { creation, ..Verdict::default() })
}

/// Whether an applier takes the object over, as it does once git declares it.
fn is_appliers_write<'a>(judge: &Judge<'a, '_>, new: &'a LiveObject<'a>) -> bool {
    let Judge { context, request, subject, .. } = *judge;
    let (config, owners) = (&context.world.snapshot.config, context.world.owners);
    let baseline = Baseline::applied(subject.id, new, None, &config.appliers, owners);
    baseline.as_ref().and_then(Baseline::applied_by).is_some_and(|applied| {
        subject.is_written_as(|manager| applied.applier.writes_as(manager))
            && Requester::of_applied(request, subject, subject.id, applied, config) == Requester::Trusted
    })
}
