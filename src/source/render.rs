//! What kustomize and helm have in common: a folder to work in, and errors that are safe to show.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, anyhow};
use tokio::process::Command;

use super::cache::{Cache, Scratch};
use super::files::{Tree, check_out};
use super::manifest::Manifests;
use super::{Cluster, complaint, helm, kustomize, program};
use crate::MIB;
use crate::config::Origin;
use crate::declared::SkipReason;
use crate::file::read_text;
use crate::problem::Place;
use crate::yaml::{self, Node};

pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MAX_RENDER: usize = 64 * MIB;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Renderer {
    Helm,
    Kustomize,
}

pub struct Workspace<'o> {
    pub origin: &'o Origin,
    /// Nothing outside it may be read.
    pub root: PathBuf,
    /// The folder to render.
    pub folder: PathBuf,
    pub scratch: Scratch,
    deadline: Instant,
}

impl Renderer {
    /// The program that a file of this name calls for.
    pub fn for_file(name: &str) -> Option<Self> {
        (name == "Chart.yaml")
            .then_some(Self::Helm)
            .or(KUSTOMIZATION_FILES.contains(&name).then_some(Self::Kustomize))
    }

    pub async fn render(
        self,
        tree: &Tree,
        origin: &Origin,
        release: &str,
        cluster: &Cluster,
        cache: &Cache,
    ) -> anyhow::Result<Manifests> {
        let scratch = cache.scratch()?;
        let mut removed_links = Vec::new();
        let (root, folder) = match tree {
            Tree::Commit(commit) => {
                let root = scratch.path().join("checkout");
                removed_links = check_out(commit, &root).await?;
                (root.clone(), root.join(&origin.path).canonicalize()?)
            }
            // A folder inside a clone stays inside that clone.
            Tree::Folder => {
                let folder = origin.path.canonicalize()?;
                (
                    folder.ancestors().find(|it| it.join(".git").exists()).unwrap_or(Path::new("/")).into(),
                    folder,
                )
            }
        };
        let workspace =
            Workspace { origin, root, folder, scratch, deadline: Instant::now() + origin.render_timeout };
        let mut manifests = match self {
            Self::Helm => helm::render(&workspace, release, cluster).await?,
            Self::Kustomize => kustomize::render(&workspace).await?,
        };
        for link in removed_links.iter().filter(|link| link.starts_with(&workspace.folder)) {
            let name = workspace.name(link);
            manifests.skip(Place::new(&name, 0), name.to_string(), SkipReason::Symlink);
        }
        Ok(manifests)
    }
}

impl Workspace<'_> {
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
        (is_inside && joined.canonicalize().is_ok_and(|it| it == real) == real.exists()).then_some(real)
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
            .env("TMPDIR", self.scratch.path())
            .current_dir(self.scratch.path());
        command
    }

    /// Runs within what is left of the source's time limit.
    pub async fn run(&self, command: &mut Command) -> anyhow::Result<String> {
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        let output =
            program::run(command, b"", self.deadline.saturating_duration_since(Instant::now()), MAX_RENDER)
                .await;
        let output = output.map_err(|failure| match failure {
            program::Failure::TimedOut(_) => program::Failure::TimedOut(self.origin.render_timeout),
            other => other.map_complaint(|complaint| {
                let folders = [self.root.as_path(), self.scratch.path()].into_iter().filter(|it| *it != "/");
                let relative = folders
                    .fold(complaint.to_owned(), |text, it| text.replace(&format!("{}/", it.display()), ""));
                complaint::retell(&relative, |template| {
                    let path = self.resolve(&self.folder, template.split_once('/')?.1)?;
                    read_text(&path, &template.into(), 4 * MIB).ok()
                })
            }),
        });
        String::from_utf8(output.map_err(|failure| anyhow!("{program} {failure}"))?)
            .context("the render is not UTF-8")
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
