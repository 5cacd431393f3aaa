apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cpu]
patches:
  - path: worker.yaml
  - target: {kind: ScaledObject}
    patch: |
      - {op: replace, path: /spec/minReplicaCount, value: 1}
      - {op: replace, path: /spec/triggers/0/metadata/lagThreshold, value: "5000"}
