//! The other owners that deploy from the checkout, which a change to a shared file would reach too.

use std::path::{Path, PathBuf};

use super::Checkout;
use super::render::Source;
use crate::applier::{ManagingApplier, Session};
use crate::declared::{Location, Owners};
use crate::json::Json;

/// Of those with the same sources. Each takes a read.
const MAX_ALIKE: usize = 20;

#[derive(Default)]
pub struct Neighbours {
    /// Each folder that an owner deploys, from the root of the checkout, with the owner's title.
    folders: Vec<(PathBuf, String)>,
    /// The value files, as they are written, of the owners that have the same sources as the object's.
    value_files: Vec<(PathBuf, String)>,
}

impl Neighbours {
    /// `own` is the object's applier, if it has one.
    pub async fn read(
        session: Session<'_>,
        owners: &Owners,
        checkout: &Checkout,
        own: Option<&ManagingApplier>,
    ) -> Self {
        let places = |locations: &[Location]| {
            Vec::from_iter(locations.iter().map(|at| (at.repository.clone(), at.path.clone())))
        };
        let (mut neighbours, mut alike) = (Self::default(), 0);
        for applied in Vec::from_iter(owners.applied(&session.config.appliers)) {
            let from = applied.provenance().applied.unwrap_or_default();
            let Some(title) = from.owner else { continue };
            for (url, path) in places(&from.locations).into_iter().filter_map(|(url, path)| url.zip(path)) {
                let folder = checkout
                    .root
                    .join(path.trim_start_matches('/'))
                    .canonicalize()
                    .ok()
                    .filter(|_| checkout.is_of(&url));
                let inside = folder.and_then(|folder| Some(folder.strip_prefix(&checkout.root).ok()?.into()));
                neighbours.folders.extend(inside.map(|inside| (inside, title.clone())));
            }
            if alike < MAX_ALIKE
                && own.is_some_and(|own| {
                    own.title != title && places(&own.locations) == places(&from.locations)
                })
                && let Some(other) = ManagingApplier::of_owner(session, &applied).await
            {
                alike += 1;
                let files = value_files_in(other.object.tree.get("spec").unwrap_or(&Json::Null));
                neighbours.value_files.extend(files.into_iter().map(|file| (file, title.clone())));
            }
        }
        neighbours
    }

    /// The folders in `copy` that others than the owner of `source` deploy, each with who does.
    pub fn folders(&self, copy: &Path, source: &Source) -> Vec<(PathBuf, &str)> {
        let others = self.folders.iter().filter(|(_, title)| *title != source.recipe.title);
        others.map(|(folder, title)| (copy.join(folder), &**title)).collect()
    }

    /// Those that read `file` as `source` does.
    pub fn sharing(&self, copy: &Path, source: &Source, file: &Path) -> Vec<&str> {
        let is_read_by_all = match source.is_chart() {
            true => file == source.folder.join("values.yaml"),
            false => file.starts_with(&source.folder),
        };
        let by_folder = self
            .folders(copy, source)
            .into_iter()
            .filter(|(folder, _)| is_read_by_all && *folder == source.folder);
        let by_name = self
            .value_files
            .iter()
            .filter(|(written, _)| !is_read_by_all && source.value_file(written).as_deref() == Some(file));
        by_folder.map(|(_, title)| title).chain(by_name.map(|(_, title)| &**title)).collect()
    }
}

fn value_files_in(spec: &Json<'_>) -> Vec<PathBuf> {
    let of_argo_cd = spec.list_at(&["valueFiles"]).iter().filter_map(Json::text).map(PathBuf::from);
    let of_flux =
        spec.list_at(&["valuesFiles"]).iter().filter_map(Json::text).map(|file| Path::new("/").join(file));
    of_argo_cd.chain(of_flux).chain(spec.children().flat_map(value_files_in)).collect()
}
