//! Follows a kustomization's references, to check out what it reads and refuse what it must not.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use tokio::task::block_in_place;

use super::chart::check_links;
use super::workspace::{KUSTOMIZATION_FILES, Workspace, values_at};
use crate::MIB;
use crate::config::is_exact_version;
use crate::declared::{Caveat, CaveatKind};
use crate::file::read_text;
use crate::text::Place;
use crate::yaml::{self, Node};

/// Where a kustomization names other files. Lists are passed through.
const REFERENCES: &[&str] = &[
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "generators",
    "transformers",
    "validators",
    "patchesstrategicmerge",
    "patches",
    "patches.path",
    "patchesjson6902.path",
    "replacements.path",
    "openapi.path",
    "configmapgenerator.files",
    "configmapgenerator.envs",
    "configmapgenerator.env",
    "secretgenerator.files",
    "secretgenerator.envs",
    "secretgenerator.env",
    "helmcharts.valuesfile",
    "helmcharts.additionalvaluesfiles",
];

/// Where the config of a built-in generator or transformer does.
const PLUGIN_REFERENCES: &[&str] =
    &["path", "paths", "files", "envs", "env", "targetfilepath", "replacements.path"];

/// What a kustomization and its bases refer to.
#[derive(Default)]
pub struct Reach {
    visited: HashSet<PathBuf>,
    /// A file outside its kustomization's own folder, as Flux allows.
    pub leaves_folder: bool,
    /// Plugin configs and remote bases may name files that we do not see.
    pub has_blind_spots: bool,
    /// The folders of `helmCharts`, and the kustomizations that give them values.
    pub chart_files: Vec<PathBuf>,
    pub caveats: Vec<Caveat>,
}

impl Reach {
    pub async fn follow(
        &mut self,
        workspace: &mut Workspace<'_, '_>,
        mut pending: Vec<PathBuf>,
    ) -> anyhow::Result<()> {
        while let Some(folder) = pending.pop() {
            for file in
                KUSTOMIZATION_FILES.map(|name| folder.join(name)).into_iter().filter(|file| file.is_file())
            {
                let (kustomization, name) = (workspace.read_yaml(&file)?, workspace.name(&file));
                let references: Vec<_> = references(&kustomization, REFERENCES).collect();
                let paths = references.iter().map(|(.., path)| path).filter(|path| !path.contains('\n'));
                let paths: Vec<_> = paths.map(|path| folder.join(path)).collect();
                workspace.check_out(&paths).await?;
                for (field, node, reference) in references {
                    let refuse = |why: &str| {
                        Place::new(&name, node.line).problem(format_args!("an entry of `{field}` {why}"))
                    };
                    let target = workspace
                        .resolve(&folder, reference)
                        .ok_or_else(|| refuse("leads out of the repository"))?;
                    let is_plugin = matches!(field, "generators" | "transformers" | "validators");
                    let is_remote = is_url(reference)
                        || !target.exists() && looks_like_repository(reference)
                        || is_plugin && plugin_names_url(reference, &target);
                    if is_remote && !workspace.origin.remote_bases {
                        return Err(
                            refuse("is remote; allow it with `kustomize: {remoteBases: true}`").into()
                        );
                    }
                    if is_remote {
                        workspace.need_network()?;
                        workspace.depend_on_every_commit().await?;
                    }
                    self.has_blind_spots |= is_remote || is_plugin;
                    self.leaves_folder |= target.is_file() && !target.starts_with(&folder);
                    if target.is_dir() && self.visited.insert(target.clone()) {
                        pending.push(target);
                    } else if field.starts_with("helmcharts") {
                        self.chart_files.push(target);
                    }
                }
                self.follow_charts(workspace, &file, &kustomization).await?;
            }
        }
        // They could hand helm any argument, unseen.
        ensure!(
            self.chart_files.is_empty() || !self.has_blind_spots,
            "`helmCharts` cannot be rendered beside `generators`, `transformers`, `validators` or remote bases; \
             follow the applier with `appliers`"
        );
        Ok(())
    }

    async fn follow_charts(
        &mut self,
        workspace: &mut Workspace<'_, '_>,
        file: &Path,
        kustomization: &Node,
    ) -> anyhow::Result<()> {
        let (folder, name) = (file.parent().unwrap_or(file), workspace.name(file));
        for field in ["helmchartinflationgenerator", "helmglobals.confighome"] {
            if let Some(node) = values_at(kustomization, field).first() {
                let why = "this key would let the repository configure helm; use `helmCharts` without it";
                return Err(Place::new(&name, node.line).problem(why).into());
            }
        }
        let homes = values_at(kustomization, "helmglobals.charthome");
        let home = folder.join(homes.iter().find_map(|node| node.text()).unwrap_or("charts"));
        for chart in values_at(kustomization, "helmcharts")
            .into_iter()
            .filter(|chart| chart.members().next().is_some())
        {
            let place = Place::new(&name, chart.line);
            let texts = |key| values_at(chart, key).into_iter().filter_map(Node::text);
            // kustomize passes these to helm as they are, and builds a path from the first two.
            let is_word = |text: &str| !text.starts_with(['-', '.']) && !text.contains('/');
            let are_words = ["name", "version", "releasename", "namespace", "nametemplate"]
                .into_iter()
                .flat_map(texts)
                .all(is_word);
            let is_url =
                |repo: &str| ["https://", "http://", "oci://"].iter().any(|scheme| repo.starts_with(scheme));
            ensure!(
                are_words && texts("repo").all(is_url) && homes.len() <= 1,
                place.problem("an entry of `helmCharts` is malformed")
            );

            workspace.check_out(std::slice::from_ref(&home)).await?;
            let home = workspace
                .resolve(folder, &home)
                .ok_or_else(|| place.problem("`chartHome` leads out of the repository"))?;
            block_in_place(|| check_links(workspace, &home))?;
            let chart_name = texts("name").next().unwrap_or_default();
            let subfolder = texts("version")
                .next()
                .filter(|_| texts("repo").next().is_some())
                .map(|version| format!("{chart_name}-{version}"));
            let is_there = home.join(subfolder.unwrap_or_default()).join(chart_name).is_dir();
            if !is_there && texts("repo").next().is_some() {
                ensure!(
                    workspace.owns(&home),
                    place.problem(
                        "kustomize would download this chart into your folder; give the source a `repoURL`"
                    )
                );
                workspace.need_network()?;
                if !texts("version").any(is_exact_version) {
                    self.caveats.push(Caveat::new(CaveatKind::VersionRange, place, chart_name));
                    workspace.depend_on_every_commit().await?;
                }
            }
            self.leaves_folder |= !home.starts_with(folder);
            self.chart_files.extend([home, file.into()]);
        }
        Ok(())
    }
}

fn references<'n>(
    config: &'n Node,
    fields: &'static [&'static str],
) -> impl Iterator<Item = (&'static str, &'n Node, &'n str)> {
    fields.iter().flat_map(move |field| {
        values_at(config, field).into_iter().filter_map(move |node| {
            let text = node.text()?;
            // A generator's file may be given a key, as in `key=path`.
            Some((
                *field,
                node,
                text.split_once('=').filter(|_| field.ends_with("files")).map_or(text, |(_, path)| path),
            ))
        })
    })
}

/// kustomize fetches these even where a file has the same name.
fn is_url(reference: &str) -> bool {
    let scheme = reference.split_once("://").map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| !scheme.contains([' ', '\n', '{', '[']))
}

/// A plugin's config is a file, or stands inline.
fn plugin_names_url(reference: &str, file: &Path) -> bool {
    let (text, mut names_url) = (read_text(file, &"".into(), 4 * MIB), false);
    // kustomize reports a config that it cannot read.
    let _ = yaml::documents(text.as_deref().unwrap_or(reference), &"".into(), |document| {
        for config in document.into_objects() {
            names_url |= references(&config, PLUGIN_REFERENCES).any(|(_, _, reference)| is_url(reference));
        }
    });
    names_url
}

fn looks_like_repository(reference: &str) -> bool {
    let is_inline_patch = reference.contains(['\n', ' ', '{']);
    !is_inline_patch
        && (reference.contains([':', '@']) || reference.to_lowercase().starts_with("github.com/"))
}
