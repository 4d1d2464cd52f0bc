//! A hand `helm install` is one entry, however many objects it has made.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::SignedDuration;

use super::{Details, Unmanaged};

/// Helm waits five minutes for each hook unless it is told otherwise.
const INSTALL_TIME: SignedDuration = SignedDuration::from_mins(15);

/// Helm puts no mark on hooks, on the CRDs in `crds/` or on a namespace that it creates. Each goes to the release
/// whose objects were made closest in time, unless those were another user's or in another namespace.
pub fn attach_unmarked(found: &mut [Unmanaged]) {
    let is_unmarked = |object: &Unmanaged| &*object.manager == "helm" && object.release().is_none();
    let (unmarked, marked): (Vec<_>, Vec<_>) = found
        .iter_mut()
        .filter(|object| is_unmarked(object) || object.release().is_some())
        .partition(|object| is_unmarked(object));
    for object in unmarked {
        let distance = |other: &Unmanaged| {
            let users = object.edit.as_ref().zip(other.edit.as_ref());
            let is_beside = object.namespace.is_empty() || object.namespace == other.namespace;
            (is_beside && users.is_none_or(|(one, other)| one.by == other.by)).then_some(())?;
            Some(object.created?.duration_since(other.created?).abs()).filter(|time| *time <= INSTALL_TIME)
        };
        let closest =
            marked.iter().filter_map(|other| Some((distance(other)?, other))).min_by_key(|(time, _)| *time);
        if let Some(release) = closest.and_then(|(_, other)| other.release()) {
            object.details_mut().release = Some(release.to_name(true));
        }
    }
}

/// An owner keeps an entry of its own, whoever has made it.
pub fn fold(found: &mut Vec<Unmanaged>) {
    let mut releases: BTreeMap<String, Unmanaged> = BTreeMap::new();
    let is_part = |object: &mut Unmanaged| {
        object.details().is_some_and(|details| details.release.is_some() && details.power.is_none())
    };
    for object in found.extract_if(.., is_part) {
        let Some(id) = object.release() else { continue };
        let release = releases.entry(id.path()).or_insert_with(|| Unmanaged {
            kind: Arc::new([id.group, id.version, id.kind].map(Into::into)),
            namespace: id.namespace.into(),
            name: id.name.into(),
            uid: "".into(),
            manager: object.manager.clone(),
            created: object.created,
            edit: None,
            details: Some(Box::new(Details::default())),
        });
        release.details_mut().objects.push(object.name());
        release.created = release.created.min(object.created);
        release.edit = release.edit.take().into_iter().chain(object.edit).min_by_key(|edit| edit.time);
    }
    found.extend(releases.into_values());
}
