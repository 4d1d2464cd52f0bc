//! The kinds that every cluster has, for when there is no cluster to ask.

use std::sync::LazyLock;

/// Each group with its namespaced kinds, then its cluster-scoped ones.
const GROUPS: &[(&str, &str, &str)] = &[
    (
        "",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
         ResourceQuota Secret Service ServiceAccount",
        "Namespace Node PersistentVolume",
    ),
    (
        "admissionregistration.k8s.io",
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
         ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "", "APIService"),
    ("apps", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("autoscaling", "HorizontalPodAutoscaler", ""),
    ("batch", "CronJob Job", ""),
    ("certificates.k8s.io", "", "CertificateSigningRequest"),
    ("coordination.k8s.io", "Lease", ""),
    ("discovery.k8s.io", "EndpointSlice", ""),
    ("events.k8s.io", "Event", ""),
    ("flowcontrol.apiserver.k8s.io", "", "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io", "Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"),
    ("node.k8s.io", "", "RuntimeClass"),
    ("policy", "PodDisruptionBudget", ""),
    ("rbac.authorization.k8s.io", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("resource.k8s.io", "ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"),
    ("scheduling.k8s.io", "", "PriorityClass"),
    (
        "storage.k8s.io",
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    ),
];

/// Group, kind, and whether the kind is namespaced.
pub fn builtin_kinds() -> impl Iterator<Item = (&'static str, &'static str, bool)> {
    static KINDS: LazyLock<Vec<(&str, &str, bool)>> = LazyLock::new(|| {
        let kinds = GROUPS.iter().flat_map(|&(group, namespaced, cluster_scoped)| {
            let kinds =
                |names: &'static str, scope| names.split_whitespace().map(move |kind| (group, kind, scope));
            kinds(namespaced, true).chain(kinds(cluster_scoped, false))
        });
        kinds.collect()
    });
    KINDS.iter().copied()
}

/// Whether the server stores this group's objects as Go structs, which drop and fill fields.
pub fn is_builtin_group(group: &str) -> bool {
    GROUPS.iter().any(|(name, ..)| *name == group)
}

/// The keys of `metadata` that a write to `status` can change on most built-in kinds.
pub const METADATA_OPEN_TO_STATUS: &[&str] = &["labels", "annotations", "finalizers", "ownerReferences"];

/// Those of them that it can change on this kind. Pods and Nodes are left out, as their status is written too
/// often to have the API server look at each write for us.
pub fn metadata_open_to_status(group: &str, kind: &str) -> &'static [&'static str] {
    const KINDS: &str = "CronJob DaemonSet HorizontalPodAutoscaler Ingress Job Namespace PersistentVolume \
        PersistentVolumeClaim PodDisruptionBudget ReplicaSet ReplicationController ResourceQuota Service StatefulSet";
    match (group, kind) {
        ("apps", "Deployment") => &["annotations", "finalizers", "ownerReferences"],
        _ if is_builtin_group(group) && KINDS.split_ascii_whitespace().any(|known| known == kind) => {
            METADATA_OPEN_TO_STATUS
        }
        _ => &[],
    }
}
