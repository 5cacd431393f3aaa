apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: sae-monitor-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: sae-monitor-worker}
  minReplicaCount: 2 # one can take over from the other
  maxReplicaCount: 6 # the partitions of an input topic
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change is a rebalance, and a new worker needs time to load its model.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 60
          policies: [{type: Pods, value: 2, periodSeconds: 120}]
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers:
    # With no topic named, the lag is that of every topic that the group reads.
    - type: kafka
      metadata:
        bootstrapServersFromEnv: SAE_MONITOR_BROKERS
        consumerGroupFromEnv: SAE_MONITOR_KAFKA__GROUP
        offsetResetPolicy: earliest
        lagThreshold: "100" # records for each worker
