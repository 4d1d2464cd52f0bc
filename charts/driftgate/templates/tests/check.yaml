apiVersion: v1
kind: Pod
metadata:
  name: {{ include "driftgate.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- /* With the replicas' name, the Service would send reviews here. */}}
    {{- $labels := include "driftgate.labelsWith" (list . .Values.podLabels) | fromYaml }}
    {{- set $labels "app.kubernetes.io/name" "driftgate-test" | toYaml | nindent 4 }}
  annotations:
    {{- with .Values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    helm.sh/hook: test
    {{- /* Helm 3 would delete the pod before `helm test --logs` reads it, and fail. */}}
    helm.sh/hook-delete-policy: before-hook-creation{{ if not (hasPrefix "v3" .Capabilities.HelmVersion.Version) }},hook-succeeded{{ end }}
spec:
  restartPolicy: Never
  {{- include "driftgate.podSpec" . | nindent 2 }}
  {{- /* Anti-affinity to the replicas could leave it no node. */}}
  {{- with (.Values.affinity | default dict).nodeAffinity }}
  affinity:
    nodeAffinity:
      {{- toYaml . | nindent 6 }}
  {{- end }}
  containers:
    - name: check
      {{- include "driftgate.container" . | nindent 6 }}
      args:
        - check
        {{- include "driftgate.webhookArgs" . | nindent 8 }}
