//! Puts loaded sources into the snapshot in batches: each new snapshot wakes all who follow the store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::block_in_place;

use super::Store;
use super::tracker::Urgency;

/// After a batch the publisher rests for this long, or for longer if the batch was costly.
const MIN_REST: Duration = Duration::from_millis(100);
const REST_PER_WORK: u32 = 10;

#[derive(Clone)]
pub struct Publisher {
    /// Each poller waits for its turn to end, so this holds at most one entry for each.
    requests: mpsc::UnboundedSender<(String, oneshot::Sender<()>)>,
    hurry: Arc<Notify>,
}

impl Publisher {
    /// Nothing is published unless the future runs.
    pub fn new(store: Arc<Store>) -> (Self, impl Future<Output = ()>) {
        let (requests, mut received) = mpsc::unbounded_channel();
        let publisher = Self { requests, hurry: Arc::default() };
        let hurry = publisher.hurry.clone();
        let run = async move {
            let mut batch = Vec::new();
            while received.recv_many(&mut batch, usize::MAX).await > 0 {
                let began = Instant::now();
                block_in_place(|| store.publish_sources(batch.iter().map(|(name, _)| name.as_str())));
                // Dropping the senders releases the pollers.
                batch.clear();
                tokio::select! {
                    () = tokio::time::sleep(MIN_REST.max(REST_PER_WORK * began.elapsed())) => {}
                    () = hurry.notified() => {}
                }
                if received.is_empty() {
                    // Otherwise the allocator holds on to what the loads and the last snapshot took.
                    block_in_place(|| mimalloc::collect(true));
                }
            }
        };
        (publisher, run)
    }

    /// Returns once the snapshot has what the source's tracker now holds.
    pub async fn publish(&self, source: &str, urgency: &Urgency) {
        let (done, mut published) = oneshot::channel();
        let _ = self.requests.send((source.into(), done));
        tokio::select! {
            _ = &mut published => return,
            () = urgency.raised() => self.hurry.notify_one(),
        }
        let _ = published.await;
    }
}
