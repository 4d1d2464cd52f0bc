//! `use`, with its users and namespaces, for Helm and for the other built-in appliers.

use serde_json::json;

use super::support::{HOTFIX, Helm, PIPELINE, await_guard, driftgate, findings, install};
use crate::appliers::support::Way;
use crate::install::support::{SETTINGS, assert_denied, await_refusal, document};
use crate::support::{WEB, assert_has};

const RECOLOUR: &str = r#"patch configmap/settings -p {"data":{"colour":"red"}}"#;

#[test]
fn the_pipeline_is_trusted_with_its_own_releases_and_nothing_else() {
    let other = json!({"use": "helm", "groups": ["system:serviceaccounts:tools"], "namespaces": ["tools"]});
    let helm = json!({"use": "helm", "users": [PIPELINE], "namespaces": ["shop"]});
    let (release, server) = install(json!({"config": {"appliers": ["flux", helm, other]}}));
    let cluster = &release.cluster;
    let helm = Helm::new("helm3", cluster, &release.project);
    helm.deploy("");
    let tools = helm.in_namespace("tools");
    tools.run("system:serviceaccount:tools:deployer", "install web CHART --create-namespace").ok();
    Way::Kustomize.apply(cluster, &document(SETTINGS));
    await_guard(cluster);

    // A release's cluster-scoped objects are in the release's namespace.
    assert_denied(cluster.kubectl("dev", "label clusterrole/web-shop a=b"), "Helm release shop/web");
    cluster.kubectl(PIPELINE, "label clusterrole/web-shop a=b").ok();
    assert_denied(cluster.kubectl(PIPELINE, "delete clusterrole/web-tools"), "Helm release tools/web");
    assert_denied(cluster.kubectl(PIPELINE, &format!("{RECOLOUR} --field-manager=helm")), "Kustomization");
    assert_denied(cluster.kubectl(PIPELINE, "delete configmap/settings"), "Kustomization");
    let said = tools.run(PIPELINE, "upgrade web CHART --set tag=2").exits(1).stderr;
    let setting = format!(r#"{{use: helm, users: ["{PIPELINE}"], namespaces: ["tools"]}}"#);
    assert_has(&said, &["upgrades it", &setting]);
    assert_eq!(server.metric("untrusted_applier_writes_total", &[("applier", "helm")]), Some(1.0));

    let scratch = helm.in_namespace("scratch");
    let said = scratch.run("dev", "install web CHART --create-namespace").exits(0).stderr;
    assert!(said.contains("governs this cluster") && !said.contains("governs this namespace"), "{said}");
    assert_eq!(cluster.kubectl("dev", &format!("{HOTFIX} -n scratch")).exits(0).stderr, "");
    assert_eq!(scratch.run("dev", "uninstall web").exits(0).stderr, "");
}

#[test]
fn with_no_users_whoever_runs_helm_is_never_refused() {
    let (release, server) = install(json!({"config": {"appliers": ["helm"]}}));
    let cluster = &release.cluster;
    let helm = Helm::new("helm", cluster, &release.project);
    helm.deploy("--set extra=true");
    await_refusal(cluster, HOTFIX, "Helm release shop/web");
    helm.deploy("--set tag=1.5.0");
    assert_denied(cluster.kubectl("dev", HOTFIX), "shop/web:1.5.0");
    helm.run(PIPELINE, "uninstall web").ok();
    assert_has(&server.log(), &["`helm` has no `users` or `groups`"]);
}

#[test]
fn a_pipeline_that_applies_with_kubectl_is_told_from_a_person_who_does() {
    let kubectl = json!({"use": "kubectl", "users": [PIPELINE], "namespaces": ["shop"]});
    let (release, server) = install(json!({"config": {"appliers": ["flux", kubectl]}}));
    let cluster = &release.cluster;
    cluster.kubectl("dev", "create namespace scratch").ok();
    for flags in [&[][..], &["--server-side", "--force-conflicts"]] {
        let apply = |user, namespace, tag| {
            let args = [&["--as", user, "-n", namespace, "apply", "-f-"], flags].concat();
            cluster.admin(&args, &WEB.replace("1.4.0", tag))
        };
        apply(PIPELINE, "shop", "1.4.0").ok();
        await_refusal(cluster, HOTFIX, "(applied by kubectl)");
        await_refusal(cluster, "delete deploy/web", "deletes it");
        assert_eq!(apply(PIPELINE, "shop", "1.5.0").exits(0).stderr, "");
        let said = apply("dev", "shop", "mine").exits(1).stderr;
        assert_has(&said, &[r#"the last apply has "shop/web:1.5.0""#]);
        assert!(!said.contains(" git"), "{said}");
        assert_denied(cluster.kubectl("dev", "scale deploy/web --replicas=9"), "the last apply has 3");
        apply("dev", "shop", "1.5.0").ok();
        assert_denied(cluster.kubectl("dev", HOTFIX), "shop/web:1.5.0");

        for tag in ["mine", "other"] {
            assert_eq!(apply("dev", "scratch", tag).exits(0).stderr, "");
        }
        cluster.kubectl("dev", "delete -n scratch deploy/web").ok();
        cluster.kubectl(PIPELINE, "delete deploy/web").ok();
    }
    assert!(server.logged("untrusted applier").is_empty());
}

#[test]
fn a_persons_apply_that_is_admitted_does_not_become_the_baseline() {
    let config = json!({"mode": "annotate", "appliers": [{"use": "kubectl", "users": [PIPELINE]}]});
    let (release, _server) = install(json!({"config": config}));
    let cluster = &release.cluster;
    let file = release.project.write("appliers.yaml", &config.to_string());
    let diff = |code| {
        findings(
            &driftgate(cluster.kubeconfig(), &format!("diff -o json --config {}", file.display()))
                .exits(code)
                .json(),
        )
    };
    for flags in [&[][..], &["--server-side", "--force-conflicts"]] {
        let apply = |user, tag| {
            cluster
                .admin(&[&["--as", user, "apply", "-f-"], flags].concat(), &WEB.replace("1.4.0", tag))
                .exits(0)
        };
        apply(PIPELINE, "1.4.0");
        crate::support::eventually("the API server calls us", || {
            cluster.kubectl("dev", &format!("{HOTFIX} --dry-run=server")).stderr.contains("drift")
        });
        assert_has(&apply("dev", "mine").stderr, &["drift"]);
        let image =
            r#"changed Deployment/web spec.template.spec.containers[name=app].image "shop/web:1.4.0""#;
        assert_eq!(diff(1), [image], "{flags:?}");
        apply(PIPELINE, "1.5.0");
        assert_eq!(diff(0), [""; 0], "{flags:?}");
        cluster.kubectl(PIPELINE, "delete deploy/web").ok();
    }
}

/// kubectl stands in for each, with its field manager.
#[test]
fn managers_may_be_patterns() {
    let entry = |name| json!({"use": name, "users": [PIPELINE]});
    let own = json!({"name": "ours", "managers": ["deploy-*"], "users": [PIPELINE], "namespaces": ["shop"]});
    let (release, _server) =
        install(json!({"config": {"appliers": [entry("pulumi"), entry("terraform"), own]}}));
    let cluster = &release.cluster;
    for (manager, applier) in
        [("pulumi-kubernetes-3f2a91c0", "pulumi"), ("Terraform", "terraform"), ("deploy-7", "ours")]
    {
        let apply = |tag| {
            let args = ["--as", PIPELINE, "apply", "--server-side", "--field-manager", manager, "-f-"];
            assert_eq!(cluster.admin(&args, &WEB.replace("1.4.0", tag)).exits(0).stderr, "");
        };
        apply("1.4.0");
        await_refusal(cluster, HOTFIX, &format!("applied by {applier}"));
        apply("1.5.0");
        cluster
            .kubectl(
                "system:serviceaccount:kube-system:horizontal-pod-autoscaler",
                "scale deploy/web --replicas=5",
            )
            .ok();
        assert_denied(cluster.kubectl("dev", "scale deploy/web --replicas=9"), "the last apply has 3");
        cluster.kubectl(PIPELINE, "delete deploy/web").ok();
    }
}

#[test]
fn argo_cd_under_another_name_is_trusted_with_argo_cds_objects_only() {
    let user = "system:serviceaccount:gitops:argocd-application-controller";
    let (release, _server) = install(json!({"config": {"appliers": ["argocd", "flux"]}}));
    let cluster = &release.cluster;
    Way::ArgoClientSide.apply_as(user, cluster, WEB).ok();
    Way::Kustomize.apply(cluster, &document(SETTINGS));
    await_refusal(cluster, HOTFIX, "git has");
    let next = WEB.replace("1.4.0", "1.5.0");
    let setting = format!(r#"{{use: argocd, users: ["{user}"]}}"#);
    assert_denied(Way::ArgoClientSide.apply_as(user, cluster, &next), &setting);

    let appliers = json!(["argocd", "flux", crate::support::yaml(&setting)]);
    release.upgrade(json!({"config": {"appliers": appliers, "sources": null}})).ok();
    crate::support::eventually("it is trusted", || {
        Way::ArgoClientSide.apply_as(user, cluster, &next).code == 0
    });
    for write in [RECOLOUR, "delete configmap/settings"] {
        crate::support::eventually("Flux's object is guarded from it", || {
            cluster.kubectl(user, &format!("{write} --dry-run=server")).stderr.contains("Kustomization")
        });
    }
    cluster.kubectl(user, "delete deploy/web").ok();
}
