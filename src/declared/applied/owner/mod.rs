//! An Application, Kustomization or the like, trimmed to what we use. The objects that it refers to
//! for its URL, its settings and its service account are held in the same form.

mod read;
mod rules;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::accounts::Accounts;
use super::behind::Progress;
use super::inventory::{Inventory, Listing};
use super::locations::Origin;
use crate::declared::release::ReleaseKey;
use crate::ignore::RuleSet;
use crate::kubernetes::ObjectRef;

pub const INSTALLATION_ID: &str = "installationID";

#[derive(Debug, Clone, Default)]
pub struct Owner {
    pub name: String,
    pub namespace: String,
    pub rules: Arc<RuleSet>,
    /// How it names the cluster that it deploys to, unless that is the usual name of its own.
    pub destination: Option<String>,
    pub progress: Progress,
    pub release: Option<OwnedRelease>,
    /// Its inventory tells of all that was applied before this.
    pub(super) reconciled: Option<Timestamp>,
    /// Where its controller runs and has its settings. That is its own namespace, unless it names another.
    pub(super) controller_namespace: String,
    /// Of a ConfigMap of settings: the few keys that we go by.
    pub(super) data: BTreeMap<&'static str, String>,
    /// A label that these settings make a mark.
    pub(super) mark: Option<String>,
    pub(super) sync_policy: Option<String>,
    pub(super) accounts: Accounts,
    pub(super) origin: Origin,
    /// The kinds and names of the ConfigMaps and Secrets that it takes values from.
    pub values_from: Vec<(String, String)>,
    inventory: Option<Inventory>,
    rules_fingerprint: u64,
}

/// The Helm release that a HelmRelease has made.
#[derive(Debug, Clone)]
pub struct OwnedRelease {
    pub key: ReleaseKey,
    /// The one that it is installed in.
    pub namespace: String,
}

impl Owner {
    /// Takes over from what the owner was `before`. While its inventory is in doubt, the earlier one holds.
    fn follow(&mut self, before: Option<&Self>, last_write: Option<Timestamp>, now: Timestamp) {
        let earlier = before.and_then(|before| before.inventory.as_ref());
        before.iter().for_each(|before| self.progress.follow(&before.progress));
        let is_syncing = self.progress.is_syncing;
        if is_syncing || !self.progress.has_read_git() {
            let is_unknown = is_syncing || self.inventory.as_ref().is_none_or(Inventory::has_unknown);
            if let Some(earlier) = earlier.filter(|_| is_unknown) {
                self.inventory = Some(earlier.with(self.inventory.as_ref()));
            }
            return;
        }
        // The API server's times are whole seconds, which cannot order an apply and a prune in the same one.
        let has_dropped = earlier.is_some_and(|earlier| {
            Some(earlier) != self.inventory.as_ref()
                && earlier.entries().any(|(object, _)| self.listing(object).is_none())
        });
        let settled_at = last_write.filter(|_| self.progress.is_settled());
        self.reconciled = if has_dropped { Some(now) } else { self.reconciled.max(settled_at) };
    }

    pub fn has_inventory(&self) -> bool {
        self.inventory.is_some()
    }

    pub fn listing(&self, id: ObjectRef<'_>) -> Option<Listing> {
        self.inventory.as_ref()?.find(id)
    }

    pub fn entries(&self) -> impl Iterator<Item = (ObjectRef<'_>, Listing)> {
        self.inventory.iter().flat_map(Inventory::entries)
    }

    pub(super) fn has_same_rules_and_objects(&self, other: &Self) -> bool {
        self.rules_fingerprint == other.rules_fingerprint && self.inventory == other.inventory
    }
}
