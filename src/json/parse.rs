//! Reads JSON into the borrowed tree. serde_json refuses nesting past 128 levels.

use std::borrow::Cow;
use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::de::StrRead;

use super::{Json, LAST_APPLIED, Member, Object, Skimmed, key_order};

/// A tree takes far more memory than dense text, so the size of a body alone does not bound it.
const MAX_VALUES: usize = 1_000_000;

/// From this length on a list grows in a place of its own, as copying it at the end would double its memory.
const LONG_LIST: usize = 1024;

/// What is gathered while one tree is read.
#[derive(Default)]
struct Progress<'a> {
    text: &'a str,
    values: usize,
    /// The contents of all open lists and maps, so that each is allocated once and to size.
    entries: Vec<Json<'a>>,
    members: Vec<Member<'a>>,
    /// All but the tree.
    object: Object<'a>,
}

impl Progress<'_> {
    /// Enough for a usual object, which then never has to move what it has gathered.
    fn preallocated() -> Self {
        Self { entries: Vec::with_capacity(16), members: Vec::with_capacity(64), ..Self::default() }
    }
}

/// Where in a Kubernetes object the reader is.
#[derive(Clone, Copy)]
enum Level {
    Root,
    Metadata,
    Annotations,
    Elsewhere,
}

struct Reader<'p, 'a>(Level, &'p mut Progress<'a>);

/// Reads an [`Object`] that is somewhere in this text. Null is `None`.
pub struct ObjectReader<'a>(pub &'a str);

/// A string that borrows from the input unless it has escapes, which a bare `Cow` never does.
#[derive(serde::Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Reader(Level::Elsewhere, &mut Progress::preallocated()).deserialize(deserializer)
    }
}

impl<'a> ObjectReader<'a> {
    /// The object with which the text begins, and what is left to read.
    pub(super) fn first(self) -> serde_json::Result<(Object<'a>, serde_json::Deserializer<StrRead<'a>>)> {
        let mut rest = serde_json::Deserializer::from_str(self.0);
        let object = self.deserialize(&mut rest)?.ok_or_else(|| Error::custom("not an object"))?;
        Ok((object, rest))
    }
}

impl<'a> DeserializeSeed<'a> for ObjectReader<'a> {
    type Value = Option<Object<'a>>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        let mut progress = Progress { text: self.0, ..Progress::preallocated() };
        match Reader(Level::Root, &mut progress).deserialize(deserializer)? {
            Json::Null => Ok(None),
            tree @ Json::Map(_) => Ok(Some(Object { tree, ..progress.object })),
            _ => Err(D::Error::custom("not an object")),
        }
    }
}

impl<'a> DeserializeSeed<'a> for Reader<'_, 'a> {
    type Value = Json<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Json<'a>, D::Error> {
        self.1.values += 1;
        if self.1.values > MAX_VALUES {
            return Err(D::Error::custom("too many values"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Reader<'_, 'a> {
    type Value = Json<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json<'a>, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json<'a>, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json<'a>, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json<'a>, E> {
        Ok(serde_json::Number::from_f64(number).map_or(Json::Null, Json::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(text.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'a>, E> {
        Ok(Json::Text(Cow::Owned(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut access: A) -> Result<Json<'a>, A::Error> {
        let (start, progress) = (self.1.entries.len(), self.1);
        while let Some(entry) = access.next_element_seed(Reader(Level::Elsewhere, progress))? {
            progress.entries.push(entry);
            if progress.entries.len() - start == LONG_LIST {
                let mut entries = progress.entries.split_off(start);
                while let Some(entry) = access.next_element_seed(Reader(Level::Elsewhere, progress))? {
                    entries.push(entry);
                }
                return Ok(Json::List(entries));
            }
        }
        Ok(Json::List(progress.entries.split_off(start)))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut access: A) -> Result<Json<'a>, A::Error> {
        let (start, Self(level, progress)) = (self.1.members.len(), self);
        while let Some(Text(key)) = access.next_key()? {
            let inside = match (level, key.as_ref()) {
                (Level::Root, "status") => {
                    access.next_value::<IgnoredAny>()?;
                    continue;
                }
                (Level::Metadata, "managedFields") => {
                    progress.object.managed_fields = Skimmed::value_of(&key, progress.text, &mut access)?;
                    continue;
                }
                (Level::Annotations, LAST_APPLIED) => {
                    if let Json::Text(text) = access.next_value_seed(Reader(Level::Elsewhere, progress))? {
                        progress.object.last_applied = Some(text);
                    }
                    continue;
                }
                (Level::Root, "metadata") => Level::Metadata,
                (Level::Metadata, "annotations") => Level::Annotations,
                _ => Level::Elsewhere,
            };
            let value = access.next_value_seed(Reader(inside, progress))?;
            progress.members.push((key, value));
        }
        let mut members = progress.members.split_off(start);
        if !members.is_sorted_by(|left, right| key_order(&left.0, &right.0).is_lt()) {
            // Of a repeated key the last one counts, as in Go.
            members.reverse();
            members.sort_by(|left, right| key_order(&left.0, &right.0));
            members.dedup_by(|left, right| left.0 == right.0);
        }
        Ok(Json::Map(members))
    }
}
