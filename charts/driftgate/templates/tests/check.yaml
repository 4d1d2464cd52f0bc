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
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  {{- include "driftgate.podSpec" . | nindent 2 }}
  containers:
    - name: check
      {{- include "driftgate.container" . | nindent 6 }}
      args:
        - check
        {{- include "driftgate.webhookArgs" . | nindent 8 }}
