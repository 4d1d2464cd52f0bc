use std::borrow::Cow;

use super::{Json, ObjectReader, Skimmed};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A Kubernetes object as the cluster holds it. The tree lacks `status`, which is never drift, and
/// the two records of who wrote what, which are never compared.
#[derive(Debug, Clone, Default)]
pub struct Object<'a> {
    pub tree: Json<'a>,
    pub managed_fields: Option<Skimmed<'a>>,
    /// The annotation's text, whoever wrote it.
    pub last_applied: Option<Cow<'a, str>>,
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        let (object, mut rest) = ObjectReader(text).first()?;
        rest.end().map(|()| object)
    }

    /// An item of a list, which does not repeat its type.
    pub fn parse_item(item: &'a str, api_version: &'a str, kind: &'a str) -> serde_json::Result<Self> {
        let mut object = Self::parse(item)?;
        object.tree.set(&["apiVersion"], api_version.into());
        object.tree.set(&["kind"], kind.into());
        Ok(object)
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.tree.text_at(&["metadata", key])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.tree.text_at(&["metadata", "annotations", key])
    }

    /// The annotation with this key, or else the label.
    pub fn mark(&self, key: &str) -> Option<&str> {
        self.annotation(key).or_else(|| self.tree.text_at(&["metadata", "labels", key]))
    }

    /// The API group and version.
    pub fn api(&self) -> (&str, &str) {
        split_api_version(self.tree.text_at(&["apiVersion"]).unwrap_or_default())
    }
}

/// `apps/v1` is group `apps`, version `v1`. The core group's name is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
