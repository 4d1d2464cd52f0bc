//! The verdict on one admission request.

use super::annotation::{self, Annotation};
use super::requester::Requester;
use super::review::{LazyObject, Operation, Request};
use super::write::{Fields, Judged, Write};
use super::{deletion, scale};
use crate::config::Mode;
use crate::declared::{Entry, Kind, Snapshot, Source};
use crate::ignore::RuleUse;
use crate::problem::Place;

#[derive(Default)]
pub struct Verdict<'s> {
    pub drift: Option<Drift<'s>>,
    /// What remains of the old object's drift annotation.
    pub carried: Annotation,
    pub rule_uses: Vec<RuleUse>,
}

pub struct Drift<'s> {
    pub kind: &'s Kind,
    /// The declaration that decides the mode.
    pub entry: &'s Entry,
    /// Every declaration of that object.
    pub declarations: &'s [Entry],
    pub offence: Offence,
}

pub enum Offence {
    Fields(Fields),
    Deleted,
    /// A Namespace or CRD is deleted, and with it the object and this many more.
    HolderDeleted {
        holder: String,
        more: usize,
    },
}

impl Drift<'_> {
    /// Where git has the first field that differs, or else the object.
    pub fn place(&self) -> Place {
        let first = match &self.offence {
            Offence::Fields(fields) => fields.findings.first(),
            _ => None,
        };
        first.map_or_else(|| self.entry.object.place(), |finding| finding.place.clone())
    }
}

struct Judge<'s, 'r, 'a> {
    snapshot: &'s Snapshot,
    request: &'r Request<'a>,
    mode_of: &'r dyn Fn(&Source) -> Mode,
}

/// Whether judging will surely read the request's objects, going by what comes before them.
pub fn needs_trees(snapshot: &Snapshot, request: &Request<'_>) -> bool {
    let kind =
        snapshot.kind(&request.kind.group, &request.kind.name).filter(|_| request.sub_resource.is_empty());
    kind.is_some_and(|kind| !kind.find(&request.namespace, &request.name).is_empty())
        && Requester::of(&request.user_info, &snapshot.config) != Requester::Trusted
}

/// `None` if the request touches nothing that git declares.
pub fn judge<'s>(
    snapshot: &'s Snapshot,
    request: &Request<'_>,
    mode_of: &dyn Fn(&Source) -> Mode,
) -> serde_json::Result<Option<Verdict<'s>>> {
    let judge = Judge { snapshot, request, mode_of };
    let kind = match request.sub_resource.as_ref() {
        "" => snapshot.kind(&request.kind.group, &request.kind.name),
        "scale" => snapshot.kind_of_resource(&request.resource.group, &request.resource.name),
        _ => return Ok(None),
    };
    let declared = match kind {
        Some(kind) => Some((kind, kind.find(&request.namespace, judge.name()?)))
            .filter(|(_, entries)| !entries.is_empty()),
        None => None,
    };
    match (request.operation, &request.object, declared) {
        (Operation::Delete, ..) => judge.deletion(declared),
        (Operation::Create | Operation::Update, Some(new), Some((kind, entries))) => {
            judge.write(kind, entries, new).map(Some)
        }
        _ => Ok(None),
    }
}

impl<'s, 'a> Judge<'s, '_, 'a> {
    fn name(&self) -> serde_json::Result<&str> {
        match self.request.old_object.as_ref().or(self.request.object.as_ref()) {
            Some(object) if self.request.name.is_empty() => {
                Ok(object.get()?.metadata("name").unwrap_or_default())
            }
            _ => Ok(&self.request.name),
        }
    }

    fn requester(&self) -> Requester {
        Requester::of(&self.request.user_info, &self.snapshot.config)
    }

    /// Of several declarations the softest decides, so that nothing is rejected by luck of order.
    fn softest(&self, entries: &'s [Entry]) -> Option<&'s Entry> {
        entries.iter().min_by_key(|entry| (self.mode_of)(&entry.source))
    }

    fn write(
        &self,
        kind: &'s Kind,
        entries: &'s [Entry],
        new: &LazyObject<'a>,
    ) -> serde_json::Result<Verdict<'s>> {
        let requester = self.requester();
        let old = self.request.old_object.as_ref().filter(|_| self.request.operation == Operation::Update);
        let recorded =
            Annotation::read(old.map(|old| old.annotation(annotation::KEY)).transpose()?.flatten());
        let Some(decisive) =
            self.softest(entries).filter(|_| requester != Requester::Trusted || !recorded.paths.is_empty())
        else {
            return Ok(Verdict::default());
        };
        let write = Write {
            new: new.get()?,
            old,
            requester,
            field_manager: self.request.field_manager.as_deref(),
            recorded: &recorded,
        };

        let mut judged = self.against(kind, decisive, &write)?;
        // A write that suits any one declaration is not drift.
        for other in entries.iter().filter(|entry| !std::ptr::eq(*entry, decisive)) {
            let alternative = self.against(kind, other, &write)?;
            if alternative.fields.total == 0
                && (judged.fields.total > 0 || alternative.carried.paths.is_empty())
            {
                judged = alternative;
            }
        }
        let Judged { fields, carried, rule_uses } = judged;
        let drift = (fields.total > 0).then_some(Drift {
            kind,
            entry: decisive,
            declarations: entries,
            offence: Offence::Fields(fields),
        });
        Ok(Verdict { drift, carried, rule_uses })
    }

    fn against(&self, kind: &Kind, entry: &Entry, write: &Write<'_, 'a>) -> serde_json::Result<Judged> {
        let git = entry.object.tree();
        if self.request.sub_resource.is_empty() {
            return write.judge(&self.snapshot.config, kind, entry, &git);
        }
        let (Some(path), Some(old)) = (scale::replicas_path(kind, &entry.object, &git), write.old) else {
            return Ok(Judged::default());
        };
        let new = scale::parent_with(write.new, &git, &path);
        let old = LazyObject::Read(scale::parent_with(old.get()?, &git, &path));
        Write { new: &new, old: Some(&old), ..*write }.judge(&self.snapshot.config, kind, entry, &git)
    }

    fn deletion(&self, declared: Option<(&'s Kind, &'s [Entry])>) -> serde_json::Result<Option<Verdict<'s>>> {
        let kind = &self.request.kind;
        let may_hold = matches!(kind.name.as_ref(), "Namespace" | "CustomResourceDefinition");
        let doomed = self
            .request
            .old_object
            .as_ref()
            .filter(|_| declared.is_some() || may_hold)
            .map(LazyObject::get)
            .transpose()?;
        let mut contents = doomed
            .map(|doomed| deletion::contents(self.snapshot, &kind.group, &kind.name, doomed))
            .unwrap_or_default();
        if declared.is_none() && contents.is_empty() {
            return Ok(None);
        }
        let is_finishing = doomed.is_some_and(|doomed| doomed.metadata("deletionTimestamp").is_some());
        if is_finishing || self.requester() == Requester::Trusted {
            return Ok(Some(Verdict::default()));
        }

        let is_guarded =
            |(_, entries): &(&Kind, &[Entry])| !deletion::is_wholly_ignored(&self.snapshot.config, entries);
        contents.retain(is_guarded);
        let (holder, more) = (format!("{} {}", kind.name, self.name()?), contents.len().saturating_sub(1));
        // The strictest of all that would be lost decides; among equals the last, which is the object itself.
        let lost = contents
            .iter()
            .rev()
            .map(|lost| (*lost, true))
            .chain(declared.filter(is_guarded).map(|lost| (lost, false)));
        let decisive = (lost
            .filter_map(|((kind, entries), is_held)| Some((kind, self.softest(entries)?, entries, is_held))))
        .max_by_key(|(_, entry, ..)| (self.mode_of)(&entry.source));
        let drift = decisive.map(|(kind, entry, declarations, is_held)| {
            let offence = if is_held { Offence::HolderDeleted { holder, more } } else { Offence::Deleted };
            Drift { kind, entry, declarations, offence }
        });
        Ok(Some(Verdict { drift, ..Verdict::default() }))
    }
}
