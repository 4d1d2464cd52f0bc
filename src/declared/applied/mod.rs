//! Who applied an object: the applier, and the owner (an Application, say) that gives the repository,
//! the inventory, ignore rules and a service account. What was applied is in `baseline`.

mod accounts;
mod application_set;
mod behind;
mod inventory;
mod locations;
mod owner;
mod owner_source;
mod owners;
mod paths;
mod unguarded;

use super::{AppliedFrom, Basis, Declaration, OwnerPresence, Provenance};
use crate::config::{Applier, OwnerKind};
use crate::ignore::RuleSet;
use crate::json::{Json, Object, split_api_version};
use crate::kubernetes::{ObjectRef, Resource};
use crate::text::shell_word;
pub use inventory::Listing;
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
        Self {
            applier,
            owner,
            settings,
            marks: marks.map(String::as_str).collect(),
            from_managed_fields: true,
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
        Self { named, is_foreign, ..Self::by(applier, owner, owners) }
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
    pub fn inventory(&'a self) -> impl Iterator<Item = Declaration<'a>> {
        self.listed(Listing::may_be_declared)
    }

    pub fn listed(&'a self, is_wanted: fn(Listing) -> bool) -> impl Iterator<Item = Declaration<'a>> {
        let entries = self.owner.into_iter().flat_map(Owner::entries);
        let wanted = entries.filter(move |(_, listing)| is_wanted(*listing));
        wanted.map(|(object, _)| self.declaration(object, None, &Json::Null))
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

    pub fn provenance(&self) -> Provenance {
        let locations = self.owner.map(|owner| owner.locations(self.owners)).unwrap_or_default();
        let source = self.owner_name().map(|parts| parts.into_iter().flatten().collect::<Vec<_>>().join("/"));
        let has_kind = self.applier.owner.is_some();
        let owner = source.as_ref().map(|path| {
            if has_kind { path.replacen('/', " ", 1) } else { format!("{} {path}", self.applier.name) }
        });
        Provenance {
            source: source.unwrap_or_else(|| self.applier.name.clone()),
            revision: locations.iter().find_map(|location| location.revision.clone()).unwrap_or_default(),
            place: None,
            applied: Some(AppliedFrom {
                applier: self.applier.name.clone(),
                owner,
                locations,
                restore: self.restore_command(),
                behind: self.owner.and_then(|owner| owner.behind(self.owners)),
                owner_presence: self.owner_presence(),
            }),
        }
    }

    fn owner_presence(&self) -> OwnerPresence {
        match self.owner {
            None if self.is_owner_unread() => OwnerPresence::Unread,
            None if self.named.is_some() && self.applier.owner.is_some() => OwnerPresence::Elsewhere,
            Some(owner) if !self.owners.is_local(owner) => OwnerPresence::Elsewhere,
            Some(owner) if owner.is_source_unread(self.owners) => OwnerPresence::SourceUnread,
            _ => OwnerPresence::Known,
        }
    }

    fn restore_command(&self) -> Option<String> {
        let [_, namespace, name] = self.owner_name()?;
        let qualified = namespace.into_iter().chain(name).collect::<Vec<_>>().join("/");
        let words = self.applier.restore.as_ref()?.split(' ').map(|word| match word {
            "{name}" => name.map(shell_word),
            "{namespace}" => namespace.map(shell_word),
            "{namespace/name}" => Some(shell_word(&qualified)),
            _ => Some(word.into()),
        });
        Some(words.collect::<Option<Vec<_>>>()?.join(" "))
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
