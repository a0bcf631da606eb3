apiVersion: v1
kind: Namespace
metadata:
  name: wakeline
  labels: {pod-security.kubernetes.io/enforce: restricted}
