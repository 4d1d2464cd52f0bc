//! The course of one review. All waiting is done here, and none of it holds a thread or a tree.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use tracing::{Instrument, debug, debug_span, warn};

use super::decision::{Action, Decision};
use super::lanes::{Cost, Lanes};
use super::refused_uninstalls::RefusedUninstalls;
use super::searches::Searches;
use super::{Journal, Outcome, OwnObject, OwnObjects, Unanswered, Webhook, message, response};
use crate::cluster::{Api, ApiError, OwnerCache};
use crate::declared::baseline::World;
use crate::declared::{OwnerName, OwnerSource, Owners, WatchState};
use crate::ignore::{Jq, JqSteps};
use crate::json::Object;
use crate::kubernetes::review::{Operation, Request};
use crate::sync::{State, Store};
use crate::verdict::{
    Context, Drift, Fetched, NoVerdict, ObjectPath, Offence, is_persons_create, is_record_write, may_cascade,
    needs_trees,
};

/// A review waits for git or the cluster for half of the time that it has left, and at most this.
const MAX_WAIT: Duration = Duration::from_secs(5);
/// A Namespace may hold many opted-out objects, which are read one by one until a guarded one is found.
const MAX_FETCHES: usize = 64;
/// In packed bytes, which is about 8,000 values.
const LARGE_DECLARATION: usize = 32 * 1024;

pub struct Gate {
    store: Arc<Store>,
    owners: Arc<OwnerCache>,
    api: Option<Api>,
    lanes: Lanes,
    refused_uninstalls: Arc<RefusedUninstalls>,
    searches: Searches,
    pub journal: Journal,
}

/// All that one judging of a review reads.
#[derive(Clone)]
struct Input {
    webhook: Webhook,
    body: Bytes,
    /// Set once the request has been read, so that a review that fails can be counted.
    operation: Arc<OnceLock<Operation>>,
    state: Arc<State>,
    owners: Arc<Owners>,
    refused_uninstalls: Arc<RefusedUninstalls>,
    /// The objects that judging has asked for.
    fetched: Vec<(ObjectPath, FetchedText)>,
    may_fetch: bool,
    may_read_owner: bool,
    found_guarded: Option<bool>,
}

/// An object's JSON, or `None` if there is no such object. The error has been logged.
type FetchedText = Result<Option<Arc<str>>, ()>;

/// What one judging comes to.
enum Step {
    Decided(Box<Decision>),
    NeedsLane(Cost),
    NeedsObject(Box<ObjectPath>),
    NeedsOwner(Box<OwnerName>),
    NeedsSearch(String),
}

impl Gate {
    pub fn new(store: Arc<Store>, owners: Arc<OwnerCache>, api: Option<Api>, journal: Journal) -> Self {
        Self {
            store,
            owners,
            api,
            lanes: Lanes::default(),
            refused_uninstalls: Arc::default(),
            searches: Searches::default(),
            journal,
        }
    }

    /// `timeout` is how long the API server waits for the answer.
    pub async fn review(
        &self,
        webhook: Webhook,
        body: Bytes,
        timeout: Duration,
    ) -> Result<Vec<u8>, Unanswered> {
        let started = Instant::now();
        let mut input = Input {
            webhook,
            body,
            operation: Arc::default(),
            state: self.store.load(),
            owners: self.owners.load(),
            refused_uninstalls: self.refused_uninstalls.clone(),
            fetched: Vec::new(),
            may_fetch: self.api.is_some(),
            may_read_owner: self.api.is_some(),
            found_guarded: None,
        };
        let span = debug_span!("review", webhook = webhook.name(), uid = tracing::field::Empty);
        // A bug that one review runs into must not take its connection, and others' reviews, with it.
        let answer = AssertUnwindSafe(self.answer(&mut input, started, timeout)).catch_unwind();
        let answer = answer.instrument(span).await.unwrap_or(Err(Unanswered::Internal));
        let outcome = match &answer {
            Ok((outcome, _)) => Some(*outcome),
            Err(Unanswered::Busy) => None,
            Err(_) => Some(Outcome::Error),
        };
        if let (Some(operation), Some(outcome)) = (input.operation.get(), outcome) {
            self.journal.count(webhook, *operation, outcome, started.elapsed());
        }
        answer.map(|(_, response)| response)
    }

    /// Always in a lane, since reading a config takes long.
    pub async fn review_own(
        &self,
        own: OwnObjects,
        about: OwnObject,
        body: Bytes,
        timeout: Duration,
    ) -> Result<Vec<u8>, Unanswered> {
        self.lanes.run(Cost::of(&body), Instant::now() + timeout, move || own.answer(about, &body)).await?
    }

    async fn answer(
        &self,
        input: &mut Input,
        started: Instant,
        timeout: Duration,
    ) -> Result<(Outcome, Vec<u8>), Unanswered> {
        let deadline = started + timeout;
        let mut decision = self.decide(input, deadline).await?;
        tracing::Span::current().record("uid", decision.uid.as_str());
        let mut is_current = true;
        // Someone may have pushed and applied at once, before our next poll.
        let sources = decision.sources_to_refresh();
        if !sources.is_empty() {
            is_current = input.state.refresh(&sources, &decision.about.user, wait_before(deadline)).await;
            let older = std::mem::replace(&mut input.state, self.store.load());
            if !Arc::ptr_eq(&older, &input.state) {
                decision = self.decide(input, deadline).await?;
            }
        }
        self.refused_uninstalls.note(&decision);
        let (snapshot, outcome) = (&input.state.snapshot, decision.outcome());
        let lagging = decision.drift().filter(|_| !is_current);
        let lag = lagging.and_then(|drift| {
            input.state.age(snapshot.sources.iter().find(|source| source.name() == drift.provenance.source)?)
        });
        self.journal.record(&decision);
        let response = response::write(&decision, message::refusal(&decision, &snapshot.config, lag));
        debug!(verdict = outcome.name(), "reviewed");
        Ok((outcome, response.map_err(|_| Unanswered::Internal)?))
    }

    /// Judges the review, and again after each object or owner that judging asks for.
    async fn decide(&self, input: &mut Input, deadline: Instant) -> Result<Decision, Unanswered> {
        let fetch_until = Instant::now() + wait_before(deadline);
        loop {
            // The client's futures are boxed: they are large, and would be moved along with every review's.
            match self.judge(input, deadline).await? {
                Step::Decided(decision) => return Ok(*decision),
                Step::NeedsLane(_) => return Err(Unanswered::Internal),
                Step::NeedsObject(path) => {
                    let text = Box::pin(self.fetch(&path, fetch_until)).await;
                    input.may_fetch = input.fetched.len() + 1 < MAX_FETCHES && Instant::now() < fetch_until;
                    input.fetched.push((*path, text));
                }
                Step::NeedsOwner(owner) => {
                    input.owners = Box::pin(self.read_owner(&owner, input, fetch_until)).await;
                    input.may_read_owner = false;
                }
                Step::NeedsSearch(namespace) => {
                    input.found_guarded = Some(Box::pin(self.search(&namespace, input, fetch_until)).await);
                }
            }
        }
    }

    /// A usual review is judged right here. The rest, and what turns out to be heavy, waits for a lane.
    async fn judge(&self, input: &Input, deadline: Instant) -> Result<Step, Unanswered> {
        let mut cost = Cost::of(&input.body);
        loop {
            let step = if cost == Cost::Usual {
                input.judge(cost)?
            } else {
                let input = input.clone();
                Box::pin(self.lanes.run(cost, deadline, move || input.judge(cost))).await??
            };
            match step {
                Step::NeedsLane(higher) if higher > cost => cost = higher,
                step => return Ok(step),
            }
        }
    }

    /// The owners for this one review. With no answer they count as out of date, so they end no guard.
    async fn read_owner(&self, owner: &OwnerName, input: &Input, until: Instant) -> Arc<Owners> {
        let snapshot = &input.state.snapshot;
        let (Some(api), Some(catalog)) = (&self.api, &snapshot.catalog) else { return input.owners.clone() };
        let read = api.read_owner_again(owner, &snapshot.config.appliers, catalog, &input.owners);
        let read = tokio::time::timeout_at(until.into(), read).await.map_err(ApiError::unanswered).flatten();
        Arc::new(read.unwrap_or_else(|error| {
            warn!(%error, kind = owner.kind.kind, name = owner.name, "cannot read an owner that a verdict depends on");
            let mut owners = Owners::clone(&input.owners);
            owners.set_state(&OwnerSource::of(&owner.kind), WatchState::Failed(error.to_string()));
            owners
        }))
    }

    /// With no answer, nothing shows that git governs the namespace.
    async fn search(&self, namespace: &str, input: &Input, until: Instant) -> bool {
        let Some(api) = &self.api else { return false };
        let search = self.searches.finds_guarded(api, input.world(), namespace);
        let found =
            tokio::time::timeout_at(until.into(), search).await.map_err(ApiError::unanswered).flatten();
        found
            .inspect_err(|error| warn!(%error, namespace, "cannot tell whether git governs a namespace"))
            .unwrap_or(false)
    }

    async fn fetch(
        &self,
        [group, version, namespace, resource, name]: &ObjectPath,
        until: Instant,
    ) -> FetchedText {
        let path = Api::path(group, version, namespace, resource, name);
        let read = tokio::time::timeout_at(until.into(), self.api.as_ref().ok_or(())?.find_text(&path)).await;
        let text = read.map_err(ApiError::unanswered).flatten();
        text.map(|text| text.map(Arc::from))
            .map_err(|error| warn!(%error, path, "cannot read an object that a verdict depends on"))
    }
}

fn wait_before(deadline: Instant) -> Duration {
    MAX_WAIT.min(deadline.saturating_duration_since(Instant::now()) / 2)
}

impl Input {
    fn world(&self) -> World<'_> {
        World { snapshot: &self.state.snapshot, owners: &self.owners, now: jiff::Timestamp::now() }
    }

    /// `cost` is what the lane that this runs in is for.
    fn judge(&self, cost: Cost) -> Result<Step, Unanswered> {
        let is_in_lane = cost != Cost::Usual;
        let body = std::str::from_utf8(&self.body).map_err(|_| Unanswered::NotText)?;
        let snapshot = &self.state.snapshot;
        let request = Request::parse(body, &|head| needs_trees(snapshot, head))?;
        self.operation.get_or_init(|| request.operation);
        if let Some(why) = self.refused_uninstalls.refusal(&request) {
            return Ok(Step::Decided(Box::new(Decision::without_verdict(
                &request,
                Action::RefuseUninstall(why),
            ))));
        }
        // A Helm release's record is compressed, so its size says little.
        if cost != Cost::Heavy && is_record_write(&snapshot.config, &request) {
            return Ok(Step::NeedsLane(Cost::Heavy));
        }
        if !is_in_lane && self.is_heavy(&request) {
            return Ok(Step::NeedsLane(Cost::Medium));
        }
        let fetched = self.fetched.iter().map(|(path, text)| match text {
            Ok(Some(text)) => (path, Object::parse(text).map_or(Fetched::Unreadable, Fetched::Found)),
            Ok(None) => (path, Fetched::NotFound),
            Err(()) => (path, Fetched::Unreadable),
        });
        let fetched: Vec<_> = fetched.collect();
        let context = Context {
            world: self.world(),
            fetched: &fetched,
            may_fetch: self.may_fetch,
            may_read_owner: self.may_read_owner,
            found_guarded: self.found_guarded,
            staleness: &|source| self.state.staleness(source),
            jq_steps: if is_in_lane { JqSteps::All } else { JqSteps::Few },
            can_patch: self.webhook == Webhook::Mutate,
        };
        match Decision::new(&context, &request) {
            Ok(decision) if !is_in_lane && ran_out_of_steps(&decision) => Ok(Step::NeedsLane(Cost::Medium)),
            Ok(decision) => Ok(Step::Decided(Box::new(without_patch_material(decision)))),
            Err(NoVerdict::NeedsObject(path)) => Ok(Step::NeedsObject(path)),
            Err(NoVerdict::NeedsOwner(owner)) => Ok(Step::NeedsOwner(owner)),
            Err(NoVerdict::NeedsSearch(namespace)) => Ok(Step::NeedsSearch(namespace)),
            Err(NoVerdict::Malformed(error)) => Err(error.into()),
        }
    }

    /// Whether a small request takes long to judge, and so would hold up the other reviews on this thread.
    fn is_heavy(&self, request: &Request<'_>) -> bool {
        let snapshot = &self.state.snapshot;
        let listed = snapshot
            .kind(&request.kind.group, &request.kind.name)
            .map(|kind| kind.find(&request.namespace, &request.name));
        let is_large =
            |text: &FetchedText| matches!(text, Ok(Some(text)) if Cost::of(text.as_bytes()) != Cost::Usual);
        // These two look through every inventory.
        may_cascade(request)
            || (listed.is_none_or(<[_]>::is_empty) && is_persons_create(&snapshot.config, request))
            || listed.is_some_and(|entries| {
                entries.iter().any(|entry| entry.object.packed_bytes() > LARGE_DECLARATION)
            })
            || self.fetched.iter().any(|(_, text)| is_large(text))
    }
}

fn ran_out_of_steps(decision: &Decision) -> bool {
    decision
        .verdict
        .iter()
        .flat_map(|verdict| &verdict.rule_uses)
        .any(|used| used.failure == Some(Jq::OUT_OF_STEPS))
}

/// A rejection has no patch. What one is made from can be many times the body, and all connections may wait at once.
fn without_patch_material(mut decision: Decision) -> Decision {
    let (Action::Reject, Some(verdict)) = (&decision.action, &mut decision.verdict) else { return decision };
    verdict.carried = Default::default();
    if let Some(Drift { offence: Offence::Fields(fields), .. }) = &mut verdict.drift {
        fields.blames = Default::default();
    }
    decision
}
