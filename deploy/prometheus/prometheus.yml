global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # The rules and dashboards know the three servers by these jobs' names.
  - job_name: sae-monitor
    dns_sd_configs:
      - {names: [worker], type: A, port: 8000, refresh_interval: 10s}
  - job_name: sae-monitor-guardrail
    dns_sd_configs:
      - {names: [serve], type: A, port: 8000, refresh_interval: 10s}
  - job_name: sae-monitor-review
    dns_sd_configs:
      - {names: [review], type: A, port: 8000, refresh_interval: 10s}
