//! Makes an [`Owner`] from the object in the cluster.

use jiff::Timestamp;

use super::{INSTALLATION_ID, OwnedRelease, Owner, rules};
use crate::config::{Applier, OwnerKind};
use crate::declared::applied::accounts::{self, Accounts};
use crate::declared::applied::behind::Progress;
use crate::declared::applied::inventory::Inventory;
use crate::declared::applied::locations::Origin;
use crate::declared::applied::paths::{first, text};
use crate::declared::applied::{OwnerSource, Owners, application_set};
use crate::declared::baseline::Baseline;
use crate::declared::release::{Driver, ReleaseKey};
use crate::json::{Json, Object};
use crate::kubernetes::{LiveObject, ObjectRef};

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
        let (rules, rules_fingerprint) = rules::compile(owner_kind, declared, id, before);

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
