//! Which fields a kind has, from the API server's OpenAPI document for its group and version.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::json::{Path, Step};

/// Real documents go through one `allOf` and one `$ref` at a time. A made-up one could loop.
const MAX_REFERENCES: usize = 8;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OpenApi {
    components: Components,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Components {
    schemas: HashMap<String, Shape>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Shape {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Shape>,
    properties: HashMap<String, Shape>,
    items: Option<Box<Shape>>,
    additional_properties: Option<IgnoredAny>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    keeps_unknown_fields: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    types: Vec<Type>,
}

#[derive(Deserialize)]
struct Type {
    kind: String,
}

impl OpenApi {
    /// Whether the server surely drops a value at `path` of this kind.
    pub fn lacks(&self, kind: &str, path: &Path<'_>) -> bool {
        let mut shape =
            self.components.schemas.values().find(|shape| shape.types.iter().any(|own| own.kind == kind));
        for step in &path.0 {
            let Some(parent) = shape.and_then(|shape| self.resolve(shape)) else { return false };
            shape = match step {
                Step::Item(_) => parent.items.as_deref(),
                Step::Key(key) if parent.is_closed() && !parent.properties.contains_key(*key) => return true,
                Step::Key(key) => parent.properties.get(*key),
            };
        }
        false
    }

    fn resolve<'s>(&'s self, shape: &'s Shape) -> Option<&'s Shape> {
        let next = |shape: &&'s Shape| match &shape.reference {
            Some(reference) => self.components.schemas.get(reference.rsplit('/').next()?),
            None => shape.all_of.first().filter(|_| shape.properties.is_empty() && shape.items.is_none()),
        };
        std::iter::successors(Some(shape), next).take(MAX_REFERENCES).last()
    }
}

impl Shape {
    fn is_closed(&self) -> bool {
        !self.properties.is_empty() && self.additional_properties.is_none() && !self.keeps_unknown_fields
    }
}
