//! The part of a CRD's schema that bears on comparing: defaults and list types. The rest, which is
//! most of it, is not kept.

use crate::json::{Json, Path, Step};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Schema {
    default: Option<Json<'static>>,
    /// For a list of type `map`, its keys separated by commas. Empty for a `set`.
    unordered_by: Option<String>,
    /// Sorted by name.
    properties: Box<[(String, Schema)]>,
    /// Of a list's entries, or of the values of a map with free keys.
    element: Option<Box<Schema>>,
}

impl Schema {
    pub fn new(openapi: &Json<'_>) -> Self {
        let informative = |openapi| Some(Self::new(openapi)).filter(|schema| *schema != Self::default());
        let keys: Vec<_> =
            openapi.list_at(&["x-kubernetes-list-map-keys"]).iter().filter_map(Json::text).collect();
        let unordered = matches!(openapi.text_at(&["x-kubernetes-list-type"]), Some("map" | "set"));
        let properties = openapi.get("properties").map_or(&[][..], Json::members);
        Self {
            default: openapi.get("default").map(Json::to_static),
            unordered_by: unordered.then(|| keys.join(",")),
            properties: (properties.iter())
                .filter_map(|(name, property)| Some((name.to_string(), informative(property)?)))
                .collect(),
            element: openapi
                .get("items")
                .or(openapi.get("additionalProperties"))
                .and_then(informative)
                .map(Box::new),
        }
    }

    fn property(&self, key: &str) -> Option<&Self> {
        let found = self.properties.binary_search_by(|(name, _)| name.as_str().cmp(key)).ok()?;
        Some(&self.properties[found].1)
    }

    /// The default at `path`, which may be part of a parent's default, and how a list there is keyed.
    pub fn lookup(&self, path: &Path<'_>) -> (Option<&Json<'static>>, Option<&str>) {
        let (mut schema, mut default) = (Some(self), None::<&Json<'static>>);
        for step in &path.0 {
            if schema.is_none() && default.is_none() {
                break;
            }
            schema = schema.and_then(|parent| match step {
                Step::Key(key) => parent.property(key).or(parent.element.as_deref()),
                Step::Item(_) => parent.element.as_deref(),
            });
            let inherited = step.key().and_then(|key| default?.get(key));
            default = inherited.or(schema.and_then(|schema| schema.default.as_ref()));
        }
        (default, schema.and_then(|schema| schema.unordered_by.as_deref()))
    }
}
