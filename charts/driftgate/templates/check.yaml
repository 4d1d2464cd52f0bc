{{- $name := include "driftgate.fullname" . -}}
# For driftgate's own objects, and no others. The server fills in caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}-check
  labels:
    {{- include "driftgate.labels" . | nindent 4 }}
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  # Gets only the dry run by which the server proves that it is called. It fails
  # closed so that the API server says why a call failed.
  - name: check.driftgate.dev
    failurePolicy: Fail
    {{- include "driftgate.webhook" (list . "/check") | nindent 4 }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    objectSelector:
      matchLabels:
        driftgate.dev/check: "true"
    rules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [CREATE]
        scope: Namespaced
  # Refuses a config that the replicas could not restart with. It fails open, so
  # that the config can be mended while none answers.
  - name: config.driftgate.dev
    failurePolicy: Ignore
    {{- include "driftgate.webhook" (list . "/config") | nindent 4 }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    matchConditions:
      - name: own-config
        expression: request.name == {{ $name | quote }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [UPDATE]
        scope: Namespaced
