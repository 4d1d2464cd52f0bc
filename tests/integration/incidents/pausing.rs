//! Who may pause an applier by its own means, and what is recorded.

use serde_json::json;

use super::support::{ARGO, HELM, KUSTOMIZE, Scene, assert_one_error, deployment, owner};
use crate::support::{Project, WEB, assert_has, beside, eventually, review, run, yaml};

#[test]
fn the_real_flux_program_suspends_and_resumes_for_administrators_only() {
    let scene = Scene::following("mode: reject");
    let flux = |user: &str, verb: &str, kind: &str| {
        let mut flux = scene.cluster.client("flux");
        if user == "dev" {
            flux.env("KUBECONFIG", scene.cluster.kubeconfig_as(user));
        }
        // With a name, `resume` would wait for a controller.
        run(flux.args([verb, kind, "--all", "--namespace=shop"]), "")
    };
    for manager in [KUSTOMIZE, HELM] {
        scene.apply(KUSTOMIZE, owner(manager, json!({"interval": "10m"})));
    }
    for kind in ["kustomization", "helmrelease"] {
        let object = format!("{kind}/shop");
        let is_suspended = || scene.cluster.get(&object)["spec"]["suspend"] == true;
        assert_has(&flux("dev", "suspend", kind).output(), &["Only members of breakGlass.groups may pause"]);
        assert!(!is_suspended());

        flux("admin", "suspend", kind).ok();
        assert!(is_suspended());
        let diff = scene.driftgate(&format!("diff {object}")).exits(1).stdout;
        assert_has(&diff, &["spec.suspend", "by admin at", "paused the applier"]);

        flux("admin", "resume", kind).ok();
        assert!(!is_suspended());
        assert_eq!(scene.annotations(&object)["driftgate.dev/drift"], json!(null));
    }
    for reason in ["ApplierPaused", "ApplierResumed"] {
        let events =
            || scene.cluster.kubectl("dev", &format!("get events --field-selector=reason={reason}")).ok();
        eventually(&format!("{reason} names who did it"), || events().contains("By admin"));
    }
}

#[test]
fn each_switch_is_allowed_to_the_groups_in_every_mode_and_is_drift_for_others() {
    let application = owner(ARGO, json!({"syncPolicy": {"automated": {"selfHeal": true}}}));
    let suspended = owner(KUSTOMIZE, json!({"suspend": true}));
    let source = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "shop"}, "spec": {"interval": "1m"}});
    let (web, mark) =
        (deployment("web"), |map: &str, key: &str, value: &str| json!({"metadata": {map: {key: value}}}));
    let automated = |value| json!({"spec": {"syncPolicy": {"automated": value}}});
    let disabled = mark("annotations", "kustomize.toolkit.fluxcd.io/reconcile", "disabled");
    let switches = [
        (&application, automated(json!({"enabled": false}))),
        (&application, automated(json!(null))),
        (&application, mark("annotations", "argocd.argoproj.io/skip-reconcile", "true")),
        (&suspended, json!({"spec": {"suspend": null}})),
        (&source, json!({"spec": {"suspend": true}})),
        (&web, disabled.clone()),
        (&web, mark("labels", "kustomize.toolkit.fluxcd.io/reconcile", "Disabled")),
        (&web, mark("annotations", "helm.toolkit.fluxcd.io/driftDetection", "disabled")),
    ];
    let other_edits = [
        (&web, json!({"metadata": disabled["metadata"], "spec": {"replicas": 9}})),
        (&web, json!({"spec": {"suspend": true}})),
        (&web, mark("annotations", "kustomize.toolkit.fluxcd.io/prune", "disabled")),
        (&application, automated(json!({"enabled": false, "prune": true}))),
    ];
    let git = [&application, &suspended, &source].map(|object| format!("---\n{object}\n")).concat();
    for mode in ["audit", "annotate", "reject"] {
        let project = Project::new(&format!("mode: {mode}"), &[("web.yaml", WEB), ("owners.yaml", &git)]);
        let server = project.serve();
        let action = |group: &str, (old, patch): &(&serde_json::Value, _)| {
            let mut new = (*old).clone();
            json_patch::merge(&mut new, patch);
            let mut review = review::update(&old.to_string(), &new.to_string());
            review["request"]["userInfo"] = yaml(&format!("{{username: someone, groups: ['{group}']}}"));
            server.post("/mutate", &review)["auditAnnotations"]["action"].take()
        };
        for switch in &switches {
            assert_eq!(action("developers", switch), mode, "{switch:?}");
        }
        let recorded = || ["applier paused", "applier resumed"].map(|line| server.logged(line).len());
        assert_eq!(recorded(), if mode == "reject" { [0, 0] } else { [7, 1] });
        for switch in &switches {
            assert_eq!(
                action("system:masters", switch),
                if mode == "audit" { mode } else { "pause" },
                "{switch:?}"
            );
        }
        assert_eq!(recorded(), if mode == "reject" { [7, 1] } else { [14, 2] });
        assert_eq!(server.logged("applier paused")[0]["user"], "someone");
        for edit in &other_edits {
            assert_eq!(action("system:masters", edit), mode, "{edit:?}");
        }
    }
}

#[test]
fn only_the_groups_resume_while_the_break_glass_is_open() {
    let scene = Scene::following("mode: reject");
    scene.apply(KUSTOMIZE, owner(HELM, json!({"interval": "10m"})));
    scene.apply(HELM, deployment("web"));
    scene.apply(KUSTOMIZE, deployment("api"));
    let dev = scene.cluster.kubeconfig_as("dev");
    let flux = |verb: &str| {
        let mut flux = scene.cluster.client("flux");
        run(flux.env("KUBECONFIG", &dev).args([verb, "helmrelease", "--all", "--namespace=shop"]), "")
            .output()
    };
    let is_suspended = || scene.cluster.get("helmrelease/shop")["spec"]["suspend"] == true;
    let refusal = "only members of breakGlass.groups may resume it";

    for name in ["web", "api"] {
        scene.driftgate(&format!("break-glass deploy/{name} --reason x --pause")).ok();
        assert_one_error(
            scene.driftgate(&format!("break-glass deploy/{name} --close --kubeconfig {}", dev.display())),
            refusal,
        );
        assert!(scene.annotations(&format!("deploy/{name}"))["driftgate.dev/break-glass"].is_string());
    }
    assert_has(&flux("resume"), &[refusal, "Deployment shop/web is open"]);
    assert!(is_suspended());
    for command in [
        "annotate helmrelease/shop driftgate.dev/pause-",
        "annotate deploy/api kustomize.toolkit.fluxcd.io/reconcile-",
    ] {
        assert_has(&scene.cluster.kubectl("dev", command).exits(1).stderr, &[refusal]);
    }
    scene.driftgate("break-glass deploy/web --close").ok();

    // A pause by hand is kept from them too, but only until the break-glass ends.
    run(scene.cluster.client("flux").args(["suspend", "helmrelease", "shop", "--namespace=shop"]), "").ok();
    scene.driftgate("break-glass deploy/web --reason x").ok();
    assert_has(&flux("resume"), &[refusal]);
    scene.driftgate("break-glass deploy/web --reason x --for 2s").ok();
    eventually("it may be resumed", || !flux("resume").contains(refusal));
    assert!(!is_suspended());

    scene.project.write("config.yaml", "mode: annotate\nappliers: [argocd, flux]");
    let resume = || {
        scene
            .cluster
            .kubectl("dev", "annotate deploy/api kustomize.toolkit.fluxcd.io/reconcile- --dry-run=server")
    };
    eventually("annotate mode lets it in", || resume().code == 0);
    assert_has(&resume().stderr, &["Warning", refusal]);
}

#[test]
fn a_parent_that_declares_the_switch_is_paused_for_that_one_owner() {
    let scene = Scene::following("mode: reject");
    scene.create(&owner(KUSTOMIZE, json!({})));
    scene.apply(KUSTOMIZE, owner(HELM, json!({"suspend": false})));
    ["web", "api"].into_iter().for_each(|name| scene.apply(HELM, deployment(name)));
    let state = || {
        let release = scene.cluster.get("helmrelease/shop");
        let annotations = &release["metadata"]["annotations"];
        let has_record = annotations["driftgate.dev/pause"].is_string();
        json!([release["spec"]["suspend"], annotations["kustomize.toolkit.fluxcd.io/reconcile"], has_record])
    };
    for name in ["web", "api"] {
        let opened = scene.driftgate(&format!("break-glass deploy/{name} --reason x --pause")).exits(0);
        assert_has(
            &opened.stdout,
            &["Kustomization shop/shop would undo that, and is paused too, for HelmRelease shop/shop alone"],
        );
        assert_has(&opened.stderr, &["could not check that Kustomization shop/shop leaves the pause alone"]);
    }
    scene.driftgate("break-glass deploy/web --close").ok();
    assert_eq!(state(), json!([true, "disabled", true]));
    scene.driftgate("break-glass deploy/api --close").ok();
    assert_eq!(state(), json!([false, null, false]));
    assert_eq!(scene.cluster.get("kustomization/shop")["spec"], json!({}));
}

#[test]
fn a_pause_that_is_undone_fails_and_leaves_nothing_behind() {
    let scene = Scene::following("mode: reject");
    let mut release = owner(HELM, json!({"suspend": false}));
    let controller = json!({"apiVersion": "example.com/v1", "kind": "Tenant", "name": "shop", "uid": "1", "controller": true});
    release["metadata"]["ownerReferences"] = json!([controller]);
    scene.create(&release);
    scene.apply(HELM, deployment("web"));
    let resume = ["patch", "helmrelease/shop", "--type=merge", "-p", r#"{"spec":{"suspend":false}}"#];
    beside(
        || drop(scene.cluster.admin(&resume, "")),
        || {
            assert_one_error(
                scene.driftgate("break-glass deploy/web --reason x --pause"),
                "as Tenant shop undoes it",
            )
        },
    );
    assert_eq!(
        [scene.annotations("helmrelease/shop"), scene.annotations("deploy/web")],
        [json!(null), json!(null)]
    );
}
