//! Writes that pause or resume an applier.

mod early_resume;
mod switched;

use super::{Judge, Requester};
use crate::json::Object;
pub use early_resume::EarlyResume;
pub use switched::Switched;

/// The object before and after an untrusted update.
fn update<'j>(judge: &'j Judge<'_, '_>) -> Option<(&'j Object<'j>, &'j Object<'j>)> {
    (judge.request.sub_resource.is_empty() && judge.requester != Requester::Trusted).then_some(())?;
    Some((judge.subject.old.as_ref()?, judge.subject.new.as_ref()?))
}
