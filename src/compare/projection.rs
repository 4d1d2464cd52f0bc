//! Cuts an object down to the fields that one manager owns, less the server's defaults.

use std::cell::LazyCell;

use super::scalar::is_default;
use crate::json::{Item, Json, Path, Step};
use crate::kubernetes::{DefaultContext, EntrySets, GRANULAR_MAPS, KindSchema, member_set};

/// What one entry of the managed fields owns of a value.
#[derive(Clone, Copy)]
pub struct FieldSet<'s> {
    pub fields: &'s Json<'s>,
    /// An Update also owns the defaults that the server filled in.
    pub is_apply: bool,
}

struct Projection<'p, 'a> {
    root: &'a Json<'a>,
    schema: KindSchema<'a>,
    path: Path<'a>,
    others: &'p dyn Fn() -> &'p [&'a Json<'a>],
}

/// `others` gives the field sets of all other managers, which are read only if need be.
pub fn project<'a>(
    root: &'a Json<'a>,
    sets: Vec<FieldSet<'a>>,
    others: &dyn Fn() -> Vec<&'a Json<'a>>,
    schema: KindSchema<'a>,
) -> Json<'a> {
    let others = LazyCell::new(others);
    Projection { root, schema, path: Path::default(), others: &|| &others }
        .owned(root, root, &sets)
        .unwrap_or_default()
}

impl<'a> Projection<'_, 'a> {
    /// `sets` is not empty.
    fn owned(
        &mut self,
        value: &'a Json<'a>,
        parent: &'a Json<'a>,
        sets: &[FieldSet<'a>],
    ) -> Option<Json<'a>> {
        if value.is_scalar() && sets.iter().any(|set| set.is_apply) {
            return Some(value.clone());
        }
        if sets.iter().all(|set| set.fields.members().is_empty()) {
            return match value {
                // Flux applies empty structs, which look like values that are owned whole.
                Json::Map(_) if self.is_granular() => Some(Json::Map(Vec::new())),
                Json::List(_) if self.is_granular() => None,
                _ if sets.iter().any(|set| set.is_apply) => Some(self.less_defaults_inside(value)),
                _ => self.less_defaults(value, parent),
            };
        }
        let mut inner = Vec::with_capacity(sets.len());
        Some(match value {
            Json::Map(members) => {
                let members =
                    members.iter().filter_map(|(key, member)| {
                        inner.clear();
                        inner.extend(sets.iter().filter_map(|set| {
                            Some(FieldSet { fields: member_set(set.fields, key)?, ..*set })
                        }));
                        (!inner.is_empty()).then_some(())?;
                        Some((
                            key.clone(),
                            self.below(Step::Key(key), |projection| projection.owned(member, value, &inner))?,
                        ))
                    });
                let mut owned = Vec::with_capacity(value.members().len());
                owned.extend(members);
                Json::Map(owned)
            }
            Json::List(entries) => {
                let by_entry: Vec<_> =
                    sets.iter().map(|set| (EntrySets::of(set.fields), set.is_apply)).collect();
                let entries = entries.iter().filter_map(|entry| {
                    inner.clear();
                    inner.extend(by_entry.iter().filter_map(|(sets, is_apply)| {
                        Some(FieldSet { fields: sets.get(entry)?, is_apply: *is_apply })
                    }));
                    (!inner.is_empty()).then_some(())?;
                    let mut owned = self.below(Step::Item(Item { entry, ..Item::ANY }), |projection| {
                        projection.owned(entry, value, &inner)
                    })?;
                    // An entry is known by its keys, whoever owns them.
                    let is_key = |name: &str| {
                        by_entry.iter().any(|(sets, _)| sets.keys().iter().any(|key| key == name))
                    };
                    for (key, member) in entry.members().iter().filter(|(name, _)| is_key(name)) {
                        *owned.member(key.clone()) = member.clone();
                    }
                    Some(owned)
                });
                Json::List(entries.collect())
            }
            scalar => scalar.clone(),
        })
    }

    /// Whether the map or list at the path is owned part by part.
    fn is_granular(&self) -> bool {
        let follow = |set| {
            self.path.0.iter().try_fold(set, |set, step| match step {
                Step::Key(key) => member_set(set, key),
                Step::Item(item) => EntrySets::of(set).get(item.entry),
            })
        };
        // Elsewhere these names mean nothing special: an ExternalSecret's `spec.data` is an atomic list.
        let is_known = match self.path.0.as_slice() {
            [Step::Key(key)] | [Step::Key("metadata"), Step::Key(key)] => GRANULAR_MAPS.contains(key),
            _ => false,
        };
        is_known
            || (self.others)().iter().any(|set| follow(*set).is_some_and(|set| !set.members().is_empty()))
    }

    fn less_defaults(&mut self, value: &'a Json<'a>, parent: &'a Json<'a>) -> Option<Json<'a>> {
        let key = self.path.0.last().and_then(Step::key);
        let context = key.map(|key| DefaultContext {
            key,
            value,
            parent: Some(parent),
            declared_parent: None,
            root: self.root,
        });
        let is_servers = context.is_some_and(|context| {
            self.schema.may_have_default(&self.path) && is_default(&context, &self.schema.field(&self.path))
        });
        (!is_servers).then(|| self.less_defaults_inside(value))
    }

    /// What is owned whole has the server's defaults inside it, however it was written.
    fn less_defaults_inside(&mut self, value: &'a Json<'a>) -> Json<'a> {
        match value {
            Json::Map(members) => Json::Map(
                (members.iter())
                    .filter_map(|(key, member)| {
                        Some((
                            key.clone(),
                            self.below(Step::Key(key), |projection| projection.less_defaults(member, value))?,
                        ))
                    })
                    .collect(),
            ),
            Json::List(entries) => Json::List(self.below(Step::Item(Item::ANY), |projection| {
                entries.iter().map(|entry| projection.less_defaults_inside(entry)).collect()
            })),
            scalar => scalar.clone(),
        }
    }

    fn below<T>(&mut self, step: Step<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.path.0.push(step);
        let result = work(self);
        self.path.0.pop();
        result
    }
}
