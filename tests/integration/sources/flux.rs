//! What Flux does when it reads a folder, checked against the `flux` program where it can say.

use std::process::Command;

use serde_json::json;

use super::support::*;
use crate::support::{Project, WEB, assert_has, run, yaml};

#[test]
fn kustomizations_below_a_plain_folder_are_built_with_it() {
    let project = Project::new(
        "",
        &[
            ("apps/plain.yaml", &config_map("plain", "x")),
            (
                "apps/web/kustomization.yaml",
                "resources: [../../base]\nimages: [{name: shop/web, newTag: '2'}]",
            ),
            ("apps/web/unlisted.yaml", &config_map("unlisted", "x")),
            ("apps/web/inner/kustomization.yaml", "resources: [absent.yaml]"),
            ("apps/empty/kustomization.yaml", ""),
            ("apps/part/kustomization.yaml", "kind: Component\nnamePrefix: never-"),
            ("base/kustomization.yaml", "resources: [web.yaml]"),
            ("base/web.yaml", WEB),
        ],
    );
    let live = [config_map("plain", "x"), web("2"), config_map("unlisted", "x")];
    for keys in both_ways(&project, "apps") {
        configure(&project, "", &keys);
        assert_eq!(declared_among(&project, &live), ["plain", "web"]);
        assert_eq!(not_compared(&load(&project).json()), ["nested-package: apps/part/"]);
    }
    // Argo CD would not build them.
    configure(&project, "", "repoURL: repo, path: apps, directory: {recurse: true}");
    assert_eq!(declared_among(&project, &live), ["plain"]);
    assert_reported(&project, "nested-package", &["apps/web/kustomization.yaml", "a source of its own"]);

    configure(&project, "", "repoURL: repo, path: apps");
    project.repo.commit(&[("base/kustomization.yaml", "resources: [gone.yaml]")]);
    assert_has(&load_error(&project), &["cannot be built together", "base/gone.yaml"]);
    assert_eq!(project.serve().metric("declared_objects", &[]), Some(1.0));
}

#[test]
fn a_sourceignore_keeps_files_out_unless_flux_cannot_be_the_applier() {
    let names = ["kept", "draft", "draft-kept", "deep"];
    let live = names.map(|name| config_map(name, "x"));
    let project = Project::new(
        "",
        &[
            (".sourceignore", "# drafts\r\ndraft*\r\n/apps/old/\r\n"),
            ("apps/.sourceignore", "!draft-kept.yaml"),
            ("apps/kept.yaml", &live[0]),
            ("apps/draft.yaml", &live[1]),
            ("apps/draft-kept.yaml", &live[2]),
            ("apps/old/deep.yaml", &live[3]),
        ],
    );
    for keys in both_ways(&project, "apps") {
        configure(&project, "", &keys);
        assert_eq!(declared_among(&project, &live), ["draft-kept", "kept"]);
        assert_eq!(
            not_compared(&load(&project).json()),
            ["sourceignore: draft.yaml", "sourceignore: old/deep.yaml"]
        );
    }
    configure(&project, "", "repoURL: repo, path: apps, directory: {recurse: true}");
    assert_eq!(declared_among(&project, &live).len(), 4);
    configure(&project, "", "repoURL: repo, path: apps/old");
    assert_eq!(declared_among(&project, &live), ["deep"]);

    configure(&project, "pollInterval: 200ms", "repoURL: repo, path: apps");
    let server = project.serve();
    server.await_revision(&project.repo.commit(&[(".sourceignore", "")]));
    assert_eq!(server.metric("declared_objects", &[]), Some(4.0));
}

const VALUES: [(&str, &str); 5] =
    [("R", "eu-west-1"), ("P", "a/b/a.b.c"), ("U", "Über-Uns"), ("E", ""), ("N", "2")];

fn random_expression(random: &mut fastrand::Rng, depth: u8) -> String {
    let pick = |random: &mut fastrand::Rng, options: &[&'static str]| *random.choice(options).unwrap();
    let argument = |random: &mut fastrand::Rng, options: &[&'static str]| match random.u8(..5) {
        0 if depth > 0 => random_expression(random, depth - 1),
        _ => pick(random, options).into(),
    };
    let words = &["west", "-", "a", "eu", "1", "x$$y", "b\\/a", ".", "\\\\"];
    let globs = &["*-", "-*", "*", "-1", "?u", "[a-f]", "[^a]*", "*.", ".*", "eu", "[", "\\e", "]f-a[", "*/"];
    let name = pick(random, &VALUES.map(|(name, _)| name));
    // Flux cuts by bytes, and panics where an end lies before its start.
    let offset =
        pick(random, if name == "U" { &["0", "2", "x"] } else { &["0", "3", " -3", "x", "40", "${N}"] });
    match random.u8(..10) {
        0 => format!("${{{}{name}}}", pick(random, &["", "#"])),
        1 => format!("${{{name}{}}}", pick(random, &[",", ",,", "^", "^^"])),
        2 => format!("${{{name}:{offset}{}}}", pick(random, &["", ":2", ":0", ":99", ":y"])),
        3 | 4 => {
            let operator = pick(random, &["/", "//", "/#", "/%"]);
            let new = if random.bool() { argument(random, words) } else { String::new() };
            format!("${{{name}{operator}{}/{new}}}", argument(random, words))
        }
        5 | 6 if name != "U" => {
            format!("${{{name}{}{}}}", pick(random, &["#", "##", "%", "%%"]), pick(random, globs))
        }
        7 => {
            format!("${{{name}{}{}}}", pick(random, &["=", ":=", ":-", ":+", ":?"]), argument(random, words))
        }
        _ if depth < 2 => format!("${{{name}}}"),
        _ => format!("{}{{{name}}}", pick(random, &["$$", "$$$", "$$$$", "$x", "$R"])),
    }
}

#[test]
fn substitution_gives_what_flux_gives_for_generated_expressions() {
    let mut random = fastrand::Rng::with_seed(13);
    let named = ["${R:0:2}", "${R^^}", "${R/west/east}", "${R%-1}", "$${R}"].map(String::from);
    let expressions = named.into_iter().chain(std::iter::repeat_with(|| random_expression(&mut random, 2)));
    // Each as a literal block, where YAML changes nothing.
    let data = expressions.take(1500).enumerate().map(|(index, it)| format!("  k{index}: |\n    <{it}>\n"));
    let manifest = config_map("a", "x") + &data.collect::<String>();
    let mut flux = Command::new("flux");
    let expected = run(flux.arg("envsubst").envs(VALUES), &manifest).ok();
    assert_eq!(yaml(&expected)["data"]["k2"], "<eu-east-1>\n");

    let project = Project::new("", &[("a.yaml", &manifest)]);
    let values = json!(VALUES.into_iter().collect::<std::collections::BTreeMap<_, _>>());
    configure(&project, "", &format!("repoURL: repo, postBuild: {{substitute: {values}}}"));
    assert_eq!(not_compared(&assert_in_sync(&project, &[expected])), [""; 0]);
}

#[test]
fn a_suffix_on_the_charts_version_leaves_only_what_shows_it_uncompared() {
    let label = r#"{{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}"#;
    let template = config_map("a", &format!("x\n  chart: {label}"));
    let project = Project::new("", &[("chart/Chart.yaml", CHART), ("chart/templates/a.yaml", &template)]);
    let live = |key| config_map("a", &format!("{key}\n  chart: shop-1.0.0_3f2a91c0d4e5"));
    for keys in both_ways(&project, "chart") {
        configure(&project, "", &format!("{keys}, helm: {{versionSuffix: true}}"));
        assert_eq!(not_compared(&assert_in_sync(&project, &[live("x")])), ["random: ConfigMap a data.chart"]);
        project.diff(&live("edited"), &[]).exits(1);
    }
    assert_eq!(project.repo.git(&["status", "--porcelain"]), "");
}
