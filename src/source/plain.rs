//! A folder of plain manifests. Only files that changed are parsed again.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{bail, ensure};

use super::files::{File, MAX_MANIFESTS, Tree};
use super::manifest::Manifests;
use super::render::Renderer;
use crate::MIB;
use crate::config::Origin;
use crate::declared::{Contents, SkipReason};
use crate::file::{decode, too_large};
use crate::hash::digest;
use crate::problem::{Place, Problem};
use crate::yaml;

const MAX_FILE_SIZE: usize = 64 * MIB;

/// What each file held at its last version.
#[derive(Default)]
pub struct PlainFiles(HashMap<String, (String, Result<Manifests, Problem>)>);

impl PlainFiles {
    pub async fn load(&mut self, tree: &Tree, files: &[File], origin: &Origin) -> anyhow::Result<Contents> {
        let mut passed_over = Manifests::default();
        let wanted = select(files, origin, &mut passed_over);
        let (wanted, oversized): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|file| file.size <= MAX_FILE_SIZE as u64);
        let size: u64 = wanted.iter().map(|file| file.size).sum();
        ensure!(size <= MAX_MANIFESTS as u64, too_large_together());

        let names: HashSet<_> = wanted.iter().map(|file| &file.name).collect();
        self.0.retain(|name, _| names.contains(name));
        let is_known = |known: &Self, file: &File, version: &String| {
            known.0.get(&file.name).is_some_and(|(at, _)| at == version)
        };
        let is_unchanged =
            |file: &&File| file.version.as_ref().is_some_and(|version| is_known(self, file, version));
        let unread: Vec<_> = wanted.iter().copied().filter(|file| !is_unchanged(file)).collect();
        // Aliases and symlinks make files larger than they are listed.
        let weight_of = |parsed: &Result<Manifests, _>| parsed.as_ref().map_or(0, |it| it.weight);
        let mut weight = 0;
        tree.read(&unread, |file, bytes| {
            let version = file.version.clone().unwrap_or_else(|| digest(bytes));
            if weight <= MAX_MANIFESTS && !is_known(self, file, &version) {
                let parsed = parse(file, bytes, origin);
                weight += weight_of(&parsed);
                self.0.insert(file.name.clone(), (version, parsed));
            }
        })
        .await?;
        if self.0.values().map(|(_, parsed)| weight_of(parsed)).sum::<usize>() > MAX_MANIFESTS {
            self.0.clear();
            bail!(too_large_together());
        }

        let broken =
            oversized.iter().map(|file| too_large(&file.name.as_str().into(), MAX_FILE_SIZE)).collect();
        let mut contents = Contents { skipped: passed_over.skipped, broken, ..Contents::default() };
        for (_, parsed) in wanted.iter().filter_map(|file| self.0.get(&file.name)) {
            match parsed {
                Ok(manifests) => {
                    contents.objects.extend(manifests.objects.iter().cloned());
                    contents.skipped.extend(manifests.skipped.iter().cloned());
                }
                Err(problem) => contents.broken.push(problem.clone()),
            }
        }
        Ok(contents)
    }
}

fn too_large_together() -> String {
    format!("the manifests are larger than the limit of {} MiB in all", MAX_MANIFESTS / MIB)
}

fn select<'f>(files: &'f [File], origin: &Origin, passed_over: &mut Manifests) -> Vec<&'f File> {
    let is_hidden = |path: &str| path.split('/').any(|part| part.starts_with('.'));
    let is_excluded = |path: &str| is_hidden(path) || origin.exclude.matches(path) == Some(true);
    // Templates and patches are not manifests, though they may read as such.
    let mut packages = BTreeSet::new();
    for file in files.iter().filter(|file| !is_excluded(&file.path)) {
        if let Some((folder, _)) =
            file.path.rsplit_once('/').filter(|(_, name)| Renderer::for_file(name).is_some())
        {
            packages.insert(folder);
            passed_over.skip(
                Place::new(&file.name.as_str().into(), 0),
                format!("{folder}/"),
                SkipReason::NestedPackage,
            );
        }
    }
    let is_wanted = |file: &&File| {
        let extension = file.path.rsplit_once('.').map_or("", |(_, extension)| extension);
        ["yaml", "yml", "json"].iter().any(|known| known.eq_ignore_ascii_case(extension))
            && !file.is_submodule
            && !is_excluded(&file.path)
            && origin.include.matches(&file.path) != Some(false)
            && !file.path.match_indices('/').any(|(end, _)| packages.contains(&file.path[..end]))
    };
    files.iter().filter(is_wanted).collect()
}

fn parse(file: &File, bytes: Option<&[u8]>, origin: &Origin) -> Result<Manifests, Problem> {
    let name: Arc<str> = file.name.as_str().into();
    let mut manifests = Manifests::default();
    let Some(bytes) = bytes else {
        manifests.skip(Place::new(&name, 0), file.path.clone(), SkipReason::Symlink);
        return Ok(manifests);
    };
    if bytes.len() > MAX_FILE_SIZE {
        return Err(too_large(&name, MAX_FILE_SIZE));
    }
    let text = decode(bytes, &name);
    // Some other tool's file need not even be YAML.
    let mentions_type = |text: &str| text.contains("apiVersion") && text.contains("kind");
    if !text.as_deref().map_or_else(|_| mentions_type(&String::from_utf8_lossy(bytes)), mentions_type) {
        return Ok(manifests);
    }
    yaml::documents(&text?, &name, |document| {
        document.into_objects().into_iter().for_each(|object| manifests.add(object, &name, origin));
    })?;
    Ok(manifests)
}
