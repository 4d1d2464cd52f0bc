//! The API client, and what is built right on it. None of it is on the path of an allowed request.

mod access;
mod api;
mod connect;
mod destinations;
mod discovery;
mod events;
mod guarded;
mod kinds;
mod lease;
mod owner_cache;
mod owners;
mod pages;
mod releases;
mod watch;

pub use access::Access;
pub use api::{Api, ApiError};
pub use destinations::Destination;
pub use discovery::Discovery;
pub use events::{Event, Events, Regarding};
pub use kinds::KindNames;
pub use lease::Lease;
pub use owner_cache::OwnerCache;
pub use owners::Collection;
pub use releases::WantedReleases;
pub use watch::Document;
