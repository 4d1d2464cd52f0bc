use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::appliers::support::{HELM, open_to_service_accounts};
use crate::install::support::{Release, await_refusal};
use crate::support::{BINARY, Cluster, Project, Ran, Server, run};

pub const PIPELINE: &str = "system:serviceaccount:ci:deployer";
pub const HOTFIX: &str = "set image deploy/web app=shop/web:hotfix";
pub const PASSWORD: &str = "planted-password";
/// A value that no template uses, so only the record has it.
pub const UNUSED_VALUE: &str = "planted-value";

const VALUES: &str = "
tag: 1.4.0
password: planted-password
unused: planted-value
extra: false
kept: true
broken: false
hook: false
";

const TEMPLATES: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web, helm.sh/chart: shop-1.2.0}
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: shop/web:{{ .Values.tag }}
          env:
            - {name: MODE, value: live}
          resources:
            limits: {cpu: 0.5, memory: 1024Mi}
          {{- with .Values.more }}{{ toYaml . | nindent 10 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: {{ .Release.Namespace }}}
spec:
  selector: {app: web}
  ports: [{port: {{ ternary 99999 80 .Values.broken }}}]
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ .Values.password }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: web-{{ .Release.Namespace }}, namespace: {{ .Release.Namespace }}}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: example.com/v1
kind: Pool
metadata: {name: pool-{{ .Release.Namespace }}}
spec: {size: 2}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: migrated
  annotations: {helm.sh/hook: "post-install,post-upgrade"}
{{- if .Values.extra }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: extra}
data: {colour: blue}
{{- end }}
{{- if .Values.kept }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kept
  annotations: {helm.sh/resource-policy: keep}
data: {colour: blue}
{{- end }}
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: wipe
  annotations: {helm.sh/hook: pre-delete}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: wipe, image: shop/wipe}]
{{- end }}
"#;

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Pool, plural: pools}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties: {spec: {type: object, properties: {size: {type: integer}}}}
";

/// The real Helm, with a chart `shop`.
#[derive(Clone)]
pub struct Helm<'c> {
    pub cluster: &'c Cluster,
    pub chart: PathBuf,
    pub program: &'static str,
    pub driver: &'static str,
    pub namespace: &'static str,
}

impl<'c> Helm<'c> {
    /// `program` is `helm` or `helm3`.
    pub fn new(program: &'static str, cluster: &'c Cluster, project: &Project) -> Self {
        project.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.2.0}");
        project.write("shop/values.yaml", VALUES);
        project.write("shop/templates/all.yaml", TEMPLATES);
        project.write("shop/crds/pools.yaml", CRD);
        Self { cluster, chart: project.path("shop"), program, driver: "secret", namespace: "shop" }
    }

    pub fn in_namespace(&self, namespace: &'static str) -> Self {
        Self { namespace, ..self.clone() }
    }

    /// The arguments are split at spaces, and `CHART` stands for the chart.
    pub fn run(&self, user: &str, args: &str) -> Ran {
        let mut command = self.cluster.client(self.program);
        command.env("HELM_DRIVER", self.driver);
        command.args(args.split(' ').map(|word| word.replace("CHART", self.chart.to_str().unwrap())));
        run(command.args(["--namespace", self.namespace, "--kube-as-user", user]), "")
    }

    /// The pipeline installs or upgrades the release `web`.
    #[track_caller]
    pub fn deploy(&self, flags: &str) -> Ran {
        self.run(PIPELINE, format!("upgrade --install --create-namespace web CHART {flags}").trim()).exits(0)
    }

    /// Such as `1 superseded, 2 deployed`.
    pub fn history(&self) -> String {
        let revisions = self.run("dev", "history web -o json").exits(0).json();
        let describe = |it: &Value| format!("{} {}", it["revision"], it["status"].as_str().unwrap());
        revisions.as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

/// Makes the objects look as a program of this name leaves them, which is built on Helm.
pub fn rename_manager(cluster: &Cluster, objects: &str, name: &str) {
    let patch = json!([{"op": "replace", "path": "/metadata/managedFields/0/manager", "value": name}]);
    for object in objects.split(' ') {
        cluster.kubectl(HELM, &format!("patch {object} --type=json -p {patch}")).ok();
        assert_eq!(cluster.get(object)["metadata"]["managedFields"][0]["manager"], name);
    }
}

/// A cluster with no driftgate in it.
pub fn bare_cluster() -> (Cluster, Project) {
    let cluster = Cluster::start();
    open_to_service_accounts(&cluster);
    (cluster, Project::new("", &[]))
}

/// The chart, with `{use: helm}` for the pipeline in `shop` and `shop-*`, rejecting and failing closed.
pub fn install(values: Value) -> (Release, Server) {
    let helm = json!({"use": "helm", "users": [PIPELINE], "namespaces": ["shop", "shop-*"]});
    let mut all = json!({"config": {"appliers": ["argocd", "flux", helm], "scan": {"interval": "1s"}}});
    json_patch::merge(&mut all, &values);
    all["config"]["sources"] = Value::Null;
    let release = Release::install(&[], all);
    open_to_service_accounts(&release.cluster);
    let server = release.start_pod();
    (release, server)
}

/// Waits until both webhooks guard the release `web`.
#[track_caller]
pub fn await_guard(cluster: &Cluster) {
    await_refusal(cluster, HOTFIX, "web");
    await_refusal(cluster, "delete deploy/web", "deletes it");
    await_refusal(cluster, "delete pool/pool-shop", "deletes it");
}

/// A command with nothing but a kubeconfig.
pub fn driftgate(kubeconfig: PathBuf, args: &str) -> Ran {
    run(Command::new(BINARY).args(args.split(' ')).env("KUBECONFIG", kubeconfig), "")
}

/// Each object that is not in sync, as `status Kind/name`, with each drifted path and its declared value.
pub fn findings(report: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for object in report["objects"].as_array().unwrap() {
        let [status, kind, name] = ["status", "kind", "name"].map(|key| object[key].as_str().unwrap());
        let fields = object["drift"].as_array().unwrap();
        lines.extend(fields.iter().map(|field| {
            let [change, path] = ["change", "path"].map(|key| field[key].as_str().unwrap());
            format!("{change} {kind}/{name} {path} {}", field["git"].as_str().unwrap_or("-"))
        }));
        if matches!(status, "missing" | "orphaned") {
            lines.push(format!("{status} {kind}/{name}"));
        }
    }
    lines.sort();
    lines
}

/// What a record has under `release`, before a Secret encodes it once more.
pub fn pack(json: &[u8]) -> String {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(json).unwrap();
    BASE64_STANDARD.encode(gzip.finish().unwrap())
}
