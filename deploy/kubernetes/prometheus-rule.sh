#!/bin/sh
# Prints the alert rules as a PrometheusRule, for the Prometheus Operator. Kustomize cannot embed a file.
set -eu
cat <<HEAD
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sae-monitor
  labels: {app.kubernetes.io/name: sae-monitor}
spec:
HEAD
sed 's/^/  /' "$(dirname "$0")/../prometheus/rules.yml"
