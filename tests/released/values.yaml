config:
  mode: annotate
  additions: everyone
  trusted:
    users: ["system:serviceaccount:ci:*"]
    groups: [deployers]
  ignoreDifferences:
    - {group: apps, kind: Deployment, name: web, namespace: "sh*", jsonPointers: [/spec/minReadySeconds]}
    - {kind: Deployment, managedFieldsManagers: [resizer]}
  ignoreDifferencesFrom: [argocd-cm.yaml]
  pollInterval: 2s
  maxStaleness: 1h30m
  breakGlass: {groups: [oncall], maxDuration: 1h}
  scan: {enabled: true, interval: 10m, grace: 15m}
  sources:
    - name: platform
      repoURL: repo
      targetRevision: main
      path: prod
      namespace: shop
      include: "*.yaml"
      exclude: [drafts/*]
      postBuild: {substitute: {TAG: 1.4.0}}
      fetchTimeout: 90s
      renderTimeout: 90s
      mode: reject
      pollInterval: 1s
      maxStaleness: 2h
      ignoreDifferences:
        - {kind: Deployment, jqPathExpressions: ['.spec.template.spec.containers[].env[] | select(.name == "MODE")']}
configFiles:
  argocd-cm.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: argocd-cm}
    data:
      resource.customizations.ignoreDifferences.apps_Deployment: |
        jsonPointers: [/spec/paused]
webhook: {failurePolicy: Fail, timeoutSeconds: 30, annotations: {example.com/team: platform}}
tls: {lifetime: 30d}
networkPolicy: {enabled: true}
