//! The rules that apply to one object, run against its differences.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use super::jq::Failure;
use super::selection::{Nodes, Reach};
use super::{Jq, JqSteps, Matcher, Rule};
use crate::json::{Json, Path, Side, Step};
use crate::kubernetes::ObjectRef;

/// A rule hid a difference, or failed while it ran.
#[derive(Debug, Clone)]
pub struct RuleUse {
    pub rule: Arc<Rule>,
    pub failure: Option<&'static str>,
}

pub struct Filter<'a> {
    pub(super) object: ObjectRef<'a>,
    pub(super) git: Cow<'a, Json<'a>>,
    pub(super) live: &'a Json<'a>,
    rules: Vec<Applied<'a>>,
    jq_steps: JqSteps,
}

/// A rule with what each of its paths selects in git and live, worked out when first needed.
pub(super) struct Applied<'a> {
    pub rule: &'a Arc<Rule>,
    selections: Vec<[OnceCell<(Nodes, Failure)>; 2]>,
    hit: OnceCell<()>,
}

impl<'a> Applied<'a> {
    pub fn new(rule: &'a Arc<Rule>) -> Self {
        Self {
            rule,
            selections: rule.paths.iter().map(|_| Default::default()).collect(),
            hit: OnceCell::new(),
        }
    }

    fn note_hit(&self) -> &'a Arc<Rule> {
        self.hit.get_or_init(|| ());
        self.rule
    }

    pub fn failure(&self) -> Option<&'static str> {
        self.selections.iter().flatten().filter_map(OnceCell::get).find_map(|(_, failure)| *failure)
    }
}

impl<'a> Filter<'a> {
    pub fn new(
        rules: impl Iterator<Item = &'a Arc<Rule>>,
        object: ObjectRef<'a>,
        git: &'a Json<'a>,
        live: &'a Json<'a>,
        jq_steps: JqSteps,
    ) -> Self {
        let empty = Self { object, git: Cow::Borrowed(git), live, rules: Vec::new(), jq_steps };
        empty.with_rules(rules)
    }

    fn with_rules(mut self, rules: impl Iterator<Item = &'a Arc<Rule>>) -> Self {
        let selects = |rule: &&Arc<Rule>| {
            rule.selector.matches_names(self.object) && rule.selector.matches_labels(&self.git)
        };
        self.rules = rules.filter(selects).map(Applied::new).collect();
        self
    }

    /// The filter that we would have if git declared the labels and annotations which only the live object has.
    /// `None` if no rule looks at them.
    pub fn with_live_labels(&self, rules: impl Iterator<Item = &'a Arc<Rule>>) -> Option<Self> {
        let mut rules =
            rules.filter(|rule| rule.reads_labels() && rule.selector.matches_names(self.object)).peekable();
        rules.peek()?;
        let mut git = Json::clone(&self.git);
        for keys in [["metadata", "labels"], ["metadata", "annotations"]] {
            let Some(mut map) = self.live.at(&keys).cloned() else { continue };
            for (key, value) in git.at(&keys).map_or(&[][..], Json::members) {
                *map.member(key.clone()) = value.clone();
            }
            git.set(&keys, map);
        }
        Some(Self { git: Cow::Owned(git), rules: Vec::new(), ..*self }.with_rules(rules))
    }

    /// The first rule with a pointer or jq expression that covers `path`, and after how many steps it does.
    pub fn by_path(&self, path: &Path<'_>) -> Option<(&'a Arc<Rule>, usize)> {
        let (applied, depth) =
            self.rules.iter().find_map(|applied| Some((applied, self.covers(applied, path)?)))?;
        Some((applied.note_hit(), depth))
    }

    /// The first rule that names one of the managers, which are looked up only if some rule asks.
    pub fn by_manager<'m>(&self, managers: impl FnOnce() -> Vec<&'m str>) -> Option<&'a Arc<Rule>> {
        self.rules.iter().find(|applied| !applied.rule.managers.is_empty())?;
        let managers = managers();
        let is_named = |applied: &&Applied<'_>| {
            applied.rule.managers.iter().any(|name| managers.contains(&name.as_str()))
        };
        self.rules.iter().find(is_named).map(Applied::note_hit)
    }

    pub(super) fn covers(&self, applied: &Applied<'_>, path: &Path<'_>) -> Option<usize> {
        applied.rule.paths.iter().enumerate().find_map(|(index, rule)| match &rule.matcher {
            Matcher::Pointer(pointer) => {
                self.in_any_spelling(path, |steps| pointer.covers(steps)).then_some(pointer.segments.len())
            }
            Matcher::Jq(jq) if self.in_any_spelling(path, |steps| !jq.stem.parts_from(steps)) => {
                let in_git = self.reach(applied, index, jq, path, Side::Git);
                // What git has and the rule does not select there, the other side cannot change.
                (in_git.selected.is_some() || in_git.exists < path.0.len()).then_some(())?;
                Reach::selected_on_each_side([in_git, self.reach(applied, index, jq, path, Side::Live)])
            }
            Matcher::Jq(_) => None,
        })
    }

    /// A rule may call a Secret's `data` by the name that git has for it, `stringData`.
    pub(super) fn in_any_spelling(&self, path: &Path<'_>, holds: impl Fn(&[Step<'_>]) -> bool) -> bool {
        match path.0.as_slice() {
            steps if holds(steps) => true,
            [Step::Key("data"), rest @ ..] if self.object.is_secret() => {
                holds(&[&[Step::Key("stringData")], rest].concat())
            }
            _ => false,
        }
    }

    pub(super) fn reach(
        &self,
        applied: &Applied<'_>,
        index: usize,
        jq: &Jq,
        path: &Path<'_>,
        side: Side,
    ) -> Reach {
        let (tree, selection) = match (side, &applied.selections[index]) {
            (Side::Git, [in_git, _]) => (&*self.git, in_git),
            (Side::Live, [_, in_live]) => (self.live, in_live),
        };
        let (nodes, _) = selection.get_or_init(|| jq.nodes(tree, self.object.is_secret(), self.jq_steps));
        Reach::of(&path.0, side, tree, nodes)
    }

    /// Which rules hid something and which failed, each once.
    pub fn uses(&self) -> Vec<RuleUse> {
        let outcomes = self.rules.iter().flat_map(|applied| {
            let outcomes = [applied.hit.get().map(|()| None), applied.failure().map(Some)];
            outcomes.into_iter().flatten().map(|failure| RuleUse { rule: applied.rule.clone(), failure })
        });
        outcomes.collect()
    }
}
