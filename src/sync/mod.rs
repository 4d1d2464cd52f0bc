//! Decides when to load which source, and holds the current snapshot.
//!
//! Each source has a poller, which costs nothing while it waits. Pollers of one repository wake
//! together and share a fetch. Those whose files the commit touches line up in the work queue, and
//! their results are published in batches.

mod allowance;
mod config_file;
mod loader;
mod once;
mod poller;
mod publisher;
mod queue;
mod readiness;
mod store;
mod supervisor;
mod tracker;

pub use config_file::{ConfigFile, read_config, read_config_for_comparing, read_config_for_lint};
pub use once::load_once;
pub use readiness::Shortfall;
pub use store::{State, Store};
pub use supervisor::supervise;
