//! From git's tree to the wanted one: a merge patch, and then a JSON patch for what that cannot say.

use super::lists::{Handling, handling, order_matters};
use crate::compare::Unknowable;
use crate::ignore::Pointer;
use crate::json::{Item, Json, Member, Path, Step};
use crate::kubernetes::ObjectRef;

/// Its maps are only ever written out, so their keys are in the order for reading.
#[derive(Default)]
pub struct Patch<'a> {
    pub merge: Option<Json<'a>>,
    pub operations: Vec<Json<'a>>,
    /// Paths that could be set only by writing out a value that we do not know.
    pub not_known: Vec<String>,
}

pub struct Patcher<'a> {
    object: ObjectRef<'a>,
    is_literal: bool,
    /// Each entry with its index once the merge patch is applied.
    path: Path<'a>,
    patch: Patch<'a>,
}

impl<'a> Patcher<'a> {
    /// `is_literal` says that `git` is spelled just as the manifest has it.
    pub fn run(
        object: ObjectRef<'a>,
        is_literal: bool,
        git: &'a Json<'a>,
        wanted: &'a Json<'a>,
    ) -> Patch<'a> {
        let mut patcher = Self { object, is_literal, path: Path::default(), patch: Patch::default() };
        Patch { merge: patcher.value(Some(git), wanted), ..patcher.patch }
    }

    /// What the merge patch needs to say here, if anything.
    fn value(&mut self, git: Option<&'a Json<'a>>, wanted: &'a Json<'a>) -> Option<Json<'a>> {
        match (git.filter(|git| **git != Json::Null), wanted) {
            (Some(git), _) if git == wanted => None,
            (git @ (None | Some(Json::Map(_))), Json::Map(members)) => self.map(git, wanted, members),
            (git @ (None | Some(Json::List(_))), Json::List(_)) => self.list(git, wanted),
            // Kustomize would give a number the quotes of the text that it replaces.
            (Some(Json::Text(_)), Json::Number(_) | Json::Bool(_)) => self.set(wanted),
            (Some(git), _) if !git.is_scalar() || !wanted.is_scalar() => self.set(wanted),
            _ => self.is_known(wanted).then(|| wanted.clone()),
        }
    }

    fn map(
        &mut self,
        git: Option<&'a Json<'a>>,
        wanted: &'a Json<'a>,
        members: &'a [Member<'a>],
    ) -> Option<Json<'a>> {
        let declared = git.map(Json::members).unwrap_or_default();
        // A merge patch would take such a key for a directive.
        if declared.iter().chain(members).any(|(key, _)| key == "$patch") && !self.path.0.is_empty() {
            return self.set(wanted);
        }
        let mut patch = Vec::new();
        for (key, member) in members {
            let before = git.and_then(|git| git.get(key));
            if before != Some(member) {
                let change = self.below(Step::Key(key), |patcher| patcher.value(before, member));
                patch.extend(change.map(|change| (key.clone(), change)));
            }
        }
        let removed = declared.iter().filter(|(key, _)| wanted.get(key).is_none());
        for (key, _) in removed {
            // Here Kustomize would write the text "null".
            if ["labels", "annotations"].iter().any(|map| self.path.is(&["metadata", map])) {
                let path = Json::Text(Pointer::spell(self.path.keys().chain([&**key])).into());
                self.patch
                    .operations
                    .push(Json::Map(vec![("op".into(), "remove".into()), ("path".into(), path)]));
            } else {
                patch.push((key.clone(), Json::Null));
            }
        }
        (git.is_none() || !patch.is_empty()).then_some(Json::Map(patch))
    }

    fn list(&mut self, git: Option<&'a Json<'a>>, wanted: &'a Json<'a>) -> Option<Json<'a>> {
        let (name, git) =
            (self.path.keys().next_back().unwrap_or_default(), git.map(Json::entries).unwrap_or_default());
        match handling(self.object, name, self.is_literal, git, wanted.entries()) {
            Handling::Replaced => self.is_known(wanted).then(|| wanted.clone()),
            Handling::Unreliable => self.set(wanted),
            Handling::ByKey(key) => {
                self.entries(key, order_matters(name, wanted.entries()), git, wanted.entries())
            }
        }
    }

    fn entries(
        &mut self,
        key: &'a str,
        mut keeps_order: bool,
        git: &'a [Json<'a>],
        wanted: &'a [Json<'a>],
    ) -> Option<Json<'a>> {
        let position_in = |list: &[Json<'_>], entry: &Json<'_>| {
            list.iter().position(|other| other.get(key) == entry.get(key))
        };
        // From this index on, the entries are where the merge leaves them anyway.
        let (mut settled, mut previous, mut changes) = (0, None, Vec::new());
        for (index, entry) in wanted.iter().enumerate() {
            let (origin, operations) = (position_in(git, entry), self.patch.operations.len());
            let step = Step::Item(Item { live: Some(index), entry, keys: key, ..Item::ANY });
            let change =
                self.below(step, |patcher| patcher.value(origin.and_then(|origin| git.get(origin)), entry));
            let goes_by_index = self.patch.operations.len() > operations;
            keeps_order |= goes_by_index;
            if change.is_some() || goes_by_index {
                settled = index + 1;
            } else if origin < previous {
                settled = settled.max(index);
            }
            previous = origin;
            changes.push(change);
        }
        let in_place = |index: usize| {
            git.get(index).map(|entry| entry.get(key)) == wanted.get(index).map(|entry| entry.get(key))
        };
        let keeps_order =
            keeps_order && (changes.iter().any(Option::is_some) || !(0..git.len()).all(in_place));

        let named = |entry: &'a Json<'a>, rest: &[Member<'a>]| {
            let identity = entry.members().iter().filter(|(name, _)| name == key || name == "protocol");
            let rest = rest.iter().filter(|(name, _)| name != key && name != "protocol");
            Json::Map(identity.chain(rest).cloned().collect())
        };
        let kept =
            wanted.iter().zip(&changes).enumerate().filter_map(|(index, (entry, change))| match change {
                Some(change) => Some(named(entry, change.members())),
                None => (keeps_order && index < settled).then(|| named(entry, &[])),
            });
        let gone = git.iter().filter(|entry| position_in(wanted, entry).is_none());
        let patch: Vec<_> =
            kept.chain(gone.map(|entry| named(entry, &[("$patch".into(), "delete".into())]))).collect();
        (!patch.is_empty()).then_some(Json::List(patch))
    }

    /// Has the JSON patch set `value`, and so leaves nothing for the merge patch to say.
    fn set(&mut self, value: &Json<'a>) -> Option<Json<'a>> {
        self.is_known(value).then_some(())?;
        let operation = |op: &'a str, keys: &[String], value: &Json<'a>| {
            let path = Json::Text(Pointer::spell(keys).into());
            Json::Map(vec![("op".into(), op.into()), ("path".into(), path), ("value".into(), value.clone())])
        };
        let mut keys = Vec::new();
        for step in &self.path.0 {
            match step {
                Step::Key(key) => keys.push((*key).to_owned()),
                Step::Item(item) => {
                    keys.push(item.live.unwrap_or_default().to_string());
                    // Should git's list change, the build then fails and no other entry is patched.
                    let tests = item
                        .identity()
                        .map(|(key, id)| operation("test", &[&keys[..], &[key.into()]].concat(), id));
                    let tests: Vec<_> = tests.filter(|test| !self.patch.operations.contains(test)).collect();
                    self.patch.operations.extend(tests);
                }
            }
        }
        self.patch.operations.push(operation("add", &keys, value));
        None
    }

    fn is_known(&mut self, value: &Json<'_>) -> bool {
        fn has_marker(value: &Json<'_>) -> bool {
            Unknowable::of(value).is_some() || *value == Json::Unknown || value.children().any(has_marker)
        }
        let is_known = !has_marker(value);
        self.patch.not_known.extend((!is_known).then(|| self.path.to_string()));
        is_known
    }

    fn below<T>(&mut self, step: Step<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.path.0.push(step);
        let result = work(self);
        self.path.0.pop();
        result
    }
}
