//! A folder of plain manifests. Only files that changed are parsed again.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;

use anyhow::{bail, ensure};

use super::manifest::Manifests;
use crate::MIB;
use crate::STACK_SIZE;
use crate::config::Origin;
use crate::declared::{Contents, SkipReason};
use crate::fetch::{Blob, File, MAX_MANIFESTS, Tree};
use crate::file::too_large;
use crate::hash::hash;
use crate::text::decode;
use crate::text::{Place, Problem};
use crate::yaml;

const MAX_FILE_SIZE: usize = 64 * MIB;
const BYTES_PER_THREAD: usize = MIB / 4;
/// Argo CD passes over a file that has this anywhere.
const SKIP_MARKER: &str = "+argocd:skip-file-rendering";

/// What each file held at its last version.
#[derive(Default)]
pub struct PlainFiles(HashMap<String, (u64, Result<Manifests, Problem>)>);

impl PlainFiles {
    pub async fn load(
        &mut self,
        tree: &mut Tree<'_>,
        files: &[&File],
        origin: &Origin,
    ) -> anyhow::Result<Contents> {
        let (wanted, oversized): (Vec<&File>, Vec<_>) =
            files.iter().partition(|file| file.size <= MAX_FILE_SIZE as u64);
        let size: u64 = wanted.iter().map(|file| file.size).sum();
        ensure!(size <= MAX_MANIFESTS as u64, too_large_together());

        let names: HashSet<_> = wanted.iter().map(|file| &file.name).collect();
        self.0.retain(|name, _| names.contains(name));
        let is_known = |known: &Self, file: &File, version: u64| {
            known.0.get(&file.name).is_some_and(|(at, _)| *at == version)
        };
        let is_unchanged =
            |file: &&File| file.version().is_some_and(|version| is_known(self, file, hash(version)));
        let unread: Vec<_> = wanted.iter().copied().filter(|file| !is_unchanged(file)).collect();
        // Aliases and symlinks make files larger than they are listed.
        let weight_of =
            |parsed: &Result<Manifests, _>| parsed.as_ref().map_or(0, |manifests| manifests.weight);
        let weight = AtomicUsize::new(0);
        tree.read(&unread, |blobs| {
            let parse_if_changed = |Blob { file, bytes }: &Blob<'_>| {
                let version = file.version().map_or_else(|| hash(bytes), hash);
                (weight.load(Ordering::Relaxed) <= MAX_MANIFESTS && !is_known(self, file, version)).then(
                    || {
                        let parsed = parse(file, bytes.as_deref(), origin);
                        weight.fetch_add(weight_of(&parsed), Ordering::Relaxed);
                        (file.name.clone(), (version, parsed))
                    },
                )
            };
            let parsed = on_several_cores(blobs, parse_if_changed);
            self.0.extend(parsed);
        })
        .await?;
        if self.0.values().map(|(_, parsed)| weight_of(parsed)).sum::<usize>() > MAX_MANIFESTS {
            self.0.clear();
            bail!(too_large_together());
        }

        let broken =
            oversized.iter().map(|file| too_large(&file.name.as_str().into(), MAX_FILE_SIZE)).collect();
        let mut contents = Contents { broken, ..Contents::default() };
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

/// What `work` gives for each blob, in any order. A small source is not worth a thread.
fn on_several_cores<T: Send>(blobs: &[Blob<'_>], work: impl Fn(&Blob<'_>) -> Option<T> + Sync) -> Vec<T> {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let size: usize = blobs.iter().flat_map(|blob| &blob.bytes).map(Vec::len).sum();
    let threads = (size / BYTES_PER_THREAD).min(*CORES).min(blobs.len());
    let next = AtomicUsize::new(0);
    let drain = || {
        let untaken = std::iter::from_fn(|| blobs.get(next.fetch_add(1, Ordering::Relaxed)));
        untaken.filter_map(&work).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        // If a thread cannot be had, the others do its share.
        let spawn = |_| thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, drain).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

fn too_large_together() -> String {
    format!("the manifests are larger than the limit of {} MiB in all", MAX_MANIFESTS / MIB)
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
    let text = decode(bytes, &name)?;
    // Some other tool's file need not even be YAML.
    if !text.contains("apiVersion") || !text.contains("kind") {
        return Ok(manifests);
    }
    if text.contains(SKIP_MARKER) {
        manifests.skip(Place::new(&name, 0), file.path.clone(), SkipReason::OptedOut);
        return Ok(manifests);
    }
    yaml::documents(&text, &name, |document| {
        document.into_objects().into_iter().for_each(|object| manifests.add(object, &name, origin));
    })?;
    manifests.objects.shrink_to_fit();
    Ok(manifests)
}
