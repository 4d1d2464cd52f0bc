//! Finds a chart's value files, as Argo CD does.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use globset::GlobBuilder;
use walkdir::WalkDir;

use super::build_environment;
use super::workspace::Workspace;
use crate::MIB;
use crate::config::SourceConfig;
use crate::file::read_bytes;

/// For all the value files of a source.
const MAX_VALUES: usize = 64 * MIB;

pub struct ValueFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// In the order in which they apply, with the inline values last.
pub async fn read(
    workspace: &mut Workspace<'_, '_>,
    source: &SourceConfig,
    chart: &Path,
) -> anyhow::Result<Vec<ValueFile>> {
    let (settings, mut found) = (&workspace.origin.helm, Vec::new());
    for written in &settings.value_files {
        let written = written.to_string_lossy();
        let paths = find(workspace, source, chart, &written).await;
        found.extend(paths.with_context(|| format!("the value file {}", printable(&written)))?);
    }
    // A file that is named keeps its place, and one that several globs match takes the first.
    let mut taken: Vec<_> =
        found.iter().filter(|file| !file.is_from_glob).map(|file| file.path.clone()).collect();
    let (mut files, mut size) = (Vec::new(), 0);
    for Found { path, is_from_glob } in found {
        if is_from_glob && taken.contains(&path) {
            continue;
        }
        let bytes = read_bytes(&path, &workspace.name(&path), MAX_VALUES)?;
        size += bytes.len();
        ensure!(
            size <= MAX_VALUES,
            "the value files are larger than the limit of {} MiB in all",
            MAX_VALUES / MIB
        );
        files.push(ValueFile { name: path.file_name().unwrap_or_default().to_string_lossy().into(), bytes });
        taken.push(path);
    }
    let inline = settings.values_object.as_ref().or(settings.values.as_ref());
    files.extend(
        inline.map(|inline| ValueFile { name: "inline.yaml".into(), bytes: inline.0.clone().into() }),
    );
    Ok(files)
}

struct Found {
    path: PathBuf,
    is_from_glob: bool,
}

async fn find(
    workspace: &mut Workspace<'_, '_>,
    source: &SourceConfig,
    chart: &Path,
    written: &str,
) -> anyhow::Result<Vec<Found>> {
    ensure!(!written.contains("://"), "a URL cannot be read; commit the file, or follow the applier");
    let name = build_environment::expand_known(written, source)
        .context("only Argo CD knows the value of its variable; spell the name out")?;
    let is_pulled = workspace.origin.chart.is_some();
    let of_other_source = name.strip_prefix('$').and_then(|rest| rest.split_once('/'));
    let (base, relative) = match (of_other_source, name.strip_prefix('/')) {
        (Some((_, relative)), _) if is_pulled => (workspace.folder.clone(), relative),
        (Some((_, relative)), _) | (_, Some(relative)) => (workspace.root.clone(), relative),
        _ if is_pulled => (chart.into(), name.as_str()),
        _ => (workspace.folder.clone(), name.as_str()),
    };
    let is_in_pulled_chart = is_pulled && base == chart;
    let resolve = |workspace: &Workspace<'_, '_>, path: &Path| {
        match is_in_pulled_chart {
            true => Some(path.to_owned())
                .filter(|path| !path.components().any(|part| part == Component::ParentDir)),
            false => workspace.resolve(&workspace.root, path),
        }
        .context("it leads out of the repository")
    };

    let path = base.join(relative);
    workspace.check_out(std::slice::from_ref(&path)).await?;
    let path = resolve(workspace, &path)?;
    if path.is_file() {
        return Ok(vec![Found { path, is_from_glob: false }]);
    }
    let mut found = Vec::new();
    if let Some(wildcard) = relative.find(['*', '?', '[']) {
        let (fixed, pattern) =
            relative.split_at(relative[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        workspace.check_out(&[base.join(fixed)]).await?;
        for path in matches(&resolve(workspace, &base.join(fixed))?, pattern)? {
            found.push(Found { path: resolve(workspace, &path)?, is_from_glob: true });
        }
    }
    match (found.is_empty(), of_other_source) {
        (true, Some(_)) if !is_pulled => bail!(
            "it is not in this repository, and a chart in git can take none from another; follow the applier"
        ),
        (true, _) if !workspace.origin.helm.ignore_missing_value_files => bail!("it does not exist"),
        _ => Ok(found),
    }
}

/// A folder's own files come before those of its subfolders, each in the order of their names.
fn matches(folder: &Path, pattern: &str) -> anyhow::Result<Vec<PathBuf>> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher();
    let entries =
        WalkDir::new(folder).sort_by_key(|entry| (entry.file_type().is_dir(), entry.file_name().to_owned()));
    let entries = entries.into_iter().filter_entry(|entry| entry.file_name() != ".git").flatten();
    let fits = |path: &PathBuf| {
        path.strip_prefix(folder).is_ok_and(|relative| glob.is_match(relative)) && path.is_file()
    };
    Ok(entries.map(walkdir::DirEntry::into_path).filter(fits).collect())
}

/// A URL may hold a credential.
fn printable(written: &str) -> &str {
    if written.contains("://") { "at a URL" } else { written }
}
