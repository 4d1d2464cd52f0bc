//! Lists the declared kinds page by page. Nothing is cached: one page is in memory at a time.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Inspector, Scope, Sighting, Standing};
use crate::cluster::{Api, ApiError};
use crate::declared::{Entry, Kind, Snapshot};
use crate::json::Object;
use crate::kubernetes::join_api_version;

const PAGE_SIZE: usize = 250;
/// Past this, one list of the whole cluster is cheaper than one for each namespace.
const MAX_NAMESPACED_LISTS: usize = 20;

type Report<'r, 's> = &'r mut (dyn FnMut(Sighting<'s>) + Send);

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Metadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Named {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: String,
    r#continue: String,
}

/// The declared objects of one kind in one served version.
struct Batch<'s> {
    kind: &'s Kind,
    version: &'s str,
    by_namespace: BTreeMap<&'s str, Vec<&'s [Entry]>>,
    /// By namespace and name.
    unseen: HashSet<(&'s str, &'s str)>,
}

/// Reports each declared object in `scope` exactly once.
pub async fn cluster<'s>(api: &Api, snapshot: &'s Snapshot, scope: &Scope, report: Report<'_, 's>) {
    let inspector = Inspector::new(snapshot, scope);
    for kind in &snapshot.kinds {
        let served = snapshot.catalog.as_ref().and_then(|catalog| catalog.get(&kind.group, &kind.name));
        let mut batches: BTreeMap<&str, Batch<'s>> = BTreeMap::new();
        for entries in kind.objects().filter(|entries| scope.includes(kind, entries)) {
            let declared = entries.first().map_or("", |entry| &entry.object.version);
            match served.and_then(|resource| resource.closest_version(declared)) {
                Some(version) => batches
                    .entry(&version.name)
                    .or_insert_with(|| Batch::new(kind, &version.name))
                    .add(entries),
                None => inspector
                    .unseen(kind, entries, unserved(snapshot, kind))
                    .into_iter()
                    .for_each(&mut *report),
            }
        }
        for batch in batches.into_values() {
            batch.scan(api, &inspector, report).await;
        }
    }
}

fn unserved(snapshot: &Snapshot, kind: &Kind) -> Standing {
    match &snapshot.catalog {
        Some(catalog) if !catalog.unavailable_groups.contains(&kind.group) => Standing::Missing,
        _ => Standing::Unreadable(format!("the API service of {} does not answer", kind.group)),
    }
}

impl<'s> Batch<'s> {
    fn new(kind: &'s Kind, version: &'s str) -> Self {
        Self { kind, version, by_namespace: BTreeMap::new(), unseen: HashSet::new() }
    }

    fn key(&self, entries: &'s [Entry]) -> (&'s str, &'s str) {
        entries.first().map_or(("", ""), |entry| {
            (self.kind.namespace_of(&entry.object).unwrap_or_default(), &entry.object.name)
        })
    }

    fn add(&mut self, entries: &'s [Entry]) {
        let key = self.key(entries);
        self.by_namespace.entry(key.0).or_default().push(entries);
        self.unseen.insert(key);
    }

    async fn scan(mut self, api: &Api, inspector: &Inspector<'s>, report: Report<'_, 's>) {
        let whole = match self.by_namespace.len() > MAX_NAMESPACED_LISTS {
            // Who may not list the whole cluster may still list some namespaces.
            true => Some(self.list(api, "", inspector, report).await)
                .filter(|it| !it.as_ref().is_err_and(|error| error.code == 403)),
            false => None,
        };
        for (namespace, objects) in std::mem::take(&mut self.by_namespace) {
            let listed = match &whole {
                Some(result) => result.clone(),
                None => self.list(api, namespace, inspector, report).await,
            };
            let standing =
                listed.map_or_else(|error| Standing::Unreadable(error.to_string()), |()| Standing::Missing);
            let unseen = objects.into_iter().filter(|entries| self.unseen.contains(&self.key(entries)));
            unseen
                .filter_map(|entries| inspector.unseen(self.kind, entries, standing.clone()))
                .for_each(&mut *report);
        }
    }

    async fn list(
        &mut self,
        api: &Api,
        namespace: &str,
        inspector: &Inspector<'s>,
        report: Report<'_, 's>,
    ) -> Result<(), ApiError> {
        let path = Api::path(&self.kind.group, self.version, namespace, &self.kind.plural, "");
        let mut token = String::new();
        loop {
            let page =
                api.text(&format!("{path}?limit={PAGE_SIZE}&continue={}", Api::escape(&token))).await?;
            let next = tokio::task::block_in_place(|| self.read_page(&page, inspector, report));
            // serde's message could quote a Secret.
            token = next.map_err(|_| {
                ApiError::unanswered(anyhow::anyhow!("an object is malformed, or nested past 128 levels"))
            })?;
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    fn read_page(
        &mut self,
        text: &str,
        inspector: &Inspector<'s>,
        report: Report<'_, 's>,
    ) -> serde_json::Result<String> {
        let page: Page<'_> = serde_json::from_str(text)?;
        let api_version = join_api_version(&self.kind.group, self.version);
        for item in page.items.into_iter().flatten() {
            let Named { metadata } = serde_json::from_str(item.get())?;
            let entries = self.kind.find(&metadata.namespace, &metadata.name);
            if self.unseen.contains(&self.key(entries)) {
                let mut live = Object::parse(item.get())?;
                // A list's items do not repeat their type.
                live.tree.set(&["apiVersion"], api_version.as_str().into());
                live.tree.set(&["kind"], self.kind.name.as_str().into());
                self.unseen.remove(&self.key(entries));
                inspector.seen(self.kind, entries, &live).into_iter().for_each(&mut *report);
            }
        }
        Ok(page.metadata.r#continue)
    }
}
