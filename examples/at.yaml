apiVersion: cnat.programming-kubernetes.info/v1alpha1
kind: At
metadata: {name: example-at}
spec:
  schedule: "2019-04-12T10:12:00Z"
  command: "echo YAY"
