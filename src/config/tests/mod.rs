mod values_schema;

use super::*;
use crate::fixture::load;

const SOURCE: &str = "sources:\n  - name: a\n    repoURL: https://example.com/a.git\n";

#[track_caller]
fn assert_refused(text: &str, line: u32, cause: &str) {
    let problem = load(text).unwrap_err();
    assert!(problem.place.file.ends_with("config.yaml"));
    assert_eq!((problem.place.line, problem.cause.as_str()), (Some(line), cause));
}

#[test]
fn errors_name_the_key_its_line_and_the_near_miss() {
    for (more, line, cause) in [
        ("mdoe: reject", 4, "mdoe: unknown key `mdoe`; did you mean `mode`?"),
        ("mode: rejct", 4, "mode: unknown value `rejct`; did you mean `reject`?"),
        ("mode: block", 4, "mode: unknown value `block`; expected one of audit, annotate, reject"),
        (
            "    targetrevision: x",
            4,
            "sources[0].targetrevision: unknown key `targetrevision`; did you mean `targetRevision`?",
        ),
        ("trusted:\n  users: ci", 5, "trusted.users: expected sequence start"),
        ("pollInterval: 30", 4, "pollInterval: expected a duration such as 30s, 5m or 1h30m"),
        ("  - path: x", 4, "sources[1]: the key `name` is missing"),
        ("  - {name: a, path: x}", 4, "sources[1].name: another source has this name"),
        ("    path: ../x", 4, "sources[0].path: leads out of the repository"),
        (
            "ignoreDifferences:\n  - kind: A\n    jsonPointer: [/a]",
            6,
            "ignoreDifferences[0]: unknown key `jsonPointer`; did you mean `jsonPointers`?",
        ),
        ("appliers:\n  - use: hlem", 5, "appliers[0].use: unknown value `hlem`; did you mean `helm`?"),
        (
            "appliers:\n  - use: helm\n    managers: [a]",
            6,
            "appliers[0].managers: `use` takes only `users`, `groups` and `namespaces`",
        ),
        (
            "appliers:\n  - use: helm\n    namespaces:",
            5,
            "appliers[0]: `namespaces` lists none; leave it out to mean all",
        ),
        ("appliers:\n  - users: [a]", 5, "appliers[0]: it needs `use`, or `name` and `managers`"),
        (
            "appliers: [{name: a, managers: ['*']}]",
            4,
            "appliers[0]: `managers` must list the field managers that it writes as",
        ),
        ("mode: audit\nmode: reject", 5, "the key `mode` is given twice"),
    ] {
        assert_refused(&format!("{SOURCE}{more}"), line, cause);
    }
}

#[test]
fn a_rule_that_cannot_run_is_an_error() {
    for (jq, why) in [
        (".a[", "does not compile"),
        ("def f: f; f", "uses `def`"),
        (".a | select(env.HOME)", "uses `env`"),
        (".a | select($ENV.HOME)", "uses `$ENV`"),
        (r#".a | select("\(range(1e9))")"#, "uses `range`"),
        (".[repeat(1)]", "uses `repeat`"),
        (r#"select("x" * 1e9)"#, "uses `*`"),
        ("select(.+. | .+. | .+. | .+. | .+.)", "more than 4"),
        (".a = 1", "uses assignment"),
        (".a == 1", "yields values, not paths"),
        (".a | keys", "yields values, not paths"),
        ("select(1; 2)", "`select` is not defined with these arguments"),
        (&format!("{}.{}", "first(".repeat(140), ")".repeat(140)), "nested deeper"),
        (&".a".repeat(600), "longer than the limit"),
    ] {
        let text = format!(
            "{SOURCE}ignoreDifferences:\n  - jqPathExpressions:\n      - {}",
            crate::json::quoted(jq)
        );
        let problem = std::thread::Builder::new()
            .stack_size(crate::STACK_SIZE)
            .spawn(move || load(&text).unwrap_err())
            .unwrap()
            .join()
            .unwrap();
        assert!(problem.place.line == Some(6) && problem.cause.contains(why), "{problem}");
    }
}

#[test]
fn only_a_row_of_ones_own_with_no_namespaces_adds_to_trusted() {
    let entries = "[{name: a, managers: [a], users: [one]}, {name: b, managers: [b], users: [two], namespaces: [b]}, \
        {use: helm, users: [three], namespaces: ['shop-*']}, {use: helm, namespaces: [tools]}]";
    let config = load(&format!("appliers: {entries}")).unwrap();
    let is_trusted = |user| config.trusted.users.iter().any(|pattern| pattern.matches(user));
    assert_eq!(["one", "two", "three"].map(is_trusted), [true, false, false]);
    let helm = &config.appliers[2];
    assert_eq!(["shop-eu", "tools", "scratch", ""].map(|name| helm.covers(name)), [true, true, false, false]);
    assert_eq!(["shop-eu", "tools"].map(|name| helm.is_unidentified_in(name)), [false, true]);
    let names: std::collections::BTreeSet<_> =
        config.known_appliers().map(|applier| &*applier.name).collect();
    assert_eq!(Vec::from_iter(names).join(" "), "a argocd b fleet flux helm kubectl pulumi terraform");
}

#[test]
fn keys_left_empty_are_as_good_as_left_out() {
    let config = load(&format!("{SOURCE}    include:\n    auth:\nmode:\ntrusted:\n  users:\nignoreDifferences:\nignoreDifferencesFrom:\nscan:\n")).unwrap();
    assert_eq!(
        (config.sources[0].mode, config.rules.rules.len(), config.scan.enabled),
        (Mode::Annotate, 0, true)
    );
}

#[test]
fn a_source_inherits_what_it_does_not_set() {
    let config = load(&format!("{SOURCE}    targetRevision: 1.10\n  - {{name: b, path: x, mode: audit}}\nmode: reject\npollInterval: 1m")).unwrap();
    let [first, second] = [&config.sources[0], &config.sources[1]];
    assert_eq!((first.mode, second.mode, second.poll_interval.as_secs()), (Mode::Reject, Mode::Audit, 60));
    assert_eq!(first.origin.remote.as_ref().unwrap().revision, "1.10");
    assert_eq!(second.origin.path, config.files[0].0.with_file_name("x"));
}
