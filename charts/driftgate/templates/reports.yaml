{{- if dig "scan" "reports" false (.Values.config | default dict) }}
{{- $name := include "driftgate.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-reports
  labels:
    {{- include "driftgate.labels" . | nindent 4 }}
rules:
  # Each report is named after the Lease, so those of other tools are out of reach.
  - apiGroups: [openreports.io, wgpolicyk8s.io]
    resources: [reports, clusterreports, policyreports, clusterpolicyreports]
    resourceNames: [{{ $name | quote }}]
    verbs: [list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-reports
  labels:
    {{- include "driftgate.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-reports
subjects:
  {{- include "driftgate.subjects" . | nindent 2 }}
{{- end }}
