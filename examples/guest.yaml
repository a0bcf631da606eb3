apiVersion: cloudnative.tw/v1alpha1
kind: VirtualMachine
metadata: {name: web}
spec:
  image: debian-12
  resource: {cpu: 1, memory: 1Gi}
  disk: 10Gi
  cloudInit: {secretName: login}
  readiness: {port: 22}
