//! `helm uninstall` goes on when it cannot update the record. Each guarded object is then refused in turn, but
//! before that Helm runs the chart's pre-delete hooks, which often destroy data. A hook does not name its release.
//! So we note for a moment which Jobs a refused uninstall is about to create.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::decision::{Action, Decision};
use crate::kubernetes::review::{Operation, Request};
use crate::verdict::{Drift, HelmOperation, Offence};

/// Helm creates them at once. Another replica cannot tell us that break-glass has opened the release since.
const LIFETIME: Duration = Duration::from_secs(10);
const MAX_NOTED: usize = 64;

#[derive(Default)]
pub struct RefusedUninstalls(Mutex<VecDeque<Refused>>);

struct Refused {
    user: String,
    release: String,
    jobs: Vec<String>,
    at: Instant,
}

impl RefusedUninstalls {
    pub fn note(&self, decision: &Decision) {
        let Some(Drift { object, offence: Offence::Release(hand), .. }) = decision.drift() else { return };
        if hand.operation != HelmOperation::Uninstall || decision.is_dry_run {
            return;
        }
        let (user, release) = (decision.about.user.clone(), object.to_string());
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|earlier| (&earlier.user, &earlier.release) != (&user, &release));
        if matches!(decision.action, Action::Reject) && !hand.pre_delete_jobs.is_empty() {
            all.push_front(Refused { user, release, jobs: hand.pre_delete_jobs.clone(), at: Instant::now() });
            all.truncate(MAX_NOTED);
        }
    }

    /// Why the request is refused, if it creates one of those Jobs.
    pub fn refusal(&self, request: &Request<'_>) -> Option<String> {
        let kind = (&*request.kind.group, &*request.kind.name);
        (request.operation == Operation::Create && kind == ("batch", "Job")).then_some(())?;
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_its_hook = |refused: &&Refused| {
            refused.at.elapsed() < LIFETIME
                && refused.user == request.user_info.username
                && refused.jobs.iter().any(|name| *name == request.name)
        };
        let release = &all.iter().find(is_its_hook)?.release;
        Some(format!("this is a pre-delete hook of {release}, whose uninstall has just been refused"))
    }
}
