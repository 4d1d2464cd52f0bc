//! driftgate compares what is written to a Kubernetes cluster with what git declares.
//!
//! The modules are in layers, and each uses only those below it. `tests/integration/layers.rs` has the order.
//!
//! The program is the interface; `docs/architecture.md` is the tour.

#![cfg_attr(not(any(test, fuzzing)), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod admission;
mod adopt;
mod app;
mod applier;
mod bucket;
mod cli;
mod cluster;
mod compare;
mod config;
mod controllers;
mod declared;
mod fetch;
mod file;
#[cfg(any(test, fuzzing))]
mod fixture;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod hash;
mod ignore;
mod json;
mod kubernetes;
mod lint;
mod os;
mod pause;
mod render;
mod scan;
mod server;
mod sync;
mod telemetry;
mod text;
mod tls;
mod verdict;
mod write_back;
mod yaml;

pub use cli::run;

#[cfg(panic = "abort")]
compile_error!("a panic in one review must not end the server, so panics have to unwind");

const MIB: usize = 1 << 20;

/// Enough for the deepest input that we accept, in an unoptimised build too. Only what is used is resident.
const STACK_SIZE: usize = 16 * MIB;
