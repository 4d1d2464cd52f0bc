//! Watches the owners of the followed appliers, for each kind from when it is installed.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::SelectAll;
use jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::watcher::Event;
use tokio::time::Instant;
use tracing::{info, warn};

use crate::cluster::{Api, ApiError, Collection, Document, OwnerCache};
use crate::config::Config;
use crate::declared::release::Driver;
use crate::declared::{Owner, OwnerSource, Owners, WatchState};
use crate::sync::Store;
use crate::telemetry::Outage;

/// A cluster that has not answered by then does not keep us unready: the record alone guards.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(20);
/// A watch that resumes with nothing to tell gives no sign of it. One that still fails says so sooner than this.
const RECOVERED_AFTER: Duration = Duration::from_secs(90);
/// Readiness also waits for Helm's releases, which another task reads.
const READINESS_POLL: Duration = Duration::from_millis(25);

pub struct OwnerController {
    pub api: Api,
    pub store: Arc<Store>,
    pub owners: Arc<OwnerCache>,
}

/// What to read, and where if it is installed. `None` until discovery has answered.
type Plan = Option<Vec<(OwnerSource, Option<Collection>)>>;

struct Watched {
    source: OwnerSource,
    /// Those of a list that is under way.
    listed: Option<Vec<Owner>>,
    /// When a watch that had listed all last failed.
    interrupted: Option<Instant>,
    outage: Outage,
}

/// The owner's objects stay guarded by what it last applied, which may no longer be what git has.
fn log_new_failure(source: &OwnerSource, owner: &Owner, known: &Owners) {
    let (kind, Owner { name, namespace, .. }) = (&source.owner_kind, owner);
    let mut before = known.named(&kind.group, &kind.kind, name, Some(namespace));
    if source.is_owner
        && !owner.progress.has_read_git()
        && before.all(|before| before.progress.has_read_git())
    {
        warn!(kind = kind.kind, namespace, name, why = owner.behind(known), "an owner is behind");
    }
}

impl OwnerController {
    pub async fn run(self) {
        let (mut changes, deadline) = (self.store.changes(), Instant::now() + FIRST_LIST_TIMEOUT);
        let (mut plan, mut watched, mut events) = (None, Vec::new(), SelectAll::new());
        let mut checks = tokio::time::interval(Duration::from_secs(5));
        changes.mark_changed();
        self.owners.update(|owners| owners.begin_watching(Timestamp::now()));
        loop {
            tokio::select! {
                Ok(()) = changes.changed() => {
                    let wanted = self.plan();
                    if plan != wanted {
                        watched = self.begin(wanted.as_deref().unwrap_or_default(), plan.as_deref().unwrap_or_default());
                        let collections = wanted.iter().flatten().filter_map(|(_, collection)| collection.as_ref());
                        events = collections.enumerate().map(|(position, it)| self.api.watch_documents(it).map(move |event| (position, event))).collect();
                        plan = wanted;
                    }
                }
                Some((position, event)) = events.next() => self.handle(&mut watched[position], event),
                () = tokio::time::sleep(READINESS_POLL), if !self.owners.is_ready() => {}
                _ = checks.tick() => watched.iter_mut().for_each(|watched| self.check_recovery(watched)),
            }
            if !self.owners.is_ready() {
                self.check_readiness(&self.store.load().snapshot.config, Instant::now() >= deadline);
            }
        }
    }

    fn plan(&self) -> Plan {
        let snapshot = &self.store.load().snapshot;
        let (catalog, sources) = (snapshot.catalog.as_ref()?, OwnerSource::all(&snapshot.config.appliers));
        Some(sources.into_iter().map(|source| (source.clone(), Collection::of(&source, catalog))).collect())
    }

    /// What is held of a kind that stays serves until it has been listed again.
    fn begin(
        &self,
        plan: &[(OwnerSource, Option<Collection>)],
        before: &[(OwnerSource, Option<Collection>)],
    ) -> Vec<Watched> {
        let dropped = before.iter().filter(|(old, _)| !plan.iter().any(|(new, _)| new == old));
        for (source, _) in
            plan.iter().filter(|entry| entry.1.is_none() && !before.contains(entry)).chain(dropped)
        {
            info!(
                kind = source.owner_kind.kind,
                group = source.owner_kind.group,
                "owners are not watched: the kind is not installed, or not followed"
            );
            self.replace(source, Vec::new(), WatchState::NotInstalled);
        }
        let installed = plan.iter().filter(|(_, collection)| collection.is_some());
        let watched = |source: &OwnerSource| Watched {
            source: source.clone(),
            listed: None,
            interrupted: None,
            outage: Outage::of("watching owners"),
        };
        installed.map(|(source, _)| watched(source)).collect()
    }

    fn handle(&self, watched: &mut Watched, event: Result<Event<Document>, ApiError>) {
        let source = &watched.source;
        match event {
            Ok(Event::Init) => (watched.listed, watched.interrupted) = (Some(Vec::new()), None),
            Ok(Event::InitApply(document)) => {
                watched.listed.get_or_insert_default().extend(self.trim(&watched.source, &document))
            }
            Ok(Event::InitDone) => {
                self.replace(source, watched.listed.take().unwrap_or_default(), WatchState::Synced);
                watched.outage.note(Ok(()));
            }
            Ok(Event::Apply(document)) => {
                let owner = self.trim(&watched.source, &document);
                self.owners.update(|owners| owner.into_iter().for_each(|owner| owners.insert(source, owner)));
                self.recover(watched);
            }
            Ok(Event::Delete(document)) => {
                self.owners.update(|owners| {
                    owners.remove(
                        source,
                        &document.name_any(),
                        &document.namespace().unwrap_or_default(),
                        Timestamp::now(),
                    )
                });
                self.recover(watched);
            }
            Err(error) => {
                self.owners.update(|owners| owners.set_state(source, WatchState::Failed(error.to_string())));
                watched.interrupted = watched.listed.is_none().then(Instant::now);
                watched.outage.note::<()>(Err(anyhow::anyhow!("{}: {error}", source.title())));
            }
        }
    }

    fn replace(&self, source: &OwnerSource, listed: Vec<Owner>, state: WatchState) {
        self.owners.update(|owners| {
            owners.replace(source, listed, Timestamp::now());
            owners.set_state(source, state);
        });
    }

    fn trim(&self, source: &OwnerSource, document: &Document) -> Option<Owner> {
        let (state, known) = (self.store.load(), self.owners.load());
        let owner =
            source.read(document.json.get(), &state.snapshot.config.appliers, &known, Timestamp::now());
        let complain = |_: &_| {
            warn!(
                kind = source.owner_kind.kind,
                name = document.name_any(),
                "an owner is left out: it is past 128 levels or 1,000,000 values"
            )
        };
        owner.inspect_err(complain).ok().inspect(|owner| log_new_failure(source, owner, &known))
    }

    fn check_recovery(&self, watched: &mut Watched) {
        if watched.interrupted.is_some_and(|at| at.elapsed() > RECOVERED_AFTER) {
            self.recover(watched);
        }
    }

    fn recover(&self, watched: &mut Watched) {
        if watched.interrupted.take().is_some() {
            self.owners.update(|owners| owners.set_state(&watched.source, WatchState::Synced));
            watched.outage.note(Ok(()));
        }
    }

    fn check_readiness(&self, config: &Config, is_overdue: bool) {
        let (owners, mut untried) = (self.owners.load(), OwnerSource::all(&config.appliers));
        untried.retain(|source| owners.state_of(source).is_none());
        let has_releases =
            Driver::used_by(&config.appliers).iter().all(|driver| owners.releases.state(*driver).is_some());
        if (untried.is_empty() && has_releases) || is_overdue {
            let failed = || WatchState::Failed("the API server has not answered".into());
            self.owners.update(|owners| untried.iter().for_each(|source| owners.set_state(source, failed())));
            self.owners.set_ready();
        }
    }
}
