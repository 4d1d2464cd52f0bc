//! What one difference is: the one decision that admission and the scan share.

mod evidence;
mod managers;
mod writer;

use std::cell::OnceCell;
use std::sync::Arc;

use super::Requester;
use crate::compare::Difference;
use crate::config::{Additions, Config};
use crate::declared::baseline::Baseline;
use crate::ignore::{Filter, JqSteps, Rule, RuleUse};
use crate::json::{Json, Path};
use crate::kubernetes::LiveObject;
pub use evidence::Evidence;
pub use managers::Managers;
pub use writer::Writer;

const ARGO_CD_STATE: &str = "state that Argo CD's server keeps here";

#[derive(Clone, Copy)]
pub enum Class<'a> {
    Drift,
    /// It would be drift, but the declared value is not known, so it may as well be a repair.
    Unknown,
    /// Changed by another admission webhook.
    Mutated,
    /// With the number of steps after which the rule covers the path.
    Ignored(&'a Rule, usize),
    /// With the reason why it is not drift.
    Accepted(&'static str),
}

/// Who a difference is attributed to.
pub enum Author<'s, 'a> {
    Requester(Writer<'s, 'a>),
    /// A scan has no request, and goes by who manages the field.
    Managers(Managers<'s>),
}

/// Classifies the differences between one baseline and one live object.
pub struct Classifier<'s, 'a> {
    pub baseline: &'s Baseline<'a>,
    pub evidence: Evidence<'s, 'a>,
    pub filter: Filter<'s>,
    /// The same rules, selecting by the live object's labels and annotations too. It is for controllers only.
    live_filter: OnceCell<Option<Filter<'s>>>,
    config: &'s Config,
    author: Author<'s, 'a>,
}

impl<'s, 'a> Classifier<'s, 'a> {
    pub fn new(
        config: &'s Config,
        baseline: &'s Baseline<'a>,
        live: &'s LiveObject<'a>,
        author: Author<'s, 'a>,
        jq_steps: JqSteps,
    ) -> Self {
        let (declaration, git) = (baseline.declaration(), baseline.desired());
        let filter = Filter::new(declaration.rules(config), declaration.object, git, &live.tree, jq_steps);
        Self {
            baseline,
            evidence: Evidence::new(live, baseline),
            filter,
            live_filter: OnceCell::new(),
            config,
            author,
        }
    }

    pub fn classify(&self, path: &Path<'_>, difference: &Difference<'_>) -> Class<'s> {
        let class = match (difference.set_aside, &self.author) {
            (Some(reason), _) => Class::Accepted(reason),
            (None, Author::Requester(writer)) => writer.attribute(self, path, difference),
            (None, Author::Managers(managers)) => managers.attribute(self, path, difference),
        };
        if matches!(class, Class::Accepted(_)) {
            return class;
        }
        let by_manager = || match &self.author {
            Author::Requester(writer) => writer.rule_for_manager(self, path, difference),
            Author::Managers(managers) => managers.rule_for_manager(self, path),
        };
        let rule = self.filter.by_path(path).or_else(|| Some((by_manager()?, path.0.len())));
        match rule.or_else(|| self.rule_by_live_labels(path)) {
            Some((rule, depth)) => Class::Ignored(rule, depth),
            None if matches!(class, Class::Drift) && self.is_unknown(path, difference) => Class::Unknown,
            None => class,
        }
    }

    /// A person cannot label an object into a rule, but a controller often marks the objects that it looks after.
    fn rule_by_live_labels(&self, path: &Path<'_>) -> Option<(&'s Arc<Rule>, usize)> {
        let rules = || self.baseline.declaration().rules(self.config);
        let filter = self.live_filter.get_or_init(|| self.filter.with_live_labels(rules())).as_ref()?;
        let is_controller = match &self.author {
            Author::Requester(writer) => writer.requester == Requester::ServiceAccount,
            Author::Managers(managers) => managers.is_controller(self, path),
        };
        // Only this path is left, as the fields beside it may have other authors.
        is_controller.then(|| filter.by_path(path))?.map(|(rule, _)| (rule, path.0.len()))
    }

    /// Which rules hid something and which failed.
    pub fn rule_uses(&self) -> Vec<RuleUse> {
        let mut uses = self.filter.uses();
        let by_live_labels = self.live_filter.get().into_iter().flatten().flat_map(Filter::uses);
        uses.extend(by_live_labels.filter(|used| used.failure.is_none()));
        uses
    }

    /// To remove a declared field is drift, whatever its value is.
    fn is_unknown(&self, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        match difference.declared {
            Some(declared) => *declared == Json::Unknown && difference.live.is_some(),
            None => self.baseline.may_have_lost(path),
        }
    }

    /// Whether a difference may be among those that a truncated drift annotation leaves out.
    pub fn may_be_unnamed_drift(&self, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        difference.contradicts_git
            || self.config.additions == Additions::Everyone
            || !self.evidence.is_controllers(&self.evidence.managers(path))
    }

    /// Whether the live object is in the API version that the baseline is in.
    fn is_declared_version(&self) -> bool {
        self.evidence.live.api().1 == self.baseline.declaration().object.version
    }
}
