# Run with: promtool test rules tests/alerts/alerts_test.yaml
#
# Series have one sample a minute. An eval_time with no exp_alerts asserts silence.
rule_files:
  - ../../charts/driftgate/files/alerts.yaml
  - ../../charts/driftgate/files/optional-alerts.yaml
evaluation_interval: 1m

tests:
  - name: drift alerts after 30 minutes, across a change of leader, and clears
    interval: 1m
    input_series:
      - series: driftgate_scan_objects{pod="a", source="main", kind="Deployment", namespace="shop", state="drifted"}
        values: 2x15 stale
      - series: driftgate_scan_objects{pod="b", source="main", kind="Deployment", namespace="shop", state="drifted"}
        values: _x18 2x22 stale
      - series: driftgate_scan_objects{pod="b", source="main", kind="ClusterRole", state="missing"}
        values: 1x40 stale
      # Neither a commit that is not yet applied, nor drift that is soon repaired.
      - series: driftgate_scan_objects{pod="b", source="main", kind="Service", namespace="shop", state="pending"}
        values: 1x60
      - series: driftgate_scan_objects{pod="b", source="main", kind="Service", namespace="shop", state="drifted"}
        values: _x15 1x15 stale
    alert_rule_test:
      - {alertname: DriftgateDriftPersists, eval_time: 29m}
      - alertname: DriftgateDriftPersists
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, source: main, kind: Deployment, namespace: shop, state: drifted}
            exp_annotations:
              summary: The cluster has differed from git for 30 minutes.
              description: 2 Deployment drifted in shop. Run "driftgate diff --source main".
          - exp_labels: {severity: warning, source: main, kind: ClusterRole, state: missing}
            exp_annotations:
              summary: The cluster has differed from git for 30 minutes.
              description: 1 ClusterRole missing. Run "driftgate diff --source main".
      - {alertname: DriftgateDriftPersists, eval_time: 47m}

  - name: unmanaged objects alert after 30 minutes, and not if they soon go
    interval: 1m
    input_series:
      - series: driftgate_unmanaged_objects{pod="a", kind="RoleBinding", namespace="shop"}
        values: 2x40
      - series: driftgate_unmanaged_objects{pod="a", kind="ConfigMap", namespace="shop"}
        values: 1x15 stale
    alert_rule_test:
      - {alertname: DriftgateUnmanagedObjects, eval_time: 29m}
      - alertname: DriftgateUnmanagedObjects
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, kind: RoleBinding, namespace: shop}
            exp_annotations:
              summary: People have made objects beside those in git.
              description: 2 RoleBinding unmanaged in shop. Run "driftgate diff" with the server's config.

  - name: an unreadable kind alerts once for all namespaces, unless it is Secret
    interval: 1m
    input_series:
      - series: driftgate_scan_objects{pod="a", source="main", kind="Widget", namespace="shop", state="unreadable"}
        values: 3x40
      - series: driftgate_scan_objects{pod="a", source="main", kind="Widget", namespace="blog", state="unreadable"}
        values: 1x40
      - series: driftgate_scan_objects{pod="a", source="main", kind="Secret", namespace="shop", state="unreadable"}
        values: 1x40
    alert_rule_test:
      - {alertname: DriftgateObjectsUnreadable, eval_time: 29m}
      - alertname: DriftgateObjectsUnreadable
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: info, source: main, kind: Widget, state: unreadable}
            exp_annotations:
              summary: Scans cannot read a kind that git declares.
              description: Drift in Widget goes unseen by scans. Add its group to rbac.extraAPIGroups.
      - {alertname: DriftgateDriftPersists, eval_time: 31m}

  - name: scans stall when the leader is stuck, or when there is none
    interval: 1m
    input_series:
      - {series: 'driftgate_scan_leader{cluster="well", pod="a"}', values: 1x100}
      - {series: 'driftgate_scan_leader{cluster="well", pod="b"}', values: 0x100}
      - {series: 'driftgate_scan_last_completion_timestamp_seconds{cluster="well", pod="a"}', values: 0+60x100}
      - {series: 'driftgate_scan_leader{cluster="stuck", pod="a"}', values: 1x100}
      - {series: 'driftgate_scan_last_completion_timestamp_seconds{cluster="stuck", pod="a"}', values: 60x100}
      - {series: 'driftgate_scan_leader{cluster="leaderless", pod="a"}', values: 0x100}
    alert_rule_test:
      - {alertname: DriftgateScanStalled, eval_time: 29m}
      - alertname: DriftgateScanStalled
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: leaderless}
            exp_annotations: &stalled
              summary: Scans are not finishing.
              description: Drift metrics are old or absent. See who holds the Lease, and read that replica's log.
      - alertname: DriftgateScanStalled
        eval_time: 95m
        exp_alerts:
          - {exp_labels: {severity: warning, cluster: leaderless}, exp_annotations: *stalled}
          - {exp_labels: {severity: warning, cluster: stuck}, exp_annotations: *stalled}

  - name: break-glass alerts on its first use and on a later one
    interval: 1m
    input_series:
      - series: driftgate_drift_total{pod="a", source="main", kind="Deployment", namespace="shop", action="break-glass"}
        values: _x10 1x39 2x30
      - series: driftgate_drift_total{pod="a", source="main", kind="Deployment", namespace="shop", action="reject"}
        values: 0+1x80
    alert_rule_test:
      - {alertname: DriftgateBreakGlassUsed, eval_time: 9m}
      - alertname: DriftgateBreakGlassUsed
        eval_time: 11m
        exp_alerts: &break-glass
          - exp_labels: {severity: info, source: main, kind: Deployment, namespace: shop}
            exp_annotations:
              summary: Someone changed a declared object under break-glass.
              description: The Events of the Deployment in shop say who and why.
      - {alertname: DriftgateBreakGlassUsed, eval_time: 30m}
      - {alertname: DriftgateBreakGlassUsed, eval_time: 51m, exp_alerts: *break-glass}
      - {alertname: DriftgateBreakGlassUsed, eval_time: 70m}

  - name: down means every replica
    interval: 1m
    input_series:
      - {series: 'driftgate_build_info{pod="a"}', values: 1x2 stale}
      - {series: 'driftgate_build_info{pod="b"}', values: 1x20 stale}
    alert_rule_test:
      - {alertname: DriftgateDown, eval_time: 24m}
      - alertname: DriftgateDown
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No driftgate replica can be scraped.
              description: If they are down, guarded writes go unreviewed, or are refused where failurePolicy is Fail.

  - name: one replica that can register is enough
    interval: 1m
    input_series:
      - {series: 'driftgate_registration_up{pod="a"}', values: 0x40}
      - {series: 'driftgate_registration_up{pod="b"}', values: 1x19 0x20}
    alert_rule_test:
      - {alertname: DriftgateRegistrationFailing, eval_time: 29m}
      - alertname: DriftgateRegistrationFailing
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica can update the webhook configurations.
              description: New kinds and a new CA will not be registered. If the configurations were deleted, nothing is guarded.

  - name: a certificate alerts in its last week, until every replica has the new one
    interval: 1m
    input_series:
      # 606000 is a week and 20 minutes; 7776000 is 90 days.
      - {series: 'driftgate_certificate_expiry_timestamp_seconds{pod="a", certificate="leaf"}', values: 606000x49 7776000x10}
      - {series: 'driftgate_certificate_expiry_timestamp_seconds{pod="b", certificate="leaf"}', values: 7776000x60}
      - {series: 'driftgate_certificate_expiry_timestamp_seconds{pod="a", certificate="ca"}', values: 7776000x60}
    alert_rule_test:
      - {alertname: DriftgateCertificateExpiring, eval_time: 30m}
      - alertname: DriftgateCertificateExpiring
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, certificate: leaf}
            exp_annotations:
              summary: A webhook certificate has less than a week left.
              description: Once the leaf certificate expires, the API server cannot call driftgate.
      - {alertname: DriftgateCertificateExpiring, eval_time: 51m}

  - name: steady review errors alert, but not one error, nor rejections
    interval: 1m
    input_series:
      - {series: 'driftgate_reviews_total{pod="a", webhook="mutate", operation="UPDATE", verdict="error"}', values: 0+1x20}
      - {series: 'driftgate_reviews_total{pod="a", webhook="validate", operation="DELETE", verdict="error"}', values: 0 1x20}
      - {series: 'driftgate_reviews_total{pod="a", webhook="validate", operation="DELETE", verdict="rejected"}', values: 0+9x20}
    alert_rule_test:
      - {alertname: DriftgateReviewErrors, eval_time: 14m}
      - alertname: DriftgateReviewErrors
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, webhook: mutate}
            exp_annotations:
              summary: Reviews keep ending in errors.
              description: The mutate webhook cannot judge some requests. The log says why.

  - name: slow reviews alert, but not fast ones
    interval: 1m
    input_series:
      - {series: 'driftgate_review_duration_seconds_bucket{pod="a", webhook="mutate", le="0.5"}', values: 0+90x20}
      - {series: 'driftgate_review_duration_seconds_bucket{pod="a", webhook="mutate", le="1"}', values: 0+100x20}
      - {series: 'driftgate_review_duration_seconds_bucket{pod="a", webhook="mutate", le="+Inf"}', values: 0+100x20}
      - {series: 'driftgate_review_duration_seconds_bucket{pod="a", webhook="validate", le="0.5"}', values: 0+999x20}
      - {series: 'driftgate_review_duration_seconds_bucket{pod="a", webhook="validate", le="1"}', values: 0+1000x20}
      - {series: 'driftgate_review_duration_seconds_bucket{pod="a", webhook="validate", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - {alertname: DriftgateReviewsSlow, eval_time: 14m}
      - alertname: DriftgateReviewsSlow
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, webhook: mutate}
            exp_annotations:
              summary: Reviews are holding up writes.
              description: One mutate review in a hundred takes over half a second. Check the pods' CPU.

  - name: a source that is stale on any replica alerts
    interval: 1m
    input_series:
      - {series: 'driftgate_source_stale{pod="a", source="main"}', values: 0x9 1x10}
      - {series: 'driftgate_source_stale{pod="b", source="main"}', values: 0x20}
      - {series: 'driftgate_source_stale{pod="a", source="apps"}', values: 0x20}
    alert_rule_test:
      - {alertname: DriftgateSourceStale, eval_time: 14m}
      - alertname: DriftgateSourceStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, source: main}
            exp_annotations:
              summary: A source has not loaded within maxStaleness.
              description: A replica cannot fetch or render main. The log says why.

  - name: broken files alert unless they are soon mended
    interval: 1m
    input_series:
      - {series: 'driftgate_source_broken_files{pod="a", source="main"}', values: 2x20}
      - {series: 'driftgate_source_broken_files{pod="b", source="main"}', values: 2x20}
      - {series: 'driftgate_source_broken_files{pod="a", source="apps"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: DriftgateSourceHasBrokenFiles, eval_time: 14m}
      - alertname: DriftgateSourceHasBrokenFiles
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, source: main}
            exp_annotations:
              summary: A source has files that cannot be read.
              description: The log names the broken files of main (2 in all).

  - name: a config that any replica refused alerts
    interval: 1m
    input_series:
      - {series: 'driftgate_config_valid{pod="a"}', values: 1x9 0x10}
      - {series: 'driftgate_config_valid{pod="b"}', values: 1x20}
    alert_rule_test:
      - {alertname: DriftgateConfigInvalid, eval_time: 14m}
      - alertname: DriftgateConfigInvalid
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The config file was refused.
              description: Running replicas keep the last good config, but a new one has none. Run "driftgate lint".

  - name: a rule alerts on its first error and on a later one, but not after missed scrapes
    interval: 1m
    input_series:
      - {series: 'driftgate_rule_errors_total{pod="a", rule="ports"}', values: _x10 1x39 2x19 _x20 2x10}
      - {series: 'driftgate_rule_errors_total{pod="a", rule="sound"}', values: 0x100}
    alert_rule_test:
      - {alertname: DriftgateRuleFailing, eval_time: 9m}
      - alertname: DriftgateRuleFailing
        eval_time: 11m
        exp_alerts: &rule-failing
          - exp_labels: {severity: warning, rule: ports}
            exp_annotations:
              summary: An ignore rule fails when it runs.
              description: Rule ports may not be ignoring what it should. Run "driftgate diff --explain".
      - {alertname: DriftgateRuleFailing, eval_time: 30m}
      - {alertname: DriftgateRuleFailing, eval_time: 51m, exp_alerts: *rule-failing}
      - {alertname: DriftgateRuleFailing, eval_time: 95m}

  - name: the first write of an untrusted applier alerts, until they stop
    interval: 1m
    input_series:
      - series: driftgate_untrusted_applier_writes_total{pod="a", applier="argocd"}
        values: _x10 1x60
    alert_rule_test:
      - {alertname: DriftgateApplierNotTrusted, eval_time: 9m}
      - alertname: DriftgateApplierNotTrusted
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, applier: argocd}
            exp_annotations:
              summary: An untrusted user writes like an applier, and may be locked out.
              description: The log line "untrusted applier" names who writes like argocd, and how to trust them.
      - {alertname: DriftgateApplierNotTrusted, eval_time: 30m}

  - name: owners that one replica cannot read alert after 15 minutes
    interval: 1m
    input_series:
      - series: driftgate_owners_up{pod="a", kind="Kustomization"}
        values: 1x30
      - series: driftgate_owners_up{pod="b", kind="Kustomization"}
        values: 0x30
    alert_rule_test:
      - {alertname: DriftgateOwnersUnreadable, eval_time: 14m}
      - alertname: DriftgateOwnersUnreadable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Kustomization}
            exp_annotations:
              summary: An applier's owners cannot be watched.
              description: Without Kustomization, its ignore rules, tenants and inventory are unknown. The log says why.

  - name: a pause alerts once it is ten minutes overdue, through a change of leader
    interval: 1m
    input_series:
      - {series: 'driftgate_overdue_pauses{pod="a"}', values: 0x9 1x4 stale}
      - {series: 'driftgate_overdue_pauses{pod="b"}', values: _x17 1x9 0x20}
    alert_rule_test:
      - {alertname: DriftgatePauseOverdue, eval_time: 19m}
      - alertname: DriftgatePauseOverdue
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An applier is still paused after its break-glass ended.
              description: Git is not being applied (1 paused). "driftgate break-glass" lists the commands that resume it.
      - {alertname: DriftgatePauseOverdue, eval_time: 35m}

  - name: a source that guards nothing alerts, and a lesser finding does not
    interval: 1m
    input_series:
      - series: driftgate_source_findings{pod="a", source="main", reason="path-removed"}
        values: 1x30
      - series: driftgate_source_findings{pod="a", source="apps", reason="jsonnet"}
        values: 1x30
    alert_rule_test:
      - alertname: DriftgateSourceGuardsNothing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, source: main, reason: path-removed}
            exp_annotations:
              summary: A source guards nothing.
              description: No object of main is compared (path-removed). Run "driftgate lint".

  - name: a sharp fall in guarded objects alerts for an hour, and neither a small one nor a change of leader does
    interval: 1m
    input_series:
      - {series: 'driftgate_guarded_objects{pod="a", applier="argocd"}', values: 100x9 stale}
      - {series: 'driftgate_guarded_objects{pod="b", applier="argocd"}', values: _x12 100x7 20x80}
      - {series: 'driftgate_guarded_objects{pod="b", applier="flux"}', values: 100x19 80x80}
    alert_rule_test:
      - {alertname: DriftgateGuardedObjectsFell, eval_time: 19m}
      - alertname: DriftgateGuardedObjectsFell
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, applier: argocd}
            exp_annotations:
              summary: Far fewer objects are guarded than an hour ago.
              description: Of what argocd applies, 20 objects are guarded now. `driftgate diff` says why the others are not.
      - {alertname: DriftgateGuardedObjectsFell, eval_time: 90m}

  - name: replicas that are scraped but not ready
    interval: 1m
    input_series:
      - {series: 'driftgate_ready{pod="a"}', values: 0x40}
      - {series: 'driftgate_ready{pod="b"}', values: 1x19 0x20}
    alert_rule_test:
      - {alertname: DriftgateReplicaNotReady, eval_time: 14m}
      - alertname: DriftgateReplicaNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, pod: a}
            exp_annotations:
              summary: A driftgate replica does not turn ready.
              description: A rollout may be waiting for a source that cannot be loaded. The replica's log and /readyz say why.
      - {alertname: DriftgateNoReplicaReady, eval_time: 21m}
      - {alertname: DriftgateReplicaNotReady, eval_time: 23m}
      - alertname: DriftgateNoReplicaReady
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No driftgate replica is ready.
              description: Guarded writes go unreviewed, or are refused where failurePolicy is Fail. /readyz says why.

  - name: one replica whose check passes is enough
    interval: 1m
    input_series:
      - {series: 'driftgate_webhook_reachable{pod="a"}', values: 0x20}
      - {series: 'driftgate_webhook_reachable{pod="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: DriftgateWebhookUnreachable, eval_time: 11m}
      - alertname: DriftgateWebhookUnreachable
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The API server does not call driftgate.
              description: Guarded writes go unreviewed, or are refused. The Event WebhookUnreachable names the likely cause.

  - name: dropped log lines alert for a while
    interval: 1m
    input_series:
      - {series: 'driftgate_log_lines_dropped_total{pod="a"}', values: 0x9 70x30}
    alert_rule_test:
      - {alertname: DriftgateLogLinesDropped, eval_time: 9m}
      - alertname: DriftgateLogLinesDropped
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Log lines are being dropped.
              description: A replica's standard error is not read, or too slowly. Reviews go on, and the metrics count every write.
      - {alertname: DriftgateLogLinesDropped, eval_time: 30m}
