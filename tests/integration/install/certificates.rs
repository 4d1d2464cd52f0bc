//! The built-in CA, with two replicas behind the Service.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::support::{
    Answer, RECOLOUR, Release, SETTINGS, ServiceProxy, Traffic, VALIDATING, await_refusal, document, leaf,
};
use crate::support::{APPLIER, MockWebhook, Server, eventually};

const GATE: &str = "mutatingwebhookconfiguration/gate";
const SECRET: &str = "secret/driftgate-tls";

#[test]
fn replicas_agree_on_a_certificate_and_renew_it_and_its_ca_with_no_failed_handshake() {
    let values = json!({"tls": {"lifetime": "36s"}, "drainSeconds": 3600});
    let release = Release::install(&[("settings.yaml", &document(SETTINGS))], values);
    release.cluster.apply(APPLIER, &document(SETTINGS)).ok();
    let proxy = ServiceProxy::start(release.service_address(), Vec::new());
    let replicas = start_racing_replicas(&release, &proxy);
    let first = release.get(SECRET);
    await_refusal(&release.cluster, RECOLOUR, "declared in git");

    // A draining replica closes each connection, so that every review needs a new handshake.
    for replica in &replicas {
        replica.terminate();
        eventually("the replica is unready", || replica.probe("/readyz").0 == 503);
    }
    let expiry =
        |replica: &Server, of| replica.metric("certificate_expiry_timestamp_seconds", &[("certificate", of)]);
    let first_ca_expiry = expiry(&replicas[0], "ca");
    let traffic = Traffic::start(&release.cluster, |client| (client.paint("blue"), client.paint("red")));
    let (mut rounds, mut leaves) = (Vec::new(), BTreeSet::new());
    eventually("a new CA has issued a leaf", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        let (issuer, not_after) = leaf(&release.get(SECRET));
        leaves.insert(not_after);
        issuer != leaf(&first).0
    });
    let newest = leaves.last().map(|seconds| *seconds as f64);
    eventually("both replicas serve it", || replicas.iter().all(|replica| expiry(replica, "leaf") >= newest));
    rounds.extend(traffic.rounds());
    let so_far = rounds.len();
    eventually("both have been called since", || {
        rounds.extend(traffic.rounds());
        rounds.len() > so_far + 2
    });

    rounds.iter().for_each(|round| assert_eq!(*round, (Answer::Allowed, Answer::Denied)));
    assert!(leaves.len() >= 3, "the first CA should have renewed a leaf too: {leaves:?}");
    assert!(proxy.connections() >= 2 * rounds.len());
    for replica in &replicas {
        assert!(expiry(replica, "ca") > first_ca_expiry);
        assert!(replica.metric("reviews_total", &[]) >= Some((rounds.len() - 1) as f64));
    }

    let authority = release.get(SECRET)["data"]["ca.key"].take();
    release.cluster.admin(&["-n", "driftgate", "patch", SECRET, "-p", r#"{"data": null}"#], "").ok();
    eventually("a wiped Secret gets the same CA back", || release.get(SECRET)["data"]["ca.key"] == authority);
}

/// Another webhook holds back each one's write to the empty Secret until both have made a CA.
fn start_racing_replicas(release: &Release, proxy: &ServiceProxy) -> [Server; 2] {
    let (cluster, offers) = (&release.cluster, Arc::new(Mutex::new(BTreeSet::new())));
    let seen = offers.clone();
    let gate = MockWebhook::start(&release.project, move |request| {
        let Some(authority) = request["object"]["data"]["ca.crt"].as_str() else {
            return json!([{"op": "add", "path": "/metadata/labels", "value": {"gated": "yes"}}]);
        };
        seen.lock().unwrap().insert(authority.to_owned());
        tokio::task::block_in_place(|| eventually("both have a CA", || seen.lock().unwrap().len() >= 2));
        json!([])
    });
    cluster.register("gate", &gate.url, &release.project, &["secrets"]);
    let widen =
        r#"{"webhooks": [{"name": "test.example.com", "namespaceSelector": null, "timeoutSeconds": 30}]}"#;
    cluster.admin(&["patch", GATE, "-p", widen], "").ok();
    eventually("the gate is in place", || {
        cluster
            .kubectl("dev", "-n driftgate create secret generic probe --dry-run=server -o json")
            .ok()
            .contains("gated")
    });

    let starting = ["a", "b"].map(|name| release.pod(name)).map(|pod| pod.start(([127, 0, 0, 1], 0).into()));
    let replicas = starting.map(Server::ready);
    proxy.route_to(replicas.iter().map(|replica| replica.address).collect());
    // Had both won, both CAs would be published.
    let published = || release.get(VALIDATING)["webhooks"][0]["clientConfig"]["caBundle"].take();
    eventually("both have registered", || {
        replicas.iter().all(|it| it.metric("registration_up", &[]) == Some(1.0))
    });
    assert_eq!(published(), release.get(SECRET)["data"]["ca.crt"]);
    assert!(offers.lock().unwrap().contains(published().as_str().unwrap()));

    cluster.admin(&["delete", GATE], "").ok();
    replicas
}
