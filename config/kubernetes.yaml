# One pool on Kubernetes. It passes the API's schemas, but has not run on a cluster. See docs/deploying.md.
# Put in your image and your servers, and then:
#
#   kubectl create secret generic stockd --from-file=mysql-password --from-file=http-token
#   kubectl create secret generic stockd-init --from-file=mysql-init-password
#   kubectl apply -f config/kubernetes.yaml

apiVersion: v1
kind: ConfigMap
metadata:
  name: stockd
data:
  # Workers read this and their secrets as they start: after a change, run `kubectl rollout restart deployment/stockd`.
  stockd.toml: |
    kafka.brokers = "kafka:9092"
    redis.url = "redis://redis:6379"
    mysql.url = "mysql://stockd:{file:/run/secrets/stockd/mysql-password}@mysql:3306/stockd"
    http.listen = "0.0.0.0:9464"
    http.token = "{file:/run/secrets/stockd/http-token}"
    log.format = "json"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stockd
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: stockd }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stockd }
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: stockd }
      # So a new release's `init` always comes before its workers. It is safe to repeat, and to run twice at once.
      # If the topics already hold records, the first one also needs --start.
      initContainers:
        - name: init
          image: stockd:0.1.0
          args: [init]
          env:
            - { name: STOCKD_CONFIG, value: /etc/stockd/stockd.toml }
            - name: STOCKD_MYSQL__URL
              value: mysql://stockd_init:{file:/run/secrets/stockd-init/mysql-init-password}@mysql:3306/stockd
          resources:
            requests: { cpu: 100m, memory: 64Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/stockd }
            - { name: secrets, mountPath: /run/secrets/stockd }
            - { name: init-secrets, mountPath: /run/secrets/stockd-init }
      containers:
        - name: worker
          image: stockd:0.1.0
          args: [run]
          env:
            - { name: STOCKD_CONFIG, value: /etc/stockd/stockd.toml }
          ports:
            - { name: http, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/stockd }
            - { name: secrets, mountPath: /run/secrets/stockd }
            # For commands that are run with `kubectl exec`, such as `recover` and `stock import`.
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: settings, configMap: { name: stockd } }
        - { name: secrets, secret: { secretName: stockd } }
        - { name: init-secrets, secret: { secretName: stockd-init } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: stockd
spec:
  selector: { app.kubernetes.io/name: stockd }
  ports:
    - { name: http, port: 9464, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stockd
spec:
  minAvailable: 1
  # While a server is away no worker is ready, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: stockd }
