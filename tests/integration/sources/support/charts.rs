use std::process::Command;

use serde_json::json;

use super::config_map;
use crate::support::{Project, run};

/// helm with a home of its own in the project, trusting the project's CA.
pub fn helm(project: &Project) -> Command {
    let mut helm = Command::new("helm");
    helm.current_dir(project.path("")).env("SSL_CERT_FILE", project.path("tls/ca.crt"));
    for home in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
        helm.env(home, project.path("helm"));
    }
    helm
}

/// Packs the chart `far`, with one ConfigMap named after the release, for the git server to serve:
/// in the chart repository `folder`, and in the OCI repository `registry/far`.
pub fn publish_chart(project: &Project, folder: &str, version: &str, value: &str) {
    let descriptor = json!({"apiVersion": "v2", "name": "far", "version": version}).to_string();
    project.write("far/Chart.yaml", &descriptor);
    project.write("far/values.yaml", "{}");
    project.write("far/templates/a.yaml", &config_map("{{ .Release.Name }}", value));
    run(helm(project).args(["package", "far", "--destination", folder]), "").ok();
    run(helm(project).args(["repo", "index", folder]), "").ok();

    let store = |kind: &str, name: &str, bytes: &[u8]| {
        std::fs::write(project.write(&format!("v2/registry/far/{kind}/{name}"), ""), bytes).unwrap();
    };
    let blob = |media_type: &str, bytes: &[u8]| {
        store("blobs", &oci_digest(bytes), bytes);
        json!({"mediaType": format!("application/vnd.cncf.helm.{media_type}"), "digest": oci_digest(bytes), "size": bytes.len()})
    };
    let archive = std::fs::read(project.path(&format!("{folder}/far-{version}.tgz"))).unwrap();
    let manifest = json!({
        "schemaVersion": 2,
        "config": blob("config.v1+json", descriptor.as_bytes()),
        "layers": [blob("chart.content.v1.tar+gzip", &archive)],
    });
    let manifest = manifest.to_string();
    for name in [version, &oci_digest(manifest.as_bytes())] {
        store("manifests", name, manifest.as_bytes());
    }
}

pub fn oci_digest(bytes: &[u8]) -> String {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes);
    digest.as_ref().iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}
