# A plain Prometheus rule file. Scrape with honor_labels, since the namespace
# label of a drift metric is the drifted object's.
#
# Replicas are folded with "without (instance, pod)", which keeps any labels
# that tell your clusters apart.
groups:
  - name: driftgate
    rules:
      # Only the leader exports scan results. The 5m window bridges a change of
      # leader, which would otherwise restart the wait.
      - alert: DriftgateDriftPersists
        expr: |-
          max without (instance, pod) (
            max_over_time(driftgate_scan_objects{state=~"drifted|missing"}[5m])
          ) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The cluster has differed from git for 30 minutes.
          description: >-
            {{ $value }} {{ $labels.kind }} {{ $labels.state }}{{ with $labels.namespace }} in {{ . }}{{ end }}.
            Run "driftgate diff --source {{ $labels.source }}".

      # Secrets are unreadable unless you opt in, so they are no cause for alarm.
      - alert: DriftgateObjectsUnreadable
        expr: |-
          max without (instance, pod, namespace) (
            max_over_time(driftgate_scan_objects{state="unreadable", kind!="Secret"}[5m])
          ) > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: Scans cannot read a kind that git declares.
          description: Drift in {{ $labels.kind }} goes unseen by scans. Add its group to rbac.extraAPIGroups.

      # Also fires when no replica leads. Drop it if you turn scans off.
      - alert: DriftgateScanStalled
        expr: |-
          max without (instance, pod) (driftgate_scan_leader)
          unless
          time() - max without (instance, pod) (driftgate_scan_last_completion_timestamp_seconds) < 3600
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Scans are not finishing.
          description: Drift metrics are old or absent. See who holds the Lease, and read that replica's log.

      # A counter is born at 1, which increase() does not see: hence the "or".
      - alert: DriftgateBreakGlassUsed
        expr: |-
          sum without (instance, pod, action) (
            increase(driftgate_drift_total{action="break-glass"}[15m]) > 0
            or (
              driftgate_drift_total{action="break-glass"} > 0
              unless last_over_time(driftgate_drift_total{action="break-glass"}[1h] offset 15m)
            )
          )
        labels:
          severity: info
        annotations:
          summary: Someone changed a declared object under break-glass.
          description: >-
            The Events of the {{ $labels.kind }}{{ with $labels.namespace }} in {{ . }}{{ end }} say who and why.

      - alert: DriftgateApplierNotTrusted
        expr: |-
          sum without (instance, pod) (
            increase(driftgate_untrusted_applier_writes_total[15m]) > 0
            or (
              driftgate_untrusted_applier_writes_total > 0
              unless last_over_time(driftgate_untrusted_applier_writes_total[1h] offset 15m)
            )
          )
        labels:
          severity: warning
        annotations:
          summary: An untrusted user writes like an applier, and may be locked out.
          description: The log line "untrusted applier" names who writes like {{ $labels.applier }}, and how to trust them.

      - alert: DriftgateOwnersUnreadable
        expr: min without (instance, pod) (driftgate_owners_up) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An applier's owners cannot be watched.
          description: Without {{ $labels.kind }}, its ignore rules, tenants and inventory are unknown. The log says why.

      # The scanning replica can change, so each side takes the highest of them.
      - alert: DriftgateGuardedObjectsFell
        expr: |-
          max without (instance, pod) (max_over_time(driftgate_guarded_objects[2m]))
          < 0.7 * (max without (instance, pod) (max_over_time(driftgate_guarded_objects[1h])) >= 5)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Far fewer objects are guarded than an hour ago.
          description: Of what {{ $labels.applier }} applies, {{ $value }} objects are guarded now. `driftgate diff` says why the others are not.

      - alert: DriftgatePauseOverdue
        expr: max without (instance, pod) (max_over_time(driftgate_overdue_pauses[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An applier is still paused after its break-glass ended.
          description: Git is not being applied ({{ $value }} paused). "driftgate break-glass" lists the commands that resume it.

      - alert: DriftgateDown
        expr: absent(driftgate_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No driftgate replica can be scraped.
          description: If they are down, guarded writes go unreviewed, or are refused where failurePolicy is Fail.

      # Prometheus scrapes pods that are not ready too, so the alert above stays quiet.
      - alert: DriftgateNoReplicaReady
        expr: max without (instance, pod) (driftgate_ready) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No driftgate replica is ready.
          description: Guarded writes go unreviewed, or are refused where failurePolicy is Fail. /readyz says why.

      - alert: DriftgateReplicaNotReady
        expr: (driftgate_ready == 0) and ignoring (instance, pod) max without (instance, pod) (driftgate_ready) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A driftgate replica does not turn ready.
          description: A rollout may be waiting for a source that cannot be loaded. The replica's log and /readyz say why.

      - alert: DriftgateWebhookUnreachable
        expr: max without (instance, pod) (driftgate_webhook_reachable) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The API server does not call driftgate.
          description: Guarded writes go unreviewed, or are refused. The Event WebhookUnreachable names the likely cause.

      - alert: DriftgateLogLinesDropped
        expr: sum without (instance, pod) (increase(driftgate_log_lines_dropped_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Log lines are being dropped.
          description: A replica's standard error is not read, or too slowly. Reviews go on, and the metrics count every write.

      - alert: DriftgateRegistrationFailing
        expr: max without (instance, pod) (driftgate_registration_up) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No replica can update the webhook configurations.
          description: New kinds and a new CA will not be registered. If the configurations were deleted, nothing is guarded.

      # Certificates renew with a third of their life left: 30 days by default.
      - alert: DriftgateCertificateExpiring
        expr: min without (instance, pod) (driftgate_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A webhook certificate has less than a week left.
          description: Once the {{ $labels.certificate }} certificate expires, the API server cannot call driftgate.

      - alert: DriftgateReviewErrors
        expr: sum without (instance, pod, operation, verdict) (rate(driftgate_reviews_total{verdict="error"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Reviews keep ending in errors.
          description: The {{ $labels.webhook }} webhook cannot judge some requests. The log says why.

      - alert: DriftgateReviewsSlow
        expr: |-
          histogram_quantile(0.99,
            sum without (instance, pod) (rate(driftgate_review_duration_seconds_bucket[5m]))
          ) > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Reviews are holding up writes.
          description: One {{ $labels.webhook }} review in a hundred takes over half a second. Check the pods' CPU.

      - alert: DriftgateSourceStale
        expr: max without (instance, pod) (driftgate_source_stale) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A source has not loaded within maxStaleness.
          description: A replica cannot fetch or render {{ $labels.source }}. The log says why.

      - alert: DriftgateSourceHasBrokenFiles
        expr: max without (instance, pod) (driftgate_source_broken_files) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A source has files that cannot be read.
          description: The log names the broken files of {{ $labels.source }} ({{ $value }} in all).

      - alert: DriftgateSourceGuardsNothing
        expr: max without (instance, pod) (driftgate_source_findings{reason=~"empty|path-removed|override"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A source guards nothing.
          description: No object of {{ $labels.source }} is compared ({{ $labels.reason }}). Run "driftgate lint".

      - alert: DriftgateConfigInvalid
        expr: min without (instance, pod) (driftgate_config_valid) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The config file was refused.
          description: Running replicas keep the last good config, but a new one has none. Run "driftgate lint".

      - alert: DriftgateRuleFailing
        expr: |-
          sum without (instance, pod) (
            increase(driftgate_rule_errors_total[15m]) > 0
            or (
              driftgate_rule_errors_total > 0
              unless last_over_time(driftgate_rule_errors_total[1h] offset 15m)
            )
          )
        labels:
          severity: warning
        annotations:
          summary: An ignore rule fails when it runs.
          description: Rule {{ $labels.rule }} may not be ignoring what it should. Run "driftgate diff --explain".
