//! Reads git and a cluster once, for the commands that do not keep running.

use std::path::PathBuf;
use std::sync::Arc;

use crate::cluster::{Api, Discovery};
use crate::config::Config;
use crate::declared::{Owners, Snapshot};
use crate::render::Cluster;
use crate::sync::load_once;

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
            Some(file) => Api::connect_with(file, self.context.clone()).await,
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

pub async fn load_with_cluster(config: Config, api: &Api) -> anyhow::Result<Loaded> {
    let mut discovery = Discovery::new(api.clone());
    // Charts need the cluster's APIs, and only what they declare tells which schemas to load.
    let catalog = Arc::new(discovery.catalog(&|_, _| false).await?);
    let owners = api.read_owners(&config.appliers, &catalog).await;
    let (declared, errors) = load_once(config, Cluster::Known(catalog)).await?;
    let snapshot =
        declared.with_catalog(discovery.catalog(&|group, kind| declared.needs_schema(group, kind)).await?);
    Ok(Loaded { snapshot, owners, errors })
}

pub async fn load_alone(config: Config) -> anyhow::Result<Loaded> {
    let (snapshot, errors) = load_once(config, Cluster::Absent).await?;
    Ok(Loaded { snapshot, owners: Owners::default(), errors })
}
