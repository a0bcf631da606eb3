# Lets VMs in one namespace use spec.cloudInit. Whoever can create a VM there can then have any
# Secret of that namespace that holds userData or sshKeys put into a guest.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: wakeline-cloud-init, namespace: default}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: wakeline-cloud-init, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wakeline-cloud-init}
subjects: [{kind: ServiceAccount, name: wakeline-reconciler, namespace: wakeline}]
