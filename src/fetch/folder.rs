//! Lists a local folder.

use std::path::Path;

use anyhow::ensure;
use walkdir::WalkDir;

use super::file::{File, Location};
use super::limits::{MAX_FILES, too_many_files};

/// A symlink is followed if it stays below `boundary`, or without one, in the folder.
pub fn list_folder(path: &Path, boundary: Option<&Path>) -> anyhow::Result<Vec<File>> {
    let root = path.canonicalize()?;
    let base = if root.is_file() { root.parent().unwrap_or(&root) } else { &root };
    let is_visible = |entry: &walkdir::DirEntry| {
        // Hidden files are listed, since some hold an applier's settings. Hidden folders are not.
        entry.depth() == 0
            || !entry.file_type().is_dir()
            || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(&root).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry?;
        if entry.file_type().is_dir() {
            continue;
        }
        ensure!(files.len() < MAX_FILES, too_many_files());
        let target = if entry.path_is_symlink() {
            entry.path().canonicalize().ok()
        } else {
            Some(entry.path().into())
        };
        let metadata = target
            .as_ref()
            .filter(|target| target.starts_with(boundary.unwrap_or(&root)))
            .and_then(|target| target.metadata().ok());
        let metadata = metadata.filter(std::fs::Metadata::is_file);
        let name = entry.path().strip_prefix(base)?.to_string_lossy().into_owned();
        let size = metadata.as_ref().map_or(0, std::fs::Metadata::len);
        files.push(File {
            path: name.clone(),
            name,
            size,
            is_submodule: false,
            location: metadata.and(target).map(Location::Disk),
        });
    }
    Ok(files)
}
