//! What one object shows of its applier's last word.

use std::borrow::Cow;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;

use super::projection::{self, FieldSet};
use super::{Applied, Earlier, Kept, Owners, Unguarded};
use crate::config::Applier;
use crate::declared::Declaration;
use crate::json::{Json, LAST_APPLIED, Object};
use crate::kubernetes::{
    FieldsEntry, KindSchema, ManagedFields, ObjectRef, Resource, member_set, split_api_version,
};

pub struct Record<'a> {
    pub id: ObjectRef<'a>,
    pub applied: Applied<'a>,
    pub object: &'a Object<'a>,
    pub fields: &'a ManagedFields<'a>,
    /// Its text, if the applier wrote it.
    pub last_applied: Option<String>,
}

impl<'a> Record<'a> {
    /// `None` if none of `appliers` applied the object. `kept` is from its drift annotation.
    pub fn of(
        id: ObjectRef<'a>,
        (object, fields): (&'a Object<'a>, &'a ManagedFields<'a>),
        kept: Option<&Kept>,
        appliers: &'a [Applier],
        owners: &'a Owners,
    ) -> Option<Self> {
        // Controllers copy annotations to their children.
        let kept = kept.filter(|kept| kept.uid == object.metadata("uid").unwrap_or_default());
        let candidates = appliers.iter().filter_map(|applier| {
            let was_guarded =
                kept.is_some_and(|kept| kept.applier == applier.name && applier.writes_as(&kept.manager));
            let has_written = entries_of(applier, fields).next().is_some()
                && !applier.own_kinds.iter().any(|kind| kind == id.kind);
            (has_written || was_guarded).then_some(())?;
            let record = Self::new(id, object, fields, Applied::of(applier, id, object, owners));
            let is_marked = record.owns_mark();
            (is_marked || was_guarded || record.is_applied_without_marks()).then_some((is_marked, record))
        });
        // An object that moved from one applier to another keeps entries of both.
        candidates
            .max_by_key(|(is_marked, record)| (*is_marked, record.applied_at()))
            .map(|(_, record)| record)
    }

    /// The same applier's record on `object`, which is this one after a write.
    pub fn on<'n>(&self, (object, fields): (&'n Object<'n>, &'n ManagedFields<'n>)) -> Record<'n>
    where
        'a: 'n,
    {
        Record::new(ObjectRef { version: object.api().1, ..self.id }, object, fields, self.applied.clone())
    }

    fn new(
        id: ObjectRef<'a>,
        object: &'a Object<'a>,
        fields: &'a ManagedFields<'a>,
        applied: Applied<'a>,
    ) -> Self {
        let owns_last_applied =
            |entry: &FieldsEntry<'_>| !entry.is_apply() && entry.text().contains(LAST_APPLIED);
        let is_appliers =
            || applied.applier.last_applied && entries_of(applied.applier, fields).any(owns_last_applied);
        let last_applied = object.last_applied.filter(|_| is_appliers()).and_then(|text| text.read().ok());
        let applied = Applied { erodes: last_applied.is_none(), ..applied };
        let mut record = Self { id, applied, object, fields, last_applied };
        // Its fields are named as in the version that it wrote.
        if let Some(entry) =
            record.entries().max_by_key(|entry| entry.time()).filter(|entry| !entry.api_version.is_empty())
        {
            record.id.version = split_api_version(&entry.api_version).1;
        }
        record
    }

    /// The applier's entries in the managed fields.
    pub fn entries(&self) -> impl Iterator<Item = &'a FieldsEntry<'a>> + use<'a> {
        entries_of(self.applied.applier, self.fields)
    }

    /// Whether `new` has the same record, to the byte. That is quicker to see than what it says.
    pub fn is_untouched_in(&self, new: &Object<'_>) -> bool {
        let same_entries = (self.object.managed_fields.zip(new.managed_fields).zip(self.entries().last()))
            .is_some_and(|((old, new), last)| old.agrees_through(new, last.text()));
        let last_applied = || new.last_applied.and_then(|text| text.read().ok());
        same_entries && (self.last_applied.is_none() || self.last_applied == last_applied())
    }

    pub fn applied_at(&self) -> Option<Timestamp> {
        self.entries().filter_map(FieldsEntry::time).max()
    }

    /// The managers that made the object before the applier came. An Update takes no value that already matches.
    pub fn predecessors(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let applied_at = self.applied_at();
        let makes_objects = |entry: &FieldsEntry<'_>| {
            entry.is_apply() || matches!(&*entry.manager, "kubectl-create" | "kubectl-client-side-apply")
        };
        self.fields
            .0
            .iter()
            .filter(move |entry| makes_objects(entry) && entry.time() < applied_at)
            .map(|entry| &*entry.manager)
    }

    /// A mark that somebody else put there is a copy.
    fn owns_mark(&self) -> bool {
        let is_owned = |key: &String| {
            ["labels", "annotations"]
                .iter()
                .any(|map| self.entries().any(|entry| owns(entry, &["metadata", map, key])))
        };
        // Last-applied is not copied along, and this spares reading the fields.
        let is_appliers = |key| self.last_applied.is_some() || is_owned(key);
        self.applied.applier.name_marks.iter().any(|key| self.object.mark(key).is_some() && is_appliers(key))
    }

    /// Controllers also write status, finalizers, their own Secrets, and namespaces that they are
    /// asked to create, all under the same manager.
    fn is_applied_without_marks(&self) -> bool {
        let is_listed = self.applied.owner.is_some_and(|owner| owner.listing(self.id).is_some());
        let is_apply = self.last_applied.is_some() || self.entries().any(FieldsEntry::is_apply);
        // An Application's controller writes the status of each, whoever applied it.
        let is_owner = self.applied.applier.owner.as_ref().is_some_and(|kind| kind.kind == self.id.kind);
        match self.id.kind {
            _ if self.applied.applier.name_marks.is_empty() => true,
            "CustomResourceDefinition" => true,
            "Namespace" => is_listed,
            _ => is_apply || (is_listed && !is_owner),
        }
    }

    /// Those of the annotation's earlier values that no apply has overtaken without our seeing it.
    pub fn earlier_in_force(&self, kept: Option<&Kept>) -> Vec<Earlier> {
        let Some(kept) = kept.filter(|kept| kept.uid == self.object.metadata("uid").unwrap_or_default())
        else {
            return Vec::new();
        };
        let has_applied_since = self.applied_at() > kept.as_of;
        let is_overtaken =
            |earlier: &Earlier| has_applied_since && (!self.applied.erodes || self.owns(earlier));
        kept.earlier.iter().filter(|earlier| !is_overtaken(earlier)).cloned().collect()
    }

    /// Whether the applier owns the very value that `earlier` is about.
    pub fn owns(&self, earlier: &Earlier) -> bool {
        self.entries().any(|entry| earlier.is_in(entry.fields(), self.id.is_secret()))
    }

    /// What the record declares, with these earlier values put back.
    pub fn tree<'s>(&'s self, resource: Option<&'s Resource>, earlier: &[Earlier]) -> Json<'s> {
        let mut tree = match self.last_applied.as_deref().and_then(|text| Object::parse(text).ok()) {
            Some(applied) => applied.tree,
            None => {
                self.owned_fields(KindSchema::new(self.id.group, self.id.version, self.id.kind, resource))
            }
        };
        if (self.id.group, self.id.kind) == ("", "Secret") {
            self.fold_string_data(&mut tree);
        }
        // Last-applied has the value that the annotation could not keep.
        for earlier in earlier.iter().filter(|earlier| self.applied.erodes || !earlier.is_lost()) {
            earlier.restore(&mut tree);
        }
        tree
    }

    fn owned_fields<'s>(&'s self, schema: KindSchema<'s>) -> Json<'s> {
        let sets =
            self.entries().map(|entry| FieldSet { fields: entry.fields(), is_apply: entry.is_apply() });
        let others = || {
            self.fields
                .0
                .iter()
                .filter(|entry| !is_appliers(self.applied.applier, entry))
                .map(FieldsEntry::fields)
                .collect()
        };
        let mut tree = projection::project(&self.object.tree, sets.collect(), &others, schema);
        for key in ["apiVersion", "kind"] {
            tree.set(&[key], self.object.tree.get(key).cloned().unwrap_or_default());
        }
        // An Update that adds a finalizer declares none.
        if !self.entries().any(|entry| entry.is_apply() && owns(entry, &["metadata", "finalizers"])) {
            tree.get_mut("metadata").and_then(|metadata| metadata.remove("finalizers"));
        }
        tree
    }

    /// The server moves `stringData` into `data`, but last-applied and an Apply entry still name it.
    fn fold_string_data<'s>(&'s self, tree: &mut Json<'s>) {
        for (key, value) in tree.remove("stringData").iter().flat_map(Json::members) {
            let encoded = BASE64_STANDARD.encode(value.spelling().unwrap_or_default().as_bytes());
            *tree.member("data".into()).member(key.clone()) = Json::Text(encoded.into());
        }
        let data = self.object.tree.get("data").map_or(&[][..], Json::members);
        for entry in self.entries().filter(|entry| self.applied.erodes && owns(entry, &["stringData"])) {
            // An edit of `data` takes nothing from `stringData`, so only the times tell who wrote last.
            let is_edited = |key: &str| {
                self.fields.0.iter().any(|other| {
                    other.time() >= entry.time()
                        && !is_appliers(self.applied.applier, other)
                        && owns(other, &["data", key])
                })
            };
            for (key, value) in
                data.iter().filter(|(key, _)| owns(entry, &["stringData", key]) && !is_edited(key))
            {
                *tree.member("data".into()).member(Cow::Borrowed(key)) = value.clone();
            }
        }
    }

    /// `tree` is [`Self::tree`]. An inventory follows an apply within `grace`.
    pub fn unguarded(&self, tree: &Json<'_>, now: Timestamp, grace: Duration) -> Option<Unguarded> {
        // From what is declared, so that an edit cannot opt an object out.
        let opts_out = |(key, wanted): (&String, &String)| {
            let mut values =
                ["annotations", "labels"].into_iter().filter_map(|map| tree.text_at(&["metadata", map, key]));
            values
                .any(|value| wanted.eq_ignore_ascii_case(value) || (wanted == "*" && value != "crd-install"))
        };
        if self.applied.applier.opt_outs.iter().any(opts_out) {
            return Some(Unguarded::OptedOut);
        }
        self.applied.orphaned(self.id, self.applied_at(), now, grace)
    }

    pub fn declaration<'s>(&'s self, resource: Option<&'s Resource>, tree: &'s Json<'s>) -> Declaration<'s> {
        self.applied.declaration(self.id, resource, tree)
    }
}

/// A `Scale` keeps its parent's entries, so those of a subresource are never an apply.
fn is_appliers(applier: &Applier, entry: &FieldsEntry<'_>) -> bool {
    entry.subresource.is_empty() && applier.writes_as(&entry.manager)
}

pub fn entries_of<'f, 'e>(
    applier: &'f Applier,
    fields: &'f ManagedFields<'e>,
) -> impl Iterator<Item = &'f FieldsEntry<'e>> + use<'f, 'e> {
    fields.0.iter().filter(move |entry| is_appliers(applier, entry))
}

fn owns(entry: &FieldsEntry<'_>, keys: &[&str]) -> bool {
    keys.iter().try_fold(entry.fields(), |set, key| member_set(set, key)).is_some()
}
