//! Whether the sources let the server take reviews, and what `/readyz` says of them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::State;
use crate::text::{count, one_line};

/// For how long after the last progress a remote or a cluster that does not answer is waited for.
const GRACE: Duration = Duration::from_secs(10);
const MAX_NAMES: usize = 10;
/// With names of 63 bytes, well within what an annotation may hold.
const MAX_SHORTFALL: usize = 1_000;

/// The sources that a replica does not guard in full: each with its broken files, or `None` if it has not loaded.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Shortfall(BTreeMap<String, Option<usize>>);

impl Shortfall {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl State {
    fn broken_files(&self) -> impl Iterator<Item = (&str, Option<usize>)> {
        let sources = self.snapshot.sources.iter();
        sources.map(|source| (source.name(), source.contents.as_ref().map(|contents| contents.broken.len())))
    }

    pub(super) fn shortfall(&self) -> Shortfall {
        let partial = self.broken_files().filter(|(_, broken)| *broken != Some(0));
        Shortfall(partial.take(MAX_SHORTFALL).map(|(name, broken)| (name.into(), broken)).collect())
    }

    /// The sources of which we guard more than a replica that has this `shortfall`.
    pub fn guards_more_than(&self, shortfall: &Shortfall) -> Vec<&str> {
        let is_more = |(name, ours): &(&str, Option<usize>)| match (ours, shortfall.0.get(*name)) {
            (Some(ours), Some(theirs)) => theirs.is_none_or(|theirs| *ours < theirs),
            _ => false,
        };
        self.broken_files().filter(is_more).map(|(name, _)| name).collect()
    }

    /// Whether there is something to guard, and each source has been tried or keeps us waiting in vain.
    pub(super) fn is_ready(&self, started: Instant) -> bool {
        let sources = &self.snapshot.sources;
        let statuses: Vec<_> = sources.iter().map(|source| self.status(source)).collect();
        let last_progress = statuses.iter().filter_map(|status| status.tried).max().unwrap_or(started);
        let is_settled = sources.iter().zip(&statuses).all(|(source, status)| match status.tried {
            // A source's status is set just before its contents are published.
            Some(_) => status.loaded.is_some() == source.contents.is_some(),
            None => status.is_blocked && last_progress.elapsed() >= GRACE,
        });
        // A server that follows an applier has objects to guard even if no source loads.
        let needs_none = sources.is_empty() || !self.snapshot.config.appliers.is_empty();
        is_settled && (needs_none || sources.iter().any(|source| source.contents.is_some()))
    }

    /// Names the sources that have not loaded, if there are any.
    pub(super) fn describe_unloaded(&self) -> Option<String> {
        let unloaded = self.snapshot.sources.iter().filter(|source| source.contents.is_none());
        let mut names: Vec<_> = unloaded.map(|source| one_line(source.name())).collect();
        let sources = count(names.len(), "source");
        if names.len() > MAX_NAMES {
            names.splice(MAX_NAMES.., ["...".into()]);
        }
        (!names.is_empty()).then(|| format!("{sources} not loaded, and so not guarded: {}", names.join(", ")))
    }
}
