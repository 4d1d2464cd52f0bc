use super::*;
use crate::config::Mode;
use crate::declared::Owners;
use crate::fixture::judge;
use crate::fixture::{context, load};
use crate::kubernetes::review::Request;
use crate::lint::lint;

const OVERRIDES: &str = "mode: reject
modeOverrides:
  - {namespaces: ['sandbox-*'], mode: audit}
  - {groups: [oncall], kinds: [Pool], sources: [main], mode: audit}
  - {requesters: serviceAccounts, mode: annotate}
  - {users: ['*@example.com'], namespaces: [shop], mode: annotate}";

#[test]
fn the_first_entry_that_fits_decides_and_is_named() {
    let world = World::new(OVERRIDES, POOL, "{size: 1}");
    for (user, groups, mode, entry) in [
        (PERSON, "dev", Mode::Reject, None),
        (PERSON, "oncall", Mode::Audit, Some((1, 4))),
        (ROBOT, "oncall", Mode::Audit, Some((1, 4))),
        (ROBOT, "dev", Mode::Annotate, Some((2, 5))),
        ("system:serviceaccount:argocd:argocd-server", "dev", Mode::Reject, None),
        ("dev@example.com", "dev", Mode::Annotate, Some((3, 6))),
    ] {
        let mut review = review(user, Some(&world.object("{size: 1}")), None);
        review["request"]["userInfo"]["groups"] = json!([groups]);
        let body = review.to_string();
        let verdict = judge(&context(&world.1), &Request::parse(&body, &|_| false).unwrap());
        let choice = verdict.unwrap().unwrap().drift.unwrap().mode;
        let cited = entry.map(|(index, line)| {
            format!("modeOverrides[{index}] at {}:{line}", world.1.config.files[0].0.display())
        });
        assert_eq!((choice.mode, choice.entry), (mode, cited), "{user} in {groups}");
    }
}

#[test]
fn a_scan_explains_which_mode_holds_for_whom() {
    let world = World::new(OVERRIDES, POOL, "{size: 1}");
    let lines = scan(&world.1, &world.object("{size: 2}")).modes;
    let starts: Vec<_> = lines.iter().filter_map(|line| line.split(" at ").next()).collect();
    let expected = [
        "audit for everyone in oncall, by modeOverrides[1]",
        "annotate for service accounts, by modeOverrides[2]",
        "annotate for everyone named *@example.com, by modeOverrides[3]",
        "reject for all others, as no entry of modeOverrides fits",
    ];
    assert_eq!(starts, expected);
}

#[test]
fn lint_finds_entries_that_can_never_decide() {
    for (entries, finding) in [
        ("{namespaces: [shop]}, {requesters: people}, {kinds: [Pool]}", ""),
        ("{namespaces: ['*']}, {kinds: [Pool]}", ""),
        ("{users: ['a?']}, {users: ['a*']}", ""),
        ("{namespaces: []}", "[0] can never fit: `namespaces` is empty"),
        ("{namespaces: [shpo]}", "`namespaces` matches; use shop"),
        ("{kinds: [pool]}", "`kinds` matches; use Pool"),
        ("{owners: [other]}", "`sources` matches"),
        ("{users: ['system:kube-scheduler']}", "are trusted"),
        ("{requesters: people, users: ['system:serviceaccount:ci:*']}", "rules out"),
        ("{requesters: serviceAccounts, users: [dev]}", "rules out"),
        ("{}, {kinds: [Pool]}", "[1] never decides: all that it fits goes to modeOverrides[0] first"),
        ("{namespaces: ['s*']}, {namespaces: ['sh*'], groups: [a]}", "[1] never decides"),
        ("{users: [a]}, {users: [b]}, {users: [a, b]}", "modeOverrides[0] or modeOverrides[1] first"),
        ("{requesters: people}, {requesters: serviceAccounts}, {}", "[2] never decides"),
        ("{requesters: people}, {users: [dev]}", "[1] never decides"),
    ] {
        let entries = entries.replace('{', "{mode: audit, ");
        let world = World::new(&format!("modeOverrides: [{entries}]"), POOL, "{}");
        let advice = lint(&world.1, &Owners::default(), &[]);
        let found: Vec<_> =
            advice.iter().map(|advice| format!("{}; {}", advice.message, advice.mend)).collect();
        assert_eq!(found.len(), usize::from(!finding.is_empty()), "{entries}: {found:?}");
        assert!(found.concat().contains(finding), "{entries}: {found:?}");
    }
}

#[test]
fn a_mistaken_entry_is_refused_at_its_line() {
    for (entry, cause) in [
        ("{namespaces: [a]}", "mode"),
        ("{mode: audit, namespace: a}", "namespace"),
        ("{mode: audit, requesters: humans}", "people"),
    ] {
        let problem =
            load(&format!("appliers: [flux]\nmodeOverrides:\n  - {entry}\n")).unwrap_err().to_string();
        assert!(problem.contains("config.yaml:3") && problem.contains(cause), "{problem}");
    }
}
