//! Writes out the parts of a commit that a render asks for. A program can read nothing else, so
//! what was asked for is all that its output depends on.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::ensure;

use super::commit_tree::{CommitTree, Target, join};
use super::limits::{MAX_FILES, MAX_REPOSITORY, too_many_files};
use super::tree_object::{Entry, Kind};
use crate::MIB;
use crate::hash::hex;

pub struct Checkout {
    root: PathBuf,
    /// Files, and folders with all that is in them.
    written: HashSet<String>,
    bytes: u64,
    /// Symlinks that were left out because they lead to nothing in the commit.
    pub dangling: BTreeSet<String>,
}

impl Checkout {
    pub fn new(root: PathBuf) -> std::io::Result<Self> {
        std::fs::create_dir(&root)?;
        Ok(Self { root, written: HashSet::new(), bytes: 0, dangling: BTreeSet::new() })
    }

    /// Writes those of `paths` that exist, and whatever the symlinks in them lead to.
    pub async fn add(&mut self, tree: &mut CommitTree<'_>, paths: Vec<String>) -> anyhow::Result<()> {
        let mut pending: Vec<_> = paths.into_iter().map(|path| (path, false)).collect();
        let (mut files, mut folders) = (BTreeMap::new(), BTreeSet::from([String::new()]));
        while let Some((wanted, is_symlink)) = pending.pop() {
            let mut passed = Vec::new();
            let Target::Found { path, entry } = tree.find(&wanted, &mut passed).await? else {
                self.dangling.extend(is_symlink.then_some(wanted));
                continue;
            };
            for (step, entry) in passed {
                match entry.kind {
                    Kind::Folder => drop(folders.insert(step)),
                    _ => drop(files.insert(step, entry)),
                }
            }
            if entry.kind == Kind::Folder && self.written.insert(path.clone()) {
                for (below, entry) in tree.list(entry.id).await? {
                    match entry.kind {
                        Kind::Symlink => pending.push((join(&path, &below), true)),
                        _ => drop(files.insert(join(&path, &below), entry)),
                    }
                }
            }
            ensure!(self.written.len() + files.len() + pending.len() <= MAX_FILES, too_many_files());
        }
        for folder in &folders {
            std::fs::create_dir_all(self.root.join(folder))?;
            // They decide the line endings of the files below.
            let attributes = join(folder, ".gitattributes");
            if let Target::Found { path, entry } = tree.find(&attributes, &mut Vec::new()).await?
                && entry.kind == Kind::File
            {
                files.insert(path, entry);
            }
        }
        files.retain(|path, _| self.written.insert(path.clone()));
        if files.is_empty() { Ok(()) } else { self.write(tree, &files).await }
    }

    async fn write(
        &mut self,
        tree: &mut CommitTree<'_>,
        files: &BTreeMap<String, Entry>,
    ) -> anyhow::Result<()> {
        let blobs = || files.values().filter(|entry| entry.kind != Kind::Submodule).map(|entry| entry.id);
        let sizes = tree.sizes(blobs()).await?;
        self.bytes += blobs().filter_map(|id| sizes.get(&id)).sum::<u64>();
        ensure!(
            self.bytes <= MAX_REPOSITORY,
            "the commit is larger than the limit of {} MiB",
            MAX_REPOSITORY / MIB as u64
        );
        let index_line = |(path, entry): (&String, &Entry)| {
            let mode = match entry.kind {
                Kind::Symlink => "120000",
                Kind::Submodule => "160000",
                _ => "100644",
            };
            format!("{mode} {}\t{path}\0", hex(&entry.id))
        };
        let (index, entries) = (self.root.with_extension("index"), files.iter().map(index_line));
        let git = || {
            let mut git = tree.commit.git();
            git.current_dir(&self.root).env("GIT_WORK_TREE", &self.root).env("GIT_INDEX_FILE", &index);
            git
        };
        let entries: String = entries.collect();
        tree.commit.run(git().args(["update-index", "-z", "--index-info"]), entries.as_bytes()).await?;
        tree.commit.run(git().args(["checkout-index", "--all", "--force"]), b"").await?;
        Ok(std::fs::remove_file(&index)?)
    }
}
