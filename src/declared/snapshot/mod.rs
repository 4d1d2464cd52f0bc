use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Basis, Declaration, Declared, Role, Source};
use crate::config::Config;
use crate::kubernetes::{Autoscaling, Catalog, ObjectRef, Resource, Target, builtin_kinds, guess_plural};

#[derive(Debug)]
pub struct Snapshot {
    pub config: Arc<Config>,
    pub sources: Vec<Arc<Source>>,
    /// Sorted by kind, then group.
    pub kinds: Vec<Kind>,
    /// What the cluster has said, if there is one.
    pub catalog: Option<Arc<Catalog>>,
}

#[derive(Debug)]
pub struct Kind {
    pub group: String,
    pub name: String,
    pub plural: String,
    /// From the cluster, or else a declared CRD, or else the built-in table.
    pub resource: Option<Arc<Resource>>,
    /// Sorted by name, then namespace, then source and place. Shared until one of them changes.
    pub entries: Arc<Vec<Entry>>,
}

/// One declaration of an object. There may be several.
#[derive(Debug, Clone)]
pub struct Entry {
    /// A position in [`Snapshot::sources`], so that a source's new revision changes no entry.
    pub source: usize,
    pub object: Arc<Declared>,
}

/// By kind and group.
type Entries = BTreeMap<(String, String), Arc<Vec<Entry>>>;

impl Snapshot {
    pub fn new(config: Arc<Config>, sources: Vec<Arc<Source>>, catalog: Option<Arc<Catalog>>) -> Self {
        let mut entries = Entries::new();
        replace_shares(&mut entries, &sources, &vec![true; sources.len()]);
        Self::assemble(config, sources, catalog, entries)
    }

    /// The same, with these sources in place of those that have their names.
    pub fn with_sources(&self, newer: &[Arc<Source>]) -> Self {
        let newer: HashMap<_, _> = newer.iter().map(|source| (source.name(), source)).collect();
        let sources: Vec<_> = self
            .sources
            .iter()
            .map(|source| Arc::clone(newer.get(source.name()).unwrap_or(&source)))
            .collect();
        let has_changed: Vec<_> =
            self.sources.iter().zip(&sources).map(|(old, new)| !old.shares_contents_with(new)).collect();
        let mut entries = self.shared_entries();
        if has_changed.contains(&true) {
            replace_shares(&mut entries, &sources, &has_changed);
        }
        Self::assemble(self.config.clone(), sources, self.catalog.clone(), entries)
    }

    /// The same, with what a cluster has just said.
    pub fn with_catalog(&self, catalog: Catalog) -> Self {
        Self::assemble(
            self.config.clone(),
            self.sources.clone(),
            Some(Arc::new(catalog)),
            self.shared_entries(),
        )
    }

    fn shared_entries(&self) -> Entries {
        self.kinds
            .iter()
            .map(|kind| ((kind.name.clone(), kind.group.clone()), kind.entries.clone()))
            .collect()
    }

    fn assemble(
        config: Arc<Config>,
        sources: Vec<Arc<Source>>,
        catalog: Option<Arc<Catalog>>,
        entries: Entries,
    ) -> Self {
        let crds = entries.get(&("CustomResourceDefinition".into(), "apiextensions.k8s.io".into())).cloned();
        let in_git = |group: &str, name: &str| {
            crds.as_deref()?.iter().find_map(|entry| match entry.object.role.as_deref()? {
                Role::Defines(resource) if resource.group == group && resource.kind == name => {
                    Some(resource.clone())
                }
                _ => None,
            })
        };
        let kinds = entries.into_iter().map(|((name, group), entries)| {
            let served = catalog.as_ref().and_then(|catalog| catalog.get(&group, &name));
            // Discovery alone gives no schema, which the CRD in git does.
            let has_schema = catalog.as_ref().is_some_and(|catalog| {
                !catalog.unread_definitions.contains_key(&(group.clone(), name.clone()))
            });
            let resource = (served.filter(|_| has_schema).cloned())
                .or_else(|| in_git(&group, &name))
                .or_else(|| served.cloned())
                .or_else(|| Resource::builtin(&group, &name).map(Arc::new));
            let plural =
                resource.as_ref().map_or_else(|| guess_plural(&name), |resource| resource.plural.clone());
            Kind { group, name, plural, resource, entries }
        });
        Self { config, kinds: kinds.collect(), sources, catalog }
    }

    pub fn kind(&self, group: &str, name: &str) -> Option<&Kind> {
        let found =
            self.kinds.binary_search_by(|kind| (kind.name.as_str(), kind.group.as_str()).cmp(&(name, group)));
        self.kinds.get(found.ok()?)
    }

    /// Whether objects of this kind may be guarded. All of a large cluster's schemas would take much memory.
    pub fn needs_schema(&self, group: &str, kind: &str) -> bool {
        !self.config.appliers.is_empty() || self.kind(group, kind).is_some()
    }

    pub fn lists(&self, id: ObjectRef<'_>) -> bool {
        self.kind(id.group, id.kind).is_some_and(|kind| !kind.find(id.namespace, id.name).is_empty())
    }

    /// Whether a source has an object of this kind and name that it does not compare, such as a hook.
    pub fn skips(&self, id: ObjectRef<'_>) -> bool {
        let contents = self.sources.iter().filter_map(|source| source.contents.as_deref());
        let mut titles = contents.flat_map(|contents| &contents.skipped).map(|skipped| &skipped.what);
        titles.any(|title| title.split_once(' ') == Some((id.kind, id.name)))
    }

    /// How a kind is served, whether or not a source declares any of it.
    pub fn resource(&self, group: &str, kind: &str) -> Option<&Resource> {
        let listed = || self.kind(group, kind)?.resource.as_deref();
        listed().or_else(|| Some(self.catalog.as_ref()?.get(group, kind)?))
    }

    /// With no cluster to ask: a built-in kind, or one that a rule names, or else the resource's own name.
    pub fn kind_of_resource<'s>(&'s self, group: &str, plural: &'s str) -> &'s str {
        let listed = self.kinds.iter().filter(|kind| kind.group == group && kind.plural == plural);
        let served = self.catalog.iter().flat_map(|catalog| catalog.resources.values());
        let served = served.filter(|resource| resource.group == group && resource.plural == plural);
        let built_in = builtin_kinds().filter(|known| known.0 == group).map(|(_, kind, _)| -> &str { kind });
        let ruled = self.config.rules.rules.iter().filter_map(|rule| rule.selector.kind.exact());
        let guessed = built_in
            .chain(ruled)
            .filter(|kind| plural.len().abs_diff(kind.len()) <= 2 && guess_plural(kind) == plural);
        let known =
            listed.map(|kind| kind.name.as_str()).chain(served.map(|resource| resource.kind.as_str()));
        known.chain(guessed).next().unwrap_or(plural)
    }

    /// What the sources declare of one object.
    pub fn declarations_of(&self, id: ObjectRef<'_>) -> Vec<Declaration<'_>> {
        let kind = self.kind(id.group, id.kind);
        kind.map(|kind| self.declarations(kind, kind.find(id.namespace, id.name))).unwrap_or_default()
    }

    pub fn declaration<'s>(&'s self, kind: &'s Kind, entry: &'s Entry) -> Declaration<'s> {
        let object = &*entry.object;
        Declaration {
            object: ObjectRef {
                group: &kind.group,
                version: &object.version,
                kind: &kind.name,
                namespace: &object.namespace,
                name: &object.name,
            },
            is_namespaced: kind.namespace_of(object).is_some(),
            resource: kind.resource.as_deref(),
            basis: Basis::Listed(&self.sources[entry.source], object),
        }
    }

    pub fn declarations<'s>(&'s self, kind: &'s Kind, entries: &'s [Entry]) -> Vec<Declaration<'s>> {
        entries.iter().map(|entry| self.declaration(kind, entry)).collect()
    }

    /// Names an object that is declared more than once, and the places.
    pub fn describe_duplicate(&self, kind: &Kind, entries: &[Entry]) -> String {
        let declarations = self.declarations(kind, entries);
        let places: Vec<_> = declarations
            .iter()
            .take(10)
            .map(|declaration| format!("({})", declaration.provenance()))
            .collect();
        let name = declarations.first().map(Declaration::name).unwrap_or_default();
        format!("{name} is declared more than once: {}", places.join(" and "))
    }

    /// Every declaration, with its kind.
    pub fn entries(&self) -> impl Iterator<Item = (&Kind, &Entry)> {
        self.kinds.iter().flat_map(|kind| kind.entries.iter().map(move |entry| (kind, entry)))
    }

    /// Every object, as its kind and its declarations.
    pub fn objects(&self) -> impl Iterator<Item = (&Kind, &[Entry])> {
        self.kinds.iter().flat_map(|kind| kind.objects().map(move |entries| (kind, entries)))
    }

    pub fn duplicates(&self) -> impl Iterator<Item = (&Kind, &[Entry])> {
        self.objects().filter(|(_, entries)| entries.len() > 1)
    }

    /// What declared autoscalers scale.
    pub fn scale_targets(&self) -> impl Iterator<Item = &(Target, Autoscaling)> {
        self.entries().filter_map(|(_, entry)| match entry.object.role.as_deref()? {
            Role::Autoscales(target) => Some(target),
            Role::Defines(_) => None,
        })
    }
}

impl Kind {
    /// The declarations of one object. An empty `namespace` shows that the kind is cluster-scoped.
    pub fn find(&self, namespace: &str, name: &str) -> &[Entry] {
        let any_namespace = namespace.is_empty() || self.is_cluster_scoped();
        let order = |entry: &Entry| {
            let (own_name, own_namespace) = entry.key();
            own_name.cmp(name).then_with(|| {
                if any_namespace { std::cmp::Ordering::Equal } else { own_namespace.cmp(namespace) }
            })
        };
        let rest = &self.entries[self.entries.partition_point(|entry| order(entry).is_lt())..];
        &rest[..rest.iter().take_while(|entry| order(entry).is_eq()).count()]
    }

    pub fn objects(&self) -> impl Iterator<Item = &[Entry]> {
        self.entries.chunk_by(|one, other| {
            one.object.name == other.object.name && (self.is_cluster_scoped() || one.key() == other.key())
        })
    }

    pub fn is_cluster_scoped(&self) -> bool {
        self.resource.as_ref().is_some_and(|resource| !resource.namespaced)
    }

    /// The object's namespace, if it is known to have one.
    pub fn namespace_of<'d>(&self, object: &'d Declared) -> Option<&'d str> {
        self.resource
            .as_ref()
            .map_or(object.names_namespace, |resource| resource.namespaced)
            .then_some(&object.namespace)
    }
}

impl Entry {
    fn key(&self) -> (&str, &str) {
        (&self.object.name, &self.object.namespace)
    }
}

/// Puts the objects of the sources that have changed in place of what they declared before.
fn replace_shares(entries: &mut Entries, sources: &[Arc<Source>], has_changed: &[bool]) {
    let mut arriving: BTreeMap<(&str, &str), Vec<Entry>> = BTreeMap::new();
    for (position, source) in sources.iter().enumerate().filter(|(position, _)| has_changed[*position]) {
        for object in source.contents.iter().flat_map(|contents| &contents.objects) {
            let entry = Entry { source: position, object: object.clone() };
            arriving.entry((&object.kind, &object.group)).or_default().push(entry);
        }
    }
    for (kind, group) in arriving.keys() {
        entries.entry(((*kind).into(), (*group).into())).or_default();
    }
    entries.retain(|(kind, group), held| {
        let new =
            arriving.iter_mut().find(|(key, _)| **key == (kind, group)).map(|(_, new)| std::mem::take(new));
        if new.is_some() || held.iter().any(|entry| has_changed[entry.source]) {
            let staying = held.iter().filter(|entry| !has_changed[entry.source]).cloned();
            *held = Arc::new(merged(staying.collect(), new.unwrap_or_default()));
        }
        !held.is_empty()
    });
}

/// `sorted` with `new` put in. Comparing names is the costly part, so each place is found by halving.
fn merged(sorted: Vec<Entry>, mut new: Vec<Entry>) -> Vec<Entry> {
    let order = |one: &Entry, other: &Entry| (one.key(), one.source).cmp(&(other.key(), other.source));
    new.sort_by(order);
    let (mut all, mut rest) = (Vec::with_capacity(sorted.len() + new.len()), sorted.into_iter());
    for entry in new {
        let before = rest.as_slice().partition_point(|other| order(other, &entry).is_lt());
        all.extend(rest.by_ref().take(before).chain([entry]));
    }
    all.extend(rest);
    all
}

#[cfg(test)]
mod tests;
