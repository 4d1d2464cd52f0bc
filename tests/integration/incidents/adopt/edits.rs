//! Objects, and the hand edits that are made to them at random.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::yaml;

const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {labels: {app: web, tier: front}, annotations: {example.com/team: shop}}
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxSurge: 50%}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers: [{name: first, image: 'first:1'}, {name: second, image: 'second:1'}]
      containers:
        - name: app
          image: web:1
          args: [--port, '8080', --verbose]
          env: [{name: MODE, value: live}, {name: LEVEL, value: '1'}, {name: URL, value: $(MODE).example.com}]
          ports: [{containerPort: 8080, name: http}, {containerPort: 9090, name: metrics}]
          readinessProbe: {httpGet: {port: http}, periodSeconds: 10}
          resources: {limits: {cpu: 1, memory: 1Gi}}
          volumeMounts: [{name: cache, mountPath: /cache}]
        - {name: proxy, image: 'proxy:1', ports: [{containerPort: 53, protocol: UDP}]}
      tolerations: [{key: a, operator: Exists}, {key: b, operator: Exists}]
      volumes: [{name: cache, emptyDir: {}}, {name: settings, configMap: {name: settings}}]
";
const SERVICE: &str = "
apiVersion: v1
kind: Service
spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: http}, {name: dns, port: 53}]}
";
const CONFIG_MAP: &str =
    "{apiVersion: v1, kind: ConfigMap, data: {colour: blue, app.conf: \"a = 1\\nb = 2\\n\"}}";
const CUSTOM: &str = "
apiVersion: argoproj.io/v1alpha1
kind: Application
spec: {size: 1, tier: gold, limits: {a: 1}, tags: [a, b, c], routes: [{name: a, weight: 1}, {name: b, weight: 2}]}
";

/// What YAML or kustomize might take for something else.
const TEXTS: &[&str] = &[
    "on",
    "no",
    "y",
    "null",
    "~",
    "010",
    "0x1F",
    "1e3",
    "1_000",
    "12:30",
    "2030-01-01",
    "true",
    "5",
    "1.10",
    "a: b",
    "# c",
    "- d",
    "{e}",
    "*f",
    "&g",
    "!h",
    "'i'",
    "\"j\"",
    " k ",
    "l\nm\n",
    " n\n\to  \n\n",
    "é\u{1f600}",
    "\u{1b}[0m",
    "---",
    "<<",
    "=",
    "a\r\nb",
    "$patch",
];

/// Each is a JSON patch, with `TEXT` for one of the above. `@` stands for the pod's spec.
const DEPLOYMENT_EDITS: &[&str] = &[
    "replace /spec/replicas 0",
    "replace /spec/strategy {type: Recreate}",
    "replace /spec/strategy/rollingUpdate/maxSurge 2",
    "remove /metadata/labels/tier",
    "add /metadata/annotations/example.com~1note TEXT",
    "remove /metadata/annotations/example.com~1team",
    "add @/nodeSelector {disk: fast}",
    "replace @/containers/0/image web:2",
    "replace @/containers/1/image proxy:2",
    "add @/containers/0/args/1 TEXT",
    "remove @/containers/0/args/2",
    "add @/containers/0/env/- {name: EXTRA, value: TEXT}",
    "replace @/containers/0/env/1/value TEXT",
    "replace @/containers/0/env/1/name DEPTH",
    "replace @/containers/0/env/0 {name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}",
    "remove @/containers/0/env/0",
    "remove @/containers/0/env",
    "add @/containers/0/ports/- {containerPort: 7070}",
    "remove @/containers/0/ports/1",
    "add @/containers/1/ports/- {containerPort: 53}",
    "remove @/containers/0/readinessProbe",
    "replace @/containers/0/readinessProbe/httpGet/port 8080",
    "add @/containers/1/livenessProbe {tcpSocket: {port: 53}}",
    "replace @/containers/0/resources/limits/memory 2Gi",
    "remove @/containers/0/volumeMounts",
    "add @/containers/- {name: debug, image: 'debug:1', command: [TEXT], ports: [{containerPort: 1}]}",
    "remove @/containers/1",
    "move @/initContainers/0 @/initContainers/1",
    "add @/initContainers/1 {name: between, image: 'between:1'}",
    "replace @/initContainers/1/image second:2",
    "add @/tolerations/1 {key: c, operator: Exists}",
    "remove @/tolerations/0",
    "add @/volumes/- {name: scratch, emptyDir: {}}",
    "replace @/volumes/1 {name: settings, secret: {secretName: settings}}",
    "add @/topologySpreadConstraints [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]",
];
const SERVICE_EDITS: &[&str] = &[
    "replace /spec/ports/0/targetPort 8080",
    "replace /spec/ports/0/port 81",
    "replace /spec/ports/1/protocol UDP",
    "add /spec/ports/- {name: udp, port: 80, protocol: UDP}",
    "add /spec/ports/0 {name: admin, port: 9000}",
    "remove /spec/ports/1",
    "add /spec/selector/track stable",
];
const CONFIG_MAP_EDITS: &[&str] = &[
    "replace /data/colour TEXT",
    "add /data/on TEXT",
    "add /data/010 TEXT",
    "remove /data/app.conf",
    "remove /data",
];
const CUSTOM_EDITS: &[&str] = &[
    "replace /spec/size TEXT",
    "replace /spec/tier 2",
    "replace /spec/limits none",
    "remove /spec/limits",
    "add /spec/extra {deep: {text: TEXT}, empty: {}}",
    "move /spec/tags/0 /spec/tags/2",
    "remove /spec/tags/1",
    "replace /spec/routes/1/weight 5",
    "add /spec/routes/0 {name: c}",
];

pub fn objects(round: usize) -> [Value; 4] {
    [DEPLOYMENT, SERVICE, CONFIG_MAP, CUSTOM].map(|text| {
        let mut object = yaml(text);
        object["metadata"]["name"] = format!("case-{round}").into();
        object
    })
}

/// One edit that goes round the list, so that few go untried, and then some at random.
pub fn edit(object: &mut Value, number: usize, random: &mut Rng) {
    let edits = match object["kind"].as_str().unwrap() {
        "Deployment" => DEPLOYMENT_EDITS,
        "Service" => SERVICE_EDITS,
        "ConfigMap" => CONFIG_MAP_EDITS,
        _ => CUSTOM_EDITS,
    };
    some_of(edits, object, number, random);
    // Every text gets a turn.
    if object["kind"] == "ConfigMap" && number.is_multiple_of(4) {
        TEXTS
            .iter()
            .enumerate()
            .for_each(|(key, text)| object["data"][format!("text-{key}")] = (*text).into());
    }
}

pub fn some_of(edits: &[&str], object: &mut Value, number: usize, random: &mut Rng) {
    for (position, edit) in edits.iter().enumerate() {
        if position == number % edits.len() || random.u8(..5) == 0 {
            let text = json!(random.choice(TEXTS).unwrap()).to_string();
            let edit = edit.replace('@', "/spec/template/spec");
            let words: Vec<_> = edit.splitn(3, ' ').collect();
            let operation = match words[..] {
                ["move", from, path] => json!({"op": "move", "from": from, "path": path}),
                [op, path, value] => {
                    json!({"op": op, "path": path, "value": yaml(&value.replace("TEXT", &text))})
                }
                _ => json!({"op": words[0], "path": words[1]}),
            };
            // An earlier edit may have taken the path away.
            let _ = json_patch::patch(object, &[serde_json::from_value(operation).unwrap()]);
        }
    }
}
