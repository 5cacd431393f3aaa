apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sae-monitor
resources: [../../base]
components: [../../components/keda, ../../components/podmonitor]
