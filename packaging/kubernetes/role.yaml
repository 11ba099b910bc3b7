# All that dbox needs in the namespace that it runs in.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dbox
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, get, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
