# A StatefulSet so that each guardrail keeps its outbox, and sends what is in it after a restart.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sae-monitor-serve
spec:
  serviceName: sae-monitor-serve
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/component: serve}
  template:
    metadata:
      labels: {app.kubernetes.io/component: serve}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: serve}
      containers:
        - name: monitor
          image: sae-monitor:cpu
          args: [serve]
          env:
            - {name: SAE_MONITOR_HTTP__OWN_QUEUE, value: "false"} # reviewers work in sae-monitor-review
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 4Gi}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Checks go on arriving until every node has heard that the pod is leaving.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
---
apiVersion: v1
kind: Service
metadata:
  name: sae-monitor-serve
spec:
  selector: {app.kubernetes.io/component: serve}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sae-monitor-serve
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: serve}
