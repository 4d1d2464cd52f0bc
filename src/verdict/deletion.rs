//! Judges a delete, and what it takes with it.

use super::mode::ModeChoice;
use super::request::Judge;
use super::requester::Requester;
use super::review::LazyObject;
use super::{Drift, NoVerdict, Offence, Verdict};
use crate::config::Config;
use crate::declared::{Applied, Declaration, Snapshot};
use crate::ignore::{Filter, JqSteps};
use crate::json::{Object, Path};

/// A Namespace or CRD. The API server sends no review that we could refuse for what goes with it.
#[derive(Clone, Copy)]
enum CascadeParent<'a> {
    Namespace(&'a str),
    Definition { group: &'a str, kind: &'a str },
}

impl<'a> CascadeParent<'a> {
    fn may_be(group: &str, kind: &str) -> bool {
        matches!((group, kind), ("", "Namespace") | ("apiextensions.k8s.io", "CustomResourceDefinition"))
    }

    /// `doomed` is of a kind that may be one.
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

    /// The declarations of each object in it: those that sources list, then those that these owners do.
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
            .flat_map(Applied::inventory)
            .filter(move |it| self.holds(it) && !snapshot.lists(it.object));
        listed
            .map(|(kind, entries)| snapshot.declarations(kind, entries))
            .chain(applied.map(|declaration| vec![declaration]))
    }
}

impl Judge<'_, '_> {
    /// `own` are the declarations of the object itself.
    pub fn deletion(&self, own: Vec<Declaration<'_>>) -> Result<Option<Verdict>, NoVerdict> {
        let kind = &self.request.kind;
        let may_hold = CascadeParent::may_be(&kind.group, &kind.name);
        if own.is_empty() && !may_hold {
            return Ok(None);
        }
        if may_hold && self.context.only_light_work {
            return Err(NoVerdict::TooHeavy);
        }
        let doomed = self.request.old_object.as_ref().map(LazyObject::get).transpose()?;
        let parent = doomed.filter(|_| may_hold).and_then(|doomed| CascadeParent::of(&kind.name, doomed));
        let snapshot = self.context.snapshot;
        let owners = self.context.owners.applied(&snapshot.config.appliers).take_while(|_| may_hold);
        let owners: Vec<_> = owners.filter(|it| !it.applies_as(&self.request.user_info.username)).collect();
        let mut contents =
            parent.into_iter().flat_map(|parent| parent.contents(snapshot, &owners)).peekable();
        if own.is_empty() && contents.peek().is_none() {
            return Ok(None);
        }
        let is_finishing = doomed.is_some_and(|doomed| doomed.metadata("deletionTimestamp").is_some());
        if is_finishing || self.requester == Requester::Trusted {
            return Ok(Some(Verdict::default()));
        }

        // The strictest of all that would be lost decides; among equals the first, which is the object itself.
        let (mut strictest, mut held) = (None::<(Vec<_>, usize, ModeChoice, bool)>, 0);
        for (lost, is_held) in [(own, false)].into_iter().chain(contents.map(|lost| (lost, true))) {
            let is_guarded = !is_wholly_ignored(&snapshot.config, &lost);
            let Some((decisive, choice)) = self.softest(&lost).filter(|_| is_guarded) else { continue };
            held += usize::from(is_held);
            if strictest.as_ref().is_none_or(|(_, _, so_far, _)| choice.mode > so_far.mode) {
                strictest = Some((lost, decisive, choice, is_held));
            }
        }
        let parent = format!("{} {}", kind.name, self.request.object_name()?);
        let drift = strictest.map(|(lost, decisive, choice, is_held)| {
            let offence =
                if is_held { Offence::CascadeDeleted { parent, more: held - 1 } } else { Offence::Deleted };
            Drift::new(&lost, decisive, choice, offence)
        });
        Ok(Some(Verdict { drift, ..Verdict::default() }))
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
