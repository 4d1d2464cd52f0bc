//! The objects that an owner lists, held as sorted text: a cluster may have a hundred thousand.

use crate::json::Json;
use crate::kubernetes::ObjectRef;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    Declared,
    Hook,
    /// Git has dropped it, and Argo CD is not allowed to prune.
    AwaitsPruning,
}

/// Each as `name/namespace/kind/group/version`. None of those can hold a slash.
#[derive(Debug, Default, PartialEq)]
pub struct Inventory(Box<[(Box<str>, Listing)]>);

impl Inventory {
    /// From Argo CD's `status.resources` or Flux's `status.inventory.entries`.
    pub fn read(entries: &[Json<'_>]) -> Self {
        let mut listed: Vec<_> = entries.iter().filter_map(read_entry).collect();
        listed.sort_unstable();
        Self(listed.into())
    }

    pub fn find(&self, id: ObjectRef<'_>) -> Option<Listing> {
        let parts = [id.name, "/", id.namespace, "/", id.kind, "/", id.group, "/"];
        let key = || parts.iter().flat_map(|part| part.bytes());
        let (text, listing) = self.0.get(self.0.partition_point(|(text, _)| text.bytes().lt(key())))?;
        parts.iter().try_fold(&**text, |rest, part| rest.strip_prefix(part)).map(|_| *listing)
    }

    pub fn declared(&self) -> impl Iterator<Item = ObjectRef<'_>> {
        self.0.iter().filter(|(_, listing)| *listing == Listing::Declared).map(|(text, _)| {
            let mut parts = text.split('/');
            let [name, namespace, kind, group, version] = [(); 5].map(|()| parts.next().unwrap_or_default());
            ObjectRef { group, version, kind, namespace, name }
        })
    }
}

fn read_entry(entry: &Json<'_>) -> Option<(Box<str>, Listing)> {
    let text = |key| entry.text_at(&[key]).unwrap_or_default();
    let Some(id) = entry.text_at(&["id"]) else {
        let is_set = |key| entry.get(key) == Some(&Json::Bool(true));
        let listing = match (is_set("hook"), is_set("requiresPruning")) {
            (true, _) => Listing::Hook,
            (_, true) => Listing::AwaitsPruning,
            _ => Listing::Declared,
        };
        return Some((["name", "namespace", "kind", "group", "version"].map(text).join("/").into(), listing));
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
        let inventory = Inventory::read(Json::parse(entries).unwrap().entries());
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
        assert_eq!(find("batch", "Job", "shop", "web"), Some(Listing::Hook));
        assert_eq!(
            (find("", "Service", "shop", "web"), find("app", "Deployment", "shop", "web")),
            (None, None)
        );
        assert_eq!(inventory.declared().count(), 3);
    }
}
