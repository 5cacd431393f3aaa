# A StatefulSet only so that each worker keeps its model cache. `replicas` is left to KEDA or to you.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sae-monitor-worker
spec:
  serviceName: sae-monitor-worker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: worker}
      containers:
        - name: monitor
          image: sae-monitor:cpu
          args: [worker]
          env:
            # torch would otherwise start a thread for each of the node's cores.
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
---
apiVersion: v1
kind: Service
metadata:
  name: sae-monitor-worker
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a worker that is not ready should still be scraped
  selector: {app.kubernetes.io/component: worker}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sae-monitor-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
