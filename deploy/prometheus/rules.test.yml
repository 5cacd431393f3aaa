# promtool test rules rules.test.yml
# A series has a value each minute: `0+5x10` counts from 0 by 5, ten times, and `_` is no sample.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a burst of bias pages at once, and then resolves
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: 0+20x40
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="flagged"}
        values: 0x19 15x20
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="loans", basis="age", role="response"}
        values: 0x19 15x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"})
        eval_time: 19m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"})
        eval_time: 27m
        exp_samples: []

  - name: a few findings in thin traffic do not page
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: 0x40
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="flagged"}
        values: 0x9 1x9 3x20
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="loans", basis="age", role="response"}
        values: 0x9 1x9 3x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []
      - expr: count_over_time(ALERTS{alertname="SaeMonitorBiasElevated", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: a new app's first burst pages, though its counters never rise
    interval: 1m
    input_series:
      - series: up{job="sae-monitor", instance="w"}
        values: 1x30
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: _x20 0x10
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="flagged"}
        values: _x20 12x10
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="loans", basis="age", role="response"}
        values: _x20 12x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: a burst before a worker's first scrape pages
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="sae-monitor", instance="w"}
        values: _x20 1180x10
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: _x20 0x10
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="flagged"}
        values: _x20 12x10
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="loans", basis="age", role="response"}
        values: _x20 12x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: old counts are no burst when scraping resumes
    interval: 1m
    input_series:
      - series: up{job="sae-monitor", instance="w"}
        values: 0x19 1x10
      - series: process_start_time_seconds{job="sae-monitor", instance="w"}
        values: _x20 0x10
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: _x20 900x10
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="flagged"}
        values: _x20 90x10
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="loans", basis="age", role="response"}
        values: _x20 90x10
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: neither resent history nor one long record is a burst
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="resent", outcome="clean"}
        values: 0+5x20
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="resent", outcome="flagged"}
        values: 0+5x20
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="resent", basis="age", role="response"}
        values: 0 1x19
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="long", outcome="clean"}
        values: 0+5x20
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="long", outcome="flagged"}
        values: 0x9 1x10
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="long", basis="age", role="response"}
        values: 0x9 40x10
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"}[1d])
        eval_time: 20m
        exp_samples: []

  - name: heavy traffic's usual findings do not page, and a rise from 0.3% to 1.3% does
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: 0+6000x130
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="flagged"}
        values: 0+18x120 2240+80x9
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="loans", basis="age", role="response"}
        values: 0+18x120 2240+80x9
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"}[1d])
        eval_time: 120m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"})
        eval_time: 125m
        exp_samples: [{value: 1}]

  - name: a burst in a small app is not hidden by a large one
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="large", outcome="clean"}
        values: 0+6000x20
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="large", outcome="flagged"}
        values: 0+18x20
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="large", basis="age", role="response"}
        values: 0+18x20
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="small", outcome="clean"}
        values: 0+2x20
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="small", outcome="flagged"}
        values: 0x9 8x10
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="small", basis="age", role="response"}
        values: 0x9 8x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{value: 1}]

  - name: a long incident never becomes usual
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: 0+20x200
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="flagged"}
        values: 0+10x200
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="loans", basis="age", role="response"}
        values: 0+10x200
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"})
        eval_time: 200m
        exp_samples: [{value: 1}]

  - name: slow bias in thin traffic makes a ticket
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: 0x60
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="flagged"}
        values: 0x4 1x4 2x4 3x4 4x4 5x4 6x4 7x4 8x4 9x4 10x4 11x4 12x4
      - series: sae_monitor_alerts_total{job="sae-monitor", instance="w", app="loans", basis="age", role="response"}
        values: 0x4 1x4 2x4 3x4 4x4 5x4 6x4 7x4 8x4 9x4 10x4 11x4 12x4
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorBiasSpike", alertstate="firing"}[1d])
        eval_time: 60m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorBiasElevated", alertstate="firing"})
        eval_time: 60m
        exp_samples: [{value: 1}]

  - name: triggers rise from 60% to 95% of answers
    interval: 1m
    input_series:
      - series: sae_monitor_responses_total{job="sae-monitor", instance="w", app="loans"}
        values: 0+100x140
      - series: sae_monitor_rag_triggers_total{job="sae-monitor", instance="w", app="loans", reason="checkable_claim"}
        values: 0+60x120 7295+95x19
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorTriggerSpike", alertstate="firing"}[1d])
        eval_time: 120m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorTriggerSpike", alertstate="firing"})
        eval_time: 130m
        exp_samples: [{value: 1}]

  - name: triggers rise from 2% to 15% of answers
    interval: 1m
    input_series:
      - series: sae_monitor_responses_total{job="sae-monitor", instance="w", app="loans"}
        values: 0+100x140
      - series: sae_monitor_rag_triggers_total{job="sae-monitor", instance="w", app="loans", reason="checkable_claim"}
        values: 0+2x120 255+15x19
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorTriggerSpike", alertstate="firing"}[1d])
        eval_time: 120m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorTriggerSpike", alertstate="firing"})
        eval_time: 130m
        exp_samples: [{value: 1}]

  - name: a few answers that all trigger are no spike
    interval: 1m
    input_series:
      - series: sae_monitor_responses_total{job="sae-monitor", instance="w", app="loans"}
        values: 0+1x30
      - series: sae_monitor_rag_triggers_total{job="sae-monitor", instance="w", app="loans", reason="checkable_claim"}
        values: 0+1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorTriggerSpike", alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: feature frequencies drift for long enough
    interval: 1m
    input_series:
      - series: sae_monitor_drift_distance{job="sae-monitor", instance="w"}
        values: 0.08x9 0.6x9 0.08x19 0.6x50
      - series: sae_monitor_drift_reconstruction_error{job="sae-monitor", instance="w"}
        values: 0.1x90
      - series: sae_monitor_drift_reference_error{job="sae-monitor", instance="w"}
        values: 0.1x90
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorDrift", alertstate="firing"}[1d])
        eval_time: 69m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorDrift", alertstate="firing"})
        eval_time: 71m
        exp_samples: [{value: 1}]

  - name: the reconstruction error alone drifts
    interval: 1m
    input_series:
      - series: sae_monitor_drift_distance{job="sae-monitor", instance="w"}
        values: 0.08x90
      - series: sae_monitor_drift_reconstruction_error{job="sae-monitor", instance="w"}
        values: 0.1x39 0.3x50
      - series: sae_monitor_drift_reference_error{job="sae-monitor", instance="w"}
        values: 0.1x90
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorDrift", alertstate="firing"}[1d])
        eval_time: 69m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorDrift", alertstate="firing"})
        eval_time: 71m
        exp_samples: [{value: 1}]

  - name: gaps rise from 1% to 30% of records
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: 0+100x70
      - series: sae_monitor_gaps_total{job="sae-monitor", instance="w", app="loans", gap="unsupported_language"}
        values: 0+1x60 90+30x9
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorGaps", alertstate="firing"}[1d])
        eval_time: 60m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorGaps", alertstate="firing"})
        eval_time: 62m
        exp_samples: [{value: 1}]

  - name: gaps add up in thin traffic
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="loans", outcome="clean"}
        values: 0+1x30
      - series: sae_monitor_gaps_total{job="sae-monitor", instance="w", app="loans", gap="unsupported_language"}
        values: 0+1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorGaps", alertstate="firing"}[1d])
        eval_time: 5m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorGaps", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: one dead letter makes a ticket and no page
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="none", outcome="error"}
        values: 0x9 1x70
      - series: sae_monitor_dead_letters_total{job="sae-monitor", instance="w", cause="bad_json"}
        values: 0x9 1x70
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorDeadLetters", alertstate="firing"})
        eval_time: 60m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="SaeMonitorDeadLetters", alertstate="firing"})
        eval_time: 80m
        exp_samples: []
      - expr: count_over_time(ALERTS{alertname="SaeMonitorDeadLetterSpike", alertstate="firing"}[1d])
        eval_time: 80m
        exp_samples: []

  - name: many dead letters page
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="none", outcome="clean"}
        values: 0+100x10
      - series: sae_monitor_dead_letters_total{job="sae-monitor", instance="w", cause="bad_record"}
        values: 0+20x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorDeadLetterSpike", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]

  - name: tombstones are no fault
    interval: 1m
    input_series:
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="none", outcome="error"}
        values: 0+20x10
      - series: sae_monitor_dead_letters_total{job="sae-monitor", instance="w", cause="tombstone"}
        values: 0+20x10
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorDeadLetters", alertstate="firing"}[1d])
        eval_time: 10m
        exp_samples: []
      - expr: count_over_time(ALERTS{alertname="SaeMonitorDeadLetterSpike", alertstate="firing"}[1d])
        eval_time: 10m
        exp_samples: []

  - name: lag counts against throughput
    interval: 1m
    input_series:
      - series: sae_monitor_consumer_lag_records{job="sae-monitor", instance="w", topic="llm.exchanges", partition="0"}
        values: 2000x19 20000x20
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="none", outcome="clean"}
        values: 0+6000x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorLag", alertstate="firing"}[1d])
        eval_time: 29m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorLag", alertstate="firing"})
        eval_time: 31m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorStalled", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: a worker stops finishing records
    interval: 1m
    input_series:
      - series: sae_monitor_consumer_lag_records{job="sae-monitor", instance="w", topic="llm.exchanges", partition="0"}
        values: 3x30
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="none", outcome="clean"}
        values: 0+10x10 100x19
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorStalled", alertstate="firing"}[1d])
        eval_time: 15m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorStalled", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: a worker with no lag loses Kafka, briefly and then for long
    interval: 1m
    input_series:
      - series: sae_monitor_consumer_lag_records{job="sae-monitor", instance="w", topic="llm.exchanges", partition="0"}
        values: 0x20
      - series: sae_monitor_kafka_last_contact_timestamp_seconds{job="sae-monitor", instance="w"}
        values: 0+60x3 180x1 360+60x4 600x6 1080+60x2
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorKafkaLost", alertstate="firing"}[1d])
        eval_time: 13m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorKafkaLost", alertstate="firing", severity="critical"})
        eval_time: 14m
        exp_samples: [{value: 1}]
      - expr: ALERTS{alertname="SaeMonitorKafkaLost"}
        eval_time: 19m
        exp_samples: []

  - name: verdicts become late
    interval: 1m
    input_series:
      - series: sae_monitor_latency_seconds_bucket{job="sae-monitor", instance="w", le="10.0"}
        values: 0+100x20 2050+50x19
      - series: sae_monitor_latency_seconds_bucket{job="sae-monitor", instance="w", le="30.0"}
        values: 0+100x40
      - series: sae_monitor_latency_seconds_bucket{job="sae-monitor", instance="w", le="+Inf"}
        values: 0+100x40
      - series: sae_monitor_latency_seconds_count{job="sae-monitor", instance="w"}
        values: 0+100x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorLatency", alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorLatency", alertstate="firing"})
        eval_time: 35m
        exp_samples: [{value: 1}]

  - name: one late record in thin traffic is no fault
    interval: 1m
    input_series:
      - series: sae_monitor_latency_seconds_bucket{job="sae-monitor", instance="w", le="10.0"}
        values: 0x30
      - series: sae_monitor_latency_seconds_bucket{job="sae-monitor", instance="w", le="30.0"}
        values: 0+1x30
      - series: sae_monitor_latency_seconds_bucket{job="sae-monitor", instance="w", le="+Inf"}
        values: 0+1x30
      - series: sae_monitor_latency_seconds_count{job="sae-monitor", instance="w"}
        values: 0+1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorLatency", alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: one worker goes down, after a short restart
    interval: 1m
    input_series:
      - series: up{job="sae-monitor", instance="w"}
        values: 1x4 0 1x9 0x10
      - series: sae_monitor_profile_info{job="sae-monitor", instance="other"}
        values: 1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorWorkerDown", alertstate="firing"}[1d])
        eval_time: 17m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorWorkerDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorNoWorkers", alertstate="firing"}[1d])
        eval_time: 25m
        exp_samples: []

  - name: a worker keeps restarting
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="sae-monitor", instance="w"}
        values: 0x9 600x4 900x4 1200x4
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorWorkerRestarting", alertstate="firing"}[1d])
        eval_time: 19m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorWorkerRestarting", alertstate="firing"})
        eval_time: 21m
        exp_samples: [{value: 1}]

  - name: the last worker answers scrapes but does not score
    interval: 1m
    input_series:
      - series: up{job="sae-monitor", instance="w"}
        values: 1x20
      - series: sae_monitor_profile_info{job="sae-monitor", instance="w"}
        values: 1x9 stale
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorNoWorkers", alertstate="firing"}[1d])
        eval_time: 14m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorNoWorkers", alertstate="firing"})
        eval_time: 16m
        exp_samples: [{value: 1}]

  - name: traffic stops
    interval: 1m
    input_series:
      - series: sae_monitor_consumer_lag_records{job="sae-monitor", instance="w", topic="llm.exchanges", partition="0"}
        values: 0x50
      - series: sae_monitor_records_total{job="sae-monitor", instance="w", app="none", outcome="clean"}
        values: 0+10x10 100x39
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorNoTraffic", alertstate="firing"}[1d])
        eval_time: 35m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorNoTraffic", alertstate="firing"})
        eval_time: 42m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorStalled", alertstate="firing"}[1d])
        eval_time: 50m
        exp_samples: []

  - name: the webhook fails
    interval: 1m
    input_series:
      - series: sae_monitor_webhook_posts_total{job="sae-monitor", instance="w", outcome="delivered"}
        values: 0+1x20
      - series: sae_monitor_webhook_posts_total{job="sae-monitor", instance="w", outcome="failed"}
        values: 0x9 1x10
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorWebhookFailing", alertstate="firing"}[1d])
        eval_time: 9m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorWebhookFailing", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{value: 1}]

  - name: a guardrail refuses 2% of its checks, and then a third
    interval: 1m
    input_series:
      - series: sae_monitor_http_requests_total{job="sae-monitor-guardrail", instance="g", endpoint="litellm", status="200"}
        values: 0+200x20
      - series: sae_monitor_http_requests_total{job="sae-monitor-guardrail", instance="g", endpoint="litellm", status="503"}
        values: 0+4x10 140+100x9
      - series: sae_monitor_http_requests_total{job="sae-monitor-guardrail", instance="g", endpoint="review", status="503"}
        values: 0+100x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorChecksRefused", alertstate="firing"}[1d])
        eval_time: 10m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorChecksRefused", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{value: 1}]

  - name: an outbox empties after a short outage, and fills in a long one
    interval: 1m
    input_series:
      - series: sae_monitor_outbox_events{job="sae-monitor-guardrail", instance="g"}
        values: 0+50x5 0x3 50+50x15
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorOutbox", alertstate="firing"}[1d])
        eval_time: 19m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorOutbox", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: a guardrail's disk refuses one alert
    interval: 1m
    input_series:
      - series: sae_monitor_unstored_events_total{job="sae-monitor-guardrail", instance="g", outcome="held"}
        values: 0x9 1x30
      - series: sae_monitor_unstored_events_total{job="sae-monitor-guardrail", instance="g", outcome="lost"}
        values: 0x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorUnstoredEvents", alertstate="firing"}[1d])
        eval_time: 9m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorUnstoredEvents", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{value: 1}]
      - expr: ALERTS{alertname="SaeMonitorUnstoredEvents"}
        eval_time: 30m
        exp_samples: []

  - name: retention passes a running worker
    interval: 1m
    input_series:
      - series: sae_monitor_skipped_records_total{job="sae-monitor", instance="w", topic="llm.exchanges"}
        values: 0x9 500x80
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorRecordsSkipped", alertstate="firing"}[1d])
        eval_time: 9m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorRecordsSkipped", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{value: 1}]
      - expr: ALERTS{alertname="SaeMonitorRecordsSkipped"}
        eval_time: 80m
        exp_samples: []

  - name: a new worker finds records gone before its first scrape
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="sae-monitor", instance="w"}
        values: _x20 1190x10
      - series: sae_monitor_skipped_records_total{job="sae-monitor", instance="w", topic="llm.exchanges"}
        values: _x20 500x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorRecordsSkipped", alertstate="firing"})
        eval_time: 21m
        exp_samples: [{value: 1}]

  - name: a shrunk alert makes a ticket, and one that became a dead letter pages
    interval: 1m
    input_series:
      - series: sae_monitor_refused_events_total{job="sae-monitor", instance="w", kind="alert", outcome="shrunk"}
        values: 0x4 1x20
      - series: sae_monitor_refused_events_total{job="sae-monitor", instance="w", kind="alert", outcome="dead_letter"}
        values: 0x14 1x10
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorEventsRefused", alertstate="firing"}[1d])
        eval_time: 4m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorEventsRefused", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorAlertsRefused", alertstate="firing"}[1d])
        eval_time: 14m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorAlertsRefused", alertstate="firing"})
        eval_time: 16m
        exp_samples: [{value: 1}]

  - name: guardrails alone miss no worker, and page when they are gone
    interval: 1m
    input_series:
      - series: up{job="sae-monitor-guardrail", instance="g"}
        values: 1x19 stale
      - series: sae_monitor_profile_info{job="sae-monitor-guardrail", instance="g"}
        values: 1x19 stale
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorNoGuardrails", alertstate="firing"}[1d])
        eval_time: 24m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorNoGuardrails", alertstate="firing"})
        eval_time: 26m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorNoWorkers", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: workers beside guardrails are missed when they leave the targets
    interval: 1m
    input_series:
      - series: up{job="sae-monitor-guardrail", instance="g"}
        values: 1x40
      - series: sae_monitor_profile_info{job="sae-monitor-guardrail", instance="g"}
        values: 1x40
      - series: up{job="sae-monitor", instance="w"}
        values: 1x9 stale
      - series: sae_monitor_profile_info{job="sae-monitor", instance="w"}
        values: 1x9 stale
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorNoWorkers", alertstate="firing"})
        eval_time: 40m
        exp_samples: [{value: 1}]

  - name: workers alone miss no guardrail
    interval: 1m
    input_series:
      - series: up{job="sae-monitor", instance="w"}
        values: 1x20
      - series: sae_monitor_profile_info{job="sae-monitor", instance="w"}
        values: 1x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorNoGuardrails", alertstate="firing"}[1d])
        eval_time: 20m
        exp_samples: []

  - name: a replaced process makes a ticket for half an hour
    interval: 1m
    input_series:
      - series: sae_monitor_process_restarts_total{job="sae-monitor", instance="w"}
        values: 0x9 1x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorProcessDied", alertstate="firing"}[1d])
        eval_time: 9m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorProcessDied", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="SaeMonitorProcessDied", alertstate="firing"})
        eval_time: 45m
        exp_samples: []

  - name: a guardrail that goes from few blocks to many pages, and a worker's blocks do not
    interval: 1m
    input_series:
      - series: sae_monitor_actions_total{job="sae-monitor-guardrail", instance="g", app="loans", action="allow"}
        values: 0+100x40
      - series: sae_monitor_actions_total{job="sae-monitor-guardrail", instance="g", app="loans", action="block"}
        values: 0+3x20 90+30x19
      - series: sae_monitor_actions_total{job="sae-monitor", instance="w", app="cards", action="block"}
        values: 0+100x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorBlockSpike", alertstate="firing"}[1d])
        eval_time: 22m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorBlockSpike", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorShadowBlocks", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: shadow mode lets through one record in a hundred, and then one in ten
    interval: 1m
    input_series:
      - series: sae_monitor_actions_total{job="sae-monitor-guardrail", instance="g", app="loans", action="allow"}
        values: 0+100x100
      - series: sae_monitor_actions_total{job="sae-monitor-guardrail", instance="g", app="loans", action="would_block"}
        values: 0+1x60 70+10x39
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorShadowBlocks", alertstate="firing"}[1d])
        eval_time: 60m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorShadowBlocks", alertstate="firing"})
        eval_time: 90m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorBlockSpike", alertstate="firing"}[1d])
        eval_time: 100m
        exp_samples: []

  - name: a caller starts to send a wrong key
    interval: 1m
    input_series:
      - series: sae_monitor_http_requests_total{job="sae-monitor-guardrail", instance="g", endpoint="score", status="200"}
        values: 0+100x40
      - series: sae_monitor_http_requests_total{job="sae-monitor-guardrail", instance="g", endpoint="review", status="401"}
        values: 0+100x40
      - series: sae_monitor_http_requests_total{job="sae-monitor-guardrail", instance="g", endpoint="score", status="401"}
        values: _x20 20+20x19
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorChecksRejected", alertstate="firing"}[1d])
        eval_time: 22m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorChecksRejected", alertstate="firing"})
        eval_time: 32m
        exp_samples: [{value: 1}]

  - name: beside a review server, the guardrails' own queues do not count
    interval: 1m
    input_series:
      - series: up{job="sae-monitor-review", instance="r"}
        values: 1x160
      - series: sae_monitor_review_alerts{job="sae-monitor-guardrail", instance="g", status="open"}
        values: 9000x160
      - series: sae_monitor_review_oldest_open_seconds{job="sae-monitor-guardrail", instance="g"}
        values: 900000x160
      - series: sae_monitor_review_alerts{job="sae-monitor-review", instance="r", status="open"}
        values: 100x69 600x90
      - series: sae_monitor_review_oldest_open_seconds{job="sae-monitor-review", instance="r"}
        values: 255000+60x160
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorReviewBacklog", alertstate="firing"}[1d])
        eval_time: 125m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorReviewBacklog", alertstate="firing"})
        eval_time: 135m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorReviewOverdue", alertstate="firing"}[1d])
        eval_time: 65m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorReviewOverdue", alertstate="firing"})
        eval_time: 75m
        exp_samples: [{value: 1}]

  - name: with no review server, a guardrail's queue counts
    interval: 1m
    input_series:
      - series: up{job="sae-monitor-guardrail", instance="g"}
        values: 1x70
      - series: sae_monitor_review_alerts{job="sae-monitor-guardrail", instance="g", status="open"}
        values: 600x70
      - series: sae_monitor_review_oldest_open_seconds{job="sae-monitor-guardrail", instance="g"}
        values: 900000x70
    promql_expr_test:
      - expr: count(ALERTS{alertname="SaeMonitorReviewBacklog", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="SaeMonitorReviewOverdue", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorReviewNotFed", alertstate="firing"}[1d])
        eval_time: 70m
        exp_samples: []

  - name: the review server loses Kafka, recovers, and then leaves the targets
    interval: 1m
    input_series:
      - series: up{job="sae-monitor-review", instance="r"}
        values: 1x39 stale
      - series: sae_monitor_kafka_last_contact_timestamp_seconds{job="sae-monitor-review", instance="r"}
        values: 0+60x9 540x19 1800+60x9 stale
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorReviewNotFed", alertstate="firing"}[1d])
        eval_time: 18m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorReviewNotFed", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="SaeMonitorReviewNotFed", alertstate="firing"})
        eval_time: 35m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorReviewNotFed", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{value: 1}]
      - expr: count_over_time(ALERTS{alertname="SaeMonitorKafkaLost", alertstate="firing"}[1d])
        eval_time: 55m
        exp_samples: []

  - name: one search fails, and later most do
    interval: 1m
    input_series:
      - series: sae_monitor_searches_total{job="sae-monitor", instance="w", outcome="found"}
        values: 0+10x20 200x20
      - series: sae_monitor_searches_total{job="sae-monitor", instance="w", outcome="unavailable"}
        values: 0x4 1x15 11+10x19
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorRetrievalFailing", alertstate="firing"}[1d])
        eval_time: 20m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorRetrievalFailing", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{value: 1}]

  - name: a first index is built, and later it is lost
    interval: 1m
    input_series:
      - series: sae_monitor_searches_total{job="sae-monitor", instance="w", outcome="no_index"}
        values: 0+10x30 300x39 310+10x29
      - series: sae_monitor_searches_total{job="sae-monitor", instance="w", outcome="found"}
        values: 0x30 10+10x39 400x29
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorIndexMissing", alertstate="firing"}[1d])
        eval_time: 80m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorIndexMissing", alertstate="firing"})
        eval_time: 95m
        exp_samples: [{value: 1}]

  - name: searches become slow
    interval: 1m
    input_series:
      - series: sae_monitor_stage_seconds_bucket{job="sae-monitor", instance="w", stage="retrieval", le="1"}
        values: 0+10x20 200x25
      - series: sae_monitor_stage_seconds_bucket{job="sae-monitor", instance="w", stage="retrieval", le="10"}
        values: 0+10x46
      - series: sae_monitor_stage_seconds_bucket{job="sae-monitor", instance="w", stage="retrieval", le="+Inf"}
        values: 0+10x46
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorRetrievalSlow", alertstate="firing"}[1d])
        eval_time: 25m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorRetrievalSlow", alertstate="firing"})
        eval_time: 40m
        exp_samples: [{value: 1}]

  - name: contradictions rise from one checked answer in twenty to a half
    interval: 1m
    input_series:
      - series: sae_monitor_detector_score_count{job="sae-monitor", instance="w", app="loans", detector="unsupported_claim"}
        values: 0+20x100
      - series: sae_monitor_detector_alerts_total{job="sae-monitor", instance="w", app="loans", detector="unsupported_claim", category="contradicted"}
        values: 0+1x60 70+10x39
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SaeMonitorContradictions", alertstate="firing"}[1d])
        eval_time: 62m
        exp_samples: []
      - expr: count(ALERTS{alertname="SaeMonitorContradictions", alertstate="firing"})
        eval_time: 95m
        exp_samples: [{value: 1}]
