//! Holds the bodies of requests and answers within limits of size, time and shared memory.
//!
//! A small one is covered by the connection limit. A larger one draws on a shared byte budget. Until
//! the budget allows, it is left unread, which costs neither memory nor CPU.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body as _, Bytes, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use crate::MIB;

/// An UPDATE holds two objects of up to 3 MiB, and escaping in JSON makes them larger.
pub const MAX_BODY: usize = 16 * MIB;
pub const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const SMALL_BODY: usize = 64 * 1024;
const MEDIUM_BODY: usize = MIB;
const SMALL_ANSWER: usize = 32 * 1024;

#[derive(Debug, Clone, Copy)]
pub enum BodyError {
    TooLarge,
    OverBudget,
    TooSlow,
    Broken,
}

/// Byte budgets. Each size has its own, so that no flood of large bodies keeps out a medium one.
pub struct Bodies {
    medium: Arc<Semaphore>,
    large: Arc<Semaphore>,
    answers: Arc<Semaphore>,
    /// Counts bodies, not bytes: throwing one away takes CPU from the threads that all share.
    discarding: Arc<Semaphore>,
}

struct Held {
    bytes: Vec<u8>,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Default for Bodies {
    fn default() -> Self {
        let budget = |size| Arc::new(Semaphore::new(size));
        Self {
            medium: budget(16 * MIB),
            large: budget(48 * MIB),
            answers: budget(16 * MIB),
            discarding: budget(8),
        }
    }
}

impl Bodies {
    /// Waits for the budget for at most `max_wait`.
    pub async fn read(&self, incoming: &mut Incoming, max_wait: Duration) -> Result<Bytes, BodyError> {
        let size = incoming.size_hint().exact().map_or(Ok(MAX_BODY), usize::try_from);
        let size = size.ok().filter(|size| *size <= MAX_BODY).ok_or(BodyError::TooLarge)?;
        // The start must arrive first, so that announcing a size reserves nothing.
        let (mut bytes, deadline) = (Vec::with_capacity(size.min(SMALL_BODY)), Instant::now() + BODY_TIMEOUT);
        let Some(overflow) = fill(incoming, &mut bytes, SMALL_BODY, deadline).await? else {
            return Ok(bytes.into());
        };

        // Reserve all of it: bodies that each had a part could wait for each other until all fail.
        let (pool, queued) = (if size <= MEDIUM_BODY { &self.medium } else { &self.large }, Instant::now());
        let Ok(Ok(permit)) = timeout(max_wait, pool.clone().acquire_many_owned(size as u32)).await else {
            return Err(BodyError::OverBudget);
        };
        bytes.reserve_exact(size.saturating_sub(bytes.len()));
        bytes.extend_from_slice(&overflow);
        match fill(incoming, &mut bytes, size, deadline + queued.elapsed()).await? {
            None => Ok(Bytes::from_owner(Held { bytes, _permit: permit })),
            Some(_) => Err(BodyError::TooLarge),
        }
    }

    /// A large answer counts against its budget until the client has read it.
    pub fn hold_answer(&self, mut bytes: Vec<u8>) -> Result<Bytes, BodyError> {
        if bytes.len() <= SMALL_ANSWER {
            return Ok(bytes.into());
        }
        bytes.shrink_to_fit();
        let size = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        let permit = self.answers.clone().try_acquire_many_owned(size).map_err(|_| BodyError::OverBudget)?;
        Ok(Bytes::from_owner(Held { bytes, _permit: permit }))
    }

    /// Throws away what is still coming, for a moment. Closing at once can reset the connection
    /// before the client has read our refusal, which is a price worth paying only in a flood.
    pub fn discard(&self, mut incoming: Incoming) {
        let Ok(permit) = self.discarding.clone().try_acquire_owned() else { return };
        tokio::spawn(timeout(Duration::from_secs(2), async move {
            while let Some(Ok(_)) = incoming.frame().await {}
            drop(permit);
        }));
    }
}

/// Reads to the end, or returns the first piece that would take `bytes` past `limit`.
async fn fill(
    incoming: &mut Incoming,
    bytes: &mut Vec<u8>,
    limit: usize,
    deadline: Instant,
) -> Result<Option<Bytes>, BodyError> {
    let read = async {
        while let Some(frame) = incoming.frame().await {
            let Ok(data) = frame.map_err(|_| BodyError::Broken)?.into_data() else { continue };
            if bytes.len() + data.len() > limit {
                return Ok(Some(data));
            }
            bytes.extend_from_slice(&data);
        }
        Ok(None)
    };
    timeout_at(deadline, read).await.map_err(|_| BodyError::TooSlow)?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unread_answers_share_their_budget_and_small_ones_need_none() {
        let bodies = Bodies::default();
        let unread: Vec<_> = (0..20).filter_map(|_| bodies.hold_answer(vec![0; MIB]).ok()).collect();
        assert_eq!(unread.len(), 16);
        assert!(bodies.hold_answer(vec![0; SMALL_ANSWER]).is_ok());
        drop(unread);
        assert!(bodies.hold_answer(vec![0; MIB]).is_ok());
    }
}
