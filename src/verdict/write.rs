//! Holds a create or update against one baseline. A request answers only for the drift that it introduces:
//! old drift blocks nothing, and a move back to git is always allowed.

use std::collections::BTreeMap;

use super::classify::{Author, Class, Classifier, Evidence, Writer};
use super::{Fields, Finding, Judge, Requester};
use crate::compare::{Ambiguity, Compare, Difference, Next};
use crate::declared::annotation::{self, Annotation, Blame, PathIndex};
use crate::declared::baseline::{Baseline, Changes};
use crate::ignore::{RuleDraft, RuleUse};
use crate::json::Path;
use crate::kubernetes::LiveObject;

/// More are counted, but not spelled out.
const MAX_FINDINGS: usize = 10;
/// The verdict is long settled by then. Only certain drift counts toward this, so nothing can hide behind it.
const MAX_COUNTED: usize = 5_000;

pub struct Write<'w, 'a, 'r> {
    pub judge: &'w Judge<'a, 'r>,
    pub new: &'a LiveObject<'a>,
    pub old_annotation: &'w Annotation,
    /// Any certain drift gets the write refused, so the new object's managedFields need not be read.
    pub refuses_drift: bool,
}

#[derive(Default)]
pub struct Judged {
    pub fields: Fields,
    /// The old annotation, less the paths that no longer differ.
    pub carried: Annotation,
    pub rule_uses: Vec<RuleUse>,
    pub changes: Changes,
}

/// Collects what the differences of one write come to.
struct Tally<'w, 'a> {
    classifier: Classifier<'w, 'a>,
    old_annotation: PathIndex<'w>,
    judged: Judged,
    rule: RuleDraft,
    /// The old annotation's paths that still differ, by their position in it.
    carried: BTreeMap<usize, Blame>,
    /// Old drift that a truncated annotation does not name.
    unnamed: Vec<Blame>,
    /// Defaults that follow from the drift, and will outlast it.
    consequences: Vec<Blame>,
}

impl<'w, 'a> Write<'w, 'a, '_> {
    pub fn against(&self, baseline: &'w Baseline<'a>) -> Judged {
        let Judge { context, subject, requester, .. } = *self.judge;
        let compare = Compare {
            old: subject.old.as_ref().map(|old| &old.tree),
            // Old drift matters only to the annotation.
            only_written: self.old_annotation.is_empty() || self.judge.request.sub_resource == "scale",
            ..Compare::new(baseline.schema(self.new.api().1), baseline.desired(), &self.new.tree)
        };
        // Most writes have no difference at all.
        let mut tally: Option<Tally<'_, '_>> = None;
        compare.run(&mut |path, difference| {
            tally.get_or_insert_with(|| self.tally(baseline)).add(path, difference)
        });
        let is_certain = |tally: &Tally<'_, '_>| tally.judged.fields.total > tally.judged.fields.unknown;
        let tampering = match requester {
            _ if self.refuses_drift && tally.as_ref().is_some_and(is_certain) => None,
            Requester::Trusted => baseline.earlier_tampering(),
            _ => baseline.tampering(self.new, context.can_patch),
        };
        if let Some(tampering) = tampering {
            tally.get_or_insert_with(|| self.tally(baseline)).add(&tampering.path(), &tampering.difference());
        }
        tally.map(Tally::finish).unwrap_or_default()
    }

    fn tally(&self, baseline: &'w Baseline<'a>) -> Tally<'w, 'a> {
        let Judge { context, subject, requester, .. } = *self.judge;
        let writer = Writer {
            requester,
            field_manager: subject.field_manager.as_deref(),
            is_on_subresource: !self.judge.request.sub_resource.is_empty(),
            before: subject.old.as_ref().map(|old| Evidence::new(old, baseline)),
        };
        let (config, author) = (&context.world.snapshot.config, Author::Requester(writer));
        Tally {
            classifier: Classifier::new(config, baseline, self.new, author, context.jq_steps),
            old_annotation: PathIndex::new(self.old_annotation),
            judged: Judged::default(),
            rule: RuleDraft::default(),
            carried: BTreeMap::new(),
            unnamed: Vec::new(),
            consequences: Vec::new(),
        }
    }
}

impl Tally<'_, '_> {
    fn add(&mut self, path: &Path<'_>, difference: &Difference<'_>) -> Next {
        if difference.written && difference.declared.is_some() {
            self.judged.changes = Changes::DeclaredValue;
        }
        let class = self.classifier.classify(path, difference);
        if let Class::Ignored(_, depth) = class {
            return Next::Leave(depth);
        }
        let is_introduced = matches!(class, Class::Drift | Class::Unknown);
        let annotated = self.old_annotation.matching(path);
        let is_unnamed = self.old_annotation.annotation.truncated
            && !difference.written
            && annotated.is_empty()
            && self.unnamed.len() < annotation::MAX_FIELDS
            && self.classifier.may_be_unnamed_drift(path, difference);
        let is_consequence = !is_introduced
            && difference.written
            && difference.ambiguity == Some(Ambiguity::DependentDefault)
            && self.consequences.len() < annotation::MAX_FIELDS;
        // A rule may have come to cover old drift.
        if !is_introduced
            && (is_unnamed || is_consequence || !annotated.is_empty())
            && let Some((_, depth)) = self.classifier.filter.by_path(path)
        {
            return Next::Leave(depth);
        }
        self.unnamed.extend(is_unnamed.then(|| Blame::at(path)));
        self.consequences.extend(is_consequence.then(|| Blame::at(path)));
        let still_true = annotated.into_iter().filter(|found| !(found.encloses && is_introduced));
        self.carried.extend(still_true.map(|found| (found.position, found.blame)));
        if is_introduced {
            self.introduce(path, difference, matches!(class, Class::Unknown))
        } else {
            Next::Continue
        }
    }

    fn introduce(&mut self, path: &Path<'_>, difference: &Difference<'_>, is_unknown: bool) -> Next {
        let fields = &mut self.judged.fields;
        let certain = fields.total - fields.unknown;
        if certain == MAX_COUNTED {
            fields.has_more = true;
            return Next::Stop;
        }
        // Certain drift is listed first, as it is the reason for a refusal.
        let position = if is_unknown { fields.total } else { certain };
        if position < MAX_FINDINGS {
            fields.findings.insert(position, Finding::new(path, difference, &self.classifier, is_unknown));
            fields.findings.truncate(MAX_FINDINGS);
        }
        fields.total += 1;
        fields.unknown += usize::from(is_unknown);
        if fields.total <= annotation::MAX_FIELDS {
            fields.blames.push(Blame::at(path));
        }
        self.rule.add(path);
        Next::Continue
    }

    fn finish(mut self) -> Judged {
        let (old_annotation, fields) = (self.old_annotation.annotation, &mut self.judged.fields);
        let mut carried = old_annotation.emptied();
        // What the walk did not reach may still differ.
        carried.truncated =
            self.unnamed.len() == annotation::MAX_FIELDS || (fields.has_more && !old_annotation.is_empty());
        carried.fields = self.carried.into_values().chain(self.unnamed).collect();
        if fields.total > 0 && fields.total == fields.blames.len() {
            fields.blames.append(&mut self.consequences);
        }
        let declaration = self.classifier.baseline.declaration();
        fields.rule = self.rule.finish(declaration.object, declaration.is_namespaced);
        Judged { carried, rule_uses: self.classifier.rule_uses(), ..self.judged }
    }
}
