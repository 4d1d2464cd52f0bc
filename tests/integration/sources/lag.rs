//! git that is ahead of the last poll, slow, or down.

use std::time::Instant;

use super::support::*;
use crate::support::{Project, Server, WEB, assert_has, beside, eventually};

fn remote_project(settings: &str, keys: &str) -> (Project, GitServer) {
    let project = Project::new("", &[("web.yaml", WEB)]);
    let remote = GitServer::start(&project);
    configure(&project, &format!("mode: reject\n{settings}"), &format!("{}, {keys}", remote.keys()));
    (project, remote)
}

fn push_and_apply(project: &Project, server: &Server) -> usize {
    assert_applies_after_push(server, |tag| (project.repo.commit(&[("web.yaml", &web(tag))]), set_image(tag)))
}

#[test]
fn an_apply_straight_after_a_push_passes() {
    let (project, remote) = remote_project("pollInterval: 1h", "");
    let server = project.serve();
    // More pushes than rejections may cause fetches in a burst.
    let pushes: usize = (0..6).map(|_| push_and_apply(&project, &server)).sum();
    assert_eq!(remote.fetches(), 1 + pushes);
    assert_eq!(server.metric("reviews_total", &[("verdict", "allowed")]), Some(6.0));
    assert!(!server.allows(&set_image("1.4.0")));
}

#[test]
fn an_operator_that_is_rejected_all_day_uses_up_nobody_elses_refresh() {
    let (project, _remote) = remote_project("pollInterval: 1h", "");
    let (server, mut fight) = (project.serve(), set_image("operators-own"));
    fight["request"]["userInfo"]["username"] = "system:serviceaccount:shop:operator".into();
    let operator = || assert!(!server.allows(&fight));
    (0..10).for_each(|_| operator());
    beside(operator, || (0..8).for_each(|_| _ = push_and_apply(&project, &server)));
}

#[test]
fn a_flood_of_rejections_causes_few_fetches() {
    let (project, remote) = remote_project("pollInterval: 1h", "");
    let (server, began) = (project.serve(), Instant::now());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..100).for_each(|_| assert!(!server.allows(&set_image("hotfix")))));
        }
    });
    // The first load, a burst of four, and one for each two seconds, however long this took.
    let (fetches, allowance) = (remote.fetches() as u64, 1 + 4 + began.elapsed().as_secs() / 2);
    assert!((2..=allowance).contains(&fetches), "{fetches} fetches");
}

#[test]
fn with_a_hung_remote_the_verdict_stands_and_one_fetch_is_in_flight() {
    let (project, remote) = remote_project("pollInterval: 1h", "fetchTimeout: 1h");
    let server = project.serve();
    remote.behave(Behaviour::Hang);
    let commit = project.repo.commit(&[("web.yaml", &web("2"))]);
    for _ in 0..30 {
        let response = server.post("/mutate?timeout=1s", &set_image("2"));
        assert_has(response["status"]["message"].as_str().unwrap(), &["shop/web:1.4.0", COULD_NOT_REFRESH]);
    }
    eventually("a fetch hangs", || remote.hanging() > 0);
    assert_eq!(remote.fetches(), 2);
    remote.behave(Behaviour::Answer);
    server.await_revision(&commit);
    assert!(server.allows(&set_image("2")));
}

#[test]
fn past_max_staleness_reject_softens_until_the_remote_is_back() {
    // The polls come sooner than asked for, or a healthy source would go stale too.
    let (project, remote) = remote_project("pollInterval: 1h\nmaxStaleness: 2s", "");
    let server = project.serve();
    remote.behave(Behaviour::HangUp);
    await_syncs(&server, "error", 1);
    eventually("the source is stale", || server.metric("source_stale", &[]) == Some(1.0));
    assert_eq!(server.metric("source_up", &[]), Some(0.0));
    let response = server.post("/mutate", &set_image("hotfix"));
    assert!(response["allowed"] == true && response["patch"].is_string(), "{response}");
    assert_has(&response["warnings"].to_string(), &["source platform is stale", "maxStaleness"]);
    assert_eq!(server.probe("/readyz").0, 200);

    remote.behave(Behaviour::Answer);
    eventually("rejections resume", || !server.allows(&set_image("hotfix")));
}

#[test]
fn a_source_that_hangs_or_fails_holds_back_no_other_and_is_shown_as_unguarded() {
    let (project, remote) = remote_project("", "");
    remote.behave(Behaviour::Hang);
    let hung = format!("{{name: hung, fetchTimeout: 1h, {}}}", remote.keys());
    let sources = format!("sources: [{hung}, {{name: good, repoURL: repo, namespace: shop}}]");
    project.write("config.yaml", &format!("mode: reject\npollInterval: 200ms\n{sources}"));
    let (began, server) = (Instant::now(), project.start());
    server.await_revision(&project.repo.commit(&[("web.yaml", &web("2"))]));
    let server = server.ready();
    assert!(began.elapsed().as_secs() >= 10, "a remote that is merely slow must be waited for");
    assert_has(&server.probe("/readyz").1, &["ok; 1 source not loaded, and so not guarded: hung"]);

    drop(remote);
    await_log(&server, "Failed to connect");
    let of_each = |metric| ["hung", "good"].map(|name| server.metric(metric, &[("source", name)]).unwrap());
    assert_eq!((of_each("source_up"), of_each("source_stale")), ([0.0, 1.0], [1.0, 0.0]));
    assert_has(&server.rejection(&set_image("hotfix")), &["good@", "shop/web:2"]);
}

#[test]
fn readiness_waits_for_one_success() {
    let (project, remote) = remote_project("pollInterval: 200ms", "");
    remote.behave(Behaviour::HangUp);
    let server = project.start();
    await_syncs(&server, "error", 2);
    assert_eq!(server.probe("/readyz").0, 503);
    remote.behave(Behaviour::Answer);
    assert!(!server.ready().allows(&set_image("hotfix")));
}

#[test]
fn a_server_that_follows_an_applier_needs_no_source_and_no_git_to_be_ready() {
    let project = Project::new("", &[]);
    for (sources, readiness) in [
        ("", "ok"),
        ("sources: [{name: a, repoURL: repo}]", "ok; 1 source not loaded, and so not guarded: a"),
    ] {
        project.write("config.yaml", &format!("appliers: [flux]\n{sources}"));
        let server =
            Server::start(project.serve_command().arg("--no-cluster").env("PATH", project.path("nothing")));
        assert_eq!(server.ready().probe("/readyz").1.trim(), readiness);
    }
}
