//! Keeps looking whether an owner's destination is this cluster under another name.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tracing::info;

use crate::cluster::{Api, Destination, OwnerCache};
use crate::sync::Store;

/// An inventory names objects a moment before they are applied, so the first pauses are short.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

struct Attempt {
    destination: Destination,
    due: Instant,
    pause: Duration,
}

pub async fn find_local_destinations(api: Api, store: Arc<Store>, cache: Arc<OwnerCache>) {
    let mut attempts = HashMap::<String, Attempt>::new();
    loop {
        tokio::time::sleep(FIRST_PAUSE).await;
        let (state, owners, now) = (store.load(), cache.load(), Instant::now());
        let (Some(catalog), appliers) = (&state.snapshot.catalog, &state.snapshot.config.appliers) else {
            continue;
        };
        let mut earlier = std::mem::take(&mut attempts);
        for destination in Destination::all(&owners, appliers, None) {
            let same = earlier.remove(&destination.name).filter(|attempt| attempt.destination == destination);
            attempts.insert(
                destination.name.clone(),
                same.unwrap_or(Attempt { destination, due: now, pause: FIRST_PAUSE }),
            );
        }
        let mut due = Vec::new();
        for attempt in attempts.values_mut().filter(|attempt| attempt.due <= now) {
            (attempt.due, attempt.pause) = (now + attempt.pause, LONGEST_PAUSE.min(3 * attempt.pause));
            due.push(&attempt.destination);
        }
        for (destination, is_local) in api.locate(due, &owners, appliers, catalog).await {
            cache.update(|owners| {
                if owners.set_destination(&destination, is_local) {
                    info!(destination, is_local, "located a destination");
                }
            });
        }
    }
}
