//! Kinds that the cluster learns later, and deletions that take declared objects with them.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::support::{Release, SETTINGS, assert_denied, await_refusal, document};
use crate::support::{APPLIER, Cluster, Daemon, Server, WEB, eventually};

/// No guess would find its plural, scope or replica count.
const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: geese.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Goose, plural: geese}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        scale: {specReplicasPath: .spec.flock, statusReplicasPath: .status.flock}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                flock: {type: integer}
                call: {type: string, default: honk}
                ponds: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                route: {type: array, items: {type: string}}
";
const GOOSE: &str = "\
apiVersion: example.com/v1
kind: Goose
metadata: {name: grey}
spec: {flock: 2, ponds: [east, west], route: [north, south]}
";

#[test]
fn a_late_crd_is_guarded_by_its_schema_and_holders_cannot_be_deleted() {
    let files = [("goose.yaml", GOOSE), ("web.yaml", WEB), ("settings.yaml", &document(SETTINGS))];
    let release = Release::install(&files, json!({}));
    let (cluster, server) = (&release.cluster, release.start_pod());
    cluster.apply(APPLIER, &format!("{WEB}{}", document(SETTINGS))).ok();
    await_refusal(cluster, "delete deploy/web", "this request deletes it");

    cluster.apply("dev", CRD).ok();
    eventually("the kind is served", || cluster.apply(APPLIER, GOOSE).code == 0);
    await_refusal(cluster, "delete goose/grey", "Goose grey is declared in git");
    the_schema_is_used(cluster);
    scaling_under_break_glass_needs_read_access(&release, &server);

    assert_denied(
        cluster.kubectl("dev", "delete crd/geese.example.com"),
        "deleting CustomResourceDefinition geese.example.com deletes it too",
    );
    // The goose is in no namespace, though its source names one.
    assert_denied(
        cluster.kubectl("dev", "delete namespace/shop"),
        "deletes it too, and 1 more declared object",
    );

    let _controllers = start_controller_manager(cluster);
    eventually("the deployment controller has written to a guarded object", || {
        cluster.get("deploy/web")["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "1"
    });
    let account = "-n kube-system get serviceaccount/namespace-controller";
    eventually("the namespace controller has an account of its own", || {
        cluster.kubectl("dev", account).code == 0
    });
    // A namespace that holds nothing declared is anybody's to delete.
    cluster.kubectl("dev", "create namespace scratch").ok();
    cluster.kubectl("dev", "delete namespace/scratch --wait=false").ok();

    drop(server);
    cluster.kubectl(APPLIER, "delete namespace/shop --wait=false").ok();
    eventually("both namespaces are gone, with the webhook down and failing closed", || {
        cluster.kubectl("dev", "get namespace shop scratch --ignore-not-found").ok().is_empty()
    });
}

fn the_schema_is_used(cluster: &Cluster) {
    let patch = |user, spec: &str| {
        cluster.kubectl(user, &format!(r#"patch goose/grey --type=merge -p {{"spec":{spec}}}"#))
    };
    await_refusal(cluster, "scale goose/grey --replicas=5", "spec.flock: git has 2, this request sets 5");

    assert_denied(patch("dev", r#"{"call":"hiss"}"#), "spec.call: not in git");
    patch(APPLIER, r#"{"call":"hiss"}"#).ok();
    patch("dev", r#"{"call":"honk"}"#).ok();

    patch("dev", r#"{"ponds":["west","east"]}"#).ok();
    assert_denied(patch("dev", r#"{"route":["south","north"]}"#), "spec.route");
}

fn scaling_under_break_glass_needs_read_access(release: &Release, server: &Server) {
    let (cluster, scale) = (&release.cluster, "scale goose/grey --replicas=5");
    let until =
        format!("driftgate.dev/break-glass-until={}", Timestamp::now() + SignedDuration::from_hours(1));
    cluster.admin(&["annotate", "goose/grey", "driftgate.dev/break-glass=migration", &until], "").ok();
    assert_denied(cluster.kubectl("dev", scale), "git has 2");
    assert!(!server.logged("cannot read an object that a verdict depends on").is_empty());

    release.upgrade(json!({"rbac": {"extraAPIGroups": ["example.com"]}})).ok();
    eventually("the goose can be scaled", || cluster.kubectl("dev", scale).code == 0);
    let events =
        "-n default get events -o name --field-selector=reason=BreakGlassUsed,involvedObject.kind=Goose";
    eventually("an Event tells of it", || !cluster.kubectl("dev", events).ok().is_empty());
}

fn start_controller_manager(cluster: &Cluster) -> Daemon {
    let mut command = cluster.client("kube-controller-manager");
    command.arg("--kubeconfig").arg(cluster.kubeconfig()).args([
        "--use-service-account-credentials",
        "--controllers=namespace,deployment",
        "--leader-elect=false",
        "--bind-address=127.0.0.1",
        "--secure-port=0",
    ]);
    Daemon::start(&mut command, &cluster.path("kube-controller-manager.log"))
}
