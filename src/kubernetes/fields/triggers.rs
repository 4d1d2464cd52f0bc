//! Annotations that ask a controller to act once: restart, refresh, retry, promote, back up. One that
//! changes lasting behaviour, such as a pause, or that destroys data, does not belong here.

/// A key, and the values with which it is only a request. `*` at the end of either stands for any ending.
#[rustfmt::skip]
const TRIGGERS: &[(&str, &[&str])] = &[
    // Restarts, by kubectl and most dashboards, then OpenShift, Rancher, KubeSphere, Devtron, OpenKruise and Knative
    ("kubectl.kubernetes.io/restartedAt", ANY),
    ("openshift.openshift.io/restartedAt", ANY),
    ("cattle.io/timestamp", ANY),
    ("kubesphere.io/restartedAt", ANY),
    ("devtron.ai/restartedAt", ANY),
    ("devtron.ai/activity", ANY),
    ("kubectl.kruise.io/restartedAt", ANY),
    ("client.knative.dev/updateTimestamp", ANY),
    // Restarts when a ConfigMap, Secret or image changes
    ("reloader.stakater.com/last-reloaded-from", ANY),
    ("wave.pusher.com/config-hash", ANY),
    ("keel.sh/update-time", ANY),
    ("vso.secrets.hashicorp.com/restartedAt", ANY),
    ("operator.1password.io/last-restarted", ANY),
    ("secrets.doppler.com/secretsupdate.*", ANY),
    ("secrets.infisical.com/managed-secret.*", ANY),
    // Delivery
    ("argocd.argoproj.io/refresh", ANY),
    ("argocd.argoproj.io/refresh-timestamp", ANY),
    ("argocd.argoproj.io/hydrate", ANY),
    ("argocd.argoproj.io/hydrate-timestamp", ANY),
    ("argocd.argoproj.io/application-set-refresh", ANY),
    // It only confirms a deletion that git has asked for.
    ("argocd.argoproj.io/deletion-approved", ANY),
    ("reconcile.fluxcd.io/requestedAt", ANY),
    ("reconcile.fluxcd.io/forceAt", ANY),
    ("reconcile.fluxcd.io/resetAt", ANY),
    ("kargo.akuity.io/refresh", ANY),
    ("kargo.akuity.io/reverify", ANY),
    ("kargo.akuity.io/abort", ANY),
    // Secrets
    ("external-secrets.io/force-sync", ANY),
    ("reconcile.external-secrets.io/force-sync", ANY),
    ("vso.hashicorp.com/resync", ANY),
    // Databases
    ("cnpg.io/reloadedAt", ANY),
    ("postgres-operator.crunchydata.com/trigger-switchover", ANY),
    ("postgres-operator.crunchydata.com/pgbackrest-backup", ANY),
    ("zalando-postgres-operator-rolling-update-required", ANY),
    ("percona.com/resync-pbm", ANY),
    ("mongodb.com/restartedAt", ANY),
    ("eck.k8s.elastic.co/restart-trigger", ANY),
    ("crdb.io/restarttype", ANY),
    // Messaging and streams
    ("rabbitmq.com/queueRebalanceNeededAt", ANY),
    ("strimzi.io/manual-rolling-update", ANY),
    ("strimzi.io/rebalance", &["approve", "refresh", "stop"]),
    ("strimzi.io/restart", ANY),
    ("strimzi.io/restart-task", ANY),
    ("strimzi.io/restart-connector", ANY),
    ("strimzi.io/restart-connector-task", ANY),
    ("strimzi.io/connector-offsets", &["list"]),
    ("strimzi.io/mirrormaker-connector", ANY),
    ("strimzi.io/force-renew", ANY),
    ("strimzi.io/force-replace", ANY),
    ("strimzi.io/force-rebuild", ANY),
    ("platform.confluent.io/force-reconcile", ANY),
    ("platform.confluent.io/restart-connector", ANY),
    ("platform.confluent.io/restart-task", ANY),
    ("flinkclusters.flinkoperator.k8s.io/user-control", &["savepoint"]),
    // Clusters
    ("crossplane.io/reconcile-requested-at", ANY),
    ("cluster.x-k8s.io/restartedAt", ANY),
    ("gardener.cloud/operation", &["reconcile", "retry", "maintain", "rotate-*"]),
];
const ANY: &[&str] = &["*"];

/// Keys so plain that they are a trigger only on these kinds.
const ON_SOME_KINDS: &[(&str, &[&str])] = &[
    ("force-sync", &["ExternalSecret", "ClusterExternalSecret", "PushSecret", "ClusterPushSecret"]),
    ("restart", &["PostgresCluster"]),
    ("restarted", &["PostgresCluster"]),
];

/// The values with which this annotation is a trigger, if it is one.
pub fn trigger_values(kind: &str, key: &str) -> Option<&'static [&'static str]> {
    let is_plain = || ON_SOME_KINDS.iter().any(|(known, kinds)| *known == key && kinds.contains(&kind));
    let found = TRIGGERS.iter().find(|(known, _)| fits(known, key));
    found.map(|(_, values)| *values).or_else(|| is_plain().then_some(ANY))
}

pub fn fits(pattern: &str, text: &str) -> bool {
    pattern.strip_suffix('*').map_or(text == pattern, |prefix| text.starts_with(prefix))
}
