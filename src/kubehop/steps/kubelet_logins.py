"""Sign kubelets' client certificates, and see that the kubelets then reach the API."""

from collections.abc import Collection

from kubehop.facts.membership import serving
from kubehop.facts.versions import stored_version
from kubehop.kube.nodes import list_heartbeats, list_nodes
from kubehop.kubeadm.kubelet_login import Signer
from kubehop.kubeadm.node_config import node_config
from kubehop.model.text import listed
from kubehop.steps.context import Run


async def find_signer(run: Run) -> Signer:
    """Choose a node with the CA's key. The plan has checked that there is one."""
    node = next(n for n in serving(run.control_planes) if n.machine and "ca" in n.machine.signers)
    host, version = run.access.host(node), stored_version(run.snapshot)
    kubeadm = await run.access.cache.find(host, node, version, "kubeadm")
    return Signer(host, kubeadm, node_config(run.snapshot.cluster_configuration, node, version))


async def await_kubelets(run: Run, names: Collection[str], seconds: float) -> None:
    """Wait until each has renewed its Lease and is Ready. After an outage, Ready may be stale."""
    before = await list_heartbeats(run.access.api)

    async def pending() -> str | None:
        now = await list_heartbeats(run.access.api)
        ready = {node.name for node in await list_nodes(run.access.api) if node.ready}
        silent = [n for n in names if n not in ready or now.get(n) == before.get(n)]
        return f"the kubelet on {listed(silent)} to report that it is Ready" if silent else None

    await run.wait("", pending, seconds)
