# --- What to guard -----------------------------------------------------------

# The chart guards all that Argo CD and Flux apply. Sources are an addition, to
# compare with git itself.

# Shorthand for one repository. It adds a source named "main" to config.sources.
repoURL: ""
# A branch, tag or commit. Empty means the repository's default branch.
targetRevision: ""
# A folder of plain manifests, a kustomization or a chart. Empty means the root.
path: ""

# Credentials for repoURL, from an existing Secret in the release's namespace.
credentials:
  secretName: ""
  # Which key of the Secret holds what. An empty one is not used.
  keys:
    # For an HTTPS URL.
    username: username
    password: password
    ca: ""
    # For an SSH URL.
    sshKey: identity
    knownHosts: known_hosts

# The server's config file, passed through as it is. Changes hold within seconds,
# with no restart.
config:
  # What drift leads to: audit, annotate or reject.
  mode: annotate
  # modeOverrides:
  #   - {requesters: people, mode: reject}
  # This is the default. With [], only sources are guarded.
  # appliers: [argocd, flux]
  # What a pipeline deploys with helm, kubectl, terraform or pulumi is one more entry:
  #   {use: helm, users: ["system:serviceaccount:ci:deployer"], namespaces: ["shop-*"]}
  # What people create beside git's objects is annotated. To refuse it:
  # unmanaged:
  #   mode: reject
  #   ignore: [{kind: Application, namespace: argocd, name: root}]
  # trusted:
  #   users: [system:serviceaccount:backup:velero]
  # ignoreDifferences:
  #   - kind: Deployment
  #     jsonPointers: [/spec/replicas]
  # ignoreDifferencesFrom: [argocd-cm.yaml]
  # sources:
  #   - name: platform
  #     repoURL: https://example.com/platform.git
  #     path: clusters/prod
  #     auth:
  #       username: git
  #       passwordFile: /etc/driftgate/secrets/platform-git/password

# Files to put beside the config, as name: text, for ignoreDifferencesFrom.
configFiles: {}

# Names of existing Secrets to mount, for the auth of config.sources. Each key
# becomes the file /etc/driftgate/secrets/<Secret>/<key>.
secretMounts: []

# --- Admission ---------------------------------------------------------------

webhook:
  # What becomes of a guarded write when no replica answers: Ignore lets it in,
  # Fail refuses it. Trusted writers and excluded namespaces pass either way.
  failurePolicy: Ignore
  timeoutSeconds: 3
  # Set to false where mutating webhooks are not allowed. Objects then get no
  # drift annotation, and other webhooks' changes need ignore rules.
  mutating: true
  # Namespaces whose writes are never reviewed, besides the release's own.
  excludeNamespaces:
    - kube-system
  # Resources whose writes are never reviewed, as kubectl names them. GKE
  # Autopilot needs [nodes, persistentvolumes, certificatesigningrequests].
  excludeResources: []
  # For both guarding webhook configurations, which also get
  # admissions.enforcer/disabled to keep AKS from rewriting their selectors.
  annotations: {}

tls:
  # builtin:     the server makes and renews its own CA and certificate.
  # certManager: cert-manager issues the certificate.
  # secret:      you supply it.
  provider: builtin
  # Of the certificate, in days, hours, minutes or seconds. It is renewed with a
  # third left. cert-manager needs an hour or more. Not used by the secret provider.
  lifetime: 90d
  # A CA certificate, as PEM. If set, the webhook port takes only clients with a
  # certificate from it. Give the API server one first: see docs/security.md.
  clientCA: ""
  certManager:
    # An issuer that fills in ca.crt, such as {kind: ClusterIssuer, name: ca}.
    # If empty, the chart adds a self-signed CA.
    issuerRef: {}
  secret:
    # Holds tls.crt and tls.key, valid for <Service>.<namespace>.svc.
    name: ""
    # The key to publish as caBundle. If empty, caBundle is yours to set.
    caKey: ca.crt

# What scans may read, besides the built-in kinds other than Secret. Admission
# needs none of this: the API server sends it the objects.
rbac:
  # Bind the "view" ClusterRole, to which many operators add their own kinds.
  view: true
  # API groups to get and list, such as cert-manager.io.
  extraAPIGroups: []
  # Rules to add to the ClusterRole as they are.
  extraRules: []
  # Scans then compare declared Secrets, and Helm releases and HelmReleases are
  # compared exactly, with their records. RBAC cannot grant those alone.
  secrets:
    # Existing namespaces in which to get, list and watch every Secret.
    namespaces: []
    allNamespaces: false

# --- Workload ----------------------------------------------------------------

image:
  # A released chart names its own images here. From a checkout, name your build.
  repository: driftgate
  # Empty means the chart's appVersion, the small image. With sources it means
  # <appVersion>-sources, which adds git, ssh, helm and kustomize. A tag that you
  # set is used as it is.
  tag: ""
  # sha256:..., which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replaces the name that the chart's objects take from the release.
fullnameOverride: ""

replicas: 2

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The limit is shared with the git, helm and kustomize processes that the server
# runs. There is no CPU limit, because throttling would delay guarded writes.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 1Gi

log:
  # text or json.
  format: json
  # error, warn, info, debug or trace.
  level: info

# How long a stopping replica keeps serving while its endpoint is withdrawn.
drainSeconds: 5

# These two meet the "restricted" Pod Security Standard. Where the platform
# assigns user IDs, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

serviceAccount:
  annotations: {}
podAnnotations: {}
podLabels: {}

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, replicas prefer different nodes and zones.
topologySpreadConstraints: []

# For the container, such as HTTPS_PROXY and NO_PROXY.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# --- Network -----------------------------------------------------------------

# "0.0.0.0", or "[::]" where pods have IPv6 addresses.
listenAddress: "0.0.0.0"

# The container's ports. The control plane must be able to reach the first.
ports:
  webhook: 8443
  metrics: 8080

service:
  # The port that the webhook configurations name.
  port: 443
  annotations: {}

# For a control plane that cannot reach pod addresses. Both ports must then be
# free on the nodes, and the namespace must admit privileged pods.
hostNetwork: false

networkPolicy:
  enabled: false
  # Peers that may reach each port. Empty means any. The API server is seldom a
  # pod, so name it by ipBlock.
  webhookFrom: []
  metricsFrom: []
  # Egress rules. Empty means no limit. Allow DNS, the API server, git, and any
  # chart repositories and remote bases.
  egress: []

# --- Monitoring --------------------------------------------------------------

# These two need the Prometheus Operator. Set the labels that it selects by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Names of alerts in files/alerts.yaml to leave out.
  disabledAlerts: []
  # Names of alerts in files/optional-alerts.yaml to add: DriftgateUnmanagedObjects.
  enabledAlerts: []

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  # Defaults to the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
