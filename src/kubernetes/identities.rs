//! Who is who in a cluster: the writers that are always trusted, and the tools that people type into.

const CONTROL_PLANE_USERS: &[&str] = &[
    "system:apiserver",
    "system:cloud-controller-manager",
    "system:kube-controller-manager",
    "system:kube-scheduler",
    // GKE. Its autoscaler of replicas writes as the first.
    "system:vpa-recommender",
    "system:addon-manager",
    "system:cluster-autoscaler",
    "system:controller:glbc",
    "system:gcp-controller-manager",
    "system:gke-volume-populator-controller",
    "system:l4-lb-controller",
    "system:l7-lb-controller",
    "system:l7-lb-controller-neg",
    "system:managed-certificate-controller",
    "system:pdcsi-controller",
    "system:snapshot-controller",
    // EKS, whose access entries refuse this prefix to anyone else.
    "eks:addon-manager",
    "eks:cloud-controller-manager",
    "eks:coredns-autoscaler",
    "eks:fargate-manager",
    "eks:network-policy-controller",
    "eks:node-manager",
    "eks:vpc-resource-controller",
    // k3s and RKE2.
    "system:k3s-controller",
    "system:k3s-supervisor",
    "system:rke2-controller",
];

/// Service accounts by namespace. Names are exact: kube-system also holds administrators' accounts.
const SERVICE_ACCOUNTS: &[(&str, &str)] = &[
    (
        "kube-system",
        "attachdetach-controller bootstrap-signer certificate-controller cloud-controller-manager \
         cloud-node-controller clusterrole-aggregation-controller cronjob-controller daemon-set-controller \
         deployment-controller device-taint-eviction-controller disruption-controller endpoint-controller \
         endpointslice-controller endpointslicemirroring-controller ephemeral-volume-controller expand-controller \
         generic-garbage-collector horizontal-pod-autoscaler job-controller legacy-service-account-token-cleaner \
         namespace-controller node-controller persistent-volume-binder pod-garbage-collector \
         pv-protection-controller pvc-protection-controller replicaset-controller replication-controller \
         resource-claim-controller resourcequota-controller root-ca-cert-publisher route-controller \
         selinux-warning-controller service-account-controller service-cidrs-controller service-controller \
         statefulset-controller token-cleaner ttl-after-finished-controller ttl-controller \
         validatingadmissionpolicy-status-controller volumeattributesclass-protection-controller argocd-manager \
         keda-operator",
    ),
    // The controller manager's that run only behind a feature gate, as of 1.36.
    (
        "kube-system",
        "kube-apiserver-serving-clustertrustbundle-publisher podcertificaterequestcleaner \
         podgroup-protection-controller resourcepoolstatusrequest-controller storage-version-garbage-collector \
         storage-version-migrator-controller",
    ),
    ("argocd", "argocd-application-controller argocd-applicationset-controller argocd-manager"),
    (
        "openshift-gitops",
        "openshift-gitops-argocd-application-controller openshift-gitops-applicationset-controller",
    ),
    ("flux-system", "kustomize-controller helm-controller"),
    ("keda", "keda-operator"),
    ("openshift-keda", "keda-operator"),
];

pub const SERVICE_ACCOUNT_PREFIX: &str = "system:serviceaccount:";
pub const CONSOLE_ENDING: &str = "argocd-server";
/// Kubernetes' own, which takes in service accounts, then those of EKS and AKS.
pub const PROGRAM_PREFIXES: &[&str] = &["system:", "eks:", "aksService", "hcpService"];
/// The first is the administrator of k3s and OpenShift.
pub const PEOPLE_WITH_PREFIX: &[&str] = &["system:admin", "system:anonymous"];
pub const TRUSTED_GROUPS: &[&str] = &["system:nodes"];

/// The cluster administrators of Kubernetes itself, kubeadm and OpenShift.
pub const ADMINISTRATOR_GROUPS: &[&str] =
    &["system:masters", "kubeadm:cluster-admins", "system:cluster-admins", "cluster-admins"];

/// The user name that a service account authenticates as.
pub fn service_account_user(namespace: &str, name: &str) -> String {
    format!("{SERVICE_ACCOUNT_PREFIX}{namespace}:{name}")
}

pub fn trusted_users() -> impl Iterator<Item = String> {
    let accounts = SERVICE_ACCOUNTS.iter().flat_map(|(namespace, names)| {
        names.split_whitespace().map(move |name| service_account_user(namespace, name))
    });
    CONTROL_PLANE_USERS.iter().map(|user| (*user).to_owned()).chain(accounts)
}

/// Field managers that mean a hand edit. A browser's name is what web consoles leave.
#[rustfmt::skip]
const INTERACTIVE_MANAGERS: &[&str] = &[
    "kubectl", "kubectl-annotate", "kubectl-edit", "kubectl-label", "kubectl-patch", "kubectl-replace",
    "kubectl-rollout", "kubectl-scale", "kubectl-set", "kubectl-taint", "k9s", "lens", "freelens", "headlamp",
    "dashboard", "mozilla", "argocd-server",
];

pub fn is_interactive(manager: &str) -> bool {
    INTERACTIVE_MANAGERS.iter().any(|tool| tool.eq_ignore_ascii_case(manager))
}

/// An interactive tool that sends only what a person has changed, and never a whole manifest.
pub fn edits_in_place(manager: &str) -> bool {
    is_interactive(manager) && !matches!(manager, "kubectl" | "kubectl-replace")
}

/// The field managers of `kubectl apply` and `kubectl diff`, server-side and client-side.
pub fn is_kubectl_apply(manager: &str) -> bool {
    matches!(manager, "kubectl" | "kubectl-client-side-apply")
}

/// Under the name `kubectl`, only a server-side apply is one. `rollout undo` and older versions' edits have it too.
pub fn may_be_apply(manager: &str, is_server_side: bool) -> bool {
    is_server_side || manager != "kubectl"
}

/// On an object that an applier manages, kubectl's own applies are hand edits too.
pub fn is_by_hand(manager: &str) -> bool {
    manager.starts_with("kubectl") || is_interactive(manager)
}

/// The field managers with which people create objects. Those that can only edit one are not among them.
pub fn creates_for_people(manager: &str) -> bool {
    match manager.strip_prefix("kubectl-") {
        Some(verb) => matches!(verb, "create" | "client-side-apply" | "replace" | "expose" | "autoscale"),
        None => is_interactive(manager) || matches!(manager, "helm" | "flux" | "argocd"),
    }
}

pub fn is_autoscaler(manager: &str) -> bool {
    matches!(manager, "kube-controller-manager" | "k3s" | "vpa-recommender" | "keda" | "keda-operator")
}

pub fn is_argo_cd(manager: &str) -> bool {
    matches!(manager, "argocd-controller" | "argocd-application-controller")
}

/// Field managers that write what a manifest says, and nothing of their own.
pub fn applies_manifests(manager: &str) -> bool {
    manager.starts_with("kubectl")
        || is_argo_cd(manager)
        || matches!(
            manager,
            "helm"
                | "helm-controller"
                | "kustomize-controller"
                | "flux-operator"
                | "argocd-applicationset-controller"
        )
}

/// Argo CD's server, under the names that its manifests, chart and operators give it. It writes what
/// people ask of its web page and command line, through its own types.
pub fn writes_for_people(name: &str) -> bool {
    name.ends_with(CONSOLE_ENDING)
}

/// Whether this user's creates are a person's. A cluster's own programs are not all service accounts, and there are
/// too many to trust each by name.
pub fn is_persons_name(username: &str) -> bool {
    let is_programs = PROGRAM_PREFIXES.iter().any(|prefix| username.starts_with(prefix));
    !is_programs || PEOPLE_WITH_PREFIX.contains(&username) || writes_for_people(username)
}
