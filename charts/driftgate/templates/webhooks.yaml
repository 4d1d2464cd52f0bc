{{- /*
What every webhook has in common. Takes (list $ path).

Never add caBundle, not even empty: the server owns it by server-side apply,
and an upgrade would conflict with it or wipe it.
*/ -}}
{{- define "driftgate.webhook" -}}
{{- $path := last . -}}
{{- with first . -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
matchPolicy: Equivalent
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "driftgate.fullname" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
    port: {{ .Values.service.port }}
    path: {{ $path }}
{{- end -}}
{{- end -}}

{{- /*
A webhook that guards writes. Takes (list $ path).

Never add rules or matchConditions, not even empty, for the same reason.
*/ -}}
{{- define "driftgate.guard" -}}
{{ include "driftgate.webhook" . }}
{{- with first . }}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
        {{- prepend (.Values.webhook.excludeNamespaces | default list) .Release.Namespace | uniq | toYaml | nindent 8 }}
{{- end -}}
{{- end -}}

{{- /* Takes (list $ path). */ -}}
{{- define "driftgate.unmanagedWebhook" -}}
# Sees what people create, and always fails open. With unmanaged.mode: reject,
# the server sends those creates to the guard instead.
- name: unmanaged.driftgate.dev
  failurePolicy: Ignore
  {{- include "driftgate.guard" . | nindent 2 }}
{{- end -}}

{{- /* Without the first, AKS rewrites the selectors after every apply. The server reads the second. */ -}}
{{- define "driftgate.webhookAnnotations" -}}
{{- $ours := dict "admissions.enforcer/disabled" "true" -}}
{{- with .Values.webhook.excludeResources }}{{ $_ := set $ours "driftgate.dev/exclude-resources" (join "," .) }}{{ end -}}
{{- merge dict (.Values.webhook.annotations | default dict) $ours | toYaml -}}
{{- end -}}

# The server fills in rules, matchConditions and caBundle. Until it has, these
# webhooks match nothing, so a failed install blocks nobody.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "driftgate.fullname" . | quote }}
  labels:
    {{- include "driftgate.labels" . | nindent 4 }}
  annotations:
    {{- include "driftgate.webhookAnnotations" . | nindent 4 }}
webhooks:
  - name: guard.driftgate.dev
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    {{- include "driftgate.guard" (list . "/validate") | nindent 4 }}
{{- if not .Values.webhook.mutating }}
  {{- include "driftgate.unmanagedWebhook" (list . "/validate") | nindent 2 }}
{{- else }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "driftgate.mutatingName" . | quote }}
  labels:
    {{- include "driftgate.labels" . | nindent 4 }}
  annotations:
    {{- include "driftgate.webhookAnnotations" . | nindent 4 }}
webhooks:
  - name: guard.driftgate.dev
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    reinvocationPolicy: Never
    {{- include "driftgate.guard" (list . "/mutate") | nindent 4 }}
  # Keeps our annotations right when a trusted writer changes an object. It
  # always fails open, so that those writers never depend on driftgate.
  - name: tidy.driftgate.dev
    failurePolicy: Ignore
    reinvocationPolicy: Never
    {{- include "driftgate.guard" (list . "/mutate") | nindent 4 }}
  {{- include "driftgate.unmanagedWebhook" (list . "/mutate") | nindent 2 }}
    reinvocationPolicy: Never
{{- end }}
