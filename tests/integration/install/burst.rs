//! Many writes at once by URL on loopback, where the API server speaks HTTP/2.

use std::sync::Barrier;

use super::support::{Answer, Client, SETTINGS, document};
use crate::support::{APPLIER, Cluster, Project};

#[test]
fn a_burst_past_one_connections_streams_loses_no_write() {
    let cluster = Cluster::start();
    let project = Project::new("mode: reject", &[("settings.yaml", &document(SETTINGS))]);
    cluster.apply(APPLIER, &document(SETTINGS)).ok();
    let (_server, all_connected) = (cluster.guard(&project, &[]), Barrier::new(100));
    let write = || {
        let client = Client::new(&cluster);
        let first = client.paint("blue");
        all_connected.wait();
        assert_eq!((first, client.paint("red")), (Answer::Allowed, Answer::Denied));
    };
    std::thread::scope(|scope| (0..100).for_each(|_| drop(scope.spawn(write))));
}
