//! The list holds only what was made by hand, with the real controller manager, Argo CD and Helm at work.

use serde_json::{Value, json};

use super::support::{BIND, KEY, annotation, await_answer, start_controller_manager, unmanaged};
use crate::argo_cd::rig::{ArgoCd, custom, with_argo_cd};
use crate::helm::support::{Helm, driftgate};
use crate::install::support::{HOTFIX, assert_denied, await_refusal};
use crate::support::{WEB, assert_has, eventually};

const WORKLOADS: &str = "
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
";

/// Each with the field manager that it is applied under, by a service account.
const BY_PROGRAMS: [(&str, &str); 7] = [
    (
        "cert-manager-certificates-issuing",
        "{apiVersion: v1, kind: Secret, metadata: {name: tls}, stringData: {a: b}}",
    ),
    (
        "operator",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: lock, annotations: {control-plane.alpha.kubernetes.io/leader: a}}}",
    ),
    (
        "kubectl",
        "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lock}, spec: {holderIdentity: a}}",
    ),
    (
        "kubectl",
        "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, \
        metadata: {name: token, annotations: {kubernetes.io/service-account.name: web}}}",
    ),
    (
        "kubectl",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'eks:node-manager', labels: {a: b}}}",
    ),
    (
        "kubectl",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, \
        metadata: {name: addon, labels: {addonmanager.kubernetes.io/mode: Reconcile}}}",
    ),
    (
        "kubectl",
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gp2}, provisioner: kubernetes.io/aws-ebs}",
    ),
];

fn found(argo: &ArgoCd) -> Vec<String> {
    unmanaged(&driftgate(argo.cluster().kubeconfig(), "diff -ojson"))
}

#[test]
fn what_controllers_and_providers_make_is_not_listed() {
    with_argo_cd(|argo| {
        let cluster = argo.cluster();
        argo.commit(&[("store/web.yaml", WEB), ("store/workloads.yaml", WORKLOADS)]);
        argo.create(&custom(
            "Application",
            "store",
            argo.spec("store", json!({"syncPolicy": {"automated": {}}})),
        ));
        await_answer(cluster, BIND, "is not declared in git");
        let set_up = ["ClusterRoleBinding argocd", "ClusterRoleBinding writers", "Application argocd/store"];
        let definitions = ["applications", "applicationsets", "appprojects"]
            .map(|it| format!("CustomResourceDefinition {it}.argoproj.io"));
        let mut by_hand: Vec<_> = set_up.map(String::from).into_iter().chain(definitions).collect();
        by_hand.extend(["Namespace argocd", "Namespace shop"].map(String::from));

        let _controllers = start_controller_manager(cluster);
        let made = "get persistentvolumeclaim/data-db-0 endpoints/web pod/db-0";
        eventually("the controllers have made theirs", || argo.dev(made).code == 0);
        for (manager, manifest) in BY_PROGRAMS {
            let apply = [
                "--as=system:serviceaccount:shop:web",
                "apply",
                "--server-side",
                "--field-manager",
                manager,
                "-f-",
            ];
            cluster.admin(&apply, &format!("---\n{manifest}")).ok();
        }
        let helm = Helm::new("helm", cluster, &argo.release.project).in_namespace("charts");
        helm.run("system:serviceaccount:shop:web", "install web CHART --create-namespace").ok();
        argo.dev(r#"patch serviceaccount/default -p {"imagePullSecrets":[{"name":"mine"}]}"#).ok();
        argo.dev("label persistentvolumeclaim/data-db-0 backup=yes").ok();
        argo.dev("create job debug --image=busybox").ok();
        assert_eq!(found(argo), by_hand);

        // The copies of its annotation that the Deployment controller makes do not count either.
        argo.dev("create deployment api --image=api").ok();
        argo.dev("expose deploy/api --port=80").ok();
        eventually("it has its children", || {
            argo.dev("get endpoints/api").code == 0 && !argo.dev("get pods -lapp=api -oname").ok().is_empty()
        });
        by_hand.extend(["Deployment shop/api", "Service shop/api"].map(String::from));
        assert_eq!(found(argo), by_hand);
        // Unlike `diff`, the server does not follow Helm.
        let total = by_hand.len() as f64;
        eventually("the scan agrees", || argo.server.metric("unmanaged_objects", &[]) == Some(total));
    });
}

#[test]
fn a_hand_made_application_a_copy_and_a_replacement_are_each_told_for_what_they_are() {
    with_argo_cd(|argo| {
        let cluster = argo.cluster();
        argo.commit(&[("store/web.yaml", WEB), ("rogue/web.yaml", &WEB.replace("1.4.0", "mine"))]);
        argo.deploy("store", json!({}));
        await_refusal(cluster, HOTFIX, "Application argocd/store");

        // Argo CD lists a copy of one of its objects, as it has the tracking id.
        let export = cluster.get("deploy/web");
        let mut copy = export.clone();
        copy["metadata"]["name"] = "second".into();
        assert_has(
            &cluster.apply("dev", &copy.to_string()).exits(0).stderr,
            &["unmanaged: Deployment shop/second"],
        );
        argo.refresh("store");
        assert!(found(argo).contains(&"Deployment shop/second".into()));

        // Its own export, with last-applied and all, leaves Argo CD nothing to change.
        driftgate(cluster.kubeconfig(), "break-glass namespace/shop --reason=outage").ok();
        driftgate(cluster.kubeconfig(), "break-glass deploy/web --reason=outage").ok();
        argo.dev("delete deploy/web").ok();
        let mut export = export;
        export["metadata"]["resourceVersion"] = Value::Null;
        assert_has(
            &cluster.admin(&["--as=dev", "create", "-f-"], &export.to_string()).exits(0).stderr,
            &["this request creates it"],
        );
        driftgate(cluster.kubeconfig(), "break-glass namespace/shop --close").ok();
        assert_denied(argo.dev(HOTFIX), "argocd app sync argocd/store");
        assert_has(
            &argo.diff(&[]).exits(1).stdout,
            &["Deployment shop/web: drifted", "somebody else has created it"],
        );
        argo.sync("store", "");
        assert_denied(argo.dev(HOTFIX), r#"git has "shop/web:1.4.0""#);
        argo.diff(&[]).ok();

        // Once git declares what `adopt` prints, it is Argo CD's.
        argo.dev(BIND).ok();
        argo.commit(&[(
            "store/admin.yaml",
            &driftgate(cluster.kubeconfig(), "adopt rolebinding/admin").ok(),
        )]);
        argo.sync("store", "");
        assert_eq!(annotation(cluster, "rolebinding/admin", KEY), Value::Null);
        assert_has(&argo.diff(&[]).ok(), &["2 in sync"]);

        let repo = argo.release.project.repo.url();
        let place = "--dest-server=https://kubernetes.default.svc --dest-namespace=shop";
        argo.cli(&format!("app create rogue --repo={repo} --path=rogue --revision=main {place}")).ok();
        argo.sync("rogue", "");
        argo.refresh("store");
        let report = argo.diff(&["--fail-on=unmanaged"]).exits(1).stdout;
        let line =
            |name: &str| report.lines().find(|line| line.contains(&format!("{name}: unmanaged"))).unwrap();
        assert_has(
            line("argocd/rogue"),
            &[
                "argocd-server",
                "it owns 1 object; it takes over Deployment shop/web from Application argocd/store",
            ],
        );
        assert!(line("argocd/store").ends_with("it owns 2 objects"), "{report}");
    });
}
