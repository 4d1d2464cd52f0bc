//! Sorts out the files of a folder that is neither a chart nor a kustomization.

use std::collections::BTreeMap;

use super::manifest::Manifests;
use super::sourceignore::SourceIgnore;
use super::workspace::Renderer;
use crate::config::Origin;
use crate::declared::SkipReason;
use crate::fetch::File;

#[derive(Default)]
pub struct Selection<'f> {
    pub manifests: Vec<&'f File>,
    /// The outermost kustomizations below the folder, which Flux builds as part of it.
    pub kustomizations: Vec<&'f File>,
    pub passed_over: Manifests,
}

impl<'f> Selection<'f> {
    pub fn new(files: &'f [File], origin: &Origin, ignored: &SourceIgnore) -> Self {
        let is_excluded = |path: &str| {
            path.split('/').any(|part| part.starts_with('.'))
                || origin.exclude.matches(path) == Some(true)
                || origin.recurse == Some(false) && path.contains('/')
        };
        let files: Vec<_> =
            files.iter().filter(|file| !file.is_submodule && !is_excluded(&file.path)).collect();
        // Templates and patches are not manifests, though they may read as such.
        let mut packages = BTreeMap::new();
        for file in &files {
            if let Some((folder, name)) = file.path.rsplit_once('/')
                && let Some(renderer) = Renderer::for_file(name)
                && packages.get(folder).is_none_or(|(other, _)| *other < renderer)
            {
                packages.insert(folder, (renderer, *file));
            }
        }

        let mut selection = Self::default();
        let is_in_package =
            |path: &str| path.match_indices('/').any(|(end, _)| packages.contains_key(&path[..end]));
        let is_included = |file: &File| origin.include.matches(&file.path) != Some(false);
        for (folder, (renderer, file)) in packages.iter().filter(|(folder, _)| !is_in_package(folder)) {
            let reason = if ignored.covers(&file.path) {
                SkipReason::SourceIgnored
            } else if *renderer == Renderer::Helm || origin.is_argo_cds() || !is_included(file) {
                SkipReason::NestedPackage
            } else {
                selection.kustomizations.push(file);
                continue;
            };
            selection.passed_over.skip(file.place(), format!("{folder}/"), reason);
        }
        for file in files.into_iter().filter(|file| is_included(file) && !is_in_package(&file.path)) {
            let extension = file.path.rsplit_once('.').map_or("", |(_, extension)| extension);
            let mut skip = |reason| selection.passed_over.skip(file.place(), file.path.clone(), reason);
            match extension.to_ascii_lowercase().as_str() {
                "yaml" | "yml" | "json" | "jsonnet" if ignored.covers(&file.path) => {
                    skip(SkipReason::SourceIgnored)
                }
                "yaml" | "yml" | "json" => selection.manifests.push(file),
                "jsonnet" => skip(SkipReason::Jsonnet),
                _ => {}
            }
        }
        selection
    }
}
