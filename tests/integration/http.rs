//! What the server does with requests that are not reviews, with its certificate, and on SIGTERM.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::server::head;
use crate::support::{Project, Server, WEB, assert_has, beside, eventually, review};

fn guarded() -> (Project, Server) {
    let project = Project::new("mode: reject", &[("web.yaml", WEB)]);
    let server = project.serve();
    (project, server)
}

#[test]
fn what_is_not_a_review_gets_a_4xx_and_the_server_goes_on() {
    let (_project, server) = guarded();
    let sound = review::update(WEB, WEB).to_string();
    let with_replicas =
        |value: String| sound.replacen(r#""replicas":3"#, &format!(r#""replicas":{value}"#), 1);
    let deep = with_replicas("[".repeat(100_000) + &"]".repeat(100_000));
    let dense = with_replicas(format!("[{}0]", "0,".repeat(1_000_000)));
    let without_old = sound.replace("oldObject", "other");
    for body in [
        "",
        "{",
        "[]",
        "null",
        r#"{"request": "hunter2"}"#,
        &sound[..200],
        &sound.replace("admission.k8s.io/v1", "v2"),
        &sound.replace(r#""replicas":3"#, r#""replicas":3,"#).replace("web", "undeclared"),
        &format!("{sound} x"),
        &deep,
        &dense,
        &without_old,
    ] {
        let (status, text) = server.post_text("/validate", body);
        assert!(status == 400 && !text.contains("hunter2"), "{status} {text} for {body:.80}");
    }
    assert_eq!(server.post_text("/other", &sound).0, 404);
    assert_eq!(server.agent.get(server.url("/mutate")).call().unwrap().status(), 405);
    assert_eq!(
        server.agent.post(server.url("/mutate")).content_type("text/plain").send(&sound).unwrap().status(),
        415
    );
    assert_eq!(
        server
            .agent
            .post(server.url("/mutate"))
            .content_type("application/json; charset=utf-8")
            .send(&sound)
            .unwrap()
            .status(),
        200
    );
    assert_eq!((server.probe("/healthz").0, server.probe("/other").0), (200, 404));
    assert_eq!(server.metric("refused_requests_total", &[("reason", "malformed")]), Some(12.0));
    server.assert_guards_web();
}

#[test]
fn a_certificate_is_replaced_without_a_restart_and_a_broken_one_is_not_taken() {
    let (project, server) = guarded();
    let other = Project::new("", &[]);
    let read = |project: &Project, name| std::fs::read_to_string(project.path(name)).unwrap();
    let server = server
        .trusting(&project.write("both.crt", &(read(&project, "tls/ca.crt") + &read(&other, "tls/ca.crt"))));
    let body = review::delete(WEB).to_string();
    let rejects_after_a_new_handshake = || {
        let (mut stream, mut answer) = (server.connect(), String::new());
        let request = head(body.len()).replace("Host: x", "Connection: close") + &body;
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert_has(&answer, &[r#""allowed":false"#]);
    };
    beside(rejects_after_a_new_handshake, || {
        project.write("tls/tls.crt", "-----BEGIN CERTIFICATE-----\nbroken\n");
        eventually("the broken file is noticed", || {
            !server.logged("reloading the certificate failed; retrying").is_empty()
        });
        rejects_after_a_new_handshake();
        for name in ["tls/tls.key", "tls/tls.crt"] {
            project.write(name, &read(&other, name));
        }
        eventually("the new one is loaded", || server.logged("certificate loaded").len() == 2);
    });
    server.trusting(&other.path("tls/ca.crt")).assert_guards_web();
}

#[test]
fn sigterm_turns_unready_and_loses_no_request() {
    let project = Project::new("mode: reject", &[("web.yaml", WEB)]);
    let mut server = Server::start(project.serve_command().args(["--no-cluster", "--drain=7s"]))
        .trusting(&project.path("tls/ca.crt"))
        .ready();

    let answered = AtomicUsize::new(0);
    let load = || {
        server.assert_guards_web();
        answered.fetch_add(1, Ordering::Relaxed);
    };
    beside(load, || {
        eventually("there is load", || answered.load(Ordering::Relaxed) > 10);
        server.terminate();
        eventually("it is unready", || server.probe("/readyz").0 == 503);
        // As endpoints do, the load goes on for a moment.
        let before = answered.load(Ordering::Relaxed);
        eventually("it serves while draining", || answered.load(Ordering::Relaxed) > before + 3);
    });

    let body = review::delete(WEB).to_string();
    let mut in_flight = server.connect();
    in_flight.write_all((head(body.len()) + &body[..10]).as_bytes()).unwrap();
    eventually("it stops accepting", || TcpStream::connect(server.address).is_err());
    in_flight.write_all(&body.as_bytes()[10..]).unwrap();
    let mut answer = String::new();
    let _ = in_flight.read_to_string(&mut answer);
    assert_has(&answer, &["HTTP/1.1 200", "connection: close", r#""allowed":false"#]);
    assert!(server.process.0.wait().unwrap().success());
}

#[test]
fn a_client_that_loops_is_logged_once_with_a_count_and_counted_each_time() {
    let project = Project::new("mode: reject", &[("web.yaml", WEB)]);
    let mut server = Server::start(project.serve_command().args(["--no-cluster", "--drain=0s"]))
        .trusting(&project.path("tls/ca.crt"))
        .ready();
    (0..50).for_each(|_| assert!(!server.allows(&review::delete(WEB))));
    assert_eq!(server.metric("drift_total", &[]), Some(50.0));
    server.terminate();
    server.process.0.wait().unwrap();
    let lines = server.logged("drift");
    assert_eq!(lines.iter().map(|line| line["repeats"].as_u64().unwrap_or(1)).sum::<u64>(), 50);
    assert!(lines.len() < 10 && lines[0].get("repeats").is_none(), "{lines:?}");
}
