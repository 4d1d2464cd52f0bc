//! What `--close` says of the edits that git lacks, before it resumes Flux.

use serde_json::json;

use crate::incidents::support::{HOTFIX, KUSTOMIZE, Scene};
use crate::support::{WEB, assert_has, beside, yaml};

/// With a Kustomization that a controller has reconciled before.
fn deployed() -> Scene {
    let scene = Scene::annotating();
    scene.project.repo.commit(&[("apps/web.yaml", WEB)]);
    let mut owner = scene.owner_of(KUSTOMIZE, "apps", json!({}));
    owner["status"] = json!({"observedGeneration": 1});
    scene.put(&owner);
    scene.apply(KUSTOMIZE, yaml(WEB));
    scene
}

#[test]
fn it_names_just_the_fields_that_git_lacks_or_says_that_it_cannot_tell() {
    let scene = deployed();
    let close = || {
        scene.driftgate("break-glass deploy/web --reason x --pause").ok();
        scene.driftgate("break-glass deploy/web --close --timeout 1s").exits(0)
    };
    scene.edit(HOTFIX);
    scene.adopt_and_commit("deploy/web");
    let closed = close();
    assert_has(&closed.stdout, &["no longer paused", "1 field edited by hand and not yet deployed"]);
    assert_eq!(
        closed.stderr,
        "warning: its record is not up to date, as Kustomization shop/shop has not reconciled within 1s\n"
    );
    assert!(scene.annotations("kustomization/shop")["reconcile.fluxcd.io/requestedAt"].is_string());

    scene.edit("set env deploy/web RETRIES=5");
    let lacking = "will revert spec.template.spec.containers[name=app].env[name=RETRIES] of Deployment shop/web, as git does not";
    assert_has(&close().stderr, &[lacking]);

    scene.add_source("GitRepository", "shop", &format!("{}-absent", scene.project.repo.url()));
    assert_has(&close().stderr, &[".image", "RETRIES", "unless git has that by now (your git cannot fetch"]);
}

#[test]
fn flux_is_made_to_apply_an_object_that_already_matches() {
    let scene = deployed();
    scene.edit("scale deploy/web --replicas=5");
    scene.adopt_and_commit("deploy/web");
    // As kustomize-controller does, this applies a matching object only if kubectl has a field on it.
    let reconcile = || {
        let requested = scene.annotations("kustomization/shop")["reconcile.fluxcd.io/requestedAt"].take();
        let managers =
            scene.cluster.get("deploy/web --show-managed-fields")["metadata"]["managedFields"].take();
        let is_kubectls = |entry: &serde_json::Value| {
            entry["manager"].as_str().unwrap().starts_with("kubectl") && entry["subresource"].is_null()
        };
        if managers.as_array().unwrap().iter().any(is_kubectls) {
            scene.apply(KUSTOMIZE, yaml(&scene.file("apps/web.yaml")));
        }
        let handled = json!({"status": {"lastHandledReconcileAt": requested}});
        scene
            .cluster
            .admin(&["patch", "kustomization/shop", "--type=merge", "-p", &handled.to_string()], "")
            .ok();
    };
    beside(reconcile, || {
        assert_has(&scene.driftgate("break-glass deploy/web --close").ok(), &["is up to date"])
    });
    scene.driftgate("diff deploy/web").ok();
    assert_eq!(scene.annotations("deploy/web"), json!(null));
}
