//! Things go wrong while reviews keep coming, and every verdict is checked.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use super::support::*;
use crate::support::{Project, Server, WEB, assert_has, eventually, review, run};

/// Both the image and the replicas tell which commit this is.
fn release(number: usize) -> String {
    web(&format!("v{number}")).replace("replicas: 3", &format!("replicas: {number}"))
}

fn push(project: &Project, number: usize) -> String {
    project.repo.commit(&[("web.yaml", &release(number))])
}

fn project_at_first_release(keys: &str) -> (Project, GitServer) {
    let project = Project::new("", &[("web.yaml", &release(1))]);
    let remote = GitServer::start(&project);
    configure(&project, "mode: reject\npollInterval: 200ms", &format!("{}, {keys}", remote.keys()));
    (project, remote)
}

struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// Runs `scenario` beside two clients, and returns the releases that their verdicts came from.
fn under_load(project: &Project, server: &Server, scenario: impl FnOnce()) -> BTreeSet<usize> {
    let is_over = AtomicBool::new(false);
    let client = || {
        let (mut rejections, mut is_last) = (Vec::new(), false);
        while !is_last {
            is_last = is_over.load(Ordering::SeqCst);
            assert!(server.allows(&review::update(WEB, WEB)));
            let response = server.post("/mutate?timeout=1s", &review::create(&release(999)));
            rejections.push(response["status"]["message"].as_str().expect("a rejection").to_owned());
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        rejections
    };
    let clients = std::thread::scope(|scope| {
        let (stop, clients) = (StopOnDrop(&is_over), [scope.spawn(client), scope.spawn(client)]);
        scenario();
        drop(stop);
        clients.map(|client| client.join().unwrap())
    });
    let commits = project.repo.git(&["rev-list", "--reverse", "HEAD"]);
    let release_of = |message: &String| {
        let number = 1 + commits.lines().position(|id| message.contains(&format!("@{id:.7},"))).unwrap();
        assert_has(message, &[&format!("git has {number},"), &format!("git has \"shop/web:v{number}\"")]);
        number
    };
    let releases = clients.map(|rejections| rejections.iter().map(release_of).collect::<Vec<_>>());
    assert!(releases.iter().all(|seen| seen.is_sorted()), "a verdict went back in time: {releases:?}");
    releases.into_iter().flatten().collect()
}

#[test]
fn each_verdict_belongs_to_one_revision_while_commits_land() {
    let (project, _remote) = project_at_first_release("");
    let server = project.serve();
    let seen = under_load(&project, &server, || {
        for number in (2..=10).step_by(2) {
            push(&project, number);
            server.await_revision(&push(&project, number + 1));
        }
    });
    assert_eq!(seen.last(), Some(&11));
}

#[test]
fn a_fetch_that_hangs_is_ended_and_the_next_one_works() {
    let (project, remote) = project_at_first_release("fetchTimeout: 4s");
    let server = project.serve();
    remote.behave(Behaviour::StallInPack);
    let commit = push(&project, 2);
    assert_eq!(under_load(&project, &server, || await_log(&server, "did not finish within 4s")), [1].into());
    let seen = under_load(&project, &server, || {
        remote.behave(Behaviour::Answer);
        server.await_revision(&commit);
    });
    assert_eq!(seen.last(), Some(&2));
}

#[test]
fn a_full_disk_keeps_the_snapshot_until_there_is_room() {
    let (project, _remote) = project_at_first_release("");
    let git = Spy::on(&project, "git");
    let server = git.serve(&project);
    git.set_disk_full(true);
    let seen = under_load(&project, &server, || {
        await_log(&server, "File too large");
        push(&project, 2);
        await_syncs(&server, "error", 2);
    });
    assert_eq!(seen, [1].into());
    git.set_disk_full(false);
    assert_eq!(under_load(&project, &server, || server.await_revision(&push(&project, 3))).last(), Some(&3));
    assert_eq!(std::fs::read_dir(project.path("cache")).unwrap().count(), 1);
}

#[test]
fn an_unwritable_cache_keeps_the_snapshot_until_it_is_mended() {
    let (project, _remote) = project_at_first_release("");
    let (server, cache) = (project.serve(), project.path("cache"));
    let seen = under_load(&project, &server, || {
        // Permissions would not stop root, so a file takes the folder's place.
        eventually("the folder is replaced", || {
            let _ = std::fs::remove_dir_all(&cache);
            std::fs::write(&cache, "").is_ok()
        });
        await_log(&server, "cannot write to the cache folder");
        push(&project, 2);
        await_syncs(&server, "error", 2);
    });
    assert_eq!(seen, [1].into());
    std::fs::remove_file(cache).unwrap();
    assert_eq!(under_load(&project, &server, || server.await_revision(&push(&project, 3))).last(), Some(&3));
}

#[test]
fn a_restart_after_a_kill_during_a_fetch_starts_clean() {
    let (project, remote) = project_at_first_release("");
    let server = project.serve();
    let clones =
        || std::fs::read_dir(project.path("cache")).unwrap().map(|it| it.unwrap().path()).collect::<Vec<_>>();
    remote.behave(Behaviour::StallInPack);
    push(&project, 2);
    assert_eq!(
        under_load(&project, &server, || eventually("a fetch stalls", || remote.hanging() > 0)),
        [1].into()
    );
    // Dropping it sends SIGKILL.
    drop(server);
    let abandoned = clones();

    // The killed server's git is still there, stalled on the other remote.
    let other = GitServer::start(&project);
    configure(&project, "mode: reject\npollInterval: 200ms", &other.keys());
    let server = project.serve();
    assert_eq!(under_load(&project, &server, || await_syncs(&server, "ok", 1)), [2].into());
    assert!(abandoned.len() == 1 && !clones().contains(&abandoned[0]));
}

#[test]
fn a_missing_program_is_named_with_the_image_that_has_it() {
    let project = Project::new("", &[]);
    project.write("overlay/kustomization.yaml", "resources: []");
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    let image = concat!("the image with the tag ", env!("CARGO_PKG_VERSION"), "-sources");
    for (source, program) in
        [("repoURL: repo", "git"), ("path: overlay", "kustomize"), ("path: chart", "helm")]
    {
        project.write("config.yaml", &format!("sources: [{{name: a, {source}}}]"));
        let stderr = run(project.command("lint").env("PATH", project.path("nothing")), "").exits(2).stderr;
        assert_has(&stderr, &[&format!("{program} is not installed"), image]);
    }
}
