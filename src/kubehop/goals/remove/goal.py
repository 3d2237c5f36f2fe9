"""Remove a node. The checkpoint holds its name, so a rerun can tell a finished one from a typo."""

from dataclasses import dataclass

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.engine.goal import Goal, Planned
from kubehop.errors import InputError, RefusedError
from kubehop.facts.membership import serving
from kubehop.goals.remove import planning
from kubehop.goals.remove.leaver import CLUSTER_INFO, find_leaver
from kubehop.goals.remove.planning import Leaver, plan_removal
from kubehop.kube.fence import fence
from kubehop.kube.nodes import list_nodes
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.steps import Action
from kubehop.model.records import Checkpoint
from kubehop.model.text import listed
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.observe.nodes import etcd_clients
from kubehop.observe.workloads import with_workloads
from kubehop.plan.stages import plan_of, whole_backup
from kubehop.steps.context import Run
from kubehop.steps.etcd_members import change_members
from kubehop.steps.precautions.balancer import call_balancer
from kubehop.steps.precautions.gates import await_gates
from kubehop.steps.precautions.health import probe_again
from kubehop.steps.retire import retire, stop_api_server


@dataclass(frozen=True)
class PlannedRemoval(Planned):
    leaver: Leaver | None


@dataclass(frozen=True)
class RemoveNode(Goal[PlannedRemoval]):
    node: str
    waivers: tuple[str, ...] = ()
    backup: bool = True

    name = "nodes-remove"
    keeps_checkpoint = True
    plans_own_backups = True
    tolerates_stuck_jobs = True

    @property
    def purpose(self) -> str:
        return f"nodes remove {self.node}"

    async def observe(self, access: Access) -> Snapshot:
        """Log in to other workers only for a control-plane node, which they may point at."""
        found = await list_nodes(access.api)
        everywhere = any(each.name == self.node and each.control_plane for each in found)
        return await observe(access, lambda node: everywhere or node.name == self.node)

    async def plan(
        self, access: Access, snapshot: Snapshot, checkpoint: Checkpoint | None
    ) -> PlannedRemoval:
        if not (leaver := await find_leaver(access, snapshot, self.node)):
            if checkpoint and checkpoint.baseline.get("node") == self.node:
                return PlannedRemoval(snapshot, plan_of(snapshot), None)
            names = listed(node.name for node in snapshot.nodes)
            raise InputError(
                f"{self.node!r} is neither a Node nor an etcd member. There is {names}."
            )
        if leaver.machine == "read" and not access.transport.works_without_api:
            raise RefusedError(
                f"{self.node} is alive, and stopping it would end kubehop's own pod there. "
                "Pass --transport ssh, or power the machine off first."
            )
        first = plan_removal(snapshot, leaver, self.waivers)
        snapshot = await with_workloads(access, snapshot, first)
        plan = plan_removal(snapshot, leaver, self.waivers)
        if self.backup and leaver.member:
            plan = replace(plan, backup=whole_backup(snapshot))
        return PlannedRemoval(snapshot, plan, leaver, baseline={"node": self.node})

    async def perform(self, planned: PlannedRemoval, run: Run, action: Action) -> str:
        assert planned.leaver
        match action.name:
            case planning.REPOINT:
                return await _repoint(run, *action.arguments["server"])
            case planning.STOP_API:
                return await _stop_api_server(run, run.nodes[self.node])
            case planning.REMOVE_MEMBER:
                return await _remove_member(run, planned.leaver)
            case planning.RETIRE:
                await retire(run, run.nodes[self.node])
                return f"stopped for good. Its files are in {layout.REMOVED} there"
            case planning.FENCE:
                objects = await fence(run.access.api, await run.access.api.get(self._path))
                return f"it cannot register again until `kubectl delete {objects}`"
            case _:
                return await self._delete(run, run.nodes[self.node])

    @property
    def _path(self) -> str:
        return f"/api/v1/nodes/{self.node}"

    async def _delete(self, run: Run, node: Node) -> str:
        if node.control_plane:
            await call_balancer(run.access, run.limits, node, "remove")
            # Garbage collection takes a minute, and `kubeadm join` finds etcd by these pods.
            for part in STATIC_PODS:
                mirror = layout.api_path(f"pod/{part}-{node.name}")
                await run.access.api.delete(mirror, {"gracePeriodSeconds": 0})
        await run.access.api.delete(self._path)
        return "removed"


async def _repoint(run: Run, server: str) -> str:
    info = await run.access.api.get(CLUSTER_INFO)
    config = yamlio.load(info["data"]["kubeconfig"], "cluster-info")
    for entry in config["clusters"]:
        entry["cluster"]["server"] = server
    await run.access.api.patch(CLUSTER_INFO, {"data": {"kubeconfig": yamlio.dump(config)}})
    return f"cluster-info names {server}"


async def _stop_api_server(run: Run, node: Node) -> str:
    await await_gates(run)
    await probe_again(run, [node])
    own = run.nodes[node.name].etcd if node.document(ETCD) else ()
    others = (m for each in _others(run, node.name) for m in each.etcd if not m.problem)
    if any(member.leader for member in own) and (successor := next(others, None)):
        await etcd_clients(run.access.host(node), node)[0].hand_over(successor.id)
    await call_balancer(run.access, run.limits, node, "remove")
    await stop_api_server(run, node)
    return "its API server and controllers are stopped"


async def _remove_member(run: Run, leaver: Leaver) -> str:
    assert leaver.member
    ident = leaver.member.id
    await change_members(
        run,
        _others(run, leaver.name)[0],
        "to remove the member",
        is_done=lambda members: all(each.id != ident for each in members),
        request=lambda client: client.remove(ident),
    )
    return "it is no member of etcd any more"


def _others(run: Run, name: str) -> list[Node]:
    return [node for node in serving(run.control_planes) if node.name != name]
