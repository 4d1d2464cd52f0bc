//! The walk through a list: entries that are paired, removed, added, or out of order.

use super::pairing::{Keys, Pairing, out_of_order};
use super::walk::{Sides, Walk};
use super::{Change, Difference, Unknowable};
use crate::json::{Item, Json, Path, Step};
use crate::kubernetes::{Facts, Order};

/// The three versions of a list, and which entries are the same entry.
struct Lists<'a> {
    git: &'a [Json<'a>],
    live: &'a [Json<'a>],
    old: &'a [Json<'a>],
    keys: Keys<'a>,
    git_to_live: Pairing,
    git_to_old: Pairing,
    old_to_live: Pairing,
}

impl<'a> Lists<'a> {
    fn new(here: Sides<'a>, keys: Keys<'a>) -> Self {
        let [git, live, old] =
            [here.git, here.live, here.old].map(|side| side.map_or(&[][..], Json::entries));
        let pair = |from, to| Pairing::new(from, to, &keys);
        let (mut git_to_live, git_to_old, old_to_live) = (pair(git, live), pair(git, old), pair(old, live));
        // Entries that are merely alike are one entry only if the old list bears that out.
        if here.old.is_some() {
            git_to_live.retain_guesses(|from, to| {
                git_to_old.target(from).is_some_and(|origin| old_to_live.origin(to) == Some(origin))
            });
        }
        Self { git, live, old, keys, git_to_live, git_to_old, old_to_live }
    }

    fn step(&self, git: Option<usize>, live: Option<usize>) -> Step<'a> {
        let (entry, repeat) = match (live, git) {
            (Some(index), _) => (&self.live[index], self.git_to_live.target_repeat(index)),
            (None, index) => {
                let index = index.unwrap_or_default();
                (&self.git[index], self.git_to_live.origin_repeat(index))
            }
        };
        // An entry whose key has changed can be known only by its place.
        let is_renamed = git.is_some_and(|git| live.is_some() && !self.git_to_live.is_certain(git));
        Step::Item(Item { git, live, entry, keys: if is_renamed { "" } else { self.keys.names }, repeat })
    }
}

impl<'a> Walk<'a> {
    pub fn entries(&mut self, mut here: Sides<'a>, facts: &Facts<'a>) {
        let [git, live] = [here.git, here.live].map(|side| side.map_or(&[][..], Json::entries));
        if git == live {
            return;
        }
        if !git.is_empty() {
            here.fresh = here.old.is_none();
        }
        let lists = Lists::new(here, self.keys(git, live, facts));
        for (index, declared) in git.iter().enumerate() {
            match lists.git_to_live.target(index) {
                Some(target) => {
                    let old = lists.old_to_live.origin(target).map(|origin| &lists.old[origin]);
                    let entry =
                        Sides { git: Some(declared), live: Some(&live[target]), old, fresh: old.is_none() };
                    self.visit(lists.step(Some(index), Some(target)), entry, here);
                }
                None if Unknowable::of(declared).is_some() => {}
                None => self.removed(&lists, index),
            }
        }
        for index in (0..live.len()).filter(|index| lists.git_to_live.origin(*index).is_none()) {
            self.added(&lists, index, here, facts);
        }
        if facts.order != Order::Free {
            self.moved(&lists, facts.order);
        }
    }

    fn keys(&mut self, git: &'a [Json<'a>], live: &[Json<'_>], facts: &Facts<'a>) -> Keys<'a> {
        let mut keys = Keys::choose(facts.list_keys, git, live);
        // An entry in git may leave a key to its default, as ports do with `protocol`.
        if !git.is_empty() && !matches!(keys.names, "" | "name") {
            self.path.0.push(Step::Item(Item::ANY));
            for name in keys.names.split(',') {
                self.path.0.push(Step::Key(name));
                keys.defaults.push(self.input.knowledge.facts(&self.path).default);
                self.path.0.pop();
            }
            self.path.0.pop();
        }
        keys
    }

    fn removed(&mut self, lists: &Lists<'a>, index: usize) {
        let was_there = lists.git_to_old.is_certain(index);
        let difference = self.entry(lists.step(Some(index), None), Some(&lists.git[index]), None);
        self.found.differences.push(Difference {
            written: self.input.old.is_none() || was_there,
            was_in_sync: was_there,
            ..difference
        });
    }

    fn added(&mut self, lists: &Lists<'a>, index: usize, list: Sides<'a>, facts: &Facts<'a>) {
        let (step, entry) = (lists.step(None, Some(index)), &lists.live[index]);
        let mut difference = self.entry(step, None, Some(entry));
        if facts.appends.is_some_and(|holds| holds(entry)) {
            if self.input.explain {
                self.found.set_aside.push((difference, "added by the cluster"));
            }
            return;
        }
        // One more argument makes another command line.
        if facts.order == Order::Matters && entry.is_scalar() && !lists.git.is_empty() {
            (difference.change, difference.contradicts_git) = (Change::Changed, true);
        }
        let origin = lists.old_to_live.origin(index).filter(|origin| lists.old_to_live.is_certain(*origin));
        difference.written = origin.is_none();
        difference.may_be_default =
            list.fresh && (facts.allocated || (list.git.is_none() && !facts.never_filled));
        self.found.differences.push(difference);

        // The entry is old, but this request may have written inside it.
        if let Some(old) = origin.map(|origin| &lists.old[origin]).filter(|old| *old != entry) {
            let before = self.found.differences.len();
            self.visit(step, Sides { git: None, live: Some(entry), old: Some(old), fresh: false }, list);
            let inside = self.found.differences.split_off(before);
            self.found.differences.extend(inside.into_iter().filter(|difference| difference.written));
        }
    }

    fn moved(&mut self, lists: &Lists<'a>, order: Order) {
        let moved = out_of_order(&lists.git_to_live.certain_pairs().collect::<Vec<_>>());
        if moved.is_empty() {
            return;
        }
        let was_in_order = lists.git_to_old.certain_pairs().is_sorted_by_key(|(_, old)| old);
        let declared =
            lists.old_to_live.certain_pairs().filter(|(_, live)| lists.git_to_live.origin(*live).is_some());
        let written = was_in_order || !declared.is_sorted_by_key(|(_, live)| live);
        for (git, live) in moved {
            let difference =
                self.entry(lists.step(Some(git), Some(live)), Some(&lists.git[git]), Some(&lists.live[live]));
            self.found.differences.push(Difference {
                change: Change::Moved,
                contradicts_git: order == Order::Matters,
                written,
                was_in_sync: self.input.old.is_some() && was_in_order,
                ..difference
            });
        }
    }

    fn entry(&self, step: Step<'a>, git: Option<&'a Json<'a>>, live: Option<&'a Json<'a>>) -> Difference<'a> {
        self.difference(Path([&self.path.0[..], &[step]].concat()), Sides { git, live, ..Sides::default() })
    }
}
