//! What git declares. A [`Declaration`] comes from what an applier left on the object (`applied`),
//! from a Helm `release`, or from the listed sources, which are held as one immutable value:
//!
//! ```text
//!   Snapshot ─ config
//!            ├ sources: Source ─ Contents ─ revision, objects, what was skipped or broken
//!            └ kinds:   Kind ─ entries sorted by name and namespace ─ (which source, Declared)
//! ```
//!
//! A change makes a new `Snapshot` that shares all unchanged objects with the last, so a review
//! sees exactly one revision of each source and takes no lock.

pub mod annotation;
mod applied;
pub mod baseline;
mod declaration;
mod object;
mod provenance;
pub mod release;
mod snapshot;
mod source;
pub mod unmanaged;

pub use applied::{
    Applied, AppliedAt, Listing, MAX_SOURCES, Owner, OwnerName, OwnerSource, Owners, Unguarded, WatchState,
    paths,
};
pub use declaration::{Basis, Declaration};
pub use object::{Declared, Role, stored_form};
pub use provenance::{AppliedFrom, FromRelease, Location, OwnerPresence, Provenance};
pub use snapshot::{Entry, Kind, Snapshot};
pub use source::{Caveat, CaveatKind, Contents, SkipReason, Skipped, Source};
