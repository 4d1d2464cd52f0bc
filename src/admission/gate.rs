//! The course of one review. All waiting is done here, and none of it holds a thread or a tree.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tracing::{Instrument, debug, debug_span, warn};

use super::decision::{Action, Decision};
use super::lanes::{Cost, Lanes};
use super::{Journal, Outcome, Unanswered, Webhook, message, response};
use crate::cluster::{Api, ApiError, OwnerCache};
use crate::declared::Owners;
use crate::json::Object;
use crate::sync::{State, Store};
use crate::verdict::review::{Operation, Request};
use crate::verdict::{Context, Drift, NoVerdict, Offence, needs_trees};

/// A rejection waits for git and the cluster for half of the request's timeout, and at most this.
const MAX_WAIT: Duration = Duration::from_secs(5);

pub struct Gate {
    store: Arc<Store>,
    owners: Arc<OwnerCache>,
    api: Option<Api>,
    lanes: Lanes,
    pub journal: Journal,
}

/// All that one judging of a review reads.
#[derive(Clone)]
struct Input {
    webhook: Webhook,
    body: Bytes,
    state: Arc<State>,
    owners: Arc<Owners>,
    /// The object that a `Scale` stands for, once it has been read.
    parent: Option<String>,
}

/// Why there is no decision, and the operation if the request could be read.
type Failure = (Unanswered, Option<Operation>);

impl Gate {
    pub fn new(store: Arc<Store>, owners: Arc<OwnerCache>, api: Option<Api>, journal: Journal) -> Self {
        Self { store, owners, api, lanes: Lanes::default(), journal }
    }

    /// `timeout` is how long the API server waits for the answer.
    pub async fn review(
        &self,
        webhook: Webhook,
        body: Bytes,
        timeout: Duration,
    ) -> Result<Vec<u8>, Unanswered> {
        let (started, input) = (
            Instant::now(),
            Input { webhook, body, state: self.store.load(), owners: self.owners.load(), parent: None },
        );
        let span = debug_span!("review", webhook = webhook.name(), uid = tracing::field::Empty);
        match self.answer(input, started, timeout).instrument(span).await {
            Ok((operation, outcome, response)) => {
                self.journal.count(webhook, operation, outcome, started.elapsed());
                Ok(response)
            }
            Err((why, operation)) => {
                operation
                    .into_iter()
                    .for_each(|it| self.journal.count(webhook, it, Outcome::Error, started.elapsed()));
                Err(why)
            }
        }
    }

    async fn answer(
        &self,
        mut input: Input,
        started: Instant,
        timeout: Duration,
    ) -> Result<(Operation, Outcome, Vec<u8>), Failure> {
        let deadline = started + timeout;
        let (mut decision, mut is_current) = (self.decide(&input, deadline).await?, true);
        tracing::Span::current().record("uid", decision.uid.as_str());
        if let (Action::Reject, Some(drift)) = (&decision.action, decision.drift()) {
            // Someone may have pushed and applied at once, before our next poll.
            let sources: Vec<_> = drift
                .also_in
                .iter()
                .chain([&drift.provenance])
                .filter(|it| it.applied.is_none())
                .map(|it| it.source.as_str())
                .collect();
            let wait = MAX_WAIT.min(deadline.saturating_duration_since(Instant::now()) / 2);
            (is_current, input.parent) = tokio::join!(
                input.state.refresh(&sources, &decision.about.user, wait),
                self.read_parent(&decision, wait)
            );
            let older = std::mem::replace(&mut input.state, self.store.load());
            if input.parent.is_some() || !Arc::ptr_eq(&older, &input.state) {
                decision = self.decide(&input, deadline).await?;
            }
        }
        let (snapshot, operation, outcome) = (&input.state.snapshot, decision.operation, decision.outcome());
        let lagging = decision.drift().filter(|_| !is_current);
        let lag = lagging.and_then(|drift| {
            input.state.age(snapshot.sources.iter().find(|it| it.name() == drift.provenance.source)?)
        });
        let response = contained(|| {
            self.journal.record(&decision);
            response::write(&decision, message::refusal(&decision, &snapshot.config, lag))
        });
        debug!(verdict = outcome.name(), "reviewed");
        match response {
            Some(Ok(response)) => Ok((operation, outcome, response)),
            _ => Err((Unanswered::Internal, Some(operation))),
        }
    }

    /// A usual review is judged right here. The rest, and what turns out not to be light, waits for a lane.
    async fn decide(&self, input: &Input, deadline: Instant) -> Result<Decision, Failure> {
        let cost = Cost::of(&input.body);
        if cost == Cost::Usual
            && let Some(decision) = input.decide(true)?
        {
            return Ok(decision);
        }
        let input = input.clone();
        let decided = Box::pin(self.lanes.run(cost, deadline, move || input.decide(false))).await;
        decided.map_err(|why| (why, None))??.ok_or((Unanswered::Internal, None))
    }

    /// A `Scale` has no annotations, so break-glass and an applier's record must be read from the object that it scales.
    async fn read_parent(&self, decision: &Decision, wait: Duration) -> Option<String> {
        let (api, [group, version, resource]) = self.api.as_ref().zip(decision.about.parent.as_ref())?;
        let object = &decision.about.regarding;
        let path = Api::path(group, version, &object.namespace, resource, &object.name);
        // The client's future is large, and would be moved along with every review's.
        let parent = Box::pin(tokio::time::timeout(wait, api.text(&path)))
            .await
            .map_err(ApiError::unanswered)
            .flatten();
        parent.inspect_err(|error| warn!(%error, path, "cannot read the object of a scale request")).ok()
    }
}

impl Input {
    /// `None` if it takes more than the light work that is allowed.
    fn decide(&self, only_light_work: bool) -> Result<Option<Decision>, Failure> {
        let body = std::str::from_utf8(&self.body).map_err(|_| (Unanswered::NotText, None))?;
        let snapshot = &self.state.snapshot;
        let request = contained(|| Request::parse(body, &|head| needs_trees(snapshot, head)));
        let request = request.ok_or((Unanswered::Internal, None))?.map_err(|error| (error.into(), None))?;
        let parent = self.parent.as_deref().and_then(|text| Object::parse(text).ok());
        let context = Context {
            snapshot,
            owners: &self.owners,
            now: jiff::Timestamp::now(),
            parent: parent.as_ref(),
            staleness: &|source| self.state.staleness(source),
            only_light_work,
        };
        match contained(|| Decision::new(&context, self.webhook, &request)) {
            Some(Ok(decision)) => Ok(Some(without_patch_material(decision))),
            Some(Err(NoVerdict::TooHeavy)) => Ok(None),
            Some(Err(NoVerdict::Malformed(error))) => Err((error.into(), Some(request.operation))),
            None => Err((Unanswered::Internal, Some(request.operation))),
        }
    }
}

/// A rejection has no patch. What one is made from can be many times the body, and all connections may wait at once.
fn without_patch_material(mut decision: Decision) -> Decision {
    let (Action::Reject, Some(verdict)) = (&decision.action, &mut decision.verdict) else { return decision };
    (verdict.carried, verdict.managed_fields) = Default::default();
    if let Some(Drift { offence: Offence::Fields(fields), .. }) = &mut verdict.drift {
        (fields.blames, fields.kept) = Default::default();
    }
    decision
}

/// A bug that one review runs into must not take its connection, and others' reviews, with it.
fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_contained() {
        assert_eq!((contained(|| -> u8 { panic!("a bug") }), contained(|| 7)), (None, Some(7)));
    }
}
