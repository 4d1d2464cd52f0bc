//! One row of the table of appliers: how a tool writes, where it is followed, and who it is.

mod entry;
mod owner_kind;
mod scope;

use std::collections::BTreeMap;

use serde::Deserialize;

use super::mode_override::{Choice, choice};
use super::{Config, Switch, or_empty};
use crate::kubernetes::identities::may_be_apply;
use crate::text::Pattern;
use entry::BuiltIn;
pub use entry::{Entry, KEYS_WITH_USE, rows_of};
pub use owner_kind::{Failure, OwnerKind};
pub use scope::ApplierScope;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Applier {
    /// The built-in applier that this row is of.
    #[serde(rename = "use")]
    built_in: Option<BuiltIn>,
    #[serde(default)]
    pub name: String,
    /// The field managers that it writes as.
    #[serde(default)]
    pub managers: Vec<Pattern>,
    /// These two are trusted with everything. Those that are limited to this applier's objects are in `scopes`.
    #[serde(default, deserialize_with = "or_empty")]
    pub users: Vec<Pattern>,
    #[serde(default, deserialize_with = "or_empty")]
    pub groups: Vec<Pattern>,
    /// As it was written. It moves to `scopes`.
    #[serde(default, deserialize_with = "choice")]
    namespaces: Choice,
    /// Whether it may apply client-side. Otherwise last-applied is only an annotation in a manifest.
    #[serde(default = "yes")]
    pub last_applied: bool,
    /// Labels or annotations that name the owner. The first that is there counts.
    #[serde(default, deserialize_with = "or_empty")]
    pub name_marks: Vec<String>,
    pub namespace_mark: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub other_marks: Vec<String>,
    /// Labels and annotations that it obeys on a live object.
    #[serde(default, deserialize_with = "or_empty")]
    pub steering: Vec<String>,
    /// Labels and annotations with which git tells it not to keep an object as declared. `*` is any value.
    #[serde(default, deserialize_with = "or_empty")]
    pub opt_outs: BTreeMap<String, String>,
    /// Kinds that it makes for itself, and marks like those from git.
    #[serde(default, deserialize_with = "or_empty")]
    pub own_kinds: Vec<String>,
    /// The ways to stop it from reverting an edit. `break-glass --pause` takes the first that it can set.
    #[serde(default, deserialize_with = "or_empty")]
    pub pauses: Vec<Switch>,
    /// It reverts an edit unprompted if all of these are set. Absent where that is not known.
    pub reverts_if: Option<Vec<Switch>>,
    /// Reverting also removes the fields that kubectl has added.
    #[serde(default)]
    pub reverts_additions: bool,
    pub reconcile: Option<ReconcileRequest>,
    /// The command that applies an owner again. `{name}`, `{namespace}` and `{namespace/name}` stand for the owner.
    pub restore: Option<String>,
    pub owner: Option<OwnerKind>,
    /// Set if it deploys with Helm, and so leaves a release record.
    pub helm_releases: Option<HelmReleases>,
    /// People run the same tool, so its field manager does not tell the applier from them.
    #[serde(default)]
    pub run_by_people: bool,
    /// Where it is followed, and who it is there. There is one for each entry of `appliers` that names it.
    #[serde(skip)]
    pub scopes: Vec<ApplierScope>,
}

/// The annotation that asks an owner or its source to reconcile now.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ReconcileRequest {
    pub annotation: String,
    /// Without one, it is the time.
    pub value: Option<String>,
    /// Where the controller repeats the value once it is done. Without this, it removes the annotation.
    pub handled_at: Option<String>,
}

/// Which Helm releases are an applier's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HelmReleases {
    /// Those that its field managers have written.
    Own,
    /// Also those of every other program that is built on Helm, unless another row has them.
    All,
}

fn yes() -> bool {
    true
}

impl Applier {
    pub fn writes_as(&self, manager: &str) -> bool {
        self.managers.iter().any(|known| known.matches(manager))
    }

    /// Whether a managedFields entry is of one of its applies. What is written through a subresource never is.
    pub fn has_applied_as(&self, manager: &str, subresource: &str, is_server_side: bool) -> bool {
        subresource.is_empty() && self.writes_as(manager) && may_be_apply(manager, is_server_side)
    }

    pub fn marks(&self) -> impl Iterator<Item = &String> {
        self.name_marks.iter().chain(&self.namespace_mark).chain(&self.other_marks)
    }

    pub fn uses_helm(&self) -> bool {
        self.helm_releases.is_some()
    }

    pub fn takes_all_releases(&self) -> bool {
        self.helm_releases == Some(HelmReleases::All)
    }

    /// Whether `use` can name it.
    pub fn is_built_in(&self) -> bool {
        self.built_in.is_some()
    }
}

impl Config {
    /// The field managers of all appliers that are followed.
    pub fn applier_managers(&self) -> impl Iterator<Item = &Pattern> {
        self.appliers.iter().flat_map(|applier| &applier.managers)
    }

    /// Those that are followed, then the other built-in ones, which may be what applies a listed source.
    pub fn known_appliers(&self) -> impl Iterator<Item = &Applier> {
        self.appliers.iter().chain(entry::built_in_rows().filter(|row| !self.follows(row)))
    }

    pub fn follows(&self, applier: &Applier) -> bool {
        self.appliers.iter().any(|followed| followed.name == applier.name)
    }

    /// Whether some users are trusted with only one applier's objects.
    pub fn names_appliers(&self) -> bool {
        self.appliers.iter().flat_map(|applier| &applier.scopes).any(ApplierScope::names_someone)
    }

    /// Those that are followed and deploy with Helm.
    pub fn helm_appliers(&self) -> impl Iterator<Item = &Applier> + Clone {
        self.appliers.iter().filter(|applier| applier.uses_helm())
    }
}
