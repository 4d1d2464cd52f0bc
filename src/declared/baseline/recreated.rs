//! An object that its owner lists, but that somebody else has created, as `kubectl replace --force` does.
//!
//! What the applier had left went with the old object. Until the applier applies it again, the object is drift,
//! and is held to what it was created with.

use super::{AppliedState, Baseline, SavedBaseline};
use crate::declared::Applied;
use crate::declared::unmanaged::HandMade;
use crate::json::{Json, Object};
use crate::kubernetes::{KindSchema, LiveObject, ObjectRef};

/// The baseline annotation for `new`, which is being created as the field manager `manager`.
pub fn recreated_annotation(applied: &Applied<'_>, new: &Object<'_>, manager: &str) -> Option<String> {
    let new = &LiveObject::new(new);
    let saved = SavedBaseline {
        object: SavedBaseline::name_of(new),
        manager: applied.applier.managers.first()?.to_string(),
        whole: true,
        created_as: Some(manager.into()),
        ..SavedBaseline::default()
    };
    saved.after(&AppliedState::new(ObjectRef::of(new), new, None, applied.clone()))
}

impl SavedBaseline {
    /// As text. A person may write under the applier's field manager, which must not pass for an apply.
    fn after(self, state: &AppliedState<'_>) -> Option<String> {
        serde_json::to_string(&Self { applied_at: state.applied_at(), ..self }).ok()
    }
}

impl<'a> Baseline<'a> {
    pub fn is_recreated(&self) -> bool {
        self.created_as().is_some()
    }

    /// Whether `desired` has what the object was created with, and not what git has.
    pub fn is_as_recreated(&self) -> bool {
        self.is_recreated() && !self.is_from_release()
    }

    fn created_as(&self) -> Option<&str> {
        self.saved.as_ref()?.created_as.as_deref()
    }

    /// What people have written of the object.
    pub(super) fn recreated_content(&self, state: &AppliedState<'a>) -> Option<Json<'a>> {
        let made = HandMade { edit: None, manager: self.created_as()?.into() };
        let (id, version) = (state.id, state.live.api().1);
        Some(made.content(state.live, KindSchema::new(id.group, version, id.kind, state.resource)))
    }

    pub(super) fn remember_recreated(&self, new: &'a LiveObject<'a>) -> Option<String> {
        self.saved.clone()?.after(&self.applied_state()?.on(new))
    }

    /// Helm 3 sends nothing for an object that already matches. The release's manifest then tells all.
    pub(super) fn is_released_since(&self) -> bool {
        let release =
            self.applied_by().and_then(|applied| applied.release).filter(|_| self.is_from_release());
        release
            .zip(self.live)
            .is_some_and(|(release, live)| release.unsettled.is_none() && release.written_at > live.created())
    }
}
