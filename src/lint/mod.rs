//! Holds ignore rules against what git declares, to find those that do nothing, or too much. Pure.

mod paths;
mod selector;

use crate::declared::{Entry, Kind, Snapshot};
use crate::ignore::Advice;

type Subject<'s> = (&'s Kind, &'s Entry);

/// All advice on the snapshot's config, in the order of its places.
pub fn lint(snapshot: &Snapshot) -> Vec<Advice> {
    let mut advice: Vec<_> = snapshot.config.advice().cloned().collect();
    for (source, set) in snapshot.config.rule_sets() {
        let in_scope = |name: &str| source.is_none_or(|source| source == name);
        // What a rule was written for may be in a source that has not loaded.
        let sees_everything =
            snapshot.sources.iter().filter(|it| in_scope(it.name())).all(|it| it.is_complete());
        let declared: Vec<Subject<'_>> =
            snapshot.entries().filter(|(_, entry)| in_scope(entry.source.name())).collect();
        for rule in &set.rules {
            match selector::select(rule, &declared) {
                Ok(selected) => advice.extend(paths::check(rule, &selected)),
                Err(why_not) => {
                    advice.extend(sees_everything.then_some(why_not));
                    advice.extend(paths::check(rule, &[]));
                }
            }
        }
    }
    advice.sort();
    advice.dedup();
    advice
}
