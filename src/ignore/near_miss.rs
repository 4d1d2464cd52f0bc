//! Says why a rule that looks as if it should cover a difference does not.

use std::sync::Arc;

use super::filter::Applied;
use super::{Filter, Jq, Matcher, Pointer, Rule, fix};
use crate::json::Side;
use crate::json::{Path, quoted};

impl Filter<'_> {
    /// `managers` are those that own the path.
    pub fn near_miss(&self, rule: &Arc<Rule>, path: &Path<'_>, managers: &[String]) -> Option<String> {
        let applied = Applied::new(rule);
        let fields = rule.selector.fields(self.object);
        let mut misfits: Vec<_> = (fields.iter().filter(|(_, pattern, value)| !pattern.matches(value)))
            .map(|(field, pattern, value)| {
                format!("its {field} is {}, not {}", quoted(&pattern.to_string()), quoted(value))
            })
            .collect();
        if !rule.selector.matches_labels(&self.git) {
            misfits.push("its label or annotation selector does not match what git declares".into());
        }
        let names_manager = rule.managers.iter().any(|name| managers.contains(name));
        match misfits.as_slice() {
            [] if names_manager => {
                Some("it names the field's manager, but a manager's name never excuses a person".into())
            }
            [] => {
                let by_path = rule.paths.iter().enumerate().find_map(|(index, written)| {
                    let why = match &written.matcher {
                        Matcher::Pointer(pointer) => self.pointer_miss(pointer, path),
                        Matcher::Jq(jq) => self.jq_miss(&applied, index, jq, path),
                    };
                    let mentions_field =
                        || path.keys().next_back().is_some_and(|key| written.text.contains(key));
                    let why = why.or_else(|| mentions_field().then(|| "selects another path".into()))?;
                    Some(format!("`{}` {why}", written.text))
                });
                by_path.or_else(|| manager_miss(rule, managers))
            }
            [misfit] if names_manager || self.covers(&applied, path).is_some() => {
                Some(format!("it covers this path, but {misfit}"))
            }
            _ => None,
        }
    }

    fn pointer_miss(&self, pointer: &Pointer, path: &Path<'_>) -> Option<String> {
        if self.in_any_spelling(path, |steps| pointer.agrees_with(steps)) {
            return Some("points inside this value, but all of the value differs".into());
        }
        let fixed = [&*self.git, self.live].into_iter().find_map(|tree| fix(pointer, tree))?;
        let fits = Pointer::parse(&fixed.pointer)
            .is_ok_and(|pointer| self.in_any_spelling(path, |steps| pointer.covers(steps)));
        fits.then(|| format!("{}: write `{}`", fixed.why, fixed.pointer))
    }

    fn jq_miss(&self, applied: &Applied<'_>, index: usize, jq: &Jq, path: &Path<'_>) -> Option<String> {
        match [Side::Git, Side::Live]
            .map(|side| self.reach(applied, index, jq, path, side).selected.is_some())
        {
            [true, false] => Some("selects this path in git but not in the cluster, and must do both".into()),
            [false, true] => Some("selects this path in the cluster but not in git, and must do both".into()),
            _ => applied.failure().map(|why| format!("fails: {why}")),
        }
    }
}

fn manager_miss(rule: &Rule, managers: &[String]) -> Option<String> {
    let owner = if managers.is_empty() { "no known manager".into() } else { managers.join(", ") };
    (!rule.managers.is_empty())
        .then(|| format!("it excuses {}, but the field belongs to {owner}", rule.managers.join(", ")))
}
