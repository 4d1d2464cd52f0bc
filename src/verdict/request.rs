//! The verdict on one admission request.

use super::mode::ModeChoice;
use super::requester::Requester;
use super::review::{LazyObject, Operation, Request};
use super::write::{Judged, Write};
use super::{Context, Drift, NoVerdict, Offence, Verdict, scale};
use crate::declared::annotation::{self, Annotation};
use crate::declared::{Declaration, Snapshot};
use crate::ignore::Jq;
use crate::json::Object;
use crate::kubernetes::{ObjectRef, status_carries_annotations};

/// Comparing with a declaration of more values than this is not light work.
const LIGHT_VALUES: usize = 8_000;

#[derive(Clone, Copy)]
pub struct Judge<'r, 'a> {
    pub context: &'r Context<'r>,
    pub request: &'r Request<'a>,
    pub requester: Requester,
}

/// Whether judging will surely read the request's objects, going by what comes before them.
pub fn needs_trees(snapshot: &Snapshot, request: &Request<'_>) -> bool {
    let Request { kind, namespace, name, .. } = request;
    let id = ObjectRef { group: &kind.group, version: &kind.version, kind: &kind.name, namespace, name };
    let may_be_applied = !snapshot.config.appliers.is_empty() && request.operation != Operation::Create;
    request.sub_resource.is_empty()
        && (may_be_applied || snapshot.lists(id))
        && Requester::of(&request.user_info, &snapshot.config) != Requester::Trusted
}

/// `None` if the request touches nothing that git declares.
pub fn judge(context: &Context<'_>, request: &Request<'_>) -> Result<Option<Verdict>, NoVerdict> {
    let snapshot = context.snapshot;
    let kind = match request.sub_resource.as_ref() {
        "" => snapshot.kind(&request.kind.group, &request.kind.name),
        "scale" => snapshot.kind_of_resource(&request.resource.group, &request.resource.name),
        "status" if status_carries_annotations(&request.kind.group, &request.kind.name) => {
            snapshot.kind(&request.kind.group, &request.kind.name)
        }
        _ => return Ok(None),
    };
    let listed = match kind {
        Some(kind) => snapshot.declarations(kind, kind.find(&request.namespace, request.object_name()?)),
        None => Vec::new(),
    };
    let judge = || Judge { context, request, requester: Requester::of(&request.user_info, &snapshot.config) };
    match (request.operation, &request.object) {
        // A listed source wins over the record.
        _ if listed.is_empty() && !snapshot.config.appliers.is_empty() => judge().by_record(),
        (Operation::Delete, _) => judge().deletion(listed),
        (Operation::Create | Operation::Update, Some(new)) if !listed.is_empty() => {
            judge().write(&listed, new).map(Some)
        }
        _ => Ok(None),
    }
}

impl<'a> Judge<'_, 'a> {
    /// Of several declarations the softest decides, so that nothing is rejected by luck of order.
    pub fn softest(&self, declarations: &[Declaration<'_>]) -> Option<(usize, ModeChoice)> {
        let modes =
            declarations.iter().map(|declaration| ModeChoice::of(self.context, self.request, declaration));
        modes.enumerate().min_by_key(|(_, choice)| choice.mode)
    }

    fn write(&self, declarations: &[Declaration<'_>], new: &LazyObject<'a>) -> Result<Verdict, NoVerdict> {
        let old = self.request.old_object.as_ref().filter(|_| self.request.operation == Operation::Update);
        let recorded =
            Annotation::read(old.map(|old| old.annotation(annotation::KEY)).transpose()?.flatten());
        let Some((decisive, _)) = self
            .softest(declarations)
            .filter(|_| self.requester != Requester::Trusted || !recorded.is_empty())
        else {
            return Ok(Verdict::default());
        };
        let write = self.write_of(new.get()?, old.map(LazyObject::get).transpose()?, &recorded);
        let mut judged = self.against(&declarations[decisive], &write)?;
        // A write that suits any one declaration is not drift.
        for (_, other) in declarations.iter().enumerate().filter(|(position, _)| *position != decisive) {
            let alternative = self.against(other, &write)?;
            if alternative.fields.total == 0 && (judged.fields.total > 0 || alternative.carried.is_empty()) {
                judged = alternative;
            }
        }
        Ok(self.conclude(declarations, decisive, judged))
    }

    pub fn write_of<'w>(
        &'w self,
        new: &'w Object<'w>,
        old: Option<&'w Object<'w>>,
        recorded: &'w Annotation,
    ) -> Write<'w, 'static> {
        let field_manager = self.request.field_manager.as_deref();
        Write {
            context: self.context,
            new,
            old,
            requester: self.requester,
            field_manager,
            recorded,
            applied: None,
        }
    }

    pub fn conclude(&self, declarations: &[Declaration<'_>], decisive: usize, judged: Judged) -> Verdict {
        let Judged { fields, carried, rule_uses, .. } = judged;
        let mode = || ModeChoice::of(self.context, self.request, &declarations[decisive]);
        let drift =
            (fields.total > 0).then(|| Drift::new(declarations, decisive, mode(), Offence::Fields(fields)));
        Verdict { drift, carried, rule_uses, ..Verdict::default() }
    }

    pub fn against(&self, declaration: &Declaration<'_>, write: &Write<'_, '_>) -> Result<Judged, NoVerdict> {
        let git = declaration.tree();
        if self.context.only_light_work && declaration.source().is_some() && git.size() > LIGHT_VALUES {
            return Err(NoVerdict::TooHeavy);
        }
        let judged = if self.request.sub_resource.is_empty() {
            write.judge(declaration, &git)
        } else if let ("status", Some(old)) = (&*self.request.sub_resource, write.old) {
            // The server keeps the old spec, whatever is sent.
            let (mut new, keys) =
                (Object { tree: old.tree.clone(), ..*write.new }, ["metadata", "annotations"]);
            new.tree.set(&keys, write.new.tree.at(&keys).cloned().unwrap_or_default());
            Write { new: &new, ..*write }.judge(declaration, &git)
        } else if let (Some(path), Some(old)) =
            (scale::replicas_path(declaration.object, declaration.resource, &git), write.old)
        {
            let [new, old] = [write.new, old].map(|scale| scale::parent_with(scale, &git, &path));
            Write { new: &new, old: Some(&old), ..*write }.judge(declaration, &git)
        } else {
            Judged::default()
        };
        let ran_out = judged.rule_uses.iter().any(|it| it.failure == Some(Jq::OUT_OF_STEPS));
        if ran_out && self.context.only_light_work { Err(NoVerdict::TooHeavy) } else { Ok(judged) }
    }
}
