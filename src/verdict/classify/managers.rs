//! Whether a difference that a scan finds is drift, going by the drift annotation and the field's managers.

use std::mem::discriminant;
use std::sync::Arc;

use super::{ARGO_CD_STATE, Class, Classifier};
use crate::compare::{Ambiguity, Change, Difference};
use crate::config::Additions;
use crate::declared::Applied;
use crate::declared::annotation::PathIndex;
use crate::declared::release::NAME_MARK;
use crate::ignore::Rule;
use crate::json::{Json, Path};
use crate::kubernetes::identities::{
    edits_in_place, is_argo_cd, is_autoscaler, is_by_hand, is_interactive, is_kubectl_apply,
    writes_for_people,
};
use crate::kubernetes::{Autoscaling, Manager, OpenApi, is_argo_cd_state};

const LEFT_OPEN: &str = "left open in the manifest for the cluster to fill in";

pub struct Managers<'s> {
    pub annotation: &'s PathIndex<'s>,
    pub openapi: Option<&'s OpenApi>,
    pub replicas_path: Option<Vec<&'s str>>,
    pub autoscaling: Autoscaling,
}

/// One difference, with who manages its field.
struct Field<'f, 's, 'a> {
    classifier: &'f Classifier<'s, 'a>,
    path: &'f Path<'f>,
    difference: &'f Difference<'f>,
    managers: Vec<Manager<'f>>,
}

impl<'s> Managers<'s> {
    pub(super) fn attribute(
        &self,
        classifier: &Classifier<'s, '_>,
        path: &Path<'_>,
        difference: &Difference<'_>,
    ) -> Class<'s> {
        let field = Field { classifier, path, difference, managers: classifier.evidence.managers(path) };
        let is_replicas = self.replicas_path.as_ref().is_some_and(|keys| path.is(keys));
        let is_annotated = !self.annotation.matching(path).is_empty();
        if is_replicas && field.is_autoscaled(self.autoscaling, is_annotated) {
            return Class::Accepted("replicas set by an autoscaler");
        }
        // Admission saw who wrote it, which beats anything that can be inferred now.
        if is_annotated
            || (self.annotation.annotation.truncated && classifier.may_be_unnamed_drift(path, difference))
        {
            return Class::Drift;
        }
        let kind = classifier.baseline.declaration().object.kind;
        if difference.live.is_none() && self.openapi.is_some_and(|openapi| openapi.lacks(kind, path)) {
            return Class::Accepted("the kind has no such field, so the server dropped it");
        }
        let by_hand = field.is_by_hand();
        if let Some(class) = field.explanation(by_hand) {
            return class;
        }
        if difference.contradicts_git
            && (difference.declared.is_some() || !classifier.baseline.is_from_managed_fields())
        {
            let was_mutated = (difference.change == Change::Changed || field.was_dropped_on_arrival())
                && (classifier.evidence.was_mutated(path) || field.is_still_the_appliers());
            return if was_mutated { Class::Mutated } else { Class::Drift };
        }
        // Scaling to zero leaves no manager behind, and a deleted autoscaler leaves its count.
        let is_left_count =
            is_replicas && (field.has_manager(is_autoscaler) || (field.is_zero() && !field.is_controllers()));
        match (classifier.config.additions, difference.change) {
            (Additions::Nobody, _) => Class::Accepted("an addition, and `additions` is `nobody`"),
            _ if by_hand || is_left_count || field.is_left_behind() => Class::Drift,
            (_, Change::Moved) => Class::Accepted("reordered, but nothing shows a hand edit"),
            _ => Class::Accepted("an addition, but nothing shows a hand edit"),
        }
    }

    /// Admission knew who really wrote an annotated path, whatever manager they named.
    pub(super) fn rule_for_manager(
        &self,
        classifier: &Classifier<'s, '_>,
        path: &Path<'_>,
    ) -> Option<&'s Arc<Rule>> {
        let rule = classifier.filter.by_manager(|| classifier.evidence.manager_names(path));
        rule.filter(|_| self.annotation.matching(path).is_empty())
    }

    pub(super) fn is_controller(&self, classifier: &Classifier<'s, '_>, path: &Path<'_>) -> bool {
        let evidence = &classifier.evidence;
        evidence.is_controllers(&evidence.managers(path)) && self.annotation.matching(path).is_empty()
    }
}

impl<'s> Field<'_, 's, '_> {
    fn is_autoscaled(&self, autoscaling: Autoscaling, is_annotated: bool) -> bool {
        // A scale cannot update the drift annotation, so an autoscaler's own entry is the later word.
        let is_autoscalers = self.has_manager(is_autoscaler) || (self.is_zero() && self.managers.is_empty());
        match autoscaling {
            _ if self.has_manager(is_by_hand) && self.is_by_hand() => false,
            Autoscaling::None => false,
            Autoscaling::NotKnown => self.has_manager(is_autoscaler),
            // A count of zero switches a HorizontalPodAutoscaler off.
            Autoscaling::AboveZero if self.is_zero() => false,
            Autoscaling::AboveZero | Autoscaling::DownToZero => is_autoscalers || !is_annotated,
        }
    }

    /// What accounts for the difference, whatever git says.
    fn explanation(&self, by_hand: bool) -> Option<Class<'s>> {
        Some(Class::Accepted(match self.difference.ambiguity {
            Some(Ambiguity::ZeroValue)
                if !by_hand || self.difference.live.is_none() || self.has_manager(writes_for_people) =>
            {
                "a zero value, which programs add and drop as they write an object back"
            }
            Some(Ambiguity::PinnedDigest) if !self.has_manager(edits_in_place) && self.may_be_webhooks() => {
                return Some(Class::Mutated);
            }
            Some(Ambiguity::BlankInGit)
                if !by_hand || self.managers.iter().all(|manager| manager.applied) =>
            {
                LEFT_OPEN
            }
            Some(Ambiguity::DependentDefault) => "the server's default",
            _ if self.may_be_conversion() && !self.has_manager(edits_in_place) => {
                "read in another API version, which may have it elsewhere or in another form"
            }
            _ if self.is_argo_cd_state() => ARGO_CD_STATE,
            _ if by_hand => return None,
            Some(Ambiguity::Placeholder) if self.is_controllers() => {
                "left empty in the manifest, and filled in by a controller"
            }
            Some(Ambiguity::ControllerFilled) => LEFT_OPEN,
            _ if self.path.is(&["metadata", "labels", "app.kubernetes.io/instance"])
                && self.has_manager(is_argo_cd) =>
            {
                "Argo CD's tracking label"
            }
            _ => return None,
        }))
    }

    /// A saved value differs from one that the applier alone manages only if admission changed it. An edit takes
    /// the field, and one that Flux has taken back is in the drift annotation. The same holds for a release's
    /// manifest, unless somebody has run Helm by hand since.
    fn is_still_the_appliers(&self) -> bool {
        let baseline = self.classifier.baseline;
        let has_hand_revision = |applied: &&Applied<'_>| {
            baseline.is_from_release() && applied.release.is_some_and(|release| release.has_hand_revision)
        };
        self.applied_without_last_applied().filter(|applied| !has_hand_revision(applied)).is_some_and(
            |applied| {
                !self.managers.is_empty()
                    && self.managers.iter().all(|manager| self.is_appliers(applied, manager))
            },
        )
    }

    /// Whoever removes a field removes it from `managedFields` too. One that still has a manager was sent, and
    /// then dropped by another webhook, or by the server because its feature gate is off.
    fn was_dropped_on_arrival(&self) -> bool {
        self.difference.change == Change::Removed && self.managers.iter().any(|manager| manager.exactly)
    }

    fn applied_without_last_applied(&self) -> Option<&Applied<'_>> {
        let baseline = self.classifier.baseline;
        baseline.applied_by().filter(|_| baseline.is_from_managed_fields() || baseline.is_from_release())
    }

    /// A program that is built on Helm may have any name, which shows on the marks that it has set.
    fn is_appliers(&self, Applied { applier, .. }: &Applied<'_>, manager: &Manager<'_>) -> bool {
        let has_set_marks = || {
            let mark = Path::of_keys(&["metadata", "annotations", NAME_MARK]);
            !is_by_hand(manager.name) && self.classifier.evidence.manager_names(&mark).contains(&manager.name)
        };
        applier.has_applied_as(manager.name, manager.subresource, manager.applied)
            || (self.classifier.baseline.is_from_release() && has_set_marks())
    }

    /// What the server has removed has no manager.
    fn is_argo_cd_state(&self) -> bool {
        let Difference { declared, live, .. } = *self.difference;
        (self.has_manager(writes_for_people) || live.is_none())
            && is_argo_cd_state(self.classifier.baseline.declaration().object, self.path, declared, live)
    }

    fn is_by_hand(&self) -> bool {
        let (baseline, difference) = (self.classifier.baseline, self.difference);
        let applied = self.applied_without_last_applied();
        // A list that is applied as a whole has defaults and other webhooks' entries inside it.
        let is_surely_sent =
            difference.change == Change::Added && !difference.may_be_default && !self.path.ends_in_item();
        let is_hand = |manager: &Manager<'_>| match applied {
            Some(applied) => {
                is_by_hand(manager.name)
                    && !self.managers.iter().any(|other| self.is_appliers(applied, other))
            }
            // A client-side apply manages the server's defaults too, but last-applied shows what it has sent.
            None if is_kubectl_apply(manager.name) && !is_interactive(manager.name) => {
                difference.change == Change::Added
                    && self.classifier.evidence.last_apply_differs(self.path) == Some(true)
            }
            None => is_interactive(manager.name) && (manager.exactly || !manager.applied || is_surely_sent),
        };
        // An edit takes the whole of an atomic list, and an applied export shares every field. If we reviewed
        // that write, the drift annotation names what it really changed.
        let has_written = |manager: &Manager<'_>| {
            let is_proof = manager.exactly && !manager.applied;
            is_proof || baseline.has_unreviewed_edit(self.path)
        };
        self.managers.iter().any(|manager| is_hand(manager) && has_written(manager))
    }

    /// Conversion moves fields and changes their types, but leaves labels and a plain value as they are.
    fn may_be_conversion(&self) -> bool {
        let values = self.difference.declared.zip(self.difference.live);
        let keeps_type = values.is_some_and(|(git, live)| discriminant(git) == discriminant(live));
        let is_label = self.path.keys().take(2).eq(["metadata", "labels"]);
        !self.classifier.is_declared_version() && !keeps_type && !is_label
    }

    /// What a webhook changes stays with whoever sent the manifest.
    fn may_be_webhooks(&self) -> bool {
        let evidence = &self.classifier.evidence;
        let has_applied = |manager: &Manager<'_>| manager.applied || evidence.is_appliers(manager);
        evidence.last_apply_differs(self.path) != Some(true) && self.managers.iter().all(has_applied)
    }

    /// Whether git has dropped a value that the server keeps. A client-side apply goes on managing such a
    /// value, and a server-side one leaves it to nobody.
    fn is_left_behind(&self) -> bool {
        let evidence = &self.classifier.evidence;
        let is_appliers = match self.managers.as_slice() {
            [] => evidence.has_server_side_apply() && !evidence.is_exhausted(),
            managers => {
                !self.classifier.baseline.is_from_managed_fields()
                    && managers.iter().all(|manager| evidence.is_appliers(manager))
            }
        };
        self.difference.change == Change::Added && is_appliers && evidence.schema.field(self.path).lingers
    }

    fn has_manager(&self, is_one: fn(&str) -> bool) -> bool {
        self.managers.iter().any(|manager| is_one(manager.name))
    }

    fn is_controllers(&self) -> bool {
        self.classifier.evidence.is_controllers(&self.managers)
    }

    fn is_zero(&self) -> bool {
        self.difference.live.and_then(Json::integer) == Some(0)
    }
}
