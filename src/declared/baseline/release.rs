//! The baseline of an object in a Helm release: its manifest in the release's record.
//!
//! The records may cease to be readable, and a `diff` may run as a user who cannot read them. So the baseline from
//! the object's own managedFields is still kept up, beneath this one.

use super::{AppliedState, Baseline, Origin, World};
use crate::declared::Applied;
use crate::kubernetes::{LiveObject, ObjectRef, Resource};

/// One for each revision that has the object: after an upgrade that failed, it may be as either has it.
/// `own` is what the object itself shows of its applier. Empty if no record that we have read has the object.
pub fn baselines<'a>(
    world: World<'a>,
    id: ObjectRef<'a>,
    live: &'a LiveObject<'a>,
    resource: Option<&'a Resource>,
    own: Option<&Baseline<'a>>,
) -> Vec<Baseline<'a>> {
    let applied = match own {
        Some(own) => own.applied_by().filter(|applied| applied.release.is_some()).cloned(),
        None => Applied::by_manifest(id, live, &world.snapshot.config.appliers, world.owners),
    };
    let Some((release, applied)) = applied.and_then(|applied| Some((applied.release?, applied))) else {
        return Vec::new();
    };
    let manifests = release.manifests_of(id).map(|(revision, manifest)| {
        let mut state = AppliedState::new(id, live, resource, applied.clone());
        state.id.version = &manifest.version;
        (state.applied.revision, state.applied.from_managed_fields) = (Some(revision), false);
        Baseline::new(Origin::Release(state, manifest), Some(live), own.and_then(|own| own.saved.clone()))
    });
    manifests.collect()
}

impl Baseline<'_> {
    pub fn is_from_release(&self) -> bool {
        matches!(self.origin, Origin::Release(..))
    }

    /// For one from a release, the baseline beneath it. `None` if the object shows nothing of its applier.
    pub fn beneath_release(&self) -> Option<Self> {
        let Origin::Release(state, _) = &self.origin else { return None };
        (state.entries().next().is_some() || self.is_saved()).then_some(())?;
        let state = AppliedState::new(state.id, state.live, state.resource, state.applied.clone());
        Some(Self::new(Origin::Applied(state), self.live, self.saved.clone()))
    }
}
