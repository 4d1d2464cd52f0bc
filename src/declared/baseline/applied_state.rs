//! The last applied state of one object, from last-applied or managedFields, and which applier's it is.

use jiff::Timestamp;

use super::{SavedBaseline, last_applied, managed_fields, replicas};
use crate::config::Applier;
use crate::declared::{Applied, Owners};
use crate::json::Json;
use crate::kubernetes::{FOLDED_ENTRIES, FieldsEntry, LiveObject, ObjectRef, Resource, split_api_version};

pub struct AppliedState<'a> {
    /// In the API version that the applier wrote.
    pub id: ObjectRef<'a>,
    pub resource: Option<&'a Resource>,
    pub applied: Applied<'a>,
    pub live: &'a LiveObject<'a>,
    /// The annotation's text, if the applier wrote it.
    pub last_applied: Option<&'a str>,
    /// The server has folded the applier's entry into [`FOLDED_ENTRIES`].
    pub is_folded: bool,
}

impl<'a> AppliedState<'a> {
    /// `None` if none of `appliers` applied the object.
    pub fn find(
        id: ObjectRef<'a>,
        live: &'a LiveObject<'a>,
        resource: Option<&'a Resource>,
        saved: Option<&SavedBaseline>,
        appliers: &'a [Applier],
        owners: &'a Owners,
    ) -> Option<Self> {
        let candidates = appliers.iter().filter_map(|applier| {
            let saved = saved.filter(|saved| applier.writes_as(&saved.manager));
            let has_written = (live.fields().0.iter().any(|entry| is_appliers(applier, entry))
                || is_folded(applier, live))
                && !applier.own_kinds.iter().any(|kind| kind == id.kind);
            let was_guarded = saved.is_some_and(|saved| has_written || saved.whole);
            (has_written || was_guarded).then_some(())?;
            let state = Self::new(id, live, resource, Applied::of(applier, id, live, owners));
            let is_marked = state.applied.is_referenced().unwrap_or_else(|| state.owns_mark());
            let is_applied = is_marked || was_guarded || state.is_applied_without_marks();
            (is_applied && state.applied.covers(id)).then_some((is_marked, state))
        });
        // An object that moved from one applier to another keeps entries of both. Beside any other applier's,
        // kubectl's are a hand edit.
        let rank = |(is_marked, state): &(bool, Self)| {
            let applier = state.applied.applier;
            (*is_marked, !applier.writes_as("kubectl"), state.applied_at(), !applier.takes_all_releases())
        };
        candidates.max_by_key(rank).map(|(_, state)| state)
    }

    /// The same applier's state on `new`, which is this object after a write.
    pub fn on(&self, new: &'a LiveObject<'a>) -> Self {
        Self::new(ObjectRef { version: new.api().1, ..self.id }, new, self.resource, self.applied.clone())
    }

    pub fn new(
        id: ObjectRef<'a>,
        live: &'a LiveObject<'a>,
        resource: Option<&'a Resource>,
        applied: Applied<'a>,
    ) -> Self {
        let is_folded = is_folded(applied.applier, live);
        let mut state = Self { id, resource, applied, live, last_applied: None, is_folded };
        state.last_applied = last_applied::text(&state);
        state.applied.from_managed_fields = state.last_applied.is_none();
        let newest = state.entries().max_by_key(|entry| entry.time());
        if let Some(entry) = newest.filter(|entry| !entry.api_version.is_empty()) {
            state.id.version = split_api_version(&entry.api_version).1;
        }
        state
    }

    /// The applier's entries in managedFields.
    pub fn entries(&self) -> impl Iterator<Item = &'a FieldsEntry<'a>> + use<'a> {
        let (applier, is_folded) = (self.applied.applier, self.is_folded);
        let entries = self.live.fields().0.iter();
        entries.filter(move |entry| {
            is_appliers(applier, entry) || (is_folded && entry.manager == FOLDED_ENTRIES)
        })
    }

    /// When the applier last changed a value.
    pub fn applied_at(&self) -> Option<Timestamp> {
        self.entries().filter(|entry| entry.manager != FOLDED_ENTRIES).filter_map(FieldsEntry::time).max()
    }

    /// The same for server-side apply alone.
    pub fn applied_server_side_at(&self) -> Option<Timestamp> {
        self.entries().filter(|entry| entry.is_apply()).filter_map(FieldsEntry::time).max()
    }

    /// What the object itself still shows of the last apply.
    pub fn content(&self) -> Json<'a> {
        let mut content = self.content_after_apply();
        if self.applied.from_managed_fields {
            replicas::restore_count(self, &mut content);
        }
        content
    }

    /// The same, when nothing has been written since the apply.
    pub fn content_after_apply(&self) -> Json<'a> {
        self.last_applied
            .and_then(|text| last_applied::content(text, self.id))
            .unwrap_or_else(|| managed_fields::content(self))
    }

    /// Whether the applier manages one of its marks. A mark that somebody else put there is a copy.
    fn owns_mark(&self) -> bool {
        // Controllers do not copy last-applied to their children, so it is proof enough.
        let is_appliers =
            |key: &str| self.last_applied.is_some() || self.entries().any(|entry| has_mark(entry, key));
        self.applied.applier.name_marks.iter().any(|key| self.live.mark(key).is_some() && is_appliers(key))
    }

    /// Controllers also write status, finalizers, their own Secrets, and namespaces that they are
    /// asked to create, all under the same manager.
    fn is_applied_without_marks(&self) -> bool {
        let is_listed = self.applied.owner.is_some_and(|owner| owner.listing(self.id).is_some())
            || self.applied.release.is_some_and(|release| release.listing(self.id).is_some());
        let is_apply = self.last_applied.is_some() || self.entries().any(FieldsEntry::is_apply);
        // An Application's controller writes the status of each, whoever applied it.
        let is_owner = self.applied.applier.owner.as_ref().is_some_and(|kind| kind.kind == self.id.kind);
        // Argo CD puts no mark on a Namespace that it keeps by `managedNamespaceMetadata`, but a sync option.
        let is_steered = || {
            let keys = &self.applied.applier.steering;
            self.entries().any(|entry| entry.is_apply() && keys.iter().any(|key| has_mark(entry, key)))
        };
        match self.id.kind {
            _ if self.applied.is_referenced().is_some() => false,
            _ if self.applied.applier.name_marks.is_empty() => true,
            "CustomResourceDefinition" => true,
            "Namespace" => is_listed || is_steered(),
            _ => is_apply || (is_listed && !is_owner),
        }
    }
}

pub fn is_appliers(applier: &Applier, entry: &FieldsEntry<'_>) -> bool {
    applier.has_applied_as(&entry.manager, &entry.subresource, entry.is_apply())
}

/// Only the mark that the applier puts on all its objects tells whose fields were folded.
fn is_folded(applier: &Applier, live: &LiveObject<'_>) -> bool {
    let mut folded = live.fields().0.iter().filter(|entry| entry.manager == FOLDED_ENTRIES);
    // Charts set this label themselves, so it does not tell that Argo CD did.
    let is_own_mark = |key: &&String| *key != "app.kubernetes.io/instance";
    folded.any(|entry| applier.name_marks.iter().filter(is_own_mark).any(|key| has_mark(entry, key)))
}

fn has_mark(entry: &FieldsEntry<'_>, key: &str) -> bool {
    ["labels", "annotations"].iter().any(|map| entry.has(&["metadata", map, key]))
}
