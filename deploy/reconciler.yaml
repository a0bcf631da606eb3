apiVersion: v1
kind: ServiceAccount
metadata: {name: wakeline-reconciler, namespace: wakeline}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: wakeline-reconciler, namespace: wakeline}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # An outage of NATS must not block a node's drain.
  selector:
    matchLabels: {app.kubernetes.io/name: wakeline-reconciler}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: wakeline-reconciler, namespace: wakeline}
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: wakeline-reconciler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wakeline-reconciler}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      serviceAccountName: wakeline-reconciler
      enableServiceLinks: false  # A Service's variables could look like our options.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: wakeline-reconciler}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: reconciler
          image: wakeline
          args: [reconcile, "--listen=*:8080", --log-format=json]
          envFrom: [{secretRef: {name: wakeline-log}}, {secretRef: {name: wakeline-reconciler}}]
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
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: docker-tls, mountPath: /etc/wakeline/docker, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
        - {name: docker-tls, secret: {secretName: wakeline-docker-tls, optional: true}}
