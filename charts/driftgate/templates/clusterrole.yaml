{{- $name := include "driftgate.fullname" . -}}
{{- $appliers := include "driftgate.appliers" . | fromYamlArray -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "driftgate.labels" . | nindent 4 }}
rules:
  # Registration. Without create, a configuration that you delete stays deleted.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ $name | quote }}, {{ print $name "-check" | quote }}]
    verbs: [get, patch]
  {{- if .Values.webhook.mutating }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ include "driftgate.mutatingName" . | quote }}]
    verbs: [get, patch]
  {{- end }}
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # Discovery follows changes to these.
  - apiGroups: [apiextensions.k8s.io, apiregistration.k8s.io]
    resources: [customresourcedefinitions, apiservices]
    verbs: [watch]
  {{- if has "argocd" $appliers }}
  # Owners, the projects that name their service accounts, and Argo CD's settings.
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets, appprojects]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [argocd-cm, argocd-cmd-params-cm]
    verbs: [watch]
  # It shows that a hub deploys to this cluster.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [argocd-manager]
    verbs: [watch]
  {{- end }}
  {{- if has "flux" $appliers }}
  # Owners, and the sources that name their repositories.
  - apiGroups:
      - fluxcd.controlplane.io
      - helm.toolkit.fluxcd.io
      - kustomize.toolkit.fluxcd.io
      - source.extensions.fluxcd.io
      - source.toolkit.fluxcd.io
    resources:
      - artifactgenerators
      - buckets
      - externalartifacts
      - fluxinstances
      - gitrepositories
      - helmcharts
      - helmreleases
      - helmrepositories
      - kustomizations
      - ocirepositories
      - resourcesets
    verbs: [get, list, watch]
  # Their arguments name Flux's default service account.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [flux-operator, helm-controller, kustomize-controller]
    verbs: [watch]
  {{- end }}
  {{- if without $appliers "argocd" "flux" "kubectl" }}
  # Helm's release records, where HELM_DRIVER keeps them in ConfigMaps.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [watch]
  {{- end }}
  {{- if .Values.rbac.secrets.allNamespaces }}
  # Declared Secrets, and Helm's release records.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  {{- end }}
  # Scans. In the core group, "*" would take in secrets, pods/exec and nodes/proxy.
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [get, list]
  - apiGroups:
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - apps
      - autoscaling
      - batch
      - certificates.k8s.io
      - coordination.k8s.io
      - discovery.k8s.io
      - flowcontrol.apiserver.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - resource.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
      {{- range .Values.rbac.extraAPIGroups }}
      - {{ . | quote }}
      {{- end }}
    resources: ["*"]
    verbs: [get, list]
  # Tells KEDA's scale to zero from a person's.
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [get, list]
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "driftgate.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name | quote }}
subjects:
  {{- include "driftgate.subjects" . | nindent 2 }}
{{- if .Values.rbac.view }}
---
# Lets scans read the custom resources that operators aggregate to "view".
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-view
  labels:
    {{- include "driftgate.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
  {{- include "driftgate.subjects" . | nindent 2 }}
{{- end }}
