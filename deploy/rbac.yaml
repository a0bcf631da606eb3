apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wakeline-watcher:wakeline:vm.cloudnative.tw
rules:
- apiGroups:
  - ''
  resources:
  - namespaces
  resourceNames:
  - kube-system
  verbs:
  - get
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinesnapshots
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinebackups
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinerestores
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinemigrations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinedisks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachines
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wakeline-watcher:wakeline:vm.cloudnative.tw
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: wakeline-watcher:wakeline:vm.cloudnative.tw
subjects:
- kind: ServiceAccount
  name: wakeline-watcher
  namespace: wakeline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wakeline-watcher:wakeline:vm.cloudnative.tw
  namespace: wakeline
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - wakeline-watcher
  verbs:
  - get
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: wakeline-watcher:wakeline:vm.cloudnative.tw
  namespace: wakeline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: wakeline-watcher:wakeline:vm.cloudnative.tw
subjects:
- kind: ServiceAccount
  name: wakeline-watcher
  namespace: wakeline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wakeline-reconciler:wakeline:vm.cloudnative.tw
rules:
- apiGroups:
  - ''
  resources:
  - namespaces
  resourceNames:
  - kube-system
  verbs:
  - get
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinesnapshots
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinebackups
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinerestores
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinemigrations
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinedisks
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachines
  verbs:
  - get
  - list
  - patch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinesnapshots/status
  verbs:
  - get
  - patch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinebackups/status
  verbs:
  - get
  - patch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinerestores/status
  verbs:
  - get
  - patch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinemigrations/status
  verbs:
  - get
  - patch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachinedisks/status
  verbs:
  - get
  - patch
- apiGroups:
  - cloudnative.tw
  resources:
  - virtualmachines/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wakeline-reconciler:wakeline:vm.cloudnative.tw
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: wakeline-reconciler:wakeline:vm.cloudnative.tw
subjects:
- kind: ServiceAccount
  name: wakeline-reconciler
  namespace: wakeline
