//! Who applied an object: the applier, and the owner (an Application, say) that gives the repository,
//! the inventory, ignore rules and a service account. What was applied is in `baseline`.

mod accounts;
mod application_set;
mod behind;
mod describe;
mod inventory;
mod locations;
mod owner;
mod owner_source;
mod owners;
pub mod paths;
mod releases;
mod unguarded;

use super::release::{Release, Revision};
use super::{Basis, Declaration, Snapshot};
use crate::config::{Applier, OwnerKind};
use crate::ignore::RuleSet;
use crate::json::{Json, Object, split_api_version};
use crate::kubernetes::{ObjectRef, Resource};
pub use inventory::Listing;
pub use locations::MAX_SOURCES;
use owner::INSTALLATION_ID;
pub use owner::Owner;
pub use owner_source::OwnerSource;
pub use owners::{Owners, WatchState};
pub use unguarded::{AppliedAt, Unguarded};

/// Who applied an object.
#[derive(Clone)]
pub struct Applied<'a> {
    pub applier: &'a Applier,
    pub owner: Option<&'a Owner>,
    pub settings: Option<&'a Owner>,
    /// The keys of the labels and annotations by which the applier knows its objects.
    pub marks: Vec<&'a str>,
    /// There is no last-applied, so the baseline comes from the fields that the applier manages.
    pub from_managed_fields: bool,
    /// Its Helm release, if the records have been read.
    pub release: Option<&'a Release>,
    /// The revision of that which the object is compared with.
    pub revision: Option<&'a Revision>,
    /// The release's name and namespace, which the object or its owner tell without the records.
    release_name: Option<(&'a str, &'a str)>,
    chart_label: Option<&'a str>,
    /// The owner's name and namespace, as far as the marks give them.
    named: Option<(&'a str, Option<&'a str>)>,
    controller_namespace: Option<&'a str>,
    /// Its marks are those of an installation of the applier that is not in this cluster.
    is_foreign: bool,
    owners: &'a Owners,
}

/// Enough to ask the API server for an owner.
#[derive(Debug)]
pub struct OwnerName {
    pub kind: OwnerKind,
    pub name: String,
    /// Absent if it may be in any.
    pub namespace: Option<String>,
}

impl<'a> Applied<'a> {
    pub fn by(applier: &'a Applier, owner: Option<&'a Owner>, owners: &'a Owners) -> Self {
        Self::with_controller(applier, owner, owner.map(|owner| &*owner.controller_namespace), owners)
    }

    fn with_controller(
        applier: &'a Applier,
        owner: Option<&'a Owner>,
        controller_namespace: Option<&'a str>,
        owners: &'a Owners,
    ) -> Self {
        let settings = applier.owner.as_ref().and_then(|kind| owners.settings(kind, controller_namespace?));
        let marks = applier.marks().chain(settings.and_then(|settings| settings.mark.as_ref()));
        let owned = owner.and_then(|owner| owner.release.as_ref());
        Self {
            applier,
            owner,
            settings,
            marks: marks.map(String::as_str).collect(),
            from_managed_fields: true,
            release: owned.and_then(|owned| owners.releases.get(&owned.key)),
            revision: None,
            release_name: owned.map(|owned| (&*owned.key.name, &*owned.namespace)),
            chart_label: None,
            named: None,
            controller_namespace,
            is_foreign: false,
            owners,
        }
    }

    /// Marks can be stale, cut short or a chart's own labels, so an inventory that lists the object comes first.
    pub(super) fn of(
        applier: &'a Applier,
        id: ObjectRef<'_>,
        object: &'a Object<'_>,
        owners: &'a Owners,
    ) -> Self {
        if let Some(kind) = applier.owner.as_ref().filter(|kind| kind.by_reference) {
            let home = object.metadata("namespace");
            let name = referenced_owner(kind, object);
            let owner = name.and_then(|name| owners.named(&kind.group, &kind.kind, name, home).next());
            // An ApplicationSet does not say where its controller runs, but each of its Applications does.
            let application = owners.named(id.group, id.kind, id.name, home).next();
            let controller_namespace =
                application.map(|application| &*application.controller_namespace).or(home);
            let applied = Self::with_controller(applier, owner, controller_namespace, owners);
            return Self { named: name.map(|name| (name, home)), ..applied };
        }
        let named = applier.name_marks.iter().find_map(|key| object.mark(key)).map(|mark| {
            // Argo CD's tracking id is `name:...`, or `namespace_name:...` outside its own namespace.
            let owner = mark.split(':').next().unwrap_or_default();
            let namespace = applier.namespace_mark.as_ref().and_then(|key| object.mark(key));
            owner.split_once('_').map_or((owner, namespace), |(namespace, name)| (name, Some(namespace)))
        });
        let is_foreign = applier.owner.as_ref().is_some_and(|kind| is_foreign(kind, object, owners));
        let owner = applier.owner.as_ref().filter(|_| !is_foreign).and_then(|kind| {
            // Whatever its destination, as objects that name their owner are how we find that to be local.
            let by_name = || {
                named
                    .into_iter()
                    .flat_map(|(name, namespace)| owners.named(&kind.group, &kind.kind, name, namespace))
            };
            let lists_it = |owner: &&Owner| owner.listing(id).is_some();
            by_name()
                .find(lists_it)
                .or_else(|| owners.local(kind).find(lists_it))
                .or_else(|| by_name().next())
        });
        Self { named, is_foreign, ..Self::by(applier, owner, owners) }.with_release_of(id, object)
    }

    pub fn declaration(
        &'a self,
        object: ObjectRef<'a>,
        resource: Option<&'a Resource>,
        tree: &'a Json<'a>,
    ) -> Declaration<'a> {
        Declaration {
            object,
            is_namespaced: !object.namespace.is_empty(),
            resource,
            basis: Basis::Applied(self, tree),
        }
    }

    /// The owner's rules, then those of its settings.
    pub fn rule_sets(&self) -> impl Iterator<Item = &'a RuleSet> + Clone + use<'a> {
        self.owner.into_iter().chain(self.settings).map(|owner| &*owner.rules)
    }

    /// What the owner lists as declared. Their content is not known here.
    pub fn inventory(&'a self, snapshot: &'a Snapshot) -> impl Iterator<Item = Declaration<'a>> {
        self.listed(snapshot, Listing::may_be_declared)
    }

    /// A Helm release's manifest stands in for an inventory.
    pub fn listed(
        &'a self,
        snapshot: &'a Snapshot,
        is_wanted: fn(Listing) -> bool,
    ) -> impl Iterator<Item = Declaration<'a>> {
        let in_manifest = self.listing_release().into_iter().flat_map(move |release| {
            release.objects().filter_map(move |id| {
                let is_namespaced = snapshot.resource(id.group, id.kind).is_none_or(|kind| kind.namespaced);
                Some((
                    if is_namespaced { id } else { ObjectRef { namespace: "", ..id } },
                    release.listing(id)?,
                ))
            })
        });
        let entries = self.owner.into_iter().flat_map(Owner::entries).chain(in_manifest);
        let wanted = entries.filter(move |(id, listing)| is_wanted(*listing) && self.covers(*id));
        wanted.map(|(object, _)| self.declaration(object, None, &Json::Null))
    }

    /// How [`Self::listed`] has the object.
    pub fn listing(&self, id: ObjectRef<'_>) -> Option<Listing> {
        self.listing_release().map_or_else(|| self.owner?.listing(id), |release| release.listing(id))
    }

    /// Whether its list says that git has the object.
    pub fn declares(&self, id: ObjectRef<'_>) -> bool {
        match self.listing(id) {
            _ if self.is_hand_release() => false,
            Some(Listing::Unknown) => self.owner.is_none_or(|owner| owner.progress.has_read_git()),
            listing => listing == Some(Listing::Declared),
        }
    }

    /// The same for an object that admission saw a person create. Where the config names nobody, that person's own
    /// release would pass for the pipeline's.
    pub fn has_adopted(&self, id: ObjectRef<'_>) -> bool {
        self.declares(id) && !self.is_unidentified(id)
    }

    /// The release, unless an owner has an inventory.
    pub fn listing_release(&self) -> Option<&'a Release> {
        self.release.filter(|_| !self.owner.is_some_and(Owner::has_inventory))
    }

    /// The namespace by which the applier's `namespaces` go for this object.
    pub fn scope_namespace<'s>(&'s self, id: ObjectRef<'s>) -> &'s str {
        self.release_name.map_or_else(|| id.home(), |(_, namespace)| namespace)
    }

    /// Whether the applier is followed where this object is.
    pub fn covers(&self, id: ObjectRef<'_>) -> bool {
        self.applier.covers(self.scope_namespace(id))
    }

    /// Whether an owner reference names the owner, for an applier whose objects have one.
    pub(super) fn is_referenced(&self) -> Option<bool> {
        self.applier.owner.as_ref()?.by_reference.then_some(self.named.is_some())
    }

    /// The owner's kind, namespace and name, as far as they are known.
    pub fn owner_name(&self) -> Option<[Option<&'a str>; 3]> {
        let (name, namespace) =
            self.owner.map(|owner| (owner.name.as_str(), Some(owner.namespace.as_str()))).or(self.named)?;
        Some([self.applier.owner.as_ref().map(|kind| kind.kind.as_str()), namespace, Some(name)])
    }

    pub fn owner_to_read(&self) -> Option<OwnerName> {
        let (kind, [_, namespace, name]) = (self.applier.owner.as_ref()?, self.owner_name()?);
        // Argo CD's marks leave out the namespace where it is Argo CD's own.
        let only_home = || match Vec::from_iter(self.owners.all_settings(kind))[..] {
            [settings] => Some(&*settings.namespace),
            _ => None,
        };
        Some(OwnerName {
            kind: kind.clone(),
            name: name?.into(),
            namespace: namespace.or_else(only_home).map(Into::into),
        })
    }
}

fn is_foreign(kind: &OwnerKind, object: &Object<'_>, owners: &Owners) -> bool {
    let key = kind.settings.as_ref().and_then(|settings| settings.installation_mark.as_ref());
    let Some(id) = key.and_then(|key| object.mark(key)) else { return false };
    let mut local = owners.all_settings(kind).peekable();
    local.peek().is_some()
        && local.all(|settings| settings.data.get(INSTALLATION_ID).is_none_or(|own| own != id))
}

/// The name in the object's controller reference, if that is to this kind.
fn referenced_owner<'a>(kind: &OwnerKind, object: &'a Object<'_>) -> Option<&'a str> {
    let is_controller = |reference: &&Json<'_>| {
        let group = reference.text_at(&["apiVersion"]).map(|api_version| split_api_version(api_version).0);
        (group, reference.text_at(&["kind"])) == (Some(&kind.group), Some(&kind.kind))
            && reference.get("controller") == Some(&Json::Bool(true))
    };
    object.tree.list_at(&["metadata", "ownerReferences"]).iter().find(is_controller)?.text_at(&["name"])
}
