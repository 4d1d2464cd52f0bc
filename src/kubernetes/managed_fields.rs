//! Who last wrote each field, from `metadata.managedFields`.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt::Write;

use jiff::Timestamp;
use serde::Deserialize;

use crate::json::{Item, Json, Object, Path, Step, key_order, quoted};

#[derive(Default)]
pub struct ManagedFields<'a>(pub Vec<FieldsEntry<'a>>);

/// What one manager owns through one kind of operation.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FieldsEntry<'a> {
    #[serde(borrow)]
    pub manager: Cow<'a, str>,
    #[serde(borrow)]
    operation: Cow<'a, str>,
    #[serde(borrow)]
    pub subresource: Cow<'a, str>,
    #[serde(borrow)]
    pub api_version: Cow<'a, str>,
    time: Option<&'a str>,
    #[serde(borrow, rename = "fieldsV1")]
    pub fields: Json<'a>,
    /// The whole entry as it was sent.
    #[serde(skip)]
    pub text: &'a str,
    #[serde(skip)]
    parsed_time: OnceCell<Option<Timestamp>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Manager<'a> {
    pub name: &'a str,
    pub subresource: &'a str,
    /// By server-side apply, which owns only what was sent.
    pub applied: bool,
    /// The path itself, and not a list or map around it that is owned as a whole.
    pub exactly: bool,
}

/// Several times what fits in etcd. A made-up review of empty entries would otherwise take a gigabyte.
const MAX_ENTRIES: usize = 100_000;
/// Past ten Update entries, the API server folds the oldest into an entry of this name.
pub const FOLDED_ENTRIES: &str = "ancient-changes";
/// Our annotations begin with this, and so do the managers of the entries that we add.
pub const OUR_PREFIX: &str = "driftgate.dev/";

/// Maps that are owned key by key. Owning one of them says nothing about what is in it.
pub const GRANULAR_MAPS: &[&str] = &["metadata", "labels", "annotations", "spec", "data", "binaryData"];

impl FieldsEntry<'_> {
    pub fn is_apply(&self) -> bool {
        self.operation == "Apply"
    }

    pub fn is_same_manager(&self, other: &FieldsEntry<'_>) -> bool {
        self.manager == other.manager
            && self.operation == other.operation
            && self.subresource == other.subresource
    }

    /// When it last changed a value, to the second and by the API server's clock.
    pub fn time(&self) -> Option<Timestamp> {
        *self.parsed_time.get_or_init(|| self.time?.parse().ok())
    }

    /// Whether the entry has the field that these map keys lead to, or a field below it.
    pub fn has(&self, keys: &[&str]) -> bool {
        keys.iter().try_fold(&self.fields, |set, key| member_set(set, key)).is_some()
    }
}

impl<'a> ManagedFields<'a> {
    /// Anything unreadable is no evidence.
    pub fn of(object: &Object<'a>) -> Self {
        let entries = object.managed_fields.map(|list| list.entries(MAX_ENTRIES)).unwrap_or_default();
        Self(entries.into_iter().map(|(entry, text)| FieldsEntry { text, ..entry }).collect())
    }

    pub fn last_write(&self) -> Option<Timestamp> {
        self.0.iter().filter_map(FieldsEntry::time).max()
    }

    /// The entries that are new, larger or later than in `old`. Their manager made the write in between.
    pub fn written_since<'s>(&'s self, old: &'s ManagedFields<'_>) -> Vec<&'s FieldsEntry<'a>> {
        let is_unwritten = |entry: &FieldsEntry<'_>| {
            old.0.iter().any(|before| {
                before.is_same_manager(entry)
                    && before.time() >= entry.time()
                    && before.text.len() >= entry.text.len()
            })
        };
        self.0.iter().filter(|entry| entry.manager != FOLDED_ENTRIES && !is_unwritten(entry)).collect()
    }

    /// The managers with the most specific claim on `path`. The entries that we add are no evidence of a write.
    pub fn managers(&self, path: &Path<'_>) -> Vec<Manager<'_>> {
        let (mut managers, mut deepest) = (Vec::new(), 1);
        for entry in self.0.iter().filter(|entry| !entry.manager.starts_with(OUR_PREFIX)) {
            let depth = claim(&entry.fields, &path.0);
            if depth > deepest {
                (managers, deepest) = (Vec::new(), depth);
            }
            if depth == deepest {
                managers.push(Manager {
                    name: &entry.manager,
                    subresource: &entry.subresource,
                    applied: entry.is_apply(),
                    exactly: depth == path.0.len(),
                });
            }
        }
        managers
    }
}

/// The part of a map's field set that is about `key`.
pub fn member_set<'s, 'f>(set: &'s Json<'f>, key: &str) -> Option<&'s Json<'f>> {
    let order = |name: &str| {
        name.strip_prefix("f:").map_or_else(|| key_order(name, "f:"), |name| key_order(name, key))
    };
    let members = set.members();
    Some(&members[members.binary_search_by(|(name, _)| order(name)).ok()?].1)
}

/// Whether a field set has the value at `path`, by itself or inside an atomic list or map.
pub fn claims(set: &Json<'_>, path: &Path<'_>) -> bool {
    claim(set, &path.0) > 0
}

/// How many steps lead to the value that this field set owns on the way; 0 if it owns none.
fn claim(mut fields: &Json<'_>, steps: &[Step<'_>]) -> usize {
    let mut parent = None;
    for (depth, step) in steps.iter().enumerate() {
        if fields.members().is_empty() {
            let is_granular = step.key().is_some() && parent.is_some_and(|key| GRANULAR_MAPS.contains(&key));
            return if is_granular { 0 } else { depth };
        }
        let child = match step {
            Step::Key(key) => member_set(fields, key),
            Step::Item(item) => fields.get(&entry_name(fields, item)),
        };
        let Some(child) = child else { return 0 };
        (fields, parent) = (child, step.key());
    }
    // Owning a field inside a list entry is not owning the entry.
    if fields.members().is_empty() || fields.get(".").is_some() { steps.len() } else { 0 }
}

/// `k:{"name":"app"}` in a list that the server merges by key, `v:"value"` in a set.
fn entry_name(list: &Json<'_>, item: &Item<'_>) -> String {
    let Some(sibling) = key_of_any_entry(list) else {
        return if item.entry.is_scalar() { format!("v:{}", item.entry) } else { String::new() };
    };
    let mut name = String::from("k:{");
    for (key, value) in sibling.members().iter().filter_map(|(key, _)| Some((key, item.entry.get(key)?))) {
        let separator = if name.ends_with('{') { "" } else { "," };
        if value.is_scalar() && value.text().is_none_or(|text| text.len() <= MAX_ENTRY_NAME) {
            let _ = write!(name, "{separator}{}:{value}", quoted(key));
        }
    }
    name + "}"
}

/// Finds the part of a list's field set that is about one entry, quickly however long the list is.
pub struct EntrySets<'s, 'f> {
    keys: Vec<String>,
    /// By the fingerprint of the key's values, or of the whole value in a set.
    sets: Vec<(u64, &'s Json<'f>)>,
}

impl<'s, 'f> EntrySets<'s, 'f> {
    pub fn of(list: &'s Json<'f>) -> Self {
        let mut found = Self { keys: Vec::new(), sets: Vec::new() };
        for (name, set) in list.members() {
            let Some(Ok(identity)) = name.get(2..).map(Json::parse) else { continue };
            if found.keys.is_empty() {
                found.keys = identity.members().iter().map(|(key, _)| key.to_string()).collect();
            }
            found.sets.push((found.fingerprint(&identity), set));
        }
        found.sets.sort_unstable_by_key(|(fingerprint, _)| *fingerprint);
        found
    }

    pub fn get(&self, entry: &Json<'_>) -> Option<&'s Json<'f>> {
        let found = self.sets.binary_search_by_key(&self.fingerprint(entry), |(fingerprint, _)| *fingerprint);
        Some(self.sets[found.ok()?].1)
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    fn fingerprint(&self, entry: &Json<'_>) -> u64 {
        let values = self.keys.iter().filter_map(|key| entry.get(key));
        values
            .map(Json::fingerprint)
            .reduce(|all, next| all.rotate_left(7) ^ next)
            .unwrap_or_else(|| entry.fingerprint())
    }
}

/// A longer name is no evidence, so that no lookup takes long.
const MAX_ENTRY_NAME: usize = 2048;

/// Shows by which fields the server merges a list.
fn key_of_any_entry<'l>(list: &'l Json<'_>) -> Option<Json<'l>> {
    let (name, _) = list.members().last().filter(|(name, _)| name.len() <= MAX_ENTRY_NAME)?;
    Json::parse(name.strip_prefix("k:")?).ok()
}
