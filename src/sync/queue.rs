//! The work queue. A source is in it at most once, and a few workers do all reading and rendering,
//! which bounds memory, disk and child processes however many sources there are.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::SemaphorePermit;

use crate::fetch::{ObjectReader, Slots};

/// One for each core, within these bounds. helm may take hundreds of MiB for one chart.
const WORKERS: std::ops::RangeInclusive<usize> = 2..=4;
/// Beside those, for the loads that a review waits for.
const URGENT_WORKERS: usize = 2;

pub struct WorkQueue {
    slots: Slots,
    /// Those who wait, and those who work.
    length: AtomicUsize,
    idle_readers: Mutex<Vec<ObjectReader>>,
}

pub struct Worker<'q> {
    pub reader: ObjectReader,
    ticket: Ticket<'q>,
    _slot: SemaphorePermit<'q>,
}

/// Counts its holder as in the queue.
struct Ticket<'q>(&'q WorkQueue);

impl WorkQueue {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            slots: Slots::new(cores.clamp(*WORKERS.start(), *WORKERS.end()), URGENT_WORKERS),
            length: AtomicUsize::new(0),
            idle_readers: Mutex::default(),
        }
    }

    /// Waits for a permit, and passes the others once `urgent` resolves.
    pub async fn worker(&self, urgent: impl Future<Output = ()>) -> anyhow::Result<Worker<'_>> {
        self.length.fetch_add(1, Ordering::SeqCst);
        let ticket = Ticket(self);
        let slot = self.slots.acquire(urgent).await?;
        Ok(Worker { reader: self.idle_readers().pop().unwrap_or_default(), ticket, _slot: slot })
    }

    fn idle_readers(&self) -> MutexGuard<'_, Vec<ObjectReader>> {
        self.idle_readers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.ticket.0.idle_readers().push(std::mem::take(&mut self.reader));
    }
}

impl Drop for Ticket<'_> {
    /// The last to leave ends the git processes that the workers kept.
    fn drop(&mut self) {
        if self.0.length.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.0.idle_readers().clear();
        }
    }
}
