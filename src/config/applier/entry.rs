//! The entries of `appliers`, and the rows that they come to.

use std::fmt;
use std::mem::take;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, IntoDeserializer, MapAccess, Visitor};

use super::{Applier, ApplierScope};
use crate::text::Pattern;

const BUILT_IN: &str = include_str!("../appliers.yaml");
/// All that an entry with `use` may have.
pub const KEYS_WITH_USE: &[&str] = &["use", "users", "groups", "namespaces"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BuiltIn {
    Argocd,
    Flux,
    Helm,
    Kubectl,
    Terraform,
    Pulumi,
    Fleet,
}

pub enum Entry {
    Use(BuiltIn, ApplierScope),
    Own(Box<Applier>),
}

/// Each as if it were followed everywhere.
pub(super) fn built_in_rows<'r>() -> impl Iterator<Item = &'r Applier> {
    static ROWS: LazyLock<Vec<Applier>> = LazyLock::new(|| {
        let rows: Vec<Applier> = serde_saphyr::from_str(BUILT_IN).unwrap_or_default();
        let complete = |row: Applier| Applier {
            name: row.built_in.map(|name| format!("{name:?}").to_lowercase()).unwrap_or_default(),
            scopes: vec![ApplierScope::default()],
            ..row
        };
        rows.into_iter().map(complete).collect()
    });
    ROWS.iter()
}

/// Entries that name the same built-in applier share its rows.
pub fn rows_of(entries: Vec<Entry>) -> Vec<Applier> {
    let mut rows: Vec<Applier> = Vec::new();
    for entry in entries {
        match entry {
            Entry::Own(row) => rows.push(*row),
            Entry::Use(name, scope) => {
                let is_named = |row: &Applier| row.built_in == Some(name);
                if !rows.iter().any(is_named) {
                    let named = built_in_rows().filter(|row| is_named(row));
                    rows.extend(named.map(|row| Applier { scopes: Vec::new(), ..row.clone() }));
                }
                rows.iter_mut().filter(|row| is_named(row)).for_each(|row| row.scopes.push(scope.clone()));
            }
        }
    }
    rows
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrMap)
    }
}

struct NameOrMap;

impl<'de> Visitor<'de> for NameOrMap {
    type Value = Entry;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a name such as flux, a map with `use`, or a map with `name` and `managers`")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Entry, E> {
        BuiltIn::deserialize(name.into_deserializer()).map(|name| Entry::Use(name, ApplierScope::default()))
    }

    fn visit_map<A: MapAccess<'de>>(self, access: A) -> Result<Entry, A::Error> {
        let mut row = Applier::deserialize(MapAccessDeserializer::new(access))?;
        let mut scope = ApplierScope { namespaces: row.namespaces.take(), ..ApplierScope::default() };
        if scope.namespaces.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::custom("`namespaces` lists none; leave it out to mean all"));
        }
        if row.built_in.is_some() || scope.namespaces.is_some() {
            (scope.users, scope.groups) = (take(&mut row.users), take(&mut row.groups));
        }
        match (row.built_in, objection(&row)) {
            (Some(name), _) => Ok(Entry::Use(name, scope)),
            (None, Some(why)) => Err(Error::custom(why)),
            (None, None) => Ok(Entry::Own(Box::new(Applier { scopes: vec![scope], ..row }))),
        }
    }
}

fn objection(row: &Applier) -> Option<&'static str> {
    let is_name = |text: &str| (1..=128).contains(&text.len()) && !text.contains(char::is_control);
    let is_manager = |manager: &Pattern| is_name(&manager.to_string()) && !manager.literal().is_empty();
    if row.name.is_empty() && row.managers.is_empty() {
        Some("it needs `use`, or `name` and `managers`")
    } else if !is_name(&row.name) {
        Some("`name` must be 1 to 128 characters on one line")
    } else if row.managers.is_empty() || !row.managers.iter().all(is_manager) {
        Some("`managers` must list the field managers that it writes as")
    } else if row.pauses.iter().any(|switch| !(2..=16).contains(&switch.at.len())) {
        Some("`at` must list 2 to 16 keys, such as [spec, suspend]")
    } else {
        None
    }
}
