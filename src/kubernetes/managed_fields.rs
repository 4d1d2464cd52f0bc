//! Who last wrote each field, from `metadata.managedFields`.

use std::fmt::Write;

use crate::json::{Item, Json, Object, Path, Step, quoted};

#[derive(Default)]
pub struct ManagedFields<'a>(Json<'a>);

#[derive(Debug, Clone, Copy)]
pub struct Manager<'a> {
    pub name: &'a str,
    pub subresource: &'a str,
    /// By server-side apply, which owns only what was sent.
    pub applied: bool,
    /// The path itself, and not a list or map around it that is owned as a whole.
    pub exactly: bool,
}

/// Maps that are owned key by key. Owning one of them says nothing about what is in it.
const GRANULAR_MAPS: &[&str] = &["metadata", "labels", "annotations", "spec", "data", "binaryData"];

impl<'a> ManagedFields<'a> {
    /// Anything unreadable is no evidence.
    pub fn of(object: &Object<'a>) -> Self {
        Self(object.managed_fields.and_then(|fields| fields.read().ok()).unwrap_or_default())
    }

    /// The managers with the most specific claim on `path`.
    pub fn owners(&self, path: &Path<'_>) -> Vec<Manager<'_>> {
        let (mut owners, mut deepest) = (Vec::new(), 1);
        for entry in self.0.entries() {
            let depth = entry.get("fieldsV1").map_or(0, |fields| claim(fields, &path.0));
            if depth > deepest {
                (owners, deepest) = (Vec::new(), depth);
            }
            if depth == deepest {
                owners.push(Manager {
                    name: entry.text_at(&["manager"]).unwrap_or_default(),
                    subresource: entry.text_at(&["subresource"]).unwrap_or_default(),
                    applied: entry.text_at(&["operation"]) == Some("Apply"),
                    exactly: depth == path.0.len(),
                });
            }
        }
        owners
    }
}

/// How many steps lead to the value that this field set owns on the way; 0 if it owns none.
fn claim(mut fields: &Json<'_>, steps: &[Step<'_>]) -> usize {
    let mut parent = None;
    for (depth, step) in steps.iter().enumerate() {
        if fields.members().is_empty() {
            return if parent.is_some_and(|key| GRANULAR_MAPS.contains(&key)) { 0 } else { depth };
        }
        let name = match step {
            Step::Key(key) => format!("f:{key}"),
            Step::Item(item) => entry_name(fields, item),
        };
        let Some(child) = fields.get(&name) else { return 0 };
        (fields, parent) = (child, step.key());
    }
    // Owning a field inside a list entry is not owning the entry.
    if fields.members().is_empty() || fields.get(".").is_some() { steps.len() } else { 0 }
}

/// `k:{"name":"app"}` in a list that the server merges by key, `v:"value"` in a set.
fn entry_name(list: &Json<'_>, item: &Item<'_>) -> String {
    let sibling = list.members().last().and_then(|(name, _)| Json::parse(name.strip_prefix("k:")?).ok());
    let Some(sibling) = sibling else { return format!("v:{}", item.entry) };
    let mut name = String::from("k:{");
    for (key, value) in sibling.members().iter().filter_map(|(key, _)| Some((key, item.entry.get(key)?))) {
        let separator = if name.ends_with('{') { "" } else { "," };
        let _ = write!(name, "{separator}{}:{value}", quoted(key));
    }
    name + "}"
}
