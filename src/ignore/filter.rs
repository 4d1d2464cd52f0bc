//! The rules that apply to one object, run against its differences.

use std::cell::OnceCell;
use std::sync::Arc;

use super::jq::Selected;
use super::selection::Reach;
use super::{Jq, JqInput, Matcher, Rule};
use crate::declared::Declared;
use crate::json::{Json, Path, Side, Step};

/// A rule hid a difference, or failed while it ran.
#[derive(Debug, Clone)]
pub struct RuleUse {
    pub rule: Arc<Rule>,
    pub failure: Option<&'static str>,
}

pub struct Filter<'a> {
    pub(super) object: &'a Declared,
    pub(super) git: &'a Json<'a>,
    pub(super) live: &'a Json<'a>,
    rules: Vec<Applied<'a>>,
    inputs: OnceCell<[JqInput; 2]>,
}

/// A rule with what each of its paths selects in git and live, worked out when first needed.
pub(super) struct Applied<'a> {
    pub rule: &'a Arc<Rule>,
    selections: Vec<OnceCell<[Selected; 2]>>,
    hit: OnceCell<()>,
}

impl<'a> Applied<'a> {
    pub fn new(rule: &'a Arc<Rule>) -> Self {
        Self { rule, selections: rule.paths.iter().map(|_| OnceCell::new()).collect(), hit: OnceCell::new() }
    }

    pub fn failure(&self) -> Option<&'static str> {
        self.selections.iter().filter_map(OnceCell::get).flatten().find_map(|selected| selected.failure)
    }
}

impl<'a> Filter<'a> {
    pub fn new(
        rules: impl Iterator<Item = &'a Arc<Rule>>,
        object: &'a Declared,
        git: &'a Json<'a>,
        live: &'a Json<'a>,
    ) -> Self {
        let rules =
            rules.filter(|rule| rule.selector.matches_names(object) && rule.selector.matches_labels(git));
        Self { object, git, live, rules: rules.map(Applied::new).collect(), inputs: OnceCell::new() }
    }

    /// The first rule with a pointer or jq expression that covers `path`.
    pub fn by_path(&self, path: &Path<'_>) -> Option<&'a Arc<Rule>> {
        self.first(|applied| self.covers(applied, path))
    }

    /// The first rule that names one of the managers, which are looked up only if some rule asks.
    pub fn by_manager<'m>(&self, managers: impl FnOnce() -> Vec<&'m str>) -> Option<&'a Arc<Rule>> {
        self.rules.iter().find(|applied| !applied.rule.managers.is_empty())?;
        let managers = managers();
        self.first(|applied| applied.rule.managers.iter().any(|name| managers.contains(&name.as_str())))
    }

    fn first(&self, holds: impl Fn(&Applied<'a>) -> bool) -> Option<&'a Arc<Rule>> {
        let applied = self.rules.iter().find(|applied| holds(applied))?;
        applied.hit.get_or_init(|| ());
        Some(applied.rule)
    }

    pub(super) fn covers(&self, applied: &Applied<'_>, path: &Path<'_>) -> bool {
        applied.rule.paths.iter().enumerate().any(|(index, rule)| match &rule.matcher {
            Matcher::Pointer(pointer) => self.in_any_spelling(path, |steps| pointer.covers(steps)),
            Matcher::Jq(jq) => {
                self.in_any_spelling(path, |steps| !jq.stem.parts_from(steps))
                    && Reach::is_selected_on_each_side(self.reach(applied, index, jq, path))
            }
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

    pub(super) fn reach(&self, applied: &Applied<'_>, index: usize, jq: &Jq, path: &Path<'_>) -> [Reach; 2] {
        let [in_git, in_live] = applied.selections[index].get_or_init(|| {
            let [git, live] = self.inputs.get_or_init(|| {
                [self.git, self.live].map(|tree| JqInput::new(tree, self.object.is_secret()))
            });
            [jq.select(git, self.git), jq.select(live, self.live)]
        });
        [
            Reach::of(&path.0, Side::Git, self.git, &in_git.paths),
            Reach::of(&path.0, Side::Live, self.live, &in_live.paths),
        ]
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
