//! Holds live objects against git, from a cluster or from a file. `diff` and the background scan
//! differ only in what they do with each [`Sighting`].

mod cluster;
mod file;

use std::collections::HashSet;

pub use cluster::cluster;
pub use file::file;

use crate::declared::{Entry, Kind, Snapshot, Target};
use crate::json::Object;
use crate::verdict::is_wholly_ignored;
use crate::verdict::scan::{Scanned, Scanner};

#[derive(Default)]
pub struct Scope {
    pub namespace: Option<String>,
    pub explain: bool,
}

/// How one declared object stands.
pub struct Sighting<'s> {
    pub kind: &'s Kind,
    pub entry: &'s Entry,
    pub standing: Standing,
    pub scanned: Scanned,
    pub uid: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    InSync,
    Drifted,
    Missing,
    /// A rule covers the whole object.
    Ignored,
    Unreadable(String),
}

impl Scope {
    pub fn includes(&self, kind: &Kind, entries: &[Entry]) -> bool {
        let is_inside = |wanted: &String| {
            !kind.is_cluster_scoped() && entries.iter().any(|entry| *entry.object.namespace == **wanted)
        };
        self.namespace.as_ref().is_none_or(is_inside)
    }
}

struct Inspector<'s> {
    snapshot: &'s Snapshot,
    autoscaled: HashSet<Target>,
    explain: bool,
}

impl<'s> Inspector<'s> {
    fn new(snapshot: &'s Snapshot, scope: &Scope) -> Self {
        Self { snapshot, autoscaled: snapshot.scale_targets().cloned().collect(), explain: scope.explain }
    }

    fn seen(&self, kind: &'s Kind, entries: &'s [Entry], live: &Object<'_>) -> Option<Sighting<'s>> {
        let scanner =
            Scanner { config: &self.snapshot.config, autoscaled: &self.autoscaled, explain: self.explain };
        let (entry, scanned) = scanner.scan(kind, entries, live)?;
        let standing = if scanned.total > 0 {
            Standing::Drifted
        } else {
            self.unless_ignored(entries, Standing::InSync)
        };
        Some(Sighting {
            kind,
            entry,
            standing,
            scanned,
            uid: live.metadata("uid").unwrap_or_default().into(),
        })
    }

    fn unseen(&self, kind: &'s Kind, entries: &'s [Entry], standing: Standing) -> Option<Sighting<'s>> {
        let standing = self.unless_ignored(entries, standing);
        Some(Sighting {
            kind,
            entry: entries.first()?,
            standing,
            scanned: Scanned::default(),
            uid: String::new(),
        })
    }

    fn unless_ignored(&self, entries: &[Entry], standing: Standing) -> Standing {
        if is_wholly_ignored(&self.snapshot.config, entries) { Standing::Ignored } else { standing }
    }
}
