//! Whether a stored object was made by a person.

use super::{Creation, KEY, is_token};
use crate::compare::projection::{self, FieldSet};
use crate::declared::annotation::Edit;
use crate::json::Json;
use crate::kubernetes::identities::{applies_manifests, creates_for_people, is_by_hand};
use crate::kubernetes::preinstalled::{is_add_on, is_preinstalled};
use crate::kubernetes::{FieldsEntry, KindSchema, LiveObject, ObjectRef};

pub struct HandMade {
    /// Who and when, if admission saw it.
    pub edit: Option<Edit>,
    /// The field manager that it was created with.
    pub manager: String,
}

/// `false` only if [`HandMade::of`] would find nothing in the object with this JSON. Most objects are spared a tree.
pub fn may_be_hand_made(json: &str) -> bool {
    let mut managers = json.split(r#""manager":"#).skip(1).filter_map(|rest| rest.split('"').nth(1));
    managers.any(creates_for_people) || json.contains(KEY)
}

impl HandMade {
    pub fn of(id: ObjectRef<'_>, live: &LiveObject<'_>) -> Option<Self> {
        if let Some(Creation { edit, manager, .. }) = Creation::on(id, live) {
            return Some(Self { edit: Some(edit), manager });
        }
        let creator = creator(live)?;
        let is_programs = match super::release_of(live) {
            Some(release) => is_add_on(release),
            // A hook, a CRD from `crds/` or a release's record. Nothing tells whose.
            None => creator.manager == "helm",
        };
        let is_programs =
            is_programs || live.has_controller() || is_token(id, live) || is_preinstalled(id, live);
        (!is_programs).then(|| Self { edit: None, manager: creator.manager.to_string() })
    }

    /// What people have written of the object, less the server's defaults and what controllers have added.
    pub fn content<'a>(&self, live: &'a LiveObject<'a>, schema: KindSchema<'a>) -> Json<'a> {
        let is_theirs = |entry: &&FieldsEntry<'_>| is_persons(entry) || entry.manager == self.manager;
        let (theirs, others): (Vec<_>, Vec<_>) = live.fields().0.iter().partition(is_theirs);
        let sets = theirs.iter().map(|entry| FieldSet { fields: &entry.fields, is_apply: entry.is_apply() });
        let others = || others.iter().map(|entry| &entry.fields).collect();
        let mut tree = projection::project(&live.tree, sets.collect(), &others, schema);
        for key in ["apiVersion", "kind"] {
            tree.set(&[key], live.tree.get(key).cloned().unwrap_or_default());
        }
        tree
    }
}

fn is_persons(entry: &FieldsEntry<'_>) -> bool {
    is_by_hand(&entry.manager) || creates_for_people(&entry.manager)
}

/// The entry of the interactive tool that has created the object.
///
/// An entry has the time of its manager's last write. If that is the creation's, it settles the matter. If the tool
/// has written again since, no other manager may have anything that could be the creator's.
fn creator<'l, 'a>(live: &'l LiveObject<'a>) -> Option<&'l FieldsEntry<'a>> {
    let created = live.created();
    let is_from_creation = |entry: &FieldsEntry<'_>| entry.time().is_some() && entry.time() <= created;
    let entries = || live.fields().0.iter().filter(|entry| entry.subresource.is_empty());
    let tool =
        entries().filter(|entry| creates_for_people(&entry.manager)).min_by_key(|entry| entry.time())?;
    let mut others = entries().filter(|entry| !is_persons(entry) && !has_only(entry, is_progress));
    let may_be_creator = |other: &FieldsEntry<'_>| {
        // An applier that is not followed may have taken the object over.
        applies_manifests(&other.manager)
            || (!is_from_creation(tool) && (is_from_creation(other) || !has_only(other, is_about_the_object)))
    };
    (!others.any(may_be_creator)).then_some(tool)
}

fn has_only(entry: &FieldsEntry<'_>, is_allowed: fn(&str, &Json<'_>) -> bool) -> bool {
    entry.fields.members().iter().all(|(key, fields)| is_allowed(key, fields))
}

/// What a controller writes as it works on somebody else's object. An Application has no status subresource.
fn is_progress(key: &str, fields: &Json<'_>) -> bool {
    matches!(key, "f:status" | "f:operation")
        || (key == "f:metadata" && fields.members().iter().all(|(key, _)| key == "f:finalizers"))
}

fn is_about_the_object(key: &str, fields: &Json<'_>) -> bool {
    key == "f:metadata" || is_progress(key, fields)
}
