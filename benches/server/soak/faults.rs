//! Each fault checks that the replicas have really met it.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use serde_json::json;

use super::Soak;
use super::replicas::DISK_SIZE;
use super::writes::Excuse;
use crate::install::leaf;
use crate::support::eventually;

const OUTAGE: Duration = Duration::from_secs(8);
const SECRET: &str = "secret/driftgate-tls";

pub fn kill_replicas(soak: &mut Soak) {
    for _ in 0..4 {
        std::thread::sleep(Duration::from_secs(2));
        soak.writes.excuse(Excuse::Killed, || soak.replicas.kill_oldest());
        soak.replicas.add(&soak.release);
    }
}

pub fn roll_replicas(soak: &mut Soak) {
    for _ in 0..4 {
        soak.replicas.add(&soak.release);
        soak.replicas.stop_oldest();
    }
}

/// A change of schema makes the API server start the kind's history anew, so its watches get 410 Gone.
pub fn expire_watches(soak: &mut Soak) {
    eventually("each replica is told that its version is too old", || {
        let path = "/spec/versions/0/schema/openAPIV3Schema/description";
        let patch = json!([{"op": "add", "path": path, "value": fastrand::u64(..).to_string()}]).to_string();
        let cluster = &soak.release.cluster;
        cluster.admin(&["patch", "crd/applications.argoproj.io", "--type=json", "-p", &patch], "").ok();
        std::thread::sleep(OUTAGE);
        soak.replicas.servers().all(|server| server.log().contains("too old resource version"))
    });
}

pub fn take_git_away(soak: &mut Soak) {
    let (repository, away) = (&soak.release.project.repo.path, soak.release.project.path("away"));
    std::fs::rename(repository, &away).unwrap();
    eventually("no replica can fetch", || none_can_fetch(soak));
    std::thread::sleep(OUTAGE);
    std::fs::rename(&away, repository).unwrap();
}

pub fn fill_the_disk(soak: &mut Soak) {
    let ballast: Vec<_> = soak.replicas.disks().map(|disk| disk.join("ballast")).collect();
    for file in &ballast {
        assert_eq!(std::fs::write(file, vec![1; DISK_SIZE + 1]).unwrap_err().kind(), ErrorKind::StorageFull);
    }
    // A failed fetch can free what the cache held, so the disk is topped up.
    eventually("no replica can fetch", || {
        for file in &ballast {
            let mut file = std::fs::File::options().append(true).open(file).unwrap();
            let _ = file.write_all(&vec![1; DISK_SIZE]);
        }
        soak.commit();
        none_can_fetch(soak)
    });
    std::thread::sleep(OUTAGE);
    ballast.iter().for_each(|file| std::fs::remove_file(file).unwrap());
}

fn none_can_fetch(soak: &Soak) -> bool {
    soak.replicas.servers().all(|server| server.metric("source_up", &[]) == Some(0.0))
}

/// Ends by rolling a replica, as only a new connection meets the new certificate.
pub fn rotate_certificates(soak: &mut Soak) {
    let (first_issuer, _) = leaf(&soak.release.get(SECRET));
    eventually("a new CA has issued the certificate", || {
        std::thread::sleep(Duration::from_secs(1));
        leaf(&soak.release.get(SECRET)).0 != first_issuer
    });
    let expiry = Some(leaf(&soak.release.get(SECRET)).1 as f64);
    for server in soak.replicas.servers() {
        eventually("it is served", || {
            server.metric("certificate_expiry_timestamp_seconds", &[("certificate", "leaf")]) >= expiry
        });
    }
    soak.replicas.add(&soak.release);
    soak.replicas.stop_oldest();
}

pub fn restart_api_server(soak: &mut Soak) {
    soak.writes.excuse(Excuse::ApiServerDown, || soak.release.cluster.start_api_server());
}
