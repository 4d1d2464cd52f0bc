//! Tests of the built program against real parts. `scripts/test` fetches the programs they need;
//! a missing one fails the test that needs it.

mod support;

mod appliers;
mod argo_cd;
mod cli;
mod client_ca;
mod defaults;
mod docs;
mod helm;
mod http;
mod http2;
mod incidents;
mod install;
mod kubeconfig;
mod layers;
mod limits;
mod logging;
mod monitoring;
mod packaging;
mod recorded;
mod released;
mod rules;
mod scan;
mod sources;
mod unmanaged;
mod webhook;
