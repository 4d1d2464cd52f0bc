//! Branches, tags and commits, and history that is rewritten.

use super::support::*;
use crate::support::{Project, WEB, assert_has, review};

#[test]
fn a_force_push_and_a_moved_tag_are_followed() {
    let project = Project::new("", &[("web.yaml", WEB)]);
    let (repo, remote) = (&project.repo, GitServer::start(&project));
    let first = repo.git(&["rev-parse", "HEAD"]);
    repo.commit(&[("web.yaml", &web("2"))]);
    configure(
        &project,
        "mode: reject\npollInterval: 300ms",
        &format!("{}, targetRevision: main", remote.keys()),
    );
    let server = project.serve();
    repo.git(&["reset", "--hard", &first]);
    server.await_revision(&first);
    repo.git(&["checkout", "--orphan", "unrelated"]);
    let unrelated = repo.commit(&[("web.yaml", &web("3"))]);
    repo.git(&["branch", "--force", "main"]);
    server.await_revision(&unrelated);
    assert!(server.allows(&set_image("3")) && !server.allows(&set_image("2")));

    repo.git(&["tag", "--message=Release", "stable", &first]);
    configure(&project, "pollInterval: 300ms", &format!("{}, targetRevision: stable", remote.keys()));
    server.await_revision(&first);
    repo.git(&["tag", "--force", "--message=Release", "stable", &unrelated]);
    server.await_revision(&unrelated);
    assert_eq!(server.metric("source_syncs_total", &[("result", "error")]).unwrap_or(0.0), 0.0);
}

#[test]
fn a_pinned_commit_is_fetched_once_even_if_abbreviated() {
    let project = Project::new("", &[("web.yaml", WEB)]);
    let (pinned, remote) = (project.repo.git(&["rev-parse", "HEAD"]), GitServer::start(&project));
    project.repo.commit(&[("web.yaml", &web("2"))]);
    for revision in [&pinned, &pinned[..7]] {
        configure(
            &project,
            "pollInterval: 50ms",
            &format!("{}, targetRevision: '{revision}'", remote.keys()),
        );
        let server = project.serve();
        server.await_revision(&pinned);
        let fetches = remote.fetches();
        await_syncs(&server, "ok", 3);
        assert_eq!(remote.fetches(), fetches);
    }
}

#[test]
fn a_revision_or_path_that_does_not_exist_is_named() {
    let project = Project::new("", &[("web.yaml", WEB)]);
    for (keys, cause) in [
        ("targetRevision: mian", "couldn't find remote ref mian"),
        ("targetRevision: abcdef1", "has no commit abcdef1"),
        ("path: apps", "the path apps does not exist in commit"),
    ] {
        configure(&project, "", &format!("repoURL: '{}', {keys}", project.repo.url()));
        assert_has(&load_error(&project), &[cause]);
    }
}

#[test]
fn a_tag_that_looks_like_a_number_or_a_commit_is_a_tag() {
    let project = Project::new("", &[("web.yaml", WEB)]);
    for tag in ["1.10", "20240131"] {
        project.repo.git(&["tag", tag]);
        configure(&project, "", &format!("repoURL: '{}', targetRevision: {tag}", project.repo.url()));
        assert_in_sync(&project, &[WEB.into()]);
    }
}

#[test]
fn a_commit_that_removes_the_path_is_a_load_of_nothing_also_after_a_restart() {
    let project = Project::new("", &[("apps/web/web.yaml", WEB), ("README.md", "")]);
    configure(&project, "mode: reject\npollInterval: 200ms", "repoURL: repo, path: apps/web");
    let server = project.serve();
    assert!(!server.allows(&review::delete(WEB)));
    project.repo.git(&["rm", "-r", "apps"]);
    server.await_revision(&project.repo.commit(&[]));
    assert!(server.allows(&review::delete(WEB)));
    assert_eq!(server.metric("source_up", &[]), Some(1.0));

    project.repo.commit(&[("README.md", "later")]);
    assert_reported(&project, "path-removed", &["apps/web", "a commit removed its path"]);
    server.await_revision(&project.repo.commit(&[("apps/web/web.yaml", WEB)]));
    assert!(!server.allows(&review::delete(WEB)));

    configure(&project, "", "repoURL: repo, path: apps/we");
    assert_has(&load_error(&project), &["the path apps/we does not exist"]);
}
