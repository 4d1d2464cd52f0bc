//! What the API server does to the fields of built-in kinds. `tests/integration/defaults` holds
//! these tables against a real server.
//!
//! A pattern matches the end of `Kind.key.key...`, with list entries left out. `|` separates
//! alternatives and `*` is any key.

mod argo_cd;
mod derived;
mod index;
mod keys;
mod triggers;

use super::kind_schema::DefaultContext;
use crate::json::Json;
pub use argo_cd::is_argo_cd_state;
pub use derived::is_blank_secret;
use derived::*;
pub use index::Row;
pub use keys::{BOOKKEEPING, ENABLED_BY_DEFAULT, SERVER_METADATA, TEXT_MAPS};
pub use triggers::{fits, trigger_values};

#[derive(Debug, Clone, Copy)]
pub enum Fact {
    /// Never drift, for this reason.
    Never(&'static str),
    /// Where git is silent, the server writes this JSON value.
    Default(&'static str),
    /// Where git is silent, the server works out a value for which this holds.
    Derived(fn(&DefaultContext<'_>) -> bool),
    /// The same, from a field beside it that can be edited. It stays when that edit is undone.
    Follows(fn(&DefaultContext<'_>) -> bool),
    /// Where git is silent, a controller may fill it in at any time.
    Open,
    /// Where git is silent, the server picks a value once. Changing it later is an edit.
    Allocated,
    /// Where git is silent, anyone may set it and take it away again.
    Routine,
    /// A value in git for which this holds only keeps the place for the one that a controller writes.
    Placeholder(fn(&str) -> bool),
    /// The server adds list entries for which this holds.
    Appends(fn(&Json<'_>) -> bool),
    /// The server throws the value away when this holds for the map around it.
    Discarded(fn(&Json<'_>) -> bool),
    /// The server cannot tell `false` or `0` from absence.
    DropsZero,
    /// `""`, `false` or `{}` means something that absence does not.
    KeepsEmpty,
    /// An apply that no longer names it leaves it where it is.
    Lingers,
    /// Makes a trusted controller depart from git.
    Steers,
    /// Stored as a floating-point number, however it is written.
    Float,
    Quantity,
    Base64,
    /// A list that the server never fills, whose entries these fields tell apart.
    List(&'static str),
    OrderMatters,
    /// An entry's `value` can use those above it, as `$(NAME)`.
    Expands,
}

use Fact::*;

type Table = &'static [(&'static str, &'static [Fact])];

const SERVER_SET: &[Fact] = &[Never("set by the server")];
const TRIGGER: &[Fact] = &[Never(REQUEST_TO_ACT)];
pub const REQUEST_TO_ACT: &str = "a request to a controller to act";

/// True of custom resources too.
#[rustfmt::skip]
const ANY_KIND: Table = &[
    ("metadata.creationTimestamp",                           SERVER_SET),
    ("clientConfig.caBundle",                                &[Open, Base64]),
    ("caBundle",                                             &[Placeholder(holds_no_certificate)]),
    ("limits|requests.*",                                    &[Quantity]),
    ("args|command|initContainers|envFrom",                  &[OrderMatters]),
    ("env",                                                  &[Expands]),

    // Requests to a controller. Those made by annotation are in `triggers`.
    ("Application.operation",                                &[Default("{}")]),
    ("Application.operation.sync",                           &[Default("{}")]),
    ("Application.operation.initiatedBy|info|retry",         TRIGGER),
    ("Application.operation.sync.*",                         TRIGGER),
    ("Application.operation.sync.manifests",                 &[Steers]),
    ("Rollout.spec.restartAt",                               TRIGGER),
    ("Rollout.spec.paused",                                  &[DropsZero]),
    ("AnalysisRun|Experiment.spec.terminate",                TRIGGER),
    ("GitRepo|Bundle.spec.forceSyncGeneration",              TRIGGER),
    ("ScyllaCluster|ScyllaDBCluster|ScyllaDBDatacenter.spec.forceRedeploymentReason", TRIGGER),
    ("KubeAPIServer|KubeControllerManager|KubeScheduler|Etcd.spec.forceRedeploymentReason", TRIGGER),
    ("CassandraDatacenter.spec.rollingRestartRequested",     TRIGGER),
    ("FlinkDeployment|FlinkSessionJob.spec.restartNonce",    TRIGGER),
    ("FlinkDeployment|FlinkSessionJob.spec.job.savepointTriggerNonce|checkpointTriggerNonce", TRIGGER),
    ("MachineDeployment|KubeadmControlPlane.spec.rolloutAfter", TRIGGER),
    ("MachineDeployment|KubeadmControlPlane.spec.rollout",   &[Default("{}")]),
    ("MachineDeployment|KubeadmControlPlane.spec.rollout.after", TRIGGER),
    ("Cluster.spec.rkeConfig.etcdSnapshotCreate|rotateCertificates|rotateEncryptionKeys", TRIGGER),
    ("BackupTarget|BackupVolume|Backup.spec.syncRequestedAt", TRIGGER),

    // Switches. Their owners' types keep them, so no round trip through those explains their loss.
    ("syncPolicy.automated|managedNamespaceMetadata",        &[KeepsEmpty]),
    ("syncPolicy.automated.enabled",                         &[KeepsEmpty]),
    ("AppProject.spec.orphanedResources",                    &[KeepsEmpty]),
    ("Rollout.spec.strategy.canary",                         &[KeepsEmpty]),
    ("canary.steps.pause",                                   &[KeepsEmpty]),
    ("blueGreen.autoPromotionEnabled",                       &[KeepsEmpty]),
    ("remediation.remediateLastFailure",                     &[KeepsEmpty]),
    ("Issuer|ClusterIssuer.spec.selfSigned",                 &[KeepsEmpty]),
    ("serviceMonitorSelector|podMonitorSelector|probeSelector|scrapeConfigSelector|ruleSelector", &[KeepsEmpty]),
    ("serviceMonitorNamespaceSelector|podMonitorNamespaceSelector|probeNamespaceSelector", &[KeepsEmpty]),
    ("scrapeConfigNamespaceSelector|ruleNamespaceSelector",  &[KeepsEmpty]),
    ("Kafka.spec.cruiseControl|kafkaExporter",               &[KeepsEmpty]),
    ("entityOperator.topicOperator|userOperator",            &[KeepsEmpty]),
    ("emptyDir|allowPrivilegeEscalation|automountServiceAccountToken", &[KeepsEmpty]),
];

#[rustfmt::skip]
const BUILT_IN: Table = &[
    // Workloads
    ("Deployment|ReplicaSet|StatefulSet|ReplicationController.spec.replicas", &[Default("1")]),
    ("Deployment|StatefulSet|DaemonSet.spec.revisionHistoryLimit", &[Default("10")]),
    ("Deployment.spec.progressDeadlineSeconds",              &[Default("600")]),
    ("Deployment.spec.strategy.rollingUpdate.maxSurge|maxUnavailable", &[Default(r#""25%""#)]),
    ("strategy|updateStrategy.type",                         &[Default(r#""RollingUpdate""#)]),
    ("DaemonSet.spec.updateStrategy.rollingUpdate.maxSurge", &[Default("0")]),
    ("updateStrategy.rollingUpdate.maxUnavailable",          &[Default("1")]),
    ("rollingUpdate.partition",                              &[Default("0")]),
    ("spec.podManagementPolicy",                             &[Default(r#""OrderedReady""#)]),
    ("whenDeleted|whenScaled",                               &[Default(r#""Retain""#)]),
    ("volumeClaimTemplates.apiVersion|kind|status",          SERVER_SET),
    ("volumeClaimTemplates",                                 &[List("")]),
    ("minReadySeconds|paused",                               &[DropsZero]),
    ("ordinals.start",                                       &[DropsZero]),
    ("ReplicationController.spec.selector.*",                &[Derived(is_template_label)]),
    ("Job|ReplicationController.metadata.labels.*",          &[Derived(is_template_label)]),
    ("Job.spec.selector",                                    &[Open]),
    ("Job.spec.template.metadata.labels.controller-uid|job-name", SERVER_SET),
    ("Job.spec.parallelism|completions",                     &[Default("1")]),
    ("Job.spec.backoffLimit",                                &[Default("6"), Derived(is_backoff_per_index)]),
    ("Job.spec.completionMode",                              &[Default(r#""NonIndexed""#)]),
    ("Job.spec.podReplacementPolicy",                        &[Derived(is_default_replacement_policy)]),
    ("Job|CronJob.spec.suspend|manualSelector",              &[Default("false")]),
    ("podFailurePolicy|successPolicy.rules",                 &[OrderMatters]),
    ("onPodConditions.status",                               &[Default(r#""True""#)]),
    ("CronJob.spec.concurrencyPolicy",                       &[Default(r#""Allow""#)]),
    ("CronJob.spec.successfulJobsHistoryLimit",              &[Default("3")]),
    ("CronJob.spec.failedJobsHistoryLimit",                  &[Default("1")]),

    // Pods
    ("containers|initContainers|env|volumes|resourceClaims|schedulingGates", &[List("name")]),
    ("args|command|envFrom|hostAliases|topologySpreadConstraints|readinessGates|sysctls", &[List("")]),
    ("capabilities.add|drop",                                &[List("")]),
    ("containers|initContainers.ports",                      &[List("containerPort,protocol")]),
    ("volumeMounts",                                         &[List("mountPath")]),
    ("volumeDevices",                                        &[List("devicePath")]),
    ("tolerations",                                          &[List("")]),
    ("dnsConfig.nameservers|searches",                       &[OrderMatters]),
    ("restartPolicyRules",                                   &[OrderMatters]),
    ("spec.restartPolicy",                                   &[Default(r#""Always""#)]),
    ("spec.dnsPolicy",                                       &[Default(r#""ClusterFirst""#)]),
    ("spec.schedulerName",                                   &[Default(r#""default-scheduler""#)]),
    ("spec.terminationGracePeriodSeconds",                   &[Default("30")]),
    ("spec.enableServiceLinks",                              &[Default("true")]),
    ("spec.serviceAccount|serviceAccountName",               &[Derived(is_same_service_account), Lingers]),
    ("terminationMessagePath",                               &[Default(r#""/dev/termination-log""#)]),
    ("terminationMessagePolicy",                             &[Default(r#""File""#)]),
    ("imagePullPolicy|pullPolicy",                           &[Follows(is_default_pull_policy)]),
    ("ports.protocol",                                       &[Default(r#""TCP""#)]),
    ("ports.hostPort",                                       &[DropsZero, Derived(is_host_network_port)]),
    ("hostNetwork|hostPID|hostIPC|stdin|stdinOnce|tty",      &[DropsZero]),
    ("volumeMounts|persistentVolumeClaim|nfs|iscsi|fc|rbd|cephfs|glusterfs|flexVolume.readOnly", &[DropsZero]),
    ("awsElasticBlockStore|gcePersistentDisk|azureFile|cinder.readOnly", &[DropsZero]),
    ("portworxVolume|quobyte|scaleIO|storageos.readOnly",    &[DropsZero]),
    ("spec|inlineVolumeSpec.csi.readOnly",                   &[DropsZero]),
    ("azureDisk.readOnly",                                   &[Default("false")]),
    ("livenessProbe|readinessProbe|startupProbe.initialDelaySeconds", &[DropsZero]),
    ("livenessProbe|readinessProbe|startupProbe.timeoutSeconds|successThreshold", &[DropsZero, Default("1")]),
    ("livenessProbe|readinessProbe|startupProbe.periodSeconds", &[DropsZero, Default("10")]),
    ("livenessProbe|readinessProbe|startupProbe.failureThreshold", &[DropsZero, Default("3")]),
    ("httpGet.path",                                         &[Default(r#""/""#)]),
    ("httpGet.scheme",                                       &[Default(r#""HTTP""#)]),
    ("fieldRef.apiVersion",                                  &[Default(r#""v1""#)]),
    ("fileKeyRef.optional",                                  &[Default("false")]),
    ("resourceFieldRef.divisor",                             &[Quantity, Default(r#""0""#)]),
    ("overhead|podFixed|capacity|hard.*",                    &[Quantity]),
    ("emptyDir.sizeLimit",                                   &[Quantity]),
    ("volumes.emptyDir",                                     &[KeepsEmpty, Derived(is_empty)]),
    ("configMap|secret|downwardAPI|projected.defaultMode",   &[Default("420")]),
    ("serviceAccountToken.expirationSeconds",                &[Default("3600")]),
    ("labelSelector|namespaceSelector",                      &[KeepsEmpty]),
    ("awsElasticBlockStore|gcePersistentDisk.partition",     &[DropsZero]),
    ("chapAuthDiscovery|chapAuthSession|sslEnabled",         &[DropsZero]),
    ("iscsi.iscsiInterface",                                 &[Default(r#""default""#)]),
    ("rbd.pool",                                             &[Default(r#""rbd""#)]),
    ("rbd.user",                                             &[Default(r#""admin""#)]),
    ("rbd.keyring",                                          &[Default(r#""/etc/ceph/keyring""#)]),
    ("azureDisk.cachingMode",                                &[Default(r#""ReadWrite""#)]),
    ("azureDisk.fsType",                                     &[Default(r#""ext4""#)]),
    ("azureDisk.kind",                                       &[Default(r#""Shared""#)]),
    ("scaleIO.storageMode",                                  &[Default(r#""ThinProvisioned""#)]),
    ("scaleIO.fsType",                                       &[Default(r#""xfs""#)]),

    // What built-in admission and the scheduler add to a Pod
    ("Pod.spec.nodeName|priority|preemptionPolicy|priorityClassName|overhead|imagePullSecrets", &[Open]),
    ("Pod.spec.containers|initContainers.resources.requests.*", &[Allocated, Derived(is_same_as_limit)]),
    ("Pod.spec.resources.requests.*",                        &[Allocated]),
    ("Pod.metadata.labels.*",                                &[Derived(is_node_topology)]),
    ("Pod.spec.tolerations",                                 &[Allocated, Appends(is_default_toleration)]),
    ("Pod.spec.volumes",                                     &[Appends(is_token_volume)]),
    ("Pod.spec.containers|initContainers.volumeMounts",      &[Appends(is_token_volume)]),

    // Networking
    ("Service.spec.type",                                    &[Default(r#""ClusterIP""#)]),
    ("Service.spec.sessionAffinity",                         &[Default(r#""None""#)]),
    ("Service.spec.sessionAffinityConfig",                   &[Discarded(has_no_affinity)]),
    ("Service.spec.sessionAffinityConfig.clientIP.timeoutSeconds", &[Default("10800")]),
    ("Service.spec.internalTrafficPolicy|externalTrafficPolicy", &[Default(r#""Cluster""#)]),
    ("Service.spec.allocateLoadBalancerNodePorts",           &[Default("true")]),
    ("Service.spec.clusterIP|clusterIPs|ipFamilies",         &[Open]),
    ("Service.spec.ipFamilyPolicy",                          &[Default(r#""SingleStack""#), Derived(is_headless_policy), Allocated]),
    ("Service.spec.clusterIPs|ipFamilies",                   &[OrderMatters]),
    ("Service.spec.ports",                                   &[List("port,protocol")]),
    ("Service.spec.externalIPs|loadBalancerSourceRanges",    &[List("")]),
    ("Service.spec.ports.targetPort",                        &[DropsZero, Derived(is_same_port)]),
    ("nodePort|healthCheckNodePort",                         &[DropsZero, Allocated]),
    ("publishNotReadyAddresses",                             &[DropsZero]),
    ("Ingress.spec.ingressClassName",                        &[Allocated]),
    ("Ingress.spec.rules|tls",                               &[List("")]),
    ("service.port.number",                                  &[DropsZero]),
    ("IngressClass.spec.parameters.scope",                   &[Default(r#""Cluster""#)]),
    ("NetworkPolicy.spec.policyTypes",                       &[Follows(is_default_policy_types), Lingers]),
    ("NetworkPolicy.spec.ingress|egress",                    &[List("")]),
    ("from|to.podSelector",                                  &[KeepsEmpty]),

    // Configuration and storage
    ("Secret.type",                                          &[Default(r#""Opaque""#)]),
    ("Secret.data.*",                                        &[Base64, Lingers, Placeholder(is_blank_secret)]),
    ("ConfigMap.binaryData.*",                               &[Base64]),
    ("Namespace.spec.finalizers",                            &[Open]),
    ("ServiceAccount.secrets",                               &[Open]),
    ("LimitRange.spec.limits.max|min|default|defaultRequest|maxLimitRequestRatio.*", &[Quantity]),
    ("LimitRange.spec.limits.default|defaultRequest.*",      &[Derived(is_copied_bound)]),
    ("spec.volumeMode",                                      &[Default(r#""Filesystem""#)]),
    ("spec.storageClassName",                                &[KeepsEmpty]),
    ("PersistentVolume.spec.storageClassName",               &[Default(r#""""#)]),
    ("PersistentVolumeClaim.spec.storageClassName",          &[Allocated]),
    ("PersistentVolumeClaim.spec.dataSource|dataSourceRef",  &[Derived(is_same_data_source)]),
    ("PersistentVolumeClaim.spec.volumeName",                &[Open]),
    ("PersistentVolume.spec.claimRef",                       &[Open]),
    ("persistentVolumeReclaimPolicy",                        &[Default(r#""Retain""#)]),
    ("StorageClass.reclaimPolicy",                           &[Default(r#""Delete""#)]),
    ("StorageClass.volumeBindingMode",                       &[Default(r#""Immediate""#)]),
    ("CSIDriver.spec.attachRequired",                        &[Default("true")]),
    ("CSIDriver.spec.podInfoOnMount|storageCapacity|requiresRepublish|seLinuxMount", &[Default("false")]),
    ("CSIDriver.spec.preventPodSchedulingIfMissing",         &[Default("false")]),
    ("CSIDriver.spec.fsGroupPolicy",                         &[Default(r#""ReadWriteOnceWithFSType""#)]),
    ("CSIDriver.spec.volumeLifecycleModes",                  &[Default(r#"["Persistent"]"#)]),
    ("CSIStorageCapacity.capacity|maximumVolumeSize",        &[Quantity]),

    // Policy and access
    ("HorizontalPodAutoscaler.spec.minReplicas",             &[Default("1")]),
    ("HorizontalPodAutoscaler.spec.maxReplicas",             &[DropsZero]),
    ("HorizontalPodAutoscaler.spec.targetCPUUtilizationPercentage", &[Default("80")]),
    ("HorizontalPodAutoscaler.spec.metrics",                 &[List(""), Default(
        r#"[{"type":"Resource","resource":{"name":"cpu","target":{"type":"Utilization","averageUtilization":80}}}]"#,
    )]),
    ("target.value|averageValue",                            &[Quantity]),
    ("scaleUp|scaleDown.tolerance",                          &[Quantity]),
    ("scaleUp|scaleDown.selectPolicy",                       &[Default(r#""Max""#)]),
    ("scaleUp.stabilizationWindowSeconds",                   &[Default("0")]),
    ("scaleUp.policies",                                     &[Default(
        r#"[{"type":"Pods","value":4,"periodSeconds":15},{"type":"Percent","value":100,"periodSeconds":15}]"#,
    )]),
    ("scaleDown.policies",                                   &[Default(r#"[{"type":"Percent","value":100,"periodSeconds":15}]"#)]),
    ("PodDisruptionBudget.spec.selector",                    &[KeepsEmpty]),
    ("PriorityClass.preemptionPolicy",                       &[Default(r#""PreemptLowerPriority""#)]),
    ("PriorityClass.globalDefault|value",                    &[DropsZero]),
    ("Node.spec.unschedulable",                              &[DropsZero, Routine]),
    ("Node.spec.taints",                                     &[Appends(is_condition_taint)]),
    ("CertificateSigningRequest.spec.request",               &[Base64]),
    ("Role|ClusterRole.rules",                               &[List("")]),
    ("RoleBinding|ClusterRoleBinding.subjects",              &[List("")]),
    ("roleRef|subjects.apiGroup",                            &[Default(r#""rbac.authorization.k8s.io""#)]),
    ("FlowSchema.spec.matchingPrecedence",                   &[DropsZero, Default("1000")]),
    ("resourceRules.clusterScope",                           &[DropsZero]),
    ("limited.nominalConcurrencyShares",                     &[Default("30")]),
    ("exempt.nominalConcurrencyShares",                      &[Default("0")]),
    ("limited|exempt.lendablePercent",                       &[Default("0")]),
    ("queuing.queues",                                       &[DropsZero, Default("64")]),
    ("queuing.handSize",                                     &[DropsZero, Default("8")]),
    ("queuing.queueLengthLimit",                             &[DropsZero, Default("50")]),
    ("firstAvailable",                                       &[OrderMatters]),
    ("exactly|firstAvailable.allocationMode",                &[Default(r#""ExactCount""#)]),
    ("exactly|firstAvailable.count",                         &[DropsZero, Default("1")]),
    ("exactly|firstAvailable.tolerations.operator",          &[Default(r#""Equal""#)]),
    ("allocationMultiplier",                                 &[Quantity, Default(r#""1""#)]),
    ("DeviceTaintRule.spec.taint.timeAdded",                 &[Open]),
    ("ResourcePoolStatusRequest.spec.limit",                 &[Default("100")]),
    ("PodGroup.spec.disruptionMode",                         &[Default(r#""Pod""#)]),
    ("PodGroup.spec.priority|priorityClassName",             &[Open]),
    ("PodCertificateRequest.spec.maxExpirationSeconds",      &[Default("86400")]),

    // Extending the API
    ("MutatingWebhookConfiguration.webhooks",                &[OrderMatters]),
    ("spec.variables|mutations",                             &[OrderMatters]),
    ("webhooks|spec.failurePolicy",                          &[Default(r#""Fail""#)]),
    ("matchPolicy",                                          &[Default(r#""Equivalent""#)]),
    ("webhooks.timeoutSeconds",                              &[Default("10")]),
    ("webhooks.reinvocationPolicy",                          &[Default(r#""Never""#)]),
    ("webhooks|matchConstraints|matchResources.namespaceSelector", &[Default("{}")]),
    ("rules|resourceRules|excludeResourceRules.scope",       &[Default(r#""*""#)]),
    ("clientConfig|spec.service.port",                       &[Default("443")]),
    ("APIService.spec.caBundle",                             &[Open, Base64]),
    ("APIService.spec.insecureSkipTLSVerify|groupPriorityMinimum|versionPriority", &[DropsZero]),
    ("CustomResourceDefinition.spec.conversion.strategy",    &[Default(r#""None""#)]),
    ("CustomResourceDefinition.spec.names.singular|listKind", &[Derived(is_named_after_kind)]),
    ("CustomResourceDefinition.spec.preserveUnknownFields",  &[DropsZero]),
    ("versions.served|storage|deprecated",                   &[DropsZero]),
    ("additionalPrinterColumns",                             &[OrderMatters]),
    ("additionalPrinterColumns.priority",                    &[DropsZero]),
    ("subresources.status",                                  &[KeepsEmpty]),
    ("minimum|maximum|multipleOf",                           &[Float]),
    ("nullable|uniqueItems|exclusiveMinimum|exclusiveMaximum", &[DropsZero]),
    ("x-kubernetes-embedded-resource|x-kubernetes-int-or-string", &[DropsZero]),
];
