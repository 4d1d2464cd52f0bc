//! An Application, Kustomization or the like, trimmed to what we use. The objects that it refers to
//! for its URL, its settings and its service account are held in the same form.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::accounts::{self, Accounts};
use super::behind::Progress;
use super::inventory::{Inventory, Listing};
use super::locations::Origin;
use super::paths::{first, text};
use super::{OwnerSource, Owners, application_set};
use crate::config::{Applier, OwnerKind};
use crate::declared::baseline::Baseline;
use crate::declared::release::{Driver, ReleaseKey};
use crate::ignore::RuleSet;
use crate::ignore::import::{import_list, import_settings};
use crate::json::{Json, Object};
use crate::kubernetes::{LiveObject, ObjectRef};
use crate::pause::application_set::is_our_rule;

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

impl OwnerSource {
    /// `json` is the object. `known` has what it was before, whose compiled rules may still serve.
    pub fn read(
        &self,
        json: &str,
        appliers: &[Applier],
        known: &Owners,
        now: Timestamp,
    ) -> serde_json::Result<Owner> {
        let (live, object, owner_kind) = (Json::parse(json)?, Object::parse(json)?, &self.owner_kind);
        let [name, namespace] = ["name", "namespace"].map(|key| object.metadata(key).unwrap_or_default());
        let (group, kind) = (&*owner_kind.group, &*owner_kind.kind);
        let before = known.get(&Owners::key(group, kind, name, namespace));
        let id = ObjectRef { group, version: object.api().1, kind, namespace, name };

        // Ignore rules or a service account that someone adds to an applied owner by hand have no effect.
        let stored = LiveObject::new(&object);
        let no_owners = Owners::default();
        let baseline = Baseline::applied(id, &stored, None, appliers, &no_owners);
        let declared = baseline.as_ref().map_or(&live, Baseline::desired);
        let (rules, rules_fingerprint) = self.rules(declared, id, before);

        let settings_keys =
            application_set::SETTINGS.iter().chain([&accounts::IMPERSONATION, &INSTALLATION_ID]);
        let setting = |key: &str| live.text_at(&["data", key]).map(String::from);
        let progress = Progress::read(owner_kind, &live, &stored);
        let destination = destination(owner_kind, &live, namespace);
        let mut owner = Owner {
            name: name.into(),
            namespace: namespace.into(),
            rules,
            release: owned_release(owner_kind, &live),
            reconciled: before.and_then(|before| before.reconciled),
            controller_namespace: text(
                &live,
                owner_kind.settings.iter().flat_map(|settings| &settings.namespace),
            )
            .unwrap_or_else(|| namespace.into()),
            data: settings_keys.filter_map(|key| Some((*key, setting(key)?))).collect(),
            mark: self.mark_key.as_deref().and_then(setting),
            sync_policy: text(declared, &owner_kind.sync_policy),
            accounts: Accounts::read(owner_kind, declared, &live, destination.is_none()),
            destination,
            origin: Origin::read(owner_kind, &live, namespace),
            values_from: values_from(owner_kind, &live),
            inventory: inventory(owner_kind, &live, declared, progress.is_local),
            progress,
            rules_fingerprint,
        };
        owner.follow(before, stored.fields().last_write(), now);
        Ok(owner)
    }

    /// With a fingerprint of what they are compiled from.
    fn rules(&self, declared: &Json<'_>, id: ObjectRef<'_>, before: Option<&Owner>) -> (Arc<RuleSet>, u64) {
        let is_settings = id.kind == "ConfigMap";
        let written =
            if is_settings { declared.get("data") } else { first(declared, &self.owner_kind.rules) };
        let mut written = written.cloned().unwrap_or_default();
        // What `break-glass --pause` has added is for the ApplicationSet's controller, and excuses nobody's edit.
        if let Json::List(rules) = &mut written {
            rules.retain(|rule| !is_our_rule(rule));
        }
        let (written, preserved) = (&written, application_set::preserved_fields(declared));
        let fingerprint = written.fingerprint() ^ preserved.fingerprint().rotate_left(1);
        if let Some(before) = before.filter(|before| before.rules_fingerprint == fingerprint) {
            return (before.rules.clone(), fingerprint);
        }
        let name = format!("{}/{}/{}", id.kind, id.namespace, id.name).into();
        let mut rules =
            if is_settings { import_settings(written, &name) } else { import_list(written, &name) };
        rules.append(import_list(&preserved, &name));
        (Arc::new(rules), fingerprint)
    }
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

fn values_from(owner_kind: &OwnerKind, live: &Json<'_>) -> Vec<(String, String)> {
    let references = first(live, &owner_kind.values_from).map_or(&[][..], Json::entries).iter();
    references.filter_map(|reference| text(reference, ["kind"]).zip(text(reference, ["name"]))).collect()
}

fn owned_release(owner_kind: &OwnerKind, live: &Json<'_>) -> Option<OwnedRelease> {
    let paths = owner_kind.release.as_ref()?;
    let (name, storage_namespace) = (text(live, [&paths.name])?, text(live, [&paths.storage_namespace])?);
    let key = ReleaseKey { name, storage_namespace, driver: Driver::Secret };
    Some(OwnedRelease { key, namespace: text(live, [&paths.namespace])? })
}

fn inventory(
    owner_kind: &OwnerKind,
    live: &Json<'_>,
    declared: &Json<'_>,
    is_local: bool,
) -> Option<Inventory> {
    let is_unknown = is_local || live.text_at(&["status", "sync", "status"]) == Some("Unknown");
    let listed = Inventory::read(first(live, &owner_kind.inventory)?.entries(), is_unknown);
    let namespace = owner_kind.managed_namespace.as_ref().and_then(|managed| {
        first(declared, [&managed.when])?;
        text(declared, [&managed.name]).map(|name| Inventory::of_namespace(&name))
    });
    Some(listed.with(namespace.as_ref()))
}

/// A reference to a kubeconfig means something only within its namespace, so that is part of the name.
fn destination(owner_kind: &OwnerKind, owner: &Json<'_>, namespace: &str) -> Option<String> {
    owner_kind.remote_unless.iter().find_map(|(path, local)| {
        let value = first(owner, [path]).filter(|value| **value != Json::Null)?;
        (local.is_none() || value.text() != local.as_deref()).then(|| format!("{namespace}/{value}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seeds are owners as the real controllers left them.
    #[test]
    fn real_owners_give_their_repository_revision_and_inventory() {
        let (appliers, mut owners) =
            (crate::fixture::load("appliers: [argocd, flux]").unwrap().appliers, Owners::default());
        for source in OwnerSource::all(&appliers) {
            let seed = format!(
                "{}/fuzz/seeds/owner/{}",
                env!("CARGO_MANIFEST_DIR"),
                source.owner_kind.kind.to_lowercase()
            );
            if let Ok(text) = std::fs::read_to_string(seed) {
                let owner = source.read(&text, &appliers, &owners, Timestamp::now()).unwrap();
                owners.insert(&source, owner);
            }
        }
        let snapshot = crate::fixture::snapshot(&crate::fixture::config(""), "").unwrap();
        let found: Vec<_> = owners.applied(&appliers).collect();
        assert_eq!(found.len(), 3);
        for applied in found {
            let provenance = applied.provenance();
            assert!(
                applied
                    .inventory(&snapshot)
                    .any(|listed| (listed.object.kind, listed.object.name) == ("Deployment", "web")),
                "{provenance}"
            );
            assert!(!provenance.revision.is_empty(), "{provenance}");
            let location = &provenance.applied.as_ref().unwrap().locations[0];
            assert!(
                location.path.is_some()
                    && location.repository.as_ref().is_some_and(|url| url.ends_with(".git")),
                "{provenance}"
            );
        }
    }
}
