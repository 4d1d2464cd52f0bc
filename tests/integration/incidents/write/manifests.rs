//! Which file an edit goes to, and that the rest of the file stays.

use serde_json::json;

use crate::appliers::support::Way;
use crate::incidents::support::{ARGO, HOTFIX, KUSTOMIZE, Scene, assert_one_error};
use crate::support::{Project, WEB, assert_has, yaml};

#[test]
fn a_plain_manifest_keeps_its_comments_quotes_and_line_ends() {
    let scene = Scene::annotating();
    let web =
        WEB.replace("replicas: 3", "replicas: 3  # one a zone").replace("shop/web:1.4.0", "'shop/web:1.4.0'");
    let saved = |text: &str| format!("\u{feff}# The shop\n---\n{text}").replace('\n', "\r\n");
    scene.project.repo.commit(&[("apps/web.yaml", &saved(&web))]);
    scene.put(&scene.owner_of(ARGO, "apps", json!({})));
    scene.apply(ARGO, yaml(WEB));
    scene.edit(HOTFIX);
    scene.edit("scale deploy/web --replicas=5");
    assert_eq!(scene.adopt_and_commit("deploy/web"), "apps/web.yaml");
    assert_eq!(
        scene.file("apps/web.yaml"),
        saved(&web.replace("1.4.0", "hotfix").replace("replicas: 3", "replicas: 5"))
    );
}

#[test]
fn a_shared_base_stays_and_the_overlay_gets_images_replicas_or_a_patch() {
    let scene = Scene::annotating();
    let overlay = "# Production\nnamePrefix: prod-\nresources:\n  - ../base\npatches:\n  - path: mode.yaml\n";
    let patch =
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {minReadySeconds: 10}}\n";
    scene.project.repo.commit(&[
        ("base/web.yaml", WEB),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("production/kustomization.yaml", overlay),
        ("production/mode.yaml", patch),
    ]);
    scene.put(&scene.owner_of(KUSTOMIZE, "./production", json!({})));
    let adopt = |command: &str| {
        scene.apply_all(KUSTOMIZE, scene.build("production"));
        scene.edit(command);
        scene.adopt_and_commit("deploy/prod-web")
    };
    assert_eq!(adopt("set env deploy/prod-web MODE=safe"), "base/web.yaml");
    assert_eq!(adopt(r#"patch deploy/prod-web -p {"spec":{"minReadySeconds":20}}"#), "production/mode.yaml");

    scene.project.repo.commit(&[("staging/kustomization.yaml", "resources: [../base]")]);
    for command in [
        "set image deploy/prod-web app=shop/web:hotfix",
        "set image deploy/prod-web app=shop/web:2.0",
        "scale deploy/prod-web --replicas=5",
        "set env deploy/prod-web RETRIES=5",
    ] {
        assert_eq!(adopt(command), "production/kustomization.yaml");
    }
    let written = scene.file("production/kustomization.yaml");
    assert!(written.starts_with(overlay), "{written}");
    let written = yaml(&written);
    assert_eq!(written["images"], json!([{"name": "shop/web", "newTag": "2.0"}]));
    assert_eq!(written["replicas"], json!([{"name": "web", "count": 5}]));
    assert_eq!(written["patches"].as_array().unwrap().len(), 2);

    assert_eq!(adopt("set env deploy/prod-web RETRIES=6"), "production/kustomization.yaml");
    assert_eq!(yaml(&scene.file("production/kustomization.yaml"))["patches"].as_array().unwrap().len(), 2);
}

#[test]
fn an_override_in_the_owner_is_changed_there() {
    let scene = Scene::annotating();
    let owner = scene.owner_of(
        KUSTOMIZE,
        "apps",
        json!({"images": [{"name": "shop/web", "newName": "shop/web", "newTag": "1.5.0"}]}),
    );
    scene
        .project
        .repo
        .commit(&[("apps/web.yaml", WEB), ("clusters/shop.yaml", &serde_saphyr::to_string(&owner).unwrap())]);
    scene.put(&owner);
    scene.apply(KUSTOMIZE, yaml(&WEB.replace("1.4.0", "1.5.0")));
    // In the manifest, this would render as well.
    scene.edit("set image deploy/web app=mirror/web:hotfix");
    scene.edit("set env deploy/web MODE=safe");
    assert_eq!(scene.adopt_and_commit("deploy/web"), "apps/web.yaml clusters/shop.yaml");
    assert_eq!(scene.file("apps/web.yaml"), WEB.replace("live", "safe"));
}

#[test]
fn a_listed_source_takes_edits_deletions_and_unmanaged_objects() {
    let files = [("web.yaml", WEB), ("kustomization.yaml", "resources:\n- web.yaml  # the shop\n")];
    let scene = Scene::of(Project::new("scan: {enabled: false}", &files));
    scene.apply_as_is(KUSTOMIZE, WEB);
    scene.project.repo.git(&["clone", ".", "../clone"]);
    let clone = crate::support::Repo { path: scene.project.path("clone") };
    let write = |object: &str| {
        let written = scene.driftgate(&format!("adopt {object} --config config.yaml --write clone")).ok();
        assert_eq!(scene.driftgate(&format!("adopt {object} --config config.yaml --write clone")).ok(), "");
        clone.commit(&[]);
        scene.project.repo.git(&["pull", "../clone"]);
        scene.driftgate("diff --config config.yaml -n shop --fail-on unmanaged").ok();
        written
    };
    scene.edit(HOTFIX);
    assert_has(&write("deploy/web"), &["--- a/web.yaml", "+          image: shop/web:hotfix"]);
    scene.edit("create configmap flags --from-literal=on=no");
    assert_has(
        &write("configmap/flags"),
        &["--- /dev/null\n+++ b/configmap-flags.yaml", "+- configmap-flags.yaml"],
    );
    scene.edit("delete deploy/web");
    assert_has(&write("deploy/web"), &["$patch: delete"]);
}

#[test]
fn an_unmanaged_object_goes_to_the_folder_that_deploys_its_namespace() {
    let scene = Scene::annotating();
    scene.project.repo.commit(&[("apps/web.yaml", WEB), ("more/README", "")]);
    let owner = |name: &str| {
        let mut owner = scene.owner_of(KUSTOMIZE, name, json!({}));
        owner["metadata"]["name"] = name.into();
        owner["status"] = json!({"inventory": {"entries": [{"id": "shop_web_apps_Deployment", "v": "v1"}]}});
        scene.put(&owner);
    };
    owner("apps");
    scene.edit("create service clusterip api --tcp=80:8080");
    assert_eq!(scene.adopt_and_commit("service/api"), "apps/service-api.yaml");
    assert_eq!(yaml(&scene.file("apps/service-api.yaml"))["spec"]["ports"][0]["targetPort"], 8080);

    owner("more");
    scene.edit("create configmap flags --from-literal=a=b");
    assert_one_error(
        scene.write("configmap/flags"),
        "several folders deploy beside ConfigMap shop/flags; give one to --write: apps, more",
    );
    assert_has(
        &scene.driftgate("adopt configmap/flags --write repo/more").ok(),
        &["+++ b/more/configmap-flags.yaml"],
    );
}

#[test]
fn a_link_inside_the_checkout_is_followed_and_a_default_that_has_come_to_differ_is_written() {
    let scene = Scene::annotating();
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  ports: [{port: 80}]\n";
    scene.project.repo.commit(&[("real/web.yaml", service), ("apps/README", "")]);
    std::os::unix::fs::symlink("../real/web.yaml", scene.project.path("repo/apps/web.yaml")).unwrap();
    scene.project.repo.commit(&[]);
    let mut owner = scene.owner_of(ARGO, "apps", json!({}));
    owner["metadata"]["name"] = "store".into();
    scene.put(&owner);
    Way::ArgoClientSide.apply(&scene.cluster, service);
    let patch = json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}, {"op": "add", "path": "/spec/type", "value": "NodePort"}]);
    scene.edit(&format!("patch service/web --type=json -p {patch}"));
    assert_eq!(scene.adopt_and_commit("service/web"), "real/web.yaml");
    assert_eq!(
        yaml(&scene.file("apps/web.yaml"))["spec"],
        json!({"type": "NodePort", "ports": [{"port": 81, "targetPort": 80}]})
    );
}

#[test]
fn an_overlay_that_another_owner_deploys_too_is_left_to_both() {
    let scene = Scene::annotating();
    let mut owner = scene.owner_of(KUSTOMIZE, "apps", json!({"namePrefix": "a-"}));
    let text = serde_saphyr::to_string(&owner).unwrap();
    scene.project.repo.commit(&[
        ("apps/web.yaml", WEB),
        ("apps/kustomization.yaml", "resources: [web.yaml]"),
        ("shop.yaml", &text),
    ]);
    scene.put(&owner);
    owner["metadata"]["name"] = "other".into();
    scene.put(&owner);
    scene.apply(KUSTOMIZE, yaml(&WEB.replace("name: web", "name: a-web")));
    scene.edit("scale deploy/a-web --replicas=5");
    assert_eq!(scene.adopt_and_commit("deploy/a-web"), "shop.yaml");
    assert_eq!(yaml(&scene.file("shop.yaml"))["spec"]["patches"][0]["target"]["name"], "web");
}
