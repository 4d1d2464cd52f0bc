//! Pulls a chart from a Helm or OCI repository, with helm itself, once for all the sources that name it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context, ensure};
use serde_json::json;
use tokio::sync::OnceCell;

use super::workspace::Workspace;
use crate::config::{Chart, Origin};
use crate::fetch::{Cache, Login, Scratch, Tree, write_private};

const REPOSITORY: &str = "source";

/// Holds a chart for as long as a source names it. A published version does not change.
#[derive(Default)]
pub struct ChartCache(HashMap<Chart, Weak<CachedChart>>);

pub struct CachedChart {
    chart: Chart,
    pulled: OnceCell<Scratch>,
}

impl ChartCache {
    pub fn get(&mut self, chart: &Chart) -> Arc<CachedChart> {
        let charts = &mut self.0;
        charts.get(chart).and_then(Weak::upgrade).unwrap_or_else(|| {
            charts.retain(|_, cached| cached.strong_count() > 0);
            let cached = Arc::new(CachedChart { chart: chart.clone(), pulled: OnceCell::new() });
            charts.insert(chart.clone(), Arc::downgrade(&cached));
            cached
        })
    }
}

/// Unpacks the chart in the folder `into`, for the caller to keep.
pub async fn pull_chart(chart: &Chart, into: &Path, cache: &Cache) -> anyhow::Result<()> {
    let origin = Origin::from_json(&json!({"name": "chart", "path": into})).map_err(anyhow::Error::msg)?;
    let (cached, mut tree) = (CachedChart { chart: chart.clone(), pulled: OnceCell::new() }, Tree::Folder);
    let workspace = Workspace::new(&mut tree, &origin, cache, true).await?;
    Ok(std::fs::rename(cached.folder(&workspace, cache).await?, into.join(&chart.name))?)
}

impl CachedChart {
    /// The unpacked chart, which others read too and nobody may change.
    pub async fn folder(&self, workspace: &Workspace<'_, '_>, cache: &Cache) -> anyhow::Result<PathBuf> {
        let Chart { name, version, repo_url, .. } = &self.chart;
        if !self.pulled.initialized() {
            workspace.need_network()?;
        }
        let pull = || async {
            let scratch = cache.scratch()?;
            self.pull(workspace, &scratch.path().join("charts")).await.map(|()| scratch)
        };
        let pulled = self.pulled.get_or_try_init(pull).await;
        let pulled = pulled.with_context(|| format!("cannot pull {name} {version} from {repo_url}"))?;
        Ok(pulled.path().join("charts").join(name))
    }

    /// Credentials go in a private config file of helm's, never on a command line.
    async fn pull(&self, workspace: &Workspace<'_, '_>, into: &Path) -> anyhow::Result<()> {
        let (chart, login) = (&self.chart, Login::read(&self.chart.auth)?);
        let config = workspace.scratch.path().join("credentials");
        let mut pull = workspace.command("helm");
        pull.args(["pull", "--untar", "--untardir"]).arg(into).arg(format!("--version={}", chart.version));
        if let Some(address) = chart.repo_url.strip_prefix("oci://") {
            let host = address.split('/').next().unwrap_or_default();
            let auths = login.map(|login| json!({host: {"auth": login.basic().expose()}}));
            write_private(&config, &json!({"auths": auths.unwrap_or(json!({}))}).to_string())?;
            pull.arg("--registry-config").arg(&config);
            pull.args(chart.auth.ca_file.iter().flat_map(|file| ["--ca-file".as_ref(), file.as_os_str()]));
            pull.arg("--").arg(format!("{}/{}", chart.repo_url, chart.name));
        } else {
            let repository = json!({
                "name": REPOSITORY,
                "url": chart.repo_url,
                "username": login.as_ref().map(|login| login.username.expose()),
                "password": login.as_ref().map(|login| login.password.expose()),
                "caFile": chart.auth.ca_file.as_deref().map(Path::to_string_lossy),
            });
            write_private(&config, &json!({"repositories": [repository]}).to_string())?;
            let (mut update, indexes) = (workspace.command("helm"), workspace.scratch.path().join("indexes"));
            for helm in [&mut update, &mut pull] {
                helm.env("HELM_REPOSITORY_CONFIG", &config).env("HELM_REPOSITORY_CACHE", &indexes);
            }
            // helm 3 succeeds even where it cannot read the repository.
            let report = workspace.run(update.args(["repo", "update"])).await?;
            ensure!(
                indexes.join(format!("{REPOSITORY}-index.yaml")).exists(),
                "helm failed: {}",
                workspace.redact(&report)
            );
            pull.arg("--").arg(format!("{REPOSITORY}/{}", chart.name));
        }
        workspace.run(&mut pull).await.map(drop)
    }
}
