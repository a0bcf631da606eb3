# For the workspace that holds export.yaml. Wakeline runs as this service account.
apiVersion: v1
kind: ServiceAccount
metadata: {name: wakeline, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: wakeline}
rules:
  - apiGroups: [apis.kcp.io]
    resources: [apiexports, apiexportendpointslices]
    resourceNames: [wakeline]
    verbs: [get]
  - apiGroups: [apis.kcp.io]
    resources: [apiexports/content]
    resourceNames: [wakeline]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: wakeline}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wakeline}
subjects: [{kind: ServiceAccount, name: wakeline, namespace: default}]
---
# Whoever applies binding.yaml needs this. Put the group that may have VMs in the binding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: wakeline-bind}
rules:
  - {apiGroups: [apis.kcp.io], resources: [apiexports], resourceNames: [wakeline], verbs: [bind]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: wakeline-bind}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wakeline-bind}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: wakeline-consumers}]
