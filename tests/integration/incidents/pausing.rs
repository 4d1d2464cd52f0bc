//! Who may pause an applier by its own means, and what is recorded.

use serde_json::json;

use super::support::{ARGO, HELM, KUSTOMIZE, Scene, deployment, owner};
use crate::support::{Project, WEB, assert_has, eventually, review, run, yaml};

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
