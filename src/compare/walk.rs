//! Walks git's tree and the live one side by side. Maps are followed down to their leaves; lists
//! are in `lists`.

use std::cmp::Ordering;

use super::effort::Effort;
use super::scalar::{appends_digest, is_default, is_unset, same_value};
use super::{Ambiguity, Change, Compare, Difference, Next, Unknowable, Visitor};
use crate::json::{Json, Member, Path, Step, key_order};
use crate::kubernetes::{DefaultContext, FieldInfo, REQUEST_TO_ACT, TEXT_MAPS};

/// Below a path whose keys are longer than this together, a value is compared whole. All work on a
/// difference follows its path, so this bounds it.
const MAX_PATH_BYTES: usize = 2048;

pub struct Walk<'v, 'a> {
    pub input: Compare<'a>,
    pub path: Path<'a>,
    pub effort: Effort,
    /// The entry has been reported as a whole, so only what the request wrote in it is news.
    pub in_added_entry: bool,
    path_bytes: usize,
    reported: usize,
    /// Those of them that are more than a zero value that came or went.
    reported_values: usize,
    /// The depth of what the visitor has seen enough of.
    leaving: Option<usize>,
    visitor: Visitor<'v, 'a>,
}

/// The values at one path.
#[derive(Clone, Copy, Default)]
pub struct Sides<'a> {
    pub git: Option<&'a Json<'a>>,
    pub live: Option<&'a Json<'a>>,
    pub old: Option<&'a Json<'a>>,
    /// Inside something that this write brings into being, which the server fills with defaults.
    pub fresh: bool,
    /// What holds for a map or list holds for all in it.
    pub ambiguity: Option<Ambiguity>,
}

impl<'v, 'a> Walk<'v, 'a> {
    pub fn run(input: Compare<'a>, visitor: Visitor<'v, 'a>) {
        let (path, effort) = (Path(Vec::with_capacity(16)), Effort::default());
        let mut walk = Self {
            input,
            path,
            effort,
            in_added_entry: false,
            path_bytes: 0,
            reported: 0,
            reported_values: 0,
            leaving: None,
            visitor,
        };
        walk.members(
            Sides { git: Some(input.git), live: Some(input.live), old: input.old, ..Sides::default() },
            false,
        );
    }

    pub fn visit(&mut self, step: Step<'a>, here: Sides<'a>, parent: Sides<'a>) {
        let skips_untouched = self.input.old.is_some() && (self.input.only_written || self.in_added_entry);
        if (here.git.is_some_and(Json::is_scalar) && here.git == here.live)
            || (skips_untouched && here.old == here.live)
        {
            return;
        }
        self.below(step, |walk| walk.value(here, parent));
    }

    /// Does `work` with `step` added to the path.
    pub fn below(&mut self, step: Step<'a>, work: impl FnOnce(&mut Self)) {
        if self.is_leaving() {
            return;
        }
        let length = step.length();
        self.path.0.push(step);
        self.path_bytes += length;
        work(self);
        self.path_bytes -= length;
        self.path.0.pop();
        self.leaving.take_if(|depth| *depth > self.path.0.len());
    }

    pub fn is_leaving(&self) -> bool {
        self.leaving.is_some()
    }

    pub fn report(&mut self, difference: &Difference<'a>) {
        if self.is_leaving() || (self.in_added_entry && !difference.written) {
            return;
        }
        self.reported += usize::from(difference.set_aside.is_none());
        self.reported_values +=
            usize::from(difference.set_aside.is_none() && difference.ambiguity != Some(Ambiguity::ZeroValue));
        self.leaving = match (self.visitor)(&self.path, difference) {
            Next::Continue => None,
            Next::Leave(depth) => Some(depth),
            Next::Stop => Some(0),
        };
    }

    fn value(&mut self, mut here: Sides<'a>, parent: Sides<'a>) {
        if let Some(why) = here.git.and_then(Unknowable::of) {
            return self.set_aside(here, why.reason());
        }
        let field = self.input.schema.field(&self.path);
        if let Some(reason) = field.never(&self.path, self.input.git) {
            return self.set_aside(here, reason);
        }

        let is_entry = self.path.ends_in_item();
        let set = |value: Option<&'a Json<'a>>| value.filter(|value| is_entry || !is_unset(value, &field));
        let (git, live) = (set(here.git), set(here.live));
        here.old = set(here.old);
        here.fresh |= field.allocated && here.old.is_none();
        if git.is_none() {
            self.undeclared(&mut here, parent, &field);
        }
        match (git, live) {
            (None, None) => self.set_aside(here, "empty, which the server takes as absent"),
            (None, Some(value)) if self.is_default(value, parent, &field) => {
                self.set_aside(here, "the server's default");
            }
            (None, Some(_)) if field.routine => {
                self.set_aside(here, "routine work, on which the manifest is silent")
            }
            _ if live.or(git).is_some_and(|value| field.is_trigger(value)) => {
                self.set_aside(here, REQUEST_TO_ACT)
            }
            (Some(value), None) if field.default == Some(value) || *value == Json::Null => {
                self.set_aside(here, "the server's default");
            }
            (Some(_), None) if field.discarded.zip(parent.live).is_some_and(|(holds, map)| holds(map)) => {
                self.set_aside(here, "of no effect here, so the server drops it");
            }
            _ if self.path_bytes > MAX_PATH_BYTES => {
                if git != live {
                    self.report(&self.with_history(Sides { git, live, ..here }, &field));
                }
            }
            (Some(Json::Map(_)) | None, Some(Json::Map(_)) | None) => {
                self.container(Sides { git, live, ..here }, &field)
            }
            (Some(Json::List(_)) | None, Some(Json::List(_)) | None) => {
                self.container(Sides { git: here.git.filter(|git| !git.is_scalar()), live, ..here }, &field);
            }
            (_, Some(live)) if field.stamped.is_some_and(|stamp| live.text() == Some(stamp)) => {
                self.set_aside(here, "a tool's bookkeeping");
            }
            (Some(git), Some(live)) if same_value(git, live, &field) => {
                self.set_aside(here, "the same value, respelled")
            }
            // `false` in git is still a declaration, even where the server does not store it.
            _ => {
                let here = Sides { git: here.git.filter(|git| **git != Json::Null), live, ..here };
                self.report(&self.with_history(here, &field));
            }
        }
    }

    /// Notes what is known of a value about which git says nothing.
    fn undeclared(&self, here: &mut Sides<'a>, parent: Sides<'a>, field: &FieldInfo<'a>) {
        if field.open || field.allocated {
            // `nodePort: 0` and `clusterIP: ""` ask the cluster to choose.
            here.ambiguity = Some(match here.git.take_if(|_| here.live.is_some()) {
                Some(_) => Ambiguity::BlankInGit,
                None if field.open => Ambiguity::ControllerFilled,
                None => Ambiguity::ServerAllocated,
            });
        } else if field.keeps_empty && field.default.is_none() {
            here.fresh = false;
        }
        if let Some(context) = here.live.filter(|_| field.follows).map(|value| self.context(value, parent))
            && is_default(&context, field)
            && !is_default(&context.as_declared(), field)
        {
            here.ambiguity = Some(Ambiguity::DependentDefault);
        }
    }

    fn context(&self, value: &'a Json<'a>, parent: Sides<'a>) -> DefaultContext<'a> {
        let key = self.path.keys().next_back().unwrap_or_default();
        DefaultContext { key, value, parent: parent.live, declared_parent: parent.git, root: self.input.live }
    }

    fn is_default(&self, value: &'a Json<'a>, parent: Sides<'a>, field: &FieldInfo<'a>) -> bool {
        let context = self.context(value, parent);
        is_default(&if field.follows { context.as_declared() } else { context }, field)
    }

    fn container(&mut self, here: Sides<'a>, field: &FieldInfo<'a>) {
        let told = |walk: &Self| if field.keeps_empty { walk.reported_values } else { walk.reported };
        let before = told(self);
        match here.git.or(here.live) {
            Some(Json::List(_)) => self.entries(here, field),
            _ => self.members(here, field.typed),
        }
        // With nothing to report inside, only being there or not is left. `{}` can mean "everything".
        let presence_matters = (!field.typed || field.keeps_empty) && field.default.is_none();
        if presence_matters && here.git.is_some() != here.live.is_some() && told(self) == before {
            // A map that holds only a tool's bookkeeping came with it.
            let holds_text =
                matches!(self.path.keys().next_back(), Some("metadata" | "labels" | "annotations"));
            if !holds_text {
                // What the old one held does not matter here, only that it was there.
                let written = self.input.old.is_none() || here.old.is_some() != here.live.is_some();
                self.report(&Difference { written, ..self.with_history(here, field) });
            }
        }
    }

    fn members(&mut self, mut parent: Sides<'a>, typed: bool) {
        let of = |side: Option<&'a Json<'a>>| side.map_or(&[][..], Json::members);
        // The server stores no empty map of a built-in kind, so its absence does not make it new.
        if parent.git.is_some_and(|git| !(typed && git.is_zero())) {
            parent.fresh = parent.old.is_none();
        }
        for (key, git, live) in merge(of(parent.git), of(parent.live)) {
            let old = parent.old.and_then(|old| old.get(key));
            self.visit(Step::Key(key), Sides { git, live, old, ..parent }, parent);
        }
    }

    /// The difference at the current path, with what the old object shows about it.
    fn with_history(&self, here: Sides<'a>, field: &FieldInfo<'a>) -> Difference<'a> {
        let agree = |one: Option<&Json<'_>>, other: Option<&Json<'_>>| match (one, other) {
            (Some(one), Some(other)) => same_value(one, other, field),
            (one, other) => one.is_none() && other.is_none(),
        };
        Difference {
            written: self.input.old.is_none() || !agree(here.old, here.live),
            was_in_sync: self.input.old.is_some() && agree(here.old, here.git),
            contradicts_git: here.git.is_some() || field.steers,
            may_be_default: here.git.is_none() && here.fresh && self.server_may_write(field),
            ambiguity: here.ambiguity.or_else(|| self.ambiguity(here, field)),
            ..self.difference(here.git, here.live)
        }
    }

    fn ambiguity(&self, here: Sides<'a>, field: &FieldInfo<'a>) -> Option<Ambiguity> {
        let mut upward = self.path.keys().rev();
        let (key, parent) = (upward.next()?, upward.next().unwrap_or_default());
        // A map's own keys come through any types as they are.
        let is_field = !(field.typed || (field.text && TEXT_MAPS.contains(&parent)));
        match (here.git, here.live) {
            (Some(git), Some(live)) if key == "image" && appends_digest(git, live) => {
                Some(Ambiguity::PinnedDigest)
            }
            _ if self.path.ends_in_item() || field.keeps_empty => None,
            (Some(git), Some(_)) => {
                let keeps_place =
                    |text: &str| text.is_empty() || field.placeholder.is_some_and(|holds| holds(text));
                git.text().is_some_and(keeps_place).then_some(Ambiguity::Placeholder)
            }
            _ if !is_field => None,
            (git, live) => git.or(live)?.is_zero().then_some(Ambiguity::ZeroValue),
        }
    }

    /// No default is a key of `data` or of a selector, and only a new object is given labels.
    fn server_may_write(&self, field: &FieldInfo<'a>) -> bool {
        let in_data = matches!(self.path.keys().next(), Some("data" | "binaryData"))
            || self.path.keys().nth_back(1) == Some("matchLabels");
        !(field.text && field.typed) || (!in_data && self.input.old.is_none())
    }

    pub fn set_aside(&mut self, here: Sides<'a>, reason: &'static str) {
        if self.input.explain && here.git != here.live {
            self.report(&Difference { set_aside: Some(reason), ..self.difference(here.git, here.live) });
        }
    }

    /// A difference that is taken as written by this request.
    pub fn difference(&self, declared: Option<&'a Json<'a>>, live: Option<&'a Json<'a>>) -> Difference<'a> {
        let change = match (declared, live) {
            (None, _) => Change::Added,
            (_, None) => Change::Removed,
            _ => Change::Changed,
        };
        Difference { was_in_sync: self.input.old.is_some(), ..Difference::new(change, declared, live) }
    }
}

pub type Merged<'a> = (&'a str, Option<&'a Json<'a>>, Option<&'a Json<'a>>);

/// Every key of two sorted maps, with its value in each.
pub fn merge<'a>(left: &'a [Member<'a>], right: &'a [Member<'a>]) -> impl Iterator<Item = Merged<'a>> {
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
