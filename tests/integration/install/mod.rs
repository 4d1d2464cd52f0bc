//! The real chart on a real API server, with the binary run as its Deployment says.

pub mod support;

mod break_glass;
mod burst;
mod certificates;
mod chart;
mod client_certificates;
mod custom_resources;
mod lifecycle;
mod outage;
mod registration;
mod upgrade;
