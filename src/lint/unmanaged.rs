//! Finds the entries of `unmanaged.ignore` that match nothing.

use std::collections::BTreeSet;

use crate::config::IgnoreEntry;
use crate::declared::unmanaged::is_left_out;
use crate::declared::{Snapshot, release};
use crate::ignore::Advice;
use crate::kubernetes::{ObjectRef, builtin_kinds};
use crate::text::{Pattern, near_miss, some_of};

/// What a search of the cluster has shown.
pub struct Searched<'s> {
    /// The positions of the entries that have matched an object.
    pub used_entries: &'s BTreeSet<usize>,
    /// The objects that no entry has matched.
    pub others: Vec<ObjectRef<'s>>,
    /// The groups and kinds that could not be listed.
    pub unread: &'s BTreeSet<(String, String)>,
}

/// Group, kind, and whether it is namespaced.
type Kind<'s> = (&'s str, &'s str, bool);

/// The entries that could match no object at all.
pub fn check_kinds(snapshot: &Snapshot) -> Vec<Advice> {
    let (kinds, settings) = (known_kinds(snapshot), &snapshot.config.unmanaged);
    let check = |(position, entry): (usize, &IgnoreEntry)| {
        let (why, mend) = match settings.enabled {
            true => fault(entry, &kinds, snapshot.catalog.is_some())?,
            false => ("`unmanaged.enabled` is false".into(), "remove it".into()),
        };
        Some(finding(position, entry, &why, mend))
    };
    settings.ignore.iter().enumerate().filter_map(check).collect()
}

/// The other entries, if they match none of the objects that there are.
pub fn check_objects(snapshot: &Snapshot, searched: &Searched<'_>) -> Vec<Advice> {
    let (kinds, settings) = (known_kinds(snapshot), &snapshot.config.unmanaged);
    let is_idle = |(position, entry): &(usize, &IgnoreEntry)| {
        settings.enabled && !searched.used_entries.contains(position) && fault(entry, &kinds, true).is_none()
    };
    let check = |(position, entry): (usize, &IgnoreEntry)| {
        let unread = searched.unread.iter().filter(|(group, kind)| entry.matches_kind(group, kind));
        match some_of(unread.map(|(_, kind)| kind)) {
            kinds if kinds.is_empty() => {
                finding(position, entry, "no unmanaged object fits it", mend_names(entry, &searched.others))
            }
            kinds => Advice::note(
                &entry.place,
                format!("unmanaged.ignore[{position}] matches nothing that can be listed"),
                format!("to check it, grant `list` on {kinds}"),
            ),
        }
    };
    settings.ignore.iter().enumerate().filter(is_idle).map(check).collect()
}

fn finding(position: usize, entry: &IgnoreEntry, why: &str, mend: String) -> Advice {
    Advice::warning(&entry.place, format!("unmanaged.ignore[{position}] matches nothing: {why}"), mend)
}

fn known_kinds(snapshot: &Snapshot) -> Vec<Kind<'_>> {
    let served = snapshot.catalog.iter().flat_map(|catalog| catalog.resources.values());
    let served =
        served.map(|resource| (resource.group.as_str(), resource.kind.as_str(), resource.namespaced));
    let built_in = Vec::<Kind<'static>>::from_iter(builtin_kinds());
    [served.collect(), built_in, vec![(release::GROUP, release::KIND, true)]].concat()
}

/// What is wrong with the entry's kind, and how to mend it. `knows_all` says that the cluster has no other `kinds`.
fn fault(entry: &IgnoreEntry, kinds: &[Kind<'_>], knows_all: bool) -> Option<(String, String)> {
    let matching: Vec<_> = kinds.iter().filter(|(group, kind, _)| entry.matches_kind(group, kind)).collect();
    if matching.is_empty() {
        let written = entry.kind.to_string();
        let meant = near_miss(&written, kinds.iter().map(|(_, kind, _)| *kind));
        let meant = kinds.iter().find(|(_, kind, _)| Some(*kind) == meant);
        // Without a cluster, a group of its own may be that of any operator.
        let may_be_custom = meant.is_none() || entry.group.to_string().contains('.');
        let mend = meant.map_or("correct it, or remove the entry".into(), |(group, kind, _)| {
            format!("use kind: {kind}, with group: \"{group}\" or none")
        });
        let why = format!("there is no kind `{written}` in group `{}`", entry.group);
        return (knows_all || !may_be_custom).then_some((why, mend));
    }
    let is_whole = knows_all || entry.kind.exact().is_some();
    let is_in_none = |(_, kind, is_namespaced): &&Kind<'_>| !is_namespaced && *kind != "Namespace";
    if is_whole && matching.iter().all(|(group, kind, _)| is_left_out(group, kind)) {
        return Some((format!("no {} is ever unmanaged", entry.kind), "remove it".into()));
    }
    (is_whole && !entry.namespace.matches("") && matching.iter().all(is_in_none))
        .then(|| (format!("a {} has no namespace", entry.kind), "remove `namespace`".into()))
}

fn mend_names(entry: &IgnoreEntry, others: &[ObjectRef<'_>]) -> String {
    let of_kind = || others.iter().filter(|object| entry.matches_kind(object.group, object.kind));
    let meant = |written: &Pattern, names: Vec<_>| near_miss(&written.to_string(), names);
    let name = meant(
        &entry.name,
        of_kind().filter(|id| entry.namespace.matches(id.home())).map(|id| id.name).collect(),
    );
    let namespace = meant(
        &entry.namespace,
        of_kind().filter(|id| entry.name.matches(id.name)).map(ObjectRef::home).collect(),
    );
    match (name, namespace) {
        (Some(name), _) => format!("use name: {name}"),
        (None, Some(namespace)) => format!("use namespace: {namespace}"),
        (None, None) => "correct it, or remove it if its objects are gone or declared by now".into(),
    }
}
