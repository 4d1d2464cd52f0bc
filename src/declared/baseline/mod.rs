//! An object's baseline: what its applier last applied. Only this module knows where that comes from.
//!
//! ```text
//!   a listed source ───────────────────────────────────────────────┐
//!   a Helm release's record ───────────────────────────────────────┤
//!   last-applied ────────────────────────┐                         ├─> resolve ─> Baseline
//!   the applier's managedFields entries ─┴─ plus the saved values ─┘
//! ```
//!
//! The API server gives a field to whoever last wrote it, so other writes take fields from the applier.
//! The rule is that no write but the applier's changes the baseline: for each admitted write, `remember`
//! saves what the object would otherwise lose, whatever the verdict was.

mod applied_state;
mod apply;
mod hand_edits;
mod last_applied;
mod managed_fields;
mod recreated;
mod release;
mod remember;
mod replicas;
mod saved;
mod tampering;

use std::cell::OnceCell;
use std::time::Duration;

use jiff::Timestamp;

use super::unmanaged::Creation;
use super::{Applied, AppliedAt, Declaration, Declared, Owners, Snapshot, Unguarded};
use crate::compare::exact;
use crate::config::Applier;
use crate::json::{Json, Path};
use crate::kubernetes::{KindSchema, LiveObject, ObjectRef, Resource, claims};
use applied_state::AppliedState;
pub use applied_state::is_appliers;
use hand_edits::HandEdit;
pub use recreated::recreated_annotation;
pub use remember::{AdmittedWrite, Changes};
pub use saved::KEY;
use saved::SavedBaseline;
pub use tampering::Tampering;

/// All that a baseline depends on, besides the object.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub snapshot: &'a Snapshot,
    pub owners: &'a Owners,
    pub now: Timestamp,
}

/// What we have of the stored object.
#[derive(Clone, Copy)]
pub enum Observed<'a> {
    /// It is being created.
    Nothing,
    Object(&'a LiveObject<'a>),
    /// Only its replica count and the managers of that, because the object could not be read.
    Scale(&'a LiveObject<'a>),
}

pub enum Resolution<'a> {
    /// Several sources or revisions can have one object, so there may be more than one baseline.
    Guarded(Vec<Baseline<'a>>),
    Unguarded(Box<Baseline<'a>>, Unguarded),
    /// Admission saw a person create it, and no applier has taken it over.
    Unmanaged(Creation),
    Undeclared,
}

pub struct Baseline<'a> {
    /// Read only when it is asked for, as many writes change nothing that is compared.
    desired: OnceCell<Json<'a>>,
    origin: Origin<'a>,
    live: Option<&'a LiveObject<'a>>,
    saved: Option<SavedBaseline>,
    unreviewed: OnceCell<Vec<HandEdit>>,
}

enum Origin<'a> {
    Listed(Declaration<'a>),
    Release(AppliedState<'a>, &'a Declared),
    Applied(AppliedState<'a>),
}

/// Finds what declares an object. A listed source wins over a Helm release, and that over what an applier left on
/// the object.
pub fn resolve<'a>(world: World<'a>, id: ObjectRef<'a>, observed: Observed<'a>) -> Resolution<'a> {
    let World { snapshot, owners, now } = world;
    let (appliers, resource) = (&snapshot.config.appliers, snapshot.resource(id.group, id.kind));
    let live = match observed {
        Observed::Nothing => None,
        Observed::Object(live) | Observed::Scale(live) => Some(live),
    };
    let listed = snapshot.declarations_of(id);
    if !listed.is_empty() {
        return Resolution::Guarded(
            listed.into_iter().map(|listed| Baseline::listed(listed, live)).collect(),
        );
    }
    let baseline = match observed {
        Observed::Nothing => None,
        Observed::Object(live) => Baseline::applied(id, live, resource, appliers, owners),
        Observed::Scale(scale) => replicas::baseline_of_scale(id, scale, resource, appliers, owners),
    };
    let Observed::Object(live) = observed else {
        return baseline.map_or(Resolution::Undeclared, |baseline| Resolution::Guarded(vec![baseline]));
    };
    let mut baselines = release::baselines(world, id, live, resource, baseline.as_ref());
    baselines.extend(baseline.filter(|_| baselines.is_empty()));
    let unguarded = baselines.first().map(|first| first.unguarded(now, snapshot.config.scan.grace.0));
    if let Some(creation) = Creation::on(id, live).filter(|_| snapshot.config.unmanaged.enabled) {
        // What a person makes with Helm or kubectl looks just like the pipeline's.
        let is_appliers = |applied: &Applied<'_>| !applied.applier.run_by_people || applied.has_adopted(id);
        if unguarded != Some(None)
            || !baselines.first().and_then(Baseline::applied_by).is_some_and(is_appliers)
        {
            return Resolution::Unmanaged(creation);
        }
    }
    match unguarded {
        None => Resolution::Undeclared,
        Some(None) => Resolution::Guarded(baselines),
        Some(Some(why)) => Resolution::Unguarded(Box::new(baselines.swap_remove(0)), why),
    }
}

impl<'a> Baseline<'a> {
    fn listed(declaration: Declaration<'a>, live: Option<&'a LiveObject<'a>>) -> Self {
        let saved = live.and_then(SavedBaseline::on).filter(|saved| saved.manager.is_empty());
        Self::new(Origin::Listed(declaration), live, saved)
    }

    /// What one of `appliers` applied, whether or not a source lists the object, and whether or not it is guarded.
    pub fn applied(
        id: ObjectRef<'a>,
        live: &'a LiveObject<'a>,
        resource: Option<&'a Resource>,
        appliers: &'a [Applier],
        owners: &'a Owners,
    ) -> Option<Self> {
        let saved = SavedBaseline::on(live);
        let state = AppliedState::find(id, live, resource, saved.as_ref(), appliers, owners)?;
        let saved = saved.and_then(|saved| saved.in_force(&state));
        Some(Self::new(Origin::Applied(state), Some(live), saved))
    }

    fn new(origin: Origin<'a>, live: Option<&'a LiveObject<'a>>, saved: Option<SavedBaseline>) -> Self {
        Self { desired: OnceCell::new(), origin, live, saved, unreviewed: OnceCell::new() }
    }

    /// One whose applied state has this `content`, whatever the object shows.
    fn with_content(state: AppliedState<'a>, content: Json<'a>, saved: Option<SavedBaseline>) -> Self {
        let live = state.live;
        let baseline = Self::new(Origin::Applied(state), Some(live), saved);
        baseline.desired.get_or_init(|| baseline.restore(content, live));
        baseline
    }

    /// The declared fields. One that is declared with a value that we could not save is [`Json::Unknown`].
    pub fn desired(&self) -> &Json<'a> {
        self.desired.get_or_init(|| match &self.origin {
            Origin::Listed(declaration) => declaration.tree().into_owned(),
            Origin::Release(_, manifest) => manifest.tree(),
            Origin::Applied(state) => {
                self.recreated_content(state).unwrap_or_else(|| self.restore(state.content(), state.live))
            }
        })
    }

    /// Puts the saved values back into `content`.
    fn restore(&self, mut content: Json<'a>, live: &'a LiveObject<'a>) -> Json<'a> {
        let Some(saved) = &self.saved else { return content };
        // A value that was saved as "the same as the live one" is lost if a hand edit has passed us by.
        let live = if self.hand_edits(live, saved.reviewed_at).is_empty() { &live.tree } else { &Json::Null };
        exact::restore(&saved.values, &mut content, live);
        content
    }

    pub fn schema(&self, version: &str) -> KindSchema<'_> {
        match &self.origin {
            Origin::Listed(declaration) => declaration.schema(version),
            Origin::Release(state, _) | Origin::Applied(state) => {
                state.applied.declaration(state.id, state.resource, &Json::Null).schema(version)
            }
        }
    }

    pub fn declaration(&self) -> Declaration<'_> {
        match &self.origin {
            Origin::Listed(declaration) => *declaration,
            Origin::Release(state, _) | Origin::Applied(state) => {
                state.applied.declaration(state.id, state.resource, self.desired())
            }
        }
    }

    /// Why an applied object is not guarded, if it is not. An inventory follows an apply within `grace`.
    pub fn unguarded(&self, now: Timestamp, grace: Duration) -> Option<Unguarded> {
        let state = self.applied_state()?;
        // What is declared decides, so that an edit cannot opt an object out. Managed fields are part of the live object.
        let excluded_by = |manifest| state.applied.excluded_by(state.id, manifest);
        let may_be_excluded =
            self.is_saved() || !self.is_from_managed_fields() || excluded_by(&state.live.tree).is_some();
        let excluded = match self.is_as_recreated() {
            true => state.applied.has_skipped(state.live).then_some(Unguarded::Skipped),
            false => may_be_excluded.then(|| excluded_by(self.desired())).flatten(),
        };
        excluded.or_else(|| {
            state.applied.let_go(state.id, state.live, AppliedAt::new(state.applied_at(), now, grace))
        })
    }

    /// Whether the object has an annotation with saved values, in any format.
    pub fn is_annotated(&self) -> bool {
        self.live.and_then(SavedBaseline::on).is_some()
    }

    /// Whether the baseline has a part that the object's own records do not show.
    fn is_saved(&self) -> bool {
        self.saved.is_some()
    }

    /// Who applied the object. `None` for a listed source.
    pub fn applied_by(&self) -> Option<&Applied<'a>> {
        self.applied_state().map(|state| &state.applied)
    }

    fn applied_state(&self) -> Option<&AppliedState<'a>> {
        match &self.origin {
            Origin::Listed(_) => None,
            Origin::Release(state, _) | Origin::Applied(state) => Some(state),
        }
    }

    /// Such a baseline lacks whatever was taken from the applier by a write that we did not review.
    pub fn is_from_managed_fields(&self) -> bool {
        self.applied_by().is_some_and(|applied| applied.from_managed_fields)
    }

    /// Whether it has fields that git may not, as when the server has folded the applier's entry into others'.
    pub fn may_have_others_fields(&self) -> bool {
        self.is_as_recreated()
            || (self.is_from_managed_fields() && self.applied_state().is_some_and(|state| state.is_folded))
    }

    /// Whether git may declare `path` although `desired` lacks it.
    pub fn may_have_lost(&self, path: &Path<'_>) -> bool {
        let mut values = self.saved.iter().flat_map(|saved| &saved.values);
        self.is_from_managed_fields()
            && !self.is_recreated()
            && self.unreviewed().iter().any(|edit| !edit.applied_since && claims(&edit.fields, path))
            && !values.any(|value| value.is_absent() && value.covers(path))
    }

    /// Whether a hand edit that the drift annotation does not account for may have written `path`.
    pub fn has_unreviewed_edit(&self, path: &Path<'_>) -> bool {
        self.unreviewed().iter().any(|edit| claims(&edit.fields, path))
    }

    fn unreviewed(&self) -> &[HandEdit] {
        self.unreviewed.get_or_init(|| {
            let mut edits = self.saved.as_ref().map(|saved| saved.unreviewed.clone()).unwrap_or_default();
            let reviewed_at = self.saved.as_ref().and_then(|saved| saved.reviewed_at);
            let later = self.live.map(|live| self.hand_edits(live, reviewed_at)).unwrap_or_default();
            hand_edits::merge(&mut edits, later);
            edits
        })
    }
}
