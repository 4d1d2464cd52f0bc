//! Files that earlier releases wrote still open whole. `install/upgrade.rs` has its chart and Secret.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::{Project, Server, WEB, assert_has, review, run, yaml};

const DRIFT: &str = "driftgate.dev/drift";

#[test]
fn its_config_means_what_it_meant() {
    let files = [
        ("prod/web.yaml", &*WEB.replace("1.4.0", "${TAG}")),
        ("prod/drafts/api.yaml", &WEB.replace("web", "api")),
    ];
    let project = Project::new("", &files);
    for (name, text) in yaml(include_str!("../released/configmap.yaml"))["data"].as_object().unwrap() {
        project.write(name, text.as_str().unwrap());
    }
    run(&mut project.command("lint"), "").ok();
    let server = project.serve();
    assert_eq!(server.metric("declared_objects", &[]), Some(1.0));

    let edit = |from: &str, to: &str| review::update(WEB, &WEB.replace(from, to));
    let add = |field: &str| edit("  replicas: 3\n", &format!("  replicas: 3\n  {field}\n"));
    let by = |mut review: Value, user: &str, group: &str| {
        review["request"]["userInfo"] = json!({"username": user, "groups": [group]});
        review
    };
    let (hotfix, robot) = (|| edit("1.4.0", "hotfix"), "system:serviceaccount:shop:robot");
    let mut resize = by(edit("replicas: 3", "replicas: 4"), robot, "none");
    resize["request"]["options"] = json!({"fieldManager": "resizer"});
    resize["request"]["object"]["metadata"]["managedFields"] =
        json!([{"manager": "resizer", "operation": "Update", "fieldsV1": {"f:spec": {"f:replicas": {}}}}]);
    let break_glass = |minutes: i64| {
        let until = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes);
        let mut review = by(hotfix(), "dev", "oncall");
        review["request"]["object"]["metadata"]["annotations"] =
            json!({"driftgate.dev/break-glass": "outage", "driftgate.dev/break-glass-until": until});
        review
    };
    assert_has(&server.rejection(&hotfix()), &["shop/web:1.4.0", "prod/web.yaml"]);
    for (key, review, is_allowed) in [
        ("additions", by(add("revisionHistoryLimit: 2"), robot, "none"), false),
        ("trusted.users", by(hotfix(), "system:serviceaccount:ci:deployer", "none"), true),
        ("trusted.groups", by(hotfix(), "dev", "deployers"), true),
        ("jsonPointers", add("minReadySeconds: 5"), true),
        ("jqPathExpressions", edit("value: live", "value: debug"), true),
        ("managedFieldsManagers", resize, true),
        ("ignoreDifferencesFrom", add("paused: true"), true),
        ("breakGlass.groups", break_glass(50), true),
        ("breakGlass.maxDuration", break_glass(70), false),
    ] {
        assert_eq!(server.allows(&review), is_allowed, "{key}");
    }
}

/// The object as an update leaves it.
fn updated(server: &Server, old: &Value, change: impl Fn(&mut Value)) -> Value {
    let mut new = old.clone();
    change(&mut new);
    let response = server.post("/mutate", &review::update(&old.to_string(), &new.to_string()));
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch =
            serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut new, &patch).unwrap();
    }
    new
}

/// The keys of format 1 in the drift annotation that an update leaves on the object.
fn annotation_after(server: &Server, old: &Value, change: impl Fn(&mut Value)) -> Value {
    let new = updated(server, old, change);
    let Some(annotation) = new["metadata"]["annotations"][DRIFT].as_str().map(yaml) else {
        return Value::Null;
    };
    json!({"paths": annotation["paths"], "by": annotation["by"], "commit": annotation["commit"]})
}

#[test]
fn its_drift_annotation_keeps_each_path_until_that_is_repaired() {
    let project = Project::new("mode: annotate", &[("web.yaml", WEB)]);
    let (server, drifted) = (project.serve(), yaml(include_str!("../released/drifted.json")));
    let mut written = yaml(drifted["metadata"]["annotations"][DRIFT].as_str().unwrap());
    assert!(written["paths"].as_array().unwrap().len() >= 5, "{written}");
    assert_eq!(annotation_after(&server, &drifted, |_| ()), written);

    written["paths"].as_array_mut().unwrap().retain(|path| path != "spec.replicas");
    assert_eq!(annotation_after(&server, &drifted, |new| new["spec"]["replicas"] = 3.into()), written);

    let repair = |new: &mut Value| {
        (new["spec"], new["metadata"]["labels"]) = (yaml(WEB)["spec"].take(), json!({"app": "web"}));
    };
    assert_eq!(annotation_after(&server, &drifted, repair), Value::Null);
}

#[test]
fn the_values_in_a_drift_annotation_of_format_2_move_to_the_baseline_annotation() {
    let project = Project::new("", &[]);
    project.write("config.yaml", "appliers: [flux]");
    let server = project.serve();
    let drift_of = |object: &Value| {
        let report = project.diff(&object.to_string(), &["-ojson"]).exits(1).json();
        let fields = report["objects"][0]["drift"].as_array().unwrap().iter();
        Value::from_iter(fields.map(|field| json!([field["path"], field["git"], field["by"]])))
    };
    let app = "spec.template.spec.containers[name=app]";
    let expected = json!([
        ["spec.replicas", "3", "dev"],
        [format!("{app}.env[name=MODE]"), r#"{"name":"MODE","value":"live"}"#, "dev"],
        [format!("{app}.env[name=DEBUG]"), null, "dev"],
        [format!("{app}.image"), r#""shop/web:1.4.0""#, "dev"],
        [format!("{app}.ports[containerPort=8080]"), r#"{"containerPort":8080,"protocol":"TCP"}"#, "dev"],
        ["spec.template.spec.tolerations[0]", r#"{"key":"gpu","operator":"Exists"}"#, "dev"],
    ]);
    let stored = yaml(include_str!("../released/drifted-format-2.json"));
    let mut restored_from_backup = stored.clone();
    restored_from_backup["metadata"]["uid"] = "another".into();
    for released in [stored, restored_from_backup] {
        assert_eq!(drift_of(&released), expected);
        let migrated = updated(&server, &released, |_| ());
        let annotations = &migrated["metadata"]["annotations"];
        assert!(
            annotations["driftgate.dev/baseline"].is_string()
                && yaml(annotations[DRIFT].as_str().unwrap())["record"].is_null()
        );
        assert_eq!(drift_of(&migrated), expected);
        assert_eq!(updated(&server, &migrated, |_| ()), migrated);
    }
}
