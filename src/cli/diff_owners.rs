//! What `diff` has to say about owners: which are behind, and whose inventories it could not check.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::declared::{OwnerPresence, Provenance};
use crate::text::some_of;

/// Each by its `source`, which is `Kind/namespace/name`.
#[derive(Default)]
pub struct OwnerFindings {
    behind: BTreeMap<String, BehindOwner>,
    unread: BTreeSet<String>,
    with_unread_source: BTreeSet<String>,
    elsewhere: BTreeSet<String>,
    /// Where the objects say that the unread owners are.
    pub unread_namespaces: BTreeSet<String>,
}

/// This is also part of `diff`'s JSON.
#[derive(Clone, Serialize)]
pub struct BehindOwner {
    pub source: String,
    pub owner: String,
    pub reason: String,
}

impl OwnerFindings {
    pub fn note(&mut self, provenance: &Provenance) {
        let Provenance { source, applied: Some(applied), .. } = provenance else { return };
        if let Some((owner, reason)) = applied.owner.clone().zip(applied.behind.clone()) {
            self.behind.insert(source.clone(), BehindOwner { source: source.clone(), owner, reason });
        }
        match applied.owner_presence {
            OwnerPresence::Known => {}
            OwnerPresence::SourceUnread => self.with_unread_source.extend([source.clone()]),
            OwnerPresence::Elsewhere => self.elsewhere.extend([source.clone()]),
            OwnerPresence::Unread => {
                self.unread.insert(source.clone());
                let namespace = provenance.owner_name().and_then(|(_, namespace, _)| namespace);
                self.unread_namespaces.extend(namespace.map(String::from));
            }
        }
    }

    pub fn behind(&self) -> Vec<BehindOwner> {
        self.behind.values().cloned().collect()
    }

    pub fn error(&self) -> Option<String> {
        let owners = Some(some_of(&self.unread)).filter(|owners| !owners.is_empty())?;
        Some(format!("missing objects cannot be found, as these owners cannot be read: {owners}"))
    }

    /// The same where `--fail-on` asks what only owners, or with `needs_sources` their sources, can tell.
    pub fn error_for_fail_on(&self, needs_sources: bool) -> Option<String> {
        let sources = self.with_unread_source.iter().filter(|_| needs_sources);
        let owners = Some(some_of(self.unread.iter().chain(sources))).filter(|owners| !owners.is_empty())?;
        Some(format!(
            "--fail-on cannot be checked, as these owners or their sources cannot be read: {owners}"
        ))
    }

    pub fn warning(&self) -> Option<String> {
        let owners = Some(some_of(&self.elsewhere)).filter(|owners| !owners.is_empty())?;
        Some(format!(
            "these owners seem to be in a hub cluster or to deploy to another, so their objects are guarded but none is known to be missing: {owners}"
        ))
    }
}
