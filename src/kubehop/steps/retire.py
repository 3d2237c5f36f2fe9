"""Stop a node for good, so that its machine does nothing in the cluster after a reboot either."""

from contextlib import suppress
from datetime import UTC, datetime

from kubehop.errors import RefusedError
from kubehop.facts.endpoints import etcd_data_folder, etcd_wal_folder
from kubehop.host.job import Inputs
from kubehop.host.transport import Host
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.planning.steps import Swap
from kubehop.plan.nodes.kubelet_unit import kubelet_root
from kubehop.steps.context import Run
from kubehop.steps.node_files import run_to_end
from kubehop.steps.precautions.virtual_ip import virtual_ip_inputs
from kubehop.steps.swaps.inputs import swap_inputs

_NAME_OF_RETIRED = f"test ! -e {layout.KUBELET_CONF} && cat {layout.REMOVED}/node"


async def stop_api_server(run: Run, node: Node) -> None:
    """Stop the API server and the controllers as gently as a swap does. etcd goes on."""
    parts = tuple(filter(node.document, (APISERVER, CONTROLLER_MANAGER, SCHEDULER)))
    inputs = swap_inputs(node, Swap(node.name, node.kubelet, (), restart=parts))
    inputs |= await virtual_ip_inputs(run, node) | {"gently": "", "aside": _aside()}
    await run_to_end(run, run.access.host(node), "stop the API server", "retire", inputs)


async def retire(run: Run, node: Node) -> None:
    """Stop the kubelet and all pods, and set the manifests, its login and etcd's data aside."""
    inputs: Inputs = {
        "restart": "",
        "name": node.name,
        "aside": _aside(),
        "data-dir": etcd_data_folder(node) or "",
        "wal-dir": etcd_wal_folder(node.document(ETCD) or {}) or "",
    }
    if root := kubelet_root(node):
        inputs["kubelet-root"] = root
    await run_to_end(run, run.access.host(node), "remove the node", "retire", inputs)


async def is_retired(host: Host, name: str) -> bool:
    """Whether an earlier run has retired that node. Its machine can then no longer be read."""
    with suppress(RefusedError):
        return (await host.run(_NAME_OF_RETIRED, check=False)).text == name
    return False


def _aside() -> str:
    return f"{layout.REMOVED}/{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
