//! `adopt --write`, on a real API server with the real git, kustomize and helm. The tests stand in for the controllers.

mod closing;
mod helm;
mod manifests;
mod properties;
mod refusals;

use std::process::Command;

use serde_json::{Value, json};

use super::support::{ARGO, HELM, KUSTOMIZE, Scene, kustomize, owner};
use crate::support::{Ran, run};

/// The objects in `text`.
fn objects(text: &str) -> Vec<Value> {
    let documents = text.split("\n---").map(crate::support::yaml);
    documents.filter(|object| object["kind"].is_string()).collect()
}

impl Scene {
    /// Every write is let in, and Flux has a source for the project's repository.
    fn annotating() -> Self {
        let scene = Self::following("scan: {enabled: false}");
        scene.add_source("GitRepository", "shop", &scene.project.repo.url());
        scene
    }

    fn add_source(&self, kind: &str, name: &str, url: &str) {
        self.put(&json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": {"name": name}, "spec": {"url": url}}));
    }

    fn put(&self, object: &Value) {
        self.cluster.admin(&["apply", "-f-"], &object.to_string()).ok();
    }

    /// The owner `shop/shop` of this applier, for a folder of the repository, with more of a spec.
    fn owner_of(&self, manager: &str, path: &str, more: Value) -> Value {
        let source = json!({"kind": "GitRepository", "name": "shop"});
        let mut spec = match manager {
            ARGO => {
                json!({"source": {"repoURL": self.project.repo.url(), "path": path}, "destination": {"namespace": "shop"}})
            }
            KUSTOMIZE => json!({"sourceRef": source, "path": path, "targetNamespace": "shop"}),
            HELM => json!({"releaseName": "web", "chart": {"spec": {"chart": path, "sourceRef": source}}}),
            _ => unreachable!(),
        };
        json_patch::merge(&mut spec, &more);
        owner(manager, spec)
    }

    fn build(&self, folder: &str) -> Vec<Value> {
        objects(&kustomize(&self.project, &format!("repo/{folder}")))
    }

    /// The chart in `repo/chart` as the release `web`. Each of `values` is a file's name or its content.
    fn template(&self, values: &[&str]) -> Vec<Value> {
        let mut helm = Command::new("helm");
        helm.args(["template", "web", "chart", "--namespace=shop"]).current_dir(&self.project.repo.path);
        for (index, values) in values.iter().enumerate() {
            let file = if values.ends_with(".yaml") {
                values.into()
            } else {
                self.project.write(&format!("{index}.yaml"), values)
            };
            helm.arg("--values").arg(file);
        }
        objects(&run(&mut helm, "").ok())
    }

    fn apply_all(&self, manager: &str, objects: Vec<Value>) {
        objects.into_iter().for_each(|object| self.apply(manager, object));
    }

    fn edit(&self, command: &str) {
        self.cluster.kubectl("dev", command).ok();
    }

    fn write(&self, object: &str) -> Ran {
        self.driftgate(&format!("adopt {object} --write repo"))
    }

    /// Writes twice, commits, and gives the names of the files that changed.
    #[track_caller]
    fn adopt_and_commit(&self, object: &str) -> String {
        let repo = &self.project.repo;
        let written = self.write(object).exits(0);
        assert!(
            written.stdout.starts_with("--- ") && !written.output().contains("planted"),
            "{}",
            written.output()
        );
        let (changed, diff) = (repo.git(&["status", "--porcelain"]), repo.git(&["diff"]));
        let again = self.write(object).exits(0);
        assert_eq!(
            (&*again.stdout, repo.git(&["status", "--porcelain"]), repo.git(&["diff"])),
            ("", changed.clone(), diff)
        );
        repo.commit(&[]);
        changed.split_whitespace().skip(1).step_by(2).collect::<Vec<_>>().join(" ")
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.project.repo.path.join(name)).unwrap()
    }
}
