//! The real chart on a real API server, with the binary run as its Deployment says.

pub mod support;

mod break_glass;
mod burst;
mod certificates;
mod chart;
mod check;
mod client_certificates;
mod config;
mod custom_resources;
mod forbidden;
mod lifecycle;
mod outage;
mod registration;
mod rollout;
mod upgrade;
