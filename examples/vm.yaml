apiVersion: cloudnative.tw/v1alpha1
kind: VirtualMachine
metadata: {name: test-vm}
spec:
  resource: {cpu: 2, memory: 4G}
