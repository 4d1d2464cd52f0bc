//! What git should say: its own tree, with the adopted differences taken from the live one.

use std::collections::{BTreeMap, BTreeSet};

use crate::compare::{Change, Difference, is_default};
use crate::json::{Item, Json, Path, Side, Step};
use crate::kubernetes::{DefaultContext, KindSchema};

pub struct Found<'a> {
    pub path: Path<'a>,
    pub difference: Difference<'a>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Adopted,
    /// Git keeps its own value.
    AsInGit,
    /// A default, or another way to write the same.
    Spelling,
}

pub struct Wanted<'a> {
    schema: KindSchema<'a>,
    root: &'a Json<'a>,
    path: Path<'a>,
}

type Value<'a> = Option<&'a Json<'a>>;

/// `part` of the object `live`, without what the server has filled in and tools keep for themselves.
pub fn less_defaults<'a>(schema: KindSchema<'a>, part: &'a Json<'a>, live: &'a Json<'a>) -> Json<'a> {
    Wanted::new(schema, live).less_defaults(part)
}

impl<'a> Wanted<'a> {
    pub fn new(schema: KindSchema<'a>, live: &'a Json<'a>) -> Self {
        Self { schema, root: live, path: Path::default() }
    }

    pub fn tree(mut self, git: &'a Json<'a>, found: &[Found<'a>]) -> Json<'a> {
        self.value(Some(git), Some(self.root), &found.iter().collect::<Vec<_>>()).unwrap_or_default()
    }

    /// `found` is all that differs at or below the path.
    fn value(&mut self, git: Value<'a>, live: Value<'a>, found: &[&Found<'a>]) -> Option<Json<'a>> {
        let depth = self.path.0.len();
        let is_move =
            |found: &Found<'_>| found.path.0.len() == depth && found.difference.change == Change::Moved;
        let Some(first) = found.iter().find(|found| found.role == Role::Adopted && !is_move(found)) else {
            return git.cloned();
        };
        match first.path.0.get(depth) {
            None => first.difference.live.map(|value| self.less_defaults(value)),
            Some(_) if live.is_none() && self.goes_whole(found) => None,
            Some(Step::Key(_)) => Some(self.map(git, live, found)),
            Some(Step::Item(_)) => Some(self.list(git, live, found)),
        }
    }

    /// Taking only the differences from a removed probe would leave its defaults behind.
    fn goes_whole(&self, found: &[&Found<'a>]) -> bool {
        let is_shared = matches!(self.path.keys().next_back(), Some("metadata" | "labels" | "annotations"));
        !is_shared && !self.path.is(&["data"]) && found.iter().all(|found| found.role != Role::AsInGit)
    }

    fn map(&mut self, git: Value<'a>, live: Value<'a>, found: &[&Found<'a>]) -> Json<'a> {
        let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for it in found {
            if let Some(Step::Key(key)) = it.path.0.get(self.path.0.len()) {
                by_key.entry(*key).or_default().push(*it);
            }
        }
        let mut map = Json::Map(git.map(Json::members).unwrap_or_default().to_vec());
        for (key, found) in by_key {
            match self.below(Step::Key(key), git, live, &found) {
                Some(value) => map.set(&[key], value),
                None => drop(map.remove(key)),
            }
        }
        map
    }

    fn list(&mut self, git: Value<'a>, live: Value<'a>, found: &[&Found<'a>]) -> Json<'a> {
        let mut by_entry: BTreeMap<_, (Item<'a>, Vec<_>)> = BTreeMap::new();
        for it in found {
            if let Some(Step::Item(item)) = it.path.0.get(self.path.0.len()) {
                by_entry.entry((item.git, item.live)).or_insert((*item, Vec::new())).1.push(*it);
            }
        }
        // The entries that no difference names are the same on both sides, and in the same order.
        let named: BTreeSet<_> = by_entry.keys().filter_map(|(_, live)| *live).collect();
        let mut unnamed = (0..).filter(|index| !named.contains(index));
        // Each with its place in the live list. One that is not there stays behind its neighbour.
        let (mut entries, mut place) = (Vec::new(), 0);
        for (index, entry) in git.map(Json::entries).unwrap_or_default().iter().enumerate() {
            let differing = by_entry.range((Some(index), None)..(Some(index + 1), None)).next();
            let (live_index, entry) = match differing {
                Some((_, (item, found))) => (item.live, self.below(Step::Item(*item), git, live, found)),
                None => (unnamed.next(), Some(entry.clone())),
            };
            place = live_index.unwrap_or(place);
            entries.extend(entry.map(|entry| (place, entry)));
        }
        for (item, found) in by_entry.values().filter(|(item, _)| item.git.is_none()) {
            entries.extend(item.live.zip(self.below(Step::Item(*item), git, live, found)));
        }
        let rearranges = |found: &&Found<'_>| {
            let is_entry = found.path.0.len() == self.path.0.len() + 1;
            found.role == Role::Adopted
                && is_entry
                && (found.difference.declared.is_none() || found.difference.change == Change::Moved)
        };
        if found.iter().any(rearranges) {
            entries.sort_by_key(|(place, _)| *place);
        }
        Json::List(entries.into_iter().map(|(_, entry)| entry).collect())
    }

    fn below(
        &mut self,
        step: Step<'a>,
        git: Value<'a>,
        live: Value<'a>,
        found: &[&Found<'a>],
    ) -> Option<Json<'a>> {
        let [git, live] = [(git, Side::Git), (live, Side::Live)].map(|(node, side)| step.follow(node?, side));
        self.path.0.push(step);
        let value = self.value(git, live, found);
        self.path.0.pop();
        value
    }

    /// An added list entry is one difference, with all that the server filled into it.
    fn less_defaults(&mut self, value: &'a Json<'a>) -> Json<'a> {
        match value {
            Json::Map(members) => {
                let members = members.iter().filter_map(|(key, member)| {
                    self.path.0.push(Step::Key(key));
                    let (field, rest) = (self.schema.field(&self.path), self.less_defaults(member));
                    let context = DefaultContext {
                        key,
                        value: member,
                        parent: Some(value),
                        declared_parent: None,
                        root: self.root,
                    };
                    let is_hollow = field.typed && !rest.is_scalar() && rest.is_zero();
                    let is_servers = field.never(&self.path, self.root).is_some()
                        || (!field.keeps_empty && (is_hollow || is_default(&context, &field)));
                    self.path.0.pop();
                    (!is_servers).then(|| (key.clone(), rest))
                });
                Json::Map(members.collect())
            }
            Json::List(entries) => {
                self.path.0.push(Step::Item(Item::ANY));
                let entries = entries.iter().map(|entry| self.less_defaults(entry)).collect();
                self.path.0.pop();
                Json::List(entries)
            }
            scalar => scalar.clone(),
        }
    }
}
