//! Two replicas that fail closed behind a real API server, under steady writes and one fault after another.

mod faults;
mod replicas;
mod writes;

use std::time::{Duration, Instant};

use serde_json::json;

use crate::install::{HOTFIX, Release, SETTINGS, await_refusal, document};
use crate::load::memory;
use crate::median;
use crate::support::{APPLIER, WEB, eventually};
use replicas::Replicas;
use writes::{Tally, Writes};

/// Short enough for the CA to be replaced too, after two minutes.
const CERTIFICATE_LIFETIME: &str = "60s";
const CALM_SECONDS: usize = 60;
const MAX_GROWTH_MIB: f64 = 2.0;

/// Guarded by Argo CD's record on it, and by no source.
const RECORDED: &str = "---
{apiVersion: v1, kind: ConfigMap, data: {colour: blue},
 metadata: {name: recorded, annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:shop/recorded'}}}";

const APPLICATIONS: &str = "---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: applications.argoproj.io},
 spec: {group: argoproj.io, scope: Namespaced, names: {kind: Application, plural: applications},
  versions: [{name: v1alpha1, served: true, storage: true,
   schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";

struct Soak {
    replicas: Replicas,
    release: Release,
    writes: Writes,
    applications: usize,
}

pub fn with_every_fault() {
    let mut soak = Soak::start();
    println!("| Fault | Seconds | {}", Tally::HEADER);
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let (mut total, mut rss) = (Tally::default(), Vec::new());
    let mut endure = |name: &str, fault: &mut dyn FnMut(&mut Soak)| {
        let began = Instant::now();
        fault(&mut soak);
        soak.await_freshness();
        std::thread::sleep(Duration::from_secs(3));
        let tally = soak.writes.take();
        println!("| {name} | {:.0} | {tally}", began.elapsed().as_secs_f64());
        total.add(tally);
    };
    endure("Each replica killed, twice", &mut faults::kill_replicas);
    endure("Two rolling updates", &mut faults::roll_replicas);
    endure("Watches expired", &mut faults::expire_watches);
    endure("Git taken away", &mut faults::take_git_away);
    endure("The cache's disk full", &mut faults::fill_the_disk);
    endure("The certificate and its CA replaced", &mut faults::rotate_certificates);
    endure("The API server restarted", &mut faults::restart_api_server);
    endure("None", &mut |soak| {
        for _ in 0..CALM_SECONDS {
            soak.commit();
            std::thread::sleep(Duration::from_secs(1));
            rss.push(soak.replicas.servers().map(|server| memory(server, "VmRSS")).fold(0.0, f64::max));
        }
    });
    println!("| All | | {total}\n");
    let thirds: Vec<_> = rss.chunks(CALM_SECONDS / 3).map(|third| median(third.iter().copied())).collect();
    println!("The larger replica's RSS in each third of the last minute: {thirds:.1?} MiB");
    total.assert_sound();
    assert!(thirds[2] - thirds[0] <= MAX_GROWTH_MIB, "memory is not flat");
}

impl Soak {
    fn start() -> Self {
        let values = json!({
            "config": {"appliers": ["argocd"]},
            "webhook": {"timeoutSeconds": 3},
            "tls": {"lifetime": CERTIFICATE_LIFETIME},
        });
        let release = Release::install(&[("web.yaml", WEB), ("settings.yaml", &document(SETTINGS))], values);
        let cluster = &release.cluster;
        cluster.apply(APPLIER, &format!("{WEB}{}{APPLICATIONS}", document(SETTINGS))).ok();
        cluster.admin(&["--as", APPLIER, "apply", "--field-manager=argocd-controller", "-f-"], RECORDED).ok();
        eventually("Applications are served", || cluster.apply(APPLIER, &application("shop")).code == 0);
        let replicas = Replicas::start(&release);
        await_refusal(cluster, HOTFIX, "declared in git");
        await_refusal(
            cluster,
            r#"patch configmap/recorded -p {"data":{"colour":"red"}}"#,
            "denied the request",
        );
        Self { replicas, writes: Writes::start(cluster), release, applications: 1 }
    }

    /// Of a file that declares nothing, and does not compress.
    fn commit(&self) -> String {
        let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(8_000).collect();
        self.release.project.repo.commit(&[("noise.txt", &noise)])
    }

    /// A replica that had stopped following git or the cluster would still give these writes the right verdicts.
    fn await_freshness(&mut self) {
        self.applications += 1;
        self.release.cluster.apply(APPLIER, &application(&format!("other-{}", self.applications))).ok();
        let commit = self.commit();
        for server in self.replicas.servers() {
            server.await_revision(&commit);
            eventually("the new Application is seen", || {
                server.metric("owners", &[("kind", "Application")]) == Some(self.applications as f64)
            });
        }
    }
}

fn application(name: &str) -> String {
    let resources = json!([{"version": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "recorded"}]);
    let application = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name},
        "spec": {"destination": {"name": "in-cluster"}},
        "status": {"resources": if name == "shop" { resources } else { json!([]) }},
    });
    application.to_string()
}
