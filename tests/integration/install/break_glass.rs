//! Break-glass, and the Events that tell of it and of drift.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::support::{Answer, Client, HOTFIX, Release, SETTINGS, assert_denied, await_refusal, document};
use crate::support::{APPLIER, Cluster, Ran, Server, WEB, assert_has, eventually, run, yaml};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

#[test]
fn administrators_open_one_object_for_a_while_and_events_tell() {
    let release = Release::install(&[("web.yaml", WEB), ("settings.yaml", &document(SETTINGS))], json!({}));
    let (cluster, server) = (&release.cluster, release.start_pod());
    cluster.apply(APPLIER, &format!("{WEB}{}", document(SETTINGS))).ok();
    await_refusal(cluster, HOTFIX, "declared in git");
    await_refusal(cluster, "delete deploy/web", "declared in git");

    only_real_rejections_leave_an_event(cluster);
    others_may_not_open_and_nobody_past_the_cap(cluster);
    the_printed_command_opens_edits_scaling_and_deletion(cluster);
    the_printed_annotations_open_a_creation(cluster);
    it_runs_out(cluster);
    a_flood_of_events_is_cut_short(cluster, &server);
    the_printed_command_opens_a_namespace_for_administrators(cluster);
}

fn open(cluster: &Cluster, user: &str, until: Timestamp) -> Ran {
    let until = format!("driftgate.dev/break-glass-until={until}");
    let args = ["annotate", "--overwrite", "deploy/web", "driftgate.dev/break-glass=outage", &until];
    if user == "admin" { cluster.admin(&args, "") } else { cluster.kubectl(user, &args.join(" ")) }
}

fn events(cluster: &Cluster, reason: &str) -> Vec<Value> {
    let mut list = cluster.get(&format!("events.events.k8s.io --field-selector=reason={reason}"));
    serde_json::from_value(list["items"].take()).unwrap()
}

#[track_caller]
fn await_event(cluster: &Cluster, reason: &str, note: &str) {
    eventually(&format!("a {reason} Event says `{note}`"), || {
        events(cluster, reason).iter().any(|event| event["note"].as_str().unwrap().contains(note))
    });
}

/// What a rejection tells an administrator to do.
#[track_caller]
fn advice(rejected: Ran) -> String {
    let message = rejected.exits(1).stderr;
    message
        .split_once("break the glass: ")
        .unwrap_or_else(|| panic!("{message}"))
        .1
        .lines()
        .next()
        .unwrap()
        .into()
}

fn paste(cluster: &Cluster, command: &str) -> Ran {
    run(cluster.client("sh").args(["-c", command]), "")
}

fn only_real_rejections_leave_an_event(cluster: &Cluster) {
    assert_denied(cluster.kubectl("dev", "scale deploy/web --replicas=9"), "git has 3");
    // Events are sent in order, so those of the dry runs before would be there by now.
    await_event(cluster, "DriftRejected", "By dev: spec.replicas (platform@");
    let [event] = &events(cluster, "DriftRejected")[..] else { panic!("a dry run left an Event") };
    let uid = &cluster.get("deploy/web")["metadata"]["uid"];
    assert_eq!(
        event["regarding"],
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "web", "uid": uid})
    );
}

fn others_may_not_open_and_nobody_past_the_cap(cluster: &Cluster) {
    assert_denied(open(cluster, "dev", Timestamp::now() + HOUR), "only members of breakGlass.groups");
    await_event(cluster, "BreakGlassRefused", "By dev");
    assert_denied(open(cluster, "admin", Timestamp::now() + HOUR * 5), "may last at most 4h");
    let no_end = ["annotate", "deploy/web", "driftgate.dev/break-glass=outage"];
    assert_denied(cluster.admin(&no_end, ""), "needs both");

    let annotations =
        json!({"driftgate.dev/break-glass": "x", "driftgate.dev/break-glass-until": Timestamp::now() + HOUR});
    let patch = json!({"metadata": {"annotations": annotations}});
    let through_status = format!("patch deploy/web --subresource=status --type=merge -p {patch}");
    assert_denied(cluster.kubectl("dev", &through_status), "only members of breakGlass.groups");
}

fn the_printed_command_opens_edits_scaling_and_deletion(cluster: &Cluster) {
    let command = advice(cluster.kubectl("dev", HOTFIX)).replace("<reason>", "checkout is down");
    assert_has(&paste(cluster, &command).exits(0).stderr, &["break-glass is open until"]);
    await_event(cluster, "BreakGlassOpened", "checkout is down");
    assert_denied(open(cluster, "dev", Timestamp::now() + HOUR * 2), "may set or extend");
    assert_denied(cluster.kubectl("dev", "delete configmap/settings"), "declared in git");

    let warning = ["Warning: drift:", "allowed by break-glass until", "checkout is down"];
    assert_has(&cluster.kubectl("dev", HOTFIX).exits(0).stderr, &warning);
    let recorded = cluster.get("deploy/web")["metadata"]["annotations"]["driftgate.dev/drift"].take();
    assert_has(
        recorded.as_str().unwrap(),
        &[r#"["spec.template.spec.containers[name=app].image"]"#, r#""by":"dev""#],
    );
    assert_has(&cluster.kubectl("dev", "scale deploy/web --replicas=9").exits(0).stderr, &warning);
    assert_has(&cluster.kubectl("dev", "delete deploy/web").exits(0).stderr, &warning);
    for what in ["spec.template", "spec.replicas", "deletion"] {
        await_event(cluster, "BreakGlassUsed", &format!("By dev: checkout is down: {what}"));
    }
}

fn the_printed_annotations_open_a_creation(cluster: &Cluster) {
    let mut hotfix = yaml(&WEB.replace("1.4.0", "hotfix"));
    let advice = advice(cluster.apply("dev", &hotfix.to_string()));
    hotfix["metadata"]["annotations"] = yaml(advice.strip_prefix("create it with the annotations ").unwrap());
    assert_denied(cluster.apply("dev", &hotfix.to_string()), "only members");
    assert_has(
        &cluster.admin(&["create", "-f-"], &hotfix.to_string()).exits(0).stderr,
        &["allowed by break-glass"],
    );
}

fn it_runs_out(cluster: &Cluster) {
    let edit = "set image deploy/web app=shop/web:later";
    cluster.kubectl("dev", &format!("{edit} --dry-run=server")).ok();
    open(cluster, "admin", Timestamp::now() + SignedDuration::from_secs(3)).ok();
    await_refusal(cluster, edit, "declared in git");
    assert_denied(cluster.kubectl("dev", "scale deploy/web --replicas=9"), "git has 3");
    assert_denied(cluster.kubectl("dev", "delete deploy/web"), "this request deletes it");
    cluster
        .kubectl("dev", "annotate deploy/web driftgate.dev/break-glass- driftgate.dev/break-glass-until-")
        .ok();
}

fn a_flood_of_events_is_cut_short(cluster: &Cluster, server: &Server) {
    let client = Client::new(cluster);
    let dropped = || server.metric("events_dropped_total", &[]).unwrap();
    let before = dropped();
    eventually("a repeated Event is dropped", || {
        assert_eq!(client.paint("red"), Answer::Denied);
        dropped() > before
    });

    let (before, mut keys) = (dropped(), 0..);
    eventually("distinct Events are dropped too", || {
        for key in keys.by_ref().take(20) {
            let addition = json!({"data": {format!("key-{key}"): "x"}});
            assert_eq!(
                client.patch("/api/v1/namespaces/shop/configmaps/settings", &addition),
                Answer::Denied
            );
        }
        dropped() > before + 10.0
    });
    await_event(cluster, "DriftRejected", "key-0");
}

fn the_printed_command_opens_a_namespace_for_administrators(cluster: &Cluster) {
    let delete = ["delete", "namespace/shop", "--wait=false"];
    paste(cluster, &advice(cluster.admin(&delete, ""))).ok();
    assert_denied(cluster.kubectl("dev", &delete.join(" ")), "deletes it too");
    assert_has(&cluster.admin(&delete, "").exits(0).stderr, &["allowed by break-glass"]);
}
