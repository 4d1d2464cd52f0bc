//! What holding and reloading a large repository costs.

use std::ops::Range;
use std::process::Command;

use crate::load::{baseline, cpu_seconds, memory as mebibytes};
use crate::median;
use crate::reviews::{self, Recorded};
use crate::support::{Project, Server, eventually};

const FILES: usize = 5_000;

/// Deployments of 25 lines each. A new `release` changes every one.
pub fn deployments(numbers: Range<usize>, release: usize) -> String {
    let deployment = |number| {
        format!(
            "---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: service-{number}
  labels: {{app: service-{number}, team: shop}}
spec:
  replicas: 2
  selector:
    matchLabels: {{app: service-{number}}}
  template:
    metadata:
      labels: {{app: service-{number}}}
    spec:
      containers:
        - name: app
          image: registry.example.com/shop/service-{number}:1.{release}.0
          env:
            - {{name: MODE, value: live}}
            - {{name: REGION, value: north}}
          ports:
            - containerPort: 8080
          resources:
            requests: {{cpu: 100m, memory: 128Mi}}
            limits: {{memory: 256Mi}}
"
        )
    };
    numbers.map(deployment).collect()
}

fn commit(project: &Project, files: Range<usize>, per_file: usize, release: usize) -> String {
    let file = |number| {
        (
            format!("team-{}/{number}.yaml", number / 100),
            deployments(number * per_file..(number + 1) * per_file, release),
        )
    };
    let files: Vec<_> = files.map(file).collect();
    project.repo.commit(&files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>())
}

/// The seconds that the server's log gives for fetching, reading and publishing `commit`.
fn synced(server: &Server, commit: &str) -> f64 {
    let line = || server.logged("synced").into_iter().find(|line| line["revision"] == commit);
    eventually("the commit is loaded", || line().is_some());
    line().unwrap()["seconds"].as_f64().unwrap()
}

pub fn first_load() {
    let project = Project::new("", &[]);
    let head = commit(&project, 0..FILES, 10, 0);
    project.repo.git(&["gc", "--quiet"]);
    let measure = |mut command: Command| {
        let server = Server::start(command.arg("--no-cluster"));
        [synced(&server, &head), cpu_seconds(&server)]
    };
    let round =
        |_| [Some(project.serve_command()), baseline(&project.serve_command())].map(|it| it.map(measure));
    let rounds: Vec<_> = (0..3).map(round).collect();
    println!("| 50,000 Deployments in 5,000 files | Seconds | CPU seconds |\n|---|--:|--:|");
    for (index, name) in ["This build", "The baseline"].into_iter().enumerate() {
        let figures: Vec<_> = rounds.iter().filter_map(|round| round[index]).collect();
        if !figures.is_empty() {
            let [wall, cpu] = [0, 1].map(|figure| median(figures.iter().map(|it| it[figure])));
            println!("| {name} | {wall:.2} | {cpu:.2} |");
        }
    }
}

pub fn half_a_million(recorded: &Recorded) {
    let project = Project::new("", &[("web/web.yaml", crate::WEB)]);
    let head = commit(&project, 0..10 * FILES, 10, 0);
    let source = |team| format!("- {{name: team-{team}, repoURL: repo, path: team-{team}}}\n");
    project.write(
        "config.yaml",
        &format!(
            "sources:\n- {{name: web, repoURL: repo, path: web, namespace: shop}}\n{}",
            (0..FILES / 10).map(source).collect::<String>()
        ),
    );
    let server = project.serve();
    assert_eq!(server.metric("declared_objects", &[]), Some(500_001.0), "at {head}");
    std::thread::sleep(std::time::Duration::from_secs(5));
    println!(
        "500,000 Deployments in 500 sources: {:.1} s of CPU, RSS {:.0} MiB, peak {:.0} MiB",
        cpu_seconds(&server),
        mebibytes(&server, "VmRSS"),
        mebibytes(&server, "VmHWM")
    );
    reviews::against_one_object(recorded, &server);
}

pub fn memory() {
    let project = Project::new("pollInterval: 100ms", &[]);
    let first = commit(&project, 0..FILES, 10, 0);
    let server = project.serve();
    println!(
        "50,000 Deployments in 5,000 files load in {:.1} s\n\n| After | RSS MiB | Peak MiB |\n|---|--:|--:|",
        synced(&server, &first)
    );
    let report = |when: &str| {
        // The last snapshot is freed just after the log line.
        std::thread::sleep(std::time::Duration::from_secs(1));
        println!("| {when} | {:.0} | {:.0} |", mebibytes(&server, "VmRSS"), mebibytes(&server, "VmHWM"))
    };
    report("the first load");
    for reload in 1..=100 {
        synced(&server, &commit(&project, reload..reload + 1, 10, reload));
        if reload % 50 == 0 {
            report(&format!("{reload} commits of one file each"));
        }
    }
    for reload in 101..=300 {
        let start = reload % 100 * 50;
        synced(&server, &commit(&project, start..start + 50, 10, reload));
        if reload % 50 == 0 {
            report(&format!("{} more, of 50 files each", reload - 100));
        }
    }
    synced(&server, &commit(&project, 0..FILES, 10, 999));
    report("a commit that changes all");
}

pub fn one_file_changed() {
    let project = Project::new("pollInterval: 500ms", &[]);
    let mut head = commit(&project, 0..FILES, 1, 0);
    let (mut firsts, mut changes) = (Vec::new(), Vec::new());
    for round in 1..=5 {
        // A server packs its objects. Loose ones would flatter us, by slowing the first fetch.
        project.repo.git(&["gc", "--quiet"]);
        let server = project.serve();
        firsts.push(synced(&server, &head));
        head = commit(&project, round..round + 1, 1, round);
        changes.push(synced(&server, &head));
    }
    let (first, change) = (median(firsts) * 1e3, median(changes) * 1e3);
    println!(
        "5,000 files: first load {first:.0} ms, one file changed {change:.0} ms, ratio {:.2}",
        change / first
    );
}
