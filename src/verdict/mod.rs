//! Says which differences are drift. Pure, like `compare` and `ignore` below it.
//!
//! There are two kinds of judging, on one comparison: `request` has the old object and knows who
//! is asking, and `scan` has only the live object and its records of who wrote what.

mod applied;
pub mod break_glass;
mod deletion;
mod drift;
mod evidence;
mod finding;
mod mode;
pub mod pause;
mod request;
mod requester;
pub mod review;
mod scale;
pub mod scan;
mod tampering;
mod write;

use std::time::Duration;

use jiff::Timestamp;

use crate::declared::{Owners, Snapshot, Source};
use crate::json::Object;
pub use deletion::is_wholly_ignored;
pub use drift::{Drift, Fields, Offence, Verdict};
pub use finding::Finding;
pub use mode::Softened;
pub use request::{judge, needs_trees};
pub use requester::Requester;

/// All that a verdict depends on, besides the request.
pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    pub owners: &'a Owners,
    pub now: Timestamp,
    /// The object that a `Scale` stands for, if it has been read.
    pub parent: Option<&'a Object<'a>>,
    /// The time since a source synced, if that is past its `maxStaleness`.
    pub staleness: &'a dyn Fn(&Source) -> Option<Duration>,
    /// Give up on whatever would hold up the other reviews on this thread.
    pub only_light_work: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum NoVerdict {
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    #[error("the request takes more than light work")]
    TooHeavy,
}

#[cfg(test)]
mod tests;
