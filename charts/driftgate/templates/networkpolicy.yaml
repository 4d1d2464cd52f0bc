{{- $policy := .Values.networkPolicy -}}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "driftgate.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
    # The pod of `helm test` needs the API server too.
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [driftgate, driftgate-test]}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: {{ .Values.ports.webhook }}
      {{- with $policy.webhookFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports:
        - port: {{ .Values.ports.metrics }}
      {{- with $policy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- /* One empty rule allows everything, even where the namespace denies by default. */}}
  egress:
    {{- $policy.egress | default (list dict) | toYaml | nindent 4 }}
{{- end }}
