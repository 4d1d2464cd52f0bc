{{- $files := .Values.configFiles | default dict -}}
{{- if hasKey $files "config.yaml" -}}
  {{- fail "configFiles cannot hold config.yaml: that file is made from config" -}}
{{- else if and .Values.tls.clientCA (hasKey $files "client-ca.crt") -}}
  {{- fail "configFiles cannot hold client-ca.crt: that file is made from tls.clientCA" -}}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driftgate.metadata" . | nindent 2 }}
data:
  {{- range $name, $text := $files }}
  {{ $name | quote }}: {{ $text | quote }}
  {{- end }}
  {{- with .Values.tls.clientCA }}
  client-ca.crt: {{ . | quote }}
  {{- end }}
  config.yaml: |
    {{- include "driftgate.config" . | nindent 4 }}
