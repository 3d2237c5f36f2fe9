"""What each packaged node's manager can install at each hop."""

from collections import defaultdict

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.host.installers.manager import Manager
from kubehop.model.cluster.packages import Offer, Problem
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Kubeadm, Swap
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.plan.nodes.packages import manager_of, outdated_packages


async def read_offers(
    access: Access, snapshot: Snapshot, plan: Plan
) -> dict[Version, dict[str, Offer]]:
    """Ask each package manager about the versions that the draft `plan` installs on its node."""
    moves = {(stage.node, stage.version) for stage in plan.stages if "kubelet" in stage.binaries}
    moves |= {
        (step.node, hop.version)
        for hop in plan.hops
        for step in hop.all_steps
        if isinstance(step, Swap | Kubeadm) and (step.installs or step.packages)
    }
    versions: dict[str, list[Version]] = defaultdict(list)
    for name, version in sorted(moves):
        versions[name].append(version)
    offers: dict[Version, dict[str, Offer]] = defaultdict(dict)

    async def ask(node: Node, manager: str) -> None:
        for version in versions[node.name]:
            access.working(node.name, f"asking {manager} for {version}")
            names = outdated_packages(node, version)
            try:
                offer = await Manager(access.host(node), manager).offer(
                    version, list(dict.fromkeys(names.values())), names.get("kubeadm", "")
                )
            except RefusedError as error:
                offer = Offer(problem=Problem("unreadable", str(error).partition("\n")[0]))
            offers[version][node.name] = offer

    managers = ((node, manager_of(node, plan.request)) for node in snapshot.nodes)
    await concurrently(ask(node, manager) for node, manager in managers if manager)
    return dict(offers)
