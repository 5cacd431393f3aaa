apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: sae-monitor-worker
spec:
  jobLabel: app.kubernetes.io/name # the rules know workers as job="sae-monitor"
  selector:
    matchLabels: {app.kubernetes.io/name: sae-monitor, app.kubernetes.io/component: worker}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      honorLabels: true # `app` is the chatbot's, not the pod's
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: sae-monitor-serve
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sae-monitor, app.kubernetes.io/component: serve}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      honorLabels: true
      relabelings: [{action: replace, targetLabel: job, replacement: sae-monitor-guardrail}]
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: sae-monitor-review
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: sae-monitor, app.kubernetes.io/component: review}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      honorLabels: true
      relabelings: [{action: replace, targetLabel: job, replacement: sae-monitor-review}]
