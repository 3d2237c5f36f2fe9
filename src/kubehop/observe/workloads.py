"""What stands in the way of a plan's drains, and of kubeadm's test Job."""

import asyncio
from collections.abc import Awaitable
from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from kubehop.checks.hops import first_drains, kubeadm_hops
from kubehop.checks.workloads.obstacles import drain_obstacles, job_obstacles
from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.kube.workloads.capacity import list_capacities, volume_reach
from kubehop.kube.workloads.jobs import list_jobs
from kubehop.kube.workloads.pods import pods_on
from kubehop.kube.workloads.policies import list_budgets, list_webhooks
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.cluster.workloads import Obstacle, Pod, Workloads
from kubehop.model.planning import checks
from kubehop.model.planning.plan import Plan
from kubehop.observe.access import Access

T = TypeVar("T")


async def with_workloads(access: Access, snapshot: Snapshot, plan: Plan) -> Snapshot:
    """Add what would block the plan, and the grace periods that its drains may wait for.

    Pods and Jobs are listed only for a plan that drains.
    """
    drained, confirms = first_drains(plan.hops), kubeadm_hops(plan.hops)
    if not drained and not confirms:
        return snapshot
    workloads, obstacles = await read_workloads(access.api, snapshot.taken, with_pods=bool(drained))
    if any(pod.job and pod.node in drained for pod in workloads.pods):
        try:
            workloads = replace(workloads, jobs=await list_jobs(access.api))
        except RefusedError as error:
            obstacles.append(Obstacle("", "jobs", checks.WORKLOADS_UNREAD.name, str(error)))
    obstacles += drain_obstacles(workloads, drained)
    if confirms and workloads.rooms:
        obstacles += job_obstacles(workloads.rooms)
    graces = dict.fromkeys(drained, 0)
    for pod in workloads.pods:
        if pod.node in graces and not pod.stays:
            graces[pod.node] = max(graces[pod.node], pod.grace)
    return replace(snapshot, obstacles=tuple(obstacles), graces=graces)


async def read_workloads(
    api: Api, now: datetime, *, with_pods: bool = True
) -> tuple[Workloads, list[Obstacle]]:
    """Return what could be read, and an obstacle for each list that could not."""
    unread: list[Obstacle] = []

    async def attempt(what: str, reading: Awaitable[T]) -> T | None:
        try:
            return await reading
        except RefusedError as error:
            # A drain lists pods itself. It needs none of the others.
            unread.append(
                Obstacle("", what, checks.WORKLOADS_UNREAD.name, str(error), certain=what == "pods")
            )
            return None

    async def read_pods() -> tuple[Pod, ...]:
        reach = await attempt("persistentvolumes", volume_reach(api)) or {}
        listed = await pods_on(api, None)
        # Each is let go as it is read, so that the two forms are never held at once.
        drawn = (listed.pop() for _ in range(len(listed)))
        return tuple(pod.compact(now, reach) for pod in drawn if not pod.finished)[::-1]

    if not with_pods:
        return Workloads(rooms=await attempt("nodes", list_capacities(api))), unread
    pods, rooms, budgets, webhooks = await asyncio.gather(
        attempt("pods", read_pods()),
        attempt("nodes", list_capacities(api)),
        attempt("poddisruptionbudgets", list_budgets(api)),
        attempt("admission webhooks", list_webhooks(api)),
    )
    unread.sort(key=lambda each: each.pod)
    return Workloads(pods or (), rooms, budgets, webhooks or ()), unread
