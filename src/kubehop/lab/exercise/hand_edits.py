"""Ordinary hand edits for a lab cluster, and a look at whether each is in effect."""

import json
from collections.abc import Callable

from kubehop import yamlio
from kubehop.lab.access import Access
from kubehop.lab.bootstrap import wait_until_ready
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from kubehop.model.value import Document

AUDIT_LOG = "/var/log/kubernetes/audit.log"
ISSUER = "--oidc-issuer-url=https://login.example.invalid"
GC_THRESHOLD = "--terminated-pod-gc-threshold=500"
_SYSTEM = "--namespace=kube-system"


def edit_file(lab: Access, node: str, path: str, change: Callable[[Document], object]) -> None:
    """Edit a YAML file on one node, as an administrator would."""
    document = yamlio.load(lab.ssh(node, f"cat {path}"), path)
    change(document)
    lab.put(node, path, yamlio.dump(document))


def add_flags(*flags: str) -> Callable[[Document], object]:
    return lambda pod: pod["spec"]["containers"][0]["command"].extend(flags)


def runs_with(lab: Access, node: str, word: str) -> bool:
    """Whether some process on the node has that argument."""
    return word in lab.ssh(node, "cat /proc/[0-9]*/cmdline", check=False).split("\0")


def await_flag(lab: Access, node: str, word: str) -> None:
    wait_for(lambda: None if runs_with(lab, node, word) else f"{word} on {node}", seconds=180)


def make(lab: Access) -> None:
    """Edit the first control-plane node, the first worker and the addons."""

    def audit(pod: Document) -> None:
        add_flags(ISSUER, "--oidc-client-id=kubernetes", f"--audit-log-path={AUDIT_LOG}")(pod)
        folder = AUDIT_LOG.rpartition("/")[0]
        host_path = {"path": folder, "type": "DirectoryOrCreate"}
        pod["spec"]["volumes"].insert(0, {"name": "audit", "hostPath": host_path})
        pod["spec"]["containers"][0]["volumeMounts"].insert(
            0, {"name": "audit", "mountPath": folder}
        )

    edit_file(lab, "cp1", layout.path_of(layout.APISERVER), audit)
    edit_file(lab, "cp1", layout.path_of(layout.CONTROLLER_MANAGER), add_flags(GC_THRESHOLD))
    edit_file(lab, "w1", layout.KUBELET_CONFIG, lambda config: config.update(maxPods=250))
    lab.ssh("w1", "systemctl restart kubelet")
    await_flag(lab, "cp1", ISSUER)
    await_flag(lab, "cp1", GC_THRESHOLD)
    wait_until_ready(lab, ["cp1", "w1"])
    lab.kubectl("set", "resources", _SYSTEM, layout.COREDNS, "--limits=memory=512Mi")
    lab.kubectl("set", "env", _SYSTEM, layout.PROXY, "GOGC=50")
    for workload in (layout.COREDNS, layout.PROXY):
        lab.kubectl("rollout", "status", _SYSTEM, workload, "--timeout=180s")


def in_effect(lab: Access) -> dict[str, bool]:
    """Tell whether each edit of `make` is in effect, from processes and API objects alone."""

    def containers(label: str) -> list[Document]:
        pods = json.loads(lab.kubectl("get", "pods", _SYSTEM, "-l", label, "-o", "json"))["items"]
        live = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        return [pod["spec"]["containers"][0] for pod in live] or [{}]

    mounts = lab.ssh("cp1", "cat /proc/[0-9]*/mountinfo", check=False)
    capacity = lab.kubectl("get", "node/w1", "-o", "jsonpath={.status.capacity.pods}")
    return {
        "OIDC flags on cp1's API server": runs_with(lab, "cp1", ISSUER),
        "its audit log and mount": " /var/log/kubernetes " in mounts,
        "a flag on cp1's controller-manager": runs_with(lab, "cp1", GC_THRESHOLD),
        "maxPods on w1": capacity == "250",
        "CoreDNS's memory limit": all(
            each.get("resources", {}).get("limits") == {"memory": "512Mi"}
            for each in containers("k8s-app=kube-dns")
        ),
        "kube-proxy's environment": all(
            {"name": "GOGC", "value": "50"} in each.get("env", ())
            for each in containers("k8s-app=kube-proxy")
        ),
    }
