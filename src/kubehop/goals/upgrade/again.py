"""Plan again under the lock, without asking the real binaries what they have just answered."""

from datetime import timedelta

from msgspec.structs import replace

from kubehop.engine.goal import Planned
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.plan import Plan
from kubehop.observe.access import Access
from kubehop.observe.workloads import with_workloads
from kubehop.plan.upgrade.planner import plan_upgrade

_FRESH = timedelta(minutes=1)


def is_as_before(now: Snapshot, before: Snapshot) -> bool:
    """Whether under a minute has passed, and no file, process or stored setting has changed."""
    return now.taken - before.taken < _FRESH and _essence(now) == _essence(before)


async def plan_as_before(access: Access, now: Snapshot, before: Planned) -> tuple[Snapshot, Plan]:
    """Keep the answers. The health, the objects and the workloads are those of now."""
    snapshot = replace(before.snapshot, taken=now.taken, nodes=now.nodes, objects=now.objects)
    snapshot = await with_workloads(access, snapshot, before.plan)
    return snapshot, plan_upgrade(snapshot, before.plan.request)


def _essence(snapshot: Snapshot) -> object:
    objects = {key: (o.get("spec"), o.get("data")) for key, o in snapshot.objects.items()}
    return objects, list(map(_of_node, snapshot.nodes))


def _of_node(node: Node) -> object:
    """Leave out what planning itself changes, and what never stands still."""
    if not (machine := node.machine):
        return node
    pids = {name: process.pid for name, process in machine.processes.items()}
    return replace(node, etcd=(), machine=replace(machine, staged=(), processes={})), pids
