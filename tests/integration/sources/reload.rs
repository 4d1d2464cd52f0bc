//! The config file changes under a running server.

use super::support::*;
use crate::support::{Project, WEB, assert_has, eventually, review};

/// Updates `config.yaml` as the kubelet updates a mounted ConfigMap.
fn mount(project: &Project, version: &str, config: &str) {
    project.write(&format!("{version}/config.yaml"), config);
    for (name, target) in [("..data", version), ("config.yaml", "..data/config.yaml")] {
        std::os::unix::fs::symlink(target, project.path("..new")).unwrap();
        std::fs::rename(project.path("..new"), project.path(name)).unwrap();
    }
}

#[test]
fn a_swapped_config_takes_effect_and_a_bad_one_keeps_the_last() {
    let project = Project::new("", &[("a/web.yaml", WEB), ("b/b.yaml", &config_map("b", "x"))]);
    let source =
        |name, path| format!("sources: [{{name: {name}, repoURL: repo, path: {path}, namespace: shop}}]");
    let (hotfix, edit) = (set_image("hotfix"), review::create(&config_map("b", "edited")));
    mount(&project, "..1", &source("one", "a"));
    let server = project.serve();
    assert!(server.allows(&hotfix));

    mount(&project, "..2", &format!("mode: reject\n{}", source("one", "a")));
    eventually("the new mode holds", || !server.allows(&hotfix));

    mount(&project, "..3", &format!("mode: rejcet\n{}", source("one", "b")));
    eventually("the config is refused", || server.metric("config_valid", &[]) == Some(0.0));
    assert_has(&server.log(), &["config.yaml:1", "did you mean `reject`?"]);
    assert!(!server.allows(&hotfix) && server.allows(&edit));

    mount(&project, "..4", &format!("mode: reject\n{}", source("one", "b")));
    eventually("the new path is read", || !server.allows(&edit));
    assert!(server.allows(&hotfix));
    assert_eq!(server.metric("config_valid", &[]), Some(1.0));

    mount(&project, "..5", &format!("mode: reject\n{}", source("two", "a")));
    eventually("the new source is read", || !server.allows(&hotfix));
    for metric in ["source_up", "source_syncs_total", "source_info", "declared_objects"] {
        assert_eq!(server.metric(metric, &[("source", "one")]), None, "{metric}");
        assert!(server.metric(metric, &[("source", "two")]).is_some(), "{metric}");
    }
}

#[test]
fn a_source_that_moves_to_where_it_cannot_load_does_not_keep_its_old_contents() {
    let project = Project::new("", &[("a/web.yaml", WEB)]);
    let point_at = |keys| configure(&project, "mode: reject", keys);
    let good = "repoURL: repo, path: a";
    point_at(good);
    let server = project.serve();
    for moved in
        ["repoURL: elsewhere, path: a", "repoURL: repo, path: b", "repoURL: repo, path: a, targetRevision: b"]
    {
        point_at(moved);
        eventually("the old contents are gone", || server.metric("source_info", &[]).is_none());
        assert!(server.allows(&set_image("hotfix")), "{moved}");
        assert_eq!(server.metric("source_stale", &[]), Some(1.0));
        assert_has(&server.probe("/readyz").1, &["not guarded: platform"]);
        point_at(good);
        eventually("it guards again", || !server.allows(&set_image("hotfix")));
    }
    assert_eq!(server.log().matches("new URL, revision or path cannot be loaded").count(), 3);

    // The same files behind a credential that does not work are still the right ones.
    point_at("repoURL: repo, path: a, auth: {passwordFile: absent}");
    await_log(&server, "absent: No such file");
    assert!(!server.allows(&set_image("hotfix")));
}
