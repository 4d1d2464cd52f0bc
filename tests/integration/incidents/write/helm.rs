//! Which value of a chart an edit goes to, and where that is written.

use serde_json::json;

use crate::incidents::support::{ARGO, CHART, HELM, HOTFIX, KUSTOMIZE, Scene, assert_one_error, in_folder};
use crate::sources::support::{GitServer, config_map, publish_chart};
use crate::support::{BINARY, Repo, assert_has, run, yaml};

const GRACE: &str =
    r#"patch deploy/web -p {"spec":{"template":{"spec":{"terminationGracePeriodSeconds":5}}}}"#;
const PORT: &str = r#"patch deploy/web --type=json -p [{"op":"replace","path":"/spec/template/spec/containers/0/ports/0/containerPort","value":81}]"#;

#[test]
fn a_value_is_kept_only_if_it_gives_the_field_and_nothing_else() {
    let scene = Scene::annotating();
    in_folder("chart", CHART, |files| drop(scene.project.repo.commit(files)));
    scene.put(&scene.owner_of(ARGO, "chart", json!({"source": {"helm": {"releaseName": "web"}}})));
    let redeploy = || {
        scene.edit("delete deploy/web --ignore-not-found");
        scene.apply_all(ARGO, scene.template(&[]));
    };
    redeploy();
    // `workers` is 2 as well.
    scene.edit("scale deploy/web --replicas=5");
    assert_eq!(scene.adopt_and_commit("deploy/web"), "chart/values.yaml");
    assert_eq!(scene.file("chart/values.yaml"), CHART[1].1.replace("replicaCount: 2", "replicaCount: 5"));

    // Argo CD's Image Updater writes this file.
    let parameters = "helm:\n  parameters:\n  - {name: logLevel, value: info}\n";
    scene.project.repo.commit(&[("chart/.argocd-source-shop.yaml", parameters)]);
    scene.edit("set env deploy/web LOG_LEVEL=debug");
    assert_eq!(scene.adopt_and_commit("deploy/web"), "chart/.argocd-source-shop.yaml");
    scene.project.repo.git(&["reset", "--hard", "HEAD~2"]);

    for (edit, says) in [(GRACE, "the chart has no such value"), (PORT, "would also change Service web")] {
        redeploy();
        scene.edit(HOTFIX);
        scene.edit(edit);
        assert_one_error(scene.write("deploy/web"), says);
        assert_eq!(scene.project.repo.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn an_applications_values_may_be_text() {
    let scene = Scene::annotating();
    in_folder("chart", CHART, |files| drop(scene.project.repo.commit(files)));
    let values = "# Production\nimage:\n  tag: '1.5'\n";
    let application =
        scene.owner_of(ARGO, "chart", json!({"source": {"helm": {"releaseName": "web", "values": values}}}));
    let text = serde_saphyr::to_string(&application).unwrap();
    scene.project.repo.commit(&[("application.yaml", &text)]);
    scene.put(&application);
    scene.apply_all(ARGO, scene.template(&[values]));
    scene.edit(HOTFIX);
    assert_eq!(scene.adopt_and_commit("deploy/web"), "application.yaml");
    assert_eq!(scene.file("application.yaml"), text.replace("'1.5'", "'hotfix'"));
}

#[test]
fn a_helm_release_of_an_upstream_chart_is_changed_in_the_overlay_that_holds_it() {
    let scene = Scene::annotating();
    let upstream = Repo::new(scene.project.path("upstream"));
    in_folder("chart", CHART, |files| drop([upstream.commit(files), scene.project.repo.commit(files)]));
    let rendered = scene.template(&["{image: {tag: '1.5'}, logLevel: warn, replicaCount: 4}"]);
    scene.project.repo.git(&["rm", "-r", "chart"]);
    scene.add_source("GitRepository", "upstream", &upstream.url());
    scene
        .edit("create secret generic values --from-literal=values.yaml={logLevel:\twarn,password:\tplanted}");
    let spec = json!({
        "chart": {"spec": {"sourceRef": {"name": "upstream"}}},
        "values": {"image": {"tag": "1.4"}, "replicaCount": "${REPLICAS}"},
        "valuesFrom": [{"kind": "Secret", "name": "values"}],
    });
    let patch = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop, namespace: shop}\n\
        spec:\n  values:\n    image:\n      tag: \"1.5\"\n";
    scene.project.repo.commit(&[
        ("base/release.yaml", &scene.owner_of(HELM, "chart", spec).to_string()),
        ("base/kustomization.yaml", "resources: [release.yaml]"),
        ("staging/kustomization.yaml", "resources: [../base]"),
        ("production/kustomization.yaml", "resources: [../base]\npatches:\n- path: values.yaml\n"),
        ("production/values.yaml", patch),
    ]);
    scene.put(&scene.owner_of(
        KUSTOMIZE,
        "production",
        json!({"postBuild": {"substitute": {"REPLICAS": "4"}}}),
    ));
    scene.apply(KUSTOMIZE, yaml(&scene.build("production")[0].to_string().replace("\"${REPLICAS}\"", "4")));
    scene.apply_all(HELM, rendered);
    scene.edit(HOTFIX);

    let advice = scene.driftgate("adopt deploy/web").exits(0).stderr;
    assert_has(
        &advice,
        &[
            "`spec.values` of HelmRelease shop/shop",
            &format!("declared in {}, production", scene.project.repo.url()),
        ],
    );
    assert!(!advice.contains("upstream"), "{advice}");
    assert_eq!(scene.adopt_and_commit("deploy/web"), "production/values.yaml");
    assert_eq!(scene.file("production/values.yaml"), patch.replace("1.5", "hotfix"));

    // This builds on the commit, which Flux has not applied yet.
    scene.edit(GRACE);
    assert_eq!(scene.adopt_and_commit("deploy/web"), "production/values.yaml");
    assert_has(
        &scene.build("production")[0]["spec"]["postRenderers"].to_string(),
        &["terminationGracePeriodSeconds: 5"],
    );

    scene.edit("scale deploy/web --replicas=9");
    assert_one_error(
        scene.write("deploy/web"),
        "spec.values.replicaCount of HelmRelease shop/shop is substituted",
    );
}

#[test]
fn plain_helm_needs_only_the_values_in_the_checkout() {
    let scene = Scene::annotating();
    in_folder("chart", CHART, |files| {
        files.iter().for_each(|(name, text)| drop(scene.project.write(name, text)))
    });
    let values = "logLevel: warn\nimage: {tag: latest}\n";
    // Beside what git governs, a release that is installed by hand is unmanaged.
    let mut beside = scene.owner_of(KUSTOMIZE, "apps", json!({}));
    beside["status"] = json!({"inventory": {"entries": [{"id": "shop_api_apps_Deployment", "v": "v1"}]}});
    scene.put(&beside);
    let install = ["install", "web", "chart", "--values=one.yaml", "--set=image.tag=1.5.0"];
    scene.project.write("one.yaml", values);
    run(scene.cluster.client("helm").args(install).current_dir(scene.project.path("")), "").ok();
    scene.edit("set env deploy/web LOG_LEVEL=debug");
    assert_one_error(scene.write("deploy/web"), "neither the chart nor the values of Helm release shop/web");

    scene.project.repo.commit(&[("one.yaml", values), ("two.yaml", values)]);
    assert_one_error(
        scene.write("deploy/web"),
        "one.yaml, two.yaml all have the release's values; name its own with --values",
    );
    assert_has(
        &scene.driftgate("adopt deploy/web --write repo --values two.yaml").ok(),
        &["+++ b/two.yaml", "+logLevel: debug"],
    );

    scene.project.repo.git(&["checkout", "."]);
    scene.edit(HOTFIX);
    assert_one_error(scene.driftgate("adopt deploy/web --write repo -f two.yaml"), "from --set");
}

#[test]
fn a_chart_from_a_repository_is_pulled_and_its_values_are_written() {
    let scene = Scene::annotating();
    let (project, server) = (&scene.project, GitServer::start(&scene.project));
    ["charts", "private"]
        .into_iter()
        .for_each(|folder| publish_chart(project, folder, "1.0.0", "{{ .Values.colour }}"));
    let write = |manager: &str, name: &str, flags: &[&str]| {
        scene.apply(manager, yaml(&config_map(name, "blue")));
        scene.edit(&format!(r#"patch configmap/{name} -p {{"data":{{"key":"red"}}}}"#));
        let mut adopt = scene.cluster.client(BINARY);
        adopt
            .args(["adopt", &format!("cm/{name}"), "--write=repo"])
            .args(flags)
            .current_dir(project.path(""));
        let diff =
            run(adopt.env("SSL_CERT_FILE", project.path("tls/ca.crt")).env("HOME", project.path("")), "")
                .ok();
        project.repo.git(&["checkout", "."]);
        diff
    };
    let chart =
        json!({"chart": "far", "version": "1.x", "sourceRef": {"kind": "HelmRepository", "name": "far"}});
    let release =
        scene.owner_of(HELM, "far", json!({"chart": {"spec": chart}, "values": {"colour": "blue"}}));
    project.repo.commit(&[
        ("production.yaml", "colour: blue\n"),
        ("release.yaml", &serde_saphyr::to_string(&release).unwrap()),
    ]);

    scene.add_source("HelmRepository", "far", &server.url("charts"));
    scene.put(&release);
    assert_has(&write(HELM, "web", &[]), &["+++ b/release.yaml", "+    colour: red"]);

    let helm = json!({"valueFiles": ["$git/production.yaml"]});
    let chart =
        json!({"repoURL": server.url("charts"), "chart": "far", "targetRevision": "1.0.0", "helm": helm});
    scene.put(&scene.owner_of(
        ARGO,
        "",
        json!({"source": null, "sources": [chart, {"repoURL": project.repo.url(), "ref": "git"}]}),
    ));
    assert_has(&write(ARGO, "shop", &[]), &["+++ b/production.yaml", "+colour: red"]);

    let auth = json!({"username": "ci", "passwordFile": "token", "caFile": "tls/ca.crt"});
    let chart = json!({"repoURL": server.url("private"), "name": "far", "version": "1.0.0", "auth": auth});
    let source =
        json!({"name": "listed", "namespace": "shop", "repoURL": "repo", "chart": chart, "helm": helm});
    project.write("listed.yaml", &json!({"sources": [source]}).to_string());
    assert_has(
        &write(KUSTOMIZE, "listed", &["--config=listed.yaml"]),
        &["+++ b/production.yaml", "+colour: red"],
    );
}

#[test]
fn a_value_file_that_another_application_reads_is_the_last_choice() {
    let scene = Scene::annotating();
    in_folder("chart", CHART, |files| drop(scene.project.repo.commit(files)));
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: {{ .Values.phrase }} }}";
    scene.project.repo.commit(&[
        ("chart/shared.yaml", "{logLevel: warn, phrase: planted}\n"),
        ("chart/templates/login.yaml", secret),
    ]);
    let helm = json!({"releaseName": "web", "valueFiles": ["shared.yaml"]});
    let mut application = scene.owner_of(ARGO, "chart", json!({"source": {"helm": helm}}));
    let own = serde_saphyr::to_string(&application).unwrap();
    scene.put(&application);
    application["metadata"]["name"] = "staging".into();
    scene.put(&application);
    scene.apply_all(ARGO, scene.template(&["chart/shared.yaml"]));
    scene.edit("set env deploy/web LOG_LEVEL=debug");

    let written = scene.write("deploy/web").exits(0).output();
    assert_has(
        &written,
        &[
            "+{logLevel: debug, phrase: ",
            "the change to chart/shared.yaml also reaches Application shop/staging",
        ],
    );
    assert!(!written.contains("planted"), "{written}");
    scene.project.repo.git(&["checkout", "."]);
    scene.project.repo.commit(&[("application.yaml", &own)]);
    assert_eq!(scene.adopt_and_commit("deploy/web"), "application.yaml");
}
