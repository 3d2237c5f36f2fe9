"""Ask each host what would keep it from coming through its upkeep."""

from kubehop.concurrently import concurrently
from kubehop.config.containerd import names_plugins_briefly, removed_in_2
from kubehop.facts.endpoints import cri_socket
from kubehop.facts.upkeep import containerd_version, upkeep_by_node
from kubehop.host.runtime import read_runtime
from kubehop.host.scripts import script
from kubehop.host.transport import Host, last_lines
from kubehop.model.cluster.readiness import Readiness, RuntimeSetup
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Upkeep
from kubehop.observe.access import Access


async def read_readiness(access: Access, snapshot: Snapshot, plan: Plan) -> dict[str, Readiness]:
    planned = upkeep_by_node(plan.hops)
    nodes = [node for node in snapshot.nodes if node.name in planned]
    answers = await concurrently(_of_node(access.host(n), n, planned[n.name]) for n in nodes)
    return {node.name: answer for node, answer in zip(nodes, answers, strict=True)}


async def _of_node(host: Host, node: Node, upkeep: Upkeep) -> Readiness:
    moves_containerd = upkeep.runtime and containerd_version(node)
    return Readiness(
        lost_at_boot=await _lost_at_boot(host) if upkeep.reboot != "never" else (),
        runtime=await _runtime_setup(host, node) if moves_containerd else None,
    )


async def _lost_at_boot(host: Host) -> tuple[str, ...]:
    answer = await host.run(script("boot") + "\nboot_problems")
    return tuple(last_lines(line, 1) for line in answer.text.splitlines())


async def _runtime_setup(host: Host, node: Node) -> RuntimeSetup:
    runtime = await read_runtime(host, cri_socket(node))
    source = f"{node.name}:{runtime.config_path}"
    return RuntimeSetup(
        runtime.config_path,
        tuple(removed_in_2(runtime.config, source)),
        names_plugins_briefly(runtime.config, source),
        runtime.deprecations,
    )
