//! Operators, consoles and the cluster itself, which write without meaning to depart from git.

use super::*;

const CONSOLE: &str = "system:serviceaccount:argocd:argocd-server";
const APPLICATION: &str = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec: ";
const SERVICE: &str = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: ";
const POLICY: &str = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: a}\nspec: ";

impl World {
    /// An update after which `manager` owns these `fields` of the spec.
    fn update_as(&self, (user, manager): (&str, &str), old: &str, new: &str, fields: Value) -> Vec<String> {
        let mut new = self.object(new);
        new["metadata"]["managedFields"] =
            json!([{"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": fields}}]);
        offences(&self.1, &review(user, Some(&self.object(old)), Some(&new)))
    }
}

#[test]
fn a_program_may_drop_zero_values_of_a_custom_resource_and_a_person_may_not() {
    for zero in ["false", "0", "''", "[]", "{}", "{deep: {flag: false}}"] {
        let git = format!("{{size: 1, steps: [{{name: a, extra: {zero}}}], extra: {zero}}}");
        let (world, bare) = (World::new("", POOL, &git), "{size: 1, steps: [{name: a}]}");
        for program in [ROBOT, CONSOLE] {
            assert_eq!(world.update(program, &git, bare), NONE, "{zero} by {program}");
        }
        assert_eq!(world.update(PERSON, &git, bare).len(), 2, "{zero}");
        assert_eq!(world.scan(bare, "operator", json!({})), NONE, "{zero}");
    }
}

#[test]
fn no_round_trip_explains_these_losses() {
    for (head, git, new, path) in [
        (POOL, "{size: 1, tier: 2}", "{size: 1}", "spec.tier"),
        (POOL, "{weights: [0, 1]}", "{weights: [1]}", "spec.weights[0]"),
        (POOL, "{matchLabels: {a: '', b: c}}", "{matchLabels: {b: c}}", "spec.matchLabels.a"),
        (POD, "{automountServiceAccountToken: false}", "{}", "spec.automountServiceAccountToken"),
        (APPLICATION, "{syncPolicy: {automated: {}}}", "{syncPolicy: {}}", "spec.syncPolicy.automated"),
        (APPLICATION, "{syncPolicy: {automated: {prune: false}}}", "{}", "spec.syncPolicy.automated"),
        (
            APPLICATION,
            "{syncPolicy: {automated: {enabled: false}}}",
            "{syncPolicy: {automated: {}}}",
            "spec.syncPolicy.automated.enabled",
        ),
    ] {
        let world = World::new("", head, git);
        assert_eq!(world.update(ROBOT, git, new), [path]);
        assert_eq!(world.scan(new, "operator", json!({})), [path]);
    }
}

#[test]
fn an_operator_may_fill_what_git_leaves_blank() {
    let (git, filled, zone) = ("{zone: ''}", "{zone: south}", json!({"f:zone": {}}));
    let world = World::new("", POOL, git);
    assert_eq!(world.update(ROBOT, git, filled), NONE);
    assert_eq!(world.scan(filled, "operator", zone.clone()), NONE);
    for person in [PERSON, CONSOLE] {
        assert_eq!(world.update(person, git, filled), ["spec.zone"]);
    }
    for manager in ["kubectl-edit", "argocd-controller"] {
        assert_eq!(world.scan(filled, manager, zone.clone()), ["spec.zone"]);
    }
    assert_eq!(World::new("additions: everyone", POOL, git).update(ROBOT, git, filled), ["spec.zone"]);
}

#[test]
fn the_console_answers_for_additions_but_not_for_its_own_empty_structs() {
    let world = World::new("", APPLICATION, "{project: a}");
    let update = |new| world.update(CONSOLE, "{project: a}", new);
    assert_eq!(update("{project: a, destination: {}, source: {helm: {}}}"), NONE);
    assert_eq!(update("{project: a, syncPolicy: {automated: {}}}"), ["spec.syncPolicy.automated"]);
    assert_eq!(update("{project: a, source: {targetRevision: mine}}"), ["spec.source.targetRevision"]);
}

#[test]
fn asking_a_controller_to_act_is_not_drift() {
    let edit = |kind: &str, change: Value| {
        let git = json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "a"}, "spec": {"size": 1}});
        let mut new = git.clone();
        json_patch::merge(&mut new, &change);
        offences(&snapshot(&config(""), &git.to_string()).unwrap(), &review(PERSON, Some(&git), Some(&new)))
    };
    let annotate = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    for (kind, change, is_request) in [
        (
            "Application",
            json!({"operation": {"initiatedBy": {"username": "a"}, "sync": {"syncStrategy": {"hook": {}}}}}),
            true,
        ),
        ("Application", json!({"operation": {"sync": {}}}), true),
        ("Application", json!({"operation": {"sync": {"manifests": ["kind: Secret"]}}}), false),
        ("Pool", json!({"operation": {"sync": {"prune": true}}}), false),
        ("ExternalSecret", annotate("force-sync", "1"), true),
        ("Pool", annotate("force-sync", "1"), false),
        ("Cluster", annotate("kubectl.kubernetes.io/restartedAt", "now"), true),
        ("Cluster", annotate("cnpg.io/hibernation", "on"), false),
        ("Pool", annotate("secrets.doppler.com/secretsupdate.login", "1"), true),
        ("KafkaConnector", annotate("strimzi.io/connector-offsets", "list"), true),
        ("KafkaConnector", annotate("strimzi.io/connector-offsets", "reset"), false),
        ("FlinkDeployment", json!({"spec": {"restartNonce": 2}}), true),
        ("MachineDeployment", json!({"spec": {"rollout": {"after": "now"}}}), true),
        ("Rollout", json!({"spec": {"paused": false}}), true),
        ("Rollout", json!({"spec": {"paused": true}}), false),
    ] {
        assert_eq!(edit(kind, change.clone()).is_empty(), is_request, "{kind}: {change}");
    }
}

#[test]
fn only_the_clusters_own_choice_is_exempt() {
    let port = |fields: Value| json!({"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: fields}});
    let service = |rest: &str| format!("{{ports: [{{port: 80, protocol: TCP{rest}}}]}}");
    let claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: a}\nspec: ";
    let account = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: ";
    for (head, git, filled, fields) in [
        (SERVICE, service(""), service(", nodePort: 30001"), port(json!({"f:nodePort": {}}))),
        (SERVICE, service(", nodePort: 0"), service(", nodePort: 30001"), port(json!({"f:nodePort": {}}))),
        (SERVICE, "{clusterIP: ''}".into(), "{clusterIP: 10.0.0.9}".into(), json!({"f:clusterIP": {}})),
        (claim, "{}".into(), "{volumeName: disk}".into(), json!({"f:volumeName": {}})),
        (claim, "{}".into(), "{storageClassName: fast}".into(), json!({"f:storageClassName": {}})),
        (account, "{}".into(), "{nodeName: one}".into(), json!({"f:nodeName": {}})),
    ] {
        let world = World::new("", head, &git);
        assert_eq!(
            world.update_as((PERSON, "kubectl-edit"), &git, &filled, json!({})),
            NONE,
            "{filled} by the server"
        );
        assert_eq!(world.update_as((ROBOT, "operator"), &git, &filled, fields.clone()), NONE, "{filled}");
        assert_eq!(
            world.update_as((PERSON, "kubectl-edit"), &git, &filled, fields.clone()).len(),
            1,
            "{filled}"
        );
        assert_eq!(world.scan(&filled, "kubectl-edit", json!({})), NONE, "{filled}");
        assert_eq!(world.scan(&filled, "kubectl-edit", fields).len(), 1, "{filled}");
    }
}

#[test]
fn an_empty_map_opens_nothing_and_an_empty_selector_is_no_default() {
    let pod = |resources: &str| format!("{{containers: [{{name: app, resources: {resources}}}]}}");
    let world = World::new("", POD, &pod("{limits: {}}"));
    let found = world.update(PERSON, &pod("{}"), &pod("{limits: {memory: 1Mi}}"));
    assert_eq!(found, ["spec.containers[name=app].resources.limits.memory"]);

    let policy =
        |more: &str| format!("{{ingress: [{{from: [{{podSelector: {{matchLabels: {{app: a}}}}{more}}}]}}]}}");
    for selector in ["{}", "{matchLabels: {team: b}}", "{matchExpressions: [{key: a, operator: Exists}]}"] {
        let found = World::new("", POLICY, &policy(""))
            .create(PERSON, &policy(&format!(", namespaceSelector: {selector}")));
        assert!(found.len() == 1 && found[0].contains("namespaceSelector"), "{selector}: {found:?}");
    }
}

#[test]
fn the_order_of_env_matters_only_between_a_variable_and_its_use() {
    let entries =
        ["{name: HOST, value: db}", "{name: URL, value: 'pg://$(HOST)'}", "{name: RAW, value: '$$(HOST)'}"];
    let pod = |order: [usize; 3]| {
        format!("{{containers: [{{name: app, env: [{}]}}]}}", order.map(|index| entries[index]).join(", "))
    };
    let (world, broken) = (World::new("", POD, &pod([0, 1, 2])), ["spec.containers[name=app].env[name=URL]"]);
    assert_eq!(world.update(PERSON, &pod([0, 1, 2]), &pod([2, 0, 1])), NONE);
    assert_eq!(world.update(ROBOT, &pod([0, 1, 2]), &pod([1, 0, 2])), broken);
    assert_eq!(world.update(PERSON, &pod([1, 0, 2]), &pod([2, 1, 0])), NONE);
    assert_eq!(world.scan(&pod([1, 0, 2]), "operator", json!({})), broken);
}

#[test]
fn a_digest_is_drift_only_if_the_client_sent_it() {
    let pod = |image: &str| format!("{{containers: [{{name: app, image: '{image}'}}]}}");
    let [git, pinned, repinned] = ["web:1", "web:1@sha256:aa", "web:1@sha256:bb"].map(pod);
    let (world, image) =
        (World::new("", POD, &git), json!({"f:containers": {r#"k:{"name":"app"}"#: {"f:image": {}}}}));
    assert_eq!(world.create(PERSON, &pinned), NONE);
    assert_eq!(world.update_as((PERSON, "kubectl-replace"), &pinned, &repinned, image.clone()), NONE);
    assert_eq!(world.scan(&pinned, "helm", image.clone()), NONE);
    for old in [&git, &pinned] {
        assert_eq!(world.update_as((PERSON, "kubectl-set"), old, &repinned, image.clone()).len(), 1);
    }
    assert_eq!(world.scan(&pinned, "kubectl-set", image).len(), 1);
    assert_eq!(world.create(PERSON, &pod("web:2@sha256:aa")).len(), 1);
}

#[test]
fn a_scan_takes_nothing_for_drift_that_conversion_explains() {
    let world = World::new("", POOL, "{timeout: 30}");
    let converted = World("apiVersion: example.com/v2\nkind: Pool\nmetadata: {name: a}\nspec: ", world.1);
    assert_eq!(converted.update(PERSON, "{timeout: 30s}", "{timeout: 30s}"), NONE);
    assert_eq!(converted.scan("{timeout: 30s}", "helm", json!({"f:timeout": {}})), NONE);
    assert_eq!(converted.scan("{limit: 30}", "kubectl", json!({"f:limit": {}})), NONE);
    assert_eq!(converted.scan("{timeout: 9}", "operator", json!({"f:timeout": {}})), ["spec.timeout"]);
    assert_eq!(converted.scan("{timeout: 9s}", "kubectl-edit", json!({"f:timeout": {}})), ["spec.timeout"]);
}

#[test]
fn a_schemas_bounds_are_floating_point_and_other_numbers_exact() {
    let definition =
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a}\nspec: ";
    for (head, key, count) in [(definition, "maximum", 0), (definition, "maxLength", 1), (POOL, "maximum", 1)]
    {
        let world = World::new("", head, &format!("{{{key}: 9223372036854775807}}"));
        assert_eq!(world.create(PERSON, &format!("{{{key}: 9223372036854776000}}")).len(), count, "{key}");
    }
}

#[test]
fn controllers_may_scale_where_git_names_no_count() {
    let head = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: ";
    let (world, count) = (World::new("", head, "{}"), json!({"f:replicas": {}}));
    assert_eq!(world.scan("{replicas: 0}", "flagger", count.clone()), NONE);
    assert_eq!(world.scan("{replicas: 0}", "kubectl-patch", count.clone()), ["spec.replicas"]);
    let world = World::new("", head, "{replicas: 2}");
    assert_eq!(world.update("system:vpa-recommender", "{replicas: 2}", "{replicas: 7}"), NONE);
    assert_eq!(world.scan("{replicas: 7}", "vpa-recommender", count), NONE);
}

#[test]
fn applying_gits_own_blank_owns_what_the_cluster_then_chooses() {
    let world = World::new("", SERVICE, "{clusterIP: '', ports: [{port: 80, nodePort: 0}]}");
    let mut live = world.object("{clusterIP: 10.0.0.9, ports: [{port: 80, protocol: TCP, nodePort: 30001}]}");
    let fields =
        json!({"f:clusterIP": {}, "f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {"f:nodePort": {}}}});
    live["metadata"]["managedFields"] =
        json!([{"manager": "kubectl", "operation": "Apply", "fieldsV1": {"f:spec": fields}}]);
    assert_eq!(offences(&world.1, &review(PERSON, None, Some(&live))), NONE);
    assert_eq!(scan(&world.1, &live).total, 0);
}

#[test]
fn only_a_controller_may_give_an_object_an_owner() {
    let world = World::new("additions: everyone", POOL, "{}");
    let (old, mut new) = (world.object("{}"), world.object("{}"));
    new["metadata"]["ownerReferences"] = json!([{"kind": "Realm", "name": "gone", "uid": "1"}]);
    let fields = json!({"f:metadata": {"f:ownerReferences": {".": {}, r#"k:{"uid":"1"}"#: {}}}});
    for (user, manager, count) in [(ROBOT, "operator", 0), (PERSON, "kubectl-patch", 1)] {
        new["metadata"]["managedFields"] =
            json!([{"manager": manager, "operation": "Update", "fieldsV1": fields}]);
        assert_eq!(offences(&world.1, &review(user, Some(&old), Some(&new))).len(), count, "{user}");
        assert_eq!(scan(&world.1, &new).total, count, "{manager}");
    }
}

#[test]
fn an_operator_may_replace_a_placeholder_in_any_kind() {
    const API: &str = "apiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {name: a}\nspec: ";
    const SETTINGS: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: ";
    // `-----BEGIN A` and `-----BEGIN B`
    let (declared, injected) = ("{caBundle: LS0tLS1CRUdJTiBB}", "{caBundle: LS0tLS1CRUdJTiBC}");
    for (head, git, new, is_open) in [
        (API, "{caBundle: XG4=}", injected, true),
        (POOL, "{caBundle: to-be-injected}", injected, true),
        (API, declared, injected, false),
        (POOL, "{caBundle: '-----BEGIN A'}", injected, false),
        (SETTINGS, "{id: ''}", "{id: made}", true),
        (SERVICE, "{externalName: ''}", "{externalName: db.example.com}", true),
        (POD, "{containers: [{name: a, args: ['']}]}", "{containers: [{name: a, args: [-v]}]}", false),
    ] {
        let world = World::new("", head, git);
        assert_eq!(world.update(ROBOT, git, new).is_empty(), is_open, "{git}");
        assert_ne!(world.update(PERSON, git, new), NONE, "{git}");
    }
}

#[test]
fn a_node_may_be_cordoned_unless_git_says_how_it_is_to_be() {
    const NODE: &str = "apiVersion: v1\nkind: Node\nmetadata: {name: a}\nspec: ";
    let (open, cordoned) = ("{}", "{unschedulable: true}");
    let world = World::new("", NODE, open);
    assert_eq!([world.update(PERSON, open, cordoned), world.update(PERSON, cordoned, open)], [NONE, NONE]);
    assert_eq!(world.scan(cordoned, "kubectl", json!({"f:unschedulable": {}})), NONE);
    assert_eq!(World::new("", NODE, cordoned).update(PERSON, cordoned, open), ["spec.unschedulable"]);
}

#[test]
fn keda_is_trusted_wherever_a_platform_installs_it() {
    let world = World::new("", POOL, "{size: 1}");
    for (namespace, is_trusted) in
        [("keda", true), ("kube-system", true), ("openshift-keda", true), ("shop", false)]
    {
        let user = format!("system:serviceaccount:{namespace}:keda-operator");
        assert_eq!(world.update(&user, "{size: 1}", "{size: 2}").is_empty(), is_trusted, "{namespace}");
    }
}
