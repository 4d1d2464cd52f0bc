//! Where a person changes what an owner applies: the repository, the path in it, and the revision last applied.

use std::iter::successors;

use super::paths::{first, text, values};
use super::{Owner, Owners};
use crate::config::OwnerKind;
use crate::declared::Location;
use crate::json::Json;
use crate::text::{shorten, without_credentials};

const HELM_CHART: &str = "HelmChart";
const MAX_TEXT: usize = 256;
const MAX_LOCATIONS: usize = 4;
/// The longest real chain is an ExternalArtifact, its generator, a HelmChart and its repository.
pub const MAX_SOURCES: usize = 4;

#[derive(Debug, Clone, Default)]
pub struct Origin {
    locations: Vec<Location>,
    /// The key of the source that it refers to.
    source: Option<String>,
    /// The key of the source whose revision it is to apply.
    tracked: Option<String>,
    /// Of an ArtifactGenerator.
    copies: Vec<CopiedFolder>,
}

/// What an ArtifactGenerator copies into one of its ExternalArtifacts.
#[derive(Debug, Clone)]
struct CopiedFolder {
    artifact: String,
    /// The key of the source that it comes from.
    source: String,
    path: String,
}

impl Origin {
    pub fn read(owner_kind: &OwnerKind, owner: &Json<'_>, namespace: &str) -> Self {
        let (reference, mut locations) = (first(owner, &owner_kind.source_ref), locations(owner_kind, owner));
        let refers_to = |kind| reference.is_some_and(|reference| reference.text_at(&["kind"]) == Some(kind));
        // Such an artifact's own revision is a digest, which no repository has.
        if let Some(own) = locations.first_mut().filter(|_| owner_kind.origin_revision.is_some())
            && refers_to("ExternalArtifact")
        {
            own.revision = text(owner, &owner_kind.origin_revision).as_deref().map(kept);
        }
        let source = reference.and_then(|reference| source_key(owner_kind, reference, namespace));
        // A HelmRelease goes by chart versions, which only a HelmChart has for its revision.
        let tracked =
            match text(owner, &owner_kind.helm_chart).as_ref().and_then(|chart| chart.split_once('/')) {
                Some((namespace, name)) => key_of_source(owner_kind, HELM_CHART, name, namespace),
                None => source.clone().filter(|_| owner_kind.helm_chart.is_none() || refers_to(HELM_CHART)),
            };
        Self { locations, source, tracked, copies: copies(owner_kind, owner, namespace) }
    }
}

impl Owner {
    /// The source that it refers to, then the one that that refers to, and so on.
    pub(super) fn sources<'o>(&self, owners: &'o Owners) -> impl Iterator<Item = &'o Owner> + use<'o> {
        let next = move |owner: &Self| owners.get(owner.origin.source.as_ref()?);
        successors(next(self), move |source| next(source)).take(MAX_SOURCES)
    }

    pub(super) fn is_source_unread(&self, owners: &Owners) -> bool {
        self.origin.source.iter().chain(&self.origin.tracked).any(|key| owners.may_lack_key(key))
    }

    /// Whether it has ever applied anything.
    pub fn has_revision(&self) -> bool {
        self.origin.locations.iter().any(|location| location.revision.is_some())
    }

    pub(super) fn tracked_source<'o>(&self, owners: &'o Owners) -> Option<&'o Owner> {
        owners.get(self.origin.tracked.as_ref()?)
    }

    pub(super) fn locations(&self, owners: &Owners) -> Vec<Location> {
        let (mut locations, mut artifact) = (self.origin.locations.clone(), self);
        for source in self.sources(owners) {
            let mut copies =
                source.origin.copies.iter().filter(|copy| copy.artifact == artifact.name).peekable();
            if copies.peek().is_some() {
                let revision = locations.first().and_then(|own| own.revision.as_ref());
                return copied_locations(&Vec::from_iter(copies), revision, owners);
            }
            if let Some(Location { repository, path, .. }) = source.origin.locations.first().cloned() {
                locations.resize_with(1, Location::default);
                locations[0].repository = repository;
                locations[0].path = locations[0].path.take().or(path);
            }
            artifact = source;
        }
        locations
    }
}

fn copied_locations(copies: &[&CopiedFolder], revision: Option<&String>, owners: &Owners) -> Vec<Location> {
    // Of several sources, nothing here tells which one the revision is of.
    let has_one_source = copies.windows(2).all(|pair| pair[0].source == pair[1].source);
    let location = |copy: &&CopiedFolder| {
        let source = owners.get(&copy.source);
        let mut sources =
            source.into_iter().flat_map(|source| [source].into_iter().chain(source.sources(owners)));
        Location {
            repository: sources.find_map(|source| source.origin.locations.first()?.repository.clone()),
            path: Some(copy.path.clone()).filter(|path| !path.is_empty()),
            revision: revision.filter(|_| has_one_source).cloned(),
        }
    };
    copies.iter().take(MAX_LOCATIONS).map(location).collect()
}

fn copies(owner_kind: &OwnerKind, generator: &Json<'_>, namespace: &str) -> Vec<CopiedFolder> {
    // `@alias/apps/web/**`
    let read = |artifact: &Json<'_>, copy: &Json<'_>| {
        let (alias, pattern) = copy.text_at(&["from"])?.strip_prefix('@')?.split_once('/')?;
        let mut sources = generator.list_at(&["spec", "sources"]).iter();
        let source = sources.find(|source| source.text_at(&["alias"]) == Some(alias))?;
        Some(CopiedFolder {
            artifact: artifact.text_at(&["name"])?.into(),
            source: source_key(owner_kind, source, namespace)?,
            path: kept(pattern.trim_end_matches(['*', '/'])),
        })
    };
    let artifacts = generator.list_at(&["spec", "artifacts"]).iter();
    let copies = artifacts.flat_map(|artifact| {
        artifact.list_at(&["copy"]).iter().take(MAX_LOCATIONS).filter_map(|copy| read(artifact, copy))
    });
    copies.collect()
}

fn source_key(owner_kind: &OwnerKind, reference: &Json<'_>, namespace: &str) -> Option<String> {
    let namespace = reference.text_at(&["namespace"]).unwrap_or(namespace);
    key_of_source(owner_kind, reference.text_at(&["kind"])?, reference.text_at(&["name"])?, namespace)
}

fn key_of_source(owner_kind: &OwnerKind, kind: &str, name: &str, namespace: &str) -> Option<String> {
    let (group, _) =
        owner_kind.source_kinds.iter().find(|(_, kinds)| kinds.iter().any(|known| known == kind))?;
    Some(Owners::key(group, kind, name, namespace))
}

fn locations(owner_kind: &OwnerKind, owner: &Json<'_>) -> Vec<Location> {
    let [repositories, paths, revisions] = [&owner_kind.repository, &owner_kind.path, &owner_kind.revision]
        .map(|paths| {
            let found = paths
                .iter()
                .map(|path| values(owner, path))
                .find(|values| values.iter().any(Option::is_some));
            found.unwrap_or_default()
        });
    let location = |position: usize| {
        let [repository, path, revision] =
            [&repositories, &paths, &revisions].map(|values| values.get(position).copied()??.text());
        Location {
            repository: repository.map(|url| kept(&without_credentials(url))),
            path: path.map(kept),
            revision: revision.map(kept),
        }
    };
    (0..repositories.len().max(paths.len()).max(revisions.len()).min(MAX_LOCATIONS)).map(location).collect()
}

fn kept(text: &str) -> String {
    shorten(text.into(), MAX_TEXT)
}
