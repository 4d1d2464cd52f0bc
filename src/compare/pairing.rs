//! Decides which entry of one list is which entry of another.

use std::borrow::Cow;
use std::collections::HashSet;

use super::effort::Effort;
use super::{Unknowable, similarity};
use crate::hash::hash;
use crate::json::Json;

/// Keys that lists in custom resources tend to have, as they copy the built-in types.
const USUAL_KEYS: &[&str] = &["mountPath", "containerPort,protocol", "name"];

/// In two lists with more entries than this, those that are just the same are paired first.
const FEW_ENTRIES: usize = 256;
/// Scoring a value against its candidates takes about as long as fingerprinting this many.
const COST_OF_SCORING: usize = 50;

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
    targets: Vec<Option<(u32, Basis)>>,
    origins: Vec<Option<u32>>,
    /// For each origin, then each target, how many earlier entries have its key. Empty if none repeat.
    repeats: Vec<u32>,
}

impl Pairing {
    pub fn new(from: &[Json<'_>], to: &[Json<'_>], keys: &Keys<'_>, effort: &Effort) -> Self {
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
            pairing.match_content(from, to, effort);
        }
        pairing
    }

    fn match_content(&mut self, from: &[Json<'_>], to: &[Json<'_>], effort: &Effort) {
        if from.len() + to.len() > FEW_ENTRIES && effort.spend(|| from.iter().chain(to).map(Json::size).sum())
        {
            self.match_equals(from, to);
        }
        let sizes = self
            .unpaired_origins()
            .map(|origin| from[origin].size())
            .chain(self.unpaired_targets().map(|target| to[target].size()));
        if !effort.spend(|| COST_OF_SCORING * sizes.sum::<usize>()) {
            return self.match_left_overs(|origin, target| {
                Some(if to[target].contains(&from[origin]) { Basis::Same } else { Basis::LeftOver })
            });
        }
        let (origins, targets): (Vec<_>, Vec<_>) =
            (self.unpaired_origins().collect(), self.unpaired_targets().collect());
        let (some, others) =
            (origins.iter().map(|index| &from[*index]), targets.iter().map(|index| &to[*index]));
        for (origin, target, basis) in similarity::best_pairs(some, others) {
            self.join(origins[origin], targets[target], basis);
        }
        self.match_left_overs(|origin, _| {
            Some(if similarity::says_nothing(&from[origin]) { Basis::Same } else { Basis::LeftOver })
        });
    }

    /// The nth entry with some content goes with the nth entry with that content.
    fn match_equals(&mut self, from: &[Json<'_>], to: &[Json<'_>]) {
        // Half a fingerprint will do, as each pair is checked.
        let mut numbered: Vec<_> =
            from.iter().chain(to).map(|entry| (entry.fingerprint() >> 32) as u32).zip(0_u32..).collect();
        numbered.sort_unstable();
        for group in numbered.chunk_by(|one, other| one.0 == other.0) {
            let (origins, targets) =
                group.split_at(group.partition_point(|(_, number)| (*number as usize) < from.len()));
            for ((_, origin), (_, target)) in origins.iter().zip(targets) {
                let (origin, target) = (*origin as usize, *target as usize - from.len());
                if from[origin] == to[target] {
                    self.join(origin, target, Basis::Same);
                }
            }
        }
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
                self.repeats[*number] = repeat as u32;
            }
        }
    }

    /// One entry gone and another come reads best as one entry changed.
    fn match_left_overs(&mut self, basis: impl Fn(usize, usize) -> Option<Basis>) {
        let mut targets = 0..self.origins.len();
        for origin in 0..self.targets.len() {
            if self.target(origin).is_none()
                && let Some(target) = targets.find(|target| self.origin(*target).is_none())
                && let Some(basis) = basis(origin, target)
            {
                self.join(origin, target, basis);
            }
        }
    }

    fn unpaired_origins(&self) -> impl Iterator<Item = usize> {
        (0..self.targets.len()).filter(|origin| self.target(*origin).is_none())
    }

    pub fn unpaired_targets(&self) -> impl Iterator<Item = usize> {
        (0..self.origins.len()).filter(|target| self.origin(*target).is_none())
    }

    /// No tree holds more than a million values, so the indexes fit.
    fn join(&mut self, origin: usize, target: usize, basis: Basis) {
        self.targets[origin] = Some((target as u32, basis));
        self.origins[target] = Some(origin as u32);
    }

    /// Parts the pairs that are only guessed at, unless `keep` holds for them.
    pub fn retain_guesses(&mut self, keep: impl Fn(usize, usize) -> bool) {
        for (origin, slot) in self.targets.iter_mut().enumerate() {
            let is_unlikely =
                |(target, basis): &mut (u32, Basis)| *basis != Basis::Same && !keep(origin, *target as usize);
            if let Some((target, _)) = slot.take_if(is_unlikely) {
                self.origins[target as usize] = None;
            }
        }
    }

    pub fn target(&self, origin: usize) -> Option<usize> {
        self.targets[origin].map(|(target, _)| target as usize)
    }

    pub fn origin(&self, target: usize) -> Option<usize> {
        self.origins[target].map(|origin| origin as usize)
    }

    /// Whether `origin` has a target with which it shares something.
    pub fn is_certain(&self, origin: usize) -> bool {
        self.targets[origin].is_some_and(|(_, basis)| basis != Basis::LeftOver)
    }

    pub fn certain_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.targets.len())
            .filter(|origin| self.is_certain(*origin))
            .filter_map(|origin| Some((origin, self.target(origin)?)))
    }

    pub fn origin_repeat(&self, origin: usize) -> usize {
        self.repeats.get(origin).map_or(0, |repeat| *repeat as usize)
    }

    pub fn target_repeat(&self, target: usize) -> usize {
        self.origin_repeat(self.targets.len() + target)
    }
}
