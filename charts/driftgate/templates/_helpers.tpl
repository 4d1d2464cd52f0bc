{{- define "driftgate.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/*
The API server calls mutating webhooks in the order of their configurations'
names. Going first, we see an object before other webhooks change it.
*/}}
{{- define "driftgate.mutatingName" -}}
000-{{ include "driftgate.fullname" . }}
{{- end }}

{{/* The flags that name the webhook configurations, for the server and for `helm test`. */}}
{{- define "driftgate.webhookArgs" -}}
- --namespace={{ .Release.Namespace }}
{{- if .Values.webhook.mutating }}
- --mutating-webhook={{ include "driftgate.mutatingName" . }}
{{- end }}
- --validating-webhook={{ include "driftgate.fullname" . }}
- --check-webhook={{ include "driftgate.fullname" . }}-check
{{- end }}

{{/* Each provider has a Secret of its own, so that changing provider is an upgrade. */}}
{{- define "driftgate.tlsSecretName" -}}
{{- $name := include "driftgate.fullname" . -}}
{{- get (dict "builtin" (print $name "-tls") "certManager" (print $name "-serving") "secret" .Values.tls.secret.name) .Values.tls.provider -}}
{{- end }}

{{/* Only sources need git, ssh, helm and kustomize, which the image with the plain tag lacks. */}}
{{- define "driftgate.image" -}}
{{- $image := .Values.image -}}
{{- $suffix := ternary "" "-sources" (empty (include "driftgate.config" . | fromYaml).sources) -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default (print .Chart.AppVersion $suffix) }}
{{- end -}}
{{- end }}

{{- define "driftgate.selectorLabels" -}}
app.kubernetes.io/name: driftgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "driftgate.labels" -}}
{{ include "driftgate.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-_." | quote }}
{{- end }}

{{/* Takes (list $ labels). Ours win, since selectors depend on them. */}}
{{- define "driftgate.labelsWith" -}}
{{- merge (include "driftgate.labels" (first .) | fromYaml) (last . | default dict) | toYaml -}}
{{- end }}

{{/* The metadata of a namespaced object that has the release's name. */}}
{{- define "driftgate.metadata" -}}
name: {{ include "driftgate.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "driftgate.labels" . | nindent 2 }}
{{- end }}

{{/* What every pod's spec has. */}}
{{- define "driftgate.podSpec" -}}
serviceAccountName: {{ include "driftgate.fullname" . | quote }}
enableServiceLinks: false
{{- with .Values.podSecurityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. */}}
{{- define "driftgate.container" -}}
image: {{ include "driftgate.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- range $key, $value := pick .Values "resources" "securityContext" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* A binding's subjects. */}}
{{- define "driftgate.subjects" -}}
- kind: ServiceAccount
  name: {{ include "driftgate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
