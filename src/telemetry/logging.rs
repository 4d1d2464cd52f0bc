use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing::{error, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn init_logging(format: LogFormat, level: LevelFilter) {
    // Libraries stay silent at every level: the Kubernetes client would print the bodies of Secrets.
    let ours =
        tracing_subscriber::registry().with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), level));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => ours.with(lines.with_ansi(std::io::stderr().is_terminal())).init(),
        LogFormat::Json => ours.with(lines.json().flatten_event(true)).init(),
    }
    // A panic's own message may quote a value.
    std::panic::set_hook(Box::new(|panic| error!(at = panic.location().map(ToString::to_string), "panic")));
}

/// Logs a recurring job's failure when it begins or changes, and its end: not every round.
pub struct Outage {
    job: &'static str,
    error: Option<String>,
}

impl Outage {
    pub fn of(job: &'static str) -> Self {
        Self { job, error: None }
    }

    pub fn note<T>(&mut self, result: anyhow::Result<T>) -> Option<T> {
        let error = result.as_ref().err().map(|error| format!("{error:#}"));
        match (&self.error, &error) {
            (before, Some(error)) if before.as_ref() != Some(error) => {
                warn!(error, "{} failed; retrying", self.job)
            }
            (Some(_), None) => info!("{} works again", self.job),
            _ => {}
        }
        self.error = error;
        result.ok()
    }
}
