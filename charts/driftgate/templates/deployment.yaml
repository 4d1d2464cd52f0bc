{{- $name := include "driftgate.fullname" . -}}
{{- $tls := .Values.tls -}}
{{- $builtinTLS := eq $tls.provider "builtin" -}}
{{- $secrets := append (.Values.secretMounts | default list) .Values.credentials.secretName | compact | uniq -}}
{{- $hasSources := (include "driftgate.config" . | fromYaml).sources -}}
{{- /* ssh refuses to run for a user id that /etc/passwd lacks, and the image has only this one. */ -}}
{{- $needsPasswd := and $hasSources (ne (dig "runAsUser" (dig "runAsUser" 0 (.Values.podSecurityContext | default dict)) (.Values.securityContext | default dict) | int) 65532) -}}
{{- if and (eq $tls.provider "secret") (not $tls.secret.name) -}}
  {{- fail "tls.provider is secret, so tls.secret.name is required" -}}
{{- end -}}
{{- if eq (int .Values.ports.webhook) (int .Values.ports.metrics) -}}
  {{- fail "ports.webhook and ports.metrics must differ" -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "driftgate.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "driftgate.selectorLabels" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      # An extra pod might find no node with the ports free.
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 1
      maxUnavailable: 0
      {{- end }}
  template:
    metadata:
      labels:
        {{- include "driftgate.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "driftgate.podSpec" . | nindent 6 }}
      # The drain, up to 10 s for requests in flight, and 5 s to spare.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 15 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- if $needsPasswd }}
      initContainers:
        - name: passwd
          {{- include "driftgate.container" . | nindent 10 }}
          command:
            - sh
            - -c
            - echo "driftgate:x:$(id -u):$(id -g)::/home/driftgate:/usr/sbin/nologin" > /mnt/passwd
          volumeMounts:
            - name: passwd
              mountPath: /mnt
      {{- end }}
      containers:
        - name: driftgate
          {{- include "driftgate.container" . | nindent 10 }}
          args:
            - serve
            - --config=/etc/driftgate/config/config.yaml
            - --config-map={{ $name }}
            - --listen={{ .Values.listenAddress }}:{{ .Values.ports.webhook }}
            - --metrics-listen={{ .Values.listenAddress }}:{{ .Values.ports.metrics }}
            {{- include "driftgate.webhookArgs" . | nindent 12 }}
            {{- if $builtinTLS }}
            - --tls-secret={{ include "driftgate.tlsSecretName" . }}
            - --service={{ $name }}
            - --cert-lifetime={{ $tls.lifetime }}
            {{- else }}
            - --tls-cert=/etc/driftgate/tls/tls.crt
            - --tls-key=/etc/driftgate/tls/tls.key
            {{- with ternary $tls.secret.caKey "ca.crt" (eq $tls.provider "secret") }}
            - --tls-ca=/etc/driftgate/tls/{{ . }}
            {{- end }}
            {{- end }}
            {{- if $tls.clientCA }}
            - --client-ca=/etc/driftgate/config/client-ca.crt
            {{- end }}
            - --lease={{ $name }}
            {{- if $hasSources }}
            - --cache-dir=/var/cache/driftgate
            {{- else }}
            # Small, but every pod has it. It serves a source that is added, if the image has git.
            - --cache-dir=/dev/shm
            {{- end }}
            - --drain={{ .Values.drainSeconds }}s
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
            {{- if $hasSources }}
            - name: HOME
              value: /home/driftgate
            - name: TMPDIR
              value: /tmp
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: webhook
              containerPort: {{ .Values.ports.webhook }}
            - name: metrics
              containerPort: {{ .Values.ports.metrics }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 3
            failureThreshold: 6
          # With a subPath, the kubelet would stop updating the files that the server reloads.
          volumeMounts:
            - name: config
              mountPath: /etc/driftgate/config
              readOnly: true
            {{- if not $builtinTLS }}
            - name: tls
              mountPath: /etc/driftgate/tls
              readOnly: true
            {{- end }}
            {{- range $i, $secret := $secrets }}
            - name: secret-{{ $i }}
              mountPath: /etc/driftgate/secrets/{{ $secret }}
              readOnly: true
            {{- end }}
            {{- if $hasSources }}
            - name: cache
              mountPath: /var/cache/driftgate
            - name: home
              mountPath: /home/driftgate
            - name: tmp
              mountPath: /tmp
            {{- end }}
            {{- if $needsPasswd }}
            - name: passwd
              mountPath: /etc/passwd
              subPath: passwd
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ $name | quote }}
        {{- if not $builtinTLS }}
        - name: tls
          secret:
            secretName: {{ include "driftgate.tlsSecretName" . | quote }}
        {{- end }}
        {{- range $i, $secret := $secrets }}
        - name: secret-{{ $i }}
          secret:
            secretName: {{ $secret | quote }}
        {{- end }}
        {{- /* Only clones and renders need these, and `kubectl drain` stops at a pod that has one. */}}
        {{- if $hasSources }}
        - name: cache
          emptyDir: {}
        - name: home
          emptyDir: {}
        - name: tmp
          emptyDir: {}
        {{- end }}
        {{- if $needsPasswd }}
        - name: passwd
          emptyDir: {}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "driftgate.selectorLabels" $ | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
        {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
