# Like alerts.yaml, but the chart makes only those that are named in
# prometheusRule.enabledAlerts.
groups:
  - name: driftgate-optional
    rules:
      # Most clusters begin with some. Switch it on once each is in git or in
      # unmanaged.ignore. The 5m window bridges a change of leader.
      - alert: DriftgateUnmanagedObjects
        expr: |-
          max without (instance, pod) (max_over_time(driftgate_unmanaged_objects[5m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: People have made objects beside those in git.
          description: >-
            {{ $value }} {{ $labels.kind }} unmanaged{{ with $labels.namespace }} in {{ . }}{{ end }}.
            Run "driftgate diff" with the server's config.
