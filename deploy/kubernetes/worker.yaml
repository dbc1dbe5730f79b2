apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: broker-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: broker-worker}
    spec:
      hostUsers: false  # required for procMount: Unmasked
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 3660  # a worker waits for its jobs, whose default timeout is 1h
      containers:
        - name: worker
          image: broker:latest
          imagePullPolicy: IfNotPresent
          args: [worker, --jobs=4, "--url=http://broker:8080"]
          envFrom:
            - secretRef: {name: broker-worker}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "4", memory: 8Gi, ephemeral-storage: 20Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            # The default profiles forbid the namespaces and mounts with which bubblewrap builds the sandbox.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
