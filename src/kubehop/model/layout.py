"""The names of what kubeadm manages, and where it and kubehop keep things."""

ETCD = "etcd"
APISERVER = "kube-apiserver"
CONTROLLER_MANAGER = "kube-controller-manager"
SCHEDULER = "kube-scheduler"
STATIC_PODS = (ETCD, APISERVER, CONTROLLER_MANAGER, SCHEDULER)
"""In the order in which they start."""
KUBELET = "kubeletconfiguration"
"""The kubelet's config.yaml, by its name as a patch target."""
THE_KUBELET = "the kubelet"
"""The kubelet among the static pods that a step restarts."""

ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
"""The labels of a control-plane node."""
SOCKET_ANNOTATION = "kubeadm.alpha.kubernetes.io/cri-socket"

MANIFESTS = "/etc/kubernetes/manifests"
ADMIN_CONF = "/etc/kubernetes/admin.conf"
KUBELET_CONF = "/etc/kubernetes/kubelet.conf"
KUBELET_PKI = "/var/lib/kubelet/pki"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
KUBELET_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
INSTANCE_CONFIG = "/var/lib/kubelet/instance-config.yaml"
SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
"""The folder in a pod that holds its token."""

HOME = "/var/lib/kubehop"
MARKER = f"{HOME}/marker.json"
RENEWAL = f"{HOME}/renewal.json"
ROTATION_FILE = f"{HOME}/rotation.json"
ROTATION_KEYS = f"{HOME}/rotation"
UPKEEP = f"{HOME}/upkeep"
RUNTIME = f"{HOME}/runtime"
LINEAGE = f"{HOME}/lineage.json"
PATCHES = f"{HOME}/patches"
KEPT = f"{HOME}/kept"
REMOVED = f"{HOME}/removed"
BACKUPS = f"{HOME}/backups"

NAMESPACE = "kubehop"
"""That of the nodes' pods and of the operator."""
NAME_LABEL = "app.kubernetes.io/name"

KUBEADM_CONFIG = "configmap/kubeadm-config"
SHARED_KUBELET_CONFIG = "configmap/kubelet-config"
PROXY_CONFIG = "configmap/kube-proxy"
COREFILE = "configmap/coredns"
CHOICES = "configmap/kubehop-choices"
HISTORY = "configmap/kubehop-history"
REPAIRS = "configmap/kubehop-repairs"
ROTATION = "configmap/kubehop-rotation"
REBOOT = "configmap/kubehop-reboot"
TIMES = "configmap/kubehop-times"
PROXY = "daemonset/kube-proxy"
COREDNS = "deployment/coredns"
COREDNS_ROLE = "clusterrole/system:coredns"
CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
ADMINS_BINDING = "clusterrolebinding/kubeadm:cluster-admins"
CONFIG_STAMP = "kubehop.io/config"
"""On an addon's ConfigMap and on its pods, the digest of the settings that they should run."""

_COLLECTIONS = {
    "clusterrole": "/apis/rbac.authorization.k8s.io/v1/clusterroles",
    "clusterrolebinding": "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "configmap": "/api/v1/namespaces/kube-system/configmaps",
    "daemonset": "/apis/apps/v1/namespaces/kube-system/daemonsets",
    "deployment": "/apis/apps/v1/namespaces/kube-system/deployments",
    "job": "/apis/batch/v1/namespaces/kube-system/jobs",
    "lease": "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases",
    "pod": "/api/v1/namespaces/kube-system/pods",
}


def path_of(target: str) -> str:
    """Name the file on a node that holds a static pod or the kubelet's configuration."""
    return KUBELET_CONFIG if target == KUBELET else f"{MANIFESTS}/{target}.yaml"


def checkpoint(goal: str) -> str:
    """Name the ConfigMap that tells how far an unfinished run of that goal has come."""
    return f"configmap/kubehop-checkpoint-{goal}"


def staged(version: object, name: str) -> str:
    return f"{HOME}/bin/v{version}/{name}"


def api_path(key: str) -> str:
    """Return the URL of an object, such as `deployment/coredns`, or of a kind, such as `job`."""
    kind, slash, name = key.partition("/")
    return f"{_COLLECTIONS[kind]}{slash}{name}"
