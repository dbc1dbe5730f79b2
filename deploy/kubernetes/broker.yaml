apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: broker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: broker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # service links would set BROKER_* variables, which the broker reads as flags
      terminationGracePeriodSeconds: 45  # BROKER_SHUTDOWN_DELAY plus up to 30s for the shutdown
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: broker}
      containers:
        - name: broker
          image: broker:latest
          imagePullPolicy: IfNotPresent
          args: [serve]
          envFrom:
            - configMapRef: {name: broker}
            - secretRef: {name: broker}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe:  # allows five minutes for database migrations
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: broker
spec:
  selector: {app.kubernetes.io/name: broker}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: broker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: broker}
