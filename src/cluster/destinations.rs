//! Finds out which of the owners' destinations are this cluster. It can be registered under any name or URL,
//! and only Argo CD's Secrets say which. So we look whether the owners' objects are here.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};

use super::Api;
use crate::config::Applier;
use crate::declared::baseline::Baseline;
use crate::declared::{Applied, Owners};
use crate::json::Object;
use crate::kubernetes::{Catalog, LiveObject, ObjectName, ObjectRef};

/// How many owners of a destination to try, and how many objects of each.
const SAMPLES: usize = 3;
const DESTINATIONS_AT_ONCE: usize = 8;

/// One that is not known to be this cluster.
#[derive(PartialEq)]
pub struct Destination {
    pub name: String,
    /// Some objects of each of some owners.
    samples: Vec<Vec<ObjectName>>,
}

impl Destination {
    pub fn unknown_in(owners: &Owners, appliers: &[Applier]) -> Vec<Self> {
        let mut samples = BTreeMap::<&String, Vec<_>>::new();
        for applier in appliers {
            for owner in applier.owner.iter().flat_map(|kind| owners.remote(kind)) {
                let Some(taken) = owner.destination.as_ref().map(|name| samples.entry(name).or_default())
                else {
                    continue;
                };
                let applied = Applied::by(applier, Some(owner), owners);
                if taken.len() < SAMPLES && !applied.provenance().revision.is_empty() {
                    // We may not read Secrets, and Argo CD puts no mark on a CRD.
                    let objects = applied.inventory().map(|listed| listed.name());
                    let objects = objects
                        .filter(|object| !matches!(&*object.kind, "Secret" | "CustomResourceDefinition"));
                    taken.extend(
                        Some(Vec::from_iter(objects.take(SAMPLES))).filter(|objects| !objects.is_empty()),
                    );
                }
            }
        }
        samples.into_iter().map(|(name, samples)| Self { name: name.clone(), samples }).collect()
    }
}

impl Api {
    /// The names of those `destinations` that are this cluster.
    pub async fn find_local(
        &self,
        destinations: Vec<&Destination>,
        owners: &Owners,
        appliers: &[Applier],
        catalog: &Catalog,
    ) -> Vec<String> {
        let probe = Probe { api: self, owners, appliers, catalog };
        let probes: Vec<_> =
            destinations.into_iter().map(|destination| probe.name_if_local(destination)).collect();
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
    async fn name_if_local(self, destination: &Destination) -> Option<String> {
        let mut owners_here = 0;
        for objects in &destination.samples {
            for object in objects {
                if self.read(object).await.is_some_and(|text| self.was_applied_to(&text, &destination.name)) {
                    owners_here += 1;
                    break;
                }
            }
        }
        (owners_here > 0 && 2 * owners_here >= destination.samples.len()).then(|| destination.name.clone())
    }

    async fn read(self, object: &ObjectName) -> Option<String> {
        self.api.text(&Api::path_of(object, self.catalog)?).await.ok()
    }

    fn was_applied_to(self, text: &str, destination: &str) -> bool {
        let Ok(object) = Object::parse(text) else { return false };
        let live = LiveObject::new(&object);
        let baseline = Baseline::applied(ObjectRef::of(&object), &live, None, self.appliers, self.owners);
        let owner = baseline.as_ref().and_then(|baseline| baseline.applied_by()?.owner);
        owner.is_some_and(|owner| owner.destination.as_deref() == Some(destination))
    }
}
