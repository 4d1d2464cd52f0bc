//! A log that nobody reads.

use std::process::Stdio;

use crate::support::{Project, Server, WEB, eventually, free_port, review};

#[test]
fn reviews_and_shutdown_do_not_wait_for_the_log() {
    let project = Project::new("mode: reject", &[("web.yaml", WEB)]);
    let addresses = [(); 2].map(|()| ([127, 0, 0, 1], free_port()).into());
    let mut serve = project.command("serve");
    serve.args([
        "--no-cluster",
        "--tls-cert=tls/tls.crt",
        "--tls-key=tls/tls.key",
        "--drain=0s",
        "--log-level=debug",
    ]);
    serve.arg(format!("--listen={}", addresses[0])).arg(format!("--metrics-listen={}", addresses[1]));
    let (_unread, pipe) = std::io::pipe().unwrap();
    let process = serve.stdin(Stdio::null()).stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap();
    let mut server = Server::of(process, addresses).trusting(&project.path("tls/ca.crt"));
    eventually("the server listens", || std::net::TcpStream::connect(server.metrics_address).is_ok());
    server = server.ready();

    let create = review::create(WEB);
    eventually("lines are dropped", || {
        (0..500).for_each(|_| assert!(server.allows(&create)));
        server.metric("log_lines_dropped_total", &[]) > Some(0.0)
    });
    server.assert_guards_web();
    assert_eq!(server.probe("/healthz").0, 200);
    server.terminate();
    eventually("the server has ended", || server.process.0.try_wait().unwrap().is_some());
    assert_eq!(server.process.0.wait().unwrap().code(), Some(0));
}
