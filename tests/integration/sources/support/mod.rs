mod charts;
mod https;
mod spy;
mod sshd;

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Project, Ran, Server, WEB, assert_has, eventually, review, run};
pub use charts::{helm, publish_chart};
pub use https::{Behaviour, GitServer, PASSWORD};
pub use spy::Spy;
pub use sshd::Sshd;

pub const COULD_NOT_REFRESH: &str = "old and could not be refreshed";
pub const CHART: &str = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";

pub fn config_map(name: &str, value: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: shop}}\ndata:\n  key: {value}\n"
    )
}

pub fn web(tag: &str) -> String {
    WEB.replace("1.4.0", tag)
}

/// A person sets the image of `web` to this tag.
pub fn set_image(tag: &str) -> Value {
    review::update(&web("earlier"), &web(tag))
}

/// Writes a config with one source, `platform`, that has these further keys.
pub fn configure(project: &Project, settings: &str, keys: &str) {
    project.write(
        "config.yaml",
        &format!("{settings}\nsources: [{{name: platform, namespace: shop, {keys}}}]\n"),
    );
}

/// The keys that read the project's repository through git, and as a local folder.
pub fn both_ways(project: &Project, path: &str) -> [String; 2] {
    [format!("repoURL: '{}', path: {path}", project.repo.url()), format!("path: repo/{path}")]
}

pub fn link(project: &Project, name: &str, target: impl AsRef<std::path::Path>) {
    std::os::unix::fs::symlink(target, project.repo.path.join(name)).unwrap();
}

/// `diff -o json`, for what it says of the sources alone.
pub fn load(project: &Project) -> Ran {
    project.diff(&config_map("undeclared", "x"), &["-o", "json"])
}

#[track_caller]
pub fn load_error(project: &Project) -> String {
    load(project).exits(2).stderr
}

/// Checks that each of these objects is declared, and just so.
#[track_caller]
pub fn assert_in_sync(project: &Project, objects: &[String]) -> Value {
    let report = project.diff(&objects.join("---\n"), &["-o", "json"]).exits(0).json();
    assert_eq!(report["summary"]["inSync"], objects.len(), "{report:#}");
    report
}

/// The names, sorted, of those of `live` that are declared. They must be in sync.
#[track_caller]
pub fn declared_among(project: &Project, live: &[String]) -> Vec<String> {
    let report = project.diff(&live.join("---\n"), &["-o", "json"]).exits(0).json();
    let objects = report["objects"].as_array().unwrap().iter();
    let mut names: Vec<_> = objects.map(|object| object["name"].as_str().unwrap().to_owned()).collect();
    names.sort();
    names
}

/// Checks that `lint`, `diff` and the server's log all say this, and that a metric has the `reason`.
#[track_caller]
pub fn assert_reported(project: &Project, reason: &str, words: &[&str]) {
    assert_has(&run(&mut project.command("lint"), "").stdout, words);
    assert_has(&load(project).json()["warnings"].to_string(), words);
    let server = project.serve();
    words.iter().for_each(|word| await_log(&server, word));
    assert!(server.metric("source_findings", &[("reason", reason)]) >= Some(1.0));
}

/// `reason: what` for all that a report lists as not compared, sorted.
pub fn not_compared(report: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{}: {}", it["reason"].as_str().unwrap(), it["what"].as_str().unwrap());
    let mut lines: Vec<_> = report["notCompared"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
pub fn await_log(server: &Server, text: &str) {
    eventually(&format!("the log has {text:?}"), || server.log().contains(text));
}

/// Waits for this many more syncs with this result, `ok` or `error`.
#[track_caller]
pub fn await_syncs(server: &Server, result: &str, more: u32) {
    let syncs = || server.metric("source_syncs_total", &[("result", result)]).unwrap_or(0.0);
    let wanted = syncs() + f64::from(more);
    eventually(&format!("more syncs end as {result}"), || syncs() >= wanted);
}

/// Checks that a review passes straight after the push that makes it right, and returns how many
/// pushes that took. `push` commits the value that it is given, and returns the commit and the review.
/// On a busy machine a fetch may outlast the request. Only that earns another try.
#[track_caller]
pub fn assert_applies_after_push(server: &Server, push: impl Fn(&str) -> (String, Value)) -> usize {
    for pushes in 1..=10 {
        let (commit, review) = push(&format!("v{}", fastrand::u64(..)));
        let began = Instant::now();
        let response = server.post("/mutate?timeout=10s", &review);
        if response["allowed"] == true {
            return pushes;
        }
        assert_has(&response["status"]["message"].to_string(), &[COULD_NOT_REFRESH]);
        assert!(began.elapsed() > Duration::from_secs(2), "rejected without waiting for git: {response}");
        server.await_revision(&commit);
    }
    panic!("no apply passed");
}
