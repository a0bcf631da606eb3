apiVersion: v1
kind: ServiceAccount
metadata: {name: wakeline-watcher, namespace: wakeline}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: wakeline-watcher, namespace: wakeline}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # An outage of NATS must not block a node's drain.
  selector:
    matchLabels: {app.kubernetes.io/name: wakeline-watcher}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: wakeline-watcher, namespace: wakeline}
spec:
  replicas: 2  # One leads, and one stands by.
  selector:
    matchLabels: {app.kubernetes.io/name: wakeline-watcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wakeline-watcher}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      serviceAccountName: wakeline-watcher
      enableServiceLinks: false  # A Service's variables could look like our options.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: wakeline-watcher}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watcher
          image: wakeline
          args: [watch, "--listen=*:8080", --log-format=json]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          envFrom: [{secretRef: {name: wakeline-log}}]
          ports: [{name: probes, containerPort: 8080}]
          startupProbe:  # Python's imports can take minutes on a node that is short of CPU.
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 192Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
