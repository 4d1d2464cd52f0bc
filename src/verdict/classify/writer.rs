//! Whether a request answers for a difference.

use std::sync::Arc;

use super::{ARGO_CD_STATE, Class, Classifier, Evidence};
use crate::compare::{Ambiguity, Change, Difference};
use crate::ignore::Rule;
use crate::json::Path;
use crate::kubernetes::identities::{edits_in_place, is_by_hand};
use crate::kubernetes::is_argo_cd_state;
use crate::verdict::Requester;

pub struct Writer<'s, 'a> {
    pub requester: Requester,
    pub field_manager: Option<&'s str>,
    /// The new object is then our own rewrite, and its managedFields do not show the write.
    pub is_on_subresource: bool,
    /// Of the old object. A create has none.
    pub before: Option<Evidence<'s, 'a>>,
}

impl<'s, 'a> Writer<'s, 'a> {
    pub(super) fn attribute(
        &self,
        classifier: &Classifier<'s, 'a>,
        path: &Path<'_>,
        difference: &Difference<'_>,
    ) -> Class<'s> {
        let baseline = classifier.baseline;
        let object = baseline.declaration().object;
        // An empty value in a ConfigMap is mostly a setting. An operator may fill it, but a script with kubectl may not.
        let is_setting = difference.ambiguity == Some(Ambiguity::Placeholder)
            && object.kind == "ConfigMap"
            && self.field_manager.is_some_and(is_by_hand);
        let answers_for = |difference: &Difference<'_>| {
            let ambiguity = difference.ambiguity.filter(|_| !is_setting);
            self.requester.answers_for(&Difference { ambiguity, ..*difference }, classifier.config.additions)
        };
        // What looks like an addition may replace a declared value that we have lost.
        let may_contradict = || {
            answers_for(&Difference { contradicts_git: true, ..*difference }) && baseline.may_have_lost(path)
        };
        let is_being_deleted = |old: &Evidence<'_, '_>| old.live.metadata("deletionTimestamp").is_some();
        if !difference.written {
            Class::Accepted("not written by this request")
        } else if self.before.as_ref().is_some_and(is_being_deleted) {
            Class::Accepted("the object is being deleted")
        } else if !answers_for(difference) && !may_contradict() {
            Class::Accepted("allowed to this requester")
        } else if self.requester == Requester::Console
            && is_argo_cd_state(object, path, difference.declared, difference.live)
        {
            Class::Accepted(ARGO_CD_STATE)
        } else if !classifier.is_declared_version() && !difference.was_in_sync {
            Class::Accepted("written in another API version, where the path may mean something else")
        } else if !self.has_sent(&classifier.evidence, path, difference) {
            Class::Accepted("may have been filled in by the cluster")
        } else if self.was_mutated(classifier, path, difference) {
            Class::Accepted("written by a mutating admission policy, or an earlier webhook")
        } else if !self.requester.is_person() && baseline.may_have_others_fields() {
            Class::Unknown
        } else {
            Class::Drift
        }
    }

    /// A client chooses its manager's name, so the name excuses service accounts and never people.
    pub(super) fn rule_for_manager(
        &self,
        classifier: &Classifier<'s, 'a>,
        path: &Path<'_>,
        difference: &Difference<'_>,
    ) -> Option<&'s Arc<Rule>> {
        matches!(self.requester, Requester::ServiceAccount | Requester::Console).then_some(())?;
        classifier.filter.by_manager(|| match self.field_manager {
            Some(name) => vec![name],
            // What is removed has no manager any more.
            None if difference.live.is_none() => {
                self.before.as_ref().map(|before| before.manager_names(path)).unwrap_or_default()
            }
            None => classifier.evidence.manager_names(path),
        })
    }

    /// Whether the client sent the value. An undeclared one may be a default that we do not know of.
    fn has_sent(&self, now: &Evidence<'_, '_>, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        match (difference.change, difference.ambiguity) {
            (_, Some(Ambiguity::DependentDefault)) => now.was_sent(path),
            (_, Some(Ambiguity::PinnedDigest)) => self.has_sent_digest(now, path, difference),
            // The cluster fills these in after it has noted who manages what was sent.
            (_, Some(Ambiguity::BlankInGit)) if self.before.is_none() => {
                now.managers(path).iter().any(|manager| !manager.applied)
                    || now.last_apply_differs(path) == Some(true)
            }
            (_, Some(Ambiguity::ControllerFilled | Ambiguity::BlankInGit)) => {
                !now.managers(path).is_empty() || now.was_sent(path)
            }
            (_, Some(Ambiguity::ServerAllocated)) if now.live.managed_fields.is_some() => {
                now.managers(path).iter().any(|manager| manager.exactly) || now.was_sent(path)
            }
            (Change::Added, _) if difference.may_be_default => now.was_sent(path),
            (Change::Added, _) => !self.before.as_ref().is_some_and(|before| now.dropped_since(before, path)),
            _ => true,
        }
    }

    /// The server notes who manages each field before any admission runs. So what an update has changed
    /// without coming to manage it was changed by a MutatingAdmissionPolicy, or by a webhook before ours.
    fn was_mutated(
        &self,
        classifier: &Classifier<'s, 'a>,
        path: &Path<'_>,
        difference: &Difference<'_>,
    ) -> bool {
        let now = &classifier.evidence;
        let may_be_mutated = || match difference.change {
            Change::Added => true,
            // An apply that leaves a field out brings back its default, which then has no manager.
            Change::Changed => {
                classifier.baseline.is_untouched_in(now.live) && !now.managers(path).is_empty()
            }
            Change::Removed | Change::Moved => false,
        };
        self.before.is_some()
            && !self.is_on_subresource
            && may_be_mutated()
            && !now.may_have_written(self.field_manager, path)
    }

    /// A webhook that ran before us may have appended the digest. That leaves the image with the managers that it had.
    fn has_sent_digest(&self, now: &Evidence<'_, '_>, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        if let Some(has_digest) = now.last_apply_differs(path) {
            return has_digest;
        }
        let Some(before) = &self.before else { return false };
        let managers = now.manager_names(path);
        let earlier = before.manager_names(path);
        let has_taken_it =
            managers.iter().all(|name| self.field_manager == Some(name) || !earlier.contains(name));
        // Where the old image had a digest, sending git's own brings a new one.
        has_taken_it && (difference.was_in_sync || managers.iter().any(|name| edits_in_place(name)))
    }
}
