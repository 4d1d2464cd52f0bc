//! Keeps one policy report for each namespace with drift, and one for the rest of the cluster.

use std::collections::BTreeMap;

use anyhow::Context;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::report_contents::{Contents, Findings, SOURCE};
use crate::cluster::{Api, ApiError};
use crate::kubernetes::{Catalog, guess_plural};
use crate::telemetry::Metrics;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The first that is installed is used, as a dashboard that reads both would show each result twice.
const FORMATS: [Format; 2] = [
    Format { group: "openreports.io", version: "v1alpha1", kinds: ["Report", "ClusterReport"] },
    Format { group: "wgpolicyk8s.io", version: "v1alpha2", kinds: ["PolicyReport", "ClusterPolicyReport"] },
];

struct Format {
    group: &'static str,
    version: &'static str,
    /// For a namespace, and for the cluster.
    kinds: [&'static str; 2],
}

pub struct Reports<'r> {
    pub api: &'r Api,
    pub catalog: &'r Catalog,
    pub metrics: &'r Metrics,
    /// Of each report. It tells two installations apart.
    pub name: &'r str,
}

impl Format {
    fn kind(&self, namespace: &str) -> &'static str {
        self.kinds[usize::from(namespace.is_empty())]
    }

    fn path(&self, kind: &str, namespace: &str, name: &str) -> String {
        Api::path(self.group, self.version, namespace, &guess_plural(kind), name)
    }
}

impl Reports<'_> {
    /// Makes the reports say this and no more. One that fails does not hold up the others.
    pub async fn publish(&self, findings: Findings) -> anyhow::Result<()> {
        let is_served = |format: &Format, kind| {
            self.catalog
                .get(format.group, kind)
                .is_some_and(|resource| resource.version(format.version).is_some())
        };
        let (mut findings, mut outcome) = (Some(findings), Ok(()));
        for format in FORMATS.iter().filter(|format| format.kinds.iter().all(|kind| is_served(format, kind)))
        {
            outcome = outcome.and(self.reconcile(format, findings.take().unwrap_or_default()).await);
        }
        anyhow::ensure!(
            findings.is_none(),
            "neither the CRDs of openreports.io nor those of wgpolicyk8s.io are installed"
        );
        outcome
    }

    async fn reconcile(&self, format: &Format, Findings(mut wanted): Findings) -> anyhow::Result<()> {
        let mut existing =
            self.existing(format).await.with_context(|| format!("cannot list {}", format.group))?;
        let (mut of_cluster, mut outcome) = (wanted.remove(""), Ok(()));
        for (namespace, contents) in wanted {
            match self.write(format, &namespace, &contents, existing.remove(&namespace)).await {
                // The namespace is missing too, or on its way out.
                Err(error) if error.code == Some(404) || error.to_string().contains("being terminated") => {
                    of_cluster.get_or_insert_default().absorb(contents)
                }
                written => outcome = outcome.and(written),
            }
        }
        if let Some(contents) = of_cluster {
            outcome = outcome.and(self.write(format, "", &contents, existing.remove("")).await);
        }
        for namespace in existing.keys() {
            match self.api.delete(&format.path(format.kind(namespace), namespace, self.name)).await {
                Ok(()) => self.metrics.incidents.report_writes.with_label_values(&["delete"]).inc(),
                Err(error) if error.code == Some(404) => {}
                failed => outcome = outcome.and(failed),
            }
        }
        outcome.with_context(|| format!("cannot write {}", format.group))
    }

    /// Ours, by namespace.
    async fn existing(&self, format: &Format) -> Result<BTreeMap<String, Value>, ApiError> {
        let mut existing = BTreeMap::new();
        let (name, label) = (format!("metadata.name={}", self.name), format!("{MANAGED_BY}={SOURCE}"));
        let query = format!("?fieldSelector={}&labelSelector={}", Api::escape(&name), Api::escape(&label));
        for kind in format.kinds {
            let mut keep = |item: &str| {
                let report: Value = serde_json::from_str(item)?;
                let fields = json!({"summary": report["summary"], "results": report["results"]});
                existing.insert(report["metadata"]["namespace"].as_str().unwrap_or_default().into(), fields);
                Ok(())
            };
            self.api.list(&(format.path(kind, "", "") + &query), &mut keep).await?;
        }
        Ok(existing)
    }

    async fn write(
        &self,
        format: &Format,
        namespace: &str,
        contents: &Contents,
        existing: Option<Value>,
    ) -> Result<(), ApiError> {
        let (kind, mut report) =
            (format.kind(namespace), contents.fields(existing.as_ref(), Timestamp::now()));
        if existing.as_ref() == Some(&report) {
            return Ok(());
        }
        report["apiVersion"] = format!("{}/{}", format.group, format.version).into();
        report["kind"] = kind.into();
        report["metadata"] = json!({"name": self.name, "labels": {MANAGED_BY: SOURCE}});
        self.api.apply(&format.path(kind, namespace, self.name), &report).await?;
        self.metrics.incidents.report_writes.with_label_values(&["write"]).inc();
        Ok(())
    }
}
