//! The server's log. One thread writes it, so that a reader who has stopped holds up nothing else.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing::{error, info, warn};
use tracing_appender::non_blocking::{ErrorCounter, NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Past this many lines that wait to be written, new ones are dropped and counted.
const QUEUED_LINES: usize = 4_096;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub struct Logging {
    queue: NonBlocking,
    writer: WorkerGuard,
}

impl Logging {
    pub fn start(format: LogFormat, level: LevelFilter) -> Self {
        let (queue, writer) =
            NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(std::io::stderr());
        // Libraries stay silent at every level: the Kubernetes client would print the bodies of Secrets.
        let ours =
            tracing_subscriber::registry().with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), level));
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(queue.clone())
            .with_target(false)
            .log_internal_errors(false);
        match format {
            LogFormat::Text => ours.with(lines.with_ansi(std::io::stderr().is_terminal())).init(),
            LogFormat::Json => ours.with(lines.json().flatten_event(true)).init(),
        }
        // A panic's own message may quote a value.
        std::panic::set_hook(Box::new(|panic| {
            error!(at = panic.location().map(ToString::to_string), "panic")
        }));
        Self { queue, writer }
    }

    pub fn dropped_lines(&self) -> ErrorCounter {
        self.queue.error_counter()
    }

    /// Writes what is queued and then `last_line`, unless that takes too long.
    pub async fn finish(mut self, last_line: Option<String>) {
        if let Some(line) = last_line {
            let _ = self.queue.write_all(format!("{line}\n").as_bytes());
        }
        // With a full queue the library complains on standard output, which may be the same stuck pipe.
        let flush = tokio::task::spawn_blocking(move || drop(self.writer));
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, flush).await;
    }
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
