//! The walk through a list: entries that are paired, removed, added, or out of order.

use super::effort::Effort;
use super::order::out_of_order;
use super::pairing::{Keys, Pairing};
use super::references::broken_references;
use super::walk::{Sides, Walk};
use super::{Ambiguity, Change, Difference, Unknowable};
use crate::json::{Item, Json, Step};
use crate::kubernetes::{FieldInfo, Order};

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
    fn new(here: Sides<'a>, keys: Keys<'a>, effort: &Effort) -> Self {
        let [git, live, old] =
            [here.git, here.live, here.old].map(|side| side.map_or(&[][..], Json::entries));
        let pair = |from, to| Pairing::new(from, to, &keys, effort);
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
        let content = live.filter(|_| git.is_none() && self.keys.is_empty()).map(|index| {
            let (now, old) = (entry.fingerprint(), self.old_entry(index).filter(|old| *old != entry));
            [now, old.map_or(now, Json::fingerprint)]
        });
        Step::Item(Item {
            git,
            live,
            entry,
            keys: if is_renamed { "" } else { self.keys.names },
            repeat,
            content,
        })
    }

    /// What the live entry was in the old list, if it surely was there.
    fn old_entry(&self, live: usize) -> Option<&'a Json<'a>> {
        let origin = self.old_to_live.origin(live).filter(|origin| self.old_to_live.is_certain(*origin));
        origin.map(|origin| &self.old[origin])
    }
}

impl<'a> Walk<'_, 'a> {
    pub fn entries(&mut self, mut here: Sides<'a>, field: &FieldInfo<'a>) {
        let [git, live] = [here.git, here.live].map(|side| side.map_or(&[][..], Json::entries));
        if git == live {
            return;
        }
        if !git.is_empty() {
            here.fresh = here.old.is_none();
        }
        let lists = Lists::new(here, self.keys(git, live, field), &self.effort);
        for (index, declared) in git.iter().enumerate() {
            match lists.git_to_live.target(index) {
                _ if self.is_leaving() => return,
                Some(target) => {
                    let old = lists.old_to_live.origin(target).map(|origin| &lists.old[origin]);
                    let entry = Sides {
                        git: Some(declared),
                        live: Some(&live[target]),
                        old,
                        fresh: old.is_none(),
                        ..here
                    };
                    self.visit(lists.step(Some(index), Some(target)), entry, here);
                }
                None if Unknowable::of(declared).is_some() => {}
                None => self.removed(&lists, index),
            }
        }
        for index in lists.git_to_live.unpaired_targets() {
            if self.is_leaving() {
                return;
            }
            self.added(&lists, index, here, field);
        }
        if field.order != Order::Free {
            self.moved(&lists, field.order);
        } else if field.expands {
            self.moved_past_a_variable(&lists);
        }
    }

    fn keys(&mut self, git: &'a [Json<'a>], live: &[Json<'_>], field: &FieldInfo<'a>) -> Keys<'a> {
        let mut keys = Keys::choose(field.list_keys, git, live);
        // An entry in git may leave a key to its default, as ports do with `protocol`.
        if !git.is_empty() && !matches!(keys.names, "" | "name") {
            self.path.0.push(Step::Item(Item::ANY));
            for name in keys.names.split(',') {
                self.path.0.push(Step::Key(name));
                keys.defaults.push(self.input.schema.field(&self.path).default);
                self.path.0.pop();
            }
            self.path.0.pop();
        }
        keys
    }

    fn removed(&mut self, lists: &Lists<'a>, index: usize) {
        let was_there = lists.git_to_old.is_certain(index);
        let difference = Difference {
            written: self.input.old.is_none() || was_there,
            was_in_sync: was_there,
            ..self.difference(Some(&lists.git[index]), None)
        };
        self.report_entry(lists.step(Some(index), None), &difference);
    }

    fn added(&mut self, lists: &Lists<'a>, index: usize, list: Sides<'a>, field: &FieldInfo<'a>) {
        let (step, entry, old) = (lists.step(None, Some(index)), &lists.live[index], lists.old_entry(index));
        let mut difference = self.difference(None, Some(entry));
        if field.appends.is_some_and(|holds| holds(entry)) {
            if self.input.explain {
                self.report_entry(
                    step,
                    &Difference { set_aside: Some("added by the cluster"), ..difference },
                );
            }
            return;
        }
        // One more argument makes another command line.
        if field.order == Order::Matters && entry.is_scalar() && !lists.git.is_empty() {
            (difference.change, difference.contradicts_git) = (Change::Changed, true);
        }
        difference.written = old.is_none();
        // Not every list has a manager for each entry, so only the old list shows that it is new.
        difference.ambiguity = list.ambiguity.filter(|ambiguity| *ambiguity != Ambiguity::ServerAllocated);
        difference.contradicts_git |= field.steers;
        difference.may_be_default =
            list.fresh && (field.allocated || (list.git.is_none() && !field.never_filled));
        self.report_entry(step, &difference);

        // The entry is old, but this request may have written inside it.
        if old.is_some_and(|old| old != entry) {
            let outside = std::mem::replace(&mut self.in_added_entry, true);
            self.visit(step, Sides { git: None, live: Some(entry), old, fresh: false, ..list }, list);
            self.in_added_entry = outside;
        }
    }

    fn moved(&mut self, lists: &Lists<'a>, order: Order) {
        if lists.git_to_live.certain_pairs().is_sorted_by_key(|(_, live)| live) {
            return;
        }
        let was_in_order = lists.git_to_old.certain_pairs().is_sorted_by_key(|(_, old)| old);
        let declared =
            lists.old_to_live.certain_pairs().filter(|(_, live)| lists.git_to_live.origin(*live).is_some());
        let written = was_in_order || !declared.is_sorted_by_key(|(_, live)| live);
        for (git, live) in out_of_order(&lists.git_to_live.certain_pairs().collect::<Vec<_>>()) {
            let difference = Difference {
                change: Change::Moved,
                contradicts_git: order == Order::Matters,
                written,
                was_in_sync: self.input.old.is_some() && was_in_order,
                ..self.difference(Some(&lists.git[git]), Some(&lists.live[live]))
            };
            self.report_entry(lists.step(Some(git), Some(live)), &difference);
        }
    }

    fn moved_past_a_variable(&mut self, lists: &Lists<'a>) {
        let place_in = |pairing: &Pairing, git| pairing.target(git).filter(|_| pairing.is_certain(git));
        if lists.git_to_live.certain_pairs().is_sorted_by_key(|(_, live)| live) {
            return;
        }
        let in_old = broken_references(lists.git, |git| place_in(&lists.git_to_old, git));
        for git in broken_references(lists.git, |git| place_in(&lists.git_to_live, git)) {
            let (live, was_whole) = (lists.git_to_live.target(git), in_old.binary_search(&git).is_err());
            let difference = Difference {
                change: Change::Moved,
                written: was_whole,
                was_in_sync: self.input.old.is_some() && was_whole,
                ..self.difference(Some(&lists.git[git]), live.map(|live| &lists.live[live]))
            };
            self.report_entry(lists.step(Some(git), live), &difference);
        }
    }

    fn report_entry(&mut self, step: Step<'a>, difference: &Difference<'a>) {
        self.below(step, |walk| walk.report(difference));
    }
}
