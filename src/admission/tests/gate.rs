//! A whole review, as the server asks for it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::admission::{Gate, Journal, Unanswered, Webhook};
use crate::cluster::OwnerCache;
use crate::fixture;
use crate::sync::Store;
use crate::telemetry::Metrics;

const DRIFTING: &[u8] = include_bytes!("../../../examples/reviews/applied-by-flux.json");

#[tokio::test]
async fn a_panic_is_contained() {
    let store = Store::new(fixture::load("{appliers: [flux], mode: reject}").unwrap(), false);
    let metrics = Arc::new(Metrics::new().unwrap());
    let journal = Journal::new(metrics.clone(), None);
    let gate = Gate::new(store.into(), OwnerCache::new(false).into(), None, journal);
    let review = || gate.review(Webhook::Mutate, Bytes::from_static(DRIFTING), Duration::from_secs(30));

    // Drift is logged, so a log that panics stands in for a bug in the middle of a review.
    let broken_log = tracing_subscriber::fmt().with_writer(|| -> std::io::Sink { panic!("a bug") });
    let logging = tracing::subscriber::set_default(broken_log.finish());
    assert!(matches!(review().await, Err(Unanswered::Internal)));
    drop(logging);

    let next: serde_json::Value = serde_json::from_slice(&review().await.unwrap()).unwrap();
    assert_eq!(next["response"]["status"]["code"], 403);
    for verdict in ["error", "rejected"] {
        assert_eq!(metrics.reviews.with_label_values(&["mutate", "UPDATE", verdict]).get(), 1, "{verdict}");
    }
}
