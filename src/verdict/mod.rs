//! Says which differences are drift. Pure, like `compare` and `ignore` below it.
//!
//! ```text
//!   request ─> Subject ─> resolve ─> Baseline ─> compare ─> classify ─> Verdict ─> remember
//!   scan ──────────────────┘                                   └──────> Scanned
//! ```
//!
//! Start with `request`. A request and a scan differ only in who a difference is attributed to: the
//! requester, or the field's managers.

pub mod break_glass;
mod classify;
mod create;
mod deletion;
mod drift;
mod finding;
mod mode;
pub mod pause;
mod release;
mod request;
mod requester;
mod rollback;
pub mod scan;
mod subject;
mod undeclared;
mod write;

use std::time::Duration;

use crate::declared::baseline::World;
use crate::declared::{OwnerName, Source};
use crate::ignore::JqSteps;
use crate::json::Object;
pub use create::{UnmanagedCreate, is_persons_create};
pub use deletion::{is_wholly_ignored, may_cascade};
pub use drift::{Drift, Fields, Offence, Verdict};
pub use finding::Finding;
pub use mode::Softened;
pub use release::{HandOperation, HelmOperation, is_record_write};
pub use request::{Judge, Triage, needs_trees, triage};
pub use requester::{Requester, UntrustedApplier};
pub use subject::Subject;

/// All that a verdict depends on, besides the request.
pub struct Context<'a> {
    pub world: World<'a>,
    /// What has been read from the cluster for this request.
    pub fetched: &'a [(&'a ObjectPath, Fetched<'a>)],
    /// Whether one more object may be asked for. If not, it counts as unreadable.
    pub may_fetch: bool,
    /// Whether the object's owner may be asked for, to replace the copy that our watch has given us.
    pub may_read_owner: bool,
    /// Whether the cluster has shown a guarded object where this one is being created. `None` until it is asked.
    pub found_guarded: Option<bool>,
    /// The time since a source synced, if that is past its `maxStaleness`.
    pub staleness: &'a dyn Fn(&Source) -> Option<Duration>,
    pub jq_steps: JqSteps,
    /// Whether the answer can change the object, as a mutating webhook's can.
    pub can_patch: bool,
}

/// Where an object is served: its group, version, namespace, resource and name.
pub type ObjectPath = [String; 5];

pub enum Fetched<'a> {
    Found(Object<'a>),
    NotFound,
    Unreadable,
}

#[derive(Debug, thiserror::Error)]
pub enum NoVerdict {
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    #[error("the verdict depends on an object that has not been read")]
    NeedsObject(Box<ObjectPath>),
    #[error("the verdict depends on an owner that may have changed")]
    NeedsOwner(Box<OwnerName>),
    /// The empty namespace is the whole cluster.
    #[error("the verdict depends on whether a namespace holds a guarded object")]
    NeedsSearch(String),
}

impl<'a> Context<'a> {
    fn finds_guarded(&self, namespace: &str) -> Result<bool, NoVerdict> {
        self.found_guarded.ok_or_else(|| NoVerdict::NeedsSearch(namespace.into()))
    }

    fn fetch(&self, path: [&str; 5]) -> Result<&'a Fetched<'a>, NoVerdict> {
        match self.fetched.iter().find(|(known, _)| **known == path) {
            Some((_, fetched)) => Ok(fetched),
            None if self.may_fetch => Err(NoVerdict::NeedsObject(Box::new(path.map(String::from)))),
            None => Ok(&Fetched::Unreadable),
        }
    }
}

#[cfg(test)]
mod tests;
