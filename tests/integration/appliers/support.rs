use serde_json::{Value, json};

use crate::support::{APPLIER, Cluster, Project, Ran, Server, assert_has, eventually, yaml};

pub const KUSTOMIZE: &str = "system:serviceaccount:flux-system:kustomize-controller";
pub const HELM: &str = "system:serviceaccount:flux-system:helm-controller";
pub const OPERATOR: &str = "system:serviceaccount:tools:operator";
pub const HOTFIX: &str = "set image deploy/web app=shop/web:hotfix";
pub const COMMIT: &str = "3f2a91c0d1e2f3a4b5c6d7e8f9a0b1c2d3e4f5a6";

/// How a controller writes.
#[derive(Debug, Clone, Copy)]
pub enum Way {
    ArgoClientSide,
    ArgoServerSide,
    Kustomize,
    /// Helm 3's way, which only creates here.
    HelmUpdate,
    HelmApply,
}

impl Way {
    pub const ALL: [Self; 5] =
        [Self::ArgoClientSide, Self::ArgoServerSide, Self::Kustomize, Self::HelmUpdate, Self::HelmApply];

    pub fn user(self) -> &'static str {
        match self {
            Self::ArgoClientSide | Self::ArgoServerSide => APPLIER,
            Self::Kustomize => KUSTOMIZE,
            Self::HelmUpdate | Self::HelmApply => HELM,
        }
    }

    #[track_caller]
    pub fn apply(self, cluster: &Cluster, manifest: &str) {
        assert_eq!(self.apply_as(self.user(), cluster, manifest).exits(0).stderr, "");
    }

    /// Applies for the owner `shop/store`.
    pub fn apply_as(self, user: &str, cluster: &Cluster, manifest: &str) -> Ran {
        let mut object = yaml(manifest);
        let labels = |tool| json!({"labels": {format!("{tool}.toolkit.fluxcd.io/name"): "store", format!("{tool}.toolkit.fluxcd.io/namespace"): "shop"}});
        let tracking =
            json!({"annotations": {"argocd.argoproj.io/tracking-id": tracking_id("store", &object)}});
        let (verb, manager, marks) = match self {
            Self::ArgoClientSide => ("apply", "argocd-controller", tracking),
            Self::ArgoServerSide => (SERVER_SIDE, "argocd-controller", tracking),
            Self::Kustomize => (SERVER_SIDE, "kustomize-controller", labels("kustomize")),
            Self::HelmUpdate => ("create", "helm-controller", labels("helm")),
            Self::HelmApply => (SERVER_SIDE, "helm-controller", labels("helm")),
        };
        json_patch::merge(&mut object["metadata"], &marks);
        let arguments: Vec<_> =
            verb.split(' ').chain(["--as", user, "--field-manager", manager, "-f-"]).collect();
        cluster.admin(&arguments, &object.to_string())
    }
}

/// Argo CD's, for an object in `shop`.
pub fn tracking_id(application: &str, object: &Value) -> String {
    let group = object["apiVersion"].as_str().unwrap().split_once('/').unwrap_or_default().0;
    let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
    format!("{application}:{group}/{kind}:shop/{name}")
}

const SERVER_SIDE: &str = "apply --server-side --force-conflicts";

/// Lets the people and service accounts that tests play write anything, so that only we refuse.
pub fn open_to_service_accounts(cluster: &Cluster) {
    let groups = ["ci", "flux-system", "gitops", "kube-system", "shop", "tools"]
        .map(|it| format!("--group=system:serviceaccounts:{it}"));
    cluster
        .kubectl(
            "dev",
            &format!(
                "create clusterrolebinding accounts --clusterrole=cluster-admin --user=ops --user=prober {}",
                groups.join(" ")
            ),
        )
        .ok();
}

/// A cluster whose writes in `shop` go to a server that follows Argo CD and Flux.
pub struct Followed {
    pub server: Server,
    pub project: Project,
    pub cluster: Cluster,
}

impl Followed {
    pub fn start(settings: &str) -> Self {
        let project = Project::new("", &[]);
        project.write("config.yaml", &format!("appliers: [argocd, flux]\n{settings}"));
        Self::with(project)
    }

    pub fn with(project: Project) -> Self {
        let cluster = Cluster::start();
        open_to_service_accounts(&cluster);
        let resources = [
            "deployments",
            "deployments/scale",
            "deployments/status",
            "secrets",
            "services",
            "kustomizations",
            "namespaces",
            "pools",
        ];
        Self { server: cluster.guard(&project, &resources), project, cluster }
    }

    pub fn dev(&self, command: &str) -> Ran {
        self.cluster.kubectl("dev", command)
    }

    #[track_caller]
    pub fn assert_refuses(&self, command: &str, mentions: &[&str]) {
        assert_has(&self.dev(command).exits(1).stderr, &[&["denied the request"], mentions].concat());
    }

    /// For what follows from a watch.
    #[track_caller]
    pub fn await_answer(&self, command: &str, code: i32, text: &str) {
        eventually(&format!("`{command}` exits {code} with `{text}`"), || {
            let ran = self.dev(&format!("{command} --dry-run=server"));
            ran.code == code && ran.output().contains(text)
        });
    }

    pub fn annotation(&self, object: &str) -> Value {
        let text = self.cluster.get(object)["metadata"]["annotations"]["driftgate.dev/drift"].take();
        text.as_str().map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
    }

    /// The values of all our annotations, a line each.
    pub fn annotations(&self, object: &str) -> String {
        let all = self.cluster.get(object)["metadata"]["annotations"].take();
        let ours = all.as_object().into_iter().flatten().filter(|(key, _)| key.starts_with("driftgate.dev/"));
        ours.map(|(key, value)| format!("{key}: {}\n", value.as_str().unwrap())).collect()
    }

    /// Runs `work` while the API server calls no webhook, as before the install.
    pub fn unreviewed(&self, work: impl FnOnce()) {
        let scale_probe = "patch deploy/probe --dry-run=server -p {\"spec\":{\"replicas\":9}}";
        let probe = crate::support::WEB.replacen("name: web", "name: probe", 1);
        Way::Kustomize.apply(&self.cluster, &probe);
        let set_selector = |operator: &str, is_reviewed: bool| {
            let selector = json!({"matchExpressions": [{"key": "never", "operator": operator}]});
            let patch =
                json!([{"op": "add", "path": "/webhooks/0/objectSelector", "value": selector}]).to_string();
            for name in self
                .cluster
                .admin(
                    &["get", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "-oname"],
                    "",
                )
                .ok()
                .lines()
            {
                self.cluster.admin(&["patch", name, "--type=json", "-p", &patch], "").ok();
            }
            eventually("the registration is in force", || {
                self.dev(scale_probe).stderr.contains("declared in git") == is_reviewed
            });
        };
        set_selector("Exists", false);
        work();
        set_selector("DoesNotExist", true);
        self.cluster.kubectl(KUSTOMIZE, "delete deploy/probe").ok();
    }

    pub fn diff(&self, args: &[&str]) -> Ran {
        self.cluster.diff(&self.project, args)
    }
}

/// The API server's times are whole seconds, so only this makes one write later than another.
pub fn await_next_second() {
    std::thread::sleep(std::time::Duration::from_secs(1));
}

/// A CRD that keeps any field.
pub fn definition(api_version: &str, kind: &str, plural: &str, has_status_subresource: bool) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let subresources = has_status_subresource.then(|| json!({"status": {}}));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                 "versions": [{"name": version, "served": true, "storage": true, "schema": schema, "subresources": subresources}]},
    })
}

/// Stands in for the CRD of an owner, whose `status` is not a subresource.
pub fn install_kind(cluster: &Cluster, group: &str, kind: &str, plural: &str) {
    let definition = definition(&format!("{group}/v1"), kind, plural, false);
    cluster.admin(&["apply", "-f-"], &definition.to_string()).ok();
    eventually("the kind is served", || cluster.kubectl("dev", &format!("get {plural}.{group}")).code == 0);
}

pub fn install_flux(cluster: &Cluster) {
    install_kind(cluster, "kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations");
    install_kind(cluster, "source.toolkit.fluxcd.io", "GitRepository", "gitrepositories");
    let repository = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "platform"},
        "spec": {"url": "https://ci:planted-token@example.com/platform.git"}});
    cluster.admin(&["create", "-f-"], &repository.to_string()).ok();
}

/// The Kustomization `shop/store`, with more of a spec, and an inventory of `ids`.
pub fn kustomization(spec: Value, ids: &[&str]) -> String {
    let entries: Vec<_> = ids.iter().map(|id| json!({"id": id, "v": "v1"})).collect();
    let mut owner = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "store"},
        "spec": {"path": "./apps/store", "sourceRef": {"kind": "GitRepository", "name": "platform"}},
        "status": {"lastAppliedRevision": format!("main@sha1:{COMMIT}"), "inventory": {"entries": entries}},
    });
    json_patch::merge(&mut owner["spec"], &spec);
    owner.to_string()
}
