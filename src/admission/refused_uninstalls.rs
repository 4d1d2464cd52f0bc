//! `helm uninstall` goes on when it cannot update the record. It runs the chart's pre-delete hooks, which often
//! destroy data and do not name their release, and then deletes each object, whatever mode that is in, and the records.
//! So we note a refused uninstall for a moment, and refuse the rest of it too.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::decision::{Action, Decision};
use crate::declared::release::{Driver, Record, named_by};
use crate::kubernetes::review::{Operation, Request};
use crate::kubernetes::{LiveObject, ObjectName};
use crate::verdict::break_glass::UNTIL;
use crate::verdict::{Drift, HelmOperation, Offence};

/// Helm goes on at once. Another replica cannot tell us that break-glass has opened the release since.
const LIFETIME: Duration = Duration::from_secs(10);
const MAX_NOTED: usize = 64;

#[derive(Default)]
pub struct RefusedUninstalls(Mutex<VecDeque<Refused>>);

#[derive(Clone)]
struct Refused {
    user: String,
    release: ObjectName,
    /// The one that it is installed in. Flux may keep the records in another.
    namespace: String,
    jobs: Vec<String>,
    at: Instant,
}

impl RefusedUninstalls {
    pub fn note(&self, decision: &Decision) {
        let Some(Drift { object, offence: Offence::Release(hand), .. }) = decision.drift() else { return };
        if hand.operation != HelmOperation::Uninstall || decision.is_dry_run {
            return;
        }
        let (user, release) = (decision.about.user.clone(), object.clone());
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|earlier| (&earlier.user, &earlier.release) != (&user, &release));
        if matches!(decision.action, Action::Reject) {
            let (namespace, jobs) = (hand.namespace.clone(), hand.pre_delete_jobs.clone());
            all.push_front(Refused { user, release, namespace, jobs, at: Instant::now() });
            all.truncate(MAX_NOTED);
        }
    }

    /// Why the request is refused, if it is part of one.
    pub fn refusal(&self, request: &Request<'_>) -> Option<String> {
        let creates_job = request.operation == Operation::Create && request.kind.name == "Job";
        (creates_job || request.operation == Operation::Delete).then_some(())?;
        let recent: Vec<_> = {
            let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let own = all.iter().filter(|refused| refused.user == request.user_info.username);
            own.filter(|refused| refused.at.elapsed() < LIFETIME).cloned().collect()
        };
        let release = &recent.iter().find(|refused| refused.includes(request))?.release;
        let part = if creates_job { "a pre-delete hook" } else { "part" };
        Some(format!("this is {part} of {release}, whose uninstall has just been refused"))
    }
}

impl Refused {
    fn includes(&self, request: &Request<'_>) -> bool {
        let Some(old) = &request.old_object else {
            return self.jobs.iter().any(|name| *name == request.name);
        };
        let (Ok(old), release) = (old.get(), self.release.id()) else { return false };
        let driver = Driver::of_kind(&request.kind.group, &request.kind.name);
        match driver.and_then(|driver| Record::of(driver, &LiveObject::new(old))) {
            Some(Record { key, status, .. }) => {
                (&*key.name, &*key.storage_namespace) == (release.name, release.namespace)
                    && !status.is_pending()
            }
            None => named_by(old) == Some((release.name, &self.namespace)) && old.annotation(UNTIL).is_none(),
        }
    }
}
