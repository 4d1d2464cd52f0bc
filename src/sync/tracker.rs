//! How one source is doing, and the way to ask it for a refresh.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use arc_swap::ArcSwap;
use tokio::sync::{Notify, watch};

use super::allowance::{Allowance, Requester};
use crate::declared::Source;

#[derive(Default)]
pub struct Tracker {
    status: ArcSwap<Status>,
    demand: Mutex<Demand>,
    pub(super) urgency: Urgency,
    wake: Notify,
    /// When the last finished attempt began.
    finished: watch::Sender<Option<Instant>>,
}

#[derive(Clone, Default)]
pub struct Status {
    /// The last good load, with the settings that it was made with.
    pub loaded: Option<Arc<Source>>,
    /// When the first attempt ended.
    pub tried: Option<Instant>,
    /// Its first attempt waits for a remote or the cluster, and not for our own workers.
    pub is_blocked: bool,
    /// Why the last attempt failed.
    pub error: Option<String>,
    pub broken_files: usize,
    /// As of when `loaded` is known to be current.
    pub synced: Option<(Instant, SystemTime)>,
    pub good_syncs: u64,
    pub failed_syncs: u64,
}

/// Whether a review waits for this source.
#[derive(Default)]
pub struct Urgency(watch::Sender<bool>);

#[derive(Default)]
struct Demand {
    allowance: Allowance,
    /// The refresh that is under way.
    running: Option<Refresh>,
    /// The one that has not yet begun.
    queued: Option<Refresh>,
}

#[derive(Clone, Copy)]
struct Refresh {
    asked: Instant,
    by: Requester,
}

impl Status {
    pub fn age(&self) -> Option<Duration> {
        self.synced.map(|(at, _)| at.elapsed())
    }
}

impl Urgency {
    /// Resolves once one does.
    pub async fn raised(&self) {
        let _ = self.0.subscribe().wait_for(|is_urgent| *is_urgent).await;
    }
}

impl Tracker {
    pub fn status(&self) -> Arc<Status> {
        self.status.load_full()
    }

    /// Asks for a sync, or joins one that has not yet begun, and tells whether it succeeded. One
    /// that is under way will not do: the caller's push may have come after it looked.
    /// The `timeout` counts from the first to ask, so a hung remote costs one wait, not one each.
    pub fn refresh(&self, requester: &str, timeout: Duration) -> impl Future<Output = bool> + use<'_> {
        let (mut demand, now, by) = (self.demand(), Instant::now(), Requester::named(requester));
        if demand.queued.is_none() && demand.allowance.take(by, now) {
            demand.queued = Some(Refresh { asked: now, by });
            self.urgency.0.send_replace(true);
            self.wake();
        }
        let (is_own, running) = (demand.queued.is_some(), demand.running);
        // Past the allowance, the one under way is still better than none.
        let awaited = demand.queued.or(running);
        async move {
            let Some(awaited) = awaited else { return false };
            let deadline = running.unwrap_or(awaited).asked + timeout;
            let mut finished = self.finished.subscribe();
            let done = finished.wait_for(|began| *began >= Some(awaited.asked));
            let is_done = now < deadline && tokio::time::timeout_at(deadline.into(), done).await.is_ok();
            is_done && is_own && self.status().error.is_none()
        }
    }

    fn demand(&self) -> MutexGuard<'_, Demand> {
        self.demand.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn wake(&self) {
        self.wake.notify_one();
    }

    pub(super) async fn woken(&self) {
        self.wake.notified().await;
    }

    /// Notes that an attempt begins, and tells when, and whether it was asked for.
    pub(super) fn begin(&self) -> (Instant, bool) {
        let mut demand = self.demand();
        demand.running = demand.queued.take().or(demand.running);
        (Instant::now(), demand.running.is_some())
    }

    /// Only the source's poller writes its status, so no change can get lost.
    pub(super) fn update(&self, change: impl FnOnce(&mut Status)) {
        let mut status = Status::clone(&self.status.load());
        change(&mut status);
        self.status.store(Arc::new(status));
    }

    /// Notes whether the first attempt now waits for a remote.
    pub(super) fn set_blocked(&self, is_blocked: bool) {
        // A chart that waits for the cluster has an error, and stays blocked from one attempt to the next.
        if self.status.load().tried.is_none() && self.status.load().error.is_none() {
            self.update(|status| status.is_blocked = is_blocked);
        }
    }

    /// Releases those who wait for the attempt that `began`. Its result must be published by now.
    pub(super) fn finish(&self, began: Instant, found_news: bool) {
        let mut demand = self.demand();
        if let Some(refresh) = demand.running.take() {
            demand.allowance.settle(refresh.by, found_news, began.elapsed());
        }
        self.urgency.0.send_replace(demand.queued.is_some());
        self.finished.send_replace(Some(began));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(3600);

    async fn is_waiting(refresh: &mut (impl Future<Output = bool> + Unpin)) -> bool {
        tokio::time::timeout(Duration::ZERO, refresh).await.is_err()
    }

    #[tokio::test]
    async fn a_refresh_needs_an_attempt_that_began_after_it_was_asked_for() {
        let tracker = Tracker::default();
        let early = tracker.refresh("dev", LONG);
        let (began, _) = tracker.begin();
        let mut late = Box::pin(tracker.refresh("dev", LONG));
        tracker.finish(began, false);
        assert!(early.await);
        assert!(is_waiting(&mut late).await);
        tracker.finish(tracker.begin().0, false);
        assert!(late.await);
    }

    #[tokio::test]
    async fn nobody_waits_for_an_attempt_that_has_outlasted_the_timeout() {
        let tracker = Tracker::default();
        drop(tracker.refresh("dev", LONG));
        tracker.begin();
        tracker.demand().running.as_mut().unwrap().asked -= Duration::from_secs(30);
        assert!(!is_waiting(&mut Box::pin(tracker.refresh("dev", Duration::from_secs(30)))).await);
    }

    #[tokio::test]
    async fn slow_refreshes_use_up_the_allowance_too() {
        let tracker = Tracker::default();
        drop(tracker.refresh("dev", LONG));
        tracker.finish(tracker.begin().0 - Duration::from_secs(30), false);
        assert!(!is_waiting(&mut Box::pin(tracker.refresh("dev", LONG))).await);
    }
}
