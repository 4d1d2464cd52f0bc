//! Folders of plain manifests.

use std::process::Command;

use super::support::*;
use crate::support::{Project, WEB, assert_has, review, run};

#[test]
fn manifests_are_read_in_every_common_form() {
    let list = "apiVersion: v1\nkind: List\nitems:\n\
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: listed}, data: &data {key: x}}\n\
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: aliased}, data: {<<: *data}}\n";
    let json = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"json\"},\n\t\"data\": {\"key\": \"x\"}\n}";
    let exported = config_map("exported", "x").replace("shop}", "shop, uid: abc, resourceVersion: '7'}")
        + "status: {a: b}\n";
    let project = Project::new(
        "",
        &[
            (
                "apps/two.yaml",
                &format!(
                    "---\n{}---\n# nothing\n---\n{}...\n",
                    config_map("one", "x"),
                    config_map("two", "x")
                ),
            ),
            (
                "apps/windows.YML",
                &format!("\u{feff}{}", config_map("windows", "|-\n    x").replace('\n', "\r\n")),
            ),
            ("apps/deep/er/list.yml", list),
            ("apps/tabs.Json", json),
            ("apps/na me\té.yaml", &exported),
            ("apps/README.md", &config_map("readme", "x")),
            ("apps/values.yaml", "image: {{ not yaml"),
            ("apps/.github/ci.yaml", &config_map("hidden", "x")),
            ("apps/empty.yaml", ""),
        ],
    );
    let declared =
        ["one", "two", "windows", "listed", "aliased", "json", "exported"].map(|name| config_map(name, "x"));
    for keys in both_ways(&project, "apps") {
        configure(&project, "", &keys);
        assert_in_sync(&project, &declared);
        assert_eq!(project.serve().metric("declared_objects", &[]), Some(7.0));
    }
}

#[test]
fn include_and_exclude_choose_the_files() {
    let names = ["top", "prod/a", "prod/test/b", "dev/c"];
    let manifests = names.map(|path| (format!("{path}.yaml"), config_map(&path.replace('/', "-"), "x")));
    let project = Project::new("", &manifests.each_ref().map(|(path, text)| (path.as_str(), text.as_str())));
    let live = manifests.map(|(_, text)| text);
    for (globs, expected) in [
        ("include: 'prod/*'", &["prod-a", "prod-test-b"][..]),
        ("include: '{top.yaml,dev/*}'", &["dev-c", "top"]),
        ("include: [prod, top.yaml], exclude: '**/test/'", &["prod-a", "top"]),
    ] {
        configure(&project, "", &format!("repoURL: repo, {globs}"));
        assert_eq!(declared_among(&project, &live), expected, "{globs}");
    }
}

#[test]
fn what_is_not_compared_is_listed_and_counted() {
    let secret = |password: &str, user: &str| {
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\ndata:\n  password: {password}\n  user: {user}\n"
        )
    };
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata: ";
    let project = Project::new(
        "",
        &[
            ("db.yaml", &(secret("ENC[AES256_GCM,data:abc,type:str]", "YQ==") + "sops: {mac: x}\n")),
            (
                "hook.yaml",
                &format!("{job}{{name: migrate, annotations: {{argocd.argoproj.io/hook: PreSync}}}}"),
            ),
            ("once.yaml", &format!("{job}{{generateName: once-}}")),
            ("chart/Chart.yaml", CHART),
            ("chart/templates/a.yaml", &config_map("{{ .Release.Name }}", "x")),
        ],
    );
    project.repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},vendor", "1".repeat(40))]);
    project.repo.git(&["commit", "--message=Add a submodule"]);
    let report = assert_in_sync(&project, &[secret("Yg==", "YQ==")]);
    assert_eq!(
        not_compared(&report),
        [
            "encrypted: Secret db data.password",
            "hook: Job migrate",
            "nested-package: chart/",
            "submodule: vendor/",
            "unnamed: Job once-"
        ]
    );
    let text = project.diff(&secret("Yg==", "Yg=="), &["--explain"]).exits(1).stdout;
    assert_has(
        &text,
        &["data.user", "data.password: encrypted with SOPS (platform, db.yaml:5)", "5 not compared"],
    );
    let server = project.serve();
    assert_eq!(server.metric("not_compared", &[("source", "platform")]), Some(5.0));
    assert_eq!(server.metric("not_compared", &[("reason", "encrypted")]), Some(1.0));
}

#[test]
fn a_placeholder_is_text_unless_the_source_substitutes() {
    let project = Project::new("", &[("a.yaml", &config_map("a", "echo ${REGION}"))]);
    let code = |value| project.diff(&config_map("a", value), &[]).code;
    assert_eq!([code("echo ${REGION}"), code("echo eu")], [0, 1]);
    configure(&project, "", "repoURL: repo, postBuild: {substitute: {REGION: eu}}");
    assert_eq!([code("echo eu"), code("echo us")], [0, 1]);
    configure(&project, "", "repoURL: repo, postBuild: {}");
    let report = assert_in_sync(&project, &[config_map("a", "echo us")]);
    assert_eq!(not_compared(&report), ["placeholder: ConfigMap a data.key"]);
}

#[test]
fn an_object_declared_twice_is_reported_and_may_match_either() {
    let project = Project::new("mode: reject", &[("a.yaml", &web("a")), ("b.yaml", &web("b"))]);
    let server = project.serve();
    assert!(server.allows(&set_image("a")) && server.allows(&set_image("b")));
    assert_has(&server.rejection(&set_image("c")), &["a.yaml:", "and again", "b.yaml:"]);
    assert_eq!(server.metric("duplicate_objects", &[]), Some(1.0));
    assert_has(&project.diff(&web("b"), &[]).ok(), &["warning:", "a.yaml:1", "b.yaml:1"]);
}

#[test]
fn a_broken_file_is_left_out_at_first_and_later_keeps_the_last_snapshot() {
    let broken = config_map("a", "hunter2: x");
    let project =
        Project::new("mode: reject\npollInterval: 200ms", &[("web.yaml", WEB), ("a.yaml", &broken)]);
    assert_has(&load_error(&project), &["a.yaml:5: "]);
    let server = project.serve();
    assert!(!server.allows(&set_image("2")));
    assert_eq!(server.metric("source_broken_files", &[]), Some(1.0));

    let good = project.repo.commit(&[("a.yaml", &config_map("a", "x"))]);
    server.await_revision(&good);
    project.repo.commit(&[("a.yaml", &format!("\n{broken}")), ("web.yaml", &web("2"))]);
    await_log(&server, "a.yaml:6: ");
    assert_has(&server.rejection(&review::create(&config_map("a", "z"))), &[&good[..7]]);
    assert!(!server.log().contains("hunter2"));

    server.await_revision(&project.repo.commit(&[("a.yaml", "")]));
    assert!(server.allows(&set_image("2")));
}

#[test]
fn an_edit_to_a_local_folder_is_picked_up() {
    let project = Project::new("", &[("web.yaml", WEB)]);
    configure(&project, "mode: reject\npollInterval: 200ms", "path: repo");
    let server = project.serve();
    assert!(!server.allows(&set_image("2")));
    project.write("repo/web.yaml", &web("2"));
    crate::support::eventually("the edit is read", || server.allows(&set_image("2")));
}

#[test]
fn a_local_folders_revision_is_the_sha_256_of_what_it_declares() {
    let project = Project::new("", &[("a.yaml", &config_map("a", "x"))]);
    configure(&project, "", "path: repo");
    let line = r#"a.yaml {"apiVersion":"v1","data":{"key":"x"},"kind":"ConfigMap","metadata":{"name":"a","namespace":"shop"}}"#;
    let digest = run(Command::new("openssl").args(["sha256", "-r"]), &format!("{line}\n")).ok();
    assert_eq!(assert_in_sync(&project, &[config_map("a", "x")])["objects"][0]["revision"], digest[..64]);
}

#[test]
fn a_file_that_is_not_utf_8_is_named_whatever_it_seems_to_hold() {
    let project = Project::new("", &[]);
    // Without a byte order mark, none of its words can be made out.
    let utf16: Vec<u8> = format!("# é\n{WEB}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(project.path("repo/web.yaml"), utf16).unwrap();
    project.repo.commit(&[]);
    assert_has(&load_error(&project), &["web.yaml:1: not UTF-8 text"]);
}

#[test]
fn a_source_that_is_read_in_several_batches_and_threads_loses_no_file() {
    let project = Project::new("", &[]);
    let padding = format!("# {}\n", "x".repeat(40_000));
    let live: Vec<_> =
        (0..70).map(|number| config_map(&format!("map-{number}"), &format!("v{number}"))).collect();
    for (number, manifest) in live.iter().enumerate() {
        project.write(&format!("repo/apps/{number}.yaml"), &format!("{padding}{manifest}"));
    }
    project.repo.commit(&[]);
    for keys in both_ways(&project, "apps") {
        configure(&project, "", &keys);
        assert_in_sync(&project, &live);
    }
}
