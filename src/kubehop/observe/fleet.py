"""Warn about the cluster's machines before logging in: inventory, Windows, Cluster API."""

from collections.abc import Sequence

from kubehop.errors import InputError
from kubehop.facts.pools import is_external, is_windows
from kubehop.kube.managers import owned_by_cluster_api
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.text import listed
from kubehop.observe.access import Access

_NAMED = 20


def require_local_node(access: Access, nodes: Sequence[Node]) -> None:
    names, local = [node.name for node in nodes], access.transport.local_node
    if local and local not in names:
        raise InputError(
            f"--local-node {local!r} is not a Node. The cluster has {listed(names, _NAMED)}."
        )


async def fleet_warnings(access: Access, nodes: Sequence[Node]) -> list[Finding]:
    unlisted, strangers = access.transport.unmatched({node.name: node.address for node in nodes})
    without_ssh = {node.name for node in nodes if is_external(node, access.pools)}
    without_ssh.add(access.transport.local_node or "")
    candidates = [
        (
            checks.NODE_NOT_IN_INVENTORY,
            [name for name in unlisted if name not in without_ssh],
            "The inventory does not list this node. kubehop connects to it with ssh_config and "
            "the options that all hosts of the inventory share.",
            "Add it, or check that the inventory is this cluster's.",
        ),
        (
            checks.HOST_NOT_IN_CLUSTER,
            strangers,
            "The inventory lists this host, but no Node matches it. kubehop does not touch it.",
            "That is right for an etcd host or a load balancer. Otherwise check its name.",
        ),
        (
            checks.WINDOWS_NODE,
            [node.name for node in nodes if is_windows(node)],
            "This node runs Windows. kubehop checks its version skew, but never logs in to it.",
            "Upgrade it yourself. An upgrade pauses when the skew policy needs it upgraded.",
        ),
        (
            checks.CLUSTER_API,
            ["the control plane"] if await owned_by_cluster_api(access.api) else [],
            "Cluster API owns these machines, and replaces them at the version that it declares.",
            "Change the version in the KubeadmControlPlane and the MachineDeployments instead.",
        ),
    ]
    return [
        check.warning(listed(subjects, _NAMED), message, fix)
        for check, subjects, message, fix in candidates
        if subjects
    ]
