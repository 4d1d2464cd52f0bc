//! Puts a server under h2load, and reads what that cost it from /proc.

use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use crate::support::{Project, Server, assert_has, eventually, free_port, run};
use crate::{median, percentile};

const ROUNDS: usize = 5;

/// One thing to measure. `verdict` is the metric label that every request must get; the floor has none.
pub struct Work<'a> {
    pub name: &'a str,
    pub server: &'a Server,
    pub review: &'a str,
    pub verdict: Option<&'a str>,
    pub requests: usize,
}

/// Either way, 16 requests are under way at a time.
#[derive(Clone, Copy)]
pub enum Protocol {
    Http1,
    Http2,
}

struct Round {
    cpu: f64,
    throughput: f64,
    p50: f64,
    p99: f64,
}

/// Takes the works in turn, several times over, and prints each one's medians against the first's.
pub fn compare(works: &[Work<'_>]) {
    compare_over(Protocol::Http1, works);
}

pub fn compare_over(protocol: Protocol, works: &[Work<'_>]) {
    let rounds: Vec<Vec<_>> =
        (0..ROUNDS).map(|_| works.iter().map(|work| round(protocol, work)).collect()).collect();
    println!(
        "| Work | Bytes | CPU µs | Ratio | Requests/s | p50 µs | p99 µs | RSS MiB |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    for (index, work) in works.iter().enumerate() {
        let of = |figure: fn(&Round) -> f64| median(rounds.iter().map(|round| figure(&round[index])));
        let ratio = median(rounds.iter().map(|round| round[index].cpu / round[0].cpu));
        println!(
            "| {} | {} | {:.1} | {ratio:.2} | {:.0} | {:.0} | {:.0} | {:.1} |",
            work.name,
            work.review.len(),
            of(|it| it.cpu),
            of(|it| it.throughput),
            of(|it| it.p50),
            of(|it| it.p99),
            memory(work.server, "VmRSS"),
        );
    }
    println!();
}

fn round(protocol: Protocol, work: &Work<'_>) -> Round {
    let scratch = tempfile::tempdir().unwrap();
    let (body, log) = (scratch.path().join("review.json"), scratch.path().join("log"));
    std::fs::write(&body, work.review).unwrap();
    let judged =
        || work.verdict.map(|verdict| work.server.metric("reviews_total", &[("verdict", verdict)]).unwrap());
    let (judged_before, cpu_before) = (judged(), cpu_seconds(work.server));

    let (flags, negotiated) = match protocol {
        Protocol::Http1 => (["--h1", "--clients=16"], "Application protocol: http/1.1"),
        Protocol::Http2 => (["--max-concurrent-streams=16", "--clients=1"], "Application protocol: h2"),
    };
    let mut h2load = Command::new("h2load");
    h2load
        .args(flags)
        .arg("--header=Content-Type: application/json")
        .arg(format!("--requests={}", work.requests));
    let report = run(
        h2load
            .arg("--data")
            .arg(&body)
            .arg("--log-file")
            .arg(&log)
            .arg(work.server.url("/mutate?timeout=3s")),
        "",
    )
    .ok();
    let cpu = (cpu_seconds(work.server) - cpu_before) * 1e6 / work.requests as f64;

    assert_has(&report, &[negotiated, &format!("status codes: {} 2xx", work.requests)]);
    assert_eq!(
        judged(),
        judged_before.map(|before| before + work.requests as f64),
        "verdicts of {}",
        work.name
    );
    let throughput =
        report.split(" req/s").next().and_then(|text| text.rsplit(' ').next()?.parse().ok()).unwrap();
    let log = std::fs::read_to_string(log).unwrap();
    let latencies = log.lines().map(|line| line.split('\t').nth(2).unwrap().parse::<f64>().unwrap());
    Round { cpu, throughput, p50: median(latencies.clone()), p99: percentile(latencies, 0.99) }
}

/// User and system time, with that of finished children such as git.
pub fn cpu_seconds(server: &Server) -> f64 {
    cpu_seconds_of(server.process.0.id())
}

pub fn cpu_seconds_of(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit(") ").next().unwrap().split(' ');
    // The kernel counts these in hundredths of a second on every architecture.
    fields.skip(11).take(4).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// `VmRSS` or `VmHWM`, in MiB.
pub fn memory(server: &Server, field: &str) -> f64 {
    memory_of(server.process.0.id(), field)
}

pub fn memory_of(process: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// A ready server with default logging, which goes to a file.
pub fn serve(project: &Project) -> Server {
    serve_with(project.command("serve"), project)
}

/// Runs the program that `DRIFTGATE_BASELINE` names, such as an earlier release, in place of ours.
pub fn baseline(ours: &Command) -> Option<Command> {
    let mut command = Command::new(std::env::var_os("DRIFTGATE_BASELINE")?);
    command.args(ours.get_args()).current_dir(ours.get_current_dir()?);
    Some(command)
}

pub fn serve_with(mut command: Command, project: &Project) -> Server {
    let addresses = free_addresses();
    command.args(["--no-cluster", "--tls-cert=tls/tls.crt", "--tls-key=tls/tls.key", "--cache-dir=cache"]);
    command.arg(format!("--listen={}", addresses[0])).arg(format!("--metrics-listen={}", addresses[1]));
    let server = Server::start_at(&mut command, addresses).trusting(&project.path("tls/ca.crt"));
    await_port(server.metrics_address);
    server.ready()
}

pub fn free_addresses() -> [SocketAddr; 2] {
    [(); 2].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())))
}

pub fn await_port(address: SocketAddr) {
    eventually("the server listens", || TcpStream::connect(address).is_ok());
}
