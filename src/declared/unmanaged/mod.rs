//! An object is *unmanaged* if a person made it where git governs, and no applier or source declares it.
//!
//! Admission knows who is asking, and notes that in an `annotation`. For any other object, a scan goes by the
//! `evidence` of its field managers.

mod annotation;
mod evidence;
mod governance;
mod kinds;
mod power;

pub use annotation::{Creation, KEY};
pub use evidence::{HandMade, may_be_hand_made};
pub use governance::{incomplete_source, is_guarded, lists_anything_in, place_of, sources_in};
pub use kinds::{controls_access, is_left_out, is_token};
pub use power::{Power, Powers};

use super::release;
use crate::config::Config;
use crate::ignore::yaml_scalar;
use crate::json::Object;
use crate::kubernetes::{ObjectName, ObjectRef};

/// The Helm release that the object says it is part of.
pub fn release_of<'a>(object: &'a Object<'_>) -> Option<ObjectRef<'a>> {
    release::named_by(object).map(|(name, namespace)| release::id(name, namespace))
}

/// The positions of the entries of `unmanaged.ignore` that match the object or its Helm release.
pub fn ignoring(
    config: &Config,
    id: ObjectRef<'_>,
    release: Option<ObjectRef<'_>>,
) -> impl Iterator<Item = usize> {
    let entries = config.unmanaged.ignore.iter().enumerate();
    entries
        .filter(move |(_, entry)| entry.matches(id) || release.is_some_and(|release| entry.matches(release)))
        .map(|(position, _)| position)
}

/// `RoleBinding shop/admin`, or `Helm release shop/web`
pub fn title(object: &ObjectName) -> String {
    let title = object.to_string();
    if release::is_release(object) { title.replacen(release::KIND, "Helm release", 1) } else { title }
}

/// The entry of `unmanaged.ignore` for just this object.
pub fn entry_for(id: ObjectRef<'_>) -> String {
    let keys = [("kind", id.kind), ("namespace", id.namespace), ("name", id.name)];
    let keys = keys.iter().filter(|(_, value)| !value.is_empty());
    let keys: Vec<_> = keys.map(|(key, value)| format!("{key}: {}", yaml_scalar(value))).collect();
    format!("{{{}}}", keys.join(", "))
}
