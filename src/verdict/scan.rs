//! Judges a live object with no request to go by.

use std::sync::Arc;

use serde::Serialize;

use super::Finding;
use super::classify::{Author, Class, Classifier, Managers};
use crate::compare::{Compare, Difference, Next};
use crate::config::Config;
use crate::declared::annotation::{Annotation, Edit, PathIndex};
use crate::declared::baseline::Baseline;
use crate::ignore::{JqSteps, Rule, RuleDraft, RuleUse};
use crate::json::Path;
use crate::kubernetes::scale::replicas_path;
use crate::kubernetes::{Autoscalers, LiveObject, OpenApi};
use crate::text::one_line;

/// For each object and list. More are counted, but not spelled out.
const MAX_FIELDS: usize = 200;

pub struct Scanner<'s> {
    pub config: &'s Config,
    pub autoscalers: &'s Autoscalers,
    /// Of the object's group and version, if it has been read.
    pub openapi: Option<&'s OpenApi>,
    pub explain: bool,
}

#[derive(Debug, Default)]
pub struct Scanned {
    pub drift: Vec<Field>,
    pub total: usize,
    /// Changed by another admission webhook: shown, but not drift.
    pub mutated: Vec<Field>,
    /// These three are filled only when explaining.
    pub set_aside: Vec<Field>,
    pub rule: Option<String>,
    /// Which mode would hold for whom, where `modeOverrides` has a say.
    pub modes: Vec<String>,
    pub rule_uses: Vec<RuleUse>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    #[serde(flatten)]
    pub finding: Finding,
    pub managers: Vec<String>,
    /// Who drifted it, when and why, if admission saw it.
    #[serde(flatten)]
    pub edit: Option<Edit>,
    /// Why it was set aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub near_misses: Vec<String>,
}

/// Collects what the differences of one object come to.
struct Tally<'s, 'a> {
    scanner: &'s Scanner<'s>,
    classifier: Classifier<'s, 'a>,
    annotation: &'s PathIndex<'s>,
    scanned: Scanned,
    rule: RuleDraft,
}

impl Scanner<'_> {
    /// Judges `live` against the baseline that it is closest to.
    pub fn scan<'b, 'a>(
        &self,
        baselines: &'b [Baseline<'a>],
        live: &LiveObject<'a>,
    ) -> Option<(&'b Baseline<'a>, Scanned)> {
        baselines
            .iter()
            .map(|baseline| (baseline, self.against(baseline, live)))
            .min_by_key(|(_, scanned)| scanned.total)
    }

    fn against<'a>(&self, baseline: &Baseline<'a>, live: &LiveObject<'a>) -> Scanned {
        let declaration = baseline.declaration();
        let annotation = Annotation::of(live);
        let annotation = PathIndex::new(&annotation);
        let managers = Managers {
            annotation: &annotation,
            openapi: self.openapi,
            replicas_path: replicas_path(declaration.object, declaration.resource, baseline.desired()),
            autoscaling: self.autoscalers.of(declaration.object),
        };
        let classifier =
            Classifier::new(self.config, baseline, live, Author::Managers(managers), JqSteps::All);
        let compare = Compare {
            explain: self.explain,
            ..Compare::new(classifier.evidence.schema, baseline.desired(), &live.tree)
        };
        let mut tally = Tally {
            scanner: self,
            classifier,
            annotation: &annotation,
            scanned: Scanned::default(),
            rule: RuleDraft::default(),
        };
        // The applier's entry can also go by honest means, so only admission can tell that this is drift.
        if let Some(tampering) = baseline
            .earlier_tampering()
            .filter(|tampering| baseline.is_recreated() || !annotation.matching(&tampering.path()).is_empty())
        {
            tally.add(&tampering.path(), &tampering.difference());
        }
        compare.run(&mut |path, difference| tally.add(path, difference));
        Scanned {
            rule: tally.rule.finish(declaration.object, declaration.is_namespaced),
            rule_uses: tally.classifier.rule_uses(),
            modes: if self.explain { super::mode::explain(self.config, &declaration) } else { Vec::new() },
            ..tally.scanned
        }
    }
}

impl Tally<'_, '_> {
    fn add(&mut self, path: &Path<'_>, difference: &Difference<'_>) -> Next {
        let Self { scanner, classifier, scanned, .. } = self;
        let is_explaining = scanner.explain && scanned.set_aside.len() < MAX_FIELDS;
        let class = classifier.classify(path, difference);
        let (list, reason) = match class {
            Class::Drift | Class::Unknown => (&mut scanned.drift, None),
            Class::Mutated => (&mut scanned.mutated, None),
            Class::Ignored(_, depth) if !is_explaining => return Next::Leave(depth),
            Class::Accepted(_) if !is_explaining => return Next::Continue,
            Class::Ignored(rule, _) => {
                (&mut scanned.set_aside, Some(format!("ignored by the rule at {}", rule.place)))
            }
            Class::Accepted(reason) => (&mut scanned.set_aside, Some(reason.into())),
        };
        let is_drift = matches!(class, Class::Drift | Class::Unknown);
        scanned.total += usize::from(is_drift);
        if is_drift && scanner.explain {
            self.rule.add(path);
        }
        if list.len() < MAX_FIELDS {
            let managers = classifier.evidence.manager_names(path);
            let managers: Vec<String> = managers.into_iter().map(|name| one_line(name).into()).collect();
            let near_miss = |rule: &Arc<Rule>| {
                Some(format!("{}: {}", rule.place, classifier.filter.near_miss(rule, path, &managers)?))
            };
            let declaration = classifier.baseline.declaration();
            let rules = declaration.rules(scanner.config).filter(|_| is_drift && scanner.explain);
            list.push(Field {
                finding: Finding::new(path, difference, classifier, matches!(class, Class::Unknown)),
                near_misses: rules.filter_map(near_miss).collect(),
                edit: self.annotation.matching(path).into_iter().next().and_then(|found| found.blame.edit),
                managers,
                reason,
            });
        }
        Next::Continue
    }
}
