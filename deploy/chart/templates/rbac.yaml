apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubehop
  namespace: kubehop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubehop
rules:
  - apiGroups: [kubehop.io]
    resources: [kubeadmclusters]
    verbs: [get, watch]
  - apiGroups: [kubehop.io]
    resources: [kubeadmclusters/status]
    verbs: [patch]
  # The plan looks for removed APIs in objects of any kind, and in Helm's Secrets.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces, nodes, nodes/proxy, persistentvolumes, pods, services]
    verbs: [get]
  # Drains.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]
  # Rotations write Secrets again, and edit cluster-info.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info]
    verbs: [get, patch]
  # The label for Pod Security.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kubehop]
    verbs: [patch]
  # A release may change the rules of CoreDNS.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: ["system:coredns"]
    verbs: [get, update, escalate]
  # From 1.29, admin.conf needs kubeadm:cluster-admins.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: ["kubeadm:cluster-admins"]
    verbs: [get]
  {{- if not (lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "kubeadm:cluster-admins") }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [cluster-admin]
    verbs: [bind]
  {{- end }}
  {{- range .Values.extraRules }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubehop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubehop}
subjects:
  - {kind: ServiceAccount, name: kubehop, namespace: kubehop}
---
# The nodes' pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubehop
  namespace: kubehop
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
---
# kubeadm's stored settings and addons, kubehop's records, and the lock.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubehop
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    resourceNames: [kube-proxy, coredns]
    verbs: [get, watch, update, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, watch, create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kubehop-lock]
    verbs: [update, delete]
  # The Lease of a leader that a swap has stopped is freed.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager, kube-scheduler]
    verbs: [update]
---
# The Events of a cluster-scoped resource are in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubehop
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
{{- range list "kubehop" "kube-system" "default" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubehop
  namespace: {{ . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubehop}
subjects:
  - {kind: ServiceAccount, name: kubehop, namespace: kubehop}
{{- end }}
