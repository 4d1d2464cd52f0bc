//! Pairs the entries of lists that have no keys by the values they share, in close to linear time.

use std::collections::HashMap;

use super::Unknowable;
use super::pairing::Basis;
use crate::hash::hash;
use crate::json::Json;
use crate::kubernetes::units::{duration, quantity};

/// A value that more entries share says little about which of them is meant.
const MAX_HOLDERS: usize = 32;
const MAX_CANDIDATES: usize = 64;
/// In a list this long, each entry keeps only its best few candidates, to save memory.
const MANY_ORIGINS: usize = 1024;
const BEST_CANDIDATES: usize = 4;

pub fn best_pairs<'f, 't>(
    from: impl Iterator<Item = &'f Json<'f>>,
    to: impl Iterator<Item = &'t Json<'t>>,
) -> Vec<(usize, usize, Basis)> {
    let (origins, targets): (Vec<_>, Vec<_>) = (from.map(Traits::of).collect(), to.map(Traits::of).collect());
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
    for (index, target) in targets.iter().enumerate() {
        target.clues().for_each(|clue| holders.entry(clue).or_default().push(index));
    }

    let mut scored = Vec::new();
    for (index, origin) in origins.iter().enumerate() {
        let mut groups: Vec<_> = origin.clues().filter_map(|clue| holders.get(&clue)).collect();
        groups.sort_by_key(|group| group.len());
        let mut candidates: Vec<_> = (groups.into_iter().flat_map(|group| nearest(group, index)))
            .take(MAX_CANDIDATES)
            .chain((index < targets.len()).then_some(index))
            .collect();
        candidates.sort_unstable();
        candidates.dedup();
        let first = scored.len();
        for candidate in candidates {
            let leaves = &targets[candidate].leaves;
            let shared = origin.leaves.iter().filter(|leaf| leaves.binary_search(leaf).is_ok()).count();
            if shared > 0 || origin.whole == targets[candidate].whole {
                // What git says and the candidate lacks weighs most: extras may be defaults.
                let (missing, extra) = (origin.leaves.len() - shared, leaves.len() - shared);
                scored.push((missing, extra, index.abs_diff(candidate), index, candidate));
            }
        }
        if origins.len() > MANY_ORIGINS {
            scored[first..].sort_unstable();
            scored.truncate(first + BEST_CANDIDATES);
        }
    }
    scored.sort_unstable();

    let (mut origin_taken, mut target_taken) = (vec![false; origins.len()], vec![false; targets.len()]);
    let mut pairs = Vec::new();
    for (missing, _, _, origin, target) in scored {
        if !origin_taken[origin] && !target_taken[target] {
            (origin_taken[origin], target_taken[target]) = (true, true);
            pairs.push((origin, target, if missing == 0 { Basis::Same } else { Basis::Alike }));
        }
    }
    uncross_twins(&mut pairs, &origins);
    pairs
}

/// Whether an entry has no value to be known by, as when all of them are unknowable.
pub fn says_nothing(entry: &Json<'_>) -> bool {
    Traits::of(entry).leaves.is_empty()
}

/// Up to `MAX_HOLDERS` of the sorted `group`, around `index`.
fn nearest(group: &[usize], index: usize) -> impl Iterator<Item = usize> {
    let start = group.partition_point(|holder| *holder < index).saturating_sub(MAX_HOLDERS / 2);
    group[start.min(group.len().saturating_sub(MAX_HOLDERS))..].iter().copied().take(MAX_HOLDERS)
}

/// Identical entries cannot have changed places with each other.
fn uncross_twins(pairs: &mut [(usize, usize, Basis)], origins: &[Traits]) {
    pairs.sort_unstable_by_key(|(origin, ..)| (origins[*origin].whole, *origin));
    for twins in pairs.chunk_by_mut(|one, other| origins[one.0].whole == origins[other.0].whole) {
        let mut targets: Vec<_> = twins.iter().map(|&(_, target, basis)| (target, basis)).collect();
        targets.sort_unstable_by_key(|(target, _)| *target);
        for (pair, (target, basis)) in twins.iter_mut().zip(targets) {
            (pair.1, pair.2) = (target, basis);
        }
    }
}

/// An entry as hashes: one for each value with the keys that lead to it, and one for all of them.
struct Traits {
    leaves: Vec<u64>,
    whole: u64,
}

impl Traits {
    fn of(entry: &Json<'_>) -> Self {
        let mut leaves = Vec::new();
        match entry.spelling() {
            Some(_) if Unknowable::of(entry).is_some() => {}
            Some(text) => leaves.push(hash(text)),
            None => collect(entry, 0, &mut leaves),
        }
        leaves.sort_unstable();
        leaves.dedup();
        Self { whole: hash(&leaves), leaves }
    }

    fn clues(&self) -> impl Iterator<Item = u64> {
        std::iter::once(self.whole).chain(self.leaves.iter().copied())
    }
}

fn collect(node: &Json<'_>, place: u64, leaves: &mut Vec<u64>) {
    match node {
        Json::Map(members) if members.is_empty() && place != 0 => leaves.push(place),
        Json::Map(members) => {
            members.iter().for_each(|(key, value)| collect(value, hash((place, key)), leaves))
        }
        Json::List(entries) => entries.iter().for_each(|entry| collect(entry, place, leaves)),
        // The server may drop these, and may respell amounts.
        scalar => match scalar.spelling().as_deref() {
            None | Some("" | "0" | "false") => {}
            Some(_) if Unknowable::of(scalar).is_some() => {}
            Some(text) => leaves.push(hash((place, quantity(text).or_else(|| duration(text)).ok_or(text)))),
        },
    }
}
