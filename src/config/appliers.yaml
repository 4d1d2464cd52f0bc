# The appliers that `appliers` can name. A site's own row has `name` for `use`, and otherwise the same keys:
# docs/appliers.md explains them.

- use: argocd
  # The second is what Replace writes as, and the first half of an apply of RBAC objects.
  managers: [argocd-controller, argocd-application-controller]
  nameMarks: [argocd.argoproj.io/tracking-id, argocd.argoproj.io/instance, app.kubernetes.io/instance]
  otherMarks: [argocd.argoproj.io/installation-id]
  steering:
    - argocd.argoproj.io/hook
    - argocd.argoproj.io/sync-options
    - argocd.argoproj.io/compare-options
    - argocd.argoproj.io/skip-reconcile
    - helm.sh/hook
    - helm.sh/resource-policy
  optOuts: {argocd.argoproj.io/hook: "*", helm.sh/hook: "*"}
  pauses:
    # Older versions lack the first.
    - {at: [spec, syncPolicy, automated, enabled], value: false}
    - {at: [metadata, annotations, argocd.argoproj.io/skip-reconcile], value: "true", stopsReconciling: true}
    - {at: [spec, syncPolicy, automated]}
  reconcile: {annotation: argocd.argoproj.io/refresh, value: normal}
  restore: argocd app sync {namespace/name}
  revertsIf: [{at: [spec, syncPolicy, automated, selfHeal], value: true}]
  owner:
    group: argoproj.io
    kind: Application
    # The hydrator syncs a generated branch, where nobody makes a change. `status.sync` is only what was compared.
    repository:
      - spec.sourceHydrator.drySource.repoURL
      - status.operationState.syncResult.sources.*.repoURL
      - status.operationState.syncResult.source.repoURL
      - spec.sources.*.repoURL
      - spec.source.repoURL
    path:
      - spec.sourceHydrator.drySource.path
      - status.operationState.syncResult.sources.*.path|chart
      - status.operationState.syncResult.source.path|chart
      - spec.sources.*.path|chart
      - spec.source.path|chart
    revision:
      - status.sourceHydrator.lastSuccessfulOperation.drySHA
      - status.operationState.syncResult.revisions.*
      - status.operationState.syncResult.revision
      - status.history.last.revisions.*
      - status.history.last.revision
    failures: [{type: ComparisonError}, {type: InvalidSpecError}]
    inventory: status.resources
    managedNamespace: {name: spec.destination.namespace, when: spec.syncPolicy.managedNamespaceMetadata}
    project: {kind: AppProject, name: spec.project}
    hubAccount: argocd-manager
    usualNamespaces: &argocd [argocd, openshift-gitops]
    rules: spec.ignoreDifferences
    skipsMatching: true
    remoteUnless:
      spec.destination.server: https://kubernetes.default.svc
      spec.destination.name: in-cluster
    settings:
      configMap: argocd-cm
      namespace: status.controllerNamespace
      markKey: application.instanceLabelKey
      installationMark: argocd.argoproj.io/installation-id

- use: argocd
  managers: [argocd-applicationset-controller]
  lastApplied: false
  reconcile: {annotation: argocd.argoproj.io/application-set-refresh, value: "true"}
  restore: kubectl annotate applicationset {name} -n {namespace} argocd.argoproj.io/application-set-refresh=true
  revertsIf: []
  owner:
    group: argoproj.io
    kind: ApplicationSet
    byReference: true
    failures: [{type: ErrorOccurred, status: "True"}]
    inventory: status.resources
    rules: spec.ignoreApplicationDifferences
    syncPolicy: spec.syncPolicy.applicationsSync
    controllerAccount: applicationset-controller
    usualNamespaces: *argocd
    settings: {configMap: argocd-cmd-params-cm}

- use: flux
  managers: [kustomize-controller]
  lastApplied: false
  nameMarks: [kustomize.toolkit.fluxcd.io/name]
  namespaceMark: kustomize.toolkit.fluxcd.io/namespace
  steering:
    - kustomize.toolkit.fluxcd.io/reconcile
    - kustomize.toolkit.fluxcd.io/ssa
    - kustomize.toolkit.fluxcd.io/prune
    - kustomize.toolkit.fluxcd.io/force
  optOuts: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}
  pauses:
    - {of: object, at: [metadata, annotations, kustomize.toolkit.fluxcd.io/reconcile], value: disabled}
    - {of: object, at: [metadata, annotations, kustomize.toolkit.fluxcd.io/ssa], value: Ignore}
    # `flux suspend` takes sources, alerts and image automation too.
    - {at: [spec, suspend], value: true, stopsReconciling: true, groups: ["*.toolkit.fluxcd.io"]}
  reconcile: &requestedAt {annotation: reconcile.fluxcd.io/requestedAt, handledAt: status.lastHandledReconcileAt}
  restore: flux reconcile kustomization {name} -n {namespace}
  revertsAdditions: true
  revertsIf: []
  owner:
    group: kustomize.toolkit.fluxcd.io
    kind: Kustomization
    sourceRef: [spec.sourceRef]
    sourceKinds:
      source.toolkit.fluxcd.io: [GitRepository, OCIRepository, Bucket, ExternalArtifact]
      source.extensions.fluxcd.io: [ArtifactGenerator]
    path: [spec.path]
    revision: [status.lastAppliedRevision]
    originRevision: status.lastAppliedOriginRevision
    # The second stays behind while a health check fails.
    attemptedRevision: [status.lastAttemptedRevision, status.lastAppliedRevision]
    failures: &notReady
      - type: Ready
        status: "False"
        unless: [HealthCheckFailed, HealthCheckCanceled, TestFailed]
        pending: [Progressing, DependencyNotReady]
    inventory: status.inventory.entries
    listsSkipped: true
    controller: kustomize-controller
    usualNamespaces: &flux [flux-system]
    rules: spec.ignore
    valuesFrom: spec.postBuild.substituteFrom
    patches: spec.patches
    serviceAccount: spec.serviceAccountName
    remoteUnless: {spec.kubeConfig: null}

- use: flux
  managers: [helm-controller]
  lastApplied: false
  nameMarks: [helm.toolkit.fluxcd.io/name]
  namespaceMark: helm.toolkit.fluxcd.io/namespace
  otherMarks: [meta.helm.sh/release-name, meta.helm.sh/release-namespace]
  steering: [helm.toolkit.fluxcd.io/driftDetection, helm.sh/resource-policy]
  optOuts: {helm.sh/hook: "*", helm.toolkit.fluxcd.io/driftDetection: disabled}
  ownKinds: [HelmChart]
  helmReleases: own
  pauses:
    - {at: [spec, suspend], value: true, stopsReconciling: true}
    # An upgrade does not heed this one.
    - {of: object, at: [metadata, annotations, helm.toolkit.fluxcd.io/driftDetection], value: disabled}
  reconcile: *requestedAt
  restore: flux reconcile helmrelease {name} -n {namespace} --force
  revertsIf: [{at: [spec, driftDetection, mode], value: enabled}]
  owner:
    group: helm.toolkit.fluxcd.io
    kind: HelmRelease
    sourceRef: [spec.chart.spec.sourceRef, spec.chartRef]
    sourceKinds: {source.toolkit.fluxcd.io: [GitRepository, OCIRepository, HelmRepository, Bucket, HelmChart, ExternalArtifact]}
    path: [spec.chart.spec.chart]
    revision: [status.history.0.chartVersion]
    inventory: status.inventory.entries
    attemptedRevision: [status.lastAttemptedRevision]
    helmChart: status.helmChart
    release:
      name: status.history.0.name
      namespace: status.history.0.namespace
      storageNamespace: status.storageNamespace
    failures: *notReady
    controller: helm-controller
    usualNamespaces: *flux
    rules: spec.driftDetection.ignore
    valuesFrom: spec.valuesFrom
    patches: spec.postRenderers[].kustomize.patches
    serviceAccount: spec.serviceAccountName
    remoteUnless: {spec.kubeConfig: null}

- use: flux
  managers: [flux-operator]
  users: ["system:serviceaccount:flux-system:flux-operator"]
  lastApplied: false
  nameMarks: [resourceset.fluxcd.controlplane.io/name]
  namespaceMark: resourceset.fluxcd.controlplane.io/namespace
  steering: &operator [fluxcd.controlplane.io/reconcile, fluxcd.controlplane.io/prune, fluxcd.controlplane.io/force]
  pauses: &disabled
    - at: [metadata, annotations, fluxcd.controlplane.io/reconcile]
      value: disabled
      stopsReconciling: true
      groups: [fluxcd.controlplane.io]
  reconcile: *requestedAt
  restore: flux-operator reconcile resourceset {name} -n {namespace}
  revertsAdditions: true
  revertsIf: []
  owner:
    group: fluxcd.controlplane.io
    kind: ResourceSet
    failures: *notReady
    controller: flux-operator
    usualNamespaces: *flux
    revision: [status.lastAppliedRevision]
    inventory: status.inventory.entries
    serviceAccount: spec.serviceAccountName

- use: flux
  managers: [flux-operator]
  lastApplied: false
  nameMarks: [fluxcd.controlplane.io/name]
  namespaceMark: fluxcd.controlplane.io/namespace
  steering: *operator
  pauses: *disabled
  reconcile: *requestedAt
  restore: flux-operator reconcile instance {name} -n {namespace}
  revertsAdditions: true
  revertsIf: []
  owner:
    group: fluxcd.controlplane.io
    kind: FluxInstance
    failures: *notReady
    usualNamespaces: *flux
    patches: spec.kustomize.patches
    revision: [status.lastAppliedRevision]
    inventory: status.inventory.entries

- &helm
  use: helm
  # A program that is built on Helm writes under its own file name.
  managers: [helm, fleetagent, "terraform-provider-helm*", "pulumi-resource-kubernetes*"]
  lastApplied: false
  nameMarks: [meta.helm.sh/release-name]
  namespaceMark: meta.helm.sh/release-namespace
  steering: [helm.sh/resource-policy]
  optOuts: {helm.sh/hook: "*"}
  helmReleases: all
  runByPeople: true

- use: kubectl
  managers: [kubectl-client-side-apply, kubectl]
  runByPeople: true

# The Kubernetes provider: `kubernetes_manifest`, then the typed resources.
- use: terraform
  managers: [Terraform, HashiCorp]
  lastApplied: false
  runByPeople: true

- <<: *helm
  use: terraform
  managers: ["terraform-provider-helm*"]
  helmReleases: own

- use: pulumi
  managers: ["pulumi-kubernetes*"]
  runByPeople: true

- <<: *helm
  use: pulumi
  managers: ["pulumi-resource-kubernetes*"]
  helmReleases: own

- <<: *helm
  use: fleet
  managers: [fleetagent]
  users:
    - system:serviceaccount:cattle-fleet-system:fleet-agent
    - system:serviceaccount:cattle-fleet-system:fleet-default
    - system:serviceaccount:cattle-fleet-local-system:fleet-agent
    - system:serviceaccount:cattle-fleet-local-system:fleet-default
  helmReleases: own
  runByPeople: false
