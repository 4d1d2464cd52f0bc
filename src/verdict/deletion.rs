//! Judges a delete, and what it takes with it.

use std::cmp::Reverse;

use super::mode::ModeChoice;
use super::{Context, Drift, Fetched, Judge, NoVerdict, Offence, Requester, Verdict};
use crate::config::Config;
use crate::declared::baseline::{Baseline, Observed, Resolution, World, resolve};
use crate::declared::{Applied, Declaration, Snapshot};
use crate::ignore::{Filter, JqSteps};
use crate::json::{Object, Path};
use crate::kubernetes::LiveObject;
use crate::kubernetes::review::{Operation, Request};

/// A Namespace or CRD. The API server sends no review that we could refuse for what goes with it.
#[derive(Clone, Copy)]
enum CascadeParent<'a> {
    Namespace(&'a str),
    Definition { group: &'a str, kind: &'a str },
}

impl<'a> CascadeParent<'a> {
    fn of(kind: &str, doomed: &'a Object<'_>) -> Option<Self> {
        Some(match kind {
            "Namespace" => Self::Namespace(doomed.metadata("name")?),
            _ => Self::Definition {
                group: doomed.tree.text_at(&["spec", "group"])?,
                kind: doomed.tree.text_at(&["spec", "names", "kind"])?,
            },
        })
    }

    fn holds(self, declaration: &Declaration<'_>) -> bool {
        match (self, declaration.object) {
            (Self::Namespace(name), object) => declaration.is_namespaced && object.namespace == name,
            (Self::Definition { group, kind }, object) => (object.group, object.kind) == (group, kind),
        }
    }

    /// The declarations of each object in it: those that sources list, then those that these owners and
    /// Helm releases do.
    fn contents<'s>(
        self,
        snapshot: &'s Snapshot,
        owners: &'s [Applied<'s>],
    ) -> impl Iterator<Item = Vec<Declaration<'s>>> {
        let listed = snapshot.objects().filter(move |(kind, entries)| {
            entries.iter().all(|entry| self.holds(&snapshot.declaration(kind, entry)))
        });
        let applied = owners
            .iter()
            .flat_map(|owner| owner.inventory(snapshot))
            .filter(move |listed| self.holds(listed) && !snapshot.lists(listed.object));
        listed
            .map(|(kind, entries)| snapshot.declarations(kind, entries))
            .chain(applied.map(|declaration| vec![declaration]))
    }
}

/// Whether the request deletes a Namespace or a CRD.
pub fn may_cascade(request: &Request<'_>) -> bool {
    let kind = (&*request.kind.group, &*request.kind.name);
    request.operation == Operation::Delete
        && matches!(kind, ("", "Namespace") | ("apiextensions.k8s.io", "CustomResourceDefinition"))
}

/// A declared object that a delete would remove, and the mode that holds for it.
struct Loss<'d> {
    declarations: Vec<Declaration<'d>>,
    decisive: usize,
    choice: ModeChoice,
}

/// `None` if the delete removes nothing that is declared.
pub fn judge(judge: &Judge<'_, '_>) -> Result<Option<Verdict>, NoVerdict> {
    let Judge { context, request, subject, .. } = *judge;
    let World { snapshot, owners, .. } = context.world;
    let parent = subject
        .old
        .as_ref()
        .filter(|_| may_cascade(request))
        .and_then(|old| CascadeParent::of(subject.id.kind, old));
    let owners: Vec<_> = parent.iter().flat_map(|_| owners.applied(&snapshot.config.appliers)).collect();
    let is_requesters = |declaration: &Declaration<'_>| {
        let is_applier = |applied: &Applied<'_>| {
            applied.is_applier(declaration.object, &request.user_info, None, &snapshot.config)
        };
        declaration.applied().is_some_and(is_applier)
    };
    let contents = parent.into_iter().flat_map(|parent| parent.contents(snapshot, &owners));
    let mut contents = contents.filter(|declarations| !declarations.iter().any(is_requesters)).peekable();
    if judge.baselines.is_empty() && contents.peek().is_none() {
        return Ok(None);
    }
    let is_finishing = subject.old.as_ref().is_some_and(|old| old.metadata("deletionTimestamp").is_some());
    if is_finishing || judge.requester == Requester::Trusted {
        return Ok(Some(Verdict::default()));
    }

    let loss = |declarations| Loss::of(judge, declarations);
    let own = loss(judge.baselines.iter().map(Baseline::declaration).collect());
    let mut contents: Vec<_> = contents.filter_map(loss).collect();
    // The strictest mode decides. Among equals the object itself comes first, then what sources list.
    contents.sort_by_key(|loss| Reverse(loss.choice.mode));
    let total = contents.len();
    let is_stricter = |loss: &Loss<'_>| own.as_ref().is_none_or(|own| loss.choice.mode > own.choice.mode);
    for (passed, loss) in contents.into_iter().take_while(is_stricter).enumerate() {
        if loss.is_guarded(context)? {
            let parent = format!("{} {}", subject.id.kind, subject.id.name);
            let drift = Some(loss.into_drift(Offence::CascadeDeleted { parent, more: total - passed - 1 }));
            return Ok(Some(Verdict { drift, ..Verdict::default() }));
        }
    }
    Ok(Some(Verdict { drift: own.map(|own| own.into_drift(Offence::Deleted)), ..Verdict::default() }))
}

impl<'d> Loss<'d> {
    fn of(judge: &Judge<'_, '_>, declarations: Vec<Declaration<'d>>) -> Option<Self> {
        let (decisive, choice) = ModeChoice::softest(judge.context, judge.request, &declarations)?;
        let is_ignored = is_wholly_ignored(&judge.context.world.snapshot.config, &declarations);
        (!is_ignored).then_some(Self { declarations, decisive, choice })
    }

    /// Whether deleting this object by itself would be drift. An inventory also lists objects that are gone or
    /// opted out, which only the object shows. One that cannot be read is taken at the inventory's word.
    fn is_guarded(&self, context: &Context<'_>) -> Result<bool, NoVerdict> {
        let (declaration, snapshot) = (&self.declarations[self.decisive], context.world.snapshot);
        let id = declaration.object;
        let Some(resource) = snapshot.resource(id.group, id.kind).filter(|_| !declaration.has_content())
        else {
            return Ok(true);
        };
        let version = if id.version.is_empty() { resource.preferred_version() } else { id.version };
        let live = match context.fetch([id.group, version, id.namespace, &resource.plural, id.name])? {
            Fetched::Found(object) => LiveObject::new(object),
            Fetched::NotFound => return Ok(false),
            Fetched::Unreadable => return Ok(true),
        };
        let Resolution::Guarded(baselines) = resolve(context.world, id, Observed::Object(&live)) else {
            return Ok(false);
        };
        let declarations: Vec<_> = baselines.iter().map(Baseline::declaration).collect();
        Ok(!is_wholly_ignored(&snapshot.config, &declarations))
    }

    fn into_drift(self, offence: Offence) -> Drift {
        Drift::new(&self.declarations, self.decisive, self.choice, offence)
    }
}

/// Whether a rule covers the whole object, and so its deletion or absence too.
pub fn is_wholly_ignored(config: &Config, declarations: &[Declaration<'_>]) -> bool {
    declarations.iter().any(|declaration| {
        let mut rules = declaration
            .rules(config)
            .filter(|rule| rule.selector.matches_names(declaration.object))
            .peekable();
        rules.peek().is_some() && {
            let git = declaration.tree();
            Filter::new(rules, declaration.object, &git, &git, JqSteps::All)
                .by_path(&Path::default())
                .is_some()
        }
    })
}
