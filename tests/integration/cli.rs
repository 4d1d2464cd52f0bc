//! `diff --live`, the examples, and what no output may hold.

use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::{BINARY, Project, WEB, assert_has, review, run, yaml};

fn list(manifests: &[&str]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": manifests.iter().map(|text| yaml(text)).collect::<Vec<_>>()}).to_string()
}

#[test]
fn diff_reads_documents_lists_and_standard_input() {
    let project = Project::new("", &[("apps/web.yaml", WEB)]);
    let (drifted, other) = (WEB.replace("1.4.0", "hotfix"), WEB.replace("name: web", "name: api"));
    let commit = project.repo.git(&["rev-parse", "--short=7", "HEAD"]);
    let expected = format!(
        r#"Deployment shop/web: drifted (platform@{commit}, apps/web.yaml:1)
  spec.template.spec.containers[name=app].image (apps/web.yaml:16)
    git:  "shop/web:1.4.0"
    live: "shop/web:hotfix"

0 in sync, 1 drifted, 0 missing, 0 not compared, 0 not readable, 1 not declared
"#
    );
    for live in [format!("{drifted}---\n{other}"), list(&[&drifted, &other])] {
        assert_eq!(project.diff(&live, &[]).exits(1).stdout, expected);
        assert_eq!(run(project.command("diff").arg("--live=-"), &live).exits(1).stdout, expected);
    }
    assert_has(&project.diff(WEB, &[]).ok(), &["1 in sync"]);
    assert_has(&project.diff(&list(&[]), &[]).ok(), &["0 in sync"]);
    assert_has(
        &run(project.command("diff").arg("--live=-").env("CLICOLOR_FORCE", "1"), &drifted).stdout,
        &["\x1b[31mdrifted"],
    );
}

#[test]
fn diff_as_json_gives_each_field_its_values_and_place() {
    let project = Project::new("", &[("web.yaml", WEB)]);
    let report = project.diff(&WEB.replace("replicas: 3", "replicas: 5"), &["--output=json"]).exits(1).json();
    assert_eq!(report["summary"]["drifted"], 1);
    let field = json!({"path": "spec.replicas", "change": "changed", "git": "3", "live": "5", "file": "web.yaml", "line": 7, "managers": []});
    assert_eq!(
        (&report["objects"][0]["status"], &report["objects"][0]["drift"]),
        (&json!("drifted"), &json!([field]))
    );
}

#[test]
fn bad_input_exits_2_and_names_the_place() {
    let project = Project::new("", &[("web.yaml", WEB)]);
    for (live, complaint) in [
        ("", "live.yaml: is empty"),
        ("a: 1\nb: [", "live.yaml:2: "),
        (&format!("{WEB}---\nkind: Pod"), "live.yaml:20: not a Kubernetes object"),
    ] {
        assert_has(&project.diff(live, &[]).exits(2).stderr, &[complaint]);
    }
    project.configure("mode: rejct");
    for mut command in [project.command("lint"), project.command("diff"), project.serve_command()] {
        assert_has(
            &run(&mut command, "").exits(2).stderr,
            &["config.yaml:1: mode: unknown value `rejct`; did you mean `reject`?"],
        );
    }
}

#[test]
fn the_readmes_examples_get_the_answers_that_it_says() {
    let example = |name: &str| {
        std::fs::read_to_string(format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let project = Project::new("", &[("web.yaml", &example("manifests/web.yaml"))]);
    std::fs::rename(&project.repo.path, project.path("manifests")).unwrap();
    project.write("config.yaml", &example("config.yaml"));
    let server = project.serve();
    assert_has(
        &server.rejection(&yaml(&example("reviews/set-image.json"))),
        &["web.yaml:16", "shop/web:hotfix"],
    );
    assert_has(
        &server.rejection(&yaml(&example("reviews/applied-by-flux.json"))),
        &["Kustomization", "git has"],
    );
    assert!(server.allows(&yaml(&example("reviews/scale.json"))));
    assert_eq!(server.metric("rule_hits_total", &[("rule", "ignoreDifferences[0]")]), Some(1.0));
    run(&mut project.command("lint"), "").ok();
    assert_has(&run(Command::new(BINARY).arg("--version"), "").ok(), &[env!("CARGO_PKG_VERSION")]);
}

#[test]
fn a_user_name_cannot_forge_a_line_of_a_message_or_the_log() {
    let project = Project::new("mode: reject", &[("web.yaml", WEB)]);
    let (server, mut deletion) = (project.serve(), review::delete(WEB));
    deletion["request"]["userInfo"]["username"] = "dev\nforged \u{1b}[2J".into();
    assert_has(&server.rejection(&deletion), &["Requested by dev forged  [2J."]);
    assert!(!server.log().contains("\nforged"));
}

/// Seeded Secrets with a marker in every value, through every output that there is without a cluster.
#[test]
fn no_secret_value_reaches_any_output() {
    // Nine bytes, so that its base64 is the same whatever follows it.
    const MARKER: &str = "S3cr3tMrk";
    let secret = |rng: &mut fastrand::Rng, name: usize, field: &str| {
        let encode = |text: String| if field == "data" { BASE64_STANDARD.encode(text) } else { text };
        let values: serde_json::Map<_, _> = (0..3)
            .map(|_| (format!("key-{}", rng.u8(..4)), encode(format!("{MARKER}{}\n\"", rng.u8(..3))).into()))
            .collect();
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("s{name}")}, field: values});
        let copy = secret.to_string();
        let annotation =
            ["kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original"][rng.usize(..2)];
        secret["metadata"]["annotations"] = json!({annotation: copy});
        secret.to_string()
    };
    let rng = &mut fastrand::Rng::with_seed(7);
    let git: Vec<_> = (0..40).map(|name| secret(rng, name, ["data", "stringData"][name % 2])).collect();
    let rules = r#"ignoreDifferences: [{jqPathExpressions: [".data[][]", ".data[] | select(tonumber > 1)"], jsonPointers: [/data/key-0]}]"#;
    let broken = format!("apiVersion: v1\nkind: Secret\nstringData:\n  a: {MARKER}: [{MARKER}");
    let project = Project::new(rules, &[("secrets.yaml", &git.join("\n---\n")), ("broken.yaml", &broken)]);
    let live: Vec<_> = (0..40).map(|name| secret(rng, name, "data")).collect();

    let mut shown = run(&mut project.command("lint"), "").output() + &project.diff(&broken, &[]).output();
    for format in ["--output=text", "--output=json"] {
        shown += &project.diff(&live.join("\n---\n"), &["--explain", format]).output();
    }
    for mode in ["reject", "annotate", "audit"] {
        project.configure(&format!("{rules}\nmode: {mode}"));
        let server = project.serve();
        for (name, old) in live.iter().enumerate() {
            let new = secret(rng, name, "data");
            for review in [review::update(old, &new), review::create(&new), review::delete(old)] {
                let response = server.post("/mutate", &review);
                let patch = BASE64_STANDARD.decode(response["patch"].as_str().unwrap_or_default()).unwrap();
                shown += &format!("{response}{}", String::from_utf8(patch).unwrap());
            }
        }
        let mut malformed = review::create(&live[0]);
        malformed["request"]["object"] = MARKER.into();
        shown += &(server.post_text("/mutate", &malformed.to_string()).1
            + &server.log()
            + &server.probe("/metrics").1);
    }
    assert_has(
        &shown,
        &[
            "data.key-1: git has (hidden), this request sets (hidden)",
            "broken.yaml:4",
            "an ignore rule failed",
            "set aside: data.key-0",
        ],
    );
    for spelling in [MARKER.to_owned(), BASE64_STANDARD.encode(MARKER)] {
        assert_eq!(shown.lines().find(|line| line.contains(&spelling)), None);
    }
}
