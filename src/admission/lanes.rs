//! Keeps costly reviews off the threads that all others share, and bounds the memory of their trees.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Semaphore;

use super::Unanswered;

/// In values: about twice the update of a Deployment, and well under a millisecond of work.
const USUAL: usize = 1_500;
/// A few milliseconds of work at most.
const LIGHT: usize = 8_000;
/// The largest real objects, such as CRDs, stay below this.
const MEDIUM: usize = 150_000;
/// Reading this many bytes takes about as long as judging one value.
const BYTES_PER_VALUE: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    Usual,
    Light,
    Medium,
    Heavy,
}

impl Cost {
    /// From the most values that `body` can hold. Short bodies can be dense, and long ones one string.
    pub fn of(body: &[u8]) -> Self {
        match body.len() {
            length if length > MEDIUM * BYTES_PER_VALUE => Self::Heavy,
            length => match separators(body) + length / BYTES_PER_VALUE {
                ..=USUAL => Self::Usual,
                values if values <= LIGHT => Self::Light,
                values if values <= MEDIUM => Self::Medium,
                _ => Self::Heavy,
            },
        }
    }
}

/// Runs on the shared threads. Summing in bytes lets the compiler use vector instructions.
fn separators(body: &[u8]) -> usize {
    let count =
        |chunk: &[u8]| chunk.iter().map(|byte| u8::from(matches!(byte, b',' | b'[' | b'{'))).sum::<u8>();
    body.chunks(128).map(|chunk| usize::from(count(chunk))).sum()
}

/// Each has its own queue, so that a flood of one cost delays no review of another.
pub struct Lanes {
    light: Arc<Semaphore>,
    medium: Arc<Semaphore>,
    heavy: Arc<Semaphore>,
}

impl Default for Lanes {
    fn default() -> Self {
        let lane = |threads| Arc::new(Semaphore::new(threads));
        Self { light: lane(2), medium: lane(2), heavy: lane(1) }
    }
}

impl Lanes {
    /// Does `work` on a thread of its own, if it gets a permit before `deadline`.
    pub async fn run<T: Send + 'static>(
        &self,
        cost: Cost,
        deadline: Instant,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Unanswered> {
        let lane = match cost {
            Cost::Usual | Cost::Medium => &self.medium,
            Cost::Light => &self.light,
            Cost::Heavy => &self.heavy,
        };
        let Ok(Ok(permit)) = tokio::time::timeout_at(deadline.into(), lane.clone().acquire_owned()).await
        else {
            return Err(Unanswered::Busy);
        };
        let span = tracing::Span::current();
        // The permit is held as long as the work, also if the client hangs up.
        let done = tokio::task::spawn_blocking(move || {
            let result = span.in_scope(work);
            if cost == Cost::Heavy {
                // Otherwise each thread keeps the memory of the largest trees that it has built.
                mimalloc::collect(true);
            }
            drop(permit);
            result
        });
        done.await.map_err(|_| Unanswered::Internal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cost_follows_the_values_and_not_the_bytes_alone() {
        let cases = [
            ("a usual review", "x".repeat(10_000), Cost::Usual),
            ("as short, but all zeros", "0,".repeat(5_000), Cost::Light),
            ("a long string", "x".repeat(200_000), Cost::Light),
            ("as many bytes of zeros", "0,".repeat(100_000), Cost::Medium),
            ("the largest ConfigMaps", "x".repeat(2 << 20), Cost::Medium),
            ("a fifth of their bytes in zeros", "0,".repeat(200_000), Cost::Heavy),
        ];
        for (name, body, cost) in cases {
            assert_eq!(Cost::of(body.as_bytes()), cost, "{name}");
        }
    }
}
