//! Judges a live object with no request to go by.

mod infer;

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::evidence::Evidence;
use super::finding::{Finding, UNKNOWN};
use super::tampering::Tampering;
use super::write::OnRecord;
use crate::compare::{Compare, Difference, Next};
use crate::config::Config;
use crate::declared::annotation::{Annotation, Edit, Recorded};
use crate::declared::{Declaration, Earlier, Record, Target};
use crate::ignore::{Filter, JqSteps, Rule, RuleDraft, RuleUse};
use crate::json::{Json, Object, Path};
use crate::text::one_line;

/// For each object and list. More are counted, but not spelled out.
const MAX_FIELDS: usize = 200;

pub struct Scanner<'s> {
    pub config: &'s Config,
    pub autoscaled: &'s HashSet<Target>,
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

#[derive(Clone, Copy)]
enum Class<'a> {
    Drift,
    Mutated,
    /// With the number of steps after which the rule covers the path.
    Ignored(&'a Rule, usize),
    BuiltIn(&'static str),
}

/// All that is known about one live object and one declaration of it.
struct Case<'a> {
    scanner: &'a Scanner<'a>,
    declaration: Declaration<'a>,
    git: &'a Json<'a>,
    filter: Filter<'a>,
    evidence: Evidence<'a>,
    recorded: Recorded<'a>,
    /// The values that the annotation has put back into a record.
    earlier: &'a [Earlier],
    /// Managers whose fields the applier found there, and left with them as they matched.
    predecessors: Vec<&'a str>,
    version: &'a str,
    replicas_path: Option<Vec<&'a str>>,
    has_autoscaler: bool,
}

impl Scanner<'_> {
    /// Judges `live` against the declaration that it is closest to.
    pub fn scan<'d>(
        &self,
        declarations: &[Declaration<'d>],
        live: &Object<'_>,
    ) -> Option<(Declaration<'d>, Scanned)> {
        let scans =
            declarations.iter().map(|declaration| (*declaration, self.against(declaration, live, None)));
        scans.min_by_key(|(_, scanned)| scanned.total)
    }

    /// Judges an object against its own record. `earlier` has been put back into the `declaration`.
    pub fn scan_record(
        &self,
        declaration: &Declaration<'_>,
        record: &Record<'_>,
        earlier: &[Earlier],
    ) -> Scanned {
        self.against(
            declaration,
            record.object,
            Some(OnRecord { record, earlier, tampering: Tampering::shown_by(record) }),
        )
    }

    fn against(
        &self,
        declaration: &Declaration<'_>,
        live: &Object<'_>,
        applied: Option<OnRecord<'_, '_>>,
    ) -> Scanned {
        let (object, git, version) = (declaration.object, declaration.tree(), live.api().1);
        let (schema, annotation) = (declaration.schema(version), Annotation::of(live));
        let case = Case {
            scanner: self,
            declaration: *declaration,
            git: &git,
            filter: Filter::new(declaration.rules(self.config), object, &git, &live.tree, JqSteps::All),
            evidence: Evidence::new(live, &git, schema),
            recorded: Recorded::new(&annotation),
            earlier: applied.map_or(&[], |it| it.earlier),
            predecessors: applied.map(|it| it.record.predecessors().collect()).unwrap_or_default(),
            version,
            replicas_path: super::scale::replicas_path(object, declaration.resource, &git),
            has_autoscaler: self
                .autoscaled
                .contains(&[object.kind, object.namespace, object.name].map(Into::into)),
        };
        let (mut scanned, mut rule) = (Scanned::default(), RuleDraft::default());
        if let Some(tampering) = applied.and_then(|it| it.tampering) {
            case.weigh(&tampering.path(), &tampering.difference(), &mut scanned, &mut rule);
        }
        let compare = Compare { explain: self.explain, ..Compare::new(schema, &git, &live.tree) };
        compare.run(&mut |path, difference| case.weigh(path, difference, &mut scanned, &mut rule));
        Scanned {
            rule: rule.finish(object, declaration.is_namespaced),
            rule_uses: case.filter.uses(),
            modes: if self.explain { super::mode::explain(self.config, declaration) } else { Vec::new() },
            ..scanned
        }
    }
}

impl<'a> Case<'a> {
    fn weigh(
        &self,
        path: &Path<'_>,
        difference: &Difference<'_>,
        scanned: &mut Scanned,
        rule: &mut RuleDraft,
    ) -> Next {
        let is_explaining = self.scanner.explain && scanned.set_aside.len() < MAX_FIELDS;
        let recorded = self.recorded.matching(path).into_iter().next();
        let class = self.classify(path, difference, recorded.is_some());
        let (list, reason) = match class {
            Class::Drift => (&mut scanned.drift, None),
            Class::Mutated => (&mut scanned.mutated, None),
            Class::Ignored(_, depth) if !is_explaining => return Next::Leave(depth),
            Class::BuiltIn(_) if !is_explaining => return Next::Continue,
            Class::Ignored(rule, _) => {
                (&mut scanned.set_aside, Some(format!("ignored by the rule at {}", rule.place)))
            }
            Class::BuiltIn(reason) => (&mut scanned.set_aside, Some(reason.into())),
        };
        let is_drift = matches!(class, Class::Drift);
        scanned.total += usize::from(is_drift);
        if is_drift && self.scanner.explain {
            rule.add(path);
        }
        if list.len() < MAX_FIELDS {
            let managers: Vec<String> =
                self.evidence.manager_names(path).into_iter().map(|name| one_line(name).into()).collect();
            let near_miss = |rule: &Arc<Rule>| {
                Some(format!("{}: {}", rule.place, self.filter.near_miss(rule, path, &managers)?))
            };
            let rules =
                self.declaration.rules(self.scanner.config).filter(|_| is_drift && self.scanner.explain);
            list.push(Field {
                finding: self.finding(path, difference, is_drift),
                near_misses: rules.filter_map(near_miss).collect(),
                edit: recorded.and_then(|found| found.blame.edit),
                managers,
                reason,
            });
        }
        Next::Continue
    }

    fn finding(&self, path: &Path<'_>, difference: &Difference<'_>, is_drift: bool) -> Finding {
        let mut finding = Finding::new(path, difference, &self.declaration, self.git);
        // The edit may have taken a value of git's out of the record.
        if is_drift
            && self.declaration.erodes()
            && !self.earlier.iter().any(|earlier| earlier.covers(&finding.path))
        {
            finding.git.get_or_insert_with(|| UNKNOWN.into());
        }
        finding
    }

    fn classify(&self, path: &Path<'_>, difference: &Difference<'_>, is_recorded: bool) -> Class<'a> {
        let class = match difference.set_aside {
            Some(reason) => Class::BuiltIn(reason),
            // Admission saw who wrote it, which beats anything that can be inferred now.
            None if is_recorded || self.recorded.annotation.truncated => Class::Drift,
            None => self.infer(path, difference),
        };
        if matches!(class, Class::BuiltIn(_)) {
            return class;
        }
        let by_manager =
            || self.filter.by_manager(|| self.evidence.manager_names(path)).filter(|_| !is_recorded);
        let covering = self.filter.by_path(path).or_else(|| Some((by_manager()?, path.0.len())));
        covering.map_or(class, |(rule, depth)| Class::Ignored(rule, depth))
    }
}
