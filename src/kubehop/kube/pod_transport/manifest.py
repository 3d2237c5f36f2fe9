"""The pod through which kubehop works on a node, and the images that it can start from."""

from collections.abc import AsyncIterator

from kubehop import yamlio
from kubehop.host.login.envelope import SYSTEM_PATH
from kubehop.host.scripts import script
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.value import Document

LABELS = {layout.NAME_LABEL: "kubehop", "app.kubernetes.io/component": "node"}
UNUSED_SECONDS = 90
"""A pod ends by itself after one to two times this long with no call."""
ON_HOST = (
    *("/usr/bin/nsenter", "--target=1", "--mount", "--uts", "--ipc", "--net", "--"),
    *("/usr/bin/env", "-i", f"PATH={SYSTEM_PATH}", "HOME=/root"),
)
"""The start of a command that runs as the node's own processes do.

The pod has the node's process IDs already. With `--pid`, nsenter would fork and keep signals back.
"""

_DEADLINE_SECONDS = 6 * 3600
_REGISTRIES = ("registry.k8s.io", "k8s.gcr.io")


def pod_for(node: Document, name: str, image: str, *, may_pull: bool) -> Document:
    """Build the pod. It needs no scheduler, controller or CNI, and runs only the node's programs.

    It has no priority, because a kubelet would kill another pod to make room for a critical one.
    """
    folders = {path.strip("/"): path for path in _program_folders(node)}
    keep_alive = script("kube.pod_transport/keep_alive").replace("$", "$$")  # Or it is expanded.
    arguments = (layout.NAMESPACE, name, str(UNUSED_SECONDS))
    container = {
        "name": "node",
        "image": image,
        "imagePullPolicy": "IfNotPresent" if may_pull else "Never",
        "command": [*ON_HOST, "sh", "-c", keep_alive, "kubehop", *arguments],
        "securityContext": {"privileged": True, "runAsUser": 0, "runAsGroup": 0},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": volume, "mountPath": path, "readOnly": True}
            for volume, path in folders.items()
        ],
    }
    spec = {
        "nodeName": node["metadata"]["name"],
        "hostPID": True,
        "hostNetwork": True,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": _DEADLINE_SECONDS,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in folders.items()],
    }
    metadata = {"name": name, "labels": LABELS}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _program_folders(node: Document) -> list[str]:
    """List the folders of nsenter and its libraries. A mount would create a missing one."""
    info = node["status"]["nodeInfo"]
    is_debian = info.get("osImage", "").startswith(("Debian", "Ubuntu"))
    has_lib64 = info.get("architecture") == "amd64" or not is_debian
    return ["/usr", "/lib", "/lib64"] if has_lib64 else ["/usr", "/lib"]


async def images_on(api: Api, node: Document) -> AsyncIterator[str]:
    """Yield images that the node holds and that already run with all privileges, pause first.

    No tenant's image qualifies, because its /etc could make nsenter load any library.
    """
    listed = (name for each in node["status"].get("images") or () for name in each["names"] or ())
    if pauses := [name for name in listed if "/pause:" in name]:
        trusted = (*_REGISTRIES, await _stored_repository(api))
        for name in pauses:
            if name.rpartition("/pause:")[0] in trusted:
                yield name
    # A kubelet reports only its 50 largest images, and pause is the smallest.
    here = f"spec.nodeName={node['metadata']['name']},status.phase=Running"
    pods = await api.list(layout.api_path("pod"), Document, fieldSelector=here)
    for pod in sorted(pods, key=lambda pod: not pod["metadata"]["name"].startswith("kube-")):
        if pod["spec"].get("hostNetwork"):
            yield pod["spec"]["containers"][0]["image"]


async def _stored_repository(api: Api) -> str:
    stored = await api.find(layout.api_path(layout.KUBEADM_CONFIG)) or {}
    text = stored.get("data", {}).get("ClusterConfiguration", "{}")
    return str(yamlio.load(text, layout.KUBEADM_CONFIG).get("imageRepository"))
