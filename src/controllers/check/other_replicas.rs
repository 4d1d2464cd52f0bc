//! Keeps a new replica unready while it would replace one that guards more, as in a rollout while git is down.
//!
//! With no such replica it turns ready with what it has: one source that cannot load must not end every guard.

use std::time::Duration;

use tracing::warn;

use super::Check;
use crate::sync::Store;

const POLL: Duration = Duration::from_millis(500);
const POLL_WHILE_HELD: Duration = Duration::from_secs(2);
/// One failed call is no sign that the others are gone.
const ANSWERS_NEEDED: u32 = 4;

impl Check {
    /// Returns once the sources let this replica be ready.
    pub(super) async fn await_readiness(&self, store: &Store) {
        let (mut answers, mut logged) = (0, None);
        while !store.is_ready() {
            tokio::time::sleep(POLL).await;
            let Some(shortfall) = store.shortfall() else { continue };
            // The Service leads only to ready replicas, so one of those answers.
            match self.dry_run(&shortfall).await {
                Ok(Some(sources)) => {
                    if logged.as_ref() != Some(&sources) {
                        warn!(sources, "staying unready: another replica guards what this one cannot load");
                    }
                    (answers, logged) = (0, Some(sources));
                    tokio::time::sleep(POLL_WHILE_HELD).await;
                }
                Err(error) if error.is_unanswered() => {}
                Ok(None) | Err(_) => answers += 1,
            }
            store.set_needs_every_source(answers < ANSWERS_NEEDED);
        }
    }
}
