//! Judges a create or update against one declaration. A request answers only for the drift that it
//! introduces: old drift blocks nothing, and a move back to git is always allowed.

use std::collections::BTreeMap;

use super::evidence::Evidence;
use super::requester::Requester;
use super::tampering::Tampering;
use super::{Context, Fields, Finding};
use crate::compare::{Ambiguity, Change, Compare, Difference, Next};
use crate::declared::annotation::{self, Annotation, Blame, Recorded};
use crate::declared::{Declaration, Earlier, Record};
use crate::ignore::{Filter, JqSteps, RuleDraft, RuleUse};
use crate::json::{Json, Object, Path};
use crate::kubernetes::identities::{edits_in_place, is_by_hand};

/// More are counted, but not spelled out.
const MAX_FINDINGS: usize = 10;
/// The verdict is long settled by then. Only drift counts toward this, so nothing can hide behind it.
const MAX_COUNTED: usize = 5_000;

#[derive(Clone, Copy)]
pub struct Write<'a, 'r> {
    pub context: &'a Context<'a>,
    pub new: &'a Object<'a>,
    pub old: Option<&'a Object<'a>>,
    pub requester: Requester,
    pub field_manager: Option<&'a str>,
    /// What the old object's annotation says.
    pub recorded: &'a Annotation,
    pub applied: Option<OnRecord<'a, 'r>>,
}

/// What more there is to a write when an applier's record is the declaration.
#[derive(Clone, Copy)]
pub struct OnRecord<'a, 'r> {
    pub record: &'a Record<'r>,
    /// The values that the annotation has put back into the record.
    pub earlier: &'a [Earlier],
    /// What the write has done to the record itself, which no tree shows.
    pub tampering: Option<Tampering>,
}

#[derive(Default)]
pub struct Judged {
    /// The earlier values, with those that the drift in `fields` takes from the record.
    pub earlier: Vec<Earlier>,
    pub fields: Fields,
    /// The old annotation, less the paths that no longer differ.
    pub carried: Annotation,
    pub rule_uses: Vec<RuleUse>,
}

/// One write against one declaration, while the differences come in.
struct Case<'a, 'r> {
    write: Write<'a, 'r>,
    declaration: Declaration<'a>,
    git: &'a Json<'a>,
    filter: Filter<'a>,
    now: Evidence<'a>,
    before: Option<Evidence<'a>>,
    recorded: Recorded<'a>,
    is_finishing: bool,
    is_declared_version: bool,
    fields: Fields,
    rule: RuleDraft,
    /// The recorded paths that still differ, by their position in the annotation.
    carried: BTreeMap<usize, Blame>,
    /// Old drift that the annotation does not name.
    unnamed: Vec<Blame>,
    /// Defaults that follow from the drift, and will outlast it.
    consequences: Vec<Blame>,
    earlier: Vec<Earlier>,
}

impl<'a> Write<'a, '_> {
    pub fn on<'r>(&self, record: OnRecord<'a, 'r>) -> Write<'a, 'r> {
        let Self { context, new, old, requester, field_manager, recorded, .. } = *self;
        Write { context, new, old, requester, field_manager, recorded, applied: Some(record) }
    }

    /// `git` is the declaration's tree.
    pub fn judge(&self, declaration: &Declaration<'_>, git: &Json<'_>) -> Judged {
        let schema = declaration.schema(self.new.api().1);
        let compare = Compare {
            old: self.old.map(|old| &old.tree),
            // Old drift matters only to the annotation.
            only_written: self.recorded.is_empty(),
            ..Compare::new(schema, git, &self.new.tree)
        };
        // Most writes have no difference at all.
        let mut case = None;
        let mut weigh = |path: &Path<'_>, difference: &Difference<'_>| {
            case.get_or_insert_with(|| Case::new(*self, *declaration, git)).weigh(path, difference)
        };
        if let Some(tampering) = self.applied.and_then(|it| it.tampering) {
            weigh(&tampering.path(), &tampering.difference());
        }
        compare.run(&mut weigh);
        case.map(Case::finish).unwrap_or_default()
    }
}

impl<'a, 'r> Case<'a, 'r> {
    fn new(write: Write<'a, 'r>, declaration: Declaration<'a>, git: &'a Json<'a>) -> Self {
        let (version, context) = (write.new.api().1, write.context);
        let (schema, rules) = (declaration.schema(version), declaration.rules(&context.snapshot.config));
        let jq_steps = if context.only_light_work { JqSteps::Few } else { JqSteps::All };
        Self {
            filter: Filter::new(rules, declaration.object, git, &write.new.tree, jq_steps),
            now: Evidence::new(write.new, git, schema),
            before: write.old.map(|old| Evidence::new(old, git, schema)),
            recorded: Recorded::new(write.recorded),
            is_finishing: write.old.is_some_and(|old| old.metadata("deletionTimestamp").is_some()),
            is_declared_version: version == declaration.object.version,
            fields: Fields::default(),
            rule: RuleDraft::default(),
            carried: BTreeMap::new(),
            unnamed: Vec::new(),
            consequences: Vec::new(),
            earlier: write.applied.map(|it| it.earlier.to_vec()).unwrap_or_default(),
            write,
            declaration,
            git,
        }
    }

    fn weigh(&mut self, path: &Path<'_>, difference: &Difference<'_>) -> Next {
        let (counts, recorded) = (self.counts(path, difference), self.recorded.matching(path));
        let may_be_unnamed = self.write.recorded.truncated
            && !difference.written
            && self.unnamed.len() < annotation::MAX_FIELDS;
        let is_consequence =
            !counts && difference.written && difference.ambiguity == Some(Ambiguity::DependentDefault);
        if !counts && recorded.is_empty() && !may_be_unnamed && !is_consequence {
            return Next::Continue;
        }
        if let Some((_, depth)) = self.filter.by_path(path) {
            return Next::Leave(depth);
        }
        let is_introduced = counts
            && !self.is_excused(path, difference)
            && !self.may_be_repair(path, difference, !recorded.is_empty());
        if may_be_unnamed && recorded.is_empty() {
            self.unnamed.push(Blame::at(path));
        }
        if is_consequence && self.consequences.len() < annotation::MAX_FIELDS {
            self.consequences.push(Blame::at(path));
        }
        let still_true = recorded.into_iter().filter(|found| !(found.encloses && is_introduced));
        self.carried.extend(still_true.map(|found| (found.position, found.blame)));
        if is_introduced { self.introduce(path, difference) } else { Next::Continue }
    }

    fn counts(&self, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        difference.written
            && !self.is_finishing
            && self.write.requester.answers_for(difference, self.write.context.snapshot.config.additions)
            // Across versions a path may mean something else, unless the old object shows otherwise.
            && (self.is_declared_version || difference.was_in_sync)
            && self.is_clients_doing(path, difference)
    }

    /// An undeclared value may be a default that we do not know of. When in doubt, it is not drift.
    fn is_clients_doing(&self, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        match (difference.change, difference.ambiguity) {
            (_, Some(Ambiguity::DependentDefault)) => self.now.was_sent(path),
            (_, Some(Ambiguity::PinnedDigest)) => self.has_sent_digest(path, difference),
            // The cluster fills these in after it has noted who owns what was sent.
            (_, Some(Ambiguity::BlankInGit)) if self.before.is_none() => {
                self.now.managers(path).iter().any(|owner| !owner.applied)
                    || self.now.last_apply_differs(path) == Some(true)
            }
            (_, Some(Ambiguity::ControllerFilled | Ambiguity::BlankInGit)) => {
                !self.now.managers(path).is_empty() || self.now.was_sent(path)
            }
            (_, Some(Ambiguity::ServerAllocated)) if self.write.new.managed_fields.is_some() => {
                self.now.managers(path).iter().any(|owner| owner.exactly) || self.now.was_sent(path)
            }
            (Change::Added, _) if difference.may_be_default => self.now.was_sent(path),
            (Change::Added, _) => {
                !self.before.as_ref().is_some_and(|before| self.now.dropped_since(before, path))
            }
            _ => true,
        }
    }

    /// Or else a webhook that ran before us has appended it, which leaves the image with the owners that it had.
    fn has_sent_digest(&self, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        if let Some(has_digest) = self.now.last_apply_differs(path) {
            return has_digest;
        }
        let Some(before) = &self.before else { return false };
        let (owners, earlier) = (self.now.manager_names(path), before.manager_names(path));
        let has_taken_it =
            owners.iter().all(|name| self.write.field_manager == Some(name) || !earlier.contains(name));
        // Where the old image had a digest, sending git's own brings a new one.
        has_taken_it && (difference.was_in_sync || owners.iter().any(|name| edits_in_place(name)))
    }

    /// A client chooses its manager's name, so the name excuses service accounts and never people.
    fn is_excused(&self, path: &Path<'_>, difference: &Difference<'_>) -> bool {
        let managers = || match self.write.field_manager {
            Some(name) => vec![name],
            // What is removed has no owner any more.
            None if difference.live.is_none() => {
                self.before.as_ref().map(|it| it.manager_names(path)).unwrap_or_default()
            }
            None => self.now.manager_names(path),
        };
        matches!(self.write.requester, Requester::ServiceAccount | Requester::Console)
            && self.filter.by_manager(managers).is_some()
    }

    /// Where a path was edited by hand and git's value is not known, any change may be the way back.
    fn may_be_repair(&self, path: &Path<'_>, difference: &Difference<'_>, is_recorded: bool) -> bool {
        let Some(OnRecord { record, earlier, .. }) = self.write.applied else { return false };
        if difference.declared.is_some() || !record.applied.erodes {
            return difference.is_from_lost_value();
        }
        let owners = self.before.as_ref().map(|before| before.manager_names(path)).unwrap_or_default();
        let was_edited = owners.iter().any(|name| is_by_hand(name))
            && !owners.iter().any(|name| record.applied.applier.writes_as(name));
        (is_recorded || was_edited) && !earlier.iter().any(|earlier| earlier.covers(&path.to_string()))
    }

    fn introduce(&mut self, path: &Path<'_>, difference: &Difference<'_>) -> Next {
        if self.fields.total == MAX_COUNTED {
            self.fields.has_more = true;
            return Next::Stop;
        }
        self.fields.total += 1;
        if self.fields.total <= MAX_FINDINGS {
            self.fields.findings.push(Finding::new(path, difference, &self.declaration, self.git));
        }
        if self.fields.total <= annotation::MAX_FIELDS {
            self.fields.blames.push(Blame::at(path));
            if let Some(OnRecord { record, .. }) = self.write.applied {
                Earlier::keep(&mut self.earlier, record, self.git, path, difference.change);
            }
        }
        self.rule.add(path);
        Next::Continue
    }

    fn finish(mut self) -> Judged {
        let mut carried = self.write.recorded.emptied();
        // What the walk did not reach may still differ.
        carried.truncated = self.unnamed.len() == annotation::MAX_FIELDS
            || (self.fields.has_more && !self.write.recorded.is_empty());
        carried.fields = self.carried.into_values().chain(self.unnamed).collect();
        if self.fields.total > 0 && self.fields.total == self.fields.blames.len() {
            self.fields.blames.append(&mut self.consequences);
        }
        self.fields.rule = self.rule.finish(self.declaration.object, self.declaration.is_namespaced);
        Judged { earlier: self.earlier, fields: self.fields, carried, rule_uses: self.filter.uses() }
    }
}
