//! A new replica does not take the place of one that guards more.

use serde_json::json;

use super::support::{HOTFIX, Release, SETTINGS, await_refusal, document};
use crate::support::{APPLIER, Server, WEB, assert_has, eventually};

const HELD: &str = "staying unready: another replica may guard what this one cannot load";

fn start_held(release: &Release, name: &str, why: &str) -> Server {
    let new = release.start_pod_aside(name);
    eventually("it has asked the other replica", || !new.logged(HELD).is_empty());
    assert_has(new.logged(HELD)[0]["why"].as_str().unwrap(), &[why]);
    let (status, text) = new.probe("/readyz");
    assert_eq!((status, new.metric("ready", &[])), (503, Some(0.0)));
    assert_has(&text, &["another replica may guard"]);
    new
}

#[test]
fn a_new_replica_waits_for_what_the_old_one_guards() {
    let files = [("web.yaml", WEB), ("settings.yaml", &document(SETTINGS))];
    let release = Release::install(&files, json!({"config": {"appliers": null}}));
    let (old, repo, away) = (release.start_pod(), &release.project.repo, release.project.path("away"));
    release.cluster.apply(APPLIER, WEB).ok();
    await_refusal(&release.cluster, HOTFIX, "declared in git");

    std::fs::rename(&repo.path, &away).unwrap();
    let while_git_is_down = start_held(&release, "second", "guards more of platform");
    std::fs::rename(&away, &repo.path).unwrap();
    drop(while_git_is_down.ready());

    repo.commit(&[("web.yaml", &format!("{WEB}status: ["))]);
    let with_a_broken_file = start_held(&release, "third", "guards more of platform");
    await_refusal(&release.cluster, HOTFIX, "declared in git");

    // Now it is better than none.
    drop(old);
    with_a_broken_file.ready();
}

#[test]
fn a_source_that_no_replica_has_holds_up_no_rollout() {
    let source = json!({"name": "gone", "repoURL": "file:///absent"});
    let release = Release::install(&[], json!({"config": {"appliers": null, "sources": [source]}}));
    let _old = release.start_pod();
    release.test().ok();
    assert_eq!(release.start_pod_aside("new").ready().logged(HELD).len(), 0);
}

/// As one of an earlier version, which has no route for the check.
#[test]
fn a_ready_replica_that_cannot_be_asked_is_not_replaced_either() {
    let release = Release::install(&[("web.yaml", WEB)], json!({"config": {"appliers": null}}));
    let set_ready = |ready: bool| {
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "FQDN",
            "metadata": {"name": "old", "namespace": "driftgate", "labels": {"kubernetes.io/service-name": "driftgate"}},
            "endpoints": [{"addresses": ["old.invalid"], "conditions": {"ready": ready}}],
        });
        release.cluster.apply("dev", &slice.to_string()).ok();
    };
    set_ready(true);
    std::fs::rename(&release.project.repo.path, release.project.path("away")).unwrap();
    let new = start_held(&release, "new", "cannot be asked");
    set_ready(false);
    new.ready();
}
