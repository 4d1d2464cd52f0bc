//! What following the applier costs: for one review, and for a cluster full of owners.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::WEB;
use crate::cluster::Client;
use crate::load::{Work, baseline, compare, cpu_seconds, memory, serve, serve_with};
use crate::played::{Way, install_flux, kustomization, open_to_service_accounts};
// The name by which the tests' helpers know it.
pub(crate) use crate::played as support;
use crate::reviews::{record, work};
use crate::support::{Cluster, MockWebhook, Project, Server, eventually};

const UPDATES: usize = 2_000;

/// The same reviews, judged by a listed source and by the record.
pub fn from_the_record() {
    let (cluster, project) = (Cluster::start(), Project::new("", &[]));
    let recorder = MockWebhook::start(&project, |_| json!([]));
    open_to_service_accounts(&cluster);
    cluster.register("record", &recorder.url, &project, &["deployments"]);
    for way in [Way::ArgoClientSide, Way::Kustomize, Way::HelmUpdate] {
        way.apply(&cluster, WEB);
        let [restart, edit] = ["rollout restart deploy/web", "set image deploy/web app=shop/web:hotfix"]
            .map(|command| record(&cluster, &recorder, command));
        for (review, mode, verdict) in
            [(&restart, "reject", "allowed"), (&edit, "reject", "rejected"), (&edit, "annotate", "annotated")]
        {
            let listed = Project::new(&format!("mode: {mode}"), &[("web.yaml", WEB)]);
            project.write("config.yaml", &format!("{{mode: {mode}, appliers: [argocd, flux]}}"));
            let earlier = baseline(&project.command("serve")).map(|command| serve_with(command, &project));
            let first = match earlier {
                Some(server) => ("DRIFTGATE_BASELINE", server),
                None => ("a listed source", serve(&listed)),
            };
            let servers = [first, ("the record", serve(&project))]
                .map(|(basis, server)| (format!("{way:?}, {verdict}, by {basis}"), server));
            compare(
                &servers
                    .each_ref()
                    .map(|(name, server)| Work { requests: 10_000, ..work(name, server, review, verdict) }),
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
