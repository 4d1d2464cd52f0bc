//! Keys that mean the same in every kind.

/// Maps of the user's own text. Their keys are not fields, and their values never numbers.
pub const TEXT_MAPS: &[&str] = &[
    "annotations",
    "labels",
    "data",
    "stringData",
    "binaryData",
    "matchLabels",
    "nodeSelector",
    "volumeAttributes",
];

/// Keys of top-level `metadata` that only the server writes, or that name the object.
pub const SERVER_METADATA: &[&str] = &[
    "name",
    "generateName",
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "selfLink",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

/// Labels and annotations that tools keep for themselves. A trailing `*` stands for any ending.
pub const BOOKKEEPING: &[&str] = &[
    "driftgate.dev/*",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/change-cause",
    "kubernetes.io/metadata.name",
    "kubernetes.io/limit-ranger",
    "deployment.kubernetes.io/*",
    "deprecated.daemonset.template.generation",
    // The status of an autoscaler, as `autoscaling/v1` shows it.
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
    "applyset.kubernetes.io/part-of",
    "config.kubernetes.io/origin",
    "config.k8s.io/owning-inventory",
    "meta.helm.sh/*",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    "notified.notifications.argoproj.io",
    "kustomize.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/namespace",
    "helm.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/namespace",
    "fluxcd.controlplane.io/suspendedBy",
];

/// Labels and annotations whose value `enabled` means the same as their absence. A resume leaves it behind.
pub const ENABLED_BY_DEFAULT: &[&str] =
    &["fluxcd.controlplane.io/reconcile", "kustomize.toolkit.fluxcd.io/reconcile"];
