//! Finds out which of the owners' destinations are this cluster. It can be registered under any name or URL,
//! and only Argo CD's Secrets say which. So we look whether the owners' objects are here.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};

use super::Api;
use crate::config::Applier;
use crate::declared::Owners;
use crate::declared::baseline::Baseline;
use crate::json::Object;
use crate::kubernetes::{Catalog, LiveObject, ObjectName, ObjectRef};

/// How many owners of a destination to try, and how many objects of each.
const SAMPLES: usize = 3;
const DESTINATIONS_AT_ONCE: usize = 8;

/// One that goes by another name than the usual one of the local cluster.
#[derive(PartialEq)]
pub struct Destination {
    pub name: String,
    /// Some objects of each of some owners.
    samples: Vec<Vec<ObjectName>>,
}

impl Destination {
    /// With a `namespace`, only objects in it are tried: a user may be able to read no others.
    pub fn all(owners: &Owners, appliers: &[Applier], namespace: Option<&str>) -> Vec<Self> {
        // We may not read Secrets, and Argo CD puts no mark on a CRD.
        let can_tell = |object: &ObjectRef<'_>| {
            !matches!(object.kind, "Secret" | "CustomResourceDefinition")
                && namespace.is_none_or(|namespace| object.namespace == namespace)
        };
        let mut samples = BTreeMap::<&String, Vec<_>>::new();
        let kinds = appliers.iter().flat_map(|applier| &applier.owner);
        for owner in kinds.flat_map(|kind| owners.of_kind(kind)).filter(|owner| owner.has_revision()) {
            let taken = owner.destination.as_ref().map(|name| samples.entry(name).or_default());
            if let Some(taken) = taken.filter(|taken| taken.len() < SAMPLES) {
                let declared = owner.entries().filter(|(_, listing)| listing.may_be_declared());
                let objects = declared.map(|(object, _)| object).filter(can_tell).take(SAMPLES);
                let objects: Vec<_> =
                    objects.map(|object| object.to_name(!object.namespace.is_empty())).collect();
                taken.extend(Some(objects).filter(|objects| !objects.is_empty()));
            }
        }
        samples.into_iter().map(|(name, samples)| Self { name: name.clone(), samples }).collect()
    }
}

impl Api {
    /// Whether each of the `destinations` is this cluster, by name. One for which nothing could be read is left out.
    pub async fn locate(
        &self,
        destinations: Vec<&Destination>,
        owners: &Owners,
        appliers: &[Applier],
        catalog: &Catalog,
    ) -> Vec<(String, bool)> {
        let probe = Probe { api: self, owners, appliers, catalog };
        let probes: Vec<_> = destinations.into_iter().map(|destination| probe.locate(destination)).collect();
        let found: Vec<_> = stream::iter(probes).buffer_unordered(DESTINATIONS_AT_ONCE).collect().await;
        found.into_iter().flatten().collect()
    }
}

#[derive(Clone, Copy)]
struct Probe<'p> {
    api: &'p Api,
    owners: &'p Owners,
    appliers: &'p [Applier],
    catalog: &'p Catalog,
}

impl Probe<'_> {
    /// One owner among several may have moved to another cluster and left its objects here.
    async fn locate(self, destination: &Destination) -> Option<(String, bool)> {
        let mut answers = Vec::new();
        for objects in &destination.samples {
            answers.extend(self.has_any(objects, &destination.name).await);
        }
        let owners_here = answers.iter().filter(|is_here| **is_here).count();
        (!answers.is_empty()).then(|| (destination.name.clone(), 2 * owners_here >= answers.len()))
    }

    /// `None` if none of the objects can be read.
    async fn has_any(self, objects: &[ObjectName], destination: &str) -> Option<bool> {
        let mut answer = None;
        for object in objects {
            let text = match Api::path_of(object, self.catalog) {
                Some(path) => self.api.find_text(&path).await,
                None => Ok(None),
            };
            match text {
                Ok(Some(text)) if self.was_applied_to(&text, destination) => return Some(true),
                Ok(_) => answer = Some(false),
                Err(_) => {}
            }
        }
        answer
    }

    fn was_applied_to(self, text: &str, destination: &str) -> bool {
        let Ok(object) = Object::parse(text) else { return false };
        let live = LiveObject::new(&object);
        let baseline = Baseline::applied(ObjectRef::of(&object), &live, None, self.appliers, self.owners);
        let owner = baseline.as_ref().and_then(|baseline| baseline.applied_by()?.owner);
        owner.is_some_and(|owner| owner.destination.as_deref() == Some(destination))
    }
}
