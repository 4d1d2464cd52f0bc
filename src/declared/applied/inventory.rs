//! The objects that an owner lists, held as sorted text: a cluster may have a hundred thousand.

use std::sync::Arc;

use crate::json::Json;
use crate::kubernetes::ObjectRef;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    Declared,
    /// Argo CD has not compared it with git, as when it cannot render. It may be declared or not.
    Unknown,
    /// A hook, or an object that git tells Argo CD to skip.
    OptedOut,
    /// Git has dropped it, and Argo CD is not allowed to prune.
    AwaitsPruning,
}

/// Each as `name/namespace/kind/group/version`. None of those can hold a slash.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Inventory(Arc<[(Box<str>, Listing)]>);

impl Listing {
    pub fn may_be_declared(self) -> bool {
        matches!(self, Self::Declared | Self::Unknown)
    }

    /// `has_compared` is whether any entry beside this one has a sync status.
    fn of_argo_cd(entry: &Json<'_>, has_compared: bool) -> Self {
        let is_set = |key| entry.get(key) == Some(&Json::Bool(true));
        match (entry.text_at(&["status"]), is_set("requiresPruning")) {
            _ if is_set("hook") => Self::OptedOut,
            (Some("Unknown"), true) => Self::Unknown,
            (_, true) => Self::AwaitsPruning,
            (Some(_), false) => Self::Declared,
            (None, false) if has_compared => Self::OptedOut,
            (None, false) => Self::Unknown,
        }
    }
}

impl Inventory {
    /// From Argo CD's `status.resources` or Flux's `status.inventory.entries`. `is_unknown` says that they have not
    /// been compared with git.
    pub fn read(entries: &[Json<'_>], is_unknown: bool) -> Self {
        let has_compared = entries.iter().any(|entry| entry.get("status").is_some());
        let listed = entries.iter().filter_map(|entry| read_entry(entry, has_compared));
        Self::sorted(
            listed
                .map(|(text, listing)| (text, if is_unknown { Listing::Unknown } else { listing }))
                .collect(),
        )
    }

    pub fn of_namespace(name: &str) -> Self {
        Self::sorted(vec![([name, "", "Namespace", "", "v1"].join("/").into(), Listing::Declared)])
    }

    fn sorted(mut listed: Vec<(Box<str>, Listing)>) -> Self {
        listed.sort_unstable();
        Self(listed.into())
    }

    /// With those of the `other`'s objects that it declares or this one lacks.
    pub fn with(&self, other: Option<&Self>) -> Self {
        let Some(other) = other else { return self.clone() };
        let kept = self.0.iter().filter(|(text, _)| other.find(object_of(text)) != Some(Listing::Declared));
        let more = other
            .0
            .iter()
            .filter(|(text, listing)| *listing == Listing::Declared || self.find(object_of(text)).is_none());
        Self::sorted(kept.chain(more).cloned().collect())
    }

    pub fn find(&self, id: ObjectRef<'_>) -> Option<Listing> {
        let parts = [id.name, "/", id.namespace, "/", id.kind, "/", id.group, "/"];
        let key = || parts.iter().flat_map(|part| part.bytes());
        let (text, listing) = self.0.get(self.0.partition_point(|(text, _)| text.bytes().lt(key())))?;
        parts.iter().try_fold(&**text, |rest, part| rest.strip_prefix(part)).map(|_| *listing)
    }

    pub fn entries(&self) -> impl Iterator<Item = (ObjectRef<'_>, Listing)> {
        self.0.iter().map(|(text, listing)| (object_of(text), *listing))
    }

    pub fn has_unknown(&self) -> bool {
        self.0.iter().any(|(_, listing)| *listing == Listing::Unknown)
    }
}

fn object_of(text: &str) -> ObjectRef<'_> {
    let mut parts = text.split('/');
    let [name, namespace, kind, group, version] = [(); 5].map(|()| parts.next().unwrap_or_default());
    ObjectRef { group, version, kind, namespace, name }
}

fn read_entry(entry: &Json<'_>, has_compared: bool) -> Option<(Box<str>, Listing)> {
    let text = |key| entry.text_at(&[key]).unwrap_or_default();
    let Some(id) = entry.text_at(&["id"]) else {
        let object = ["name", "namespace", "kind", "group", "version"].map(text).join("/");
        return Some((object.into(), Listing::of_argo_cd(entry, has_compared)));
    };
    // `namespace_name_group_Kind`, with each colon in the name of an RBAC object as `__`.
    let (namespace, rest) = id.split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    Some(([&name.replace("__", ":"), namespace, kind, group, text("v")].join("/").into(), Listing::Declared))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_appliers_entries_are_found_again() {
        let entries = r#"[
            {"id": "shop_web_apps_Deployment", "v": "v1"}, {"id": "shop_web-2__Service", "v": "v1"},
            {"id": "_system__a_b_rbac.authorization.k8s.io_ClusterRole", "v": "v1"},
            {"kind": "ConfigMap", "namespace": "shop", "name": "web", "version": "v1", "requiresPruning": true},
            {"group": "batch", "kind": "Job", "namespace": "shop", "name": "web", "hook": true}]"#;
        let inventory = Inventory::read(Json::parse(entries).unwrap().entries(), false);
        let find = |group, kind, namespace, name| {
            inventory.find(ObjectRef { group, version: "v9", kind, namespace, name })
        };
        assert_eq!(find("apps", "Deployment", "shop", "web"), Some(Listing::Declared));
        assert_eq!(find("", "Service", "shop", "web-2"), Some(Listing::Declared));
        assert_eq!(
            find("rbac.authorization.k8s.io", "ClusterRole", "", "system:a_b"),
            Some(Listing::Declared)
        );
        assert_eq!(find("", "ConfigMap", "shop", "web"), Some(Listing::AwaitsPruning));
        assert_eq!(find("batch", "Job", "shop", "web"), Some(Listing::OptedOut));
        assert_eq!(
            (find("", "Service", "shop", "web"), find("app", "Deployment", "shop", "web")),
            (None, None)
        );
        assert_eq!(inventory.entries().filter(|(_, listing)| listing.may_be_declared()).count(), 3);
    }
}
