apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sae-monitor-review
spec:
  serviceName: sae-monitor-review
  replicas: 1 # decisions live in one SQLite file
  selector:
    matchLabels: {app.kubernetes.io/component: review}
  template:
    metadata:
      labels: {app.kubernetes.io/component: review}
    spec:
      containers:
        - name: monitor
          image: sae-monitor:cpu
          args: [review]
          env:
            - {name: OMP_NUM_THREADS, value: "1"}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 4Gi} # "Try a text" loads the model
          # Not /readyz: reviewers can go on working while Kafka is away.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: sae-monitor-review
spec:
  selector: {app.kubernetes.io/component: review}
  ports: [{name: http, port: 8000, targetPort: http}]
