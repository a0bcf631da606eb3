# A VM's whole life, for `wakeline replay examples/vm-life.yaml --simulate` or `--explore`.
apiVersion: cloudnative.tw/v1alpha1
kind: VirtualMachine
metadata: {name: web}
spec: {resource: {cpu: 1, memory: 1Gi}}
---
apiVersion: cloudnative.tw/v1alpha1
kind: VirtualMachine
metadata: {name: web}
spec: {resource: {cpu: 2, memory: 1Gi}}
---
apiVersion: cloudnative.tw/v1alpha1
kind: VirtualMachine
metadata: {name: web}
spec: {resource: {cpu: 2, memory: 1Gi}, image: "nginx:missing", allowReplace: true}
---
apiVersion: cloudnative.tw/v1alpha1
kind: VirtualMachine
metadata: {name: web}
spec: {resource: {cpu: 2, memory: 1Gi}, image: "nginx:alpine", allowReplace: true}
---
type: DELETED
object: {apiVersion: cloudnative.tw/v1alpha1, kind: VirtualMachine, metadata: {name: web}}
