//! The API client, and what is built right on it. None of it is on the path of an allowed request.

mod api;
mod discovery;
mod events;
mod kinds;
mod lease;
mod owners;
mod pages;
mod watch;

pub use api::{Api, ApiError};
pub use discovery::Discovery;
pub use events::{Event, Events, Regarding};
pub use kinds::KindNames;
pub use lease::Lease;
pub use owners::{Collection, OwnerCache};
pub use watch::Document;
