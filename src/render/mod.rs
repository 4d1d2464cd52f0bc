//! Turns a source's files into declared objects: plain manifests, or the output of kustomize or helm.

mod build_environment;
mod chart;
mod chart_repository;
mod encrypted;
mod envsubst;
mod helm;
mod kustomization;
mod kustomize;
mod manifest;
mod overrides;
mod plain;
mod random;
mod redact;
mod selection;
mod source;
mod sourceignore;
mod usage;
mod values;
mod variables;
mod workspace;

use std::sync::Arc;

use crate::kubernetes::Catalog;
pub use chart_repository::{ChartCache, pull_chart};
pub use envsubst::expand as expand_variables;
pub use helm::AwaitsCluster;
#[cfg(any(test, fuzzing))]
pub use manifest::Manifests;
pub use overrides::image_override;
pub use source::SourceRenderer;
pub use workspace::{KUSTOMIZATION_FILES, NeedsNetwork};

/// What a render can know about the cluster.
#[derive(Clone)]
pub enum Cluster {
    Absent,
    /// There is one, but it has not answered yet.
    Unknown,
    Known(Arc<Catalog>),
}

/// Whether a render could not be made yet, which says nothing against its source.
pub fn is_postponed(error: &anyhow::Error) -> bool {
    error.is::<AwaitsCluster>() || error.is::<NeedsNetwork>()
}

impl Cluster {
    fn catalog(&self) -> Option<&Catalog> {
        match self {
            Self::Known(catalog) => Some(catalog),
            _ => None,
        }
    }
}
