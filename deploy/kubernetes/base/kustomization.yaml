apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, serve.yaml, review.yaml]
labels:
  - pairs: {app.kubernetes.io/name: sae-monitor}
    includeSelectors: true
# Secrets come from a Secret named sae-monitor, which you create. Without it no pod starts.
configMapGenerator:
  - name: sae-monitor
    literals:
      # In full, because KEDA connects from its own namespace.
      - SAE_MONITOR_BROKERS=kafka.kafka.svc.cluster.local:9092
      - SAE_MONITOR_KAFKA__GROUP=sae-monitor
      # Where `kubectl port-forward` puts the review page.
      - SAE_MONITOR_WEBHOOK__REVIEW_URL=http://127.0.0.1:8000/review
patches:
  - path: pod.yaml
    target: {kind: StatefulSet}
