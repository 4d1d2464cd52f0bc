//! Following the applier, on a real API server. kubectl plays the controllers, with their identities,
//! field managers and marks; `recorded` holds what the real ones sent.

mod annotation;
mod baseline;
mod evidence;
mod flux;
mod harmless;
mod install;
mod owners;
mod properties;
mod record;
mod routine;
mod scale;
pub mod support;
