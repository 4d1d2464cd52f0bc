---
# Source: driftgate/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: "driftgate"
  namespace: "driftgate"
  labels:
    app.kubernetes.io/name: driftgate
    app.kubernetes.io/instance: "driftgate"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: "driftgate-0.1.0"
data:
  "argocd-cm.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\ndata:\n  resource.customizations.ignoreDifferences.apps_Deployment: |\n    jsonPointers: [/spec/paused]\n"
  config.yaml: |
    additions: everyone
    breakGlass:
      groups:
      - oncall
      maxDuration: 1h
    ignoreDifferences:
    - group: apps
      jsonPointers:
      - /spec/minReadySeconds
      kind: Deployment
      name: web
      namespace: sh*
    - kind: Deployment
      managedFieldsManagers:
      - resizer
    ignoreDifferencesFrom:
    - argocd-cm.yaml
    maxStaleness: 1h30m
    mode: annotate
    pollInterval: 2s
    scan:
      enabled: true
      grace: 15m
      interval: 10m
    sources:
    - exclude:
      - drafts/*
      fetchTimeout: 90s
      ignoreDifferences:
      - jqPathExpressions:
        - .spec.template.spec.containers[].env[] | select(.name == "MODE")
        kind: Deployment
      include: '*.yaml'
      maxStaleness: 2h
      mode: reject
      name: platform
      namespace: shop
      path: prod
      pollInterval: 1s
      postBuild:
        substitute:
          TAG: 1.4.0
      renderTimeout: 90s
      repoURL: repo
      targetRevision: main
    trusted:
      groups:
      - deployers
      users:
      - system:serviceaccount:ci:*
