//! Only positive evidence ends a guard, and `diff` never passes what it could not check.

use serde_json::{Value, json};

use super::support::{
    Followed, HOTFIX, KUSTOMIZE, Way, await_next_second, install_flux, install_kind, kustomization,
    open_to_service_accounts,
};
use crate::support::{APPLIER, Cluster, Project, Server, StallingProxy, WEB, assert_has, eventually, run};

const LISTED_WEB: &str = "shop_web_apps_Deployment";

fn application(name: &str, destination: Value, listed: &[(&str, &str, &str)]) -> String {
    let entry = |(group, kind, name): &(&str, &str, &str)| json!({"group": group, "version": "v1", "kind": kind, "namespace": "shop", "name": name, "status": "Synced"});
    let resources: Vec<_> = listed.iter().map(entry).collect();
    json!({
        "apiVersion": "argoproj.io/v1", "kind": "Application", "metadata": {"name": name}, "spec": {"destination": destination},
        "status": {"resources": resources, "operationState": {"syncResult": {"revision": "3f2a91c"}}},
    })
    .to_string()
}

fn with_argo_cds_kind() -> Followed {
    let site = Followed::start("mode: reject");
    install_kind(&site.cluster, "argoproj.io", "Application", "applications");
    eventually("it is watched", || site.server.metric("owners_up", &[("kind", "Application")]) == Some(1.0));
    site
}

#[test]
fn what_a_hub_deploys_stays_guarded_beside_the_kind_of_its_owners() {
    let site = with_argo_cds_kind();
    install_kind(&site.cluster, "kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations");
    await_next_second();
    Way::ArgoServerSide.apply(&site.cluster, WEB);
    Way::Kustomize.apply(&site.cluster, &WEB.replacen("name: web", "name: other", 1));
    let delete =
        |name| crate::support::review::delete(&site.cluster.get(&format!("deploy/{name}")).to_string());
    // A replica that starts now has not seen them applied.
    let replica = site.cluster.serve(&site.project);
    assert!(!replica.allows(&delete("web")) && !replica.allows(&delete("other")));
    assert_has(&site.diff(&["--fail-on=unguarded"]).ok(), &["2 in sync", "in a hub cluster"]);

    // With an Argo CD of its own here, only what was applied while we watched is surely the hub's.
    site.cluster.apply(APPLIER, &application("local", json!({}), &[])).ok();
    eventually("it is taken for an orphan", || replica.allows(&delete("web")));
    assert_has(&replica.post("/mutate", &delete("web"))["warnings"].to_string(), &["not guarded"]);
    site.assert_refuses(HOTFIX, &["Application store"]);

    site.dev("create configmap argocd-cm --from-literal=installationID=spoke").ok();
    let mark = |id| {
        format!(
            "annotate --overwrite deploy/web argocd.argoproj.io/installation-id={id} --field-manager=argocd-controller"
        )
    };
    site.cluster.kubectl(APPLIER, &mark("hub")).ok();
    site.diff(&["--fail-on=orphaned"]).ok();
    site.cluster.kubectl(APPLIER, &mark("spoke")).ok();
    site.diff(&["--fail-on=orphaned"]).exits(1);

    site.dev("-n kube-system create serviceaccount argocd-manager").ok();
    site.diff(&["--fail-on=orphaned"]).ok();
}

#[test]
fn a_destination_is_local_if_its_objects_are_here_whatever_it_is_called() {
    let site = with_argo_cds_kind();
    Way::ArgoClientSide.apply(&site.cluster, WEB);
    let (web, gone) = (("apps", "Deployment", "web"), ("", "Service", "gone"));
    let arn = json!({"server": "arn:aws:eks:eu-west-1:000000000000:cluster/shop"});
    for owner in [
        application("store", arn.clone(), &[web, gone]),
        application("emptied", arn.clone(), &[("", "Service", "last")]),
        application("europe", json!({"name": "in-cluster-eu"}), &[web, ("", "Service", "remote")]),
    ] {
        site.cluster.apply(APPLIER, &owner).ok();
    }
    let report = site.diff(&[]).exits(1).stdout;
    assert_has(&report, &["shop/gone: missing", "shop/last: missing", "1 in sync, 0 drifted, 2 missing"]);
    site.await_answer("delete namespace/shop", 1, "deletes it too");

    // Most of the destination's owners now turn out to have nothing here.
    site.cluster.apply(APPLIER, &application("more", arn, &[("", "Service", "third")])).ok();
    site.await_answer("delete namespace/shop", 0, "deleted");
    assert_has(&site.diff(&[]).ok(), &["0 missing", "to deploy to another"]);
}

#[test]
fn a_stalled_watch_is_noticed_and_ends_no_guard() {
    let (cluster, project) = (Cluster::start(), Project::new("", &[]));
    project.write("config.yaml", "{appliers: [flux], mode: reject}");
    open_to_service_accounts(&cluster);
    install_flux(&cluster);
    Way::Kustomize.apply(&cluster, WEB);
    cluster.apply(APPLIER, &kustomization(json!({}), &[LISTED_WEB])).ok();
    let api_server = cluster.url().replace("https://", "");
    let proxy = StallingProxy::start(api_server.parse().unwrap());
    let kubeconfig = std::fs::read_to_string(cluster.kubeconfig()).unwrap();
    let kubeconfig =
        project.write("kubeconfig", &kubeconfig.replace(&api_server, &proxy.address.to_string()));
    let server = Server::start(project.serve_command().env("KUBECONFIG", kubeconfig));
    let server = server.trusting(&project.path("tls/ca.crt")).ready();
    let delete = crate::support::review::delete(&cluster.get("deploy/web").to_string());
    cluster.kubectl("dev", "delete kustomization/store").ok();
    eventually("it is an orphan", || server.allows(&delete));
    assert_eq!(
        server.metric("unguarded_writes_total", &[("applier", "flux"), ("reason", "orphaned")]),
        Some(1.0)
    );
    assert_eq!(server.logged("a write passed unguarded")[0]["why"], "its owner is gone");

    proxy.stall();
    cluster.apply(APPLIER, &kustomization(json!({}), &[LISTED_WEB])).ok();
    // The first reads may go to connections that are dead too. A later one is answered.
    eventually("the owner is read from the API server", || {
        server.rejection(&delete).contains("./apps/store")
    });
    let is_up = |wanted| server.metric("owners_up", &[("kind", "Kustomization")]) == Some(wanted);
    eventually("the watch is found dead", || is_up(0.0));
    eventually("it is started again", || is_up(1.0));
    assert_eq!(server.metric("owners", &[("kind", "Kustomization")]), Some(1.0));
}

#[test]
fn a_copy_that_names_another_object_is_not_guarded_but_an_edit_cannot_make_one() {
    let site = Followed::start("mode: reject\nmodeOverrides: [{users: [ops], mode: annotate}]");
    for way in [Way::ArgoClientSide, Way::ArgoServerSide] {
        way.apply(&site.cluster, WEB);
        let mut copy = site.cluster.get("deploy/web");
        json_patch::merge(
            &mut copy["metadata"],
            &json!({"name": "copy", "uid": null, "resourceVersion": null}),
        );
        let fields = json!({"metadata": {"managedFields": copy["metadata"]["managedFields"]}}).to_string();
        site.cluster.admin(&["--as", APPLIER, "create", "-f-"], &copy.to_string()).ok();
        site.cluster.admin(&["patch", "deploy/copy", "--type=merge", "-p", &fields], "").ok();
        assert_eq!(site.dev("set image deploy/copy app=shop/web:test").exits(0).stderr, "");
        assert_has(&site.diff(&[]).ok(), &["1 object guarded, 1 copy"]);
        site.diff(&["--fail-on=unguarded"]).exits(1);

        let rename =
            "annotate --overwrite deploy/web argocd.argoproj.io/tracking-id=store:apps/Deployment:shop/other";
        site.cluster.kubectl("ops", rename).ok();
        site.assert_refuses(HOTFIX, &["git has"]);
        site.cluster.kubectl(APPLIER, "delete deploy/web deploy/copy").ok();
    }
}

#[test]
fn a_namespaces_administrator_is_told_what_is_missing_or_that_it_is_not_known() {
    let site = Followed::start("");
    install_flux(&site.cluster);
    install_kind(&site.cluster, "argoproj.io", "Application", "applications");
    site.dev("create namespace team").ok();
    let owner = kustomization(json!({}), &[LISTED_WEB, "shop_gone__Service"]);
    site.cluster.admin(&["-n", "team", "create", "-f-"], &owner).ok();
    let marks = "kustomize.toolkit.fluxcd.io/name: store, kustomize.toolkit.fluxcd.io/namespace: team";
    let manifest = WEB.replacen("labels: {app: web}", &format!("labels: {{{marks}}}"), 1);
    site.cluster
        .admin(
            &["--as", KUSTOMIZE, "apply", "--server-side", "--field-manager=kustomize-controller", "-f-"],
            &manifest,
        )
        .ok();
    let grant = |namespace| {
        site.dev(&format!(
            "-n {namespace} create rolebinding tenant --clusterrole=cluster-admin --user=tenant"
        ))
        .ok();
    };
    let diff = |arguments: &[&str]| {
        run(
            site.project
                .command("diff")
                .env("KUBECONFIG", site.cluster.kubeconfig_as("tenant"))
                .args(arguments),
            "",
        )
    };
    grant("shop");
    let ran = diff(&["-n", "shop"]).exits(2);
    assert_has(&ran.stderr, &["missing objects cannot be found", "Kustomization/team/store"]);
    assert!(ran.stdout.matches("warning:").count() <= 3, "{}", ran.stdout);

    grant("team");
    assert_has(&diff(&["-n", "shop"]).exits(1).stdout, &["Service shop/gone: missing"]);
    site.cluster.admin(&["-n", "team", "apply", "-f-"], &kustomization(json!({}), &[LISTED_WEB])).ok();
    diff(&["-n", "shop", "--fail-on=behind"]).ok();
    let elsewhere = kustomization(json!({"sourceRef": {"namespace": "platform"}}), &[LISTED_WEB]);
    site.cluster.admin(&["-n", "team", "apply", "-f-"], &elsewhere).ok();
    diff(&["-n", "shop"]).ok();
    assert_has(&diff(&["-n", "shop", "--fail-on=behind"]).exits(2).stderr, &["--fail-on cannot be checked"]);
    assert_has(&diff(&[]).exits(2).stderr, &["not all owners can be read"]);
}
