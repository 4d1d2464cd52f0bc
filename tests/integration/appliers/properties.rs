//! Properties of the verdicts after any sequence of admitted writes, on seeded random sequences.
//!
//! Two Deployments get the same writes. Only the applier declares `web`, and a source lists `twin`.

use fastrand::Rng;
use serde_json::{Value, json};

use super::support::{Followed, OPERATOR, Way};
use crate::support::{Project, WEB, agent};

const SEQUENCES: u64 = 10;
const STEPS: usize = 5;
const SETTINGS: &str =
    "appliers: [argocd, flux]\nmode: annotate\nmodeOverrides: [{users: [prober], mode: reject}]";

#[derive(Debug, Clone)]
enum Write {
    Patch(Value),
    Scale(u32),
}

/// What a write of a person gets.
#[derive(Debug, PartialEq)]
struct Answer {
    is_refused: bool,
    has_warning: bool,
}

fn manifest(name: &str) -> String {
    let pod = "      nodeSelector: {disk: ssd}\n      tolerations: [{key: gpu, operator: Exists}]\n      containers:";
    WEB.replacen("name: web", &format!("name: {name}"), 1).replace("      containers:", pod)
}

fn writes() -> Vec<Write> {
    let pod = |spec: Value| Write::Patch(json!({"spec": {"template": {"spec": spec}}}));
    let app = |key: &str, value: Value| pod(json!({"containers": [{"name": "app", key: value}]}));
    let tolerations = |keys: &[&str]| {
        pod(
            json!({"tolerations": Value::from_iter(keys.iter().map(|key| json!({"key": key, "operator": "Exists"})))}),
        )
    };
    let mut writes = vec![
        app("image", "shop/web:1.4.0".into()),
        app("image", "shop/web:hotfix".into()),
        app("env", json!([{"name": "MODE", "value": "live"}])),
        app("env", json!([{"name": "MODE", "$patch": "delete"}])),
        app("env", json!([{"name": "DEBUG", "value": "1"}])),
        app("env", json!([{"name": "DEBUG", "$patch": "delete"}])),
        pod(json!({"nodeSelector": {"disk": "ssd", "zone": null}})),
        pod(json!({"nodeSelector": {"zone": "north"}})),
        pod(json!({"nodeSelector": null})),
        pod(json!({"terminationGracePeriodSeconds": 1})),
        tolerations(&["gpu"]),
        tolerations(&["spot", "gpu"]),
        tolerations(&["spot"]),
    ];
    writes.extend([0, 3, 7].into_iter().flat_map(|count| [Write::Scale(count), as_patch(count)]));
    writes
}

fn as_patch(count: u32) -> Write {
    Write::Patch(json!({"spec": {"replicas": count}}))
}

struct Client {
    agent: ureq::Agent,
    url: String,
}

impl Client {
    fn send(&self, user: &str, name: &str, write: &Write, query: &str) -> Answer {
        let (suffix, body) = match write {
            Write::Patch(body) => ("", body.clone()),
            Write::Scale(count) => ("/scale", json!({"spec": {"replicas": count}})),
        };
        let manager = if user == OPERATOR { "operator" } else { "kubectl-patch" };
        let request = self.agent.patch(format!("{}/{name}{suffix}?fieldManager={manager}{query}", self.url));
        let request = request.header("Authorization", "Bearer admin").header("Impersonate-User", user);
        let mut response =
            request.content_type("application/strategic-merge-patch+json").send(body.to_string()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status() == 200 || text.contains("denied the request"), "{text}");
        Answer {
            is_refused: response.status() != 200,
            has_warning: response.headers().contains_key("warning"),
        }
    }

    fn probe(&self, user: &str, name: &str, write: &Write) -> Answer {
        self.send(user, name, write, "&dryRun=All")
    }
}

/// Calls `check` after each write of each sequence, with the story so far.
fn after_each_write(check: impl Fn(&Client, &str)) {
    let site = Followed::with(Project::new(SETTINGS, &[("twin.yaml", &manifest("twin"))]));
    let client = Client {
        agent: agent(Some(&std::fs::read(site.cluster.path("pki/apiserver.crt")).unwrap())),
        url: format!("{}/apis/apps/v1/namespaces/shop/deployments", site.cluster.url()),
    };
    for (seed, way) in (0..SEQUENCES).zip(Way::ALL.into_iter().cycle()) {
        let (mut rng, mut story) = (Rng::with_seed(seed), format!("seed {seed}, {way:?}"));
        for name in ["web", "twin"] {
            way.apply(&site.cluster, &manifest(name));
        }
        for _ in 0..STEPS {
            let user = rng.choice(["dev", "dev", OPERATOR]).unwrap();
            let write = rng.choice(writes()).unwrap();
            story += &format!("; {user}: {write:?}");
            for name in ["web", "twin"] {
                assert!(!client.send(user, name, &write, "").is_refused, "{story}");
            }
            check(&client, &story);
        }
        site.cluster.kubectl(way.user(), "delete deploy/web deploy/twin").ok();
    }
}

#[test]
fn the_appliers_record_and_a_listed_source_give_the_same_verdicts() {
    after_each_write(|client, story| {
        for write in writes() {
            assert_eq!(
                client.probe("prober", "web", &write),
                client.probe("prober", "twin", &write),
                "{write:?} after {story}"
            );
        }
    });
}

#[test]
fn scale_and_patch_agree() {
    after_each_write(|client, story| {
        for (name, count) in
            ["web", "twin"].into_iter().flat_map(|name| [0, 1, 3, 7].map(|count| (name, count)))
        {
            let scaled = client.probe("prober", name, &Write::Scale(count));
            assert_eq!(
                scaled,
                client.probe("prober", name, &as_patch(count)),
                "{name} to {count} after {story}"
            );
            assert!(count != 1 || scaled.is_refused, "{name} to 1 after {story}");
        }
    });
}

#[test]
fn annotate_warns_exactly_where_reject_refuses() {
    after_each_write(|client, story| {
        for write in writes() {
            let is_refused = client.probe("prober", "web", &write).is_refused;
            assert_eq!(
                client.probe("dev", "web", &write),
                Answer { is_refused: false, has_warning: is_refused },
                "{write:?} after {story}"
            );
        }
    });
}
