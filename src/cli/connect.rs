//! Reads git and a cluster once, for the commands that do not keep running.

use std::path::PathBuf;
use std::sync::Arc;

use crate::cluster::{Api, Destination, Discovery, WantedReleases};
use crate::config::{Applier, Config};
use crate::declared::{Owners, Snapshot, release};
use crate::json::Object;
use crate::kubernetes::{Catalog, ObjectName};
use crate::render::Cluster;
use crate::sync::load_once;
use crate::text::one_line;

/// Which cluster, as kubectl is told.
#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig context, if not the current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl ClusterArgs {
    pub async fn connect(&self) -> anyhow::Result<Api> {
        match &self.kubeconfig {
            Some(file) => Api::connect_with(&[file], self.context.clone()).await,
            None => Api::connect(self.context.clone()).await,
        }
    }
}

pub struct Loaded {
    pub snapshot: Snapshot,
    pub owners: Owners,
    /// One for each source or file that is not in the snapshot.
    pub errors: Vec<String>,
}

impl Loaded {
    /// Fails if a source did not load, as that may be the one that declares the object.
    pub fn whole(self) -> anyhow::Result<Self> {
        match self.errors.first() {
            Some(error) => anyhow::bail!("{}", one_line(error)),
            None => Ok(self),
        }
    }
}

/// What a command is about, so that it need not read everything.
#[derive(Default)]
pub struct Focus {
    /// Where to look for owners, if they may not be listed in the whole cluster. The first is the one that the
    /// user has asked about.
    pub namespaces: Vec<String>,
    pub releases: WantedReleases,
    object: Option<ObjectName>,
}

impl Focus {
    pub fn on_namespaces(namespaces: Vec<String>) -> Self {
        let wanted = (!namespaces.is_empty()).then(|| namespaces.iter().cloned().collect());
        let releases = WantedReleases { namespaces: wanted, ..WantedReleases::default() };
        Self { namespaces, releases, object: None }
    }

    pub fn on_object(object: &ObjectName) -> Self {
        Self { object: Some(object.clone()), ..Self::on_namespaces(Vec::from_iter(object.namespace.clone())) }
    }

    /// An object names its release. One that is gone, or has lost its marks, may be of any in its namespace.
    async fn narrow_to_release(&mut self, api: &Api, catalog: &Catalog) {
        let Some(path) = self.object.as_ref().and_then(|object| Api::path_of(object, catalog)) else {
            return;
        };
        let text = api.text(&path).await.unwrap_or_default();
        let live = Object::parse(&text).unwrap_or_default();
        if let Some((name, namespace)) = release::named_by(&live) {
            self.releases.namespaces = Some([namespace.into()].into());
            self.releases.name = Some(name.into());
        }
    }
}

pub async fn load_with_cluster(config: Config, api: &Api, focus: &mut Focus) -> anyhow::Result<Loaded> {
    let mut discovery = Discovery::new(api.clone());
    // Charts need the cluster's APIs, and only what they declare tells which schemas to load.
    let catalog = Arc::new(discovery.catalog(&|_, _| false).await?);
    focus.narrow_to_release(api, &catalog).await;
    let owners = load_owners(api, &config.appliers, &catalog, focus).await;
    let (declared, errors) = load_once(config, Cluster::Known(catalog)).await?;
    let snapshot =
        declared.with_catalog(discovery.catalog(&|group, kind| declared.needs_schema(group, kind)).await?);
    Ok(Loaded { snapshot, owners, errors })
}

pub async fn load_owners(
    api: &Api,
    appliers: &[Applier],
    catalog: &Catalog,
    Focus { namespaces, releases, .. }: &Focus,
) -> Owners {
    let mut owners = api.read_owners(appliers, catalog, namespaces).await;
    for namespace in [None].into_iter().chain(namespaces.first().map(|namespace| Some(&**namespace))) {
        let destinations = Destination::all(&owners, appliers, namespace);
        let located = api.locate(destinations.iter().collect(), &owners, appliers, catalog).await;
        for (destination, _) in located.iter().filter(|(_, is_local)| *is_local) {
            owners.set_destination(destination, true);
        }
    }
    owners.releases = api.read_releases(appliers, &owners, releases).await;
    owners
}

pub async fn load_alone(config: Config) -> anyhow::Result<Loaded> {
    let (snapshot, errors) = load_once(config, Cluster::Absent).await?;
    Ok(Loaded { snapshot, owners: Owners::default(), errors })
}
