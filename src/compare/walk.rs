//! Walks git's tree and the live one side by side. Maps are followed down to their leaves; lists
//! are in `lists`.

use std::cmp::Ordering;

use super::scalar::{is_unset, same_value};
use super::{Change, Compare, Comparison, Difference, Unknowable};
use crate::json::{Json, Member, Path, Step, key_order};
use crate::kubernetes::{Facts, Site};

pub struct Walk<'a> {
    pub input: Compare<'a>,
    pub path: Path<'a>,
    pub found: Comparison<'a>,
}

/// The values at one path.
#[derive(Clone, Copy, Default)]
pub struct Sides<'a> {
    pub git: Option<&'a Json<'a>>,
    pub live: Option<&'a Json<'a>>,
    pub old: Option<&'a Json<'a>>,
    /// Inside something that this write brings into being, which the server fills with defaults.
    pub fresh: bool,
}

impl<'a> Walk<'a> {
    pub fn run(input: Compare<'a>) -> Comparison<'a> {
        let mut walk = Self { input, path: Path(Vec::with_capacity(16)), found: Comparison::default() };
        walk.members(Sides { git: Some(input.git), live: Some(input.live), old: input.old, fresh: false });
        walk.found
    }

    pub fn visit(&mut self, step: Step<'a>, here: Sides<'a>, parent: Sides<'a>) {
        let is_untouched = || self.input.only_written && self.input.old.is_some() && here.old == here.live;
        if (here.git.is_some_and(Json::is_scalar) && here.git == here.live) || is_untouched() {
            return;
        }
        self.path.0.push(step);
        self.value(here, parent);
        self.path.0.pop();
    }

    fn value(&mut self, mut here: Sides<'a>, parent: Sides<'a>) {
        if let Some(why) = here.git.and_then(Unknowable::of) {
            return self.set_aside(here, why.reason());
        }
        let facts = self.input.knowledge.facts(&self.path);
        if let Some(reason) = facts.never(&self.path, self.input.git) {
            return self.set_aside(here, reason);
        }

        let is_entry = self.path.ends_in_item();
        let set = |value: Option<&'a Json<'a>>| value.filter(|value| is_entry || !is_unset(value, &facts));
        let (git, live) = (set(here.git), set(here.live));
        here.old = set(here.old);
        here.fresh |= facts.allocated && here.old.is_none();
        match (git, live) {
            (None, None) => self.set_aside(here, "empty, which the server takes as absent"),
            (None, Some(_)) if facts.open => {
                self.set_aside(here, "left open in git for the cluster to fill in")
            }
            (None, Some(value)) if self.is_default(value, parent, &facts) => {
                self.set_aside(here, "the server's default");
            }
            (Some(value), None) if facts.default == Some(value) || *value == Json::Null => {
                self.set_aside(here, "the server's default");
            }
            (Some(_), None) if facts.discarded.zip(parent.live).is_some_and(|(holds, map)| holds(map)) => {
                self.set_aside(here, "of no effect here, so the server drops it");
            }
            (Some(Json::Map(_)) | None, Some(Json::Map(_)) | None) => {
                self.container(Sides { git, live, ..here }, &facts)
            }
            (Some(Json::List(_)) | None, Some(Json::List(_)) | None) => {
                self.container(Sides { git: here.git.filter(|git| !git.is_scalar()), live, ..here }, &facts);
            }
            (_, Some(live)) if facts.stamped.is_some_and(|stamp| live.text() == Some(stamp)) => {
                self.set_aside(here, "a tool's bookkeeping");
            }
            (Some(git), Some(live)) if same_value(git, live, &facts) => {
                self.set_aside(here, "the same value, respelled")
            }
            // `false` in git is still a declaration, even where the server does not store it.
            _ => {
                let here = Sides { git: here.git.filter(|git| **git != Json::Null), live, ..here };
                self.found.differences.push(self.with_history(here, &facts));
            }
        }
    }

    fn is_default(&self, value: &'a Json<'a>, parent: Sides<'a>, facts: &Facts<'a>) -> bool {
        let site = || Site {
            key: self.path.keys().next_back().unwrap_or_default(),
            value,
            parent: parent.live,
            declared_parent: parent.git,
            root: self.input.live,
        };
        let is_constant = facts.default.is_some_and(|default| match default {
            // A schema may put further defaults into the entries of a default list.
            Json::List(_) => value.contains(default),
            _ => same_value(default, value, facts),
        });
        is_constant || facts.derived.is_some_and(|holds| holds(&site()))
    }

    fn container(&mut self, here: Sides<'a>, facts: &Facts<'a>) {
        let before = self.found.differences.len();
        match here.git.or(here.live) {
            Some(Json::List(_)) => self.entries(here, facts),
            _ => self.members(here),
        }
        // With nothing to report inside, only being there or not is left. `{}` can mean "everything".
        let presence_matters = (!facts.typed || facts.keeps_empty) && facts.default.is_none();
        if presence_matters
            && here.git.is_some() != here.live.is_some()
            && self.found.differences.len() == before
        {
            // A map that holds only a tool's bookkeeping came with it.
            let holds_text =
                matches!(self.path.keys().next_back(), Some("metadata" | "labels" | "annotations"));
            if !holds_text {
                // What the old one held does not matter here, only that it was there.
                let written = self.input.old.is_none() || here.old.is_some() != here.live.is_some();
                self.found.differences.push(Difference { written, ..self.with_history(here, facts) });
            }
        }
    }

    fn members(&mut self, mut parent: Sides<'a>) {
        let of = |side: Option<&'a Json<'a>>| side.map_or(&[][..], Json::members);
        if parent.git.is_some() {
            parent.fresh = parent.old.is_none();
        }
        for (key, git, live) in merge(of(parent.git), of(parent.live)) {
            let old = parent.old.and_then(|old| old.get(key));
            self.visit(Step::Key(key), Sides { git, live, old, fresh: parent.fresh }, parent);
        }
    }

    /// The difference at the current path, with what the old object shows about it.
    fn with_history(&self, here: Sides<'a>, facts: &Facts<'a>) -> Difference<'a> {
        let agree = |one: Option<&Json<'_>>, other: Option<&Json<'_>>| match (one, other) {
            (Some(one), Some(other)) => same_value(one, other, facts),
            (one, other) => one.is_none() && other.is_none(),
        };
        Difference {
            written: self.input.old.is_none() || !agree(here.old, here.live),
            was_in_sync: self.input.old.is_some() && agree(here.old, here.git),
            may_be_default: here.git.is_none() && here.fresh && self.server_may_write(facts),
            ..self.difference(self.path.clone(), here)
        }
    }

    /// No default is a key of `data`, and only a new object is given labels.
    fn server_may_write(&self, facts: &Facts<'a>) -> bool {
        let in_data = matches!(self.path.keys().next(), Some("data" | "binaryData"));
        !(facts.text && facts.typed) || (!in_data && self.input.old.is_none())
    }

    pub fn set_aside(&mut self, here: Sides<'a>, reason: &'static str) {
        if self.input.explain && here.git != here.live {
            self.found.set_aside.push((self.difference(self.path.clone(), here), reason));
        }
    }

    /// A difference that is taken as written by this request.
    pub fn difference(&self, path: Path<'a>, here: Sides<'a>) -> Difference<'a> {
        let change = match (here.git, here.live) {
            (None, _) => Change::Added,
            (_, None) => Change::Removed,
            _ => Change::Changed,
        };
        Difference {
            path,
            change,
            declared: here.git,
            live: here.live,
            contradicts_git: here.git.is_some(),
            written: true,
            was_in_sync: self.input.old.is_some(),
            may_be_default: false,
        }
    }
}

type Merged<'a> = (&'a str, Option<&'a Json<'a>>, Option<&'a Json<'a>>);

/// Every key of two sorted maps, with its value in each.
fn merge<'a>(left: &'a [Member<'a>], right: &'a [Member<'a>]) -> impl Iterator<Item = Merged<'a>> {
    let (mut left, mut right) = (left.iter().peekable(), right.iter().peekable());
    std::iter::from_fn(move || {
        let order = match (left.peek(), right.peek()) {
            (Some(one), Some(other)) => key_order(&one.0, &other.0),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let (one, other) = (left.next_if(|_| order.is_le()), right.next_if(|_| order.is_ge()));
        Some((one.or(other)?.0.as_ref(), one.map(|member| &member.1), other.map(|member| &member.1)))
    })
}
