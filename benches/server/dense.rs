//! What the densest legal writes cost, each on a new server and at three sizes.

use serde_json::{Value, json};

use crate::load::{memory, serve};
use crate::support::{Project, Server, WEB, review, yaml};

const POOL: &str = "{apiVersion: example.com/v1, kind: Pool, metadata: {name: pool}, spec: {size: 1}}";
const MAX_MIB: f64 = 150.0;
const MAX_SECONDS: f64 = 1.0;
const REPEATS: usize = 4;

pub struct Shape {
    name: &'static str,
    manifest: &'static str,
    entries: usize,
    at_once: usize,
    /// Puts this many entries into the object, each made of this digit.
    fill: fn(&mut Value, usize, u8),
}

pub const DEEP_ZEROS: Shape = Shape {
    name: "Zeros under 90 levels",
    manifest: POOL,
    entries: 200_000,
    at_once: 1,
    fill: |object, entries, digit| {
        object["spec"]["deep"] = (0..90).fold(json!(vec![digit; entries]), |inner, _| json!({"a": inner}))
    },
};

pub const ARGS: Shape = Shape {
    name: "A Deployment's args",
    manifest: WEB,
    entries: 750_000,
    at_once: 1,
    fill: |object, entries, digit| {
        object["spec"]["template"]["spec"]["containers"][0]["args"] = json!(vec![digit.to_string(); entries])
    },
};

pub const LONG_KEY: Shape = Shape {
    name: "A key as long as its list, with the drift annotation",
    manifest: POOL,
    entries: 100_000,
    at_once: 1,
    fill: |object, entries, digit| object["spec"]["k".repeat(entries)] = json!(vec![digit; entries]),
};

/// The most memory for a byte of text.
pub const TINY_MAPS: Shape = Shape {
    name: "Maps of one key",
    manifest: POOL,
    entries: 390_000,
    at_once: 1,
    fill: |object, entries, digit| object["spec"]["maps"] = json!(vec![json!({"a": digit}); entries]),
};

impl Shape {
    /// An update that adds the entries, or that changes every one of them.
    pub fn review(&self, entries: usize, is_change: bool) -> String {
        let mut review = review::update(self.manifest, self.manifest);
        let mut old = yaml(self.manifest);
        if self.name == LONG_KEY.name {
            old["spec"]["size"] = 2.into();
            old["metadata"]["annotations"] = json!({"driftgate.dev/drift": r#"{"paths":["spec.size"]}"#});
        }
        let mut new = old.clone();
        (self.fill)(&mut new, entries, 0);
        if is_change {
            (self.fill)(&mut old, entries, 1);
        }
        (review["request"]["oldObject"], review["request"]["object"]) = (old, new);
        review.to_string()
    }

    pub fn worst_review(&self) -> String {
        self.review(self.entries, true)
    }
}

/// Declares the objects that the shapes are written to.
pub fn project(mode: &str) -> Project {
    Project::new(&format!("mode: {mode}"), &[("web.yaml", WEB), ("pool.yaml", &format!("---\n{POOL}"))])
}

struct Cost {
    bytes: usize,
    seconds: f64,
    peak: f64,
}

/// To the nanosecond, and without the git that a rejection runs, which does not grow with the body.
fn own_cpu_seconds(server: &Server) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.process.0.id())).unwrap();
    let stats =
        threads.map(|thread| std::fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap());
    stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap()).sum::<f64>() / 1e9
}

fn measure(project: &Project, body: &str, at_once: usize, verdict: &str) -> Cost {
    let server = serve(project);
    let reviews = || server.metric("reviews_total", &[("verdict", verdict)]).unwrap();
    let (reviews_before, before) = (reviews(), own_cpu_seconds(&server));
    let post = || assert_eq!(server.post_text("/mutate?timeout=30s", body).0, 200);
    for _ in 0..REPEATS {
        std::thread::scope(|scope| (0..at_once).for_each(|_| drop(scope.spawn(post))));
    }
    let writes = (REPEATS * at_once) as f64;
    let seconds = (own_cpu_seconds(&server) - before) / writes;
    assert_eq!(reviews() - reviews_before, writes, "{verdict}");
    Cost { bytes: body.len(), seconds, peak: memory(&server, "VmHWM") }
}

pub fn single_writes() {
    println!(
        "| Write | Entries | Verdict | KiB | Peak MiB | CPU s each | CPU ns a byte, at 1/4, 1/2 and full size | In bounds |"
    );
    println!("|---|---|---|--:|--:|--:|--:|---|");
    let four = Shape { name: "Four Deployments' args at once", at_once: 4, ..ARGS };
    let (rejecting, annotating) = (project("reject"), project("annotate"));
    for shape in [DEEP_ZEROS, ARGS, four, LONG_KEY, TINY_MAPS] {
        for (project, verdict, is_change) in [
            (&rejecting, "rejected", false),
            (&rejecting, "rejected", true),
            (&annotating, "annotated", true),
        ] {
            let costs = [4, 2, 1].map(|part| {
                measure(project, &shape.review(shape.entries / part, is_change), shape.at_once, verdict)
            });
            let per_byte = costs.each_ref().map(|it| format!("{:.0}", it.seconds * 1e9 / it.bytes as f64));
            let [.., Cost { bytes, seconds, peak }] = costs;
            let is_in_bounds = seconds <= MAX_SECONDS && peak <= MAX_MIB * shape.at_once as f64;
            println!(
                "| {} | {} {} | {verdict} | {} | {peak:.0} | {seconds:.3} | {} | {} |",
                shape.name,
                shape.entries,
                if is_change { "changed" } else { "added" },
                bytes / 1024,
                per_byte.join(", "),
                if is_in_bounds { "yes" } else { "NO" },
            );
        }
    }
}
