//! What is too large or too slow is refused in words that name the limit, and harms no other review.

mod requests;
mod sources;

use serde_json::json;

use crate::support::{Project, Server, WEB, assert_has, beside, review};

fn under_load(clients: &[fn(&Server)]) {
    requests::allow_many_files();
    let project = requests::project();
    let server = project.serve();
    beside(|| server.assert_guards_web(), || clients.iter().for_each(|client| client(&server)));
}

fn assert_refused(excesses: &[sources::Excess]) {
    for (words, make) in excesses {
        let project = Project::new("", &[]);
        make(&project);
        assert_has(&project.diff(WEB, &[]).exits(2).stderr, &[words]);
    }
}

#[test]
fn a_request_is_limited_in_size_however_it_comes() {
    under_load(&[requests::large_bodies, requests::large_headers]);
}

#[test]
fn an_object_is_limited_in_nesting_and_values() {
    under_load(&[requests::deep_nesting, requests::many_values]);
}

#[test]
fn the_largest_objects_that_kubernetes_takes_are_within_the_limits() {
    let object = |last: &str| {
        let data = json!({"blob": "x".repeat(3 << 20) + last});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big"}, "data": data})
            .to_string()
    };
    let project = Project::new("mode: reject", &[("big.json", &object("a"))]);
    let message = project.serve().rejection(&review::update(&object("a"), &object("b")));
    assert!(message.contains("data.blob") && message.len() < 2000, "{message}");
    under_load(&[requests::densest_objects::<2>]);
}

#[test]
fn large_bodies_cannot_take_all_memory_or_starve_small_ones() {
    under_load(&[requests::bytes_in_flight]);
}

#[test]
fn slow_clients_are_outlasted() {
    under_load(&[requests::slow_handshakes, requests::slow_bodies]);
}

#[test]
fn connections_past_the_limit_are_closed_at_once() {
    under_load(&[requests::idle_connections]);
}

#[test]
fn a_crowd_on_their_port_cannot_keep_probes_out() {
    under_load(&[requests::crowded_probes]);
}

#[test]
fn jq_and_messages_are_cut_short() {
    under_load(&[requests::endless_jq, requests::long_message]);
}

#[test]
fn manifests_are_limited_in_size_nesting_and_aliases() {
    assert_refused(&sources::FILES);
}

#[test]
fn a_refusal_for_nesting_or_aliases_names_the_place() {
    let deep = format!("{WEB}deep: {}{}", "[".repeat(200), "]".repeat(200));
    let project =
        Project::new("", &[("deep.yaml", &deep), ("bomb.yaml", &format!("{WEB}{}", sources::alias_bomb()))]);
    assert_has(
        &project.diff(WEB, &[]).exits(2).stderr,
        &[
            "bomb.yaml:",
            "aliases expand past the limit",
            "deep.yaml:19: nested deeper than the limit of 100 levels",
        ],
    );
}

#[test]
fn a_commit_is_limited_in_size_and_files() {
    assert_refused(&sources::COMMITS);
}

#[test]
fn a_render_is_limited_in_time_and_output() {
    assert_refused(&sources::RENDERS);
}
