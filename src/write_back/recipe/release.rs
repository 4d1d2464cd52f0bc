//! A release of plain Helm does not say which files it was made from. Its record has the chart's name and the values
//! that it was given, and the checkout is searched for those.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::{ClusterValues, Files, OwnerKind, Recipe};
use crate::applier::Session;
use crate::declared::release::{Driver, unpack_json};
use crate::json::Json;
use crate::kubernetes::ObjectName;
use crate::text::some_of;
use crate::write_back::Workbench;
use crate::write_back::checkout::shown;

/// Of the files that may have been edited since the release was made.
const MAX_EDITED: usize = 5;

/// A file of the checkout that may hold values.
struct ValuesFile {
    path: PathBuf,
    leaves: Vec<(Vec<String>, Json<'static>)>,
    /// How many of its values the release was given, and for how many of its keys it was given any.
    equal: usize,
    known: usize,
}

impl Recipe {
    /// The first renders the release as it is. Each of the others tries a file that differs from what the release was
    /// given, as one does that already has the edits.
    pub async fn of_release(
        bench: &Workbench<'_>,
        session: Session<'_>,
        record: &ObjectName,
        named: &[PathBuf],
    ) -> anyhow::Result<(anyhow::Result<Self>, Vec<Self>)> {
        let driver = Driver::of_kind(&record.group, &record.kind).unwrap_or(Driver::Secret);
        let bytes = unpack_json(driver, &session.read(record).await?.object())
            .map_err(|why| anyhow!("{record}: {why}"))?;
        let text = String::from_utf8_lossy(&bytes);
        let release =
            Json::parse(&text).ok().with_context(|| format!("{record} is too large or too deep"))?;
        let [name, namespace] = ["name", "namespace"].map(|key| release.text_at(&[key]).unwrap_or_default());
        let (title, given) = (
            format!("Helm release {namespace}/{name}"),
            release.get("config").map(Json::to_static).unwrap_or_default(),
        );
        let checkout = bench.checkout()?;
        let (root, chart) = (checkout.root.to_string_lossy(), find_chart(bench, &release));
        let files = match &chart {
            Some(folder) => Files::git(&root, "", &folder.to_string_lossy())?,
            None => stored_chart(&release),
        };
        let recipe = |paths: &[&Path], others: Json<'static>, is_last: bool| {
            let settings =
                json!({"namespace": namespace, "helm": {"releaseName": name, "valueFiles": paths}});
            let mut recipe = Self::new(&title, files.clone(), settings, OwnerKind::None)?;
            for path in paths {
                if let Files::Git(remote, inside) = Files::git(&root, "", &path.to_string_lossy())? {
                    recipe.foreign_values.insert(path.into(), (remote, inside));
                }
            }
            recipe.cluster_values.extend((!others.is_zero()).then_some(ClusterValues {
                tree: others,
                is_secret: true,
                is_last,
            }));
            anyhow::Ok(recipe)
        };

        let inside = |file: &PathBuf| {
            let real = file.canonicalize().or_else(|_| checkout.root.join(file).canonicalize());
            let real = real.with_context(|| format!("cannot read {}", shown(file)))?;
            anyhow::Ok(
                bench.copy.join(
                    real.strip_prefix(&checkout.root)
                        .ok()
                        .with_context(|| format!("{} leaves the checkout", shown(file)))?,
                ),
            )
        };
        let own_values = chart.as_ref().map(|folder| folder.join("values.yaml"));
        let paths = if named.is_empty() {
            bench.yaml_files().collect()
        } else {
            named.iter().map(inside).collect::<Result<Vec<_>, _>>()?
        };
        let mut all = Vec::from_iter(paths.iter().filter_map(|path| ValuesFile::read(bench, path, &given)));
        let chosen = match named {
            [] => {
                all.retain(|file| {
                    file.known > 0
                        && Some(&file.path) != own_values.as_ref()
                        && file.path.starts_with(&checkout.named)
                });
                all.sort_by_key(|file| std::cmp::Reverse((file.equal, file.known)));
                choose(&all, &[name, namespace])
            }
            _ => Ok(all.iter().collect()),
        };
        let as_released = chosen.and_then(|chosen| {
            ensure!(
                chart.is_some() || !chosen.is_empty(),
                "{} has neither the chart nor the values of {title}: it is a checkout of another repository, or needs --values",
                shown(&checkout.root)
            );
            recipe(&Vec::from_iter(chosen.iter().map(|file| &*file.path)), left_over(&given, &chosen), true)
        });
        let is_explained =
            as_released.as_ref().is_ok_and(|recipe| recipe.cluster_values.is_empty()) && named.is_empty();
        let edited =
            all.iter().filter(|file| file.equal < file.leaves.len() && !is_explained).take(MAX_EDITED).map(
                |file| {
                    let mut below = given.clone();
                    file.leaves.iter().for_each(|(keys, _)| remove(&mut below, keys));
                    recipe(&[&file.path], below, false)
                },
            );
        Ok((as_released, edited.collect::<Result<_, _>>()?))
    }
}

impl ValuesFile {
    fn read(bench: &Workbench<'_>, path: &Path, given: &Json<'_>) -> Option<Self> {
        let documents = bench.documents(path).ok().filter(|documents| documents.len() <= 1)?;
        let values = documents.into_iter().next().unwrap_or_default();
        (values.get("apiVersion").is_none()).then_some(())?;
        let leaves = leaves(&values);
        let equal = leaves.iter().filter(|(keys, value)| given.find(keys) == Some(value)).count();
        let known = leaves.iter().filter(|(keys, _)| given.find(keys).is_some()).count();
        Some(Self { path: path.strip_prefix(&bench.copy).ok()?.into(), leaves, equal, known })
    }
}

/// The file that has most of the release's values comes last. Before it are those that have others, and nothing else.
fn choose<'f>(by_fit: &'f [ValuesFile], names: &[&str]) -> anyhow::Result<Vec<&'f ValuesFile>> {
    // `--set` can change a file's value, but not take its key away.
    let possible =
        Vec::from_iter(by_fit.iter().filter(|file| file.known == file.leaves.len() && file.equal > 0));
    let Some(first) = possible.first() else { return Ok(Vec::new()) };
    let mut best =
        Vec::from_iter(possible.iter().filter(|file| (file.equal, file.known) == (first.equal, first.known)));
    let has_name = |file: &ValuesFile| {
        file.path.to_string_lossy().split(['/', '.', '-', '_']).any(|word| names.contains(&word))
    };
    let overlaps = |file: &ValuesFile| {
        file.leaves.iter().any(|(keys, _)| first.leaves.iter().any(|(own, _)| own == keys))
    };
    best.retain(|file| overlaps(file));
    if best.iter().any(|file| has_name(file)) {
        best.retain(|file| has_name(file));
    }
    let [best] = best[..] else {
        bail!(
            "{} all have the release's values; name its own with --values",
            some_of(best.iter().map(|file| shown(&file.path)))
        );
    };
    let mut chosen = vec![*best];
    for file in possible.iter().filter(|file| file.equal == file.leaves.len()) {
        if file.leaves.iter().any(|leaf| chosen.iter().all(|other| !other.leaves.contains(leaf))) {
            chosen.insert(0, file);
        }
    }
    Ok(chosen)
}

/// What the release was given by other means, such as `--set`.
fn left_over(given: &Json<'static>, files: &[&ValuesFile]) -> Json<'static> {
    let mut rest = Json::Null;
    for (keys, value) in leaves(given) {
        let last = files.iter().rev().flat_map(|file| &file.leaves).find(|(own, _)| *own == keys);
        if last.is_none_or(|(_, own)| *own != value) {
            *rest.descend(&keys) = value;
        }
    }
    rest
}

/// All but the maps, since Helm merges those.
fn leaves(values: &Json<'static>) -> Vec<(Vec<String>, Json<'static>)> {
    let of_member = |(key, member): &crate::json::Member<'static>| {
        let below =
            if matches!(member, Json::Map(_)) { leaves(member) } else { vec![(Vec::new(), member.clone())] };
        Vec::from_iter(below.into_iter().map(|(keys, value)| ([vec![key.to_string()], keys].concat(), value)))
    };
    values.members().iter().flat_map(of_member).collect()
}

fn remove(values: &mut Json<'static>, keys: &[String]) {
    if let Some((last, above)) = keys.split_last().filter(|_| values.find(keys).is_some()) {
        values.descend(above).remove(last);
    }
}

/// Its folder in the checkout. One of the release's version comes first.
fn find_chart(bench: &Workbench<'_>, release: &Json<'_>) -> Option<PathBuf> {
    let metadata = release.at(&["chart", "metadata"])?;
    let charts = bench.yaml_files().filter(|file| file.ends_with("Chart.yaml")).filter_map(|file| {
        let own = bench
            .documents(&file)
            .ok()?
            .into_iter()
            .next()
            .filter(|own| own.get("name") == metadata.get("name"))?;
        Some((
            own.get("version") != metadata.get("version"),
            file.parent()?.strip_prefix(&bench.copy).ok()?.to_owned(),
        ))
    });
    charts.min_by_key(|(is_other, folder)| (*is_other, folder.components().count())).map(|(_, folder)| folder)
}

/// A record has no subcharts, so the objects of those are not rendered.
fn stored_chart(release: &Json<'_>) -> Files {
    let chart = release.get("chart").unwrap_or(&Json::Null);
    let mut metadata = chart.get("metadata").cloned().unwrap_or_default();
    metadata.remove("dependencies");
    let values = chart.get("values").unwrap_or(&Json::Null);
    let own = [("Chart.yaml", &metadata), ("values.yaml", values)]
        .map(|(name, tree)| (name.into(), tree.to_string().into()));
    let others = chart.list_at(&["templates"]).iter().chain(chart.list_at(&["files"])).filter_map(|file| {
        let path = PathBuf::from(file.text_at(&["name"])?);
        let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        Some((Some(path).filter(|_| is_inside)?, BASE64_STANDARD.decode(file.text_at(&["data"])?).ok()?))
    });
    Files::Stored(own.into_iter().chain(others).collect())
}
