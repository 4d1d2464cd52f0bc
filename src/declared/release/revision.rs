//! Unpacks a release record: base64 of gzip of JSON, with the manifest in that as YAML.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::io::Read;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use serde::Deserialize;

use super::{Driver, Record};
use crate::MIB;
use crate::declared::{Declared, stored_form};
use crate::json::Object;
use crate::kubernetes::ObjectRef;
use crate::text::short_line;
use crate::yaml::{self, Node, Value};

/// A record is at most 1 MiB, but gzip can make a thousand times as much of that.
const MAX_UNPACKED: usize = 32 * MIB;
const MAX_OBJECTS: usize = 10_000;
const MAX_HOOKS: usize = 16;
const MAX_WORD: usize = 128;
const GZIP: [u8; 2] = [0x1f, 0x8b];

pub const PRE_DELETE: &str = "pre-delete";
pub const NAME_MARK: &str = "meta.helm.sh/release-name";
pub const NAMESPACE_MARK: &str = "meta.helm.sh/release-namespace";

/// The libraries' own messages could quote the record, so none is passed on.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Damage {
    #[error("it has no `release` key")]
    Empty,
    #[error("it is not base64")]
    NotBase64,
    #[error("its gzip stream is broken")]
    NotGzip,
    #[error("it unpacks to more than the limit of {} MiB", MAX_UNPACKED / MIB)]
    TooLarge,
    #[error("it does not hold a release's JSON")]
    NotJson,
    #[error("line {0} of its manifest is not YAML, or is past the limits of nesting or aliases")]
    NotYaml(u32),
    #[error("its manifest has more than the limit of {MAX_OBJECTS} objects")]
    TooManyObjects,
}

/// The few fields of a record's JSON that we use.
#[derive(Deserialize, PartialEq)]
pub struct StoredRelease {
    name: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<StoredHook>>,
    chart: Option<StoredChart>,
}

#[derive(Deserialize, PartialEq)]
struct StoredHook {
    #[serde(default)]
    name: String,
    #[serde(default)]
    kind: String,
    events: Option<Vec<String>>,
}

#[derive(Deserialize, PartialEq)]
struct StoredChart {
    metadata: Option<ChartMetadata>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
struct ChartMetadata {
    name: String,
    version: String,
}

/// One revision's manifest. It has no hooks, and nothing from the chart's `crds/`.
#[derive(Debug)]
pub struct Revision {
    pub number: u32,
    /// `shop-1.2.0`, as `helm list` shows it.
    pub chart: Option<String>,
    pub namespace: String,
    /// The names of the Jobs that an uninstall begins with.
    pub pre_delete_jobs: Vec<String>,
    /// Of the record that it was read from.
    pub(super) resource_version: String,
    /// Sorted by [`order`].
    objects: Vec<Declared>,
}

impl StoredRelease {
    pub fn unpack(driver: Driver, record: &Object<'_>) -> Result<Self, Damage> {
        serde_json::from_slice(&unpack_json(driver, record)?).map_err(|_| Damage::NotJson)
    }
}

/// All of the release, with its chart and the values that it was given.
pub fn unpack_json(driver: Driver, record: &Object<'_>) -> Result<Vec<u8>, Damage> {
    let decode = |text: &[u8]| BASE64_STANDARD.decode(text).map_err(|_| Damage::NotBase64);
    let data = record.tree.text_at(&["data", "release"]).ok_or(Damage::Empty)?.as_bytes();
    let encoded = if driver == Driver::Secret { Cow::Owned(decode(data)?) } else { Cow::Borrowed(data) };
    let mut json = decode(&encoded)?;
    // Helm reads a record that is not compressed too.
    if json.starts_with(&GZIP) {
        let packed = std::mem::take(&mut json);
        let mut stream = GzDecoder::new(&packed[..]).take(MAX_UNPACKED as u64 + 1);
        stream.read_to_end(&mut json).map_err(|_| Damage::NotGzip)?;
    }
    if json.len() > MAX_UNPACKED {
        return Err(Damage::TooLarge);
    }
    Ok(json)
}

impl Revision {
    /// `object` is the whole of `record`.
    pub fn read(record: &Record, object: &Object<'_>) -> Result<Self, Damage> {
        let stored = StoredRelease::unpack(record.key.driver, object)?;
        let namespace =
            [&stored.namespace, &record.key.storage_namespace].into_iter().find(|name| !name.is_empty());
        let namespace = short_line(namespace.map_or("", |name| name), MAX_WORD);
        let (file, mut objects) = (Arc::<str>::from(""), Vec::new());
        let add = |document: Node| {
            for mut node in document.into_objects().into_iter().filter(is_manifest) {
                if objects.len() <= MAX_OBJECTS {
                    stamp(&mut node, &record.key.name, &namespace);
                    node.remove("status");
                    let names_namespace = stored_form::settle(&mut node, &namespace);
                    objects.push(Declared::new(node, file.clone(), names_namespace));
                }
            }
        };
        yaml::documents(&stored.manifest, &file, add)
            .map_err(|problem| Damage::NotYaml(problem.place.line.unwrap_or_default()))?;
        if objects.len() > MAX_OBJECTS {
            return Err(Damage::TooManyObjects);
        }
        // Of two manifests for one object, Helm applies the later one last.
        objects.reverse();
        objects.sort_by(|one, other| order(one.id()).cmp(&order(other.id())));
        objects.dedup_by(|later, first| order(later.id()) == order(first.id()));
        let chart = stored.chart.and_then(|chart| chart.metadata);
        let jobs = stored.hooks.into_iter().flatten().filter(|hook| {
            hook.kind == "Job"
                && hook.name.len() <= MAX_WORD
                && hook.events.iter().flatten().any(|event| event == PRE_DELETE)
        });
        Ok(Self {
            pre_delete_jobs: jobs.map(|hook| hook.name).take(MAX_HOOKS).collect(),
            number: record.revision,
            chart: chart.map(|chart| short_line(&format!("{}-{}", chart.name, chart.version), MAX_WORD)),
            namespace,
            resource_version: record.resource_version.clone(),
            objects,
        })
    }

    pub fn objects(&self) -> impl Iterator<Item = &Declared> {
        self.objects.iter()
    }

    /// The server drops the namespace of a cluster-scoped object, so an `id` without one fits any.
    pub fn find(&self, id: ObjectRef<'_>) -> Option<&Declared> {
        let parts = if id.namespace.is_empty() { 3 } else { 4 };
        let compare =
            |object: &Declared| -> Ordering { order(object.id())[..parts].cmp(&order(id)[..parts]) };
        self.objects.get(self.objects.binary_search_by(compare).ok()?)
    }
}

fn order(id: ObjectRef<'_>) -> [&str; 4] {
    [id.name, id.kind, id.group, id.namespace]
}

fn is_manifest(node: &Node) -> bool {
    let identity: [&[&str]; 3] = [&["apiVersion"], &["kind"], &["metadata", "name"]];
    identity.iter().all(|keys| node.text_at(keys).is_some_and(|text| !text.is_empty()))
}

/// Helm adds these to each object after it has stored the manifest.
fn stamp(node: &mut Node, name: &str, namespace: &str) {
    let stamps = [
        ("labels", "app.kubernetes.io/managed-by", "Helm"),
        ("annotations", NAME_MARK, name),
        ("annotations", NAMESPACE_MARK, namespace),
    ];
    let Some(metadata) = node.members_mut().and_then(|root| root.get_mut("metadata")?.members_mut()) else {
        return;
    };
    for (map, key, value) in stamps {
        let map = metadata.entry(map.into()).or_default();
        if map.members_mut().is_none() {
            map.value = Value::Map(Default::default());
        }
        if let Some(members) = map.members_mut() {
            members.insert(key.into(), Node { line: 0, value: value.to_owned().into() });
        }
    }
}
