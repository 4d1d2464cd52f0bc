//! The files below a source's `path`, in a commit or in a local folder. A commit is read from
//! git's objects, with no checkout, so no symlink in it is ever followed on disk.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tokio::task::block_in_place;
use walkdir::WalkDir;

use super::git::Commit;
use super::program::MAX_REPOSITORY;
use crate::MIB;

const MAX_FILES: usize = 200_000;
/// For all the manifests of a source.
pub const MAX_MANIFESTS: usize = 256 * MIB;

pub enum Tree {
    Commit(Commit),
    Folder,
}

pub struct File {
    /// Below the source's `path`.
    pub path: String,
    /// As messages name it: from the repository's root, or below a local folder.
    pub name: String,
    pub size: u64,
    /// Changes when the content does. Absent where that cannot be told without reading.
    pub version: Option<String>,
    pub is_submodule: bool,
    /// A git object or a file on disk. Absent for a symlink that leads out of a local folder.
    location: Option<PathBuf>,
}

impl Tree {
    pub async fn list(&self, path: &Path) -> anyhow::Result<Vec<File>> {
        let files = match self {
            Self::Commit(commit) => list_commit(commit, &path.to_string_lossy()).await?,
            Self::Folder => {
                block_in_place(|| list_folder(path)).with_context(|| path.display().to_string())?
            }
        };
        ensure!(files.len() <= MAX_FILES, "there are more files than the limit of {MAX_FILES}");
        Ok(files)
    }

    /// Hands each file's bytes to `each`, or `None` for a symlink that leads to no file of ours.
    pub async fn read(
        &self,
        files: &[&File],
        mut each: impl FnMut(&File, Option<&[u8]>),
    ) -> anyhow::Result<()> {
        let Self::Commit(commit) = self else {
            return block_in_place(|| {
                for file in files {
                    let bytes = file
                        .location
                        .as_ref()
                        .map(std::fs::read)
                        .transpose()
                        .with_context(|| file.name.clone())?;
                    each(file, bytes.as_deref());
                }
                Ok(())
            });
        };
        let names: String =
            files.iter().flat_map(|file| &file.location).map(|it| format!("{}\n", it.display())).collect();
        let output = commit
            .run_printing(
                commit.git().args(["cat-file", "--batch", "--buffer", "--follow-symlinks"]),
                names.as_bytes(),
                MAX_MANIFESTS,
            )
            .await?;
        block_in_place(|| {
            let mut rest = output.as_slice();
            for file in files {
                each(
                    file,
                    next_object(&mut rest, file)
                        .with_context(|| format!("git could not read {}", file.name))?,
                );
            }
            Ok(())
        })
    }
}

/// Takes one answer of `git cat-file --batch` from `rest`: a blob's bytes, or `None` for anything else.
fn next_object<'o>(rest: &mut &'o [u8], file: &File) -> Option<Option<&'o [u8]>> {
    let (header, tail) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
    // As for a symlink into a submodule.
    if file.version.is_none() && header.ends_with(b" missing\n") {
        *rest = tail;
        return Some(None);
    }
    let mut words = std::str::from_utf8(header).ok()?.trim_end().rsplit(' ');
    let (body, tail) = tail.split_at_checked(words.next()?.parse().ok()?)?;
    *rest = tail.get(1..)?;
    Some((words.next() == Some("blob")).then_some(body))
}

async fn list_commit(commit: &Commit, folder: &str) -> anyhow::Result<Vec<File>> {
    let query = format!("{}:{folder}\n", commit.id);
    let found = commit
        .run(commit.git().args(["cat-file", "--batch-check", "--follow-symlinks"]), query.as_bytes())
        .await?;
    let found = String::from_utf8_lossy(&found);
    let file = |path: &str, name: String, id: &str, size: &str, mode: &str| {
        let is_link = mode == "120000";
        // git takes one name a line.
        let by_name = || format!("{}:{}", commit.id, name.replace(char::is_control, "?"));
        File {
            path: path.into(),
            size: size.parse().unwrap_or(0),
            version: (!is_link).then(|| id.into()),
            is_submodule: mode == "160000",
            location: Some(if is_link { by_name().into() } else { id.into() }),
            name,
        }
    };
    let tree = match found.split_whitespace().collect::<Vec<_>>()[..] {
        [id, "tree", _] => id,
        [id, "blob", size] => {
            return Ok(vec![file(
                folder.rsplit('/').next().unwrap_or(folder),
                folder.into(),
                id,
                size,
                "100644",
            )]);
        }
        ["symlink", ..] => bail!("the path {folder} is a symlink that leads out of the repository"),
        _ => bail!("the path {folder} does not exist in commit {:.7}", commit.id),
    };
    let listing = commit
        .run(commit.git().args(["ls-tree", "-r", "-l", "-z", tree]), b"")
        .await
        .context("cannot list the files")?;
    let listing = String::from_utf8_lossy(&listing);
    let files = listing.split('\0').filter_map(|line| {
        let (details, path) = line.split_once('\t')?;
        let [mode, _, id, size] = details.split_ascii_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let name = if folder.is_empty() { path.into() } else { format!("{folder}/{path}") };
        Some(file(path, name, id, size, mode))
    });
    Ok(files.take(MAX_FILES + 1).collect())
}

fn list_folder(path: &Path) -> anyhow::Result<Vec<File>> {
    let root = path.canonicalize()?;
    let base = if root.is_file() { root.parent().unwrap_or(&root) } else { &root };
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(&root).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry?;
        if files.len() > MAX_FILES {
            break;
        }
        if entry.file_type().is_dir() {
            continue;
        }
        let target = if entry.path_is_symlink() {
            entry.path().canonicalize().ok()
        } else {
            Some(entry.path().into())
        };
        let metadata = target
            .as_ref()
            .filter(|target| target.starts_with(&root))
            .and_then(|target| target.metadata().ok());
        let metadata = metadata.filter(std::fs::Metadata::is_file);
        let name = entry.path().strip_prefix(base)?.to_string_lossy().into_owned();
        let size = metadata.as_ref().map_or(0, std::fs::Metadata::len);
        files.push(File {
            path: name.clone(),
            name,
            size,
            version: None,
            is_submodule: false,
            location: metadata.and(target),
        });
    }
    Ok(files)
}

/// Writes all of `commit` to `folder`, but for the symlinks that lead to nothing in it, which it returns.
pub async fn check_out(commit: &Commit, folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let files = Tree::Commit(commit.clone()).list(Path::new("")).await?;
    let size: u64 = files.iter().map(|file| file.size).sum();
    ensure!(
        size <= MAX_REPOSITORY,
        "the commit is larger than the limit of {} MiB",
        MAX_REPOSITORY / MIB as u64
    );
    std::fs::create_dir(folder)?;
    let mut git = commit.git();
    git.env("GIT_WORK_TREE", folder).env("GIT_INDEX_FILE", folder.with_extension("index"));
    commit.run(git.args(["read-tree", "--reset", "-u", &commit.id]), b"").await?;
    block_in_place(|| {
        let mut removed = Vec::new();
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            if entry.path_is_symlink()
                && !entry.path().canonicalize().is_ok_and(|target| target.starts_with(folder))
            {
                std::fs::remove_file(entry.path())?;
                removed.push(entry.into_path());
            }
        }
        Ok(removed)
    })
}
