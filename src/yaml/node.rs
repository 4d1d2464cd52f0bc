use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_saphyr::{Location, Spanned};

use crate::json::Json;

pub(super) const NODE_WEIGHT: usize = 8;
pub(super) const BAD_KEY: &str = "a key must be a string, number or boolean (is this a {{ template }}?)";

/// A value and the line where it starts; in a map, the line of its key.
#[derive(Debug, Clone, Default)]
pub struct Node {
    pub line: u32,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub enum Value {
    Scalar(Json<'static>),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

impl Default for Value {
    fn default() -> Self {
        Self::Scalar(Json::Null)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Scalar(Json::Text(text.into()))
    }
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Map(members) => members.get(key),
            _ => None,
        }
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

    pub fn scalar(&self) -> Option<&Json<'static>> {
        match &self.value {
            Value::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        self.scalar()?.text()
    }

    /// A string, or a number or boolean that was meant as one.
    pub fn spelling(&self) -> Option<String> {
        Some(self.scalar()?.spelling()?.into_owned())
    }

    pub fn entries(&self) -> &[Self] {
        match &self.value {
            Value::List(entries) => entries,
            _ => &[],
        }
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = match &self.value {
            Value::Map(members) => Some(members),
            _ => None,
        };
        members.into_iter().flatten().map(|(key, node)| (key.as_str(), node))
    }

    pub fn members_mut(&mut self) -> Option<&mut BTreeMap<String, Self>> {
        match &mut self.value {
            Value::Map(members) => Some(members),
            _ => None,
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        self.members_mut()?.remove(key)
    }

    /// Visits this node and all below it, parents first and keys in order.
    pub fn visit_mut(&mut self, visitor: &mut impl FnMut(&mut Self)) {
        visitor(self);
        match &mut self.value {
            Value::Scalar(_) => {}
            Value::List(entries) => entries.iter_mut().for_each(|entry| entry.visit_mut(visitor)),
            Value::Map(members) => members.values_mut().for_each(|member| member.visit_mut(visitor)),
        }
    }

    /// About the bytes that it takes to hold this as a declared object, with aliases expanded.
    pub fn weight(&self) -> usize {
        NODE_WEIGHT
            + match &self.value {
                Value::Scalar(scalar) => scalar.text().map_or(0, str::len),
                Value::List(entries) => entries.iter().map(Self::weight).sum(),
                Value::Map(members) => members.iter().map(|(key, member)| key.len() + member.weight()).sum(),
            }
    }

    /// The objects in a document: itself, or the items of a `List`.
    pub fn into_objects(mut self) -> Vec<Self> {
        let element = self.text_at(&["kind"]).and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
        let (Some(element), Some(_)) = (element, self.get("items")) else { return vec![self] };
        let Some(Value::List(mut items)) = self.remove("items").map(|items| items.value) else {
            return Vec::new();
        };
        // The items of a typed list, such as a DeploymentList, do not repeat their type.
        if let (false, Some(api_version)) = (element.is_empty(), self.get("apiVersion")) {
            for members in items.iter_mut().filter_map(Self::members_mut) {
                members.entry("apiVersion".into()).or_insert_with(|| api_version.clone());
                members
                    .entry("kind".into())
                    .or_insert_with(|| Self { line: self.line, value: element.clone().into() });
            }
        }
        items.into_iter().flat_map(Self::into_objects).collect()
    }

    pub fn into_tree(self) -> Json<'static> {
        match self.value {
            Value::Scalar(scalar) => scalar,
            Value::List(entries) => Json::List(entries.into_iter().map(Self::into_tree).collect()),
            Value::Map(members) => {
                Json::Map(members.into_iter().map(|(key, node)| (key.into(), node.into_tree())).collect())
            }
        }
    }

    pub fn to_json(&self) -> String {
        // Only a map with keys that are not strings could fail.
        serde_json::to_string(self).unwrap_or_default()
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Scalar(scalar) => scalar.serialize(serializer),
            Value::List(entries) => entries.serialize(serializer),
            Value::Map(members) => members.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self { line: line_of(&referenced), value })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

pub(super) fn line_of(location: &Location) -> u32 {
    u32::try_from(location.line()).unwrap_or(0)
}

/// Unlike the YAML standard, kubectl lets a merge override the keys that stand before it.
pub(super) fn merge(members: &mut BTreeMap<String, Node>, merged: Value) -> Result<(), &'static str> {
    match merged {
        Value::Map(more) => members.extend(more),
        Value::List(maps) => maps.into_iter().rev().try_for_each(|map| merge(members, map.value))?,
        Value::Scalar(_) => return Err("`<<` takes a map or a list of maps"),
    }
    Ok(())
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::default())
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::default())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Scalar(Json::Bool(flag)))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Scalar(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Scalar(Json::Number(number.into())))
    }

    fn visit_i128<E: Error>(self, number: i128) -> Result<Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u128<E: Error>(self, number: u128) -> Result<Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        // Go writes a whole float without its fraction, so `replicas: 3.0` is sent as 3.
        if number.fract() == 0.0 && number.abs() < 1e15 {
            return Ok(Value::Scalar((number as i64).into()));
        }
        Ok(Value::Scalar(serde_json::Number::from_f64(number).map_or(Json::Null, Json::Number)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.to_owned().into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = access.next_element()? {
            entries.push(entry);
        }
        Ok(Value::List(entries))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = BTreeMap::new();
        while let Some(Spanned { value, referenced, .. }) = access.next_key()? {
            let key = Node { line: line_of(&referenced), value };
            let name = key.spelling().ok_or_else(|| A::Error::custom(BAD_KEY))?;
            let is_unquoted = referenced.span().len() == 2;
            if name == "<<" && is_unquoted {
                merge(&mut members, access.next_value()?).map_err(A::Error::custom)?;
            } else {
                members.insert(name, Node { line: key.line, value: access.next_value()? });
            }
        }
        Ok(Value::Map(members))
    }
}
