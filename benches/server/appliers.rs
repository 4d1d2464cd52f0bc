//! What following the applier costs: for one review, and for a cluster full of owners.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::WEB;
use crate::cluster::Client;
use crate::load::{Work, compare, cpu_seconds, memory, serve};
use crate::played::{Way, install_flux, kustomization, open_to_service_accounts};
use crate::reviews::{record, work};
use crate::support::{Cluster, MockWebhook, Project, Server, eventually};

const UPDATES: usize = 2_000;

/// The same reviews, judged by a listed source and by the record.
pub fn from_the_record() {
    let (cluster, listed, followed) =
        (Cluster::start(), Project::new("mode: reject", &[("web.yaml", WEB)]), Project::new("", &[]));
    followed.write("config.yaml", "{mode: reject, appliers: [argocd, flux]}");
    let recorder = MockWebhook::start(&listed, |_| json!([]));
    open_to_service_accounts(&cluster);
    cluster.register("record", &recorder.url, &listed, &["deployments"]);
    let servers = [&listed, &followed].map(serve);
    for way in [Way::ArgoClientSide, Way::Kustomize, Way::HelmUpdate] {
        way.apply(&cluster, WEB);
        let commands = [
            ("rollout restart deploy/web", "allowed"),
            ("set image deploy/web app=shop/web:hotfix", "rejected"),
        ];
        for (command, verdict) in commands {
            let review = record(&cluster, &recorder, command);
            let names =
                ["a listed source", "the record"].map(|basis| format!("{way:?}, {verdict}, by {basis}"));
            compare(
                &[0, 1]
                    .map(|it| Work { requests: 10_000, ..work(&names[it], &servers[it], &review, verdict) }),
            );
        }
        cluster.kubectl("dev", "delete deploy/web").ok();
    }
}

fn owner(number: usize) -> Value {
    let ids: Vec<_> =
        (0..50).map(|it| format!("team-{number}_service-{number}-{it}_apps_Deployment")).collect();
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let mut owner: Value = serde_json::from_str(&kustomization(json!({}), &ids)).unwrap();
    owner["metadata"]["name"] = format!("team-{number}").into();
    owner
}

pub fn many_owners() {
    let (cluster, project) = (Cluster::start(), Project::new("", &[]));
    project.write("config.yaml", "{appliers: [argocd, flux], scan: {enabled: false}}");
    install_flux(&cluster);
    let client = Client::new(&cluster, "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/shop/kustomizations");
    println!(
        "| Owners | Inventory entries | Ready after, s | CPU to start, s | RSS MiB | Peak MiB | CPU µs for a status update |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|");
    for (from, count) in [(0, 20), (20, 2_000)] {
        for number in from..count {
            client.send("POST", "", "application/json", &owner(number));
        }
        let (began, server) =
            (Instant::now(), Server::start(project.serve_command().env("KUBECONFIG", cluster.kubeconfig())));
        while server.probe("/readyz").0 != 200 {
            std::thread::sleep(Duration::from_millis(10));
        }
        let (ready, start) = (began.elapsed().as_secs_f64(), cpu_seconds(&server));
        let await_owners = |count: usize| {
            eventually("all owners are held", || {
                server.metric("owners", &[("kind", "Kustomization")]) == Some(count as f64)
            });
        };
        await_owners(count);
        let before = cpu_seconds(&server);
        for update in 0..UPDATES {
            let status =
                json!({"status": {"lastAppliedRevision": format!("main@sha1:{count:020}{update:020}")}});
            client.send(
                "PATCH",
                &format!("/team-{}", update % count),
                "application/merge-patch+json",
                &status,
            );
        }
        // A watch keeps its order, so this one comes last.
        client.send("POST", "", "application/json", &owner(count));
        await_owners(count + 1);
        let update = (cpu_seconds(&server) - before) * 1e6 / UPDATES as f64;
        cluster.kubectl("dev", &format!("delete kustomization/team-{count}")).ok();
        let [held, peak] = ["VmRSS", "VmHWM"].map(|field| memory(&server, field));
        println!(
            "| {count} | {} | {ready:.2} | {start:.2} | {held:.0} | {peak:.0} | {update:.0} |",
            count * 50
        );
    }
}
