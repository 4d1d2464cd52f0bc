//! Judges a request by the applier's record on the old object. A create has none, and is not judged.

mod hand_back;
mod scale;

use std::cell::LazyCell;

use jiff::Timestamp;

use super::mode::ModeChoice;
use super::request::Judge;
use super::requester::Requester;
use super::review::{LazyObject, Operation};
use super::tampering::Tampering;
use super::write::{Judged, OnRecord, Write};
use super::{NoVerdict, Verdict, break_glass};
use crate::compare::{Compare, Next};
use crate::config::{Applier, Mode};
use crate::declared::annotation::{self, Annotation};
use crate::declared::{Applied, Declaration, Earlier, Kept, Record};
use crate::hash::hash;
use crate::json::Object;
use crate::kubernetes::{FieldsEntry, ManagedFields, ObjectRef, Resource};

impl<'a> Judge<'_, 'a> {
    /// `None` unless a followed applier has applied the object, and still keeps it.
    pub fn by_record(&self) -> Result<Option<Verdict>, NoVerdict> {
        let request = self.request;
        let (Some(old), Operation::Update | Operation::Delete) = (&request.old_object, request.operation)
        else {
            return Ok(None);
        };
        if self.requester == Requester::Trusted && request.annotations(annotation::KEY)? == [None; 2] {
            let appliers = &self.context.snapshot.config.appliers;
            let may_be_applied =
                appliers.iter().flat_map(|it| &it.managers).any(|manager| old.may_have_manager(manager));
            return Ok(may_be_applied.then(Verdict::default));
        }
        if request.sub_resource == "scale" {
            return self.scale_by_record(old.get()?);
        }
        let (old, kind) = (old.get()?, &request.kind);
        let namespace = old.metadata("namespace").unwrap_or_default();
        let id = ObjectRef {
            group: &kind.group,
            version: &kind.version,
            kind: &kind.name,
            namespace,
            name: request.object_name()?,
        };
        let (fields, recorded) = (ManagedFields::of(old), Annotation::of(old));
        let record = Record::of(
            id,
            (old, &fields),
            recorded.kept.as_ref(),
            &self.context.snapshot.config.appliers,
            self.context.owners,
        );
        match (record, &request.object) {
            (None, _) if request.operation == Operation::Delete => self.deletion(Vec::new()),
            (None, _) => Ok(None),
            (Some(record), new) => self.against_record(
                &record,
                &recorded,
                new.as_ref().filter(|_| request.operation == Operation::Update),
            ),
        }
    }

    /// With no `new` object, it is a delete.
    fn against_record(
        &self,
        record: &Record<'_>,
        recorded: &Annotation,
        new: Option<&LazyObject<'a>>,
    ) -> Result<Option<Verdict>, NoVerdict> {
        let resource = self.context.snapshot.resource(record.id.group, record.id.kind);
        let judge = self.for_objects_of(&record.applied);
        let untrusted_applier = judge.untrusted_applier(record.applied.applier);
        if let Some(new) = new.filter(|_| recorded.is_empty() && recorded.kept.is_none())
            && self.changes_nothing(record, resource, new.get()?)
        {
            return Ok(Some(Verdict { untrusted_applier, ..Verdict::default() }));
        }
        let earlier = record.earlier_in_force(recorded.kept.as_ref());
        let tree = record.tree(resource, &earlier);
        let is_guarded =
            record.unguarded(&tree, self.context.now, self.context.snapshot.config.scan.grace.0).is_none();
        let declaration = record.declaration(resource, &tree);
        let verdict = match new {
            None => judge.deletion(is_guarded.then_some(declaration).into_iter().collect())?,
            Some(_) if !is_guarded => None,
            Some(new) => {
                let on_record = OnRecord { record, earlier: &earlier, tampering: None };
                Some(judge.update(
                    on_record,
                    &declaration,
                    judge.write_of(new.get()?, Some(record.object), recorded),
                )?)
            }
        };
        Ok(verdict.map(|verdict| Verdict { untrusted_applier, ..verdict }))
    }

    /// Whether a write to a guarded object differs from the old one only in what is never drift, as a
    /// restart or a finalizer does. Then there is no need to cut the declaration out of it.
    fn changes_nothing(&self, record: &Record<'_>, resource: Option<&Resource>, new: &Object<'_>) -> bool {
        let (old, grace) = (&record.object.tree, self.context.snapshot.config.scan.grace.0);
        let mut is_same = record.applied.erodes
            && record.is_untouched_in(new)
            && record.unguarded(old, self.context.now, grace).is_none();
        if is_same {
            let schema = record.declaration(resource, old).schema(new.api().1);
            let compare =
                Compare { old: Some(old), only_written: true, ..Compare::new(schema, old, &new.tree) };
            compare.run(&mut |_, _| {
                is_same = false;
                Next::Stop
            });
        }
        is_same
    }

    fn update(
        &self,
        before: OnRecord<'_, '_>,
        declaration: &Declaration<'_>,
        write: Write<'_, '_>,
    ) -> Result<Verdict, NoVerdict> {
        let (OnRecord { record, earlier, .. }, is_trusted) = (before, self.requester == Requester::Trusted);
        // Most writes leave the record alone, and then the new one need not be read.
        let fields = LazyCell::new(|| ManagedFields::of(write.new));
        let after = LazyCell::new(|| record.on((write.new, &fields)));
        let mut judged = None;
        if !is_trusted {
            let plain = self.against(declaration, &write.on(before))?;
            // Nothing is kept of a write that is refused, so what it does to the record does not matter.
            if plain.fields.total > 0 && self.refuses_any_drift(declaration, record) {
                return Ok(self.conclude(&[*declaration], 0, plain));
            }
            judged = Some(plain);
        }
        let tampering = match is_trusted {
            true => Tampering::shown_by(&after),
            false if record.is_untouched_in(write.new) => None,
            false => Tampering::of(record, &after),
        };
        if is_trusted && self.is_apply(record, &after) {
            // The applier's own write is the new declaration.
            let earlier = after_apply(earlier, record, &after, write.field_manager);
            let tree = after.tree(declaration.resource, &earlier);
            let write = write.on(OnRecord { record: &after, earlier: &earlier, tampering });
            let declaration = after.declaration(declaration.resource, &tree);
            let judged = self.against(&declaration, &write)?;
            return Ok(self.conclude(&[declaration], 0, self.keeping(judged, &write, || None)));
        }
        let write = write.on(OnRecord { tampering, ..before });
        let judged =
            judged.filter(|_| tampering.is_none()).map_or_else(|| self.against(declaration, &write), Ok)?;
        let managed_fields = (!earlier.is_empty() && self.request.sub_resource.is_empty())
            .then(|| hand_back::managed_fields(earlier, &judged, &after, write.field_manager))
            .flatten();
        let judged = self.keeping(judged, &write, || fields.last_write());
        Ok(Verdict { managed_fields, ..self.conclude(&[*declaration], 0, judged) })
    }

    fn refuses_any_drift(&self, declaration: &Declaration<'_>, record: &Record<'_>) -> bool {
        ModeChoice::of(self.context, self.request, declaration).mode == Mode::Reject
            && record.object.annotation(break_glass::UNTIL).is_none()
            && !break_glass::may_open(self.request, &self.context.snapshot.config)
    }

    /// An owner's service account is trusted with that owner's objects.
    pub fn for_objects_of(&self, applied: &Applied<'_>) -> Self {
        let is_owners = applied.applies_as(&self.request.user_info.username);
        Self { requester: if is_owners { Requester::Trusted } else { self.requester }, ..*self }
    }

    /// A delete names no field manager, but an applier's account is mostly named after one.
    fn untrusted_applier(&self, applier: &Applier) -> Option<String> {
        let is_alike = |manager: &String| {
            self.request.field_manager.as_ref() == Some(manager)
                || self.request.user_info.username.ends_with(manager)
        };
        (self.requester != Requester::Trusted && applier.managers.iter().any(is_alike))
            .then(|| applier.name.clone())
    }

    /// Flux first takes over what kubectl wrote, values and all, and only then applies. If that apply
    /// never comes, the annotation alone knows that those values are not git's.
    fn is_apply(&self, old: &Record<'_>, new: &Record<'_>) -> bool {
        let only_takes_over = new.fields.0.len() < old.fields.0.len() && new.object.tree == old.object.tree;
        let is_appliers = match &self.request.field_manager {
            Some(manager) => old.applied.applier.writes_as(manager),
            None => new.applied_at() != old.applied_at(),
        };
        is_appliers && !only_takes_over
    }

    /// Has the annotation keep the earlier values that its paths need. `written` gives the time of this write.
    fn keeping(
        &self,
        mut judged: Judged,
        write: &Write<'_, '_>,
        written: impl FnOnce() -> Option<Timestamp>,
    ) -> Judged {
        let Some((OnRecord { record, earlier, .. }, old)) = write.applied.zip(write.old) else {
            return judged;
        };
        let applier = record.applied.applier;
        let kept = |earlier, drifted: &[_]| {
            let mut kept = Kept {
                applier: applier.name.clone(),
                manager: applier.managers.first().cloned().unwrap_or_default(),
                uid: old.metadata("uid").unwrap_or_default().into(),
                as_of: write.recorded.kept.as_ref().and_then(|kept| kept.as_of),
                earlier,
            };
            kept.retain_for(drifted);
            kept
        };
        if judged.fields.total > 0 {
            let drifted = [&judged.carried.fields[..], &judged.fields.blames].concat();
            let as_of = written();
            judged.fields.kept = Some(Kept { as_of, ..kept(std::mem::take(&mut judged.earlier), &drifted) });
        }
        // An annotation that kept nothing so far stays as it is.
        if write.recorded.kept.is_some() && !judged.carried.is_empty() {
            judged.carried.kept = Some(kept(earlier.to_vec(), &judged.carried.fields));
        }
        judged
    }
}

/// What is left of the earlier values once the applier has written.
fn after_apply(
    earlier: &[Earlier],
    old: &Record<'_>,
    new: &Record<'_>,
    writer: Option<&str>,
) -> Vec<Earlier> {
    // An Update, such as Helm 3's patch, leaves alone what its chart has not changed.
    let applies =
        |record: &Record<'_>| record.entries().filter(|entry| entry.is_apply()).map(FieldsEntry::time).max();
    // An apply that changes no value keeps its time, as when git has caught up with a hand edit.
    let updates = |record: &Record<'_>| -> Vec<_> {
        record
            .entries()
            .filter(|entry| !entry.is_apply())
            .map(|entry| (entry.time(), hash(entry.text())))
            .collect()
    };
    let is_apply = new.entries().any(|entry| entry.is_apply() && writer == Some(&entry.manager))
        && updates(old) == updates(new);
    let says_all = is_apply || applies(old) != applies(new) || old.last_applied != new.last_applied;
    let untouched =
        earlier.iter().filter(|earlier| !new.owns(earlier) && (new.applied.erodes || !says_all)).cloned();
    untouched.map(|earlier| if says_all { earlier.undeclared() } else { earlier }).collect()
}
