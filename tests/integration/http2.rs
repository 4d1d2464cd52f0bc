//! HTTP/2: its limits, and that its clients still move between replicas.

use std::io::{Read, Write};

use futures_util::future::join_all;
use hyper::body::Bytes;

use crate::support::client::{Dialer, HTTP1, HTTP2, Sender};
use crate::support::server::head;
use crate::support::{Project, Server, WEB, eventually, review};

fn serve() -> (Project, Server, Dialer) {
    let project = Project::new("mode: reject", &[("web.yaml", WEB)]);
    let server = Server::start(project.serve_command().args(["--no-cluster", "--drain=1h"]));
    let server = server.trusting(&project.path("tls/ca.crt")).ready();
    let dialer = Dialer::new(&project, &server, &[HTTP2, HTTP1], None);
    (project, server, dialer)
}

/// A review that is rejected, with spaces up to this size.
fn padded(size: usize) -> Bytes {
    let review = review::delete(WEB).to_string();
    (" ".repeat(size - review.len()) + &review).into()
}

#[tokio::test(flavor = "multi_thread")]
async fn one_connection_carries_many_reviews_of_any_size_and_outlives_a_refusal() {
    let (_project, server, dialer) = serve();
    let connection = dialer.dial().await.unwrap();
    let sizes = [(17 << 20, 413), (3 << 20, 200), (200_000, 200)].into_iter().chain([(2_000, 200); 100]);
    let posts = sizes.map(|(size, expected)| {
        let mut sender = connection.sender.share().unwrap();
        async move { assert_eq!(sender.post(padded(size), 30).await.unwrap().0, expected, "{size}") }
    });
    join_all(posts).await;
    assert_eq!(server.metric("reviews_total", &[("verdict", "rejected")]), Some(102.0));
}

#[test]
fn the_server_names_its_limits() {
    let (_project, _server, dialer) = serve();
    let mut stream = dialer.dial_raw();
    stream.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").unwrap();
    let mut frame_header = [0; 9];
    stream.read_exact(&mut frame_header).unwrap();
    let mut settings = vec![0; frame_header[2].into()];
    stream.read_exact(&mut settings).unwrap();
    let value = |id: u8| {
        settings.chunks(6).find(|it| it[1] == id).map(|it| u32::from_be_bytes(it[2..].try_into().unwrap()))
    };
    let [streams, window, headers] = [3, 4, 6].map(value);
    assert_eq!((streams, window, headers), (Some(32), Some(64 << 10), Some(16 << 10)));
}

#[tokio::test(flavor = "multi_thread")]
async fn streams_that_wait_for_room_hold_up_no_other() {
    let (_project, server, dialer) = serve();
    // These leave no room for another large body. Each write ends only once the server reads on.
    let unfinished = head(16 << 20) + &" ".repeat(15 << 20);
    let mut stalled = [(); 3].map(|()| server.connect());
    stalled.iter_mut().for_each(|stream| stream.write_all(unfinished.as_bytes()).unwrap());

    let (mut connection, large) = (dialer.dial().await.unwrap(), padded(2 << 20));
    let post = |(mut sender, body): (Sender, Bytes)| tokio::spawn(async move { sender.post(body, 30).await });
    let waiting: Vec<_> =
        (0..31).map(|_| post((connection.sender.share().unwrap(), large.clone()))).collect();
    for _ in 0..20 {
        assert!(connection.sender.is_rejected(&review::delete(WEB)).await);
    }
    assert!(waiting.iter().all(|post| !post.is_finished()));
    drop(stalled);
    for post in waiting {
        assert_eq!(post.await.unwrap().unwrap().0, 200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn past_half_of_the_places_clients_get_http1() {
    let (_project, _server, dialer) = serve();
    let mut connections = Vec::new();
    for _ in 0..40 {
        let mut connection = dialer.dial().await.unwrap();
        assert!(connection.sender.is_rejected(&review::delete(WEB)).await);
        connections.push(connection);
    }
    assert_eq!(connections.iter().filter_map(|it| it.sender.share()).count(), 32);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_draining_server_answers_and_then_sends_the_client_away() {
    let (_project, server, dialer) = serve();
    let mut earlier = dialer.dial().await.unwrap();
    assert!(earlier.sender.is_rejected(&review::delete(WEB)).await);
    server.terminate();
    eventually("it is unready", || server.probe("/readyz").0 == 503);
    for mut connection in [earlier, dialer.dial().await.unwrap()] {
        let mut beside = connection.sender.share().unwrap();
        let (large, small) =
            tokio::join!(beside.post(padded(8 << 20), 30), connection.sender.post(padded(2_000), 30));
        assert_eq!([large.unwrap().0, small.unwrap().0], [200, 200]);
        assert!(!connection.sender.is_rejected(&review::delete(WEB)).await);
        connection.task.await.unwrap().unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_connection_is_ended_in_time_and_no_review_is_lost() {
    let (_project, server, dialer) = serve();
    let (mut connection, mut answered) = (dialer.dial().await.unwrap(), 0);
    while connection.sender.is_rejected(&review::delete(WEB)).await {
        answered += 1;
        assert!(answered < 2_000, "the connection is never ended");
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    connection.task.await.unwrap().unwrap();
    assert!(answered > 1 && server.metric("reviews_total", &[]) == Some(answered.into()));
}
