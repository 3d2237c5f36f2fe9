"""Defragment etcd. Each member is one stage, and the checkpoint lists those that are done."""

from dataclasses import dataclass

from kubehop.checks.etcd import quota_of
from kubehop.checks.health import require_api, require_control_plane
from kubehop.checks.hosts.disks import size_text
from kubehop.concurrently import concurrently
from kubehop.engine.goal import Goal, Planned
from kubehop.errors import RefusedError
from kubehop.facts.endpoints import etcd_data_folder
from kubehop.facts.membership import serving, without_unread
from kubehop.goals.defrag.planning import COMPACT, DISARM, plan_defragmentation
from kubehop.host.facts import read_facts
from kubehop.model import layout
from kubehop.model.cluster.environment import Disk
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.steps import Action
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers
from kubehop.observe.nodes import etcd_clients
from kubehop.observe.outage.cluster import observe_despite_outage
from kubehop.steps.context import Run
from kubehop.steps.precautions.health import probe_again

_ROOM_TO_WORK = 0.95
"""Above this share of the quota, the first writes would raise the alarm again."""


@dataclass(frozen=True)
class Defragment(Goal[Planned]):
    waivers: tuple[str, ...] = ()

    name = "etcd-defrag"
    purpose = "etcd defrag"
    keeps_checkpoint = True
    plans_own_backups = True  # No option and no stored skip leaves the snapshot out.
    works_without_api = True  # An API server that restarts on a full etcd may not come up.

    async def observe(self, access: Access) -> Snapshot:
        return await observe_despite_outage(access, no_workers)

    async def plan(
        self, access: Access, snapshot: Snapshot, checkpoint: Checkpoint | None
    ) -> Planned:
        if snapshot.etcd_is_full:  # Until that is mended, a dead node cannot be removed.
            snapshot = without_unread(snapshot)
        else:
            require_api(snapshot)
            require_control_plane(snapshot)
        nodes = snapshot.control_planes
        disks = await concurrently(_etcd_disk(access, node) for node in nodes)
        by_node = {node.name: disk for node, disk in zip(nodes, disks, strict=True)}
        finished = checkpoint.finished if checkpoint else ()
        return Planned(snapshot, plan_defragmentation(snapshot, by_node, finished, self.waivers))

    async def perform(self, _: Planned, run: Run, action: Action) -> str:
        node = run.nodes[action.node]
        [client] = etcd_clients(run.access.host(node), node)
        if action.name == COMPACT:
            await client.compact()
            return "etcd's history is compacted"
        if action.name == DISARM:
            await _require_room(run)
            await client.disarm()
            if not run.snapshot.outage:
                await run.take_lock()  # This is a write, and so the proof.
            return "etcd takes writes again"
        await client.defragment()
        if not (size := (await client.member()).size):
            raise RefusedError(f"etcd on {node.name} does not answer after it has defragmented.")
        return f"etcd is defragmented, from {size_text(node.etcd[0].size)} to {size_text(size)}"


async def _require_room(run: Run) -> None:
    await probe_again(run, serving(run.control_planes))
    for node in run.control_planes:
        for member in node.etcd:
            quota, _ = quota_of(node, member)
            if quota and member.size >= quota * _ROOM_TO_WORK:
                raise RefusedError(
                    f"etcd on {node.name} still takes {size_text(member.size)} of its quota, "
                    f"{size_text(quota)}. Delete objects, such as Events: that works while it is "
                    f"full. Or raise --quota-backend-bytes in {layout.path_of(layout.ETCD)}, on "
                    "one node at a time."
                )


async def _etcd_disk(access: Access, node: Node) -> Disk | None:
    """Return the file system that holds the node's etcd data. None if it tells no sizes."""
    if not (folder := etcd_data_folder(node)):
        return None
    facts, _ = await read_facts(access.host(node), {"etcd": folder}, sockets=(), names=())
    return next(iter(facts.disks), None)
