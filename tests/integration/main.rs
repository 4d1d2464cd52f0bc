//! Tests of the built program against real parts. `scripts/test` fetches the programs they need;
//! a missing one fails the test that needs it.

mod support;

mod cli;
mod defaults;
mod http;
mod install;
mod limits;
mod monitoring;
mod rules;
mod scan;
mod sources;
mod webhook;
