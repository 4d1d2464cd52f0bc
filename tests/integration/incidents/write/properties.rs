//! For any hand edits and each kind of source, the written checkout makes `diff` clean, and a second run changes nothing.

use fastrand::Rng;
use serde_json::{Value, json};

use super::objects;
use crate::incidents::adopt::edits;
use crate::incidents::support::{ARGO, CHART, HELM, KUSTOMIZE, Scene, in_folder, kustomize};
use crate::support::{run, yaml};

const SEED: u64 = 23;
const ROUNDS: usize = 3;

/// Those that the chart has a value for.
const CHART_EDITS: &[&str] = &[
    "replace /spec/replicas 7",
    "replace @/containers/0/image shop/web:2.0",
    "replace @/containers/0/image mirror.example.com:5000/web:3",
    "replace @/containers/0/args/0 --workers=8",
    "add @/containers/0/args/- TEXT",
    "remove @/containers/0/args/1",
    "replace @/containers/0/env/0/value TEXT",
    "add @/containers/0/env/- {name: RETRIES, value: TEXT}",
    "remove @/containers/0/env/1",
    "replace @/containers/0/resources/limits/memory 2Gi",
    "remove @/containers/0/resources/limits/cpu",
    "add @/containers/0/resources/requests {memory: 64Mi}",
    "add @/containers/- {name: debug, image: 'debug:1'}",
    "replace @/containers/0/image shop/web:4@sha256:0123",
    "add @/imagePullSecrets [{name: registry}]",
    "add @/nodeSelector {disk: fast}",
    "add @/tolerations [{key: a, operator: Exists}]",
    "add /spec/template/metadata/annotations {example.com/note: TEXT}",
];

/// Edits each of `names` by hand and adopts it. Then `deploy` applies the checkout, which must change nothing.
fn play(scene: &Scene, names: &[String], deploy: impl Fn(), mut edit: impl FnMut(&mut Value)) {
    let content = |name: &String| {
        let mut object = scene.cluster.get(name);
        // Kustomize moves the entries that it patches to the front, which means nothing for these.
        for list in ["/spec/ports", "/spec/template/spec/volumes"] {
            object
                .pointer_mut(list)
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|list| list.sort_by_key(Value::to_string));
        }
        for container in object
            .pointer_mut("/spec/template/spec/containers")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            for list in ["env", "ports"] {
                container
                    .get_mut(list)
                    .and_then(Value::as_array_mut)
                    .into_iter()
                    .for_each(|list| list.sort_by_key(Value::to_string));
            }
        }
        json!([object["spec"], object["data"], object["metadata"]["labels"]])
    };
    let mut edited = Vec::new();
    for name in names {
        let mut object = scene.cluster.get(name);
        while scene.driftgate(&format!("diff {name}")).code == 0 {
            edit(&mut object);
            scene.cluster.admin(&["--as=dev", "replace", "-f-"], &object.to_string());
            object = scene.cluster.get(name);
        }
        scene.adopt_and_commit(name);
        edited.push(content(name));
    }
    deploy();
    for (name, edited) in names.iter().zip(edited) {
        assert_eq!(content(name), edited, "{name}");
        scene.driftgate(&format!("diff {name}")).ok();
    }
}

#[test]
fn manifests_and_kustomizations() {
    let (scene, mut random) = (Scene::annotating(), Rng::with_seed(SEED));
    for (kind, (manager, folder)) in
        [(ARGO, "plain"), (KUSTOMIZE, "own"), (KUSTOMIZE, "overlay")].into_iter().enumerate()
    {
        let all: Vec<_> = (kind * ROUNDS..(kind + 1) * ROUNDS).flat_map(edits::objects).collect();
        let text: String = all
            .iter()
            .map(|object| format!("---\n# kept\n{}", serde_saphyr::to_string(object).unwrap()))
            .collect();
        let (own, on_base) = ("resources: [all.yaml]\n", "resources:\n  - ../base\n");
        match folder {
            "plain" => scene.project.repo.commit(&[("plain/all.yaml", &text)]),
            "own" => scene.project.repo.commit(&[("own/all.yaml", &text), ("own/kustomization.yaml", own)]),
            _ => scene.project.repo.commit(&[
                ("base/all.yaml", &text),
                ("base/kustomization.yaml", own),
                ("overlay/kustomization.yaml", on_base),
                ("other/kustomization.yaml", on_base),
            ]),
        };
        scene.put(&scene.owner_of(manager, folder, json!({})));
        let deploy = || {
            scene.apply_all(
                manager,
                if folder == "plain" { objects(&scene.file("plain/all.yaml")) } else { scene.build(folder) },
            )
        };
        deploy();
        let name = |object: &Value| {
            format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
        };
        let names: Vec<_> = all.iter().map(name).collect();
        play(&scene, &names, deploy, |object| edits::edit(object, random.usize(..), &mut random));
        match folder {
            "overlay" => assert_eq!(scene.file("base/all.yaml"), text),
            _ => assert_eq!(scene.file(&format!("{folder}/all.yaml")).matches("# kept").count(), all.len()),
        }
    }
    assert_eq!(scene.file("own/kustomization.yaml"), "resources: [all.yaml]\n");
}

fn play_chart(scene: &Scene, reset: impl Fn(), deploy: impl Fn(), edit: fn(&mut Value, usize, &mut Rng)) {
    let (mut random, repo) = (Rng::with_seed(SEED), &scene.project.repo);
    let start = repo.git(&["rev-parse", "HEAD"]);
    for _ in 0..ROUNDS {
        repo.git(&["reset", "--hard", &start]);
        reset();
        deploy();
        play(scene, &["deploy/web".into()], &deploy, |object| edit(object, random.usize(..), &mut random));
    }
}

fn edit_a_value(object: &mut Value, number: usize, random: &mut Rng) {
    edits::some_of(CHART_EDITS, object, number, random);
}

fn chart_scene() -> Scene {
    let scene = Scene::annotating();
    in_folder("chart", CHART, |files| drop(scene.project.repo.commit(files)));
    scene
}

#[test]
fn the_value_file_of_an_application() {
    let scene = chart_scene();
    scene.project.repo.commit(&[("chart/production.yaml", "logLevel: warn\n")]);
    let helm = json!({"releaseName": "web", "valueFiles": ["production.yaml"]});
    scene.put(&scene.owner_of(ARGO, "chart", json!({"source": {"helm": helm}})));
    let reset = || scene.edit("delete deploy/web --ignore-not-found");
    play_chart(
        &scene,
        reset,
        || scene.apply_all(ARGO, scene.template(&["chart/production.yaml"])),
        edit_a_value,
    );
}

#[test]
fn the_inline_values_and_post_renderer_of_a_helm_release() {
    let scene = chart_scene();
    let release = scene.owner_of(HELM, "chart", json!({"values": {"logLevel": "warn"}}));
    scene.project.repo.commit(&[("apps/release.yaml", &serde_saphyr::to_string(&release).unwrap())]);
    scene.put(&scene.owner_of(KUSTOMIZE, "apps", json!({})));
    let deploy = || {
        let release = yaml(&scene.file("apps/release.yaml"));
        scene.apply(KUSTOMIZE, release.clone());
        let rendered = scene.template(&[&release["spec"]["values"].to_string()]);
        let patches = &release["spec"]["postRenderers"][0]["kustomize"]["patches"];
        scene.project.write(
            "post/all.yaml",
            &rendered.iter().map(|object| format!("---\n{object}\n")).collect::<String>(),
        );
        scene.project.write(
            "post/kustomization.yaml",
            &json!({"resources": ["all.yaml"], "patches": patches}).to_string(),
        );
        scene.apply_all(HELM, objects(&kustomize(&scene.project, "post")));
    };
    let reset = || scene.edit("delete deploy/web --ignore-not-found");
    play_chart(&scene, reset, deploy, edit_a_value);
    assert!(!scene.file("apps/release.yaml").contains("postRenderers"));
    play_chart(&scene, reset, deploy, edits::edit);
    assert!(scene.file("apps/release.yaml").contains("postRenderers"));
}

#[test]
fn the_value_file_of_plain_helm() {
    let scene = chart_scene();
    scene
        .project
        .repo
        .commit(&[("production.yaml", "logLevel: warn\n"), ("staging.yaml", "logLevel: debug\n")]);
    let helm = |arguments: &str| {
        run(
            scene.cluster.client("helm").args(arguments.split(' ')).current_dir(&scene.project.repo.path),
            "",
        )
        .ok();
    };
    let deploy = || helm("upgrade --install web chart --values=production.yaml");
    play_chart(&scene, || helm("uninstall web --ignore-not-found"), deploy, edit_a_value);
    assert_eq!(scene.file("staging.yaml"), "logLevel: debug\n");
}
