//! Scaling by hand and by autoscalers, where the applier's fields are all that declares the count.

use super::support::{Followed, OPERATOR, Way, install_kind};
use crate::support::{WEB, assert_has};

const HPA: &str = "system:serviceaccount:kube-system:horizontal-pod-autoscaler";

fn scale(count: u32) -> String {
    format!("scale deploy/web --replicas={count}")
}

fn autoscale(site: &Followed, count: u32) {
    let patch = format!(
        r#"patch deploy/web --subresource=scale --type=merge --field-manager=kube-controller-manager -p {{"spec":{{"replicas":{count}}}}}"#
    );
    site.cluster.kubectl(HPA, &patch).ok();
}

#[test]
fn gits_count_outlasts_any_scale() {
    let site = Followed::start("mode: reject\nmodeOverrides: [{users: [ops], mode: annotate}]");
    for way in Way::ALL {
        way.apply(&site.cluster, WEB);
        // The first changes nothing.
        for count in [3, 7, 0] {
            site.cluster.kubectl("ops", &scale(count)).ok();
            site.assert_refuses(&scale(9), &["git has 3"]);
            site.cluster
                .kubectl(OPERATOR, &format!("annotate deploy/web seen-{count}=yes --field-manager=operator"))
                .ok();
        }
        assert_has(&site.diff(&[]).exits(1).stdout, &["git:  3", "live: 0"]);
        assert_eq!(site.dev(&scale(3)).exits(0).stderr, "", "{way:?}");
        site.diff(&[]).ok();
        site.cluster.kubectl(way.user(), "delete deploy/web").ok();
    }
}

#[test]
fn the_saved_count_gives_way_when_git_changes_or_drops_it() {
    let site = Followed::start("");
    Way::Kustomize.apply(&site.cluster, WEB);
    site.dev(&scale(7)).ok();
    Way::Kustomize.apply(&site.cluster, &WEB.replace("replicas: 3", "replicas: 7"));
    site.diff(&[]).ok();
    Way::Kustomize.apply(&site.cluster, &WEB.replace("  replicas: 3\n", ""));
    assert_has(&site.dev(&scale(8)).exits(0).stderr, &["not among the fields that flux applied"]);

    Way::Kustomize.apply(&site.cluster, WEB);
    let object = site.cluster.get("deploy/web").to_string();
    assert!(!object.contains("driftgate.dev"), "{object}");
}

#[test]
fn an_opted_out_object_is_scaled_without_a_warning() {
    let site = Followed::start("");
    let once = "  annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}";
    Way::Kustomize.apply(&site.cluster, &WEB.replacen("  labels: {app: web}", once, 1));
    assert_eq!(site.dev(&scale(7)).exits(0).stderr, "");
}

#[test]
fn a_count_is_an_autoscalers_only_while_one_exists_and_could_have_set_it() {
    let site = Followed::start("");
    install_kind(&site.cluster, "keda.sh", "ScaledObject", "scaledobjects");
    let scaled_object = "{apiVersion: keda.sh/v1, kind: ScaledObject, metadata: {name: web}, spec: {scaleTargetRef: {name: web}}}";
    let countless = WEB.replace("  replicas: 3\n", "");
    for (way, manifest) in [(Way::ArgoClientSide, WEB), (Way::Kustomize, WEB), (Way::Kustomize, &countless)] {
        way.apply(&site.cluster, manifest);
        site.dev("autoscale deploy/web --max=9").ok();
        autoscale(&site, 9);
        site.diff(&[]).ok();
        site.dev(&scale(0)).ok();
        assert_has(&site.diff(&[]).exits(1).stdout, &["spec.replicas"]);

        autoscale(&site, 8);
        site.dev("delete hpa/web").ok();
        assert_has(&site.diff(&[]).exits(1).stdout, &["spec.replicas"]);

        site.cluster.apply("dev", scaled_object).ok();
        autoscale(&site, 0);
        site.diff(&[]).ok();
        site.dev("delete scaledobject/web").ok();
        site.cluster.kubectl(way.user(), "delete deploy/web").ok();
    }
}
