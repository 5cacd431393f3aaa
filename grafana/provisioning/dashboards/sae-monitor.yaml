apiVersion: 1
providers:
  - name: sae-monitor
    folder: sae-monitor
    type: file
    options:
      path: /etc/grafana/dashboards
