//! Metrics and logs. It takes plain values, and knows none of the modules that use it.

mod appliers;
mod incidents;
mod logging;
mod metrics;
mod repeats;
mod sources;

pub use logging::{LogFormat, Outage, init_logging};
pub use metrics::{MAX_SERIES, Metrics, OTHER, gauge_value};
pub use prometheus::{Histogram, IntCounter as Counter};
pub use repeats::Repeats;
pub use sources::{SourceMetrics, SourceSample};
