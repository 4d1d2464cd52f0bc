//! Private copies of the files that a render needs: of the checkout, which is where changes are tried, and of any
//! other repository or chart.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tokio::process::Command;
use walkdir::WalkDir;

use super::Checkout;
use super::checkout::{git, shown};
use super::neighbours::Neighbours;
use super::recipe::{Files, Recipe};
use super::render::{OWN_FOLDER, Source};
use crate::MIB;
use crate::config::{Auth, Chart, Remote};
use crate::declared::Snapshot;
use crate::fetch::{Cache, Scratch, program};
use crate::file::read_bytes;
use crate::json::Json;
use crate::render::{Cluster, pull_chart};
use crate::text::{decode, encode_like, some_of, without_credentials};
use crate::yaml;

const MAX_FILE: usize = 16 * MIB;
const PULL_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Workbench<'w> {
    checkout: Option<&'w Checkout>,
    pub(super) cache: Cache,
    pub(super) cluster: Cluster,
    scratch: Scratch,
    /// Where the checkout is copied to.
    pub(super) copy: PathBuf,
    fetched: HashMap<(String, String), PathBuf>,
    folders: usize,
    /// Of each file of the copy that has been edited. `None` for a new one.
    originals: BTreeMap<PathBuf, Option<Vec<u8>>>,
    pub neighbours: Neighbours,
    /// The values of the Secrets that have been rendered, which a diff must not show under any name.
    pub(super) secret_values: Vec<String>,
    /// What the user should know about the changes.
    pub remarks: Vec<String>,
}

pub struct FileChange {
    /// From the root of the checkout.
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

/// What a file held before an edit.
pub(super) struct Undo(PathBuf, Option<Vec<u8>>);

impl<'w> Workbench<'w> {
    pub async fn new(checkout: Option<&'w Checkout>, snapshot: &Snapshot) -> anyhow::Result<Self> {
        let cache = Cache::new(None);
        let mut bench = Self {
            checkout,
            cluster: snapshot.catalog.clone().map_or(Cluster::Absent, Cluster::Known),
            scratch: cache.scratch()?,
            cache,
            copy: PathBuf::new(),
            fetched: HashMap::new(),
            folders: 0,
            originals: BTreeMap::new(),
            neighbours: Neighbours::default(),
            secret_values: Vec::new(),
            remarks: Vec::new(),
        };
        bench.copy = bench.new_root()?;
        if let Some(checkout) = checkout {
            checkout.copy_to(&bench.copy).await?;
        }
        Ok(bench)
    }

    pub(super) fn checkout(&self) -> anyhow::Result<&'w Checkout> {
        self.checkout.context("there is no checkout")
    }

    pub(super) fn has_files_of(&self, recipe: &Recipe) -> bool {
        self.checkout.is_some_and(|checkout| recipe.repositories().any(|url| checkout.is_of(url)))
    }

    /// An empty folder that passes for a clone, so that a render reads nothing outside it.
    fn new_root(&mut self) -> std::io::Result<PathBuf> {
        self.folders += 1;
        let root = self.scratch.path().join(self.folders.to_string());
        fs::create_dir_all(root.join(".git")).map(|()| root)
    }

    pub(super) async fn root_of(&mut self, remote: &Remote) -> anyhow::Result<PathBuf> {
        if self.checkout.is_some_and(|checkout| checkout.is_of(&remote.url)) {
            return Ok(self.copy.clone());
        }
        let key = (remote.url.clone(), remote.revision.clone());
        if let Some(root) = self.fetched.get(&key) {
            return Ok(root.clone());
        }
        let root = self.new_root()?;
        let fetch = ["fetch", "--depth=1", "--", &remote.url, &remote.revision];
        for arguments in [&["init"][..], &fetch, &["checkout", "FETCH_HEAD"]] {
            // What git says may hold a URL with a token.
            let failed = |_| {
                anyhow!("your git cannot fetch {} of {}", remote.revision, without_credentials(&remote.url))
            };
            git(&root, arguments).await.map_err(failed)?;
        }
        self.fetched.insert(key, root.clone());
        Ok(root)
    }

    /// The root that the files are under, and the folder to render.
    pub(super) async fn place(&mut self, files: &Files) -> anyhow::Result<(PathBuf, PathBuf)> {
        match files {
            Files::Git(remote, path) => {
                let root = self.root_of(remote).await?;
                let folder = root.join(path).canonicalize();
                let folder =
                    folder.ok().with_context(|| format!("there is no {} in {}", shown(path), remote.url))?;
                ensure!(folder.starts_with(&root), "{} is a link that leaves the checkout", shown(path));
                Ok((root, folder))
            }
            Files::Chart(chart, is_plain_http) => {
                let root = self.new_root()?;
                self.pull(chart, *is_plain_http, &root).await?;
                Ok((root.clone(), root.join(&chart.name)))
            }
            Files::Stored(files) => {
                let root = self.new_root()?;
                for (path, bytes) in files {
                    let file = root.join("chart").join(path);
                    fs::create_dir_all(file.parent().unwrap_or(&root))
                        .and_then(|()| fs::write(&file, bytes))?;
                }
                Ok((root.clone(), root.join("chart")))
            }
        }
    }

    /// With the user's own helm and its logins, unless a listed source has credentials for it.
    async fn pull(&self, chart: &Chart, is_plain_http: bool, into: &Path) -> anyhow::Result<()> {
        if chart.auth != Auth::default() {
            return pull_chart(chart, into, &self.cache).await;
        }
        let Chart { repo_url, name, version, .. } = chart;
        let mut helm = Command::new("helm");
        helm.args(["pull", "--untar", "--untardir"])
            .arg(into)
            .arg(format!("--version={version}"))
            .current_dir(into);
        match repo_url.starts_with("oci://") {
            true => {
                helm.args(is_plain_http.then_some("--plain-http")).arg("--").arg(format!("{repo_url}/{name}"))
            }
            false => helm.arg(format!("--repo={repo_url}")).args(["--", name]),
        };
        let pulled = program::run(&mut helm, b"", PULL_TIMEOUT, MIB).await;
        pulled.map(drop).map_err(|why| anyhow!("cannot pull {name} {version} from {repo_url}: helm {why}"))
    }

    /// As messages name a file of the copy.
    pub(super) fn name(&self, path: &Path) -> Arc<str> {
        shown(path.strip_prefix(&self.copy).unwrap_or(path)).into()
    }

    pub(super) fn documents(&self, path: &Path) -> anyhow::Result<Vec<Json<'static>>> {
        let name = self.name(path);
        Ok(yaml::trees(&decode(&read_bytes(path, &name, MAX_FILE)?, &name)?, &name)?)
    }

    /// The files of the copy that may be YAML, by name. Links are left out.
    pub(super) fn yaml_files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let entries = WalkDir::new(&self.copy).sort_by_file_name().into_iter();
        let entries =
            entries.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with(OWN_FOLDER));
        let is_yaml = |path: &PathBuf| {
            path.extension()
                .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known))
                || path.ends_with("Kustomization")
        };
        entries
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            .map(walkdir::DirEntry::into_path)
            .filter(is_yaml)
    }

    /// Makes `tree` the document at `position` of a file in the copy, which may be new.
    pub(super) fn edit(&mut self, path: &Path, position: usize, tree: &Json<'_>) -> anyhow::Result<Undo> {
        let (name, real) = (self.name(path), path.canonicalize().unwrap_or(path.into()));
        ensure!(
            real.starts_with(&self.copy) && !real.is_symlink(),
            "{name} is not in the checkout, or is a link that leaves it"
        );
        let before = real.exists().then(|| read_bytes(&real, &name, MAX_FILE)).transpose()?;
        let bytes = before.as_deref().unwrap_or_default();
        let text = decode(bytes, &name)?.replace("\r\n", "\n");
        // Its MAC covers the plain values too.
        ensure!(!yaml::trees(&text, &name)?.iter().any(is_encrypted), "{name} is encrypted with SOPS");
        fs::write(&real, encode_like(bytes, &yaml::rewrite(&text, &name, position, tree)?))?;
        self.originals.entry(real.clone()).or_insert(before.clone());
        Ok(Undo(real, before))
    }

    pub(super) fn undo(&mut self, Undo(path, before): Undo) -> std::io::Result<()> {
        before.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes))
    }

    /// Warns of the other owners that the changes to the files of `source` reach.
    pub(super) fn note_sharers(&mut self, source: &Source) {
        for FileChange { path, .. } in self.changes() {
            let others = self.neighbours.sharing(&self.copy, source, &self.copy.join(&path));
            let remark = format!("the change to {} also reaches {}", shown(&path), some_of(&others));
            self.remarks
                .extend(Some(remark).filter(|remark| !others.is_empty() && !self.remarks.contains(remark)));
        }
    }

    pub fn changes(&self) -> Vec<FileChange> {
        let change = |(path, before): (&PathBuf, &Option<Vec<u8>>)| {
            let after = fs::read(path).ok().filter(|after| before.as_ref() != Some(after))?;
            Some(FileChange {
                path: path.strip_prefix(&self.copy).ok()?.into(),
                before: before.clone(),
                after,
            })
        };
        self.originals.iter().filter_map(change).collect()
    }
}

pub(super) fn is_encrypted(document: &Json<'_>) -> bool {
    document.at(&["sops", "mac"]).is_some()
}
