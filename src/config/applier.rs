//! One row of the table of appliers: how a tool writes, and where its owners keep each fact.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, MapAccess, Visitor};

use super::{Config, Switch, or_empty};
use crate::text::Pattern;

const BUILT_IN: &str = include_str!("appliers.yaml");
const BUILT_IN_NAMES: &[&str] = &["argocd", "flux"];

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Applier {
    pub name: String,
    /// The field managers that it writes as.
    pub managers: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub users: Vec<Pattern>,
    #[serde(default, deserialize_with = "or_empty")]
    pub groups: Vec<Pattern>,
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
    /// The command that applies an owner again. `{name}`, `{namespace}` and `{namespace/name}` stand for the owner.
    pub restore: Option<String>,
    pub owner: Option<OwnerKind>,
}

/// Each fact is at a dotted path. Of a list of paths, the first that leads to something counts.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OwnerKind {
    pub group: String,
    pub kind: String,
    #[serde(default)]
    pub repository: Vec<String>,
    /// Instead of `repository`: a reference to an object of one of `source_kinds`, which has the URL.
    #[serde(default)]
    pub source_ref: Vec<String>,
    /// By group.
    #[serde(default)]
    pub source_kinds: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub path: Vec<String>,
    #[serde(default)]
    pub revision: Vec<String>,
    /// The commit behind an ExternalArtifact, whose own revision is a digest.
    pub origin_revision: Option<String>,
    /// What it last set out to apply. It is behind if its source has another revision.
    #[serde(default)]
    pub attempted_revision: Vec<String>,
    /// Where a HelmRelease names the HelmChart that was made for it, as `namespace/name`.
    pub helm_chart: Option<String>,
    /// The conditions that tell that it cannot render or apply.
    #[serde(default)]
    pub failures: Vec<Failure>,
    pub inventory: Option<String>,
    /// The inventory also lists what git tells the applier to skip, and does not say which.
    #[serde(default)]
    pub lists_skipped: bool,
    /// A Namespace that it applies without listing it.
    pub managed_namespace: Option<ManagedNamespace>,
    /// Its objects name it in an owner reference, and have no marks.
    #[serde(default)]
    pub by_reference: bool,
    /// An ApplicationSet's `create-only` and the like.
    pub sync_policy: Option<String>,
    pub rules: Option<String>,
    pub service_account: Option<String>,
    /// Where Argo CD's impersonation finds the service account.
    pub project: Option<Project>,
    /// The name of the controller's Deployment, whose `--default-service-account` holds for the other owners.
    pub controller: Option<String>,
    /// How the name of the controller's own account ends. Such an account is trusted within its namespace.
    pub controller_account: Option<String>,
    /// The name of a service account which shows that a hub deploys to this cluster.
    pub hub_account: Option<String>,
    /// The namespaces in which owners mostly are, for a user who may list neither them nor the namespaces.
    #[serde(default)]
    pub usual_namespaces: Vec<String>,
    /// An owner with one of these deploys to another cluster, unless the value is as given or its objects are here.
    #[serde(default)]
    pub remote_unless: BTreeMap<String, Option<String>>,
    pub settings: Option<Settings>,
    /// Where it takes entries like those of Kustomize's `patches`.
    pub patches: Option<String>,
    /// It applies no commit that the cluster already matches, so its record stays behind until it is asked to.
    #[serde(default)]
    pub skips_matching: bool,
}

/// A ConfigMap with rules for all owners.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    pub config_map: String,
    /// Where an owner names the ConfigMap's namespace, if that is not its own.
    pub namespace: Option<String>,
    /// The ConfigMap's key that names one more mark.
    pub mark_key: Option<String>,
    /// The mark that tells one installation's objects from another's. The ConfigMap has it as `installationID`.
    pub installation_mark: Option<String>,
}

/// A condition in an owner's status.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub r#type: String,
    /// Argo CD's conditions have none.
    pub status: Option<String>,
    /// The reasons with which it is no failure to render or apply.
    #[serde(default)]
    pub unless: Vec<String>,
    /// The reasons with which a reconciliation has yet to come to its apply, or to fail.
    #[serde(default)]
    pub pending: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ManagedNamespace {
    /// The path of its name.
    pub name: String,
    /// The path that must be set.
    pub when: String,
}

/// An object of the owner's group, in the namespace of the settings.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub kind: String,
    /// The path of its name in an owner.
    pub name: String,
}

fn yes() -> bool {
    true
}

impl Applier {
    pub fn writes_as(&self, manager: &str) -> bool {
        self.managers.iter().any(|known| known == manager)
    }

    pub fn marks(&self) -> impl Iterator<Item = &String> {
        self.name_marks.iter().chain(&self.namespace_mark).chain(&self.other_marks)
    }
}

impl Config {
    /// The field managers of all appliers that are followed.
    pub fn applier_managers(&self) -> impl Iterator<Item = &str> {
        self.appliers.iter().flat_map(|applier| &applier.managers).map(String::as_str)
    }

    /// Those that are followed, then the other built-in ones, which may be what applies a listed source.
    pub fn known_appliers(&self) -> impl Iterator<Item = &Applier> {
        static ROWS: LazyLock<Vec<Applier>> =
            LazyLock::new(|| serde_saphyr::from_str(BUILT_IN).unwrap_or_default());
        let others = ROWS.iter().filter(|row| self.appliers.iter().all(|followed| followed.name != row.name));
        self.appliers.iter().chain(others)
    }
}

/// An entry of `appliers`, as the rows that it stands for.
pub struct Written(pub Vec<Applier>);

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrRow)
    }
}

struct NameOrRow;

impl<'de> Visitor<'de> for NameOrRow {
    type Value = Written;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("argocd, flux, or a map with `name` and `managers`")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Written, E> {
        let mut rows: Vec<Applier> = serde_saphyr::from_str(BUILT_IN).map_err(E::custom)?;
        rows.retain(|row| row.name == name);
        if rows.is_empty() { Err(E::unknown_variant(name, BUILT_IN_NAMES)) } else { Ok(Written(rows)) }
    }

    fn visit_map<A: MapAccess<'de>>(self, access: A) -> Result<Written, A::Error> {
        let row = Applier::deserialize(MapAccessDeserializer::new(access))?;
        let is_name = |text: &String| (1..=128).contains(&text.len()) && !text.contains(char::is_control);
        match &row.managers {
            _ if !is_name(&row.name) => Err(Error::custom("`name` must be 1 to 128 characters on one line")),
            managers if managers.is_empty() || !managers.iter().all(is_name) => {
                Err(Error::custom("`managers` must list the field managers that it writes as"))
            }
            _ if row.pauses.iter().any(|switch| !(2..=16).contains(&switch.at.len())) => {
                Err(Error::custom("`at` must list 2 to 16 keys, such as [spec, suspend]"))
            }
            _ => Ok(Written(vec![row])),
        }
    }
}
