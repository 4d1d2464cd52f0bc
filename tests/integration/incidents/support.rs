use std::process::Command;

use serde_json::{Value, json};

use crate::appliers::support::tracking_id;
use crate::support::{BINARY, Cluster, Project, Ran, Server, WEB, assert_has, run, yaml};

pub const HOTFIX: &str = "set image deploy/web app=shop/web:hotfix";
pub const KUSTOMIZE: &str = "kustomize-controller";
pub const HELM: &str = "helm-controller";
pub const ARGO: &str = "argocd-controller";

pub const GUARDED: &[&str] = &[
    "deployments",
    "deployments/scale",
    "services",
    "secrets",
    "kustomizations",
    "helmreleases",
    "applications",
];

/// A cluster with the owners' kinds, guarded by a server with this config.
pub struct Scene {
    pub server: Server,
    pub cluster: Cluster,
    pub project: Project,
}

impl Scene {
    pub fn following(settings: &str) -> Self {
        let project = Project::new("", &[]);
        project.write("config.yaml", &format!("{settings}\nappliers: [argocd, flux]"));
        Self::of(project)
    }

    pub fn of(project: Project) -> Self {
        let cluster = Cluster::start();
        let owners = [
            ("kustomize.toolkit.fluxcd.io", "v1", "Kustomization"),
            ("helm.toolkit.fluxcd.io", "v2", "HelmRelease"),
            ("argoproj.io", "v1alpha1", "Application"),
            ("source.toolkit.fluxcd.io", "v1", "GitRepository"),
            ("source.toolkit.fluxcd.io", "v1", "HelmRepository"),
        ];
        define(&cluster, &owners);
        Self { server: cluster.guard(&project, GUARDED), cluster, project }
    }

    /// driftgate as the administrator. `line` is split at spaces.
    pub fn driftgate(&self, line: &str) -> Ran {
        run(self.cluster.client(BINARY).args(line.split(' ')).current_dir(self.project.path("")), "")
    }

    /// Applies as the controller with this field manager would, with its marks for the owner `shop/shop`.
    pub fn apply(&self, manager: &str, mut object: Value) {
        let marks = match manager {
            ARGO => json!({"annotations": {"argocd.argoproj.io/tracking-id": tracking_id("shop", &object)}}),
            _ => {
                let group = format!("{}.toolkit.fluxcd.io", manager.trim_end_matches("-controller"));
                json!({"labels": {format!("{group}/name"): "shop", format!("{group}/namespace"): "shop"}})
            }
        };
        json_patch::merge(&mut object["metadata"], &marks);
        self.apply_as_is(manager, &object.to_string());
    }

    pub fn apply_as_is(&self, manager: &str, manifests: &str) {
        let account = "--as=system:serviceaccount:flux-system:kustomize-controller";
        let apply =
            [account, "--as-group=system:masters", "apply", "--server-side", "--force-conflicts", "-f-"];
        self.cluster.admin(&[&apply[..], &["--field-manager", manager]].concat(), manifests).ok();
    }

    pub fn create(&self, object: &Value) {
        self.cluster.admin(&["create", "-f-"], &object.to_string()).ok();
    }

    pub fn annotations(&self, object: &str) -> Value {
        self.cluster.get(object)["metadata"]["annotations"].take()
    }
}

/// CRDs that keep whatever they are given. Kinds that start with `Cluster` have no namespace.
pub fn define(cluster: &Cluster, kinds: &[(&str, &str, &str)]) {
    for (group, version, kind) in kinds {
        let plural = kind.to_lowercase() + "s";
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "names": {"kind": kind, "plural": plural},
                "scope": if kind.starts_with("Cluster") { "Cluster" } else { "Namespaced" },
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        cluster.admin(&["create", "-f-"], &definition.to_string()).ok();
    }
    cluster.admin(&["wait", "crd", "--all", "--for=condition=Established", "--timeout=120s"], "").ok();
}

pub fn deployment(name: &str) -> Value {
    let mut object = yaml(WEB);
    object["metadata"]["name"] = name.into();
    object
}

/// The owner `shop/shop` of what this manager applies.
pub fn owner(manager: &str, spec: Value) -> Value {
    let (api_version, kind) = match manager {
        KUSTOMIZE => ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
        HELM => ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
        _ => ("argoproj.io/v1alpha1", "Application"),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "shop", "namespace": "shop"}, "spec": spec})
}

pub fn kustomize(project: &Project, folder: &str) -> String {
    run(Command::new("kustomize").arg("build").arg(project.path(folder)), "").ok()
}

#[track_caller]
pub fn assert_one_error(ran: Ran, says: &str) {
    let ran = ran.exits(2);
    assert_eq!((ran.stdout.as_str(), ran.stderr.lines().count()), ("", 1), "{}", ran.output());
    assert_has(&ran.stderr, &["error: ", says]);
}

/// A chart as `helm create` would shape it. Its Deployment has the release's name.
pub const CHART: &[(&str, &str)] = &[
    ("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.2.0\nappVersion: 1.4.0\n"),
    ("values.yaml", CHART_VALUES),
    ("templates/web.yaml", CHART_TEMPLATE),
];

const CHART_VALUES: &str = r#"# How many pods
replicaCount: 2
workers: 2
image:
  repository: shop/web
  # Defaults to the chart's appVersion
  tag: ""
  digest: ""
logLevel: info
port: 8080
args: [--verbose]
env:
  REGION: north
podAnnotations: {}
resources:
  limits:
    cpu: 500m
    memory: 1Gi
tolerations: []
pullWith: []
extraContainers: []
password: planted-password
"#;

const CHART_TEMPLATE: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      terminationGracePeriodSeconds: 45
      imagePullSecrets: {{ toJson .Values.pullWith }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: app
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
          args:
            - --workers={{ .Values.workers }}
            {{- range .Values.args }}
            - {{ toJson . }}
            {{- end }}
          ports: [{containerPort: {{ .Values.port }}}]
          env:
            - {name: LOG_LEVEL, value: {{ toJson .Values.logLevel }}}
            {{- range $name, $value := .Values.env }}
            - {name: {{ $name }}, value: {{ toJson $value }}}
            {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
        {{- with .Values.extraContainers }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  ports: [{port: 80, targetPort: {{ .Values.port }}}]
"#;

/// Hands `files` to `commit`, moved into `folder`.
pub fn in_folder(folder: &str, files: &[(&str, &str)], commit: impl FnOnce(&[(&str, &str)])) {
    let names: Vec<_> = files.iter().map(|(name, _)| format!("{folder}/{name}")).collect();
    commit(&names.iter().zip(files).map(|(name, (_, text))| (&**name, *text)).collect::<Vec<_>>());
}
