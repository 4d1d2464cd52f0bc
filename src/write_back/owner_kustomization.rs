//! Argo CD and Flux put an owner's Kustomize settings into the folder's own kustomization before they build it. A
//! patch of the owner's thus meets an object before its prefix, its hash and the `images`, and a prefix replaces the folder's.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::render::Source;
use crate::declared::Contents;
use crate::render::KUSTOMIZATION_FILES;

/// A file of the copy with other content, for as long as this lives.
pub struct Replaced(PathBuf, Option<Vec<u8>>);

impl Replaced {
    pub fn new(file: PathBuf, content: &str) -> std::io::Result<Self> {
        let before = fs::read(&file).ok();
        fs::write(&file, content).map(|()| Self(file, before))
    }
}

impl Drop for Replaced {
    fn drop(&mut self) {
        let _ = self.1.as_ref().map_or_else(|| fs::remove_file(&self.0), |before| fs::write(&self.0, before));
    }
}

pub fn merged(own: Value, settings: &Value) -> Value {
    let mut merged = if own.is_object() { own } else { json!({}) };
    for (key, value) in settings.as_object().into_iter().flatten() {
        match (&mut merged[key], value) {
            (Value::Array(entries), Value::Array(more)) => {
                let is_replaced = |entry: &Value| {
                    entry["name"].is_string() && more.iter().any(|new| new["name"] == entry["name"])
                };
                entries.retain(|entry| !is_replaced(entry));
                entries.extend(more.iter().cloned());
            }
            (own, value) => json_patch::merge(own, value),
        }
    }
    merged
}

/// The kustomization that Flux makes for a folder without one. `contents` tells which files are manifests.
pub fn generated(folder: &Path, contents: &Contents) -> (PathBuf, Value) {
    let files =
        contents.objects.iter().map(|object| folder.join(&*object.file)).filter(|file| file.is_file());
    let mut resources = BTreeSet::from_iter(files);
    let mut entries = walkdir::WalkDir::new(folder).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let Some(below) = entry.ok().filter(|entry| entry.file_type().is_dir()) else { continue };
        if below.file_name().to_string_lossy().starts_with('.') {
            entries.skip_current_dir();
        } else if Source::kustomization_in(below.path()).is_some() {
            entries.skip_current_dir();
            resources.retain(|file| !file.starts_with(below.path()));
            resources.insert(below.into_path());
        }
    }
    let relative =
        resources.iter().filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_string_lossy()));
    (folder.join(KUSTOMIZATION_FILES[0]), json!({"resources": Vec::from_iter(relative)}))
}
