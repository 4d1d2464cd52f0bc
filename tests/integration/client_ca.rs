//! `serve --client-ca`. `install/client_certificates.rs` tries it with the API server as the client.

use crate::support::client::{Dialer, HTTP1, HTTP2, Identity};
use crate::support::{Project, Server, WEB, assert_has, eventually, review, run};

fn serve(authority: &str) -> (Project, Server) {
    let project = Project::new("mode: reject", &[("web.yaml", WEB)]);
    project.write("clients.crt", authority);
    let server = Server::start(project.serve_command().args(["--no-cluster", "--client-ca=clients.crt"]));
    (project, server.ready())
}

async fn gets_a_verdict(dialer: &Dialer) -> bool {
    match dialer.dial().await {
        Ok(mut connection) => connection.sender.is_rejected(&review::delete(WEB)).await,
        Err(_) => false,
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_clients_of_the_ca_are_heard_and_probes_stay_open() {
    let (ours, stranger) = (Identity::generate(), Identity::generate());
    let (project, server) = serve(&ours.authority);
    for protocol in [HTTP1, HTTP2] {
        let dialer = |identity| Dialer::new(&project, &server, &[protocol], identity);
        assert!(gets_a_verdict(&dialer(Some(&ours))).await);
        assert!(!gets_a_verdict(&dialer(Some(&stranger))).await);
        assert!(!gets_a_verdict(&dialer(None)).await);
    }
    eventually("the refusals are counted", || {
        server.metric("refused_requests_total", &[("reason", "client-certificate")]) == Some(4.0)
    });
    assert_eq!(server.logged("refused a client without a certificate from the client CA").len(), 4);
    assert_eq!((server.metric("reviews_total", &[]), server.probe("/healthz").0), (Some(2.0), 200));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_ca_keeps_the_connections_that_it_still_covers_and_ends_the_rest() {
    let (old, new, deletion) = (Identity::generate(), Identity::generate(), review::delete(WEB));
    let (project, server) = serve(&old.authority);
    let replace = |bundle: &str| {
        let before = server.logged("client CA reloaded").len();
        project.write("clients.crt", bundle);
        eventually("it is reloaded", || server.logged("client CA reloaded").len() > before);
    };
    let dialers = |identity| [HTTP1, HTTP2].map(|it| Dialer::new(&project, &server, &[it], Some(identity)));
    let (old_dialers, mut old_connections, mut new_connections) = (dialers(&old), Vec::new(), Vec::new());
    for dialer in &old_dialers {
        // The first leaves a session for the second to resume.
        assert!(gets_a_verdict(dialer).await);
        old_connections.push(dialer.dial().await.unwrap());
    }

    replace(&format!("{}{}", old.authority, new.authority));
    for dialer in dialers(&new) {
        new_connections.push(dialer.dial().await.unwrap());
    }
    for connection in old_connections.iter_mut().chain(&mut new_connections) {
        assert!(connection.sender.is_rejected(&deletion).await);
    }

    replace(&new.authority);
    eventually("both are cut off", || {
        server.metric("refused_requests_total", &[("reason", "client-certificate")]) == Some(2.0)
    });
    for (connection, dialer) in old_connections.iter_mut().zip(&old_dialers) {
        assert!(!connection.sender.is_rejected(&deletion).await);
        assert!(!gets_a_verdict(dialer).await, "a session must not outlive its CA");
    }
    for connection in &mut new_connections {
        assert!(connection.sender.is_rejected(&deletion).await);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_file_is_named_and_never_opens_or_shuts_the_port() {
    let (ours, other) = (Identity::generate(), Identity::generate());
    let (project, server) = serve(&ours.authority);
    let dialer = |identity| Dialer::new(&project, &server, &[HTTP1], identity);
    let not_a_certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for (text, cause) in [
        (Some(String::new()), "no PEM certificate"),
        (
            Some(format!("{}{}", other.authority, &ours.authority[..200])),
            "certificate 2 is cut short or damaged",
        ),
        (Some(not_a_certificate.into()), "certificate 1 is cut short or damaged"),
        (None, "No such file"),
    ] {
        match text {
            Some(text) => drop(project.write("clients.crt", &text)),
            None => std::fs::remove_file(project.path("clients.crt")).unwrap(),
        }
        let complaint = format!("the client CA: clients.crt: {cause}");
        eventually(&complaint, || server.log().contains(&complaint));
        assert!(gets_a_verdict(&dialer(Some(&ours))).await);
        assert!(!gets_a_verdict(&dialer(Some(&other))).await && !gets_a_verdict(&dialer(None)).await);

        let start = run(project.serve_command().args(["--no-cluster", "--client-ca=clients.crt"]), "");
        assert_has(&start.exits(2).stderr, &[&complaint]);
    }
}
