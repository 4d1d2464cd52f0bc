//! Finds paths in a commit, with no checkout, and remembers which ones were asked for. A later
//! commit in which they all lead to the same objects cannot change what was made of them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::ensure;

use super::commit::Commit;
use super::limits::{MAX_FILES, MAX_LISTING, too_many_files};
use super::objects::ObjectReader;
use super::tree_object::{Entry, Folder, Kind, ObjectId, parse};
use crate::MIB;

/// As on Linux.
const MAX_SYMLINK_HOPS: usize = 40;
/// What a listed entry counts for, beside its path.
const ENTRY_WEIGHT: usize = 64;

/// Where a path leads once its symlinks are followed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Target {
    Found { path: String, entry: Entry },
    Missing,
    Outside,
}

/// The paths that a source read, and where each one led.
#[derive(Debug, Default)]
pub struct Footprint(BTreeMap<String, Target>);

pub struct CommitTree<'r> {
    pub(super) commit: &'r Commit,
    pub(super) reader: &'r mut ObjectReader,
    pub(super) footprint: Footprint,
}

impl<'r> CommitTree<'r> {
    pub fn new(commit: &'r Commit, reader: &'r mut ObjectReader) -> Self {
        Self { commit, reader, footprint: Footprint::default() }
    }

    /// Whether this commit differs in anything that `earlier` read.
    pub async fn touches(&mut self, earlier: &Footprint) -> anyhow::Result<bool> {
        for (path, target) in &earlier.0 {
            if self.follow(path, &mut Vec::new()).await? != *target {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes any change to the repository count as touching this source.
    pub async fn depend_on_everything(&mut self) -> anyhow::Result<()> {
        self.find("", &mut Vec::new()).await.map(drop)
    }

    /// Adds the folders and symlinks on the way to `passed`.
    pub(super) async fn find(
        &mut self,
        path: &str,
        passed: &mut Vec<(String, Entry)>,
    ) -> anyhow::Result<Target> {
        let target = self.follow(path, passed).await?;
        self.footprint.0.insert(path.into(), target.clone());
        Ok(target)
    }

    async fn follow(&mut self, path: &str, passed: &mut Vec<(String, Entry)>) -> anyhow::Result<Target> {
        let mut ahead: Vec<String> = path.rsplit('/').map(Into::into).collect();
        let mut here = (String::new(), Entry { kind: Kind::Folder, id: self.commit.tree });
        let (mut parents, mut hops) = (Vec::new(), 0);
        while let Some(name) = ahead.pop() {
            if name.is_empty() || name == "." {
                continue;
            }
            if here.1.kind != Kind::Folder {
                return Ok(Target::Missing);
            }
            if name == ".." {
                let Some(parent) = parents.pop() else { return Ok(Target::Outside) };
                here = parent;
                continue;
            }
            let Some(entry) = self.folder(here.1.id).await?.get(&name).copied() else {
                return Ok(Target::Missing);
            };
            let step = (join(&here.0, &name), entry);
            passed.push(step.clone());
            if entry.kind == Kind::Symlink {
                let link = self.reader.contents(self.commit, &[entry.id], MIB).await?.concat();
                hops += 1;
                if link.starts_with(b"/") || hops > MAX_SYMLINK_HOPS {
                    return Ok(Target::Outside);
                }
                ahead.extend(String::from_utf8_lossy(&link).rsplit('/').map(Into::into));
            } else {
                parents.push(std::mem::replace(&mut here, step));
            }
        }
        Ok(Target::Found { path: here.0, entry: here.1 })
    }

    async fn folder(&mut self, id: ObjectId) -> anyhow::Result<Arc<Folder>> {
        if let Some(known) = self.commit.folders.lock().get(&id) {
            return Ok(known.clone());
        }
        let folder = Arc::new(parse(&self.reader.contents(self.commit, &[id], MAX_LISTING).await?.concat())?);
        self.commit.folders.lock().insert(id, folder.clone());
        Ok(folder)
    }

    /// All but the folders below the folder `id`, by their paths from it, in order.
    pub(super) async fn list(&mut self, id: ObjectId) -> anyhow::Result<Vec<(String, Entry)>> {
        let (mut found, mut level, mut weight) = (Vec::new(), vec![(String::new(), id)], 0);
        while !level.is_empty() {
            let ids = distinct(level.iter().map(|(_, id)| *id));
            let objects = self.reader.contents(self.commit, &ids, MAX_LISTING).await?;
            let folders = objects.iter().map(|object| parse(object)).collect::<Result<Vec<_>, _>>()?;
            let folders: HashMap<_, _> = ids.into_iter().zip(folders).collect();
            for (parent, id) in std::mem::take(&mut level) {
                for (name, entry) in folders.get(&id).into_iter().flatten() {
                    let path = join(&parent, name);
                    weight += ENTRY_WEIGHT + path.len();
                    match entry.kind {
                        Kind::Folder => level.push((path, entry.id)),
                        _ => found.push((path, *entry)),
                    }
                    ensure!(found.len() <= MAX_FILES, too_many_files());
                    ensure!(
                        weight <= MAX_LISTING,
                        "the list of files is larger than the limit of {} MiB",
                        MAX_LISTING / MIB
                    );
                }
            }
        }
        found.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        Ok(found)
    }

    pub(super) async fn sizes(
        &mut self,
        ids: impl Iterator<Item = ObjectId>,
    ) -> anyhow::Result<HashMap<ObjectId, u64>> {
        let ids = distinct(ids);
        let sizes = self.reader.sizes(self.commit, &ids).await?;
        Ok(ids.into_iter().zip(sizes).collect())
    }
}

pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

fn distinct(ids: impl Iterator<Item = ObjectId>) -> Vec<ObjectId> {
    let mut ids: Vec<_> = ids.collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}
