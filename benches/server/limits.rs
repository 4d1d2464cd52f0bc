//! What it costs to refuse each input that is past a limit, in a server that is capped itself.

#[path = "../../tests/integration/limits/requests.rs"]
pub mod requests;
#[path = "../../tests/integration/limits/sources.rs"]
mod sources;

use std::cell::Cell;
use std::process::Command;
use std::time::Instant;

use crate::load::memory;
use crate::support::{Project, Server, WEB, beside, eventually, review};

/// The chart's limit.
pub const MEMORY_CAP: &str = "--data=1073741824";
/// git and helm inherit both.
const CAPS: [&str; 2] = [MEMORY_CAP, "--cpu=20"];

type Client = (&'static str, fn(&Server));

const CLIENTS: [Client; 12] = [
    ("Bodies past 16 MiB", requests::large_bodies),
    ("Headers past 16 KiB", requests::large_headers),
    ("1,000,000 levels", requests::deep_nesting),
    ("4,000,000 values", requests::many_values),
    ("Ten of the densest updates at once", requests::densest_objects::<10>),
    ("Three unfinished bodies of 15 MiB", requests::bytes_in_flight),
    ("400 silent handshakes", requests::slow_handshakes),
    ("200 stalled bodies", requests::slow_bodies),
    ("Idle connections past 2,048", requests::idle_connections),
    ("100 silent clients on the probes' port", requests::crowded_probes),
    ("Endless jq", requests::endless_jq),
    ("1,000 long fields in a rejection", requests::long_message),
];

pub fn start_capped(project: &Project, caps: &[&str]) -> Server {
    let (serve, mut capped) = (project.serve_command(), Command::new("prlimit"));
    capped.args(caps).arg(serve.get_program()).args(serve.get_args()).arg("--no-cluster");
    Server::start(capped.current_dir(project.path(""))).trusting(&project.path("tls/ca.crt"))
}

fn report(what: &str, server: &Server, began: Instant, slowest_other: &str) {
    let (seconds, peak) = (began.elapsed().as_secs_f64(), memory(server, "VmHWM"));
    println!("| {what} | {seconds:.2} | {peak:.0} | {slowest_other} |");
}

pub fn under_a_cap() {
    println!("| Input | Seconds | Peak MiB | Slowest other review, ms |\n|---|--:|--:|--:|");
    requests::allow_many_files();
    for (what, client) in CLIENTS {
        let project = requests::project();
        let server = start_capped(&project, &CAPS).ready();
        server.assert_guards_web();
        let began = Instant::now();
        let (sound, slowest) = (review::update(WEB, WEB), Cell::new(0));
        let load = || {
            let sent = Instant::now();
            assert!(server.allows(&sound));
            slowest.set(slowest.get().max(sent.elapsed().as_millis()));
        };
        beside(load, || client(&server));
        report(what, &server, began, &slowest.get().to_string());
        server.assert_guards_web();
    }
    for (words, make) in [&sources::FILES[..], &sources::COMMITS, &sources::RENDERS].concat() {
        let project = Project::new("", &[]);
        make(&project);
        let (began, server) = (Instant::now(), start_capped(&project, &CAPS));
        eventually(words, || server.log().contains(words));
        report(words, &server, began, "");
        assert_eq!(server.probe("/healthz").0, 200);
    }
}
