//! How the probes, on their own thread, can tell that the threads which serve reviews are stuck.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub const INTERVAL: Duration = Duration::from_secs(1);
/// Long enough that overload does not count: a restart would only make that worse.
const STUCK_AFTER: Duration = Duration::from_secs(10);

/// When a listener last accepted a connection, or was waiting for one.
#[derive(Clone)]
pub struct Heartbeat(Arc<Mutex<Instant>>);

impl Heartbeat {
    pub(super) fn new() -> Self {
        Self(Arc::new(Instant::now().into()))
    }

    pub(super) fn beat(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    /// For how long it has been stuck, if it is.
    pub(super) fn stuck_for(&self) -> Option<Duration> {
        let silence = self.0.lock().unwrap_or_else(PoisonError::into_inner).elapsed();
        (silence > STUCK_AFTER).then_some(silence)
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::watch;

    use super::*;
    use crate::server::{Handler, Listener, Phase, Reply, plain};
    use crate::telemetry::Metrics;

    struct Idle;

    impl Handler for Idle {
        const MAX_CONNECTIONS: u32 = 1;
        const KEEPS_CLIENTS: bool = false;

        async fn handle(&self, _: hyper::Request<hyper::body::Incoming>) -> Reply {
            plain(hyper::StatusCode::OK, "")
        }
    }

    #[tokio::test]
    async fn a_listener_is_stuck_until_its_task_gets_to_run() {
        let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (heartbeat, phase) = (listener.heartbeat.clone(), watch::Sender::new(Phase::Serving));
        tokio::spawn(listener.serve(Idle, None, phase.subscribe(), Metrics::new().unwrap().into()));
        tokio::task::yield_now().await;
        // This is the runtime's only thread.
        *heartbeat.0.lock().unwrap() -= 2 * STUCK_AFTER;
        assert!(heartbeat.stuck_for().is_some());
        tokio::time::sleep(2 * INTERVAL).await;
        assert_eq!(heartbeat.stuck_for(), None);
    }
}
