//! The `break-glass` command: what it says, what it pauses, and what it refuses.

use serde_json::json;

use super::support::{ARGO, HELM, HOTFIX, KUSTOMIZE, Scene, assert_one_error, deployment, owner};
use crate::support::{BINARY, assert_has, eventually, run};

#[test]
fn bad_input_gets_one_line_and_changes_nothing() {
    let scene = Scene::following("mode: reject");
    scene.create(&owner(HELM, json!({})));
    scene.apply(HELM, deployment("web"));
    scene.create(&deployment("loose"));
    let state = || scene.cluster.get("deploy,helmrelease")["items"].take();
    let (before, dev) = (state(), scene.cluster.kubeconfig_as("dev").display().to_string());
    for (line, says) in [
        ("deploy/wbe --reason x", "there is no Deployment shop/wbe"),
        ("deploy/web -n other --reason x", "there is no Deployment other/web"),
        ("deploy/wbe --close", "there is no Deployment shop/wbe"),
        ("deploymnet/web --reason x", "did you mean `deployment`?"),
        ("web --reason x", "expected KIND/NAME"),
        ("deploy/web -n .. --reason x", "not a namespace's name"),
        ("--reason x", "name the object"),
        ("deploy/web", "say why with --reason"),
        ("deploy/web --reason=", "say why with --reason"),
        (&format!("deploy/web --reason {}", "x".repeat(201)), "limit of 200 bytes"),
        ("deploy/web --reason x --for soon", "--for: expected a duration"),
        ("deploy/web --reason x --close", "--close takes no"),
        ("deploy/web --reason x --for 5h --pause", "may last at most 4h"),
        (&format!("deploy/web --reason x --pause --kubeconfig {dev}"), "only members of breakGlass.groups"),
        ("deploy/loose --reason x --pause", "nothing shows that Argo CD or Flux applied"),
        ("deploy/web --reason x --kubeconfig absent", "not a readable kubeconfig"),
        ("deploy/web --reason x --context absent", "absent"),
    ] {
        assert_one_error(scene.driftgate(&format!("break-glass {line}")), says);
    }
    let mut alone = scene.project.command("break-glass");
    assert_one_error(run(alone.args(["deploy/web", "--reason=x"]), ""), "neither a kubeconfig");
    assert_eq!(state(), before);

    let reason = r#"it's "down" $(now) {a: b}"#;
    run(scene.cluster.client(BINARY).args(["break-glass", "deploy/web", "--for=4h", "--reason", reason]), "")
        .ok();
    assert_eq!(scene.driftgate("break-glass -o json").exits(0).json()["open"][0]["reason"], reason);
}

#[test]
fn it_tells_what_the_applier_will_do_and_undoes_only_its_own_pause() {
    let scene = Scene::following("mode: reject\nscan: {interval: 1s}");
    each_applier_has_its_outlook(&scene);
    an_owner_stays_paused_until_its_last_object_closes(&scene);
    a_pause_by_hand_is_left_alone(&scene);
    a_pause_that_outlives_its_break_glass_is_a_finding(&scene);
    a_record_that_names_no_switch_undoes_nothing(&scene);
    an_older_argo_cd_is_paused_by_its_annotation(&scene);
}

fn each_applier_has_its_outlook(scene: &Scene) {
    let automated = |automated| json!({"syncPolicy": {"automated": automated}});
    for (manager, spec, says) in [
        (KUSTOMIZE, json!({"suspend": true}), "will not revert an edit by itself"),
        (KUSTOMIZE, json!({"path": "."}), "Kustomization shop/shop will revert an edit. Add --pause"),
        (HELM, json!({"interval": "1m"}), "will not revert an edit until it next applies a change"),
        (HELM, json!({"driftDetection": {"mode": "enabled"}}), "HelmRelease shop/shop will revert an edit"),
        (ARGO, json!({"project": "default"}), "has no spec.syncPolicy.automated"),
        (ARGO, automated(json!({"prune": true})), "lacks spec.syncPolicy.automated.selfHeal: true"),
        (
            ARGO,
            automated(json!({"enabled": true, "selfHeal": true})),
            "Application shop/shop will revert an edit",
        ),
    ] {
        scene.cluster.admin(&["apply", "-f-"], &owner(manager, spec).to_string()).ok();
        scene.apply(manager, deployment(manager));
        assert_has(&scene.driftgate(&format!("break-glass deploy/{manager} --reason x")).ok(), &[says]);
        scene.driftgate(&format!("break-glass deploy/{manager} --close")).ok();
    }
    let mut seed = deployment("seed");
    seed["metadata"]["annotations"] = json!({"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"});
    scene.apply(KUSTOMIZE, seed);
    assert_has(
        &scene.driftgate("break-glass deploy/seed --reason x").ok(),
        &["will not revert an edit by itself"],
    );
}

fn an_owner_stays_paused_until_its_last_object_closes(scene: &Scene) {
    let state = || {
        let mut application = scene.cluster.get("application/shop");
        // No controller is here to take this request away.
        application["metadata"]["annotations"].as_object_mut().unwrap().remove("argocd.argoproj.io/refresh");
        json!([
            application["spec"],
            application["metadata"]["labels"],
            application["metadata"]["annotations"]
        ])
    };
    let (before, is_enabled) = (state(), || state()[0]["syncPolicy"]["automated"]["enabled"] == true);
    for name in ["web", "api"] {
        scene.apply(ARGO, deployment(name));
        scene.driftgate(&format!("break-glass deploy/{name} --reason x --pause")).ok();
        assert!(!is_enabled());
    }
    scene.cluster.kubectl("dev", HOTFIX).ok();
    assert_has(
        &scene.driftgate("adopt deploy/web").exits(0).stderr,
        &["of Application shop/shop", "sync it once"],
    );
    let closed = scene.driftgate("break-glass deploy/web --close").ok();
    assert_has(&closed, &["stays paused for Deployment shop/api", "1 field edited by hand"]);
    assert!(!is_enabled());
    scene.cluster.kubectl("dev", "delete deploy/api").ok();
    assert_has(
        &scene.driftgate("break-glass").exits(0).stderr,
        &["is paused for Deployment shop/api, which is deleted"],
    );
    assert_has(
        &scene.driftgate("break-glass deploy/api --close").ok(),
        &["Application shop/shop is no longer paused"],
    );
    assert_eq!(state(), before);
}

fn suspend(scene: &Scene, value: &str) {
    let patch = format!(r#"{{"spec":{{"suspend":{value}}}}}"#);
    scene.cluster.admin(&["patch", "helmrelease/shop", "--type=merge", "-p", &patch], "").ok();
}

fn a_pause_by_hand_is_left_alone(scene: &Scene) {
    let (open, close) = (
        format!("break-glass deploy/{HELM} --reason x --pause"),
        format!("break-glass deploy/{HELM} --close"),
    );
    suspend(scene, "true");
    assert_has(&scene.driftgate(&open).ok(), &["--close will leave that as it is"]);
    scene.driftgate(&close).ok();
    assert_eq!(scene.cluster.get("helmrelease/shop")["spec"]["suspend"], true);

    suspend(scene, "null");
    scene.driftgate(&open).ok();
    ["null", "true"].iter().for_each(|value| suspend(scene, value));
    assert_has(&scene.driftgate(&close).ok(), &["stays as it is"]);
    assert_eq!(scene.cluster.get("helmrelease/shop")["spec"]["suspend"], true);
    suspend(scene, "null");
}

fn a_pause_that_outlives_its_break_glass_is_a_finding(scene: &Scene) {
    let overdue = || scene.server.metric("overdue_pauses", &[]);
    scene.driftgate(&format!("break-glass deploy/{HELM} --reason x --pause")).ok();
    scene.driftgate(&format!("diff deploy/{HELM}")).ok();

    // One runs out, and the other is closed with kubectl.
    scene.driftgate(&format!("break-glass deploy/{KUSTOMIZE} --reason x --pause --for 2s")).ok();
    let close = "driftgate.dev/break-glass- driftgate.dev/break-glass-until-";
    scene.cluster.kubectl("dev", &format!("annotate deploy/{HELM} {close}")).ok();
    eventually("both are overdue", || overdue() == Some(2.0));
    let finding = "HelmRelease shop/shop is still paused, though its break-glass has ended";
    for command in ["break-glass", "diff", &format!("diff deploy/{HELM}")] {
        assert_has(&scene.driftgate(command).exits(1).stdout, &[finding]);
    }
    eventually("an Event tells", || {
        scene.cluster.kubectl("dev", "get events").stdout.contains("PauseOverdue")
    });

    let report = scene.driftgate("diff -o json").json();
    for pause in report["overduePauses"].as_array().unwrap() {
        scene.driftgate(pause["close"][0].as_str().unwrap().strip_prefix("driftgate ").unwrap()).ok();
    }
    eventually("neither is", || overdue() == Some(0.0));
}

fn a_record_that_names_no_switch_undoes_nothing(scene: &Scene) {
    let holder = json!({"group": "apps", "kind": "Deployment", "namespace": "shop", "name": "web", "until": "2030-01-01T00:00:00Z"});
    let record = json!({"at": ["spec", "replicas"], "before": 0, "for": [holder]});
    scene.cluster.kubectl("dev", &format!("annotate deploy/web driftgate.dev/pause={record}")).ok();
    scene.driftgate("break-glass deploy/web --close").ok();
    assert_eq!(scene.cluster.get("deploy/web")["spec"]["replicas"], 3);
    assert_eq!(scene.annotations("deploy/web")["driftgate.dev/pause"], json!(null));
}

fn an_older_argo_cd_is_paused_by_its_annotation(scene: &Scene) {
    let inside = |inner, key: &str| json!({"type": "object", "properties": {key: inner}});
    let schema =
        ["selfHeal", "automated", "syncPolicy", "spec"].into_iter().fold(json!({"type": "boolean"}), inside);
    let patch =
        json!([{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": schema}]);
    scene.cluster.kubectl("dev", &format!("patch crd/applications.argoproj.io --type=json -p {patch}")).ok();
    let automated = || scene.cluster.get("application/shop")["spec"]["syncPolicy"]["automated"].take();
    eventually("`enabled` is dropped", || automated() == json!({"selfHeal": true}));

    let skips = || scene.annotations("application/shop")["argocd.argoproj.io/skip-reconcile"].take();
    scene.driftgate("break-glass deploy/web --reason x --pause").ok();
    assert_eq!(skips(), "true");
    scene.driftgate("break-glass deploy/web --close").ok();
    assert_eq!(skips(), json!(null));
}

#[test]
fn diff_narrows_to_an_object_or_an_owner() {
    let scene = Scene::following("scan: {enabled: false}");
    for manager in [KUSTOMIZE, HELM] {
        scene.create(&owner(manager, json!({})));
    }
    for (manager, name) in [(KUSTOMIZE, "web"), (KUSTOMIZE, "api"), (HELM, "cache")] {
        scene.apply(manager, deployment(name));
    }
    scene
        .cluster
        .kubectl(crate::support::APPLIER, "create deploy loose --image=a --field-manager=operator")
        .ok();
    scene.cluster.kubectl("dev", HOTFIX).ok();
    scene.project.write("live.json", &scene.cluster.get("deploy").to_string());
    for (argument, code, names) in [
        ("deploy/web", 1, &["web"][..]),
        ("deployments.v1.apps/api", 0, &["api"]),
        ("kustomization/shop", 1, &["api", "web"]),
        ("helmrelease/shop -n shop", 0, &["cache"]),
        ("HelmRelease/shop/shop", 0, &["cache"]),
        ("shop", 1, &["cache", "api", "web"]),
    ] {
        for from in ["", " --live live.json"] {
            let report = scene.driftgate(&format!("diff -o json {argument}{from}")).exits(code).json();
            let objects = report["objects"].as_array().unwrap().iter();
            let found: Vec<_> =
                objects.filter(|it| it["status"] != "unmanaged").map(|it| &it["name"]).collect();
            assert_eq!(json!(found), json!(names), "{argument}{from}");
        }
    }
    for (argument, says) in [
        ("deploy/wbe", "there is no Deployment shop/wbe"),
        ("deploy/loose", "is not declared"),
        ("helmrelease/shop -n other", "no object belongs to HelmRelease other/shop"),
        ("deploy/wbe --live live.json", "the file has no deploy/wbe"),
    ] {
        assert_one_error(scene.driftgate(&format!("diff {argument}")), says);
    }
}
