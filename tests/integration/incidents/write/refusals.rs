//! What is refused, with one line and nothing written.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::incidents::support::{HOTFIX, KUSTOMIZE, Scene, assert_one_error};
use crate::support::{Repo, WEB, assert_has, yaml};

#[test]
fn nothing_is_written_where_it_is_not_safe() {
    let scene = Scene::annotating();
    let repo = &scene.project.repo;
    let start = repo.commit(&[("apps/web.yaml", WEB)]);
    scene.put(&scene.owner_of(KUSTOMIZE, "apps", json!({"postBuild": {"substitute": {"TAG": "1.4.0"}}})));
    scene.apply(KUSTOMIZE, yaml(WEB));
    scene.edit(HOTFIX);
    let refuses = |says: &str| {
        let before = (repo.git(&["status", "--porcelain"]), repo.git(&["diff"]));
        assert_one_error(scene.write("deploy/web"), says);
        assert_eq!((repo.git(&["status", "--porcelain"]), repo.git(&["diff"])), before);
        repo.git(&["reset", "--hard", &start]);
    };

    Repo::new(scene.project.path("other")).commit(&[("apps/web.yaml", WEB)]);
    let into = |folder: &str| scene.driftgate(&format!("adopt deploy/web --write {folder}"));
    assert_one_error(
        into("other"),
        &format!("is a checkout of another repository: none of its remotes is {}", repo.url()),
    );
    assert_one_error(into("tls"), "tls is not a git checkout");
    assert_one_error(into("absent"), "cannot read absent");

    scene.project.write("repo/apps/web.yaml", &format!("# mine\n{WEB}"));
    refuses("apps/web.yaml has uncommitted changes");

    let outside = scene.project.write("outside/web.yaml", WEB);
    for (link, target, says) in [
        ("apps/web.yaml", &*outside, "web.yaml is a symlink that leads to no file inside"),
        ("apps", outside.parent().unwrap(), "apps is a link that leaves the checkout"),
    ] {
        repo.git(&["rm", "-r", "apps"]);
        std::fs::create_dir_all(repo.path.join(link).parent().unwrap()).unwrap();
        symlink(target, repo.path.join(link)).unwrap();
        repo.commit(&[]);
        refuses(says);
    }
    repo.commit(&[("apps/kustomization.yaml", "resources: [../../outside/web.yaml]")]);
    refuses("leads out of the repository");
    assert_eq!(std::fs::read_to_string(outside).unwrap(), WEB);

    let sops = "sops: {mac: 'ENC[AES256_GCM,data:a]'}\n";
    for (manifest, says) in [
        (WEB.replace("1.4.0", "${TAG}"), "image of Deployment shop/web is substituted from a ${VAR}"),
        (
            WEB.replace("shop/web:1.4.0", "'ENC[AES256_GCM,data:a]'") + sops,
            "image of Deployment shop/web is encrypted",
        ),
        (WEB.replace("live", "'ENC[AES256_GCM,data:a]'") + sops, "apps/web.yaml is encrypted with SOPS"),
        (
            WEB.replace("replicas: 3", "replicas: 4"),
            "would not match the cluster: it also differs in spec.replicas",
        ),
        (WEB.replace("name: web", "name: api"), "do not render Deployment shop/web"),
        (format!("{WEB}  : [\n"), "web.yaml:"),
    ] {
        repo.commit(&[("apps/web.yaml", &manifest)]);
        refuses(says);
    }
    scene.put(&scene.owner_of(KUSTOMIZE, "../outside", json!({})));
    refuses("`path` leads out of the repository");
}

#[test]
fn no_secret_is_written_or_shown() {
    let scene = Scene::annotating();
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: login, labels: {tier: gold}}, stringData: {key: planted}}\n";
    let web = WEB.replace("{name: MODE, value: live}", "{name: DB_PASSWORD, value: planted}");
    scene.project.repo.commit(&[("apps/login.yaml", secret), ("apps/web.yaml", &web)]);
    scene.put(&scene.owner_of(KUSTOMIZE, "apps", json!({})));
    scene.apply(KUSTOMIZE, yaml(&secret.replace("stringData: {key: planted}", "data: {key: cGxhbnRlZA==}")));
    scene.apply(KUSTOMIZE, yaml(&web));

    scene.edit("label --overwrite secret/login tier=silver");
    scene.edit(r#"patch secret/login -p {"stringData":{"key":"by-hand"}}"#);
    let written = scene.write("secret/login").exits(1).output();
    assert_has(&written, &["tier: silver", "but for what is left out", "Left out data.key"]);
    assert!(!written.contains("planted") && !written.contains("by-hand"), "{written}");
    assert_eq!(scene.file("apps/login.yaml"), secret.replace("gold", "silver"));
    scene.project.repo.commit(&[]);

    scene.edit("set env deploy/web DB_PASSWORD=by-hand");
    assert_one_error(scene.write("deploy/web"), "credential");
    scene.edit("set env deploy/web DB_PASSWORD-");
    assert_eq!(scene.adopt_and_commit("deploy/web"), "apps/web.yaml");
}
