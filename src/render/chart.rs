//! Gets a chart ready to render: checks where it reaches, and fetches its dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tokio::task::block_in_place;
use walkdir::WalkDir;

use super::workspace::{Workspace, values_at};
use crate::config::is_exact_version;
use crate::declared::{Caveat, CaveatKind};
use crate::text::Place;
use crate::yaml::Node;

const DESCRIPTORS: [&str; 4] = ["Chart.yaml", "requirements.yaml", "Chart.lock", "requirements.lock"];
const LOCKS: [&str; 2] = [DESCRIPTORS[2], DESCRIPTORS[3]];

#[derive(Default)]
struct Dependencies {
    folders: BTreeSet<PathBuf>,
    /// Each chart repository, and where it is named.
    repositories: BTreeMap<String, Place>,
    /// Those from a repository whose version is a range.
    ranges: Vec<Caveat>,
    are_missing: bool,
    are_remote: bool,
}

/// The chart's folder, or a copy with the dependencies that `charts/` lacks.
pub async fn prepare(
    workspace: &mut Workspace<'_, '_>,
    caveats: &mut Vec<Caveat>,
) -> anyhow::Result<PathBuf> {
    block_in_place(|| check_links(workspace, &workspace.folder))?;
    let dependencies = Dependencies::of(workspace)?;
    if !dependencies.are_missing {
        return Ok(workspace.folder.clone());
    }
    if dependencies.are_remote {
        workspace.need_network()?;
    }
    if !dependencies.ranges.is_empty() && !LOCKS.iter().any(|lock| workspace.folder.join(lock).is_file()) {
        caveats.extend(dependencies.ranges);
        workspace.depend_on_every_commit().await?;
    }
    workspace.check_out(&Vec::from_iter(dependencies.folders.iter().cloned())).await?;
    for folder in &dependencies.folders {
        block_in_place(|| check_links(workspace, folder))?;
        writable(workspace, folder)?;
    }
    let chart = writable(workspace, &workspace.folder)?;
    for (index, (url, place)) in dependencies.repositories.iter().enumerate() {
        let mut add = workspace.command("helm");
        add.args(["repo", "add", "--", &format!("repository-{index}"), url]);
        workspace
            .run(&mut add)
            .await
            .with_context(|| format!("{place}: cannot read the chart repository"))?;
    }
    let mut build = workspace.command("helm");
    build.args(["dependency", "build", "--"]).arg(&chart);
    workspace.run(&mut build).await.context("cannot get the chart's dependencies")?;
    Ok(chart)
}

/// `folder` itself if it is ours to write in, and otherwise a copy. Copies lie to each other as the originals do.
pub fn writable(workspace: &Workspace<'_, '_>, folder: &Path) -> anyhow::Result<PathBuf> {
    if workspace.owns(folder) {
        return Ok(folder.into());
    }
    let copy = workspace.scratch.path().join("copy").join(folder.strip_prefix("/").unwrap_or(folder));
    block_in_place(|| copy_folder(folder, &copy))
        .with_context(|| format!("cannot copy {}", folder.display()))?;
    Ok(copy)
}

/// Gives a writable chart's version this build metadata, as Flux does.
pub fn set_version_suffix(workspace: &Workspace<'_, '_>, chart: &Path, suffix: &str) -> anyhow::Result<()> {
    let file = chart.join(DESCRIPTORS[0]);
    let mut descriptor = workspace.read_yaml(&file)?;
    if let Some(version) = descriptor.members_mut().and_then(|members| members.get_mut("version")) {
        let written = version.spelling().unwrap_or_default();
        let release = written.trim_start_matches('v').split('+').next().unwrap_or_default();
        version.value = format!("{release}+{suffix}").into();
    }
    Ok(std::fs::write(file, descriptor.to_json())?)
}

impl Dependencies {
    fn of(workspace: &Workspace<'_, '_>) -> anyhow::Result<Self> {
        let vendored = std::fs::read_dir(workspace.folder.join("charts")).into_iter().flatten().flatten();
        let vendored: Vec<_> =
            vendored.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let mut found = Self::default();
        for file in DESCRIPTORS.map(|name| workspace.folder.join(name)).iter().filter(|file| file.is_file()) {
            for dependency in values_at(&workspace.read_yaml(file)?, "dependencies") {
                let place = Place::new(&workspace.name(file), dependency.line);
                let leads_out = || place.problem("a dependency leads out of the repository");
                let texts = |key| values_at(dependency, key).into_iter().filter_map(Node::text);
                ensure!(!texts("name").any(|name| name.contains('/')), leads_out());
                for repository in texts("repository").filter(|repository| !repository.is_empty()) {
                    found.are_missing |=
                        !texts("name").any(|name| vendored.iter().any(|file| is_chart(file, name)));
                    if let Some(relative) = repository.strip_prefix("file://") {
                        let folder = workspace.resolve(&workspace.folder, relative);
                        found
                            .folders
                            .insert(folder.filter(|_| !relative.starts_with('/')).ok_or_else(leads_out)?);
                        continue;
                    }
                    found.are_remote = true;
                    if repository.starts_with("http") {
                        found.repositories.insert(repository.to_owned(), place.clone());
                    }
                    if !texts("version").any(is_exact_version) {
                        let name = texts("name").next().unwrap_or_default();
                        found.ranges.push(Caveat::new(CaveatKind::VersionRange, place.clone(), name));
                    }
                }
            }
        }
        Ok(found)
    }
}

pub fn walk(folder: &Path) -> impl Iterator<Item = walkdir::Result<walkdir::DirEntry>> {
    WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|entry| entry.file_name() != ".git")
}

/// helm follows every symlink in a chart.
pub fn check_links(workspace: &Workspace<'_, '_>, folder: &Path) -> anyhow::Result<()> {
    for link in walk(folder).flatten().filter(walkdir::DirEntry::path_is_symlink) {
        ensure!(
            workspace.resolve(folder, link.path()).is_some(),
            Place::new(&workspace.name(link.path()), 0).problem("a symlink leads out of the repository")
        );
    }
    Ok(())
}

/// Whether an entry of `charts/` is the chart `name`, as a folder or as `name-1.2.3.tgz`.
fn is_chart(file: &str, name: &str) -> bool {
    let is_version =
        |rest: &str| rest.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
    file.strip_prefix(name)
        .is_some_and(|rest| rest.is_empty() || rest.strip_prefix('-').is_some_and(is_version))
}

fn copy_folder(from: &Path, to: &Path) -> anyhow::Result<()> {
    for entry in walk(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(target)?
        } else {
            std::fs::copy(entry.path(), target).map(drop)?
        }
    }
    Ok(())
}
