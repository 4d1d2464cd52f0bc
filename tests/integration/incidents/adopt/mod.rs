//! `adopt`: the real kustomize with its patches must make git say what the cluster has.

pub mod edits;

use serde_json::{Value, json};

use super::support::{KUSTOMIZE, Scene, assert_one_error, kustomize, owner};
use crate::support::{Project, Ran, WEB, assert_has, run, yaml};

const SEED: u64 = 14;
const ROUNDS: usize = 12;

#[test]
fn after_any_hand_edits_the_patches_make_diff_clean() {
    let (scene, mut random) = (Scene::following("scan: {enabled: false}"), fastrand::Rng::with_seed(SEED));
    let list = |items: &[Value]| json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let marks =
        json!({"kustomize.toolkit.fluxcd.io/name": "shop", "kustomize.toolkit.fluxcd.io/namespace": "shop"});
    let objects: Vec<_> = (0..ROUNDS).flat_map(edits::objects).collect();
    // With quotes on all text, whose style kustomize would pass on to a number.
    let manifests: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
    let base = json!({"namespace": "shop", "resources": ["all.yaml"], "labels": [{"pairs": marks}]});
    let build = |patches: &[Value]| {
        let mut kustomization = base.clone();
        kustomization["patches"] = patches.into();
        scene.project.write("overlay/kustomization.yaml", &kustomization.to_string());
        scene.project.write("overlay/all.yaml", &manifests);
        scene.project.write("built/all.yaml", &kustomize(&scene.project, "overlay"))
    };
    scene.project.write("listed.yaml", "sources: [{name: built, path: built, namespace: shop}]");
    scene.create(&owner(KUSTOMIZE, json!({})));
    scene.apply_as_is(KUSTOMIZE, &std::fs::read_to_string(build(&[])).unwrap());

    let export = || scene.cluster.get("deployments,services,configmaps,applications");
    let mut live: Vec<Value> = serde_json::from_value(export()["items"].take()).unwrap();
    for (number, object) in live.iter_mut().enumerate() {
        edits::edit(object, number, &mut random);
    }
    scene.cluster.admin(&["--as=dev", "replace", "-f-"], &list(&live)).ok();
    let edited: Vec<Value> = serde_json::from_value(export()["items"].take()).unwrap();
    let before = scene.driftgate("diff --config listed.yaml -o json").exits(1).json();
    assert_eq!(before["summary"]["drifted"], objects.len());

    for config in ["listed.yaml", "config.yaml"] {
        let mut patches = Vec::new();
        build(&[]);
        for object in &edited {
            let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap());
            scene.project.write("live.json", &object.to_string());
            let entries =
                scene.driftgate(&format!("adopt {kind}/{name} --config {config} --live live.json")).ok();
            for noise in
                ["terminationMessagePath", "imagePullPolicy", "clusterIP", "driftgate.dev", "fluxcd.io"]
            {
                assert!(!entries.contains(noise), "{entries}");
            }
            patches.extend(yaml(&entries).as_array().unwrap().clone());
        }
        build(&patches);
        let after = scene.driftgate("diff --config listed.yaml");
        assert_eq!(after.code, 0, "adopted by {config}:\n{}", after.output());
    }
}

fn adopt(project: &Project, object: &str, live: &str) -> Ran {
    run(project.command("adopt").args([object, "--live=-"]), live)
}

#[test]
fn entries_go_by_key_and_ignored_paths_stay_out() {
    let project = Project::new(
        "ignoreDifferences: [{kind: Deployment, jsonPointers: [/spec/replicas]}]",
        &[("web.yaml", WEB)],
    );
    let live = WEB.replace("replicas: 3", "replicas: 9");
    let clean = adopt(&project, "deploy/web", &live).exits(0);
    assert_eq!(
        (clean.stdout.as_str(), clean.stderr.as_str()),
        ("", "Deployment shop/web has no drift to adopt.\n")
    );

    let adopted = adopt(&project, "deploy/web", &live.replace("value: live", "value: 'on'")).exits(0);
    let [entry] = &yaml(&adopted.stdout).as_array().unwrap().clone()[..] else {
        panic!("{}", adopted.stdout)
    };
    assert_eq!(entry["target"], json!({"group": "apps", "kind": "Deployment", "name": "web"}));
    let containers = json!([{"name": "app", "env": [{"name": "MODE", "value": "on"}]}]);
    assert_eq!(
        yaml(entry["patch"].as_str().unwrap())["spec"],
        json!({"template": {"spec": {"containers": containers}}})
    );
    assert_has(&adopted.stderr, &[&project.repo.url(), "web.yaml:1"]);
    assert_one_error(adopt(&project, "deploy/api", &live), "has no deploy/api");
}

#[test]
fn a_target_fits_only_its_own_object() {
    let setting = |namespace: &str, name: &str, colour: &str| {
        format!(
            "---\n{}\n",
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}, "data": {"colour": colour}})
        )
    };
    let git = [("shop", "a.b"), ("shop", "a-b"), ("other", "a.b")]
        .map(|(namespace, name)| setting(namespace, name, "blue"));
    let project = Project::new("", &[("all.yaml", &git.concat())]);
    let entries = adopt(&project, "cm/a.b", &setting("shop", "a.b", "crimson")).ok();
    project.repo.commit(&[("kustomization.yaml", &format!("resources: [all.yaml]\npatches:\n{entries}"))]);
    assert_eq!(kustomize(&project, "repo").matches("crimson").count(), 1);
    project.diff(&setting("shop", "a.b", "crimson"), &[]).ok();
}

#[test]
fn a_secrets_values_are_refused_with_a_reason() {
    let secret = |tier: &str, value: &str| {
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: login, labels: {{tier: {tier}}}}}\ndata: {{password: {value}}}\n"
        )
    };
    let project = Project::new("", &[("login.yaml", &secret("gold", "ZnJvbS1naXQ="))]);
    let refused = adopt(&project, "secret/login", &secret("gold", "YnktaGFuZA=="));
    let partly = adopt(&project, "secret/login", &secret("silver", "YnktaGFuZA==")).exits(1);
    assert_has(
        &partly.output(),
        &["tier: silver", "Left out data.password: a Secret's values are never printed"],
    );
    for value in ["ZnJvbS1naXQ", "YnktaGFuZA", "by-hand"] {
        assert!(!(refused.output() + &partly.output()).contains(value));
    }
    assert_one_error(refused, "a Secret's values are never printed");
}

#[test]
fn a_list_with_a_placeholder_is_not_overwritten() {
    let with_args = |args: &str| format!("{WEB}          args: {args}\n");
    let project = Project::new("", &[("web.yaml", &with_args("['${REGION}', --slow]"))]);
    project.write("config.yaml", "sources: [{name: local, path: repo, namespace: shop, postBuild: {}}]");
    let refused = adopt(&project, "deploy/web", &with_args("[north, --fast]"));
    assert_one_error(refused, "containers[name=app].args of Deployment shop/web: the patch would overwrite");
}

#[test]
fn a_deleted_object_is_taken_out_of_git() {
    let scene = Scene::of(Project::new("scan: {enabled: false}", &[("web.yaml", WEB)]));
    let entries = scene.driftgate("adopt deploy/web --config config.yaml").ok();
    scene
        .project
        .repo
        .commit(&[("kustomization.yaml", &format!("resources: [web.yaml]\npatches:\n{entries}"))]);
    assert_eq!(kustomize(&scene.project, "repo"), "");
    assert_one_error(
        scene.driftgate("adopt deploy/api --config config.yaml"),
        "there is no Deployment shop/api",
    );
}
