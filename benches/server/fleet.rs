//! What many sources in one repository cost: to load, and to follow a commit or a new CRD.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::load::{cpu_seconds, memory};
use crate::loading::deployments;
use crate::percentile;
use crate::spy::Spy;
use crate::support::{Cluster, Project, Server, eventually, review};

pub fn fleet() {
    println!("| Work | Measured |\n|---|--:|");
    against_one_source();
    a_thousand_sources();
    kustomizations();
    charts();
}

/// Folders `app-0` and on, of `size` Deployments each, packed as on a server.
fn repository(folders: usize, size: usize) -> Project {
    let project = Project::new("", &[]);
    for folder in 0..folders {
        project.write(&format!("repo/app-{folder}/all.yaml"), &manifests(folder, size, 0));
    }
    pack(&project);
    project
}

fn pack(project: &Project) {
    project.repo.commit(&[]);
    project.repo.git(&["gc", "--quiet"]);
}

fn manifests(folder: usize, size: usize, release: usize) -> String {
    deployments(folder * size..(folder + 1) * size, release)
}

fn configure(project: &Project, folders: usize, poll: &str) {
    let source = |it| format!("- {{name: app-{it}, repoURL: repo, path: app-{it}, namespace: shop}}\n");
    let sources: String = (0..folders).map(source).collect();
    project.write("config.yaml", &format!("mode: reject\npollInterval: {poll}\nsources:\n{sources}"));
}

/// Returns once `sources` have logged a load. A scrape or probe would add to the server's CPU time.
fn start(project: &Project, command: &mut Command, sources: usize) -> Server {
    let server = Server::start(command).trusting(&project.path("tls/ca.crt"));
    let deadline = Instant::now() + Duration::from_secs(900);
    while loads(&server) < sources {
        assert!(Instant::now() < deadline, "the sources did not load");
        std::thread::sleep(Duration::from_millis(100));
    }
    await_idle(&server);
    server
}

fn loads(server: &Server) -> usize {
    server.log().matches(r#""message":"synced""#).count()
}

/// Until it has used no CPU for half a second.
fn await_idle(server: &Server) {
    let mut last = -1.0;
    while cpu_seconds(server) > std::mem::replace(&mut last, cpu_seconds(server)) {
        std::thread::sleep(Duration::from_millis(500));
    }
}

/// Commits to the first folder, and returns once the server has done all that it does about it.
fn change_one_folder(project: &Project, server: &Server, size: usize) -> String {
    let before = loads(server);
    let commit = project.repo.commit(&[("app-0/all.yaml", &manifests(0, size, 1))]);
    eventually("the commit is loaded", || loads(server) > before);
    await_idle(server);
    commit
}

/// The highest that `gauge` reads while `work` runs.
fn peak_during<T>(gauge: impl Fn() -> u64 + Send, work: impl FnOnce() -> T) -> (u64, T) {
    let is_over = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        let watcher = scope.spawn(move || {
            let mut peak = 0;
            while !is_over.load(Ordering::SeqCst) {
                peak = peak.max(gauge());
                std::thread::sleep(Duration::from_millis(5));
            }
            peak
        });
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_over.store(true, Ordering::SeqCst);
        (watcher.join().unwrap(), result.unwrap())
    })
}

/// The programs that are at work in the project's cache, with their helpers.
fn children(cache: &Path) -> u64 {
    let folders = std::fs::read_dir("/proc").unwrap().flatten().map(|it| it.path().join("cwd").read_link());
    folders.flatten().filter(|folder| folder.starts_with(cache)).count() as u64
}

fn disk_bytes(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

fn against_one_source() {
    let project = repository(600, 25);
    project.configure("pollInterval: 1h");
    let one = cpu_seconds(&start(&project, project.serve_command().arg("--no-cluster"), 1));
    configure(&project, 600, "15s");
    let server = start(&project, project.serve_command().arg("--no-cluster"), 600);
    let load = cpu_seconds(&server);
    let commit = change_one_folder(&project, &server, 25);
    let change = cpu_seconds(&server) - load;
    assert_eq!(server.metric("source_info", &[("revision", &commit)]), Some(600.0));
    println!("| 15,000 Deployments as one source: CPU to load | {one:.2} s |");
    println!("| The same as 600 sources: CPU to load | {load:.2} s, {:.2} x |", load / one);
    println!("| The same: CPU for a commit to one folder | {change:.2} s, {:.2} x |", change / one);
    println!("| The same: peak memory | {:.0} MiB |", memory(&server, "VmHWM"));
}

fn a_thousand_sources() {
    let project = repository(1000, 50);
    configure(&project, 1000, "15s");
    let cache = project.path("cache");
    let load = || start(&project, project.serve_command().arg("--no-cluster"), 1000);
    let (most, server) = peak_during(|| children(&cache), load);
    println!(
        "| 1,000 sources of 50: CPU to load, and most children at once | {:.2} s, {most} |",
        cpu_seconds(&server)
    );

    let apply = |folder: usize, release| review::create(&deployments(folder * 50..folder * 50 + 1, release));
    // Reviews at a steady pace, for one poll interval and until `is_done`.
    let latencies = |is_done: &dyn Fn() -> bool| {
        let (began, review, mut latencies) = (Instant::now(), apply(500, 0), Vec::new());
        while began.elapsed().as_secs() < 16 || !is_done() {
            let sent = Instant::now();
            assert!(server.allows(&review));
            latencies.push(sent.elapsed().as_secs_f64() * 1e3);
            std::thread::sleep(Duration::from_millis(2));
        }
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|share| percentile(latencies.iter().copied(), share));
        format!("{p50:.2}, {p99:.2}, {max:.0} ms")
    };
    println!("| The same, idle: a review's p50, p99 and maximum | {} |", latencies(&|| true));
    let before = cpu_seconds(&server);
    change_one_folder(&project, &server, 50);
    println!("| The same: CPU for a commit to one folder | {:.2} s |", cpu_seconds(&server) - before);
    let before = loads(&server);
    project.repo.commit(&[("app-0/all.yaml", &manifests(0, 50, 2))]);
    println!(
        "| The same, during such a commit: p50, p99 and maximum | {} |",
        latencies(&|| loads(&server) > before)
    );

    let push_and_apply = |folder: &usize| {
        project.repo.commit(&[(&format!("app-{folder}/all.yaml"), &manifests(*folder, 50, 3))]);
        server.post("/mutate?timeout=3s", &apply(*folder, 3))["allowed"] == true
    };
    println!(
        "| The same: a push, and at once an apply of it | {} of 10 pass |",
        (990..1000).filter(push_and_apply).count()
    );
}

fn kustomizations() {
    let project = repository(100, 25);
    for folder in 0..100 {
        let base = format!("resources: [all.yaml, ../base]\nnameSuffix: -of-{folder}");
        project.write(&format!("repo/app-{folder}/kustomization.yaml"), &base);
    }
    project.write("repo/base/kustomization.yaml", "configMapGenerator: [{name: base, literals: [a=b]}]");
    // What else a repository holds, and no source reads.
    project.write("repo/assets/bulk.txt", &"x".repeat(25 << 20));
    pack(&project);
    configure(&project, 100, "5s");
    let (spy, mut command) = (Spy::on(&project, "kustomize"), project.serve_command());
    let cache = project.path("cache");
    let load = || start(&project, command.arg("--no-cluster").env("PATH", spy.path()), 100);
    let (disk, server) = peak_during(|| disk_bytes(&cache), load);
    println!(
        "| 100 Kustomize sources in a repository of 26 MiB: peak disk | {:.1} MiB |",
        disk as f64 / f64::from(1 << 20)
    );
    let before = spy.runs();
    change_one_folder(&project, &server, 25);
    println!("| The same: renders for a commit to one folder | {} |", spy.runs() - before);
}

fn charts() {
    let (cluster, project) = (Cluster::start(), Project::new("", &[]));
    for folder in 0..20 {
        let api = if folder < 2 { "example.com/v1" } else { "policy/v1" };
        let template = format!(
            "{{{{ if .Capabilities.APIVersions.Has {api:?} }}}}\n{}{{{{ end }}}}",
            manifests(folder, 1, 0)
        );
        project.write(&format!("repo/app-{folder}/templates/all.yaml"), &template);
        project
            .write(&format!("repo/app-{folder}/Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}");
    }
    pack(&project);
    configure(&project, 20, "2s");
    let (spy, mut command) = (Spy::on(&project, "helm"), project.serve_command());
    let server = start(&project, command.env("PATH", spy.path()).env("KUBECONFIG", cluster.kubeconfig()), 20);
    let before = spy.runs_with("template");
    cluster.apply("dev", include_str!("../../tests/integration/sources/support/carts-crd.yaml")).ok();
    eventually("the charts see the CRD", || server.metric("declared_objects", &[]) == Some(20.0));
    await_idle(&server);
    // Each render runs helm twice.
    println!(
        "| 20 charts, of which 2 ask for a CRD: renders when it is installed | {} |",
        (spy.runs_with("template") - before) / 2
    );
}
