//! Finds the rows of the tables that could be about a path. Every differing path asks, so it is quick.

use std::sync::LazyLock;

use super::{ANY_KIND, BUILT_IN, Fact};
use crate::json::Json;

const BUCKETS: usize = 1024;

/// One row of a table, for one key that its pattern can end in.
pub struct Row {
    /// That key, or for a pattern that ends in `*`, the one before.
    filed_under: &'static str,
    is_for_any_key: bool,
    /// The pattern's other parts, nearest first, each with its alternatives.
    pub parents: Vec<Vec<&'static str>>,
    pub any_kind: bool,
    pub facts: &'static [Fact],
    pub default: Option<Json<'static>>,
}

impl Row {
    pub fn candidates<'k>(key: &'k str, parent: &'k str) -> impl Iterator<Item = &'static Self> + use<'k> {
        let filed = |name: &'k str, is_for_any_key| {
            INDEX[bucket(name)]
                .iter()
                .filter(move |row| row.is_for_any_key == is_for_any_key && row.filed_under == name)
        };
        filed(key, false).chain(filed(parent, true))
    }

    pub fn follows<'k>(&self, mut ancestry: impl Iterator<Item = &'k str>) -> bool {
        self.parents.iter().all(|names| ancestry.next().is_some_and(|key| names.contains(&key)))
    }
}

/// The tables are fixed, so no input can crowd a bucket.
fn bucket(key: &str) -> usize {
    let [first, last] = [key.bytes().next(), key.bytes().last()].map(|byte| usize::from(byte.unwrap_or(0)));
    (key.len() * 97 + first * 31 + last) % BUCKETS
}

static INDEX: LazyLock<[Vec<Row>; BUCKETS]> = LazyLock::new(|| {
    let mut index = [const { Vec::new() }; BUCKETS];
    for (table, any_kind) in [(ANY_KIND, true), (BUILT_IN, false)] {
        for &(pattern, facts) in table {
            let mut parts = pattern.rsplit('.').map(|part| part.split('|').collect::<Vec<_>>());
            let (endings, parents) = (parts.next().unwrap_or_default(), parts.collect::<Vec<_>>());
            let default = facts.iter().find_map(|fact| match fact {
                Fact::Default(json) => Json::parse(json).ok(),
                _ => None,
            });
            let is_for_any_key = endings == ["*"];
            for &filed_under in parents.first().filter(|_| is_for_any_key).unwrap_or(&endings) {
                let (parents, default) = (parents.clone(), default.clone());
                index[bucket(filed_under)].push(Row {
                    filed_under,
                    is_for_any_key,
                    parents,
                    any_kind,
                    facts,
                    default,
                });
            }
        }
    }
    index
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_in_the_tables_is_json() {
        for row in INDEX.iter().flatten() {
            let has_default = row.facts.iter().any(|fact| matches!(fact, Fact::Default(_)));
            assert_eq!(row.default.is_some(), has_default, "{:?}", row.facts);
        }
    }
}
