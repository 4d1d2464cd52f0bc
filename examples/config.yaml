mode: reject

# Guards what these have applied. With no config file, this is the config.
appliers: [argocd, flux]

ignoreDifferences:
  # Anyone may scale this Deployment.
  - group: apps
    kind: Deployment
    namespace: shop
    name: web
    jsonPointers: [/spec/replicas]

# Only for what a pipeline applies, or to catch a hand `create`.
sources:
  - name: platform
    repoURL: manifests # scripts/demo makes a git repository of a copy of this folder.
    targetRevision: main
    namespace: shop
