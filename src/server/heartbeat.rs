//! How the probes, on their own thread, can tell that the threads which serve reviews are stuck.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub const INTERVAL: Duration = Duration::from_secs(1);
/// Long enough that overload does not count: a restart would only make that worse.
const STUCK_AFTER: Duration = Duration::from_secs(10);

/// When a listener was last free to accept a connection.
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
