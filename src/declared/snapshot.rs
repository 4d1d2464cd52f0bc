use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::{Declared, Role, Source, Target};
use crate::config::Config;
use crate::kubernetes::{Catalog, Knowledge, Resource, guess_plural};
use crate::problem::Place;
use crate::text::one_line;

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
    /// Sorted by name, then namespace, then source and place.
    pub entries: Vec<Entry>,
}

/// One declaration of an object. There may be several.
#[derive(Debug, Clone)]
pub struct Entry {
    pub source: Arc<Source>,
    pub object: Arc<Declared>,
}

impl Snapshot {
    pub fn new(config: Arc<Config>, sources: Vec<Arc<Source>>, catalog: Option<Arc<Catalog>>) -> Self {
        let mut by_kind: BTreeMap<(&str, &str), Vec<Entry>> = BTreeMap::new();
        let mut defined = Vec::new();
        for source in &sources {
            for object in source.contents.iter().flat_map(|contents| &contents.objects) {
                let entry = Entry { source: source.clone(), object: object.clone() };
                by_kind.entry((&object.kind, &object.group)).or_default().push(entry);
                if let Some(Role::Defines(resource)) = object.role.as_deref() {
                    defined.push(resource);
                }
            }
        }
        let kinds = by_kind.into_iter().map(|((name, group), mut entries)| {
            entries.sort_by(|one, other| one.key().cmp(&other.key()));
            entries.shrink_to_fit();
            let in_git = || defined.iter().copied().find(|it| it.group == group && it.kind == name);
            let resource =
                catalog.as_ref().and_then(|catalog| catalog.get(group, name)).or_else(in_git).cloned();
            let resource = resource.or_else(|| Resource::builtin(group, name).map(Arc::new));
            let plural =
                resource.as_ref().map_or_else(|| guess_plural(name), |resource| resource.plural.clone());
            Kind { group: group.into(), name: name.into(), plural, resource, entries }
        });
        Self { config, kinds: kinds.collect(), sources, catalog }
    }

    pub fn kind(&self, group: &str, name: &str) -> Option<&Kind> {
        let found =
            self.kinds.binary_search_by(|kind| (kind.name.as_str(), kind.group.as_str()).cmp(&(name, group)));
        self.kinds.get(found.ok()?)
    }

    pub fn kind_of_resource(&self, group: &str, plural: &str) -> Option<&Kind> {
        self.kinds.iter().find(|kind| kind.group == group && kind.plural == plural)
    }

    /// The same, with what a cluster has just said.
    pub fn with_catalog(&self, catalog: Catalog) -> Self {
        Self::new(self.config.clone(), self.sources.clone(), Some(Arc::new(catalog)))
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
    pub fn scale_targets(&self) -> impl Iterator<Item = &Target> {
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

    pub fn knowledge(&self, version: &str) -> Knowledge<'_> {
        Knowledge::new(&self.group, version, &self.name, self.resource.as_deref())
    }

    /// Names an object that is declared more than once, and the places.
    pub fn describe_duplicate(&self, entries: &[Entry]) -> String {
        let places: Vec<_> =
            entries.iter().take(10).map(|entry| format!("({})", entry.cite(&entry.object.place()))).collect();
        let title = entries.first().map(|entry| self.title(&entry.object)).unwrap_or_default();
        format!("{title} is declared more than once: {}", places.join(" and "))
    }

    /// `Deployment shop/web`
    pub fn title(&self, object: &Declared) -> String {
        let namespace =
            self.namespace_of(object).map(|namespace| format!("{namespace}/")).unwrap_or_default();
        one_line(&format!("{} {namespace}{}", self.name, object.name)).into_owned()
    }
}

impl Entry {
    fn key(&self) -> (&str, &str) {
        (&self.object.name, &self.object.namespace)
    }

    /// When a commit brought this form of the object, unless the first load did.
    pub fn arrival(&self) -> Option<Instant> {
        self.source.contents.as_ref()?.arrivals.get(&self.object.fingerprint).copied()
    }

    /// `platform@3f2a91c, apps/web.yaml:16`
    pub fn cite(&self, place: &Place) -> String {
        format!("{}@{}, {place}", self.source.name(), self.source.short_revision())
    }
}
