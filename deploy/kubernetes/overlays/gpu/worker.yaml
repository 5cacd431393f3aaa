apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sae-monitor-worker
spec:
  template:
    spec:
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: monitor
          image: sae-monitor:cuda
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
