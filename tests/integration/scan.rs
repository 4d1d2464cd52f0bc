//! `diff` and the background scan, against a real API server.

use serde_json::{Value, json};

use crate::support::{APPLIER, Cluster, MockWebhook, Project, Ran, Server, WEB, assert_has, eventually, run};

const HOTFIX: &str = "set image deploy/web app=shop/web:hotfix";
const IMAGE: &str = "spec.template.spec.containers[name=app].image";

const POLICY: &str = "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: policy}
webhooks:
  - name: policy.example.com
    failurePolicy: Fail
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: shop, name: policy}}
";

const WIDGET: &str = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: first}}";

/// In sync, drifted, missing, not compared, not readable.
#[track_caller]
fn counts(diff: &Ran) -> [u64; 5] {
    let summary = diff.json()["summary"].take();
    ["inSync", "drifted", "missing", "notCompared", "notReadable"].map(|key| summary[key].as_u64().unwrap())
}

fn drifted_paths(diff: &Ran) -> Vec<String> {
    let report = diff.json();
    let fields = report["objects"].as_array().unwrap().iter().flat_map(|it| it["drift"].as_array().unwrap());
    fields.map(|field| field["path"].as_str().unwrap().into()).collect()
}

fn list(items: impl Iterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": items.collect::<Vec<_>>()}).to_string()
}

#[test]
fn a_field_that_never_arrived_is_no_drift_and_one_that_was_removed_is() {
    let declared = format!(
        "{WEB}          workingDir: /srv\n          stdin: true\n          tty: true\n          colour: blue\n"
    );
    let (cluster, project) = (Cluster::start(), Project::new("", &[("web.yaml", &declared)]));
    let remove = |key| json!([{"op": "remove", "path": format!("/spec/template/spec/containers/0/{key}")}]);
    // A feature gate that is off drops a field at the same point as a webhook does.
    let policy = MockWebhook::start(&project, move |request| {
        if request["operation"] == "CREATE" { remove("tty") } else { json!([]) }
    });
    cluster.register("policy", &policy.url, &project, &["deployments"]);
    let apply = |flag| {
        cluster
            .admin(
                &["apply", "--validate=false", "--field-manager=argocd-controller", flag, "-f-"],
                &declared,
            )
            .ok()
    };
    eventually("the webhook is called", || {
        apply("--dry-run=server");
        !policy.received.lock().unwrap().is_empty()
    });
    apply("--dry-run=none");
    let following = Project::new("", &[]);
    following.write("config.yaml", "appliers: [{name: argo, managers: [argocd-controller]}]");
    for project in [&project, &following] {
        let report = cluster.diff(project, &["-ojson", "--explain"]).exits(0).stdout;
        assert_has(&report, &["tty", "the kind has no such field"]);
    }

    cluster.kubectl("dev", &format!("patch deploy/web --type=json -p {}", remove("workingDir"))).ok();
    let path = |key| format!("spec.template.spec.containers[name=app].{key}");
    for project in [&project, &following] {
        assert_eq!(drifted_paths(&cluster.diff(project, &["-ojson"]).exits(1)), [path("workingDir")]);
    }

    // The server drops `false` too, and whoever has applied it still manages the field.
    let switch_off = format!("{WEB}          stdin: false\n");
    cluster.admin(&["apply", "--server-side", "--force-conflicts", "-f-"], &switch_off).ok();
    assert!(drifted_paths(&cluster.diff(&project, &["-ojson"]).exits(1)).contains(&path("stdin")));
}

#[test]
fn what_an_unreviewed_kubectl_apply_adds_is_drift_but_its_defaults_are_not() {
    let (cluster, project) = (Cluster::start(), Project::new("", &[("web.yaml", WEB)]));
    cluster.admin(&["apply", "-f-"], WEB).ok();
    cluster.diff(&project, &[]).exits(0);
    cluster.admin(&["apply", "-f-"], &format!("{WEB}      hostNetwork: true\n")).ok();
    assert_eq!(
        drifted_paths(&cluster.diff(&project, &["-ojson"]).exits(1)),
        ["spec.template.spec.hostNetwork"]
    );
}

#[test]
fn diff_reports_missing_and_drifted_objects() {
    let cluster = Cluster::start();
    let project = Project::new("", &[("web.yaml", WEB), ("widget.yaml", WIDGET)]);
    assert_has(
        &cluster.diff(&project, &[]).exits(1).stdout,
        &["Deployment shop/web: missing", "first: missing", "0 in sync, 0 drifted, 2 missing"],
    );

    project.configure("ignoreDifferences: [{kind: Widget, jsonPointers: ['*']}]");
    cluster.apply(APPLIER, WEB).ok();
    assert_eq!(counts(&cluster.diff(&project, &["-ojson"]).exits(0)), [1, 0, 0, 1, 0]);

    cluster.kubectl("dev", HOTFIX).ok();
    let diff = cluster.diff(&project, &[]).exits(1);
    assert_has(
        &diff.stdout,
        &[
            &format!("{IMAGE} (web.yaml:16, managed by kubectl-set)"),
            r#"git:  "shop/web:1.4.0""#,
            r#"live: "shop/web:hotfix""#,
            "0 in sync, 1 drifted, 0 missing, 1 not compared, 0 not readable",
        ],
    );
    assert!(!diff.output().contains('\x1b'), "a pipe gets neither colour nor progress");
}

#[test]
fn the_suggested_rule_silences_exactly_that_drift() {
    let cluster = Cluster::start();
    let project = Project::new("", &[("web.yaml", WEB)]);
    cluster.apply(APPLIER, WEB).ok();
    cluster.kubectl("dev", HOTFIX).ok();
    cluster.kubectl("dev", "set env deploy/web DEBUG=1").ok();
    let explained = cluster.diff(&project, &["--explain"]).exits(1).stdout;
    let rule = explained.lines().skip_while(|line| !line.contains("To ignore exactly this")).nth(1).unwrap();
    project.configure(&format!("ignoreDifferences:\n{rule}"));
    assert_has(&cluster.diff(&project, &["--explain"]).ok(), &["ignored by the rule at", "1 in sync"]);

    cluster.kubectl("dev", "set env deploy/web MODE=test TRACE=1").ok();
    assert_eq!(
        drifted_paths(&cluster.diff(&project, &["-ojson"]).exits(1)),
        ["env[name=MODE].value", "env[name=TRACE]"].map(|it| IMAGE.replace("image", it))
    );
}

#[test]
fn diff_sees_webhook_configurations() {
    let cluster = Cluster::start();
    let project = Project::new("", &[("policy.yaml", POLICY)]);
    cluster.apply(APPLIER, POLICY).ok();
    cluster.diff(&project, &[]).ok();

    let flip = r#"[{"op":"replace","path":"/webhooks/0/failurePolicy","value":"Ignore"}]"#;
    cluster
        .kubectl("dev", &format!("patch validatingwebhookconfiguration policy --type=json -p {flip}"))
        .ok();
    assert_eq!(
        drifted_paths(&cluster.diff(&project, &["-ojson"]).exits(1)),
        ["webhooks[name=policy.example.com].failurePolicy"]
    );
    project.configure(
        "ignoreDifferences: [{kind: ValidatingWebhookConfiguration, jqPathExpressions: ['.webhooks[]?.failurePolicy']}]",
    );
    assert_eq!(counts(&cluster.diff(&project, &["-ojson"]).exits(0)), [1, 0, 0, 0, 0]);
}

/// Source `bulk` has 260 ConfigMaps in `shop`; `teams` has 21 Namespaces with one in each.
fn bulk_and_teams(cluster: &Cluster) -> Project {
    let config_map = |namespace: &str, name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}, "data": {"key": "git"}});
    let bulk = list((0..260).map(|number| config_map("shop", &format!("map-{number:03}"))));
    let teams = list((0..21).map(|number| format!("team-{number:02}")).flat_map(|name| {
        [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
            config_map(&name, "map"),
        ]
    }));
    let project = Project::new("", &[]);
    project.write("config.yaml", "sources: [{name: bulk, path: bulk}, {name: teams, path: teams}]");
    for (file, objects) in [("bulk/all.json", bulk), ("teams/all.json", teams)] {
        project.write(file, &objects);
        cluster.admin(&["create", "--validate=false", "-f-"], &objects).ok();
    }
    project
}

#[test]
fn diff_pages_through_long_lists_and_many_namespaces() {
    let cluster = Cluster::start();
    let project = bulk_and_teams(&cluster);
    // Both lie past the first page.
    cluster.kubectl("dev", r#"patch configmap map-259 -p {"data":{"key":"edited"}}"#).ok();
    cluster.kubectl("dev", "delete configmap map -n team-20").ok();

    let diff =
        |args: &[&str], code| counts(&cluster.diff(&project, &[args, &["-ojson"]].concat()).exits(code));
    assert_eq!(diff(&[], 1), [300, 1, 1, 0, 0]);
    assert_eq!(diff(&["--namespace=shop"], 1), [259, 1, 0, 0, 0]);
    assert_eq!(diff(&["--namespace=team-00"], 0), [1, 0, 0, 0, 0]);
    assert_eq!(diff(&["--source=teams"], 1), [41, 0, 1, 0, 0]);
    assert_has(&cluster.diff(&project, &["--source=team"]).exits(2).stderr, &["did you mean `teams`?"]);
    // A misspelt namespace must not pass for one that is in sync.
    assert_has(&cluster.diff(&project, &["--namespace=shopp"]).exits(2).stderr, &["did you mean `shop`?"]);
}

#[test]
fn diff_never_calls_the_unreadable_in_sync() {
    let cluster = Cluster::start();
    let project = bulk_and_teams(&cluster);
    cluster.kubectl("dev", "create role reader -n team-00 --verb=list --resource=configmaps").ok();
    cluster.kubectl("dev", "create rolebinding reader -n team-00 --role=reader --user=reader").ok();
    let mut config: Value = serde_json::from_slice(&std::fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    let reader = json!({"name": "reader", "user": {"token": "admin", "as": "reader"}});
    config["users"].as_array_mut().unwrap().push(reader);
    let context = json!({"name": "limited", "context": {"cluster": "local", "user": "reader"}});
    config["contexts"].as_array_mut().unwrap().push(context);
    let kubeconfig = project.write("kubeconfig", &config.to_string());
    let diff = |args: &[&str]| run(project.command("diff").env("KUBECONFIG", &kubeconfig).args(args), "");

    eventually("the role is in force", || diff(&["--context=limited", "--namespace=team-00"]).code == 0);
    assert_eq!(counts(&diff(&["--context=limited", "-ojson"]).exits(2)), [1, 0, 0, 0, 301]);
    assert_has(
        &diff(&["--context=limited", "--namespace=team-01"]).exits(2).stdout,
        &["ConfigMap team-01/map: not readable", "forbidden", "0 in sync"],
    );
    assert_has(&diff(&["--context=absent"]).exits(2).stderr, &["absent"]);
}

#[test]
fn diff_takes_smaller_pages_of_large_objects() {
    let (cluster, project) = (Cluster::start(), Project::new("", &[]));
    let large = |number| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("map-{number:02}")}, "data": {"key": "x".repeat(1_000_000)}});
    cluster.admin(&["create", "--validate=false", "-f-"], &list((0..18).map(large))).ok();
    project.repo.commit(&[("last.json", &large(17).to_string())]);
    assert_eq!(counts(&cluster.diff(&project, &["-ojson"]).exits(0)), [1, 0, 0, 0, 0]);
}

#[test]
fn diff_says_that_it_may_not_read_a_crd_and_takes_the_defaults_from_gits() {
    let crd = "---
        {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
          group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
          schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, default: 1}}}}}]}}";
    let (cluster, project) =
        (Cluster::start(), Project::new("", &[("crd.yaml", crd), ("widget.yaml", WIDGET)]));
    cluster.apply(APPLIER, crd).ok();
    eventually("the kind is served", || cluster.apply(APPLIER, &format!("---\n{WIDGET}")).code == 0);
    for size in [2, 1] {
        cluster.kubectl("dev", &format!(r#"patch widget/first --type=merge -p {{"size":{size}}}"#)).ok();
    }
    cluster.kubectl("dev", "create role reader --verb=list --resource=widgets").ok();
    cluster.kubectl("dev", "create rolebinding reader --role=reader --user=reader").ok();
    let diff =
        || run(project.command("diff").env("KUBECONFIG", cluster.kubeconfig_as("reader")).arg("-nshop"), "");
    eventually("the role is in force", || diff().code != 2);
    assert_has(
        &diff().ok(),
        &["warning: the CRD of Widget.example.com cannot be read", "forbidden", "1 in sync"],
    );
}

fn replica(cluster: &Cluster, project: &Project, name: &str) -> Server {
    let mut command = project.serve_command();
    command.args(["--lease=driftgate", "--drain=0s"]);
    Server::start(command.env("KUBECONFIG", cluster.kubeconfig()).env("POD_NAME", name)).ready()
}

#[track_caller]
fn await_state(server: &Server, state: &str) {
    let labels = [("source", "platform"), ("kind", "Deployment"), ("namespace", "shop"), ("state", state)];
    eventually(&format!("the gauges show one object, {state}"), || {
        server.metric("scan_objects", &labels) == Some(1.0) && server.metric("scan_objects", &[]) == Some(1.0)
    });
}

fn is_following(server: &Server) -> bool {
    ["scan_leader", "scan_objects", "scan_last_completion_timestamp_seconds"].map(|it| server.metric(it, &[]))
        == [Some(0.0), None, None]
}

#[test]
fn the_lease_holder_exports_drift_for_as_long_as_it_lasts() {
    let cluster = Cluster::start();
    let project = Project::new("pollInterval: 1s\nscan: {interval: 300ms, grace: 1h}", &[("web.yaml", WEB)]);
    cluster.apply(APPLIER, WEB).ok();
    cluster.kubectl("dev", HOTFIX).ok();
    assert_eq!(drifted_paths(&cluster.diff(&project, &["-ojson"]).exits(1)), [IMAGE]);

    let first = replica(&cluster, &project, "first");
    await_state(&first, "drifted");
    let events = || cluster.get("events --field-selector=reason=DriftDetected")["items"].take();
    eventually("an Event is sent", || events() != json!([]));
    eventually("several scans have seen the drift", || first.logged("scanned").len() >= 3);
    assert_eq!((events().as_array().unwrap().len(), first.logged("drift found by scan").len()), (1, 1));
    let event = events()[0].take();
    assert_eq!(event["involvedObject"]["uid"], cluster.get("deploy/web")["metadata"]["uid"]);
    assert_has(event["message"].as_str().unwrap(), &[IMAGE, "platform@", "web.yaml"]);

    let second = replica(&cluster, &project, "second");
    assert!(is_following(&second));
    cluster.kubectl("dev", r#"patch lease driftgate -p {"spec":{"holderIdentity":"second"}}"#).ok();
    await_state(&second, "drifted");
    eventually("the old leader drops its gauges", || is_following(&first));
    second.terminate();
    await_state(&first, "drifted");

    let await_clear = || eventually("the gauge is gone", || first.metric("scan_objects", &[]).is_none());
    cluster.kubectl(APPLIER, "delete deploy/web").ok();
    await_state(&first, "missing");
    cluster.apply(APPLIER, WEB).ok();
    await_clear();
    cluster.diff(&project, &[]).ok();

    let (release, alarms) = (WEB.replace("1.4.0", "1.5.0"), first.logged("drift found by scan").len());
    project.repo.commit(&[("web.yaml", &release)]);
    await_state(&first, "pending");
    assert_eq!(first.logged("drift found by scan").len(), alarms);
    project.configure("pollInterval: 1s\nscan: {interval: 300ms, grace: 10ms}");
    await_state(&first, "drifted");
    cluster.apply(APPLIER, &release).ok();
    await_clear();
    assert_eq!(first.metric("scan_leader", &[]), Some(1.0));
}
