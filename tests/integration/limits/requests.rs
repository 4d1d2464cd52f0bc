//! Clients that go past a limit, each checking that it is refused. The benchmark runs them too,
//! under a cap.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::support::server::{head, status_line};
use crate::support::{Project, Server, WEB, eventually, review};

const MIB: usize = 1 << 20;

/// Rejects drift from [`WEB`], and has a rule for `/spec/paused` that would run for ages.
pub fn project() -> Project {
    let endless = format!(".spec.paused | {}", ["(., ., ., .)"; 30].join(" | ")) + " | empty";
    let rules = json!([{"jqPathExpressions": [endless]}]);
    Project::new(&format!("mode: reject\nignoreDifferences: {rules}"), &[("web.yaml", WEB)])
}

/// An update that puts `member` beside `replicas`, in the new object or in both.
fn update_with(member: &str, objects: usize) -> String {
    review::update(WEB, WEB).to_string().replacen(
        r#""replicas":3"#,
        &format!(r#""replicas":3,{member}"#),
        objects,
    )
}

fn refused(server: &Server, reason: &str) -> f64 {
    server.metric("refused_requests_total", &[("reason", reason)]).unwrap_or(0.0)
}

/// Writes at once, as the handshake's time runs from connecting. A refusal may cut the write short.
fn begin(server: &Server, text: &str) -> impl Read + use<> {
    let mut stream = server.connect();
    let _ = stream.write_all(text.as_bytes());
    stream
}

pub fn large_bodies(server: &Server) {
    let (status, text) = server.post_text("/mutate", &" ".repeat(16 * MIB + 1));
    assert_eq!((status, text.as_str()), (413, "the body is larger than the limit of 16 MiB\n"));

    let mut announced = server.connect();
    announced.write_all(head(1 << 40).as_bytes()).unwrap();
    assert_eq!(status_line(&mut announced), "HTTP/1.1 413");

    let mut endless = std::io::repeat(b' ').take(17 * MIB as u64);
    let chunked = server.agent.post(server.url("/mutate")).content_type("application/json");
    assert_eq!(chunked.send(ureq::SendBody::from_reader(&mut endless)).unwrap().status(), 413);
}

pub fn large_headers(server: &Server) {
    for (size, answer) in [(15 * 1024, "HTTP/1.1 404"), (16 * 1024, "HTTP/1.1 431")] {
        let mut stream = server.connect();
        stream
            .write_all(format!("GET / HTTP/1.1\r\nPadding: {}\r\n\r\n", "x".repeat(size)).as_bytes())
            .unwrap();
        assert_eq!(status_line(&mut stream), answer);
    }
}

pub fn deep_nesting(server: &Server) {
    let deep = format!(r#""deep":{}{}"#, "[".repeat(1_000_000), "]".repeat(1_000_000));
    assert_eq!(server.post_text("/mutate", &update_with(&deep, 1)).0, 400);
}

/// Tiny maps take many times the memory of their text.
fn dense(bytes: usize) -> String {
    format!(r#""dense":[{}0]"#, r#"{"a":0},"#.repeat(bytes / 8))
}

pub fn many_values(server: &Server) {
    assert_eq!(server.post_text("/mutate", &update_with(&dense(15 * MIB), 1)).0, 400);
}

/// Updates of the densest object that Kubernetes takes, all at once. Each is rejected, and so is
/// held while git is read again.
pub fn densest_objects<const COUNT: usize>(server: &Server) {
    let body = update_with(&dense(3 * MIB), 2).replacen("1.4.0", "hotfix", 1);
    std::thread::scope(|scope| {
        for _ in 0..COUNT {
            scope.spawn(|| assert!(server.post_text("/mutate", &body).1.contains(r#""allowed":false"#)));
        }
    });
}

pub fn bytes_in_flight(server: &Server) {
    let padded = |size| " ".repeat(size) + &review::create(WEB).to_string();
    let status = |size, timeout| server.post_text(&format!("/mutate?timeout={timeout}"), &padded(size)).0;
    let _announced = [(); 5].map(|()| begin(server, &head(16 * MIB)));
    assert_eq!(status(2 * MIB, "1s"), 200, "a size that is only announced takes no room");

    let unfinished = head(16 * MIB) + &" ".repeat(15 * MIB);
    let stalled = [(); 3].map(|()| begin(server, &unfinished));
    assert_eq!((status(2 * MIB, "1s"), refused(server, "overloaded")), (429, 1.0));
    assert_eq!(status(MIB / 2, "1s"), 200);
    server.assert_guards_web();
    drop(stalled);
    assert_eq!(status(2 * MIB, "30s"), 200);
}

pub fn slow_handshakes(server: &Server) {
    let mut silent: Vec<_> = (0..400).map(|_| TcpStream::connect(server.address).unwrap()).collect();
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    eventually("all are cut off", || refused(server, "handshake") == 400.0);
}

pub fn slow_bodies(server: &Server) {
    let mut slow: Vec<_> = (0..200).map(|_| begin(server, &(head(100) + "{"))).collect();
    // On a busy machine a handshake can miss its own deadline, and is closed with no answer.
    let answers = slow.iter_mut().filter_map(|stream| {
        let mut start = [0; 12];
        stream.read_exact(&mut start).ok().map(|()| start)
    });
    let answers: Vec<_> = answers.collect();
    assert!(!answers.is_empty() && answers.iter().all(|start| start == b"HTTP/1.1 408"), "{answers:?}");
    assert!(refused(server, "too-slow") >= answers.len() as f64);
}

/// A server inherits this, so it must come first.
pub fn allow_many_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_000)), maximum }).unwrap();
}

/// Whether the server takes the connection, and answers on it.
fn is_served(stream: &mut (impl Read + Write)) -> bool {
    let (body, mut answer) = (review::create(WEB).to_string(), [0; 4096]);
    let read =
        stream.write_all((head(body.len()) + &body).as_bytes()).and_then(|()| stream.read(&mut answer));
    read.is_ok() && answer.starts_with(b"HTTP/1.1 200")
}

pub fn idle_connections(server: &Server) {
    let connect = || {
        let stream = server.connect();
        stream.sock.set_nodelay(true).unwrap();
        stream
    };
    let mut silent = connect();
    silent.conn.complete_io(&mut silent.sock).unwrap();
    let served = std::iter::repeat_with(connect).map_while(|mut it| is_served(&mut it).then_some(it));
    let mut idle: Vec<_> = served.take(3000).collect();
    assert!((2040..=2048).contains(&idle.len()), "{} were accepted", idle.len());
    assert!(!is_served(&mut silent), "one that never sent a request gives way");
    assert!(is_served(&mut idle[0]));
    eventually("both are counted", || refused(server, "connections") >= 2.0);
    drop(idle);
    eventually("there is room again", || is_served(&mut connect()));
}

pub fn crowded_probes(server: &Server) {
    let mut crowd: Vec<_> = (0..100).map(|_| TcpStream::connect(server.metrics_address).unwrap()).collect();
    assert_eq!(crowd[0].read(&mut [0]).unwrap(), 0);
    let mut probe = TcpStream::connect(server.metrics_address).unwrap();
    probe.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(status_line(&mut probe), "HTTP/1.1 200");
}

pub fn endless_jq(server: &Server) {
    assert!(
        server.post_text("/mutate", &update_with(r#""paused":true"#, 1)).1.contains(r#""allowed":false"#)
    );
    assert_eq!(server.metric("rule_errors_total", &[]), Some(1.0));
}

pub fn long_message(server: &Server) {
    let members: Vec<_> = (0..1000).map(|number| format!(r#""{number:k>1000}":"{number:v>1000}""#)).collect();
    let (_, answer) = server.post_text("/mutate", &update_with(&members.join(","), 1));
    assert!(answer.contains("and 990 more fields") && answer.len() < 12_000, "{answer}");
}
