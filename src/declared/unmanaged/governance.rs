//! Where git governs: in a namespace that holds a guarded object or is one, and over cluster-scoped kinds once
//! anything is guarded. The empty namespace stands for the latter.

use super::Power;
use crate::declared::Snapshot;
use crate::declared::baseline::{Observed, Resolution, World, resolve};
use crate::json::Object;
use crate::kubernetes::{LiveObject, ObjectRef};

/// The namespace that git must govern for the object to be unmanaged. What steers an applier does so from any.
pub fn place_of<'a>(id: ObjectRef<'a>, power: Option<&Power>) -> &'a str {
    if power.is_some() { "" } else { id.namespace }
}

/// Whether a source, an inventory or a Helm release shows that git governs `namespace`. Not every applier has one.
pub fn lists_anything_in(World { snapshot, owners, .. }: World<'_>, namespace: &str) -> bool {
    sources_in(snapshot, namespace).next().is_some()
        || owners.applied(&snapshot.config.appliers).any(|applied| {
            !applied.is_hand_release()
                && applied.inventory(snapshot).any(|listed| is_in(listed.object, namespace))
        })
}

/// The name of the source of each declaration in `namespace`.
pub fn sources_in<'s>(snapshot: &'s Snapshot, namespace: &'s str) -> impl Iterator<Item = &'s str> {
    let declarations = snapshot.entries().map(|(kind, entry)| snapshot.declaration(kind, entry));
    let inside =
        declarations.filter(move |listed| namespace.is_empty() || listed.namespace() == Some(namespace));
    inside.filter_map(|listed| Some(listed.source()?.name()))
}

fn is_in(id: ObjectRef<'_>, namespace: &str) -> bool {
    namespace.is_empty() || id.home() == namespace
}

/// An object's metadata is enough to tell.
pub fn is_guarded(world: World<'_>, live: &Object<'_>) -> bool {
    let live = &LiveObject::new(live);
    matches!(resolve(world, ObjectRef::of(live), Observed::Object(live)), Resolution::Guarded(_))
}

/// Why a source may declare an object that seems undeclared, if that is so.
pub fn incomplete_source(snapshot: &Snapshot) -> Option<String> {
    let source = snapshot.sources.iter().find(|source| !source.is_complete())?;
    Some(format!("source {} has not loaded whole", source.name()))
}
