"""Decide whether a swap moves the API's virtual IP to another node first."""

from kubehop.concurrently import concurrently
from kubehop.host.job import Inputs
from kubehop.host.scripts import script
from kubehop.model.cluster.snapshot import Node
from kubehop.plan.nodes.virtual_ip import virtual_ip_of
from kubehop.steps.context import Run

_RUNS = '\nPODS=$1/pods; runs_again "$2" 1'


async def virtual_ip_inputs(run: Run, node: Node) -> Inputs:
    """Return the input `virtual-ip` of swap.sh, if another node is ready to take the address."""
    if not (address := virtual_ip_of(run.snapshot, node)):
        return {}

    async def is_ready(peer: Node, container: str) -> bool:
        root = peer.kubelet_flag("--root-dir") or "/var/lib/kubelet"
        host = run.access.host(peer)
        return not (
            await host.run(script("other_pods") + _RUNS, root, container, check=False)
        ).status

    asking = (is_ready(run.nodes[peer], container) for peer, container in address.peers.items())
    if not any(await concurrently(asking)):
        run.access.warn(node.name, f"no other node runs {address.container} to take {address.host}")
        return {}
    return {"virtual-ip": f"{address.container} {address.host}\n"}
