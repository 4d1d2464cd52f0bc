{{/* The server's config file: .Values.config, plus the shorthand's source. */}}
{{- define "driftgate.config" -}}
{{- $config := deepCopy (.Values.config | default dict) -}}
{{- $sources := $config.sources | default list -}}

{{- if .Values.repoURL -}}
  {{- $sources = prepend $sources (include "driftgate.mainSource" . | fromYaml) -}}
{{- else if or .Values.targetRevision .Values.path .Values.credentials.secretName -}}
  {{- fail "targetRevision, path and credentials belong to repoURL, which is not set" -}}
{{- end -}}

{{- if $sources -}}
  {{- $_ := set $config "sources" $sources -}}
{{- end -}}
{{- if not (hasKey $config "appliers") -}}
  {{- $_ := set $config "appliers" (list "argocd" "flux") -}}
{{- else if not (or $config.appliers $sources) -}}
  {{- fail "there is nothing to guard: name some config.appliers, or give a source" -}}
{{- end -}}

{{- $seen := dict -}}
{{- range $sources -}}
  {{- if hasKey $seen .name -}}
    {{- fail (printf "two sources are named %q (repoURL adds one named \"main\")" .name) -}}
  {{- end -}}
  {{- $_ := set $seen .name true -}}
  {{- /* The server refuses this too, but by then the password is in a ConfigMap. */ -}}
  {{- if regexMatch "(^| )[^/ ]+://[^/ ]*:[^/ ]*@" (print (.repoURL | default "") " " (dig "chart" "repoURL" "" .)) -}}
    {{- fail (printf "the repoURL of source %q holds a password: put it in a Secret, and see credentials and secretMounts in values.yaml" .name) -}}
  {{- end -}}
{{- end -}}

{{- toYaml $config -}}
{{- end }}

{{/* The built-in appliers that are followed, as a list. A row of your own with helmReleases counts as helm. */}}
{{- define "driftgate.appliers" -}}
{{- range (include "driftgate.config" . | fromYaml).appliers -}}
  {{- $entry := ternary (dict "use" .) . (kindIs "string" .) -}}
  {{- if or $entry.use $entry.helmReleases }}
- {{ $entry.use | default "helm" | quote }}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "driftgate.mainSource" -}}
{{- $source := dict "name" "main" -}}
{{- range $key, $value := pick .Values "repoURL" "targetRevision" "path" -}}
  {{- if $value }}{{ $_ := set $source $key $value }}{{ end -}}
{{- end -}}

{{- with $secret := .Values.credentials.secretName -}}
  {{- $https := regexMatch "^(?i)https?://" $source.repoURL -}}
  {{- $auth := dict -}}
  {{- range $use := ternary (list "username" "password" "ca") (list "sshKey" "knownHosts") $https -}}
    {{- with $key := get $.Values.credentials.keys $use -}}
      {{- $_ := set $auth (print $use "File") (printf "/etc/driftgate/secrets/%s/%s" $secret $key) -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set $source "auth" $auth -}}
{{- end -}}

{{- toYaml $source -}}
{{- end }}
