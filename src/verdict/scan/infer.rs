//! Tells from who owns a field whether a difference that admission did not record is drift.

use std::mem::discriminant;

use super::{Case, Class};
use crate::compare::{Ambiguity, Change, Difference};
use crate::config::Additions;
use crate::json::{Json, Path};
use crate::kubernetes::Manager;
use crate::kubernetes::identities::{
    edits_in_place, is_argo_cd, is_autoscaler, is_by_hand, is_interactive, writes_for_people,
};

const LEFT_OPEN: &str = "left open in git for the cluster to fill in";

impl<'a> Case<'a> {
    pub(super) fn infer(&self, path: &Path<'_>, difference: &Difference<'_>) -> Class<'a> {
        let owners = self.evidence.managers(path);
        let is_surely_sent =
            difference.change == Change::Added && !difference.may_be_default && !path.ends_in_item();
        let by_hand = self.is_by_hand(&owners, is_surely_sent);
        if let Some(class) = self.explanation(path, difference, &owners, by_hand) {
            return class;
        }
        if difference.contradicts_git && (difference.declared.is_some() || !self.declaration.erodes()) {
            let was_mutated = difference.change == Change::Changed && self.evidence.was_mutated(path);
            return if was_mutated { Class::Mutated } else { Class::Drift };
        }
        // Scaling to zero leaves no manager behind.
        let is_switched_off = self.is_replicas(path)
            && difference.live.and_then(Json::integer) == Some(0)
            && !self.is_controllers(&owners);
        match (self.scanner.config.additions, difference.change) {
            (Additions::Nobody, _) => Class::BuiltIn("not in git, and `additions` is `nobody`"),
            _ if by_hand || is_switched_off || self.is_left_behind(path, difference, &owners) => Class::Drift,
            (_, Change::Moved) => Class::BuiltIn("reordered, but nothing shows a hand edit"),
            _ => Class::BuiltIn("not in git, but nothing shows a hand edit"),
        }
    }

    /// What accounts for the difference, whatever git says.
    fn explanation(
        &self,
        path: &Path<'_>,
        difference: &Difference<'_>,
        owners: &[Manager<'_>],
        by_hand: bool,
    ) -> Option<Class<'a>> {
        let is_owned_by = |is_one: fn(&str) -> bool| owners.iter().any(|owner| is_one(owner.name));
        Some(Class::BuiltIn(match difference.ambiguity {
            Some(Ambiguity::ZeroValue)
                if !by_hand || difference.live.is_none() || is_owned_by(writes_for_people) =>
            {
                "a zero value, which programs add and drop as they write an object back"
            }
            Some(Ambiguity::PinnedDigest)
                if !is_owned_by(edits_in_place) && self.may_be_webhooks(path, owners) =>
            {
                return Some(Class::Mutated);
            }
            Some(Ambiguity::BlankInGit) if !by_hand || owners.iter().all(|owner| owner.applied) => LEFT_OPEN,
            Some(Ambiguity::DependentDefault) => "the server's default",
            _ if self.may_be_conversion(path, difference) && !is_owned_by(edits_in_place) => {
                "read in another API version, which may have it elsewhere or in another form"
            }
            _ if by_hand => return None,
            Some(Ambiguity::EmptyString) if self.is_controllers(owners) => {
                "left empty in git, and filled in by a controller"
            }
            Some(Ambiguity::ControllerFilled) => LEFT_OPEN,
            _ if path.is(&["metadata", "labels", "app.kubernetes.io/instance"])
                && is_owned_by(is_argo_cd) =>
            {
                "Argo CD's tracking label"
            }
            _ if self.is_replicas(path) && (self.has_autoscaler || is_owned_by(is_autoscaler)) => {
                "replicas set by an autoscaler"
            }
            _ => return None,
        }))
    }

    fn is_by_hand(&self, owners: &[Manager<'_>], is_surely_sent: bool) -> bool {
        match self.declaration.applied().filter(|applied| applied.erodes) {
            Some(applied) => {
                owners.iter().any(|owner| is_by_hand(owner.name) && !self.predecessors.contains(&owner.name))
                    && !owners.iter().any(|owner| applied.applier.writes_as(owner.name))
            }
            // A list that is applied as a whole has defaults and other webhooks' entries inside it.
            None => owners.iter().any(|owner| {
                is_interactive(owner.name) && (owner.exactly || !owner.applied || is_surely_sent)
            }),
        }
    }

    /// Conversion moves fields and changes their types, but leaves labels and a plain value as they are.
    fn may_be_conversion(&self, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        let keeps_type = difference
            .declared
            .zip(difference.live)
            .is_some_and(|(git, live)| discriminant(git) == discriminant(live));
        let is_label = path.keys().take(2).eq(["metadata", "labels"]);
        self.version != self.declaration.object.version && !keeps_type && !is_label
    }

    fn is_replicas(&self, path: &Path<'_>) -> bool {
        self.replicas_path.as_ref().is_some_and(|keys| path.is(keys))
    }

    fn is_controllers(&self, owners: &[Manager<'_>]) -> bool {
        !owners.is_empty() && !owners.iter().any(|owner| self.evidence.is_appliers(owner))
    }

    /// What a webhook changes stays with whoever sent the manifest.
    fn may_be_webhooks(&self, path: &Path<'_>, owners: &[Manager<'_>]) -> bool {
        let has_applied = |owner: &Manager<'_>| owner.applied || self.evidence.is_appliers(owner);
        self.evidence.last_apply_differs(path) != Some(true) && owners.iter().all(has_applied)
    }

    /// A client-side apply goes on owning such a value, and a server-side one leaves it to nobody.
    fn is_left_behind(&self, path: &Path<'_>, difference: &Difference<'_>, owners: &[Manager<'_>]) -> bool {
        let lingers = || self.declaration.schema(self.version).field(path).lingers;
        let is_appliers = match owners {
            [] => self.evidence.has_server_side_apply() && !self.evidence.is_exhausted(),
            _ => !self.declaration.erodes() && owners.iter().all(|owner| self.evidence.is_appliers(owner)),
        };
        difference.change == Change::Added && is_appliers && lingers()
    }
}
