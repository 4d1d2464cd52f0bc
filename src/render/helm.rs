//! Renders a chart with the real `helm`, twice, to learn which values we cannot know.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use tokio::process::Command;
use tokio::task::block_in_place;

use super::manifest::Manifests;
use super::random::{Twins, await_next_second};
use super::usage::{Usage, api_versions};
use super::values::{self, ValueFile};
use super::workspace::Workspace;
use super::{Cluster, build_environment, chart};
use crate::config::{Origin, SourceConfig};
use crate::declared::{Caveat, CaveatKind};
use crate::yaml::{self, Node};

/// The first with `--skip-schema-validation`.
const LOWEST_VERSION: (u32, u32) = (3, 16);

#[derive(Debug, thiserror::Error)]
#[error("the cluster has not yet told its version, which helm needs")]
pub struct AwaitsCluster;

/// What a chart is told about the cluster.
pub struct Capabilities {
    /// As given, with any vendor's suffix.
    version: Option<String>,
    pub apis: Vec<String>,
}

/// One of the two renders. They differ in all that we cannot know, which is then not compared.
#[derive(Clone, Copy)]
struct Pass<'p> {
    /// What unknown text is made of.
    filler: char,
    kube_version: Option<&'p str>,
}

/// Renders the chart that was `pulled`, or else the source's folder. Sets `usage` as soon as it is
/// known, since a failure may depend on the cluster too.
pub async fn render(
    workspace: &mut Workspace<'_, '_>,
    source: &SourceConfig,
    pulled: Option<PathBuf>,
    cluster: &Cluster,
    usage: &mut Usage,
) -> anyhow::Result<Manifests> {
    let (settings, mut caveats) = (&workspace.origin.helm, Vec::new());
    let capabilities = Capabilities::of(cluster, workspace.origin)?;
    let mut chart = match pulled {
        Some(chart) => chart,
        None => chart::prepare(workspace, &mut caveats).await?,
    };
    let values = values::read(workspace, source, &chart).await?;
    let parameters = settings.parameters.iter().map(|parameter| parameter.value.as_bytes());
    let given = values.iter().map(|file| file.bytes.as_slice()).chain(parameters);
    *usage = block_in_place(|| Usage::of(&[&chart], given));
    if settings.version_suffix {
        chart = chart::writable(workspace, &chart)?;
    }
    let unknown = settings
        .parameters
        .iter()
        .filter(|parameter| build_environment::expand_known(&parameter.value, source).is_none());
    caveats.extend(unknown.map(|parameter| {
        Caveat::new(CaveatKind::UnknownVariable, workspace.origin.place(), &parameter.name)
    }));

    let workspace = &*workspace;
    let run = async |pass: Pass<'_>| {
        workspace.run(&mut template(workspace, source, &chart, &values, &capabilities.apis, pass)?).await
    };
    let (release, as_given) = (capabilities.release(), capabilities.version.as_deref());
    let first = match run(Pass { filler: 'a', kube_version: release }).await {
        Ok(output) => output,
        Err(error) => return Err(too_old(workspace).await.unwrap_or(error)),
    };
    if usage.reads_clock {
        await_next_second().await;
    }
    // Argo CD drops a vendor's suffix, and Flux and `helm install` keep it. Where a chart refuses it,
    // they cannot be the applier.
    let second = match run(Pass { filler: 'b', kube_version: as_given }).await {
        Err(_) if as_given != release => run(Pass { filler: 'b', kube_version: release }).await,
        second => second,
    }?;
    Ok(Manifests { caveats, ..block_in_place(|| declare(workspace, &first, &second))? })
}

impl Capabilities {
    pub fn of(cluster: &Cluster, origin: &Origin) -> anyhow::Result<Self> {
        let (catalog, settings) = (cluster.catalog(), &origin.helm);
        ensure!(!matches!(cluster, Cluster::Unknown) || settings.kube_version.is_some(), AwaitsCluster);
        let served = catalog.map(api_versions).unwrap_or_default();
        Ok(Self {
            version: settings.kube_version.clone().or(catalog.map(|catalog| catalog.server_version.clone())),
            apis: served.into_iter().chain(settings.api_versions.iter().cloned()).collect(),
        })
    }

    /// `v1.31.2` for `v1.31.2-eks-1`, which semver takes for a prerelease that fits no constraint.
    pub fn release(&self) -> Option<&str> {
        self.version.as_deref()?.split(['-', '+']).next()
    }
}

/// The error to give if helm is older than we can use. Such a helm fails every render.
async fn too_old(workspace: &Workspace<'_, '_>) -> Option<anyhow::Error> {
    let printed = workspace.run(workspace.command("helm").args(["version", "--short"])).await.ok()?;
    let mut numbers = printed.trim_start_matches('v').split('.').map(|number| number.parse::<u32>().ok());
    let ((major, minor), (lowest_major, lowest_minor)) =
        ((numbers.next()??, numbers.next()??), LOWEST_VERSION);
    ((major, minor) < LOWEST_VERSION)
        .then(|| anyhow!("helm {major}.{minor} is too old; {lowest_major}.{lowest_minor} or later is needed"))
}

fn template(
    workspace: &Workspace<'_, '_>,
    source: &SourceConfig,
    chart: &Path,
    values: &[ValueFile],
    apis: &[String],
    pass: Pass<'_>,
) -> anyhow::Result<Command> {
    let settings = &workspace.origin.helm;
    if settings.version_suffix {
        // As long as the part of a commit or digest that Flux takes.
        chart::set_version_suffix(workspace, chart, &pass.filler.to_string().repeat(12))?;
    }
    let mut helm = workspace.command("helm");
    // A schema may refer to any file or URL, and the applier checks it anyway.
    helm.args(["template", "--skip-schema-validation"])
        .arg(format!("--namespace={}", workspace.origin.namespace));
    helm.args((!settings.skip_crds).then_some("--include-crds"));
    helm.args(pass.kube_version.map(|version| format!("--kube-version={version}")));
    helm.args(apis.iter().map(|api| format!("--api-versions={api}")));
    // Copies, because helm reads a comma in a path as a separator.
    for (index, file) in values.iter().enumerate() {
        let name = format!("values-{index}-{}", file.name.replace([',', '"', ':'], "_"));
        std::fs::write(workspace.scratch.path().join(&name), &file.bytes)?;
        helm.arg(format!("--values={name}"));
    }
    for parameter in &settings.parameters {
        let flag = if parameter.force_string { "--set-string" } else { "--set" };
        let value = build_environment::expand(&parameter.value, source, pass.filler);
        let is_list = value.starts_with('{') && value.ends_with('}');
        let value = if is_list { value } else { value.replace("\\,", ",").replace(',', "\\,") };
        helm.arg(format!("{flag}={}={value}", parameter.name));
    }
    helm.arg("--").arg(settings.release_name.as_deref().unwrap_or(source.application())).arg(chart);
    Ok(helm)
}

fn declare(workspace: &Workspace<'_, '_>, first: &str, second: &str) -> anyhow::Result<Manifests> {
    let output: Arc<str> = "the output of helm".into();
    let mut twins = Twins::of(first, second, &output, |_| {})?;
    // helm heads each document with `# Source: <chart>/templates/<file>`.
    let headers: Vec<(u32, &str)> = (1..)
        .zip(first.lines())
        .filter_map(|(number, line)| Some((number, line.strip_prefix("# Source: ")?)))
        .collect();
    let file_of = |document: &Node| {
        let header = headers[..headers.partition_point(|(number, _)| *number <= document.line)].last();
        let path = header.map_or("/Chart.yaml", |(_, path)| path);
        match path.split_once('/') {
            Some((_, inside)) if workspace.origin.chart.is_none() => {
                workspace.name(&workspace.folder.join(inside))
            }
            _ => path.trim_start_matches('/').into(),
        }
    };
    let mut manifests = Manifests::default();
    yaml::documents(first, &output, |document| {
        let file = file_of(&document);
        for object in document.into_objects() {
            twins.declare(object, &file, workspace.origin, &mut manifests);
        }
    })?;
    Ok(manifests)
}
