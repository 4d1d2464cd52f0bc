//! What `--close` says of the edits that git lacks, before it resumes Flux.

use serde_json::json;

use crate::incidents::support::{HOTFIX, KUSTOMIZE, Scene};
use crate::support::{WEB, assert_has, yaml};

#[test]
fn it_names_just_the_fields_that_git_lacks_or_says_that_it_cannot_tell() {
    let scene = Scene::annotating();
    scene.project.repo.commit(&[("apps/web.yaml", WEB)]);
    let mut owner = scene.owner_of(KUSTOMIZE, "apps", json!({}));
    owner["status"] = json!({"observedGeneration": 1});
    scene.put(&owner);
    scene.apply(KUSTOMIZE, yaml(WEB));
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
