//! A token bucket: a burst at once, then a steady trickle.

use std::time::{Duration, Instant};

pub struct Bucket {
    burst: u32,
    refill: Duration,
    /// When it would be full again if nothing more were taken. Absent until something is.
    full_at: Option<Instant>,
}

impl Bucket {
    pub fn new(burst: u32, refill: Duration) -> Self {
        Self { burst, refill, full_at: None }
    }

    pub fn take(&mut self, now: Instant) -> bool {
        let full_at = self.full_at.map_or(now, |at| at.max(now)) + self.refill;
        let granted = full_at <= now + self.refill * self.burst;
        if granted {
            self.full_at = Some(full_at);
        }
        granted
    }

    pub fn is_full(&self, now: Instant) -> bool {
        self.full_at <= Some(now)
    }

    /// Takes back what trickled in during `pause`.
    pub fn hold_back(&mut self, pause: Duration) {
        self.full_at = self.full_at.map(|at| at + pause);
    }

    pub fn give_back(&mut self) {
        self.full_at = self.full_at.and_then(|at| at.checked_sub(self.refill));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_a_trickle() {
        let mut bucket = Bucket::new(3, Duration::from_secs(2));
        let start = Instant::now();
        let mut granted =
            |seconds| (0..10).filter(|_| bucket.take(start + Duration::from_secs(seconds))).count();
        assert_eq!([granted(0), granted(1), granted(2), granted(60)], [3, 0, 1, 3]);
    }
}
