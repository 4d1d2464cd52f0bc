//! Objects that come with a cluster or with its add-ons. Several providers install theirs with kubectl or Helm, so
//! their field managers look like a person's. None of this has been tried on a provider's cluster.

use super::ObjectRef;
use super::fields::fits;
use crate::json::Object;

/// Labels and annotations, each with its value. `*` at the end stands for any ending, here and below.
const MARKS: &[(&str, &str)] = &[
    ("kubernetes.io/bootstrapping", "rbac-defaults"),
    ("kubernetes.io/cluster-service", "true"),
    // The add-on manager of GKE, AKS and minikube.
    ("addonmanager.kubernetes.io/mode", "*"),
    ("components.gke.io/component-name", "*"),
    ("components.gke.io/layer", "*"),
    ("kubernetes.azure.com/managedby", "aks"),
    ("eks.amazonaws.com/component", "*"),
    ("app.kubernetes.io/managed-by", "eks"),
    ("doks.digitalocean.com/managed", "true"),
    ("addon.kops.k8s.io/name", "*"),
    // Our own chart, which must be there before it can guard anything.
    ("app.kubernetes.io/name", "driftgate"),
];

/// Kinds, then names. These are in kube-system or in no namespace.
const ADD_ONS: &[(&str, &str)] = &[
    // EKS
    ("ClusterRole ClusterRoleBinding Role RoleBinding", "eks:* eks-* aws-node vpc-resource-controller-*"),
    ("DaemonSet ServiceAccount", "aws-node kube-proxy eks-*"),
    ("ConfigMap", "amazon-vpc-cni kube-proxy kube-proxy-config"),
    (
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
        "pod-identity-webhook vpc-resource-* eks-*",
    ),
    ("FlowSchema PriorityLevelConfiguration", "eks-*"),
    ("StorageClass", "gp2"),
    (
        "CustomResourceDefinition",
        "eniconfigs.crd.k8s.amazonaws.com policyendpoints.networking.k8s.aws cninodes.vpcresources.k8s.aws \
         securitygrouppolicies.vpcresources.k8s.aws",
    ),
    // kind
    ("ClusterRole ClusterRoleBinding DaemonSet ServiceAccount", "kindnet local-path-provisioner-*"),
    ("Namespace", "local-path-storage"),
    ("StorageClass", "standard"),
    // The Helm releases of k3s, RKE2 and AKS
    ("Release", "traefik traefik-crd rke2-* aks-managed-* extension-manager"),
];

/// Kind and name of what a program makes for itself, in any namespace. A person may well apply to these later.
const OWN_STATE: &[(&str, &str)] = &[
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("Namespace", "default kube-system kube-public kube-node-lease"),
    // Argo CD's server and its command line also write for people.
    ("AppProject", "default"),
    ("Secret", "argocd-initial-admin-secret argocd-redis"),
];

/// A client chooses its labels and names, so this is for when nothing tells who the client was.
pub fn is_preinstalled(id: ObjectRef<'_>, object: &Object<'_>) -> bool {
    MARKS.iter().any(|(key, value)| object.mark(key).is_some_and(|mark| fits(value, mark)))
        || is_add_on(id)
        || is_own_state(id)
}

pub fn is_add_on(id: ObjectRef<'_>) -> bool {
    matches!(id.namespace, "" | "kube-system") && is_in(ADD_ONS, id)
}

pub fn is_own_state(id: ObjectRef<'_>) -> bool {
    is_in(OWN_STATE, id)
}

fn is_in(table: &[(&str, &str)], id: ObjectRef<'_>) -> bool {
    table.iter().any(|(kinds, names)| {
        kinds.split(' ').any(|kind| kind == id.kind)
            && names.split_whitespace().any(|name| fits(name, id.name))
    })
}
