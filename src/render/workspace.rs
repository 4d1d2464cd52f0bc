//! What kustomize and helm have in common: a folder to work in, and errors that are safe to show.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, anyhow};
use tokio::process::Command;
use walkdir::WalkDir;

use super::redact::redact;
use crate::MIB;
use crate::config::Origin;
use crate::fetch::{Cache, Checkout, CommitTree, Scratch, Tree, enclosing_clone, program};
use crate::file::read_text;
use crate::yaml::{self, Node};

pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MAX_RENDER: usize = 64 * MIB;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Renderer {
    Helm,
    Kustomize,
}

/// A render that would have to download something, and was not allowed to wait on the network.
#[derive(Debug, thiserror::Error)]
#[error("the render needs the network")]
pub struct NeedsNetwork;

pub struct Workspace<'o, 'r> {
    pub origin: &'o Origin,
    /// Nothing outside it may be read.
    pub root: PathBuf,
    /// The folder to render.
    pub folder: PathBuf,
    pub scratch: Scratch,
    /// `root` is a private copy.
    pub owns_root: bool,
    /// Absent for a local folder, which is rendered where it is.
    checkout: Option<(Checkout, &'o mut CommitTree<'r>)>,
    /// Of the files that the render was told to read, whether they exist or not.
    file_names: HashSet<OsString>,
    may_download: bool,
    deadline: Instant,
}

impl Renderer {
    /// The program that a file of this name calls for.
    pub fn for_file(name: &str) -> Option<Self> {
        (name == "Chart.yaml")
            .then_some(Self::Helm)
            .or(KUSTOMIZATION_FILES.contains(&name).then_some(Self::Kustomize))
    }
}

impl<'o, 'r> Workspace<'o, 'r> {
    pub async fn new(
        tree: &'o mut Tree<'r>,
        origin: &'o Origin,
        cache: &Cache,
        may_download: bool,
    ) -> anyhow::Result<Self> {
        let scratch = cache.scratch()?;
        let (root, folder, checkout) = match tree {
            Tree::Commit(tree) => {
                let root = scratch.path().join("checkout");
                let mut checkout = Checkout::new(root.clone())?;
                let mut folder = root.join(&origin.path);
                // Beside a pulled chart, only the value files are read.
                if origin.chart.is_none() {
                    checkout.add(tree, vec![origin.path.to_string_lossy().into()]).await?;
                    folder = folder.canonicalize()?;
                }
                (root, folder, Some((checkout, tree)))
            }
            // A folder inside a clone stays inside that clone.
            Tree::Folder => {
                let folder = origin.path.canonicalize()?;
                (enclosing_clone(&folder).unwrap_or(Path::new("/")).into(), folder, None)
            }
        };
        Ok(Self {
            origin,
            root,
            folder,
            scratch,
            owns_root: false,
            checkout,
            file_names: HashSet::new(),
            may_download,
            deadline: Instant::now() + origin.render_timeout,
        })
    }

    /// Call before anything that downloads.
    pub fn need_network(&self) -> Result<(), NeedsNetwork> {
        self.may_download.then_some(()).ok_or(NeedsNetwork)
    }

    /// Whether `path` is ours to write in. A user's own folder is not, nor is a cached chart.
    pub fn owns(&self, path: &Path) -> bool {
        path.starts_with(self.scratch.path()) || (self.owns_root && path.starts_with(&self.root))
    }

    /// Checks out these further files and folders, as far as the commit has them.
    pub async fn check_out(&mut self, paths: &[PathBuf]) -> anyhow::Result<()> {
        self.file_names.extend(paths.iter().filter_map(|path| path.file_name()).map(Into::into));
        let Some((checkout, tree)) = &mut self.checkout else { return Ok(()) };
        // Both readings of `..`, as in `resolve`.
        let readings = paths.iter().flat_map(|path| [path.clone(), normalize(path)]);
        let inside = readings.filter_map(|path| Some(path.strip_prefix(&self.root).ok()?.to_str()?.into()));
        checkout.add(tree, inside.collect()).await
    }

    /// For a render that reads what git does not hold: each new commit is a chance to read it again.
    pub async fn depend_on_every_commit(&mut self) -> anyhow::Result<()> {
        match &mut self.checkout {
            Some((_, tree)) => tree.depend_on_everything().await,
            None => Ok(()),
        }
    }

    /// The symlinks below the source's folder that lead to nothing in the commit.
    pub fn dangling_symlinks(&self) -> impl Iterator<Item = &String> {
        let all = self.checkout.iter().flat_map(|(checkout, _)| &checkout.dangling);
        all.filter(|link| self.root.join(link).starts_with(&self.folder))
    }

    /// `path` as messages name it.
    pub fn name(&self, path: &Path) -> Arc<str> {
        let base = if self.root.parent().is_some() { &self.root } else { &self.folder };
        let path = normalize(path);
        path.strip_prefix(base).unwrap_or(&path).to_string_lossy().into()
    }

    /// Where `reference` leads from `folder`, if that is inside the repository.
    pub fn resolve(&self, folder: &Path, reference: impl AsRef<Path>) -> Option<PathBuf> {
        // The programs treat `..` by its letters, and the system by where symlinks lead. Both must stay in.
        let (joined, normal) = (folder.join(&reference), normalize(&folder.join(&reference)));
        let real = normal.canonicalize().unwrap_or(normal);
        // A clone's own folder may hold its credentials.
        let is_inside = real.starts_with(&self.root) && !real.starts_with(self.root.join(".git"));
        (is_inside && joined.canonicalize().is_ok_and(|resolved| resolved == real) == real.exists())
            .then_some(real)
    }

    pub fn read_yaml(&self, path: &Path) -> anyhow::Result<Node> {
        let name = self.name(path);
        Ok(yaml::document(&read_text(path, &name, 4 * MIB)?, &name)?)
    }

    /// A command with a home of its own, so that it finds no plugin or repository of the user's.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let is_needed = |name: &str| {
            name == "PATH" || name.starts_with("SSL_CERT_") || name.to_uppercase().ends_with("_PROXY")
        };
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_needed)));
        command
            .env("HOME", self.scratch.path())
            .env("HELM_PLUGINS", self.scratch.path().join("no-plugins"))
            .env("TMPDIR", self.scratch.path())
            .current_dir(self.scratch.path());
        command
    }

    /// Runs within what is left of the source's time limit.
    pub async fn run(&self, command: &mut Command) -> anyhow::Result<String> {
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let output = program::run(command, b"", time_left, MAX_RENDER).await;
        let output = output.map_err(|failure| match failure {
            program::Failure::TimedOut(_) => program::Failure::TimedOut(self.origin.render_timeout),
            other => other.map_stderr(|stderr| self.redact(stderr)),
        });
        String::from_utf8(output.map_err(|failure| anyhow!("{program} {failure}"))?)
            .context("the render is not UTF-8")
    }

    /// What is safe to show of a program's error output.
    pub fn redact(&self, stderr: &str) -> String {
        let folders = [self.root.as_path(), self.scratch.path()].into_iter().filter(|folder| *folder != "/");
        let relative = folders
            .fold(stderr.to_owned(), |text, folder| text.replace(&format!("{}/", folder.display()), ""));
        let on_disk = [&self.folder, self.scratch.path()].into_iter().flat_map(WalkDir::new).flatten();
        let mut names = self.file_names.clone();
        names.extend(on_disk.map(|entry| entry.file_name().to_owned()));
        let is_file = |path: &str| {
            // A packed or pulled chart's templates are not among the names.
            path.contains("/templates/")
                || Path::new(path).file_name().is_some_and(|name| names.contains(name))
        };
        redact(&relative, is_file, |template| {
            let path = self.resolve(&self.folder, template.split_once('/')?.1)?;
            read_text(&path, &template.into(), 4 * MIB).ok()
        })
    }
}

/// The values at a dotted, lower-case `path`, through lists. Go matches keys in any letter case.
pub fn values_at<'n>(node: &'n Node, path: &str) -> Vec<&'n Node> {
    path.split('.').fold(vec![node], |nodes, wanted| {
        let members = nodes.into_iter().flat_map(Node::members);
        let matching = members.filter(|(key, _)| key.to_uppercase().to_lowercase() == wanted);
        matching.flat_map(|(_, value)| std::iter::once(value).chain(value.entries())).collect()
    })
}

fn normalize(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normal, component| {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
        normal
    })
}
