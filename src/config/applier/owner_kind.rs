//! Where an applier's owners, such as Applications, keep each fact.

use std::collections::BTreeMap;

use serde::Deserialize;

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
    /// Where a HelmRelease names its Helm release.
    pub release: Option<ReleasePaths>,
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
    /// The list of the ConfigMaps and Secrets in its namespace that it takes values from, by `kind` and `name`.
    pub values_from: Option<String>,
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

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ReleasePaths {
    pub name: String,
    pub namespace: String,
    pub storage_namespace: String,
}
