//! driftgate compares what is written to a Kubernetes cluster with what git declares.
//!
//! ```text
//!   source (git, render, parse) -> declared (immutable snapshot, swapped atomically)
//!                                      |
//!   server (TLS, HTTP) -> admission -> verdict -> compare, ignore
//!   cli (diff, lint) ----> scan, lint ----^
//!   cluster (registration, certificates, events, background scan)      telemetry
//! ```
//!
//! The program is the interface; `docs/architecture.md` is the tour.

#![cfg_attr(not(any(test, fuzzing)), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod admission;
mod bucket;
mod certificates;
mod cli;
mod cluster;
mod compare;
mod config;
mod declared;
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
mod pattern;
mod problem;
mod scan;
mod server;
mod source;
mod telemetry;
mod text;
mod verdict;
mod yaml;

pub use cli::run;

const MIB: usize = 1 << 20;

/// Room for the deepest input that we accept, in an unoptimised build too. Only what is used is resident.
const STACK_SIZE: usize = 16 * MIB;
