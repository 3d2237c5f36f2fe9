"""Find what would stop or harm a drain, from the workloads of a cluster."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from kubehop.checks.workloads import drains
from kubehop.checks.workloads.protected import protected
from kubehop.model.cluster.workloads import (
    CORDON,
    NodeCapacity,
    Obstacle,
    Pod,
    Rules,
    Toleration,
    Webhook,
    Workloads,
)
from kubehop.model.layout import ROLES
from kubehop.model.planning import checks
from kubehop.model.selector import matches
from kubehop.scheduling.budgets import budget_obstacles, covers_of
from kubehop.scheduling.census import Census
from kubehop.scheduling.placement import PodPlacer

_TEST_JOB = Rules(tuple(Toleration(role, effect="NoSchedule") for role in ROLES))


def drain_obstacles(workloads: Workloads, drained: Collection[str]) -> Iterator[Obstacle]:
    """Yield the obstacles to each node's drain, as if that node alone were cordoned."""
    census = Census(workloads.pods)
    for node in drained:
        yield from drains.losses(node, census.on(node))

    # A Job's retries must last for all the drains, one after the other.
    evicted: Counter[str] = Counter()
    for node in drained:
        yield from protected(node, census.on(node), workloads.jobs, evicted)
        evicted.update(pod.job for pod in census.on(node) if pod.job and pod.health != "ending")

    placement = PodPlacer(workloads.rooms or (), census)
    stranded = [each for node in drained if workloads.rooms for each in placement.stranded(node)]
    for pod, why, _, by_volume in stranded:
        check = checks.LOCAL_VOLUME.name if by_volume else checks.NOWHERE_TO_GO.name
        yield Obstacle(pod.node, pod.title, check, why, certain=False, workload=pod.workload)

    covers = covers_of(workloads.budgets or (), census)
    yield from budget_obstacles(covers, drained, {each.pod.title: each for each in stranded})

    kept = {pod.title for cover in covers if cover.needed for pod in cover.pods}
    for hook in workloads.webhooks:
        backends = [p for p in census.select(hook.namespace, hook.backends) if p.health != "ending"]
        if backends and not any(pod.stays or pod.title in kept for pod in backends):
            yield from _webhook_obstacles(hook, backends, drained, workloads.budgets is not None)


def _webhook_obstacles(
    hook: Webhook, backends: Sequence[Pod], drained: Collection[str], budgets_known: bool
) -> Iterator[Obstacle]:
    """Judge a webhook whose backends no PodDisruptionBudget protects."""
    nodes = {pod.node for pod in backends}
    if not all(node in drained for node in nodes):
        return
    first = next(node for node in drained if node in nodes)
    admits_itself = hook.covers_namespace and all(
        matches(hook.object_selector, pod.labels) for pod in backends
    )
    if admits_itself and len(nodes) == 1:
        certain = budgets_known and not hook.conditional
        detail = "all its pods are on one node"
        yield Obstacle(first, hook.name, checks.WEBHOOK_DEADLOCK.name, detail, certain)
    elif admits_itself:
        detail = "no PodDisruptionBudget stops drains from evicting all its pods together"
        yield Obstacle(first, hook.name, checks.WEBHOOK_DEADLOCK.name, detail, certain=False)
    elif len(nodes) == 1:
        yield Obstacle(first, hook.name, checks.WEBHOOK_OUTAGE.name, certain=False)


def job_obstacles(rooms: Sequence[NodeCapacity]) -> Iterator[Obstacle]:
    """Yield an obstacle if no node can run the test Job of `kubeadm upgrade apply`.

    That Job tolerates the control plane's taint and no other.
    """
    suited = [room for room in rooms if all(map(_TEST_JOB.tolerate, room.taints))]
    if any(room.usable for room in suited):
        return
    if suited:
        detail, certain = f"{suited[0].name} could run it, but accepts no pods right now", False
    elif all(CORDON in room.taints for room in rooms):
        detail, certain = (
            "all nodes are cordoned, and only a recent kubeadm then skips the test",
            False,
        )
    else:
        room = next(room for room in rooms if CORDON not in room.taints)
        taint = next(taint for taint in room.taints if not _TEST_JOB.tolerate(taint))
        detail = f"each node is cordoned or tainted, such as {room.name} with {taint.key}"
        certain = any(each.usable for each in rooms)
    yield Obstacle("", "kube-system/upgrade-health-check", checks.CREATE_JOB.name, detail, certain)
