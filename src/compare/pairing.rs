//! Decides which entry of one list is which entry of another.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Unknowable, similarity};
use crate::hash::hash;
use crate::json::Json;

/// Keys that lists in custom resources tend to have, as they copy the built-in types.
const USUAL_KEYS: &[&str] = &["mountPath", "containerPort,protocol", "name"];

/// The fields that tell a list's entries apart. There may be none.
#[derive(Default)]
pub struct Keys<'a> {
    pub names: &'a str,
    /// For each name, what an entry means by leaving it out.
    pub defaults: Vec<Option<&'a Json<'a>>>,
}

impl<'a> Keys<'a> {
    /// The known keys, or else usual ones that are unique in both lists.
    pub fn choose(known: &'a str, git: &[Json<'_>], live: &[Json<'_>]) -> Self {
        let keys = |names| Self { names, defaults: Vec::new() };
        let is_usable = |keys: &Self| {
            let is_plain = |value: &Json<'_>| value.is_scalar() && Unknowable::of(value).is_none();
            let mut entries = git.iter().chain(live);
            entries.all(|entry| {
                !entry.is_scalar() && keys.names.split(',').filter_map(|name| entry.get(name)).all(is_plain)
            })
        };
        let chosen = match known {
            "" => USUAL_KEYS
                .iter()
                .map(|names| keys(names))
                .find(|keys| keys.unique_in(git) && keys.unique_in(live)),
            names => Some(keys(names)),
        };
        chosen.filter(is_usable).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Whether `to` is `from` under another key, so that a rule for the key's own field can apply.
    fn is_renamed(&self, from: &Json<'_>, to: &Json<'_>) -> bool {
        let mut others =
            from.members().iter().filter(|(name, _)| !self.names.split(',').any(|key| key == name));
        others.all(|(name, value)| to.get(name).is_some_and(|other| other.contains(value)))
    }

    fn unique_in(&self, entries: &[Json<'_>]) -> bool {
        let first = self.names.split(',').next().unwrap_or_default();
        let mut seen = HashSet::new();
        entries
            .iter()
            .all(|entry| entry.get(first).is_some_and(Json::is_scalar) && seen.insert(self.of(entry)))
    }

    fn of<'e>(&'e self, entry: &'e Json<'e>) -> Cow<'e, str> {
        let mut values = self.names.split(',').enumerate().map(|(position, name)| {
            let given = entry.get(name).and_then(Json::spelling).filter(|value| !value.is_empty());
            let default = || self.defaults.get(position)?.and_then(Json::spelling);
            given.or_else(default).unwrap_or(Cow::Borrowed(if name == "protocol" { "TCP" } else { "" }))
        });
        let first = values.next().unwrap_or_default();
        values.fold(first, |key, value| format!("{key}\0{value}").into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// The same key, or all that the first entry says is in the second.
    Same,
    /// Some values in common.
    Alike,
    /// Nothing, or not the key, in common, but both were left over.
    LeftOver,
}

/// A one-to-one matching from some entries of one list (origins) to some of another (targets).
#[derive(Default)]
pub struct Pairing {
    targets: Vec<Option<(usize, Basis)>>,
    origins: Vec<Option<usize>>,
    /// For each origin, then each target, how many earlier entries have its key. Empty if none repeat.
    repeats: Vec<usize>,
}

impl Pairing {
    pub fn new(from: &[Json<'_>], to: &[Json<'_>], keys: &Keys<'_>) -> Self {
        let mut pairing =
            Self { targets: vec![None; from.len()], origins: vec![None; to.len()], repeats: Vec::new() };
        if !keys.is_empty() {
            pairing.match_keys(from, to, keys);
            pairing.match_left_overs(|origin, target| {
                keys.is_renamed(&from[origin], &to[target]).then_some(Basis::LeftOver)
            });
        } else if from.len() == to.len()
            && from.iter().zip(to).all(|(origin, target)| target.contains(origin))
        {
            (0..from.len()).for_each(|index| pairing.join(index, index, Basis::Same));
        } else if !from.is_empty() && !to.is_empty() {
            for (origin, target, basis) in similarity::best_pairs(from, to) {
                pairing.join(origin, target, basis);
            }
            pairing.match_left_overs(|origin, _| {
                Some(if similarity::says_nothing(&from[origin]) { Basis::Same } else { Basis::LeftOver })
            });
        }
        pairing
    }

    /// The nth entry with a key goes with the nth entry with that key.
    fn match_keys(&mut self, from: &[Json<'_>], to: &[Json<'_>], keys: &Keys<'_>) {
        // Any order brings equal keys together, and hashes sort without a trip to the text.
        let hashed = from.iter().chain(to).map(|entry| keys.of(entry)).map(|key| (hash(&key), key));
        let mut numbered: Vec<_> = hashed.zip(0..).collect();
        numbered.sort_unstable();
        for group in numbered.chunk_by(|one, other| one.0 == other.0) {
            let (origins, targets) =
                group.split_at(group.partition_point(|(_, number)| *number < from.len()));
            for ((_, origin), (_, target)) in origins.iter().zip(targets) {
                self.join(*origin, target - from.len(), Basis::Same);
            }
            for (repeat, (_, number)) in
                origins.iter().enumerate().skip(1).chain(targets.iter().enumerate().skip(1))
            {
                self.repeats.resize(numbered.len(), 0);
                self.repeats[*number] = repeat;
            }
        }
    }

    /// One entry gone and another come reads best as one entry changed.
    fn match_left_overs(&mut self, basis: impl Fn(usize, usize) -> Option<Basis>) {
        let origins: Vec<_> =
            (0..self.targets.len()).filter(|origin| self.target(*origin).is_none()).collect();
        let targets: Vec<_> =
            (0..self.origins.len()).filter(|target| self.origin(*target).is_none()).collect();
        for (origin, target) in origins.into_iter().zip(targets) {
            basis(origin, target).into_iter().for_each(|basis| self.join(origin, target, basis));
        }
    }

    fn join(&mut self, origin: usize, target: usize, basis: Basis) {
        self.targets[origin] = Some((target, basis));
        self.origins[target] = Some(origin);
    }

    /// Parts the pairs that are only guessed at, unless `keep` holds for them.
    pub fn retain_guesses(&mut self, keep: impl Fn(usize, usize) -> bool) {
        for (origin, slot) in self.targets.iter_mut().enumerate() {
            let doubted =
                |(target, basis): &mut (usize, Basis)| *basis != Basis::Same && !keep(origin, *target);
            if let Some((target, _)) = slot.take_if(doubted) {
                self.origins[target] = None;
            }
        }
    }

    pub fn target(&self, origin: usize) -> Option<usize> {
        self.targets[origin].map(|(target, _)| target)
    }

    pub fn origin(&self, target: usize) -> Option<usize> {
        self.origins[target]
    }

    /// Whether `origin` has a target with which it shares something.
    pub fn is_certain(&self, origin: usize) -> bool {
        self.targets[origin].is_some_and(|(_, basis)| basis != Basis::LeftOver)
    }

    pub fn certain_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.targets.len())
            .filter(|origin| self.is_certain(*origin))
            .filter_map(|it| Some((it, self.target(it)?)))
    }

    pub fn origin_repeat(&self, origin: usize) -> usize {
        self.repeats.get(origin).copied().unwrap_or(0)
    }

    pub fn target_repeat(&self, target: usize) -> usize {
        self.origin_repeat(self.targets.len() + target)
    }
}

/// The fewest pairs to leave out so that the rest are in order: all but a longest rising run.
pub fn out_of_order(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    if pairs.is_sorted_by_key(|(_, target)| target) {
        return Vec::new();
    }
    let (mut run_ends, mut previous) = (Vec::<usize>::new(), Vec::with_capacity(pairs.len()));
    for (index, (_, target)) in pairs.iter().enumerate() {
        let length = run_ends.partition_point(|end| pairs[*end].1 < *target);
        previous.push(length.checked_sub(1).map(|shorter| run_ends[shorter]));
        match run_ends.get_mut(length) {
            Some(end) => *end = index,
            None => run_ends.push(index),
        }
    }
    let mut in_run = vec![false; pairs.len()];
    std::iter::successors(run_ends.last().copied(), |index| previous[*index])
        .for_each(|index| in_run[index] = true);
    pairs.iter().zip(in_run).filter(|(_, in_run)| !in_run).map(|(pair, _)| *pair).collect()
}
