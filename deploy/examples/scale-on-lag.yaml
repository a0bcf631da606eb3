# More reconcilers when events or keys wait. The cluster needs an adapter that serves these
# Prometheus metrics as custom metrics. Take `replicas` out of reconciler.yaml when you use this.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: wakeline-reconciler, namespace: wakeline}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: wakeline-reconciler}
  minReplicas: 2
  maxReplicas: 16  # Each needs three connections to Postgres.
  metrics:
    - type: Pods
      pods:
        metric: {name: wakeline_log_lag}
        target: {type: AverageValue, averageValue: "500"}
    - type: Pods
      pods:
        metric: {name: wakeline_queue_depth}
        target: {type: AverageValue, averageValue: "200"}
  behavior:
    # A new worker checks each of its keys once, which looks like a backlog for a moment.
    scaleUp: {stabilizationWindowSeconds: 60}
