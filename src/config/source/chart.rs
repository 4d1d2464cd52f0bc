//! A source's `chart` and `helm` keys.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Auth, Objection};
use crate::config::or_empty;
use crate::yaml::{self, Node};

/// A chart that is pulled from a Helm or OCI repository.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chart {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    pub name: String,
    pub version: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub auth: Auth,
}

/// Under Argo CD's key names.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Helm {
    pub release_name: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub value_files: Vec<PathBuf>,
    pub ignore_missing_value_files: bool,
    pub values: Option<InlineValues>,
    pub values_object: Option<InlineValues>,
    #[serde(deserialize_with = "or_empty")]
    pub parameters: Vec<Parameter>,
    pub skip_crds: bool,
    pub kube_version: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub api_versions: Vec<String>,
    /// Flux adds a commit, a digest or a generation to the chart's version.
    pub version_suffix: bool,
}

/// The text of a values file, given as a string or as a map.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "Node")]
pub struct InlineValues(pub String);

impl From<Node> for InlineValues {
    fn from(node: Node) -> Self {
        Self(node.text().map_or_else(|| node.to_json(), Into::into))
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Parameter {
    pub name: String,
    #[serde(default)]
    pub value: String,
    /// Argo CD's Image Updater writes it in lower case.
    #[serde(default, alias = "forcestring")]
    pub force_string: bool,
}

impl Chart {
    pub(super) fn checked(mut self, folder: &Path) -> Result<Self, Objection> {
        let wrong = |why| Err(("chart", why));
        let scheme = self.repo_url.split_once("://").map(|(scheme, _)| scheme);
        let is_name = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
        if !matches!(scheme, Some("https" | "http" | "oci")) || self.repo_url.contains(char::is_control) {
            return wrong("`repoURL` must start with https://, http:// or oci://");
        }
        if self.repo_url.contains(['@', '?', '#']) {
            return wrong("`repoURL` may hold a credential; use `auth.username` and `auth.passwordFile`");
        }
        if !self.name.starts_with(|first: char| first.is_ascii_alphanumeric())
            || !self.name.chars().all(is_name)
        {
            return wrong("`name` is not the name of a chart; a registry's path belongs in `repoURL`");
        }
        if !is_exact_version(&self.version) {
            return wrong(
                "`version` must be exact, such as 1.2.3; for a range, follow the applier with `appliers`",
            );
        }
        if self.auth.ssh_key_file.is_some() || self.auth.known_hosts_file.is_some() {
            return wrong("charts are not pulled over ssh");
        }
        self.repo_url = self.repo_url.trim_end_matches('/').into();
        Ok(Self { auth: self.auth.resolved(folder)?, ..self })
    }
}

impl Helm {
    /// Replaces one key, as an override in git does. `None` if we cannot do that as Argo CD does.
    pub fn set(&mut self, key: &str, node: &Node) -> Option<()> {
        let text = serde_json::json!({key: node}).to_string();
        let new: Self = serde_saphyr::from_str_with_options(&text, yaml::options(&text)).ok()?;
        match key {
            "releaseName" => self.release_name = new.release_name,
            "valueFiles" => self.value_files = new.value_files,
            "ignoreMissingValueFiles" => self.ignore_missing_value_files = new.ignore_missing_value_files,
            "values" => self.values = new.values,
            // Argo CD would merge the two.
            "valuesObject" if self.values_object.is_none() => self.values_object = new.values_object,
            "parameters" => self.parameters = new.parameters,
            "skipCrds" => self.skip_crds = new.skip_crds,
            "kubeVersion" => self.kube_version = new.kube_version,
            "apiVersions" => self.api_versions = new.api_versions,
            _ => return None,
        }
        Some(())
    }
}

/// Whether `version` names one release, such as `1.2.3` or `v1.2.3-rc.1`, and is not a range.
pub fn is_exact_version(version: &str) -> bool {
    let version = version.trim().trim_start_matches(['=', 'v']);
    let numbers: Vec<_> = version.split(['-', '+']).next().unwrap_or_default().split('.').collect();
    numbers.len() == 3
        && numbers.iter().all(|number| number.parse::<u64>().is_ok())
        && version.chars().all(|character| character.is_ascii_alphanumeric() || ".-+".contains(character))
}
