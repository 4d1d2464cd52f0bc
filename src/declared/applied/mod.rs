//! Who applied an object: the applier, and the owner (an Application, say) that gives the repository,
//! the inventory, ignore rules and a service account. What was applied is in `baseline`.

mod inventory;
mod owner;
mod owners;

use std::time::Duration;

use jiff::Timestamp;

use super::{AppliedFrom, Basis, Declaration, Provenance};
use crate::config::Applier;
use crate::ignore::RuleSet;
use crate::json::{Json, Object};
use crate::kubernetes::identities::SERVICE_ACCOUNT_PREFIX;
use crate::kubernetes::{ObjectRef, Resource};
use crate::text::shell_word;
pub use inventory::Listing;
pub use owner::{Owner, OwnerSource};
pub use owners::{Owners, WatchState};

/// How long our watch may take to show an owner that has just been made.
const WATCH_LAG: Duration = Duration::from_secs(2);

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
    owners: &'a Owners,
}

/// Why an object that an applier wrote is not guarded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unguarded {
    OwnerGone,
    NoLongerListed,
    OptedOut,
    NoRecord,
    /// Any declared Job can be this.
    Expired,
}

impl Unguarded {
    pub fn is_orphan(self) -> bool {
        matches!(self, Self::OwnerGone | Self::NoLongerListed)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::OwnerGone | Self::NoLongerListed => "orphaned",
            Self::OptedOut => "opted-out",
            Self::NoRecord => "no-record",
            Self::Expired => "expired",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::OwnerGone => "its owner is gone",
            Self::NoLongerListed => "its owner no longer lists it",
            Self::OptedOut => "a hook, or marked in git as not to be kept as declared",
            Self::NoRecord => "its owner lists it, but it has no field of the applier's",
            Self::Expired => "a Job that is gone, as its TTL can make it",
        }
    }
}

impl<'a> Applied<'a> {
    pub fn by(applier: &'a Applier, owner: Option<&'a Owner>, owners: &'a Owners) -> Self {
        let settings = owner.and_then(|owner| owners.get(owner.settings.as_ref()?));
        let marks = applier.marks().chain(settings.and_then(|settings| settings.mark.as_ref()));
        Self {
            applier,
            owner,
            settings,
            marks: marks.map(String::as_str).collect(),
            from_managed_fields: true,
            named: None,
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
        let named = applier.name_marks.iter().find_map(|key| object.mark(key)).map(|mark| {
            // Argo CD's tracking id is `name:...`, or `namespace_name:...` outside its own namespace.
            let owner = mark.split(':').next().unwrap_or_default();
            let namespace = applier.namespace_mark.as_ref().and_then(|key| object.mark(key));
            owner.split_once('_').map_or((owner, namespace), |(namespace, name)| (name, Some(namespace)))
        });
        let owner = applier.owner.as_ref().and_then(|kind| {
            let by_name =
                || named.into_iter().flat_map(|(name, namespace)| owners.named(kind, name, namespace));
            let lists_it = |owner: &&Owner| owner.listing(id).is_some();
            by_name()
                .find(lists_it)
                .or_else(|| owners.local(kind).find(lists_it))
                .or_else(|| by_name().next())
        });
        Self { named, ..Self::by(applier, owner, owners) }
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

    /// What the owner lists. Their content is not known here.
    pub fn inventory(&'a self) -> impl Iterator<Item = Declaration<'a>> {
        self.owner
            .into_iter()
            .flat_map(Owner::declared)
            .map(|object| self.declaration(object, None, &Json::Null))
    }

    /// Whether the owner applies as this user.
    pub fn applies_as(&self, username: &str) -> bool {
        let account = username.strip_prefix(SERVICE_ACCOUNT_PREFIX).and_then(|rest| rest.split_once(':'));
        let own =
            self.owner.and_then(|owner| Some((owner.namespace.as_str(), owner.service_account.as_deref()?)));
        own.is_some() && own == account
    }

    /// Whether owners can have service accounts, and we have failed to read them.
    pub fn may_have_unknown_account(&self) -> bool {
        let kind = self.applier.owner.as_ref().filter(|kind| kind.service_account.is_some());
        kind.is_some_and(|kind| {
            matches!(self.owners.state(&kind.group, &kind.kind), Some(WatchState::Failed(_)))
        })
    }

    /// Whether a manifest is a hook, or is marked as not to be kept as declared.
    pub(super) fn opts_out(&self, manifest: &Json<'_>) -> bool {
        self.applier.opt_outs.iter().any(|(key, wanted)| {
            let mut values = ["annotations", "labels"]
                .into_iter()
                .filter_map(|map| manifest.text_at(&["metadata", map, key]));
            values
                .any(|value| wanted.eq_ignore_ascii_case(value) || (wanted == "*" && value != "crd-install"))
        })
    }

    /// `applied` is when the applier last wrote the object. An inventory follows within `grace`.
    pub(super) fn orphaned(
        &self,
        id: ObjectRef<'_>,
        applied: Option<Timestamp>,
        now: Timestamp,
        grace: Duration,
    ) -> Option<Unguarded> {
        let kind = self.applier.owner.as_ref()?;
        (self.owners.state(&kind.group, &kind.kind) == Some(&WatchState::Synced)).then_some(())?;
        let is_older_than = |age: Duration| {
            applied.is_none_or(|at| {
                Duration::try_from(now.duration_since(at)).is_ok_and(|elapsed| elapsed > age)
            })
        };
        let Some(owner) = self.owner else {
            let why = if self.named.is_some() { Unguarded::OwnerGone } else { Unguarded::NoLongerListed };
            // Without marks it may be the work of another cluster's applier, or of one that keeps no inventory.
            let is_local = self.named.is_some() || self.owners.local(kind).next().is_some();
            return (is_local && is_older_than(if self.named.is_some() { WATCH_LAG } else { grace }))
                .then_some(why);
        };
        match (owner.has_inventory(), owner.listing(id)) {
            (false, _) | (_, Some(Listing::Declared)) => None,
            (_, Some(Listing::Hook)) => Some(Unguarded::OptedOut),
            (_, Some(Listing::AwaitsPruning)) => Some(Unguarded::NoLongerListed),
            (_, None) => {
                (owner.reconciled > applied || is_older_than(grace)).then_some(Unguarded::NoLongerListed)
            }
        }
    }

    /// The owner's kind, namespace and name, as far as they are known.
    pub fn owner_name(&self) -> Option<[Option<&'a str>; 3]> {
        let (name, namespace) =
            self.owner.map(|owner| (owner.name.as_str(), Some(owner.namespace.as_str()))).or(self.named)?;
        Some([self.applier.owner.as_ref().map(|kind| kind.kind.as_str()), namespace, Some(name)])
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
            }),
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
