//! The whole course of an incident in `reject` mode, as `docs/incidents.md` tells it.

use serde_json::json;

use super::support::{HOTFIX, KUSTOMIZE, Scene, kustomize, owner};
use crate::support::{BINARY, Project, WEB, assert_has, eventually, run};

const KUSTOMIZATION: &str = "\
namespace: shop
resources: [web.yaml]
labels: [{pairs: {kustomize.toolkit.fluxcd.io/name: shop, kustomize.toolkit.fluxcd.io/namespace: shop}}]
";
const FILES: &[(&str, &str)] = &[("web.yaml", WEB), ("kustomization.yaml", KUSTOMIZATION)];
const IMAGE: &str = "spec.template.spec.containers[name=app].image";

#[test]
fn a_hotfix_goes_back_to_git_through_a_followed_applier() {
    let scene = Scene::following("mode: reject");
    scene.project.repo.commit(FILES);
    play(&scene, "`spec.patches` of Kustomization shop/shop, or make the same change in ./apps", |_| {});
}

#[test]
fn a_hotfix_goes_back_to_a_listed_source() {
    let scene = Scene::of(Project::new("mode: reject\npollInterval: 1s", FILES));
    let destination = format!("in the kustomization of {}", scene.project.repo.url());
    play(&scene, &destination, |commit| scene.server.await_revision(commit));
}

fn play(scene: &Scene, destination: &str, await_commit: impl Fn(&str)) {
    let (cluster, reconcile) =
        (&scene.cluster, || scene.apply_as_is(KUSTOMIZE, &kustomize(&scene.project, "repo")));
    scene.create(&owner(KUSTOMIZE, json!({"path": "./apps"})));
    reconcile();
    eventually("it is guarded", || cluster.kubectl("dev", &format!("{HOTFIX} --dry-run=server")).code == 1);

    // Refused, and opened with the command that the refusal prints.
    let refusal = cluster.kubectl("dev", HOTFIX).exits(1).stderr;
    let command = refusal.lines().find_map(|line| line.strip_prefix("or: driftgate ")).unwrap();
    let command = format!("'{BINARY}' {} --pause", command.replace("<reason>", "checkout is down"));
    let opened = run(cluster.client("sh").args(["-c", &command]), "").ok();
    assert_has(
        &opened,
        &["Deployment shop/web is open until", "for 30m", "Kustomization shop/shop is paused"],
    );
    assert_eq!(scene.annotations("deploy/web")["kustomize.toolkit.fluxcd.io/reconcile"], "disabled");
    assert_has(
        &scene.driftgate("break-glass").ok(),
        &["Deployment shop/web is open", "paused: checkout is down"],
    );

    // Edited.
    cluster.kubectl("dev", HOTFIX).ok();
    cluster.kubectl("dev", "set env deploy/web MODE- RETRIES=5").ok();
    let text = scene.driftgate("diff --config config.yaml deploy/web").exits(1).stdout;
    assert_has(
        &text,
        &[IMAGE, "by dev at 20", "Z: checkout is down", "by admin at 20", "paused the applier"],
    );
    let report = scene.driftgate("diff --config config.yaml deploy/web -o json").json();
    let image =
        report["objects"][0]["drift"].as_array().unwrap().iter().find(|it| it["path"] == IMAGE).unwrap();
    assert_eq!((&image["by"], &image["why"]), (&json!("dev"), &json!("checkout is down")));
    image["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();

    // Adopted and committed. The pause stays out of git.
    let adopted = scene.driftgate("adopt --config config.yaml deploy/web").exits(0);
    assert_has(&adopted.stderr, &[destination, "it pauses the applier"]);
    assert!(
        !adopted.stdout.contains("fluxcd") && !adopted.stdout.contains("driftgate"),
        "{}",
        adopted.stdout
    );
    let patched = format!("{KUSTOMIZATION}patches:\n{}", adopted.stdout);
    await_commit(&scene.project.repo.commit(&[("kustomization.yaml", &patched)]));

    // Applied, closed and clean.
    let hotfixed = cluster.get("deploy/web")["spec"].take();
    reconcile();
    assert_has(&scene.driftgate("break-glass deploy/web --close").ok(), &["no longer paused", "is closed"]);
    reconcile();
    assert_eq!(cluster.get("deploy/web")["spec"], hotfixed);
    assert_eq!(scene.annotations("deploy/web"), json!(null));
    assert_has(&scene.driftgate("diff --config config.yaml").ok(), &["1 in sync, 0 drifted"]);
    assert_eq!(scene.driftgate("break-glass").ok(), "Nothing is open.\n");
    let undo = cluster.kubectl("dev", "set image deploy/web app=shop/web:1.4.0").exits(1);
    assert_has(&undo.stderr, &[r#"git has "shop/web:hotfix""#]);
}
