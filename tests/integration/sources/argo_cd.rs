//! What Argo CD does when it reads a folder: honoured, or reported.

use super::support::*;
use crate::support::{Project, WEB, assert_has};

#[test]
fn directory_recurses_only_when_asked_and_has_its_own_globs() {
    let files =
        ["top", "other", "sub/deep"].map(|it| (format!("{it}.yaml"), config_map(&it.replace('/', "-"), "x")));
    let project = Project::new("", &files.each_ref().map(|(path, text)| (path.as_str(), text.as_str())));
    let live = files.map(|(_, text)| text);
    for (keys, expected) in [
        ("", &["other", "sub-deep", "top"][..]),
        ("directory: {}", &["other", "top"]),
        ("directory: {recurse: true, exclude: other.yaml}", &["sub-deep", "top"]),
        ("directory: {include: '{top,sub/*}.yaml'}", &["top"]),
    ] {
        configure(&project, "", &format!("repoURL: repo, {keys}"));
        assert_eq!(declared_among(&project, &live), expected, "{keys}");
    }
    configure(&project, "", "repoURL: repo, include: a, directory: {include: b}");
    assert_has(&load_error(&project), &["config.yaml:2: sources[0].directory: "]);
}

#[test]
fn jsonnet_is_reported_everywhere_and_a_file_with_the_skip_comment_is_left_out() {
    let skipped = format!("# +argocd:skip-file-rendering\n{}", config_map("{{ template }}", "x"));
    let project = Project::new("", &[("web.yaml", WEB), ("values.yaml", &skipped), ("app.jsonnet", "{}")]);
    assert_eq!(
        not_compared(&assert_in_sync(&project, &[WEB.into()])),
        ["jsonnet: app.jsonnet", "opted-out: values.yaml"]
    );
    assert_reported(&project, "jsonnet", &["app.jsonnet", "does not evaluate Jsonnet", "`appliers`"]);
}

fn chart(value: &str) -> Project {
    Project::new(
        "",
        &[
            ("chart/Chart.yaml", CHART),
            ("chart/values.yaml", "{a: chart, b: chart, c: chart}"),
            ("chart/templates/a.yaml", &config_map("a", value)),
        ],
    )
}

#[test]
fn override_files_change_a_charts_settings_and_the_applications_own_comes_last() {
    let project = chart("{{ .Release.Name }} {{ .Values.a }} {{ .Values.b }} {{ .Values.c }}");
    project.repo.commit(&[
        ("chart/.argocd-source.yaml", "helm: {releaseName: shared, parameters: [{name: a, value: shared}]}"),
        (
            "chart/.argocd-source-web.yaml",
            "helm:\n  parameters:\n  - {name: b, value: own, forcestring: true}\n",
        ),
    ]);
    let helm = "helm: {parameters: [{name: c, value: config}]}";
    for keys in both_ways(&project, "chart") {
        configure(&project, "", &format!("{keys}, {helm}, application: web"));
        assert_in_sync(&project, &[config_map("a", "shared chart own chart")]);
        configure(&project, "", &format!("{keys}, {helm}, application: third"));
        assert_in_sync(&project, &[config_map("a", "shared shared chart chart")]);
    }
    configure(&project, "", "repoURL: repo, path: chart");
    assert_eq!(not_compared(&load(&project).json()), ["override: ConfigMap a"]);
    assert_reported(
        &project,
        "override",
        &["chart/.argocd-source-web.yaml", "set the source's `application`"],
    );
}

#[test]
fn an_override_of_images_is_honoured_and_one_that_is_not_leaves_the_objects_uncompared() {
    let own = "resources: [web.yaml]\nimages: [{name: shop/web, newTag: own}]";
    let project = Project::new("", &[("kustomization.yaml", own), ("web.yaml", WEB)]);
    for (image, expected) in
        [("shop/web:2", "shop/web:2"), ("shop/web=host:5000/web@sha256:ab", "host:5000/web@sha256:ab")]
    {
        project
            .repo
            .commit(&[(".argocd-source-platform.yaml", &format!("kustomize: {{images: ['{image}']}}"))]);
        assert_in_sync(&project, &[WEB.replace("shop/web:1.4.0", expected)]);
    }
    project.repo.commit(&[("kustomization.yaml", &own.replace("newTag", "newName"))]);
    assert_eq!(not_compared(&load(&project).json()), ["override: Deployment web"]);

    project.repo.commit(&[(".argocd-source-platform.yaml", "kustomize:\n  namePrefix: eu-\n")]);
    assert_reported(&project, "override", &[".argocd-source-platform.yaml:2", "`kustomize.namePrefix`"]);
    project.configure("mode: reject");
    assert!(project.serve().allows(&set_image("hotfix")));
}

#[test]
fn value_files_may_be_globs_and_name_variables() {
    let project = chart("{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}");
    project.repo.commit(&[
        ("envs/a.yaml", "{a: first, b: first, c: first}"),
        ("envs/z.yaml", "{b: last, c: last}"),
        ("envs/deep/a.yaml", "{c: deep}"),
        ("envs/shop.txt", "{a: namespace}"),
    ]);
    for (files, expected) in [
        ("'../envs/*.yaml'", "first last last"),
        ("'/envs/**/*.yaml'", "first last deep"),
        ("'/envs/*.yaml', /envs/a.yaml", "first first first"),
        ("/envs/z.yaml, '/envs/*.yaml'", "first first first"),
        ("$values/envs/z.yaml", "chart last last"),
        ("'/envs/${ARGOCD_APP_NAMESPACE}.txt'", "namespace chart chart"),
    ] {
        for keys in both_ways(&project, "chart") {
            configure(&project, "", &format!("{keys}, helm: {{valueFiles: [{files}]}}"));
            assert_in_sync(&project, &[config_map("a", expected)]);
        }
    }
    for (file, cause) in [
        ("$values/elsewhere.yaml", "can take none from another"),
        ("$ARGOCD_APP_PROJECT_NAME.yaml", "only Argo CD knows"),
        ("https://127.0.0.1/values.yaml", "a URL cannot be read"),
    ] {
        let helm = format!("helm: {{valueFiles: ['{file}'], ignoreMissingValueFiles: true}}");
        configure(&project, "", &format!("repoURL: repo, path: chart, {helm}"));
        assert_has(&load_error(&project), &[cause]);
    }
}

#[test]
fn a_parameter_gets_the_variables_that_we_know_and_what_hangs_on_the_others_is_not_compared() {
    let project = chart("{{ .Values.a }}\n  commit: at-{{ .Values.b | trunc 3 }}");
    let parameters = "[{name: a, value: '$ARGOCD_APP_NAME in ${ARGOCD_APP_NAMESPACE}'}, {name: b, value: $ARGOCD_APP_REVISION}]";
    configure(&project, "", &format!("repoURL: repo, path: chart, helm: {{parameters: {parameters}}}"));
    let report = assert_in_sync(&project, &[config_map("a", "platform in shop\n  commit: at-3f2")]);
    assert_eq!(not_compared(&report), ["random: ConfigMap a data.commit"]);
    assert_reported(&project, "variable", &["the parameter `b`"]);
}
