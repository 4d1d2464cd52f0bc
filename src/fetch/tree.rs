//! The files below a source's `path`, in a commit or in a local folder. A commit is read from
//! git's objects, with no checkout, so no symlink in it is ever followed on disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use tokio::task::block_in_place;

use super::commit_tree::{CommitTree, Footprint, Target, join};
use super::file::{Blob, File, Location};
use super::folder;
use super::limits::MAX_MANIFESTS;
use super::tree_object::Kind;
use crate::MIB;
use crate::file::too_large;
use crate::text::decode;

const MAX_SETTINGS: usize = 4 * MIB;
/// Files are read from git in batches of about this size, so that memory holds few at once.
const BATCH: u64 = MIB as u64;

pub enum Tree<'r> {
    Commit(CommitTree<'r>),
    Folder,
}

#[derive(Debug, thiserror::Error)]
#[error("the path {path} does not exist in commit {commit:.7}")]
pub struct NoSuchPath {
    path: String,
    commit: Arc<str>,
}

/// The root of the git clone that a local folder is in.
pub fn enclosing_clone(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists())
}

impl Tree<'_> {
    /// What has been read of a commit.
    pub fn into_footprint(self) -> Footprint {
        match self {
            Self::Commit(tree) => tree.footprint,
            Self::Folder => Footprint::default(),
        }
    }

    pub async fn list(&mut self, path: &Path) -> anyhow::Result<Vec<File>> {
        match self {
            Self::Commit(tree) => list_commit(tree, &path.to_string_lossy()).await,
            Self::Folder => {
                block_in_place(|| folder::list_folder(path, None)).with_context(|| path.display().to_string())
            }
        }
    }

    /// The files called `name` in the folders above `path`, the nearest first, each with the way
    /// from its folder down to `path`.
    pub async fn find_above(&mut self, path: &Path, name: &str) -> anyhow::Result<Vec<(PathBuf, File)>> {
        let (path, top) = match self {
            Self::Commit(_) => (path.to_owned(), PathBuf::new()),
            Self::Folder => {
                let path = path.canonicalize()?;
                (path.clone(), enclosing_clone(&path).unwrap_or(&path).into())
            }
        };
        let mut found = Vec::new();
        for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(&top)) {
            let file = folder.join(name);
            let files = match self {
                Self::Commit(tree) => match tree.find(&file.to_string_lossy(), &mut Vec::new()).await? {
                    Target::Found { entry, .. } if entry.kind == Kind::File => self.list(&file).await?,
                    _ => continue,
                },
                Self::Folder if file.is_file() && !file.is_symlink() => self.list(&file).await?,
                Self::Folder => continue,
            };
            let way_down = path.strip_prefix(folder)?;
            found.extend(files.into_iter().map(|file| (way_down.to_owned(), file)));
        }
        Ok(found)
    }

    /// The text of small files that say how to read the others.
    pub async fn read_settings<'f>(
        &mut self,
        files: Vec<&'f File>,
    ) -> anyhow::Result<Vec<(&'f File, String)>> {
        let mut size = 0;
        for file in &files {
            size += file.size;
            ensure!(size <= MAX_SETTINGS as u64, too_large(&file.place().file, MAX_SETTINGS));
        }
        let mut texts = Vec::new();
        let text =
            |blob: &Blob<'_>| decode(blob.bytes.as_deref().unwrap_or_default(), &blob.file.place().file);
        self.read(&files, |blobs| texts.extend(blobs.iter().map(text))).await?;
        Ok(files.into_iter().zip(texts.into_iter().collect::<Result<Vec<_>, _>>()?).collect())
    }

    /// Hands the files to `each` in batches, with their bytes. A symlink that leads to no file of ours has none.
    pub async fn read(
        &mut self,
        mut files: &[&File],
        mut each: impl FnMut(&[Blob<'_>]),
    ) -> anyhow::Result<()> {
        while !files.is_empty() {
            let mut size = 0;
            let fills_batch = |file: &&File| {
                size += file.size;
                size >= BATCH
            };
            let batch;
            (batch, files) =
                files.split_at(files.iter().position(fills_batch).map_or(files.len(), |at| at + 1));
            let ids: Vec<_> = batch.iter().filter_map(|file| file.version()).collect();
            let mut blobs = match self {
                Self::Commit(tree) => {
                    tree.reader.contents(tree.commit, &ids, MAX_MANIFESTS).await?.into_iter()
                }
                Self::Folder => Vec::new().into_iter(),
            };
            block_in_place(|| {
                let mut read = Vec::with_capacity(batch.len());
                for file in batch {
                    let bytes = match &file.location {
                        Some(Location::Git(_)) => blobs.next(),
                        Some(Location::Disk(path)) => {
                            Some(std::fs::read(path).with_context(|| file.name.clone())?)
                        }
                        None => None,
                    };
                    read.push(Blob { file, bytes });
                }
                each(&read);
                anyhow::Ok(())
            })?;
        }
        Ok(())
    }
}

async fn list_commit(tree: &mut CommitTree<'_>, folder: &str) -> anyhow::Result<Vec<File>> {
    let (folder, entries) = match tree.find(folder, &mut Vec::new()).await? {
        Target::Found { entry, .. } if entry.kind == Kind::Folder => (folder, tree.list(entry.id).await?),
        Target::Found { entry, .. } if entry.kind == Kind::File => {
            let (parent, name) = folder.rsplit_once('/').unwrap_or(("", folder));
            (parent, vec![(name.to_owned(), entry)])
        }
        Target::Outside => bail!("the path {folder} is a symlink that leads out of the repository"),
        Target::Found { .. } => {
            bail!("the path {folder} is a submodule; give its repository a source of its own")
        }
        Target::Missing => bail!(NoSuchPath { path: folder.into(), commit: tree.commit.id.clone() }),
    };
    let mut files = Vec::with_capacity(entries.len());
    for (path, mut entry) in entries {
        let (name, is_submodule) = (join(folder, &path), entry.kind == Kind::Submodule);
        if entry.kind == Kind::Symlink
            && let Target::Found { entry: target, .. } = tree.find(&name, &mut Vec::new()).await?
        {
            entry = target;
        }
        let location = (entry.kind == Kind::File).then_some(Location::Git(entry.id));
        files.push(File { path, name, size: 0, is_submodule, location });
    }
    let sizes = tree.sizes(files.iter().filter_map(File::version)).await?;
    for file in &mut files {
        file.size = file.version().and_then(|id| sizes.get(&id).copied()).unwrap_or(0);
    }
    Ok(files)
}
