apiVersion: ${group}/v1alpha1
kind: ${kind}
metadata:
  name: sample
spec:
  message: Hello
