//! Bounds the connections of a listener, so that silent ones cannot keep others out.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

/// One permit allows one request at a time, with its buffers.
pub struct ConnectionLimit {
    count: u32,
    free: Arc<Semaphore>,
    arrivals: AtomicU64,
    /// The connections to close when no permit is free, oldest first.
    evictable: Mutex<BTreeMap<u64, watch::Sender<bool>>>,
}

/// One connection's permit.
pub struct ConnectionPermit {
    limit: Arc<ConnectionLimit>,
    arrival: u64,
    is_kept: AtomicBool,
    /// Dropped before `eviction`, whose end tells the evicter that the permit is free.
    _permit: OwnedSemaphorePermit,
    eviction: watch::Receiver<bool>,
}

impl ConnectionLimit {
    pub fn new(count: u32) -> Arc<Self> {
        let free = Arc::new(Semaphore::new(count as usize));
        Arc::new(Self { count, free, arrivals: AtomicU64::new(0), evictable: Mutex::default() })
    }

    pub async fn enter(self: &Arc<Self>) -> Option<ConnectionPermit> {
        let permit = self.acquire_or_evict().await?;
        let (arrival, (evict, eviction)) =
            (self.arrivals.fetch_add(1, Ordering::Relaxed), watch::channel(false));
        self.evictable().insert(arrival, evict);
        Some(ConnectionPermit {
            limit: self.clone(),
            arrival,
            is_kept: false.into(),
            _permit: permit,
            eviction,
        })
    }

    /// More permits for a connection that has one, if at least half of all stay free.
    pub fn take_spare(&self, count: u32) -> Option<OwnedSemaphorePermit> {
        let spare = self.free.clone().try_acquire_many_owned(count).ok();
        spare.filter(|_| self.free.available_permits() >= self.count as usize / 2)
    }

    /// `None` if all are held by connections that are kept.
    async fn acquire_or_evict(&self) -> Option<OwnedSemaphorePermit> {
        loop {
            if let Ok(permit) = self.free.clone().try_acquire_owned() {
                return Some(permit);
            }
            let (_, oldest) = self.evictable().pop_first()?;
            oldest.send_replace(true);
            oldest.closed().await;
        }
    }

    pub async fn all_free(&self) {
        let _ = self.free.acquire_many(self.count).await;
    }

    fn evictable(&self) -> MutexGuard<'_, BTreeMap<u64, watch::Sender<bool>>> {
        self.evictable.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ConnectionPermit {
    /// From now on the connection is never evicted.
    pub fn keep(&self) {
        if !self.is_kept.swap(true, Ordering::Relaxed) {
            self.limit.evictable().remove(&self.arrival);
        }
    }

    pub async fn evicted(&self) {
        if self.eviction.clone().wait_for(|is_evicted| *is_evicted).await.is_err() {
            std::future::pending().await
        }
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.keep();
    }
}
