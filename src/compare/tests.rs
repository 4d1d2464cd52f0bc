use super::*;
use crate::fixture::value;

/// The differences between two `spec`s, as `change path`.
fn differences(api_version: &str, kind: &str, git: &str, live: &str) -> Vec<String> {
    let [git, live] = [git, live].map(|spec| value(&format!("spec: {spec}")).unwrap().to_string());
    differences_between(api_version, kind, &git, &live)
}

fn differences_between(api_version: &str, kind: &str, git: &str, live: &str) -> Vec<String> {
    let [git, live] = [git, live].map(|text| Json::parse(text).unwrap());
    let (group, version) = crate::kubernetes::split_api_version(api_version);
    let mut found = Vec::new();
    Compare::new(KindSchema::new(group, version, kind, None), &git, &live).run(&mut |path, difference| {
        found.push(format!("{:?} {path}", difference.change).replace(" spec.", " "));
        Next::Continue
    });
    found
}

#[track_caller]
fn check(api_version: &str, kind: &str, cases: &[(&str, &str, &[&str])]) {
    for (git, live, expected) in cases {
        assert_eq!(differences(api_version, kind, git, live), *expected, "{git} against {live}");
    }
}

#[test]
fn amounts_compare_by_value_and_text_by_letter() {
    check(
        "example.com/v1",
        "Pool",
        &[
            ("{a: 1h, b: 0.1, c: 1Gi, d: 1}", "{a: 1h0m0s, b: 100m, c: 1024Mi, d: '1'}", &[]),
            ("{limits: {cpu: '1.0'}}", "{limits: {cpu: '1'}}", &[]),
            ("{version: '1.10'}", "{version: '1.1'}", &["Changed version"]),
            ("{tag: '1.10'}", "{tag: 1.1}", &["Changed tag"]),
            ("{data: [{every: 1h}]}", "{data: [{every: 1h0m0s}]}", &[]),
            (
                "{extraEnv: [{name: T, value: 1m}], env: {A: 1Gi}}",
                "{extraEnv: [{name: T, value: 60s}], env: {A: 1024Mi}}",
                &["Changed env.A", "Changed extraEnv[name=T].value"],
            ),
            ("{size: 1G}", "{size: 1Gi}", &["Changed size"]),
            (
                "{data: {a: 1Gi}, labels: {a: 1h}}",
                "{data: {a: 1024Mi}, labels: {a: 60m}}",
                &["Changed data.a", "Changed labels.a"],
            ),
            (
                "{env: [{name: T, value: 1m}]}",
                "{env: [{name: T, value: 60s}]}",
                &["Changed env[name=T].value"],
            ),
            ("{args: [1h]}", "{args: [60m]}", &["Changed args[0]"]),
            ("{id: 9007199254740993}", "{id: 9007199254740992}", &["Changed id"]),
        ],
    );
    check(
        "v1",
        "Pod",
        &[
            ("{hostname: 1000m}", "{hostname: '1'}", &["Changed hostname"]),
            ("{overhead: {cpu: 0.0001}}", "{overhead: {cpu: 1m}}", &[]),
        ],
    );
}

#[test]
fn empty_equals_absent_only_where_the_server_makes_it_so() {
    check(
        "v1",
        "Pod",
        &[
            ("{hostPID: false, hostname: '', volumes: [], nodeSelector: {}, affinity: null}", "{}", &[]),
            ("{automountServiceAccountToken: false}", "{}", &["Removed automountServiceAccountToken"]),
            (
                "{volumes: [{name: a, emptyDir: {}}]}",
                "{volumes: [{name: a}]}",
                &["Removed volumes[name=a].emptyDir"],
            ),
            ("{hostPID: false}", "{hostPID: true}", &["Changed hostPID"]),
            ("{nodeSelector: {a: ''}}", "{nodeSelector: {}}", &["Removed nodeSelector.a"]),
            ("{term: {namespaceSelector: {}}}", "{term: {}}", &["Removed term.namespaceSelector"]),
        ],
    );
    check(
        "example.com/v1",
        "Pool",
        &[
            ("{a: null}", "{}", &[]),
            (
                "{a: false, b: '', c: [], d: {}, e: 0}",
                "{}",
                &["Removed a", "Removed b", "Removed c", "Removed d", "Removed e"],
            ),
            ("{a: {b: 1}}", "{a: [1]}", &["Changed a"]),
        ],
    );
}

#[test]
fn lists_match_by_key_or_by_content() {
    check(
        "v1",
        "Pod",
        &[
            ("{containers: [{name: a}, {name: b}]}", "{containers: [{name: b}, {name: a}]}", &[]),
            (
                "{containers: [{name: a, image: x}]}",
                "{containers: [{name: b, image: z}]}",
                &["Removed containers[name=a]", "Added containers[name=b]"],
            ),
            (
                "{env: [{name: A, value: x}, {name: A, value: z}]}",
                "{env: [{name: A, value: x}, {name: A, value: w}]}",
                &["Changed env[name=A#2].value"],
            ),
            (
                "{tolerations: [{key: a}, {key: a, effect: X}]}",
                "{tolerations: [{key: a, effect: X}, {key: b}, {key: a}]}",
                &["Added tolerations[1]"],
            ),
            (
                "{tolerations: [{key: a, value: x}, {key: b}]}",
                "{tolerations: [{key: b}, {key: a, value: z}]}",
                &["Changed tolerations[0].value"],
            ),
        ],
    );
    check(
        "v1",
        "Service",
        &[(
            "{ports: [{port: 53, protocol: UDP}, {port: 53}]}",
            "{ports: [{port: 53, protocol: TCP, targetPort: 53}, {port: 53, protocol: UDP, targetPort: 54}]}",
            &["Added ports[port=53,protocol=UDP].targetPort"],
        )],
    );
}

#[test]
fn order_counts_where_it_has_meaning() {
    check(
        "v1",
        "Pod",
        &[
            ("{args: [a, b, c]}", "{args: [c, a, b]}", &["Moved args[2]"]),
            ("{args: [-v, a, -v]}", "{args: [x, z, -v, a, -v]}", &["Changed args[0]", "Changed args[1]"]),
            ("{args: [-a, x, -b, x]}", "{args: [-a, z, -b, x]}", &["Changed args[1]"]),
            (
                "{initContainers: [{name: a}, {name: b}]}",
                "{initContainers: [{name: a}, {name: mesh}, {name: b}]}",
                &["Added initContainers[name=mesh]"],
            ),
            ("{capabilities: {drop: [A, B]}}", "{capabilities: {drop: [B, A]}}", &[]),
        ],
    );
}

#[test]
fn an_unknowable_value_equals_anything_even_as_a_key() {
    check(
        "v1",
        "Pod",
        &[
            (r#"{a: "\0random", args: [x, "\0random"]}"#, "{a: {b: 1}, args: [x, z]}", &[]),
            (r#"{env: [{name: "\0placeholder", value: x}]}"#, "{env: [{name: A, value: x}]}", &[]),
            (
                r#"{env: [{name: "\0placeholder", value: x}]}"#,
                "{env: [{name: A, value: z}]}",
                &["Changed env[0].value"],
            ),
        ],
    );
}

/// From the source of these versions, as no API server of theirs is at hand.
#[test]
fn what_kubernetes_1_35_and_1_36_fill_in_is_no_difference() {
    check(
        "storage.k8s.io/v1",
        "CSIDriver",
        &[
            ("{}", "{preventPodSchedulingIfMissing: false}", &[]),
            ("{}", "{preventPodSchedulingIfMissing: true}", &["Added preventPodSchedulingIfMissing"]),
        ],
    );
    check("scheduling.k8s.io/v1alpha2", "PodGroup", &[("{}", "{disruptionMode: Pod}", &[])]);
    check("resource.k8s.io/v1alpha3", "ResourcePoolStatusRequest", &[("{}", "{limit: 100}", &[])]);
    check(
        "certificates.k8s.io/v1beta1",
        "PodCertificateRequest",
        &[("{}", "{maxExpirationSeconds: 86400}", &[])],
    );

    let pod = |labels: &str| value(&format!("metadata: {{labels: {{{labels}}}}}")).unwrap().to_string();
    let (git, live) = (pod("app: web"), pod("app: web, topology.kubernetes.io/zone: a, zone: a"));
    assert_eq!(differences_between("v1", "Pod", &git, &live), ["Added metadata.labels.zone"]);

    let rules = |first: &str, second: &str| {
        format!(
            "{{containers: [{{name: a, restartPolicyRules: [{{action: {first}}}, {{action: {second}}}]}}]}}"
        )
    };
    let (one, other) = ("Restart", "RestartAllContainers");
    assert_ne!(differences("v1", "Pod", &rules(one, other), &rules(other, one)), [""; 0]);
}
