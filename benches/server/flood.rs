//! The worst legal bodies on every connection at once, and what sound reviews and probes notice.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::body::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::client::TlsStream;

use crate::dense::{self, ARGS, DEEP_ZEROS, LONG_KEY, TINY_MAPS};
use crate::limits::{MEMORY_CAP, requests, start_capped};
use crate::load::{cpu_seconds, memory};
use crate::support::client::{Connection, Dialer, Failure, HTTP1, HTTP2, Sender};
use crate::support::server::{head, status_line};
use crate::support::{Server, WEB, review};
use crate::{median, percentile};

const DURATION: Duration = Duration::from_secs(20);
/// The chart's.
const TIMEOUT_SECONDS: u32 = 3;
/// What `docs/limits.md` states for requests.
const BOUND_MIB: f64 = 700.0;
/// All but the one that the sound reviews take.
const PLACES: usize = 2047;
const STREAMS: usize = 32;

struct Flood {
    name: &'static str,
    bodies: Vec<Bytes>,
    http2_connections: usize,
    /// Connections that fill every buffer that they can, and then send no more.
    stalled: usize,
}

/// How many requests ended in each way.
type Tally = Arc<Mutex<BTreeMap<String, usize>>>;

pub fn on_all_connections() {
    requests::allow_many_files();
    let escaped = review::update(WEB, WEB).to_string().replace("live", &r"\u003c".repeat(1_390_000));
    let mut worst = [DEEP_ZEROS, ARGS, LONG_KEY, TINY_MAPS].map(|shape| shape.worst_review()).to_vec();
    // The last two are the most that take no room of their own, and that pass for a medium cost.
    worst.extend([escaped, TINY_MAPS.review(4_000, true), TINY_MAPS.review(33_000, true)]);
    let worst: Vec<Bytes> = worst.into_iter().map(Bytes::from).collect();
    let flood = |name, bodies: &[Bytes], http2_connections, stalled| Flood {
        name,
        bodies: bodies.into(),
        http2_connections,
        stalled,
    };
    println!(
        "| Flood | Peak MiB | Unread in the kernel, MiB | Sound p50 ms | p99 ms | Slowest probe, ms | CPU s | The flood's answers |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|---|");
    for flood in [
        flood("The worst bodies, over HTTP/1.1", &worst, 0, 0),
        flood("The same, a quarter stalled and half over HTTP/2", &worst, 30, 512),
        flood("Dense bodies of 64 KiB", &worst[5..6], 0, 0),
        flood("Dense bodies of 16 KiB", &[TINY_MAPS.review(950, true).into()], 0, 0),
        flood(
            "Rejections that cost no more than a usual review",
            &[TINY_MAPS.review(320, true).into()],
            0,
            0,
        ),
    ] {
        flood.run();
    }
}

impl Flood {
    fn run(&self) {
        let project = dense::project("reject");
        let server = start_capped(&project, &[MEMORY_CAP]).ready();
        server.assert_guards_web();
        let dialers = [HTTP1, HTTP2].map(|protocol| Dialer::new(&project, &server, &[protocol], None));
        let idle = memory(&server, "VmRSS");
        // One thread, to leave the server some CPU.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (tally, (start, started)) = (Tally::default(), watch::channel(false));
        let clients = runtime.block_on(self.connect(&dialers, &tally, started));
        server.assert_guards_web();
        let (cpu_before, end) = (cpu_seconds(&server), Instant::now() + DURATION);
        start.send_replace(true);
        let ((probes, unread), reviews) = std::thread::scope(|scope| {
            scope.spawn(|| runtime.block_on(async { tokio::time::sleep_until(end.into()).await }));
            let probes = scope.spawn(|| probe(&server, end));
            let reviews = sound_reviews(&server, end);
            (probes.join().unwrap(), reviews)
        });
        drop((clients, runtime));
        let tally = tally.lock().unwrap();
        let peak = memory(&server, "VmHWM");
        let answers: Vec<_> = tally.iter().map(|(answer, count)| format!("{answer}: {count}")).collect();
        println!(
            "| {} | {peak:.0} | {unread:.0} | {:.1} | {:.1} | {probes:.0} | {:.1} | {} |",
            self.name,
            median(reviews.clone()),
            percentile(reviews, 0.99),
            cpu_seconds(&server) - cpu_before,
            answers.join(", "),
        );
        assert!(peak - idle <= BOUND_MIB, "past the stated bound");
        server.assert_guards_web();
    }

    /// Takes every place. The clients then wait for `started`, and connect again whenever they are closed.
    async fn connect(
        &self,
        [http1, http2]: &[Dialer; 2],
        tally: &Tally,
        started: watch::Receiver<bool>,
    ) -> JoinSet<()> {
        let (mut clients, mut bodies) = (JoinSet::new(), self.bodies.iter().cycle());
        let mut spawn = |client: BoxFuture<'static, ()>| {
            let mut started = started.clone();
            clients.spawn(async move {
                let _ = started.changed().await;
                client.await
            });
        };
        // First, as the server offers HTTP/2 only while it has places to spare.
        for _ in 0..self.http2_connections {
            let connection = http2.dial().await.unwrap();
            for body in bodies.by_ref().take(STREAMS) {
                spawn(
                    post_while_open(connection.sender.share().unwrap(), body.clone(), tally.clone()).boxed(),
                );
            }
        }
        for _ in 0..self.stalled {
            spawn(stall(http1.shake_hands().await, http1.clone(), tally.clone()).boxed());
        }
        for body in bodies.take(PLACES - self.stalled - self.http2_connections * STREAMS) {
            spawn(post(http1.dial().await, http1.clone(), body.clone(), tally.clone()).boxed());
        }
        clients
    }
}

async fn post(mut dialled: Result<Connection, Failure>, dialer: Dialer, body: Bytes, tally: Tally) {
    loop {
        if let Ok(connection) = dialled {
            post_while_open(connection.sender, body.clone(), tally.clone()).await;
            connection.task.abort();
        }
        dialled = dialer.dial().await;
    }
}

fn count(tally: &Tally, answer: &str) {
    *tally.lock().unwrap().entry(answer.into()).or_default() += 1;
}

async fn post_while_open(mut sender: Sender, body: Bytes, tally: Tally) {
    while let Ok((status, _)) = sender.post(body.clone(), TIMEOUT_SECONDS).await {
        count(&tally, status.as_str());
    }
    count(&tally, "closed");
}

async fn stall(mut dialled: std::io::Result<TlsStream<tokio::net::TcpStream>>, dialer: Dialer, tally: Tally) {
    let start =
        head(64 << 10).replace("Host: x", &format!("Host: {}", "x".repeat(15 << 10))) + &" ".repeat(63 << 10);
    loop {
        let mut status = [0; 12];
        if let Ok(mut stream) = dialled
            && stream.write_all(start.as_bytes()).await.is_ok()
            && stream.read_exact(&mut status).await.is_ok()
        {
            count(&tally, &String::from_utf8_lossy(&status[9..]));
        }
        dialled = dialer.shake_hands().await;
    }
}

/// In milliseconds from when each was due, so that one slow answer also counts against those behind it.
fn sound_reviews(server: &Server, end: Instant) -> Vec<f64> {
    let (review, began) = (review::update(WEB, WEB), Instant::now());
    let schedule = (0..).map(|number| began + Duration::from_millis(20) * number);
    let latency = |due: Instant| {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        assert!(server.allows(&review));
        due.elapsed().as_secs_f64() * 1e3
    };
    schedule.take_while(|due| *due < end).map(latency).collect()
}

/// The slowest probe in milliseconds, each on a new connection as the kubelet's are, and the most MiB unread.
fn probe(server: &Server, end: Instant) -> (f64, f64) {
    let (mut slowest, mut unread) = (0.0_f64, 0.0_f64);
    while Instant::now() < end {
        for path in ["/healthz", "/readyz"] {
            let (began, mut stream) = (Instant::now(), TcpStream::connect(server.metrics_address).unwrap());
            stream.write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
            assert_eq!(status_line(&mut stream), "HTTP/1.1 200");
            slowest = slowest.max(began.elapsed().as_secs_f64() * 1e3);
        }
        unread = unread.max(unread_in_kernel(server));
        std::thread::sleep(Duration::from_millis(500));
    }
    (slowest, unread)
}

/// A container is charged for its sockets' buffers too.
fn unread_in_kernel(server: &Server) -> f64 {
    let (sockets, port) =
        (std::fs::read_to_string("/proc/net/tcp").unwrap(), format!(":{:04X}", server.address.port()));
    let unread = sockets.lines().filter_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let (_, received) = fields[4].split_once(':').filter(|_| fields[1].ends_with(&port))?;
        u64::from_str_radix(received, 16).ok()
    });
    unread.sum::<u64>() as f64 / f64::from(1 << 20)
}
