"""The route alone, which needs no SSH."""

from msgspec.structs import replace

from kubehop.diff.pods import image_version
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.cluster.machine import ApiServer
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import APISERVER
from kubehop.model.planning.request import Request
from kubehop.model.planning.route import Route
from kubehop.model.value import Document
from kubehop.observe.cluster import read_api
from kubehop.plan.upgrade.hop_targets import route_of


async def route_from_api(api: Api, request: Request) -> Route:
    return route_of(await read_versions(api), request)


async def read_versions(api: Api) -> Snapshot:
    """Read the versions from the API alone. Each API server's version is that of its mirror pod."""
    snapshot = await read_api(api)
    pods = await api.list(layout.api_path("pod"), Document, labelSelector=f"component={APISERVER}")
    servers = {
        pod["spec"].get("nodeName"): ApiServer(image_version(pod | {"kind": "Pod"}, APISERVER))
        for pod in pods
    }
    nodes = tuple(replace(node, apiserver=servers.get(node.name)) for node in snapshot.nodes)
    return replace(snapshot, nodes=nodes)
