# All that tenure needs in its namespace. Only `tenure prune` also needs `delete`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenure
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenure
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenure
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tenure
subjects:
  - kind: ServiceAccount
    name: tenure
