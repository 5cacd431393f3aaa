# docs/runbook.md explains each alert. `promtool test rules rules.test.yml` checks them.
groups:
  # One group, so that each alert sees the counts of the same evaluation.
  - name: sae-monitor
    rules:
      # increase() misses what a counter held at its first scrape, such as a new app's first burst.
      # So a new series counts in full, unless it only looks new because its process went unscraped.
      - record: instance:sae_monitor_seen_from_zero:present
        expr: |
          up{job=~"sae-monitor.*"} offset 5m == 1
          or time() - process_start_time_seconds{job=~"sae-monitor.*"} < 600
      - record: app_outcome:sae_monitor_records:increase5m
        expr: |
          sum by (app, outcome) (
            (sae_monitor_records_total unless sae_monitor_records_total offset 5m)
              and on (job, instance) instance:sae_monitor_seen_from_zero:present
            or increase(sae_monitor_records_total[5m])
          )
      - record: app:sae_monitor_alerts:increase5m
        expr: |
          sum by (app) (
            (sae_monitor_alerts_total unless sae_monitor_alerts_total offset 5m)
              and on (job, instance) instance:sae_monitor_seen_from_zero:present
            or increase(sae_monitor_alerts_total[5m])
          )
      - record: app:sae_monitor_responses:increase5m
        expr: |
          sum by (app) (
            (sae_monitor_responses_total unless sae_monitor_responses_total offset 5m)
              and on (job, instance) instance:sae_monitor_seen_from_zero:present
            or increase(sae_monitor_responses_total[5m])
          )
      - record: app_reason:sae_monitor_rag_triggers:increase5m
        expr: |
          sum by (app, reason) (
            (sae_monitor_rag_triggers_total unless sae_monitor_rag_triggers_total offset 5m)
              and on (job, instance) instance:sae_monitor_seen_from_zero:present
            or increase(sae_monitor_rag_triggers_total[5m])
          )
      - record: app_gap:sae_monitor_gaps:increase5m
        expr: |
          sum by (app, gap) (
            (sae_monitor_gaps_total unless sae_monitor_gaps_total offset 5m)
              and on (job, instance) instance:sae_monitor_seen_from_zero:present
            or increase(sae_monitor_gaps_total[5m])
          )
      - record: cause:sae_monitor_dead_letters:increase5m
        expr: |
          sum by (cause) (
            (sae_monitor_dead_letters_total unless sae_monitor_dead_letters_total offset 5m)
              and on (job, instance) instance:sae_monitor_seen_from_zero:present
            or increase(sae_monitor_dead_letters_total[5m])
          )
      - record: topic:sae_monitor_skipped_records:increase5m
        expr: |
          sum by (topic) (
            (sae_monitor_skipped_records_total unless sae_monitor_skipped_records_total offset 5m)
              and on (job, instance) instance:sae_monitor_seen_from_zero:present
            or increase(sae_monitor_skipped_records_total[5m])
          )
      - record: kind_outcome:sae_monitor_refused_events:increase5m
        expr: |
          sum by (kind, outcome) (
            (sae_monitor_refused_events_total unless sae_monitor_refused_events_total offset 5m)
              and on (job, instance) instance:sae_monitor_seen_from_zero:present
            or increase(sae_monitor_refused_events_total[5m])
          )
      - record: app_action:sae_monitor_checks:increase5m
        expr: |
          sum by (app, action) (
            (sae_monitor_actions_total{job="sae-monitor-guardrail"} unless sae_monitor_actions_total offset 5m)
              and on (job, instance) instance:sae_monitor_seen_from_zero:present
            or increase(sae_monitor_actions_total{job="sae-monitor-guardrail"}[5m])
          )
      - record: app:sae_monitor_records:increase5m
        expr: sum by (app) (app_outcome:sae_monitor_records:increase5m)

      # The lesser of flagged records and alerts: neither resent history nor one long record is a burst.
      - record: app:sae_monitor_findings:increase5m
        expr: |
          sum by (app) (app_outcome:sae_monitor_records:increase5m{outcome="flagged"})
            < app:sae_monitor_alerts:increase5m
          or app:sae_monitor_alerts:increase5m

      # An app's usual share is that of the day up to an hour ago. With little history it is near 1%.
      # It is capped, so that a long incident never becomes usual.
      - record: app:sae_monitor_findings:usual_ratio
        expr: |
          clamp_max(
            (sum_over_time(app:sae_monitor_findings:increase5m[1d:5m] offset 1h) + 2)
              / (sum_over_time(app:sae_monitor_records:increase5m[1d:5m] offset 1h) + 200),
            0.05
          )
          or app:sae_monitor_records:increase5m * 0 + 0.01
      - record: app:sae_monitor_findings:expected5m
        expr: app:sae_monitor_records:increase5m * app:sae_monitor_findings:usual_ratio

      # Chatbots differ widely in how often they trigger, so with little history this is near a half.
      - record: app_reason:sae_monitor_rag_triggers:usual_ratio
        expr: |
          (sum_over_time(app_reason:sae_monitor_rag_triggers:increase5m[1d:5m] offset 1h) + 10)
            / on (app) group_left ()
              (sum_over_time(app:sae_monitor_responses:increase5m[1d:5m] offset 1h) + 20)
          or app_reason:sae_monitor_rag_triggers:increase5m * 0 + 0.5
      - record: app_reason:sae_monitor_rag_triggers:expected5m
        expr: |
          app_reason:sae_monitor_rag_triggers:usual_ratio
            * on (app) group_left app:sae_monitor_responses:increase5m

      # Reviewers work in the queue of `review` if there is one, and otherwise in a guardrail's own.
      - record: queue:sae_monitor_review_open_alerts:max
        expr: |
          max(sae_monitor_review_alerts{status="open", job="sae-monitor-review"})
          or max(sae_monitor_review_alerts{status="open", job="sae-monitor-guardrail"}) unless on () last_over_time(up{job="sae-monitor-review"}[7d])
      - record: queue:sae_monitor_review_oldest_open_seconds:max
        expr: |
          max(sae_monitor_review_oldest_open_seconds{job="sae-monitor-review"})
          or max(sae_monitor_review_oldest_open_seconds{job="sae-monitor-guardrail"}) unless on () last_over_time(up{job="sae-monitor-review"}[7d])

      # Twice the expected count, plus a margin for chance that matters most in thin traffic.
      - alert: SaeMonitorBiasSpike
        expr: |
          app:sae_monitor_findings:increase5m >= 5
            > 2 * app:sae_monitor_findings:expected5m + 3 * sqrt(app:sae_monitor_findings:expected5m) + 3
        labels: {severity: critical, audience: risk}
        annotations:
          summary: A burst of biased text.
          description: >-
            {{ $value | printf "%.0f" }} records of app {{ $labels.app }} raised bias alerts in 5 minutes,
            far above its usual rate.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorbiasspike'

      - alert: SaeMonitorBiasElevated
        expr: |
          sum_over_time(app:sae_monitor_findings:increase5m[1h:5m]) >= 5
            > 2 * sum_over_time(app:sae_monitor_findings:expected5m[1h:5m])
            + 3 * sqrt(sum_over_time(app:sae_monitor_findings:expected5m[1h:5m])) + 3
        labels: {severity: warning, audience: risk}
        annotations:
          summary: More biased text than usual over the last hour.
          description: >-
            {{ $value | printf "%.0f" }} records of app {{ $labels.app }} raised bias alerts in an hour.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorbiaselevated'

      # Twice the usual share, or 15 points above it if that is less, plus a margin for chance.
      - alert: SaeMonitorTriggerSpike
        expr: |
          app_reason:sae_monitor_rag_triggers:increase5m
            > app_reason:sae_monitor_rag_triggers:expected5m
            * (1 + clamp_max(0.15 / app_reason:sae_monitor_rag_triggers:usual_ratio, 1))
            + 3 * sqrt(app_reason:sae_monitor_rag_triggers:expected5m) + 5
        for: 2m
        labels: {severity: warning, audience: risk}
        annotations:
          summary: Many more answers than usual need grounding.
          description: >-
            {{ $value | printf "%.0f" }} answers of app {{ $labels.app }} triggered for {{ $labels.reason }}
            in 5 minutes.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitortriggerspike'

      # The thresholds come from `python -m benchmarks.drift DATA --calibrate`.
      - alert: SaeMonitorDrift
        expr: |
          max(sae_monitor_drift_distance) > 0.13
          or max(sae_monitor_drift_reconstruction_error / sae_monitor_drift_reference_error) > 1.25
        for: 30m
        labels: {severity: warning, audience: risk}
        annotations:
          summary: Traffic is unlike the text that the profile was calibrated on.
          description: >-
            Scores may be less reliable. The risk dashboard names the features that moved most.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitordrift'

      - alert: SaeMonitorGaps
        expr: |
          app_gap:sae_monitor_gaps:increase5m >= 10 > on (app) group_left 0.05 * app:sae_monitor_records:increase5m
          or sum_over_time(app_gap:sae_monitor_gaps:increase5m[1h:5m]) >= 10
            > on (app) group_left 0.05 * sum_over_time(app:sae_monitor_records:increase5m[1h:5m])
        labels: {severity: warning, audience: risk}
        annotations:
          summary: Part of the traffic is not being judged.
          description: >-
            Over 5% of the records of app {{ $labels.app }} have the gap {{ $labels.gap }}.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorgaps'

      # A tombstone has no text to miss.
      - alert: SaeMonitorDeadLetters
        expr: max_over_time(cause:sae_monitor_dead_letters:increase5m{cause!="tombstone"}[1h]) > 0
        labels: {severity: warning, audience: operations}
        annotations:
          summary: Some records could not be scored.
          description: >-
            Records were dead-lettered in the last hour, with the cause {{ $labels.cause }}.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitordeadletters'

      - alert: SaeMonitorDeadLetterSpike
        expr: |
          sum(cause:sae_monitor_dead_letters:increase5m{cause!="tombstone"}) >= 10
            > 0.05 * sum(app:sae_monitor_records:increase5m)
        labels: {severity: critical, audience: operations}
        annotations:
          summary: Over 5% of records cannot be scored.
          description: >-
            {{ $value | printf "%.0f" }} records were dead-lettered in 5 minutes.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitordeadletterspike'

      - alert: SaeMonitorRecordsSkipped
        expr: max_over_time(topic:sae_monitor_skipped_records:increase5m[1h]) > 0
        labels: {severity: critical, audience: risk}
        annotations:
          summary: Kafka deleted records before they were scored.
          description: >-
            In the last hour, the workers found that unread records of {{ $labels.topic }} were gone.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorrecordsskipped'

      - alert: SaeMonitorAlertsRefused
        expr: max_over_time(kind_outcome:sae_monitor_refused_events:increase5m{kind="alert", outcome="dead_letter"}[1h]) > 0
        labels: {severity: critical, audience: risk}
        annotations:
          summary: Alerts are not reaching the review queue.
          description: >-
            In the last hour, the alerts topic refused alerts for good. They are on the dead-letter topic.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitoralertsrefused'

      - alert: SaeMonitorEventsRefused
        expr: max_over_time(kind_outcome:sae_monitor_refused_events:increase5m[1h]) > 0
        labels: {severity: warning, audience: operations}
        annotations:
          summary: A topic refuses some events for good.
          description: >-
            In the last hour, events of the kind {{ $labels.kind }} were refused, with the outcome {{ $labels.outcome }}.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitoreventsrefused'

      - alert: SaeMonitorLag
        expr: |
          sum(max by (topic, partition) (sae_monitor_consumer_lag_records{job="sae-monitor"})) > 100
            > 60 * sum(rate(sae_monitor_records_total{job="sae-monitor"}[5m]))
        for: 10m
        labels: {severity: warning, audience: operations}
        annotations:
          summary: The workers are over a minute of work behind.
          description: >-
            {{ $value | printf "%.0f" }} records are waiting.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorlag'

      - alert: SaeMonitorStalled
        expr: |
          sum by (instance) (sae_monitor_consumer_lag_records{job="sae-monitor"}) > 0
          unless sum by (instance) (rate(sae_monitor_records_total[2m])) > 0
        for: 5m
        labels: {severity: critical, audience: operations}
        annotations:
          summary: A worker has records to score and finishes none.
          description: >-
            {{ $labels.instance }} has {{ $value | printf "%.0f" }} records waiting.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorstalled'

      # Lag cannot show this: a worker that hears nothing learns of no new records.
      - alert: SaeMonitorKafkaLost
        expr: time() - sae_monitor_kafka_last_contact_timestamp_seconds{job!="sae-monitor-review"} > 60
        for: 2m
        labels: {severity: critical, audience: operations}
        annotations:
          summary: A worker cannot reach Kafka.
          description: >-
            {{ $labels.instance }} has had no answer from its brokers for {{ $value | humanizeDuration }}.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorkafkalost'

      - alert: SaeMonitorLatency
        expr: |
          histogram_quantile(0.95, sum by (job, le) (rate(sae_monitor_latency_seconds_bucket[5m]))) > 10
          and sum by (job) (increase(sae_monitor_latency_seconds_count[5m])) >= 20
        for: 10m
        labels: {severity: warning, audience: operations}
        annotations:
          summary: Verdicts are late.
          description: >-
            One record in twenty takes over {{ $value | humanizeDuration }} from arrival to its last output.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorlatency'

      - alert: SaeMonitorWorkerDown
        expr: up{job=~"sae-monitor.*"} == 0
        for: 3m
        labels: {severity: warning, audience: operations}
        annotations:
          summary: A server does not answer.
          description: >-
            {{ $labels.instance }} has not been scraped for 3 minutes.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorworkerdown'

      - alert: SaeMonitorWorkerRestarting
        expr: changes(process_start_time_seconds{job=~"sae-monitor.*"}[30m]) >= 3
        labels: {severity: warning, audience: operations}
        annotations:
          summary: A server keeps restarting.
          description: >-
            {{ $labels.instance }} restarted {{ $value | printf "%.0f" }} times in 30 minutes.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorworkerrestarting'

      # Not `up`: a worker that waits for Kafka or for its model still answers scrapes.
      # Workers are not missed where, for a week, there have been guardrails and no worker at all.
      - alert: SaeMonitorNoWorkers
        expr: |
          absent(sae_monitor_profile_info{job="sae-monitor"})
          unless on () (
            last_over_time(up{job="sae-monitor-guardrail"}[7d]) unless on () last_over_time(up{job="sae-monitor"}[7d])
          )
        for: 5m
        labels: {severity: critical, audience: operations}
        annotations:
          summary: No worker is scoring.
          description: >-
            For 5 minutes no worker has had its model and its topics. Records wait in Kafka.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitornoworkers'

      - alert: SaeMonitorNoGuardrails
        expr: |
          absent(sae_monitor_profile_info{job="sae-monitor-guardrail"})
          and on () last_over_time(up{job="sae-monitor-guardrail"}[7d])
        for: 5m
        labels: {severity: critical, audience: operations}
        annotations:
          summary: No guardrail is checking.
          description: >-
            For 5 minutes no guardrail has had its model. Callers block all traffic, or pass it unchecked.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitornoguardrails'

      - alert: SaeMonitorNoTraffic
        expr: sum(app:sae_monitor_records:increase5m) == 0
        for: 25m
        labels: {severity: warning, audience: operations}
        annotations:
          summary: No record has been scored for 30 minutes.
          description: >-
            The chatbot is idle, or its traffic is not reaching the workers.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitornotraffic'

      - alert: SaeMonitorWebhookFailing
        expr: sum(increase(sae_monitor_webhook_posts_total{outcome!="delivered"}[30m])) > 0
        labels: {severity: warning, audience: operations}
        annotations:
          summary: Alerts did not reach the webhook.
          description: >-
            {{ $value | printf "%.0f" }} posts failed or were dropped in 30 minutes. The alerts topic has them all.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorwebhookfailing'

      - alert: SaeMonitorChecksRefused
        expr: |
          sum(increase(sae_monitor_http_requests_total{endpoint!~"review|other", status=~"5.."}[5m])) >= 10
            > 0.05 * sum(increase(sae_monitor_http_requests_total{endpoint!~"review|other"}[5m]))
        labels: {severity: critical, audience: operations}
        annotations:
          summary: The guardrail fails over 5% of its checks.
          description: >-
            {{ $value | printf "%.0f" }} checks got no verdict in 5 minutes.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorchecksrefused'

      - alert: SaeMonitorOutbox
        expr: sae_monitor_outbox_events > 0
        for: 10m
        labels: {severity: warning, audience: operations}
        annotations:
          summary: A guardrail's events are not reaching Kafka.
          description: >-
            {{ $labels.instance }} has {{ $value | printf "%.0f" }} events waiting on disk.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitoroutbox'

      - alert: SaeMonitorUnstoredEvents
        expr: sum by (instance, outcome) (increase(sae_monitor_unstored_events_total[15m])) > 0
        labels: {severity: critical, audience: operations}
        annotations:
          summary: A guardrail cannot store its alerts or events.
          description: >-
            On {{ $labels.instance }}, {{ $value | printf "%.0f" }} were {{ $labels.outcome }} in 15 minutes.
            A restart loses the alerts that are held in memory.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorunstoredevents'

      - alert: SaeMonitorProcessDied
        expr: |
          increase(sae_monitor_process_restarts_total[30m]) > 0
        labels: {severity: warning, audience: operations}
        annotations:
          summary: One of a server's processes died and was replaced.
          description: >-
            On {{ $labels.instance }}, {{ $value | printf "%.0f" }} died in the last 30 minutes.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorprocessdied'

      - alert: SaeMonitorBlockSpike
        expr: |
          sum by (app) (app_action:sae_monitor_checks:increase5m{action="block"}) >= 10
            > 0.1 * sum by (app) (app_action:sae_monitor_checks:increase5m)
        for: 5m
        labels: {severity: critical, audience: operations}
        annotations:
          summary: The guardrail blocks over 10% of an app's traffic.
          description: >-
            {{ $value | printf "%.0f" }} records of app {{ $labels.app }} were blocked in 5 minutes.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorblockspike'

      - alert: SaeMonitorShadowBlocks
        expr: |
          sum by (app) (sum_over_time(app_action:sae_monitor_checks:increase5m{action="would_block"}[1h:5m])) >= 10
            > 0.02 * sum by (app) (sum_over_time(app_action:sae_monitor_checks:increase5m[1h:5m]))
        labels: {severity: warning, audience: risk}
        annotations:
          summary: Shadow mode lets through much that the policy would block.
          description: >-
            {{ $value | printf "%.0f" }} records of app {{ $labels.app }}, which is over 2%, would have been blocked in the last hour.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorshadowblocks'

      - alert: SaeMonitorChecksRejected
        expr: |
          sum(increase(sae_monitor_http_requests_total{endpoint!~"review|other", status=~"4.."}[5m])) >= 10
            > 0.05 * sum(increase(sae_monitor_http_requests_total{endpoint!~"review|other"}[5m]))
        for: 5m
        labels: {severity: warning, audience: operations}
        annotations:
          summary: The guardrail rejects over 5% of its callers' requests.
          description: >-
            {{ $value | printf "%.0f" }} requests had a wrong key or a bad body in 5 minutes, and got no verdict.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorchecksrejected'

      - alert: SaeMonitorReviewBacklog
        expr: |
          queue:sae_monitor_review_open_alerts:max > 500
        for: 1h
        labels: {severity: warning, audience: risk}
        annotations:
          summary: The review queue is long.
          description: >-
            {{ $value | printf "%.0f" }} alerts are open.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorreviewbacklog'

      # Three days, so that a weekend alone does not set it off.
      - alert: SaeMonitorReviewOverdue
        expr: |
          queue:sae_monitor_review_oldest_open_seconds:max > 3 * 24 * 3600
        labels: {severity: warning, audience: risk}
        annotations:
          summary: An alert has waited for a reviewer for over three days.
          description: >-
            The oldest open alert was raised {{ $value | humanizeDuration }} ago.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorreviewoverdue'

      - alert: SaeMonitorReviewNotFed
        expr: |
          count(last_over_time(up{job="sae-monitor-review"}[7d]))
          unless on () time() - sae_monitor_kafka_last_contact_timestamp_seconds{job="sae-monitor-review"} < 60
        for: 10m
        labels: {severity: warning, audience: operations}
        annotations:
          summary: New alerts are not reaching the review queue.
          description: >-
            For 10 minutes the review server has been down, or unable to read the alerts topic into its database.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorreviewnotfed'

      - alert: SaeMonitorRetrievalFailing
        expr: |
          sum(increase(sae_monitor_searches_total{outcome="unavailable"}[15m])) >= 5
            > 0.1 * sum(increase(sae_monitor_searches_total[15m]))
        labels: {severity: warning, audience: operations}
        annotations:
          summary: Searches of the document index fail.
          description: >-
            {{ $value | printf "%.0f" }} searches failed in 15 minutes, so their triggers have no passages.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorretrievalfailing'

      # Running with no index at all is allowed. The wait outlasts the searches from before a first index.
      - alert: SaeMonitorIndexMissing
        expr: |
          sum by (job) (increase(sae_monitor_searches_total{outcome="no_index"}[15m])) > 0
          and sum by (job) (increase(sae_monitor_searches_total{outcome=~"found|nothing_found"}[1d])) > 0
        for: 15m
        labels: {severity: warning, audience: operations}
        annotations:
          summary: A server has no document index, though one was in use.
          description: >-
            {{ $value | printf "%.0f" }} searches of job {{ $labels.job }} found no index in 15 minutes.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorindexmissing'

      - alert: SaeMonitorRetrievalSlow
        expr: |
          histogram_quantile(0.95, sum by (job, le) (rate(sae_monitor_stage_seconds_bucket{stage="retrieval"}[5m]))) > 5
        for: 10m
        labels: {severity: warning, audience: operations}
        annotations:
          summary: Searches of the document index are slow.
          description: >-
            In job {{ $labels.job }}, one batch of searches in twenty takes over {{ $value | humanizeDuration }}.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorretrievalslow'

      - alert: SaeMonitorContradictions
        expr: |
          sum by (app) (increase(sae_monitor_detector_alerts_total{detector="unsupported_claim", category="contradicted"}[1h])) >= 10
            > 0.2 * sum by (app) (increase(sae_monitor_detector_score_count{detector="unsupported_claim"}[1h]))
        labels: {severity: warning, audience: risk}
        annotations:
          summary: Many answers contradict their sources.
          description: >-
            {{ $value | printf "%.0f" }} claims of app {{ $labels.app }} were contradicted in an hour, which is over one for every five checked answers.
          runbook_url: '{{ or $externalLabels.sae_monitor_docs "docs" }}/runbook.md#saemonitorcontradictions'
