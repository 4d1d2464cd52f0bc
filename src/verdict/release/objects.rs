//! What the objects in a record's manifest show of its release: whose it is, and whether it is open.

use super::{HelmOperation, RecordWrite};
use crate::declared::baseline::{Baseline, Observed, Resolution, resolve};
use crate::declared::release::{self, Revision};
use crate::declared::{Applied, Declared};
use crate::kubernetes::{LiveObject, ObjectRef, is_builtin_group};
use crate::verdict::break_glass::Grant;
use crate::verdict::{Fetched, NoVerdict, Verdict};

/// How many of a manifest's objects are tried. Many may be new, or of kinds that we may not read.
const MAX_TRIED: usize = 32;
/// How many must agree that the release is open, or is not guarded.
const ENOUGH: usize = 4;

pub(super) enum Sighting {
    Nothing,
    Unreadable,
    Gone,
    /// No followed applier has deployed it with Helm, or that applier has let go of it.
    NotGuarded,
    Guarded(Box<Verdict>),
}

impl RecordWrite<'_, '_, '_> {
    /// One guarded object that is not open decides.
    pub(super) fn look_at_objects(&self) -> Result<Sighting, NoVerdict> {
        let (mut open, mut not_guarded, mut has_gone, mut unreadable) = (Vec::new(), 0, false, Vec::new());
        for object in self.objects_to_try() {
            if unreadable.contains(&&object.kind) {
                continue;
            }
            match self.look_at(object)? {
                Sighting::Guarded(verdict) if verdict.inherited_grant.is_some() => open.push(verdict),
                closed @ Sighting::Guarded(_) => return Ok(closed),
                Sighting::NotGuarded => not_guarded += 1,
                Sighting::Gone => has_gone = true,
                Sighting::Unreadable => unreadable.push(&object.kind),
                Sighting::Nothing => {}
            }
            if open.len() + not_guarded == ENOUGH {
                break;
            }
        }
        Ok(match open.pop() {
            Some(verdict) => Sighting::Guarded(verdict),
            None if not_guarded > 0 => Sighting::NotGuarded,
            None if has_gone => Sighting::Gone,
            None => Sighting::Nothing,
        })
    }

    /// We may not read Secrets, and often not custom resources. CRDs are large. What Helm keeps can outlive its release.
    fn objects_to_try(&self) -> impl Iterator<Item = &Declared> {
        let may_be_left = matches!(self.operation, HelmOperation::DeleteRevision | HelmOperation::Install);
        let can_tell = |object: &&Declared| {
            !(object.id().is_secret() || (may_be_left && release::is_kept(&object.tree())))
        };
        let mut objects: Vec<_> = self.manifest.iter().flat_map(Revision::objects).filter(can_tell).collect();
        objects.sort_by_key(|object| {
            (&*object.kind == "CustomResourceDefinition", !is_builtin_group(&object.group))
        });
        // Those of an install are nearly always new.
        objects.into_iter().take(if self.operation == HelmOperation::Install { ENOUGH } else { MAX_TRIED })
    }

    fn look_at(&self, object: &Declared) -> Result<Sighting, NoVerdict> {
        let (context, id) = (self.judge.context, object.id());
        let (snapshot, config) = (context.world.snapshot, &context.world.snapshot.config);
        let Some(resource) = snapshot.resource(id.group, id.kind) else { return Ok(Sighting::Nothing) };
        let id = ObjectRef { namespace: if resource.namespaced { id.namespace } else { "" }, ..id };
        let version = resource.closest_version(id.version).map_or(id.version, |served| &served.name);
        let live = match context.fetch([id.group, version, id.namespace, &resource.plural, id.name])? {
            Fetched::Found(object) => LiveObject::new(object),
            Fetched::NotFound => return Ok(Sighting::Gone),
            Fetched::Unreadable => return Ok(Sighting::Unreadable),
        };
        // The requester has chosen the manifest, and may have put anything in it.
        if release::named_by(&live) != Some((&self.record.key.name, self.namespace())) {
            return Ok(Sighting::Nothing);
        }
        if matches!(resolve(context.world, id, Observed::Object(&live)), Resolution::Unmanaged(_)) {
            return Ok(Sighting::NotGuarded);
        }
        let owners = context.world.owners;
        let baseline = Baseline::applied(id, &live, Some(resource), &config.appliers, owners);
        match baseline
            .as_ref()
            .and_then(|baseline| baseline.unguarded(context.world.now, config.scan.grace.0))
        {
            Some(why) if why.is_orphan() => return Ok(Sighting::NotGuarded),
            Some(_) => return Ok(Sighting::Nothing),
            None => {}
        }
        let applied = match &baseline {
            Some(baseline) => baseline.applied_by().filter(|applied| applied.applier.uses_helm()).cloned(),
            None => Applied::by_manifest(id, &live, &config.appliers, owners),
        };
        let Some(applied) = applied else { return Ok(Sighting::NotGuarded) };
        let verdict = self.verdict_for(&applied)?;
        let inherited_grant =
            verdict.drift.as_ref().and_then(|_| Grant::on(&live, config, context.world.now));
        Ok(Sighting::Guarded(Box::new(Verdict { inherited_grant, ..verdict })))
    }
}
