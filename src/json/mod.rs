//! The JSON tree that everything is compared as. It borrows its strings from the text it was read
//! from, so a review costs one allocation per list or map and none per value.

mod align;
mod object;
mod parse;
mod path;
mod skim;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use align::align;
pub use object::{LAST_APPLIED, Object, split_api_version};
pub use parse::{ObjectReader, Text};
pub use path::{Item, Naming, Path, Side, Step, is_identifier, rest_below, write_key};
pub use skim::Skimmed;

#[derive(Debug, Clone, PartialEq, Default)]
pub enum Json<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(serde_json::Number),
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    /// Sorted by key, each key once.
    Map(Vec<Member<'a>>),
    /// A declared value that could not be saved. No JSON text is read as this, so it equals no live value.
    Unknown,
}

/// How [`Json::Unknown`] is shown.
pub const UNKNOWN: &str = "(unknown)";

pub type Member<'a> = (Cow<'a, str>, Json<'a>);

impl<'a> Json<'a> {
    pub fn get(&self, key: &str) -> Option<&Self> {
        let members = self.members();
        let found = members.binary_search_by(|(name, _)| key_order(name, key)).ok()?;
        Some(&members[found].1)
    }

    pub fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn text_at(&self, keys: &[&str]) -> Option<&str> {
        self.at(keys)?.text()
    }

    pub fn list_at(&self, keys: &[&str]) -> &[Self] {
        self.at(keys).map_or(&[], Self::entries)
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Number(number) => number.as_i64(),
            _ => None,
        }
    }

    /// A string, number or boolean as it would be typed, without quotes.
    pub fn spelling(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(text) => Some(Cow::Borrowed(text)),
            Self::Number(_) | Self::Bool(_) => Some(Cow::Owned(self.to_string())),
            _ => None,
        }
    }

    pub fn entries(&self) -> &[Self] {
        match self {
            Self::List(entries) => entries,
            _ => &[],
        }
    }

    pub fn members(&self) -> &[Member<'a>] {
        match self {
            Self::Map(members) => members,
            _ => &[],
        }
    }

    /// A list's entries or a map's values.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.entries().iter().chain(self.members().iter().map(|(_, value)| value))
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::List(_) | Self::Map(_))
    }

    /// What Go's `omitempty` leaves out.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Bool(flag) => !flag,
            Self::Number(number) => number.as_f64() == Some(0.0),
            Self::Text(text) => text.is_empty(),
            Self::List(entries) => entries.is_empty(),
            Self::Map(members) => members.is_empty(),
            Self::Unknown => false,
        }
    }

    /// How many values this is, with all that it holds.
    pub fn size(&self) -> usize {
        match self {
            Self::List(entries) => 1 + entries.iter().map(Self::size).sum::<usize>(),
            Self::Map(members) => 1 + members.iter().map(|(_, value)| value.size()).sum::<usize>(),
            _ => 1,
        }
    }

    /// FNV-1a over the value. Drift annotations store it, so it must never change.
    pub fn fingerprint(&self) -> u64 {
        let mix = |hash: u64, bytes: &[u8]| {
            bytes.iter().fold(hash, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
        };
        let start = |tag: u8| mix(0xcbf2_9ce4_8422_2325, &[tag]);
        let with = |hash, child: &Self| mix(hash, &child.fingerprint().to_le_bytes());
        match self {
            Self::Null => start(0),
            Self::Unknown => start(7),
            Self::Bool(flag) => start(1 + u8::from(*flag)),
            Self::Number(number) => mix(start(3), &number.as_f64().unwrap_or_default().to_le_bytes()),
            Self::Text(text) => mix(start(4), text.as_bytes()),
            Self::List(entries) => entries.iter().fold(start(5), with),
            Self::Map(members) => {
                members.iter().fold(start(6), |hash, (key, value)| with(mix(hash, key.as_bytes()), value))
            }
        }
    }

    /// Whether `part` is this value with some map keys left out, at any depth.
    pub fn contains(&self, part: &Json<'_>) -> bool {
        match (self, part) {
            (Self::Map(_), Json::Map(members)) => {
                members.iter().all(|(key, part)| self.get(key).is_some_and(|value| value.contains(part)))
            }
            (Self::List(entries), Json::List(parts)) => {
                entries.len() == parts.len()
                    && entries.iter().zip(parts).all(|(entry, part)| entry.contains(part))
            }
            _ => self == part,
        }
    }

    /// Puts `value` at `keys`, making maps on the way.
    pub fn set(&mut self, keys: &[&'a str], value: Self) {
        *keys.iter().fold(self, |node, key| node.member(Cow::Borrowed(key))) = value;
    }

    /// The value of `key`, which is added as null if need be. What is no map becomes one.
    pub fn member(&mut self, key: Cow<'a, str>) -> &mut Self {
        let Self::Map(members) = self else {
            *self = Self::Map(Vec::new());
            return self.member(key);
        };
        let index = members.binary_search_by(|(name, _)| key_order(name, &key)).unwrap_or_else(|index| {
            members.insert(index, (key, Self::Null));
            index
        });
        &mut members[index].1
    }

    /// Like [`Self::at`], where a key is an index if it meets a list.
    pub fn find(&self, keys: &[impl AsRef<str>]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| match node {
            Self::List(entries) => entries.get(key.as_ref().parse::<usize>().ok()?),
            _ => node.get(key.as_ref()),
        })
    }

    /// The same for writing. What is not there is added as null, and `0` below that begins a list.
    pub fn descend(&mut self, keys: &[impl AsRef<str>]) -> &mut Self {
        keys.iter().map(AsRef::as_ref).fold(self, |node, key| {
            if *node == Self::Null && key == "0" {
                *node = Self::List(Vec::new());
            }
            match (node, key.parse::<usize>()) {
                (Self::List(entries), Ok(index)) => {
                    let index = index.min(entries.len());
                    entries.resize(entries.len().max(index + 1), Self::Null);
                    &mut entries[index]
                }
                (node, _) => node.member(key.to_owned().into()),
            }
        })
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Map(members) = self else { return None };
        let found = members.binary_search_by(|(name, _)| key_order(name, key)).ok()?;
        Some(&mut members[found].1)
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        let Self::Map(members) = self else { return None };
        let found = members.binary_search_by(|(name, _)| key_order(name, key)).ok()?;
        Some(members.remove(found).1)
    }

    /// For a field of a struct that outlives the text that it is read from.
    pub fn deserialize_owned<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Json<'static>, D::Error> {
        Json::deserialize(deserializer).map(|json| json.to_static())
    }

    pub fn to_value(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    pub fn to_static(&self) -> Json<'static> {
        let owned = |text: &str| Cow::Owned(text.to_owned());
        match self {
            Self::Null => Json::Null,
            Self::Unknown => Json::Unknown,
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(number) => Json::Number(number.clone()),
            Self::Text(text) => Json::Text(owned(text)),
            Self::List(entries) => Json::List(entries.iter().map(Self::to_static).collect()),
            Self::Map(members) => {
                Json::Map(members.iter().map(|(key, value)| (owned(key), value.to_static())).collect())
            }
        }
    }
}

impl From<i64> for Json<'_> {
    fn from(number: i64) -> Self {
        Self::Number(number.into())
    }
}

impl<'a> From<&'a str> for Json<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Cow::Borrowed(text))
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Unknown => serializer.serialize_str(UNKNOWN),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(entries) => serializer.collect_seq(entries),
            Self::Map(members) => serializer.collect_map(members.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// The order of any strings. Most keys part at their first byte, which saves a call to `memcmp`.
pub fn key_order(one: &str, other: &str) -> Ordering {
    one.bytes().next().cmp(&other.bytes().next()).then_with(|| one.cmp(other))
}

/// `text` as a JSON string, which is also how jq, CEL and YAML spell it.
pub fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}
