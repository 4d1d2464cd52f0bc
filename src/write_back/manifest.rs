//! Edits the manifest that an object is rendered from, in place.

use std::path::PathBuf;

use super::declaration::Declaration;
use super::trial::{Input, Trial};
use super::workbench::Workbench;
use crate::adopt::carry;
use crate::json::Json;

pub struct Manifest {
    pub file: PathBuf,
    position: usize,
    /// Its place in the document, which may be a `List`.
    keys: Vec<String>,
}

impl Manifest {
    /// `None` for an object that a generator or a chart makes.
    pub fn of(bench: &Workbench<'_>, declaration: &Declaration) -> Option<Self> {
        let (source, object) = (&declaration.source, declaration.object());
        let files =
            [source.folder.join(&*object.file), source.root.join(&*object.file), source.folder.clone()];
        files.into_iter().find_map(|file| {
            let documents = bench.documents(&file).ok()?;
            let (position, keys) = best_match(&documents, &object.tree, object.name())?;
            Some(Self { file: file.canonicalize().ok()?, position, keys })
        })
    }

    /// Those of a file of patches, which name their object as a manifest does.
    pub fn in_patches(bench: &Workbench<'_>, declaration: &Declaration, file: PathBuf) -> Option<Self> {
        let object = declaration.object();
        let (position, keys) = best_match(&bench.documents(&file).ok()?, &object.tree, object.name())?;
        Some(Self { file, position, keys })
    }

    pub fn input(&self) -> Input {
        Input::File(self.file.clone(), self.position)
    }

    /// All the edits at once, as some only make sense together, or else each that it can give.
    pub async fn edit(&self, trial: &mut Trial<'_, '_>) -> anyhow::Result<()> {
        let (input, paths) = (self.input(), trial.lacking());
        for only in
            [None].into_iter().chain(paths.iter().map(|path| Some(&**path)).filter(|_| paths.len() > 1))
        {
            let mut document = trial.read(&input)?;
            let manifest = document.descend(&self.keys);
            *manifest = carry(trial.rendered(), &trial.wanted(only), manifest);
            trial.attempt_leaving(&input, document, if only.is_some() { usize::MAX } else { 0 }).await?;
        }
        Ok(())
    }
}

/// A kustomization may have added a prefix, a suffix or a namespace since.
fn best_match(documents: &[Json<'_>], object: &Json<'_>, name: &str) -> Option<(usize, Vec<String>)> {
    let manifests = documents.iter().enumerate().flat_map(|(position, document)| {
        let items = document.list_at(&["items"]).iter().enumerate();
        let items = items.map(move |(index, item)| (item, position, vec!["items".into(), index.to_string()]));
        items.chain([(document, position, Vec::new())])
    });
    let fits = manifests.filter_map(|(manifest, position, keys)| {
        let own = manifest.text_at(&["metadata", "name"]).filter(|own| name.contains(own))?;
        let [namespace, wanted] = [manifest, object].map(|tree| tree.text_at(&["metadata", "namespace"]));
        (manifest.text_at(&["kind"]) == object.text_at(&["kind"])).then_some((
            (own.len(), namespace == wanted),
            position,
            keys,
        ))
    });
    fits.max_by_key(|(fit, ..)| *fit).map(|(_, position, keys)| (position, keys))
}
