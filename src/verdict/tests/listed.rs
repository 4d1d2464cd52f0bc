//! Objects that a listed source declares.

use super::*;

#[test]
fn trust_goes_by_exact_name() {
    let world = World::new("trusted: {users: ['ci-*']}", POOL, "{a: 1}");
    for user in
        ["ci-7", "system:kube-controller-manager", "system:serviceaccount:flux-system:helm-controller"]
    {
        assert_eq!(world.update(user, "{a: 1}", "{a: 2}"), NONE, "{user}");
    }
    for user in [
        "system:admin",
        "system:serviceaccount:kube-system:admin-user",
        "system:serviceaccount:shop:helm-controller",
        "my-ci-7",
    ] {
        assert_eq!(world.update(user, "{a: 1}", "{a: 2}"), ["spec.a"], "{user}");
    }
}

#[test]
fn additions_count_for_whom_the_config_says() {
    for (setting, expected) in [("people", [1, 0]), ("everyone", [1, 1]), ("nobody", [0, 0])] {
        let world = World::new(&format!("additions: {setting}"), POOL, "{a: 1}");
        assert_eq!(
            [PERSON, ROBOT].map(|user| world.update(user, "{a: 1}", "{a: 1, b: 2}").len()),
            expected,
            "{setting}"
        );
    }
}

#[test]
fn only_what_a_request_introduces_counts() {
    let world =
        World::new("", POD, "{args: [a, b], tolerations: [{key: a}], containers: [{name: a, image: x}]}");
    let spec = |args, tolerations, more| {
        format!("{{args: {args}, tolerations: {tolerations}, containers: [{{name: a, image: x}}, {more}]}}")
    };
    let old = spec("[z, a, w, b]", "[{key: other}]", "{name: mesh, image: m, tty: true}");
    for (user, new, expected) in [
        (PERSON, spec("[a, w, b]", "[{key: other}]", "{name: mesh, image: m}"), &[][..]),
        (PERSON, spec("[a, b]", "[{key: other}, {key: a}]", ""), &[]),
        (ROBOT, spec("[a, b]", "[{key: new}, {key: other}]", "{name: mesh, image: new}"), &[]),
        (ROBOT, spec("[a, b, c]", "[]", ""), &["spec.args[2]"]),
        (
            PERSON,
            spec("[a, b]", "[]", "{name: mesh, image: new, tty: true}"),
            &["spec.containers[name=mesh].image"],
        ),
    ] {
        assert_eq!(world.update(user, &old, &new), expected, "{new}");
    }
}

#[test]
fn a_new_object_may_have_unknown_defaults_but_no_extra_entries() {
    let pod = World::new("", POD, "{containers: [{name: a}]}");
    assert_eq!(
        pod.create(PERSON, "{future: {on: true}, futures: [1], containers: [{name: a, future: 1}]}"),
        NONE
    );
    assert_eq!(
        pod.create(PERSON, "{containers: [{name: a, env: [{name: B}]}]}"),
        ["spec.containers[name=a].env[name=B]"]
    );
    assert_eq!(pod.create(ROBOT, "{containers: [{name: a}, {name: b}]}"), NONE);
    assert_eq!(
        World::new("", POOL, "{zones: [a]}").create(PERSON, "{zones: [a, b], other: [c]}"),
        ["spec.zones[1]"]
    );
}

#[test]
fn reordering_an_unknown_list_counts_only_for_people() {
    let world = World::new("", POOL, "{steps: [{run: a}, {run: b}]}");
    let (declared, swapped) = ("{steps: [{run: a}, {run: b}]}", "{steps: [{run: b}, {run: a}]}");
    assert_eq!(world.update(PERSON, declared, swapped).len(), 1);
    assert_eq!(world.update(ROBOT, declared, swapped), NONE);
    assert_eq!(world.update(PERSON, swapped, "{steps: [{run: b}, {run: a}], c: null}"), NONE);
    assert_eq!(world.scan(swapped, "operator", json!({"f:steps": {}})), NONE);
    assert_eq!(world.scan(swapped, "kubectl-edit", json!({"f:steps": {}})).len(), 1);
}

#[test]
fn a_declared_crd_gives_defaults_list_types_and_the_scale_path() {
    let spec = "{size: 2, zones: [a, b], routes: [{host: a}, {host: a, path: /b, weight: 1}]}";
    let world = World::new("", POOL, &format!("{spec}\n---{POOL_DEFINITION}"));
    let stored = |tier, weight| {
        format!(
            "{{size: 2, tier: {tier}, zones: [b, a], routes: [{{host: a, path: /b, weight: {weight}}}, {{host: a, path: /}}]}}"
        )
    };
    assert_eq!(world.update(PERSON, &stored("gold", 1), &stored("standard", 1)), NONE);
    assert_eq!(
        world.update(PERSON, spec, &stored("gold", 2)),
        ["spec.routes[host=a,path=/b].weight", "spec.tier"]
    );
    assert_eq!(world.scale("swarms", 2, 5), ["spec.size"]);
    assert_eq!(world.scale("swarms", 5, 2), NONE);
    // With no schema, nothing says which field a Scale stands for.
    assert_eq!(World::new("", POOL, spec).scale("pools", 5, 2), NONE);
}

#[test]
fn in_another_version_a_path_counts_only_where_the_old_object_matched_git() {
    let world = World(
        "apiVersion: example.com/v2\nkind: Pool\nmetadata: {name: a}\nspec: ",
        World::new("", POOL, "{a: 1, b: 1}").1,
    );
    assert_eq!(world.update(PERSON, "{a: 1, b: one}", "{a: 2, b: two}"), ["spec.a"]);
    assert_eq!(world.create(PERSON, "{a: 2}"), NONE);
}

#[test]
fn deleting_what_holds_declared_objects_counts_unless_they_are_ignored() {
    let git = format!(
        "{POOL}{{}}\n---\n{POD}{{}}\n---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: r}}}}"
    );
    let delete = |settings, object: &str| {
        offences(
            &snapshot(&config(settings), &git).unwrap(),
            &review(PERSON, Some(&value(object).unwrap()), None),
        )
    };
    let namespace = |metadata| format!("{{apiVersion: v1, kind: Namespace, metadata: {metadata}}}");
    // The Pool's scope is unknown and the ClusterRole has no namespace, so only the Pod is surely inside.
    assert_eq!(delete("", &namespace("{name: shop}")), ["Namespace shop and 0 more"]);
    assert_eq!(delete("", &namespace("{name: other}")), NONE);
    assert_eq!(delete("", &namespace("{name: shop, deletionTimestamp: now}")), NONE);
    assert_eq!(delete("", POOL_DEFINITION), ["CustomResourceDefinition swarms.example.com and 0 more"]);
    for object in [namespace("{name: shop}"), format!("{POD}{{}}")] {
        assert_eq!(delete("ignoreDifferences: [{kind: Pod, jsonPointers: ['*']}]", &object), NONE);
    }
}

#[test]
fn an_object_declared_twice_may_match_either() {
    for (first, second) in [(1, 2), (2, 1)] {
        let world = World::new("", POOL, &format!("{{a: {first}}}\n---\n{POOL}{{a: {second}}}"));
        assert_eq!(
            ["{a: 1}", "{a: 2}", "{a: 3}"].map(|new| world.update(PERSON, "{a: 0}", new).len()),
            [0, 0, 1]
        );
    }
}

#[test]
fn a_jq_rule_must_select_on_every_side_where_its_path_exists() {
    let rule = |jq: &str| format!("ignoreDifferences: [{}]", json!({"jqPathExpressions": [jq]}));
    let git = "{containers: [{name: a, image: x}, {name: b, image: z}]}";
    for (jq, new, expected) in [
        (
            r#".spec.containers[] | select(.name == "mesh")"#,
            "[{name: mesh}, {name: a, image: x}, {name: b, image: z}]",
            0,
        ),
        (
            r#".spec.containers[] | select(.name | IN("a", "c")) | .image"#,
            "[{name: b, image: z}, {name: a, image: new}]",
            0,
        ),
        (".spec.containers[-1].image", "[{name: a, image: x}, {name: b, image: new}]", 0),
        (".. | .image? // empty", "[{name: a, image: new}, {name: b, image: new}]", 0),
        (".spec.containers[].env[]", "[{name: a, image: x}, {name: b, image: z, env: [{name: B}]}]", 0),
        (
            r#".spec.containers[] | select(.tty)"#,
            "[{name: a, image: x, tty: true, stdin: true}, {name: b, image: z}]",
            2,
        ),
        (".spec.containers[0].image", "[{name: b, image: z}, {name: a, image: new}]", 1),
    ] {
        assert_eq!(
            World::new(&rule(jq), POD, git).update(PERSON, git, &format!("{{containers: {new}}}")).len(),
            expected,
            "{jq}"
        );
    }
}

#[test]
fn runaway_jq_is_stopped_and_reported() {
    let jq = ["(., ., ., .)"; 30].join(" | ") + " | .spec.other";
    let world = World::new(&format!("ignoreDifferences: [{{jqPathExpressions: ['{jq}']}}]"), POOL, "{a: 1}");
    let scanned = scan(&world.1, &world.object("{a: 2}"));
    assert_eq!(
        (scanned.total, scanned.rule_uses[0].failure),
        (1, Some("it takes more than the limit of 200,000 steps"))
    );
}

#[test]
fn a_rule_for_string_data_covers_data() {
    let secret = |body| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, {body}}}");
    let [old, new] =
        ["data: {a: eA==, b: eA==}", "data: {a: eg==, b: eg==}"].map(|body| value(&secret(body)).unwrap());
    for rule in [
        "jsonPointers: [/stringData/a]",
        "jqPathExpressions: [.stringData.a]",
        "jsonPointers: [/data/a]",
        "jqPathExpressions: ['first(.stringData[])']",
    ] {
        let snapshot = snapshot(
            &config(&format!("ignoreDifferences: [{{{rule}}}]")),
            &secret("stringData: {a: x, b: x}"),
        )
        .unwrap();
        assert_eq!(offences(&snapshot, &review(PERSON, Some(&old), Some(&new))), ["data.b"], "{rule}");
    }
}

#[test]
fn zero_replicas_are_drift_unless_an_autoscaler_is_declared() {
    const DEPLOYMENT: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: ";
    let autoscaler = "{}\n---\n{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: s}, spec: {scaleTargetRef: {name: a}}}";
    assert_eq!(World::new("", DEPLOYMENT, "{}").scan("{replicas: 0}", "helm", json!({})), ["spec.replicas"]);
    let scaled = World::new("", DEPLOYMENT, autoscaler);
    assert_eq!(scaled.scan("{replicas: 0}", "helm", json!({})), NONE);
    assert_eq!(scaled.scan("{replicas: 9}", "kubectl", json!({"f:replicas": {}})), ["spec.replicas"]);
}

#[test]
fn the_annotation_outweighs_a_borrowed_manager_name() {
    let world = World::new("ignoreDifferences: [{managedFieldsManagers: [tuner]}]", POOL, "{a: 1}");
    let mut live = world.object("{a: 2, b: 1}");
    live["metadata"]["managedFields"] =
        json!([{"manager": "tuner", "fieldsV1": {"f:spec": {"f:a": {}, "f:b": {}}}}]);
    assert_eq!(scan(&world.1, &live).total, 0);
    live["metadata"]["annotations"] =
        json!({"driftgate.dev/drift": r#"{"paths":["spec.a","spec.b"],"by":"dev","commit":"3f2a91c"}"#});
    assert_eq!(scan(&world.1, &live).total, 2);
}

#[test]
fn a_rule_can_cover_the_field_that_keys_a_list() {
    let (git, renamed) = ("{refs: [{name: a, weight: 1}]}", "{refs: [{name: b, weight: 1}]}");
    assert_eq!(World::new("", POOL, git).update(PERSON, git, renamed), ["spec.refs[0].name"]);
    for rule in ["jsonPointers: [/spec/refs/0/name]", "jqPathExpressions: ['.spec.refs[].name']"] {
        let world = World::new(&format!("ignoreDifferences: [{{{rule}}}]"), POOL, git);
        assert_eq!(world.update(PERSON, git, renamed), NONE, "{rule}");
        assert_eq!(world.scan(renamed, "kubectl-edit", json!({"f:refs": {}})), NONE, "{rule}");
    }
}

#[test]
fn defaults_inside_what_a_new_commit_adds_pass_without_a_schema() {
    let world = World::new("", POOL, "{tls: {}, data: [{key: a}]}");
    let stale = json!({crate::json::LAST_APPLIED: r#"{"spec": {"data": []}}"#});
    let [mut old, mut new] = ["{data: []}", "{tls: {mode: Strict}, data: [{key: a, policy: None}]}"]
        .map(|text| world.object(text));
    (old["metadata"]["annotations"], new["metadata"]["annotations"]) = (stale.clone(), stale);
    assert_eq!(offences(&world.1, &review(PERSON, Some(&old), Some(&new))), NONE);
}

#[test]
fn a_list_that_is_applied_whole_may_hold_defaults() {
    let world = World::new("", POOL, "{refs: [{name: a}]}");
    let applied = |spec| {
        let mut object = world.object(spec);
        object["metadata"]["managedFields"] =
            json!([{"manager": "kubectl", "operation": "Apply", "fieldsV1": {"f:spec": {"f:refs": {}}}}]);
        object
    };
    let [old, new, longer] = [
        "{refs: [{name: a, weight: 5}]}",
        "{refs: [{name: a, weight: 1}]}",
        "{refs: [{name: a}, {name: b}]}",
    ]
    .map(applied);
    assert_eq!(offences(&world.1, &review(PERSON, Some(&old), Some(&new))), NONE);
    assert_eq!(offences(&world.1, &review(PERSON, Some(&old), Some(&longer))), ["spec.refs[name=b]"]);
    assert_eq!(scan(&world.1, &new).total, 0);
}

#[test]
fn helm_and_argo_cd_may_stamp_their_labels_over_gits() {
    let labelled = |labels: &str| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, labels: {labels}}}}}")
    };
    let git = snapshot(
        &config(""),
        &labelled("{app.kubernetes.io/managed-by: kustomize, app.kubernetes.io/instance: a}"),
    )
    .unwrap();
    let mut live =
        value(&labelled("{app.kubernetes.io/managed-by: Helm, app.kubernetes.io/instance: b}")).unwrap();
    for (manager, drifted) in [("argocd-controller", 0), ("kubectl-label", 1)] {
        let fields = json!({"f:metadata": {"f:labels": {"f:app.kubernetes.io/instance": {}}}});
        live["metadata"]["managedFields"] = json!([{"manager": manager, "fieldsV1": fields}]);
        assert_eq!(scan(&git, &live).total, drifted, "{manager}");
    }
}
