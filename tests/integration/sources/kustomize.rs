//! Sources that kustomize renders.

use super::support::*;
use crate::support::{Project, WEB, assert_has};

fn overlay() -> Project {
    let kustomization = "resources: [../../base, ../../shared/a.yaml]\nnamespace: shop\n\
        images: [{name: shop/web, newTag: '2'}]\n\
        configMapGenerator: [{name: made, literals: [key=x], options: {disableNameSuffixHash: true}}]\n";
    Project::new(
        "",
        &[
            ("base/kustomization.yaml", "resources: [web.yaml]"),
            ("base/web.yaml", WEB),
            ("shared/a.yaml", &config_map("a", "x")),
            ("overlays/prod/kustomization.yml", kustomization),
        ],
    )
}

#[test]
fn an_overlay_takes_bases_and_files_from_elsewhere_in_the_repository() {
    let project = overlay();
    for keys in both_ways(&project, "overlays/prod") {
        configure(&project, "", &keys);
        assert_in_sync(&project, &[web("2"), config_map("a", "x"), config_map("made", "x")]);
        assert_has(&project.diff(WEB, &[]).exits(1).stdout, &["base/web.yaml", "shop/web:2"]);
    }
}

#[test]
fn only_a_new_commit_is_rendered() {
    let project = overlay();
    configure(&project, "mode: reject\npollInterval: 100ms", "repoURL: repo, path: overlays/prod");
    let spy = Spy::on(&project, "kustomize");
    let server = spy.serve(&project);
    assert!(!server.allows(&set_image("hotfix")));
    await_syncs(&server, "ok", 3);
    assert_eq!(spy.runs(), 1);
    server.await_revision(&project.repo.commit(&[("shared/a.yaml", &config_map("a", "z"))]));
    await_syncs(&server, "ok", 2);
    assert_eq!(spy.runs(), 2);

    project.repo.commit(&[("base/kustomization.yaml", "resources: [gone.yaml]")]);
    await_log(&server, "base/gone.yaml; no such file or directory");
    assert_has(&server.rejection(&set_image("hotfix")), &["shop/web:2"]);
}

#[test]
fn errors_tell_the_place_and_cause_but_no_value() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  a: ";
    let patch = format!("resources: [db.yaml]\npatches: [{{patch: {:?}}}]", format!("{secret}hunter2"));
    let replacement = "resources: [db.yaml]\nreplacements: [{targets: [{select: {kind: Secret}}],\n  \
        source: {kind: Secret, fieldPath: stringData.a, options: {delimiter: x, index: 4}}}]";
    let project = Project::new("", &[]);
    for (kustomization, value, expected) in [
        ("resources: [db.yaml]", "hunter2: x", &["db.yaml", "line 5", "mapping values are not allowed"][..]),
        ("resources: [db.yaml]", "*hunter2", &["db.yaml", "unknown anchor"]),
        ("resources: [db.yaml, ./db.yaml]", "hunter2", &["already registered id", "Secret.v1.[noGrp]/db"]),
        ("resource: [db.yaml]", "hunter2", &["unknown field \"resource\""]),
        ("secretGenerator: [{name: db, literals: [hunter2]}]", "", &["invalid literal source"]),
        ("helmCharts: [{name: db, valuesInline: {a: hunter2}}]", "", &["no repo specified"]),
        ("a: b\nc: \"hunter2", "", &["kustomization.yaml:2: "]),
        (&patch, "{b: hunter2}", &["expected MappingNode but got ScalarNode"]),
        (replacement, "hunter2", &["is out of bounds"]),
    ] {
        project
            .repo
            .commit(&[("kustomization.yaml", kustomization), ("db.yaml", &format!("{secret}{value}\n"))]);
        let output = load(&project).exits(2);
        assert!(!output.output().contains("hunter2"), "{}", output.output());
        assert_has(&output.stderr, expected);
    }
}

#[test]
fn a_component_is_built_as_kustomize_builds_it() {
    let component =
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [a.yaml]\nnamePrefix: my-";
    let project = Project::new("", &[("kustomization.yaml", component), ("a.yaml", &config_map("a", "x"))]);
    assert_in_sync(&project, &[config_map("my-a", "x")]);
}

#[test]
fn an_empty_kustomization_loads_and_is_reported_as_declaring_nothing() {
    let project = Project::new("", &[("unlisted.yaml", WEB)]);
    for empty in [
        "",
        "# later",
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n",
        "resources: []",
    ] {
        project.repo.commit(&[("kustomization.yaml", empty)]);
        assert_reported(&project, "empty", &["source platform declares nothing"]);
        project.diff(crate::support::WEB, &[]).exits(1);
    }
}

#[test]
fn a_secret_that_is_generated_from_sops_files_is_not_compared_with_their_ciphertext() {
    let ciphertext = format!("ENC[AES256_GCM,data:{},type:str]", "x".repeat(80));
    let generators = "resources: [a.yaml]\nsecretGenerator:\n\
        - {name: fixed, envs: [db.env], files: [tls.key], literals: [user=shop], options: {disableNameSuffixHash: true}}\n\
        - {name: hashed, envs: [db.env]}\n";
    let account = |secret: &str| {
        format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: a}}, imagePullSecrets: [{{name: {secret}}}]}}\n"
        )
    };
    let project = Project::new(
        "",
        &[
            ("kustomization.yaml", generators),
            ("a.yaml", &account("hashed")),
            ("db.env", &format!("password={ciphertext}\nsops_mac={ciphertext}\nsops_version=3.9.0\n")),
            ("tls.key", &format!(r#"{{"data": "{ciphertext}", "sops": {{"mac": "{ciphertext}"}}}}"#)),
        ],
    );
    let secret = |user: &str| {
        let data = format!("{{password: YQ==, tls.key: Yg==, user: {user}}}");
        format!("{{apiVersion: v1, kind: Secret, type: Opaque, metadata: {{name: fixed}}, data: {data}}}\n")
    };
    let listed = not_compared(&assert_in_sync(&project, &[secret("c2hvcA=="), account("hashed-2456789bcd")]));
    assert!(listed[2].starts_with("encrypted: Secret hashed-"), "{listed:?}");
    assert_eq!(
        [&listed[..2], &listed[3..]].concat(),
        [
            "encrypted: Secret fixed data.password",
            r#"encrypted: Secret fixed data["tls.key"]"#,
            "encrypted: ServiceAccount a imagePullSecrets[0].name"
        ]
    );
    project.diff(&secret("YQ=="), &[]).exits(1);
}
