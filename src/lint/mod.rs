//! Holds ignore rules against what git declares, to find those that do nothing, or too much. Pure.

mod mode_overrides;
mod paths;
mod selector;
mod unmanaged;

use std::collections::HashMap;

use crate::config::{Applier, Config};
use crate::declared::{Applied, Declaration, Owner, Owners, Snapshot};
use crate::ignore::{Advice, Rule, RuleSet};
pub use unmanaged::{Searched, check_objects};

/// All advice on the snapshot's config and on the owners' rules, in the order of its places. `samples`
/// are some applied objects with their content, which an inventory lacks.
pub fn lint(snapshot: &Snapshot, owners: &Owners, samples: &[Declaration<'_>]) -> Vec<Advice> {
    let config = &snapshot.config;
    let mut advice: Vec<_> = config.advice().cloned().collect();
    advice.extend(unidentified_appliers(config));
    advice.extend(unmanaged::check_kinds(snapshot));
    advice.extend(snapshot.sources.iter().flat_map(|source| source.advice()));
    let applied: Vec<_> = owners.applied(&config.appliers).collect();
    let mut check = |set: &RuleSet, declared: &mut Vec<Declaration<'_>>, sees_everything: bool| {
        declared.sort_by_key(|declaration| (declaration.object.kind, declaration.object.group));
        set.rules.iter().for_each(|rule| advice.extend(check_rule(rule, declared, sees_everything)));
    };

    let listed = || snapshot.entries().map(|(kind, entry)| (entry.source, snapshot.declaration(kind, entry)));
    let mut overrides = Vec::new();
    if !config.rules.rules.is_empty() || !config.mode_overrides.is_empty() {
        let mut all: Vec<_> = listed()
            .map(|(_, it)| it)
            .chain(applied.iter().flat_map(|owner| owner.inventory(snapshot)))
            .chain(samples.iter().copied())
            .collect();
        // What a rule was written for may be in a source that has not loaded, or in no inventory.
        let sees_appliers = config.appliers.is_empty() || owners.list_everything(&config.appliers);
        let sees_everything = sees_appliers && snapshot.sources.iter().all(|source| source.is_complete());
        check(&config.rules, &mut all, sees_everything);
        overrides = mode_overrides::check(config, sees_everything.then_some(&all));
    }
    let ruled =
        snapshot.sources.iter().enumerate().filter(|(_, source)| !source.config.rules.rules.is_empty());
    let mut by_source: HashMap<_, Vec<_>> = ruled.map(|(position, _)| (position, Vec::new())).collect();
    if !by_source.is_empty() {
        listed().for_each(|(source, it)| by_source.get_mut(&source).into_iter().for_each(|all| all.push(it)));
    }
    for (position, mut declared) in by_source {
        check(
            &snapshot.sources[position].config.rules,
            &mut declared,
            snapshot.sources[position].is_complete(),
        );
    }

    // Each owner's rules, and each ConfigMap's, with the objects that they hold for.
    let mut by_set: HashMap<_, (&RuleSet, Vec<_>, bool)> = HashMap::new();
    for owner in &applied {
        for set in owner.rule_sets().filter(|set| !set.rules.is_empty() || !set.advice.is_empty()) {
            let (_, declared, is_whole) =
                by_set.entry(std::ptr::from_ref(set)).or_insert((set, Vec::new(), true));
            declared.extend(owner.inventory(snapshot));
            *is_whole &= owner.owner.is_some_and(Owner::has_inventory);
        }
    }
    for sample in samples {
        for set in sample.applied().into_iter().flat_map(Applied::rule_sets) {
            by_set.entry(std::ptr::from_ref(set)).and_modify(|(_, declared, _)| declared.push(*sample));
        }
    }
    by_set.values_mut().for_each(|(set, declared, is_whole)| check(set, declared, *is_whole));
    advice.extend(by_set.values().flat_map(|(set, ..)| set.advice.clone()));
    advice.append(&mut overrides);
    advice.sort();
    advice.dedup();
    advice
}

/// It is a note, as the same config is right for `diff`.
fn unidentified_appliers(config: &Config) -> impl Iterator<Item = Advice> {
    config.appliers.iter().filter(|applier| applier.may_be_unidentified()).map(|Applier { name, .. }| {
        Advice::note(
            &config.appliers_place,
            format!("`{name}` has no `users` or `groups`, so the webhook takes whoever runs it for the applier, and refuses no delete"),
            format!("name your pipeline: {{use: {name}, users: [...]}}"),
        )
    })
}

fn check_rule(rule: &Rule, declared: &[Declaration<'_>], sees_everything: bool) -> Vec<Advice> {
    match selector::select(rule, declared) {
        Ok(mut selected) => {
            selected.retain(Declaration::has_content);
            paths::check(rule, &selected)
        }
        Err(why_not) => {
            paths::check(rule, &[]).into_iter().chain(sees_everything.then_some(why_not)).collect()
        }
    }
}

fn is_same_kind(one: &Declaration<'_>, other: &Declaration<'_>) -> bool {
    (one.object.kind, one.object.group) == (other.object.kind, other.object.group)
}
