//! An Application, Kustomization or the like, trimmed to what we use. The objects that it refers to
//! for its URL and its settings are held in the same form.

use std::sync::Arc;

use jiff::Timestamp;

use super::Owners;
use super::inventory::{Inventory, Listing};
use crate::config::{Applier, OwnerKind};
use crate::declared::Location;
use crate::declared::baseline::Baseline;
use crate::ignore::RuleSet;
use crate::ignore::import::{import_list, import_settings};
use crate::json::{Json, Object};
use crate::kubernetes::{LiveObject, ObjectRef};
use crate::text::{shorten, without_credentials};

const MAX_TEXT: usize = 256;
const MAX_LOCATIONS: usize = 4;

/// One kind of object to read, and where in it to find what we need.
#[derive(Debug, Clone, PartialEq)]
pub struct OwnerSource {
    pub owner_kind: OwnerKind,
    /// For a ConfigMap of settings: its name, and the key that names a mark.
    pub settings: Option<(String, String)>,
}

#[derive(Debug, Default)]
pub struct Owner {
    pub name: String,
    pub namespace: String,
    pub service_account: Option<String>,
    pub rules: Arc<RuleSet>,
    /// It deploys to another cluster.
    pub is_remote: bool,
    /// Its inventory tells of all that was applied before this.
    pub reconciled: Option<Timestamp>,
    /// The key of its settings.
    pub(super) settings: Option<String>,
    /// A label that these settings make a mark.
    pub(super) mark: Option<String>,
    /// The key of the object that has its URL.
    source: Option<String>,
    locations: Vec<Location>,
    inventory: Option<Inventory>,
    rules_fingerprint: u64,
}

impl OwnerSource {
    /// All that the owners of these appliers take.
    pub fn all(appliers: &[Applier]) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for owner in appliers.iter().filter_map(|applier| applier.owner.as_ref()) {
            let plain = |group: &str, kind: &str| OwnerKind {
                group: group.into(),
                kind: kind.into(),
                ..OwnerKind::default()
            };
            let sources = owner
                .source_kinds
                .iter()
                .flat_map(|(group, kinds)| kinds.iter().map(|kind| plain(group, kind)));
            let sources = sources.map(|owner_kind| OwnerKind {
                repository: vec!["spec.url".into(), "spec.bucketName".into()],
                ..owner_kind
            });
            let settings = owner.settings.as_ref().map(|kind| Self {
                owner_kind: plain("", "ConfigMap"),
                settings: Some((kind.config_map.clone(), kind.mark_key.clone())),
            });
            for source in [owner.clone()]
                .into_iter()
                .chain(sources)
                .map(|owner_kind| Self { owner_kind, settings: None })
                .chain(settings)
            {
                if !all.iter().any(|known| {
                    (&known.owner_kind.group, &known.owner_kind.kind)
                        == (&source.owner_kind.group, &source.owner_kind.kind)
                }) {
                    all.push(source);
                }
            }
        }
        all
    }

    /// `text` is the object as JSON. `known` has what it was before, whose compiled rules may still serve.
    pub fn read(
        &self,
        text: &str,
        appliers: &[Applier],
        known: &Owners,
        now: Timestamp,
    ) -> serde_json::Result<Owner> {
        let (live, object, owner_kind) = (Json::parse(text)?, Object::parse(text)?, &self.owner_kind);
        let [name, namespace] = ["name", "namespace"].map(|key| object.metadata(key).unwrap_or_default());
        let before = known.get(&Owners::key(&owner_kind.group, &owner_kind.kind, name, namespace));
        let id = ObjectRef {
            group: &owner_kind.group,
            version: object.api().1,
            kind: &owner_kind.kind,
            namespace,
            name,
        };

        // Ignore rules or a service account that someone adds to an applied owner by hand have no effect.
        let stored = LiveObject::new(&object);
        let no_owners = Owners::default();
        let baseline = Baseline::applied(id, &stored, None, appliers, &no_owners);
        let declared = baseline.as_ref().map_or(&live, Baseline::desired);
        let rules =
            if self.settings.is_some() { declared.get("data") } else { first(declared, &owner_kind.rules) };
        let rules_fingerprint = rules.map_or(0, Json::fingerprint);

        let mut owner = Owner {
            name: name.into(),
            namespace: namespace.into(),
            service_account: first(declared, &owner_kind.service_account)
                .and_then(Json::text)
                .map(Into::into),
            rules: match before.filter(|before| before.rules_fingerprint == rules_fingerprint) {
                Some(before) => before.rules.clone(),
                None => Arc::new(self.compile(rules.unwrap_or(&Json::Null), id)),
            },
            is_remote: owner_kind
                .remote_unless
                .iter()
                .any(|(path, local)| is_remote(&live, path, local.as_deref())),
            reconciled: stored.fields().last_write().max(before.and_then(|before| before.reconciled)),
            settings: owner_kind.settings.as_ref().map(|settings| {
                let home = first(&live, [&settings.namespace]).and_then(Json::text).unwrap_or(namespace);
                Owners::key("", "ConfigMap", &settings.config_map, home)
            }),
            mark: self.settings.as_ref().and_then(|(_, key)| live.text_at(&["data", key])).map(Into::into),
            source: first(&live, &owner_kind.source_ref)
                .and_then(|reference| source_key(owner_kind, reference, namespace)),
            locations: locations(owner_kind, &live),
            inventory: first(&live, &owner_kind.inventory).map(|entries| Inventory::read(entries.entries())),
            rules_fingerprint,
        };
        // The API server's times are whole seconds, which cannot order an apply and a prune in the same one.
        if before.is_some_and(|before| {
            before.inventory != owner.inventory
                && before.declared().any(|object| owner.listing(object).is_none())
        }) {
            owner.reconciled = Some(now);
        }
        Ok(owner)
    }

    fn compile(&self, rules: &Json<'_>, id: ObjectRef<'_>) -> RuleSet {
        let name = format!("{}/{}/{}", id.kind, id.namespace, id.name).into();
        if self.settings.is_some() { import_settings(rules, &name) } else { import_list(rules, &name) }
    }
}

impl Owner {
    pub fn has_inventory(&self) -> bool {
        self.inventory.is_some()
    }

    pub fn listing(&self, id: ObjectRef<'_>) -> Option<Listing> {
        self.inventory.as_ref()?.find(id)
    }

    /// The objects that it should have applied.
    pub fn declared(&self) -> impl Iterator<Item = ObjectRef<'_>> {
        self.inventory.iter().flat_map(Inventory::declared)
    }

    pub(super) fn has_same_rules_and_objects(&self, other: &Self) -> bool {
        self.rules_fingerprint == other.rules_fingerprint && self.inventory == other.inventory
    }

    pub(super) fn locations(&self, owners: &Owners) -> Vec<Location> {
        let mut locations = self.locations.clone();
        if let Some(url) =
            self.source.as_ref().and_then(|key| owners.get(key)?.locations.first()?.repository.clone())
        {
            locations.resize_with(1, Location::default);
            locations[0].repository = Some(url);
        }
        locations
    }
}

/// The values at a dotted path. `*` is each list entry, `last` the last one, and `a|b` the first that is there.
fn values<'j, 't>(root: &'j Json<'t>, path: &str) -> Vec<Option<&'j Json<'t>>> {
    path.split('.').fold(vec![Some(root)], |nodes, step| match step {
        "*" => nodes.into_iter().flatten().flat_map(Json::entries).map(Some).collect(),
        _ => (nodes.into_iter())
            .map(|node| match (node?, step) {
                (Json::List(entries), "last") => entries.last(),
                (Json::List(entries), index) => entries.get(index.parse::<usize>().ok()?),
                (map, keys) => {
                    keys.split('|').find_map(|key| map.get(key).filter(|value| value.text() != Some("")))
                }
            })
            .collect(),
    })
}

fn first<'j, 't, 'p>(
    root: &'j Json<'t>,
    paths: impl IntoIterator<Item = &'p String>,
) -> Option<&'j Json<'t>> {
    paths.into_iter().find_map(|path| values(root, path).into_iter().flatten().next())
}

fn is_remote(owner: &Json<'_>, path: &str, local: Option<&str>) -> bool {
    let is_local =
        |value: &Json<'_>| value.text().zip(local).is_some_and(|(value, local)| value.starts_with(local));
    values(owner, path).into_iter().flatten().any(|value| *value != Json::Null && !is_local(value))
}

fn source_key(owner_kind: &OwnerKind, reference: &Json<'_>, namespace: &str) -> Option<String> {
    let kind = reference.text_at(&["kind"])?;
    let (group, _) =
        owner_kind.source_kinds.iter().find(|(_, kinds)| kinds.iter().any(|known| known == kind))?;
    Some(Owners::key(
        group,
        kind,
        reference.text_at(&["name"])?,
        reference.text_at(&["namespace"]).unwrap_or(namespace),
    ))
}

fn locations(owner_kind: &OwnerKind, owner: &Json<'_>) -> Vec<Location> {
    let [repositories, paths, revisions] = [&owner_kind.repository, &owner_kind.path, &owner_kind.revision]
        .map(|paths| {
            let found = paths
                .iter()
                .map(|path| values(owner, path))
                .find(|values| values.iter().any(Option::is_some));
            found.unwrap_or_default()
        });
    let location = |position: usize| {
        let [repository, path, revision] =
            [&repositories, &paths, &revisions].map(|values| values.get(position).copied()??.text());
        let kept = |text: &str| shorten(text.into(), MAX_TEXT);
        Location {
            repository: repository.map(|url| kept(&without_credentials(url))),
            path: path.map(kept),
            revision: revision.map(kept),
        }
    };
    (0..repositories.len().max(paths.len()).max(revisions.len()).min(MAX_LOCATIONS)).map(location).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seeds are owners as the real controllers left them.
    #[test]
    fn real_owners_give_their_repository_revision_and_inventory() {
        let (appliers, mut owners) =
            (crate::config::Config::without_file().unwrap().appliers, Owners::default());
        for source in OwnerSource::all(&appliers) {
            let seed = format!(
                "{}/fuzz/seeds/owner/{}",
                env!("CARGO_MANIFEST_DIR"),
                source.owner_kind.kind.to_lowercase()
            );
            if let Ok(text) = std::fs::read_to_string(seed) {
                let owner = source.read(&text, &appliers, &owners, Timestamp::now()).unwrap();
                owners.insert(&source.owner_kind, owner);
            }
        }
        let found: Vec<_> = owners.applied(&appliers).collect();
        assert_eq!(found.len(), 3);
        for applied in found {
            let provenance = applied.provenance();
            assert!(
                applied
                    .inventory()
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
