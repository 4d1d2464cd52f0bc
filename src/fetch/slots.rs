//! Bounds how much work runs at once, and keeps some slots for the work that someone waits for.

use tokio::sync::{AcquireError, Semaphore, SemaphorePermit};

pub struct Slots {
    ordinary: Semaphore,
    reserved: Semaphore,
}

impl Slots {
    pub fn new(ordinary: usize, reserved: usize) -> Self {
        Self { ordinary: Semaphore::new(ordinary), reserved: Semaphore::new(reserved) }
    }

    /// Waits in line. From the moment that `urgent` resolves, a reserved slot will do as well.
    pub async fn acquire(
        &self,
        urgent: impl Future<Output = ()>,
    ) -> Result<SemaphorePermit<'_>, AcquireError> {
        let reserved = async {
            urgent.await;
            self.reserved.acquire().await
        };
        tokio::select! {
            biased;
            permit = self.ordinary.acquire() => permit,
            permit = reserved => permit,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn urgent_work_passes_a_full_line_but_is_bounded_too() {
        let slots = Slots::new(1, 1);
        let ordinary = slots.acquire(pending()).now_or_never().unwrap();
        let mut waiting = Box::pin(slots.acquire(pending()));
        assert!((&mut waiting).now_or_never().is_none());

        let _urgent = slots.acquire(ready(())).now_or_never().unwrap();
        assert!(slots.acquire(ready(())).now_or_never().is_none());
        drop(ordinary);
        assert!(waiting.now_or_never().is_some());
    }
}
