//! An incident in `reject` mode, with Argo CD healing itself.

use serde_json::{Value, json};

use super::rig::{ArgoCd, custom, with_argo_cd};
use crate::incidents::support::{CHART, assert_one_error, in_folder};
use crate::install::support::{HOTFIX, assert_denied, await_refusal};
use crate::support::{WEB, assert_has, eventually, yaml};

const IMAGE: &str = "spec.template.spec.containers[name=app].image";
const RESUME: &str = r#"-n argocd patch application/web --type=merge -p {"spec":{"syncPolicy":{"automated":{"enabled":null}}}}"#;

fn healing(more: Value) -> Value {
    let mut spec = json!({"syncPolicy": {"automated": {"selfHeal": true, "prune": true}}});
    json_patch::merge(&mut spec, &more);
    spec
}

fn image(argo: &ArgoCd, name: &str) -> String {
    argo.dev(&format!("get deploy/{name} -o jsonpath={{.spec.template.spec.containers[0].image}}")).stdout
}

fn await_image(argo: &ArgoCd, name: &str, tag: &str) {
    eventually(&format!("{name} runs {tag}"), || image(argo, name) == format!("shop/web:{tag}"));
}

/// Makes `web` and `api` from the chart, with these settings for Helm.
fn set(argo: &ArgoCd, helm: Value, more: Value) -> Value {
    let elements = json!([{"name": "web", "tag": "1.4.0"}, {"name": "api", "tag": "1.4.0"}]);
    let template = json!({"metadata": {"name": "{{name}}"}, "spec": argo.spec("chart", healing(json!({"source": {"helm": helm}})))});
    let mut spec = json!({"generators": [{"list": {"elements": elements}}], "template": template});
    json_patch::merge(&mut spec, &more);
    custom("ApplicationSet", "shops", spec)
}

/// Of all Applications and ApplicationSets, with any mark of ours.
fn owners(argo: &ArgoCd) -> Vec<Value> {
    let list = argo.cluster().get("-n argocd applications,applicationsets");
    let state =
        |owner: &Value| json!([owner["spec"], owner["metadata"].to_string().contains("\"driftgate.dev/")]);
    list["items"].as_array().unwrap().iter().map(state).collect()
}

/// Has each of the Applications heal, if it is going to.
fn give_turns(argo: &ArgoCd, names: &[&str]) {
    for name in names {
        argo.refresh(name);
        eventually("its sync is over", || argo.application(name)["operation"].is_null());
    }
}

#[test]
fn a_hotfix_under_an_application_set_is_refused_opened_paused_edited_written_committed_and_closed() {
    with_argo_cd(|argo| {
        let values = "# Production\nimage:\n  tag: \"1.4.0\"  # pinned\n";
        argo.commit(&[("chart/web.yaml", values), ("chart/api.yaml", values)]);
        in_folder("chart", CHART, |files| drop(argo.commit(files)));
        argo.create(&set(argo, json!({"valueFiles": ["{{name}}.yaml"]}), json!({})));
        ["web", "api"].into_iter().for_each(|name| await_image(argo, name, "1.4.0"));
        await_refusal(argo.cluster(), HOTFIX, "Application argocd/web");
        let before = owners(argo);
        let in_the_ui = argo.cli("app set web --sync-policy=none").output();
        assert_has(&in_the_ui, &["denied", "--pause"]);
        assert!(!in_the_ui.contains("ignore rule"), "{in_the_ui}");

        let opened = argo.driftgate("break-glass deploy/web --reason outage --pause").exits(0);
        assert_has(
            &opened.stdout,
            &["Application argocd/web is paused", "ApplicationSet argocd/shops is told"],
        );
        assert_eq!(opened.stderr, "");
        argo.dev(HOTFIX).ok();
        argo.dev("set env deploy/web RETRIES=5").ok();
        assert_denied(argo.dev(RESUME), "only members of breakGlass.groups may resume it");

        // The sibling still follows git.
        argo.commit(&[("chart/api.yaml", "image: {tag: 1.5.0}")]);
        give_turns(argo, &["web", "api"]);
        await_image(argo, "api", "1.5.0");
        assert_eq!(image(argo, "web"), "shop/web:hotfix");

        let advice = argo.driftgate("adopt deploy/web").exits(0).stderr;
        assert_has(&advice, &["takes no patches for a chart", "web.yaml"]);
        let diff = argo.driftgate("adopt deploy/web --write repo").ok();
        assert_has(&diff, &["+++ b/chart/web.yaml", "+  tag: \"hotfix\"  # pinned", "RETRIES"]);
        assert_eq!(argo.release.project.repo.git(&["status", "--porcelain"]), "M chart/web.yaml");
        let commit = argo.commit(&[]);

        let closed = argo.driftgate("break-glass deploy/web --close").exits(0);
        let applied =
            format!("has applied {}, and the record of Deployment shop/web is up to date", &commit[..7]);
        assert_has(&closed.stdout, &["Application argocd/web is no longer paused", "is closed", &applied]);
        assert_eq!(closed.stderr, "");
        assert_has(&argo.diff(&["--fail-on=behind"]).ok(), &["0 drifted"]);
        assert_eq!((image(argo, "web"), owners(argo)), ("shop/web:hotfix".into(), before));
        assert_denied(argo.dev("set image deploy/web app=shop/web:1.4.0"), r#"git has "shop/web:hotfix""#);

        // Closed too soon.
        argo.driftgate("break-glass deploy/web --reason outage --pause").ok();
        argo.dev("scale deploy/web --replicas=9").ok();
        // Argo CD leaves what it does not declare.
        argo.dev("set env deploy/web EXTRA=1").ok();
        let closed = argo.driftgate("break-glass deploy/web --close").exits(0);
        assert_has(
            &closed.stderr,
            &["will revert spec.replicas of Deployment shop/web, as git does not have that"],
        );
        eventually("it is reverted", || argo.cluster().get("deploy/web")["spec"]["replicas"] == 2);
    });
}

#[test]
fn a_pause_follows_the_chain_of_owners_no_further_than_it_must() {
    with_argo_cd(|argo| {
        in_folder("chart", CHART, |files| drop(argo.commit(files)));
        let helm = json!({"parameters": [{"name": "image.tag", "value": "{{tag}}"}]});
        let declare = |owners: &[Value]| {
            let files =
                owners.iter().map(|owner| format!("---\n{}", serde_saphyr::to_string(owner).unwrap()));
            argo.commit(&[("root/owners.yaml", &files.collect::<String>())]);
            give_turns(argo, &["root"]);
        };
        argo.create(&custom(
            "Application",
            "root",
            argo.spec("root", healing(json!({"destination": {"namespace": "argocd"}}))),
        ));
        let ignoring = |pointer: &str| json!({"ignoreApplicationDifferences": [{"jsonPointers": [pointer]}]});
        let is_root_paused =
            || argo.application("root")["spec"]["syncPolicy"]["automated"]["enabled"] == false;

        for (round, (more, pauses_root)) in
            [(json!({}), false), (ignoring("/spec/syncPolicy"), false), (ignoring("/spec/info"), true)]
                .into_iter()
                .enumerate()
        {
            declare(&[set(argo, helm.clone(), more)]);
            await_image(argo, "web", "1.4.0");
            await_refusal(argo.cluster(), HOTFIX, "Application argocd/web");
            for name in ["web", "api"] {
                let opened =
                    argo.driftgate(&format!("break-glass deploy/{name} --reason x --pause")).exits(0);
                assert_eq!((is_root_paused(), &*opened.stderr), (pauses_root, ""), "{}", opened.stdout);
            }
            argo.dev(HOTFIX).ok();
            argo.driftgate("break-glass deploy/api --close").ok();
            give_turns(argo, &["root", "web"]);
            assert_eq!(
                (image(argo, "web"), is_root_paused()),
                ("shop/web:hotfix".into(), pauses_root),
                "{round}"
            );

            // The value is in the generator, and reaches the Application through both parents.
            let diff = argo.driftgate("adopt deploy/web --write repo").ok();
            assert_eq!(
                diff.lines().filter(|line| line.starts_with("+ ")).collect::<Vec<_>>(),
                [r#"+        tag: "hotfix""#]
            );
            argo.commit(&[]);
            assert_has(&argo.driftgate("break-glass deploy/web --close").ok(), &["is up to date"]);
            assert_eq!([image(argo, "web"), image(argo, "api")], ["shop/web:hotfix", "shop/web:1.4.0"]);
            assert!(
                owners(argo).iter().all(|state| state[1] == false && !state.to_string().contains("enabled")),
                "{:?}",
                owners(argo)
            );
            argo.diff(&[]).ok();
        }

        // A parent that declares the first switch leaves the second alone.
        argo.commit(&[("plain/web.yaml", &WEB.replace("name: web", "name: solo"))]);
        let spec = argo.spec("plain", healing(json!({"syncPolicy": {"automated": {"enabled": true}}})));
        declare(&[custom("Application", "solo", spec)]);
        await_image(argo, "solo", "1.4.0");
        let before = argo.application("solo")["spec"].take();
        assert_has(&argo.driftgate("break-glass deploy/solo --reason x --pause").ok(), &["skip-reconcile"]);
        argo.dev("set image deploy/solo app=shop/web:hotfix").ok();
        give_turns(argo, &["root"]);
        assert!(!is_root_paused());
        let closed = argo.driftgate("break-glass deploy/solo --close").exits(0);
        assert_has(
            &closed.stderr,
            &[&format!("will revert {IMAGE} of Deployment shop/solo, as git does not have that")],
        );
        await_image(argo, "solo", "1.4.0");
        assert_eq!(argo.application("solo")["spec"], before);
    });
}

#[test]
fn a_parent_that_may_not_be_paused_is_named_and_nothing_changes() {
    with_argo_cd(|argo| {
        in_folder("chart", CHART, |files| drop(argo.commit(files)));
        argo.create(&set(argo, json!({"releaseName": "{{name}}"}), json!({})));
        await_image(argo, "web", "1.4.0");
        let rule = json!({"apiGroups": ["argoproj.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["applicationsets"]});
        let validation = json!({"expression": "object.spec == oldObject.spec", "message": "frozen"});
        let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
        let binding = json!({"policyName": "frozen", "validationActions": ["Deny"]});
        for (kind, spec) in
            [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        {
            argo.create(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "frozen"}, "spec": spec}));
        }
        let probe = r#"-n argocd patch applicationset/shops --dry-run=server --type=merge -p {"spec":{"goTemplate":true}}"#;
        eventually("the policy holds", || argo.dev(probe).stderr.contains("frozen"));

        let before = owners(argo);
        let refused = argo.driftgate("break-glass deploy/web --reason x --pause");
        assert_one_error(
            refused,
            "ApplicationSet argocd/shops would undo the pause of Application argocd/web",
        );
        assert_eq!(owners(argo), before);
        assert_eq!(argo.driftgate("break-glass").ok(), "Nothing is open.\n");
    });
}

#[test]
fn each_kind_of_source_gets_its_own_advice_and_its_own_edit() {
    with_argo_cd(|argo| {
        let named = |name: &str| WEB.replace("name: web", &format!("name: {name}"));
        in_folder("chart", CHART, |files| drop(argo.commit(files)));
        argo.commit(&[
            ("plain/web.yaml", &named("plain")),
            ("overlay/web.yaml", &named("overlay")),
            (
                "overlay/kustomization.yaml",
                "resources: [web.yaml]\nimages: [{name: shop/web, newTag: 1.4.0}]\n",
            ),
            ("values/several.yaml", "image: {tag: 1.4.0}\n"),
            ("beside/web.yaml", &named("beside")),
        ]);
        let url = argo.release.project.repo.url();
        let source = |path: &str| json!({"repoURL": url, "targetRevision": "main", "path": path});
        let mut chart = source("chart");
        chart["helm"] = json!({"valueFiles": ["$values/values/several.yaml"]});
        let sources =
            json!([chart, {"repoURL": url, "targetRevision": "main", "ref": "values"}, source("beside")]);
        let only_changes =
            json!({"syncPolicy": {"syncOptions": ["ApplyOutOfSyncOnly=true", "ServerSideApply=true"]}});
        argo.deploy("plain", json!({}));
        argo.deploy("overlay", only_changes);
        argo.deploy("several", json!({"source": null, "sources": sources}));
        for (name, advice, file) in [
            ("plain", "a plain folder takes no patches", "plain/web.yaml"),
            ("overlay", "add this to `patches` in the kustomization", "overlay/kustomization.yaml"),
            (
                "several",
                &format!("set the value that produces it in {url}, values/several.yaml"),
                "values/several.yaml",
            ),
            ("beside", "beside: a plain folder takes no patches", "beside/web.yaml"),
        ] {
            argo.driftgate(&format!("break-glass deploy/{name} --reason x")).ok();
            argo.dev(&format!("set image deploy/{name} app=shop/web:hotfix")).ok();
            assert_has(&argo.driftgate(&format!("adopt deploy/{name}")).exits(0).stderr, &[advice]);
            // Nothing would revert it, and closing must not either.
            let closed = argo.driftgate(&format!("break-glass deploy/{name} --close")).ok();
            assert_has(&closed, &["1 field edited by hand and not yet deployed"]);

            argo.driftgate(&format!("adopt deploy/{name} --write repo")).ok();
            assert_eq!(argo.release.project.repo.git(&["diff", "--name-only"]), file);
            argo.commit(&[]);
            assert_has(
                &argo.driftgate(&format!("break-glass deploy/{name} --close")).ok(),
                &["is up to date"],
            );
            assert_eq!(image(argo, name), "shop/web:hotfix");
        }
        argo.diff(&[]).ok();
    });
}

#[test]
fn an_applications_kustomize_settings_go_into_the_kustomization() {
    with_argo_cd(|argo| {
        let own =
            "namePrefix: a-\nresources: [web.yaml]\nconfigMapGenerator: [{name: flags, literals: [X=1]}]\n";
        let patch = "- {op: add, path: /spec/minReadySeconds, value: 20}";
        let settings = json!({
            "namePrefix": "b-",
            "replicas": [{"name": "web", "count": 2}],
            "patches": [{"target": {"kind": "Deployment", "name": "web"}, "patch": patch}],
        });
        let application =
            custom("Application", "web", argo.spec("web", json!({"source": {"kustomize": settings}})));
        let text = serde_saphyr::to_string(&application).unwrap();
        argo.commit(&[("web/web.yaml", WEB), ("web/kustomization.yaml", own), ("application.yaml", &text)]);
        argo.create(&application);
        argo.sync("web", "");
        let flags = argo.dev("get configmaps -o name").ok();
        let flags = flags.lines().find(|name| name.contains("flags")).unwrap();
        for object in ["deploy/b-web", flags] {
            argo.driftgate(&format!("break-glass {object} --reason x")).ok();
        }

        argo.dev(&format!(r#"patch {flags} -p {{"data":{{"X":"2"}}}}"#)).ok();
        assert_one_error(argo.driftgate(&format!("adopt {flags} --write repo")), "would rename it");

        argo.dev(r#"patch deploy/b-web -p {"spec":{"replicas":5,"minReadySeconds":30}}"#).ok();
        argo.dev("set image deploy/b-web app=shop/web:hotfix").ok();
        argo.driftgate("adopt deploy/b-web --write repo").ok();
        assert_eq!(argo.release.project.repo.git(&["diff", "--name-only"]), "application.yaml\nweb/web.yaml");
        let edited = argo.cluster().get("deploy/b-web")["spec"].take();
        argo.commit(&[]);
        argo.create(&yaml(
            &std::fs::read_to_string(argo.release.project.path("repo/application.yaml")).unwrap(),
        ));
        argo.sync("web", "");
        assert_eq!(argo.cluster().get("deploy/b-web")["spec"], edited);
    });
}
