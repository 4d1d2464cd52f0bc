{{- if .Values.prometheusRule.enabled -}}
{{- $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups | first -}}
{{- $disabled := .Values.prometheusRule.disabledAlerts | default list -}}
{{- if not (dig "scan" "enabled" true (.Values.config | default dict)) -}}
  {{- $disabled = append $disabled "DriftgateScanStalled" -}}
{{- end -}}

{{- $rules := list -}}
{{- $unknown := $disabled -}}
{{- range $group.rules -}}
  {{- $unknown = without $unknown .alert -}}
  {{- if not (has .alert $disabled) }}{{ $rules = append $rules . }}{{ end -}}
{{- end -}}
{{- with $unknown -}}
  {{- fail (printf "prometheusRule.disabledAlerts: no alert is named %s" (join " or " .)) -}}
{{- end -}}

{{- $enabled := .Values.prometheusRule.enabledAlerts | default list -}}
{{- range ((.Files.Get "files/optional-alerts.yaml" | fromYaml).groups | first).rules -}}
  {{- if has .alert $enabled }}{{ $rules = append $rules . }}{{ end -}}
  {{- $enabled = without $enabled .alert -}}
{{- end -}}
{{- with $enabled -}}
  {{- fail (printf "prometheusRule.enabledAlerts: no optional alert is named %s" (join " or " .)) -}}
{{- end -}}

apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "driftgate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "driftgate.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
