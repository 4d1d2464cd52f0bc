//! Which kustomizations of the checkout use which files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::workbench::Workbench;
use crate::json::Json;
use crate::render::KUSTOMIZATION_FILES;

/// For the folder of each, the files and folders that it takes objects from.
pub struct Kustomizations(BTreeMap<PathBuf, Vec<PathBuf>>);

impl Kustomizations {
    pub fn of(bench: &Workbench<'_>) -> Self {
        let files =
            bench.yaml_files().filter(|file| KUSTOMIZATION_FILES.iter().any(|name| file.ends_with(name)));
        let read = |file: PathBuf| {
            let (folder, kustomization) = (file.parent()?, bench.documents(&file).ok()?.into_iter().next()?);
            let entries = ["resources", "bases", "components"]
                .into_iter()
                .flat_map(|key| kustomization.list_at(&[key]));
            let used =
                entries.filter_map(Json::text).filter_map(|entry| folder.join(entry).canonicalize().ok());
            Some((folder.to_owned(), used.collect()))
        };
        Self(files.filter_map(read).collect())
    }

    /// All that `start` uses, at any depth, other than through `except`.
    fn reach<'k>(&'k self, start: &'k Path, except: Option<&Path>) -> BTreeSet<&'k Path> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(path) = pending.pop() {
            if Some(path) != except && reached.insert(path) {
                pending.extend(self.0.get(path).into_iter().flatten().map(PathBuf::as_path));
            }
        }
        reached
    }

    /// The outermost one below `folder` that uses `file`. Flux builds those of a folder that has none itself.
    pub fn below(&self, folder: &Path, file: &Path) -> Option<&Path> {
        let mut inside = self.0.keys().filter(|own| own.starts_with(folder));
        inside.find(|own| self.reach(own, None).contains(file)).map(PathBuf::as_path)
    }

    /// Whether another kustomization, or another of the `deployed` folders, gets `file` by a way that passes `overlay` by.
    pub fn is_shared(&self, file: &Path, overlay: &Path, deployed: &[&Path]) -> bool {
        let own = self.reach(overlay, None);
        let others = self.0.keys().map(PathBuf::as_path).filter(|folder| !own.contains(folder));
        others.chain(deployed.iter().copied()).any(|other| {
            self.reach(other, Some(overlay)).contains(file)
                || (file.parent() == Some(other) && !self.0.contains_key(other))
        })
    }
}
