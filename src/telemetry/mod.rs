//! Metrics and logs. It takes plain values, and knows none of the modules that use it.

mod appliers;
mod health;
mod incidents;
mod logging;
mod metrics;
mod repeats;
mod sources;
mod unmanaged;

pub use logging::{LogFormat, Logging, Outage};
pub use metrics::{MAX_SERIES, Metrics, OTHER, gauge_value, replace_series};
pub use prometheus::{Histogram, IntCounter as Counter};
pub use repeats::Repeats;
pub use sources::{SourceMetrics, SourceSample};
pub use tracing_appender::non_blocking::ErrorCounter as DroppedLines;
