"""What the API alone says of the control plane: the versions and health of its mirror pods."""

from msgspec.structs import replace

from kubehop.diff.pods import image_version
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.cluster.machine import ApiServer
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import APISERVER, STATIC_PODS
from kubehop.model.status import MirrorPod, MirrorPods
from kubehop.model.value import Document
from kubehop.observe.cluster import read_api


async def read_mirror_pods(api: Api) -> MirrorPods:
    components = f"component in ({','.join(STATIC_PODS)})"
    mirrors: MirrorPods = {}
    for pod in await api.list(layout.api_path("pod"), Document, labelSelector=components):
        part, node = pod["metadata"]["labels"]["component"], pod["spec"].get("nodeName")
        if pod["metadata"]["name"] == f"{part}-{node}":
            conditions = pod.get("status", {}).get("conditions", ())
            ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
            mirrors[node, part] = MirrorPod(image_version(pod | {"kind": "Pod"}, part), ready)
    return mirrors


async def read_versions(api: Api) -> Snapshot:
    """Read the versions from the API alone. Each API server's version is that of its mirror pod."""
    snapshot, mirrors = await read_api(api, with_rbac=False), await read_mirror_pods(api)
    servers = {
        node: ApiServer(pod.version) for (node, part), pod in mirrors.items() if part == APISERVER
    }
    nodes = tuple(replace(node, apiserver=servers.get(node.name)) for node in snapshot.nodes)
    return replace(snapshot, nodes=nodes)
