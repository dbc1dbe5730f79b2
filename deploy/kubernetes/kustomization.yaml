# Requires the secrets "broker" and "broker-worker". See docs/operations/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - broker.yaml
  - worker.yaml
images:
  - name: broker
    newName: broker # set this to the image that you have pushed
    newTag: latest
configMapGenerator:
  - name: broker
    literals:
      - BROKER_PUBLIC_URL=https://broker.example.com
      - BROKER_METRICS_LISTEN=:9090
      - BROKER_SHUTDOWN_DELAY=10s
