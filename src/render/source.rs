//! Renders one source, in the way that its files call for.

use std::path::Path;
use std::sync::Arc;

use tokio::task::block_in_place;

use super::chart_repository::{CachedChart, ChartCache};
use super::manifest::Manifests;
use super::overrides::Overrides;
use super::plain::PlainFiles;
use super::selection::Selection;
use super::sourceignore::SourceIgnore;
use super::usage::Usage;
use super::workspace::{Renderer, Workspace};
use super::{Cluster, helm, is_postponed, kustomize};
use crate::config::SourceConfig;
use crate::declared::{CaveatKind, Contents, Declared, SkipReason, Skipped};
use crate::fetch::{Cache, File, Tree, enclosing_clone, list_folder};
use crate::text::Place;

pub struct SourceRenderer {
    config: Arc<SourceConfig>,
    cache: Cache,
    plain: PlainFiles,
    pulled: Option<Arc<CachedChart>>,
    /// Until this is set, a render that needs the network ends in [`NeedsNetwork`].
    pub may_download: bool,
    /// The source's folder is in a private copy, where a render may put what it downloads.
    pub is_on_copy: bool,
    /// What the charts of the last render ask of a cluster, if it had any.
    usage: Option<Usage>,
    /// What they were told.
    view: Option<u64>,
}

impl SourceRenderer {
    pub fn new(config: Arc<SourceConfig>, cache: Cache, charts: &mut ChartCache) -> Self {
        let pulled = config.origin.chart.as_ref().map(|chart| charts.get(chart));
        Self {
            config,
            cache,
            plain: PlainFiles::default(),
            pulled,
            may_download: false,
            is_on_copy: false,
            usage: None,
            view: None,
        }
    }

    /// Whether `cluster` could make the last render come out differently.
    pub fn is_affected_by(&self, cluster: &Cluster) -> bool {
        self.usage.as_ref().is_some_and(|usage| usage.view_of(cluster) != self.view)
    }

    pub async fn render(&mut self, tree: &mut Tree<'_>, cluster: &Cluster) -> anyhow::Result<Contents> {
        self.usage = None;
        let contents = match self.pulled.clone() {
            Some(chart) => self.render_pulled(&chart, tree, cluster).await,
            None => self.render_files(tree, cluster).await,
        };
        self.view = self.usage.as_ref().and_then(|usage| usage.view_of(cluster));
        contents
    }

    async fn render_pulled(
        &mut self,
        chart: &CachedChart,
        tree: &mut Tree<'_>,
        cluster: &Cluster,
    ) -> anyhow::Result<Contents> {
        let mut workspace = Workspace::new(tree, &self.config.origin, &self.cache, self.may_download).await?;
        let (folder, usage) =
            (chart.folder(&workspace, &self.cache).await?, self.usage.insert(Usage::default()));
        let mut contents = Contents::default();
        helm::render(&mut workspace, &self.config, Some(folder), cluster, usage).await?.add_to(&mut contents);
        Ok(contents)
    }

    async fn render_files(&mut self, tree: &mut Tree<'_>, cluster: &Cluster) -> anyhow::Result<Contents> {
        let path = &self.config.origin.path;
        let files = match self.is_on_copy {
            true => block_in_place(|| list_folder(path, enclosing_clone(path)))?,
            false => tree.list(path).await?,
        };
        let overrides = Overrides::read(tree, &files, &self.config).await?;
        let ignored = SourceIgnore::read(tree, &files, &self.config.origin).await?;
        // With both, Argo CD and Flux take the kustomization.
        let mut contents = match files
            .iter()
            .filter_map(|file| Some((Renderer::for_file(&file.path)?, file)))
            .max_by_key(|candidate| candidate.0)
        {
            Some((renderer, descriptor)) => {
                self.plain = PlainFiles::default();
                let mut contents = Contents::default();
                self.run(renderer, tree, &[descriptor], &overrides, cluster).await?.add_to(&mut contents);
                let folder = descriptor.name.trim_end_matches(&descriptor.path);
                let is_ignored = |object: &Declared| {
                    object.file.strip_prefix(folder).is_some_and(|relative| ignored.covers(relative))
                };
                if renderer == Renderer::Helm {
                    leave_out(&mut contents, SkipReason::SourceIgnored, is_ignored);
                }
                contents
            }
            None => {
                self.render_folder(
                    tree,
                    Selection::new(&files, &self.config.origin, &ignored),
                    &overrides,
                    cluster,
                )
                .await?
            }
        };
        contents.skipped.extend(files.iter().filter(|file| file.is_submodule).map(|file| Skipped {
            place: file.place(),
            what: format!("{}/", file.path),
            reason: SkipReason::Submodule,
        }));
        contents.caveats.extend(overrides.unsupported);
        if contents
            .caveats
            .iter()
            .any(|caveat| matches!(caveat.kind, CaveatKind::Override | CaveatKind::OtherApplication))
        {
            leave_out(&mut contents, SkipReason::Overridden, |_| true);
        }
        Ok(contents)
    }

    async fn render_folder(
        &mut self,
        tree: &mut Tree<'_>,
        selection: Selection<'_>,
        overrides: &Overrides,
        cluster: &Cluster,
    ) -> anyhow::Result<Contents> {
        let mut contents = self.plain.load(tree, &selection.manifests, &self.config.origin).await?;
        selection.passed_over.add_to(&mut contents);
        if let Some(first) = selection.kustomizations.first() {
            match self.run(Renderer::Kustomize, tree, &selection.kustomizations, overrides, cluster).await {
                Ok(manifests) => manifests.add_to(&mut contents),
                Err(error) if is_postponed(&error) => return Err(error),
                // Like a broken file, this takes nothing from the plain manifests beside it.
                Err(error) => contents.broken.push(first.place().problem(format_args!(
                    "the kustomizations below the source's folder cannot be built together, as Flux would \
                     (`exclude` those that are not applied): {error:#}"
                ))),
            }
        }
        Ok(contents)
    }

    /// Runs helm or kustomize on the folders of `descriptors`: a `Chart.yaml`, or kustomizations.
    async fn run(
        &mut self,
        renderer: Renderer,
        tree: &mut Tree<'_>,
        descriptors: &[&File],
        overrides: &Overrides,
        cluster: &Cluster,
    ) -> anyhow::Result<Manifests> {
        let mut workspace = Workspace::new(tree, &overrides.origin, &self.cache, self.may_download).await?;
        workspace.owns_root = self.is_on_copy;
        let mut manifests = match renderer {
            Renderer::Helm => {
                let usage = self.usage.insert(Usage::default());
                helm::render(&mut workspace, &self.config, None, cluster, usage).await?
            }
            Renderer::Kustomize => {
                let folders = descriptors.iter().filter_map(|file| Path::new(&file.path).parent());
                let folders = folders.map(|below| workspace.folder.iter().chain(below).collect()).collect();
                kustomize::render(
                    &mut workspace,
                    folders,
                    overrides.images.as_ref(),
                    cluster,
                    &mut self.usage,
                )
                .await?
            }
        };
        for link in workspace.dangling_symlinks() {
            manifests.skip(Place::new(&link.as_str().into(), 0), link.clone(), SkipReason::Symlink);
        }
        Ok(manifests)
    }
}

fn leave_out(contents: &mut Contents, reason: SkipReason, applies: impl Fn(&Declared) -> bool) {
    let objects = contents.objects.extract_if(.., |object| applies(object));
    contents.skipped.extend(objects.map(|object| Skipped {
        place: object.place(),
        what: format!("{} {}", object.kind, object.name),
        reason,
    }));
}
