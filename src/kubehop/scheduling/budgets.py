"""What each disruption budget allows, now and once its pods have settled."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kubehop.model.cluster.workloads import Budget, Obstacle, Pod
from kubehop.model.planning import checks
from kubehop.scheduling.census import Census
from kubehop.scheduling.placement import Stranded

_PLAIN_CONTROLLERS = ("", "ReplicaSet", "StatefulSet", "ReplicationController", "Job", "DaemonSet")
# Operators that open a budget, or move pods out of it, when a node is cordoned, and that may not
# sign it as its owner: Longhorn, Rook and the Zalando Postgres operator.
_OPERATOR_LABELS = ("longhorn.io/", "rook_cluster", "ceph_daemon_", "spilo-role")


@dataclass(frozen=True)
class Cover:
    """A PodDisruptionBudget with the pods that it selects."""

    budget: Budget
    pods: list[Pod]

    @property
    def _known_replicas(self) -> int:
        """The controller's replica count, or 0 where it only counts pods, finished ones too."""
        return 0 if isinstance(self.budget.min_available, int) else self.budget.expected

    @property
    def replicas(self) -> int:
        return self._known_replicas or len(self.pods)

    @cached_property
    def needed(self) -> int:
        if self.budget.max_unavailable is not None:
            return max(0, self.replicas - _count(self.budget.max_unavailable, self.replicas))
        return _count(self.budget.min_available or 0, self.replicas)

    @cached_property
    def ready(self) -> int:
        return sum(pod.health == "ready" for pod in self.pods)

    @cached_property
    def failing(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.health == "failing"]

    @cached_property
    def may_grow(self) -> bool:
        """Whether more pods may follow those that are starting, as a StatefulSet's do."""
        return not self._known_replicas and self.ready + len(self.failing) < len(self.pods)

    @cached_property
    def managed(self) -> bool:
        return self.budget.owned or any(
            pod.controller not in _PLAIN_CONTROLLERS
            or any(key.startswith(_OPERATOR_LABELS) for key in pod.labels)
            for pod in self.pods
        )

    @property
    def spare(self) -> int:
        """How many pods may be away once all are Ready."""
        return self.replicas - self.needed

    def holds(self, pod: Pod) -> bool:
        """Whether the eviction of this pod waits while the budget allows 0 disruptions."""
        intact = self.ready >= self.needed > 0
        let_go = pod.health != "ready" and (self.budget.lets_unready_go or intact)
        return pod.asks_budget and not let_go


def covers_of(budgets: Iterable[Budget], census: Census) -> list[Cover]:
    return [Cover(each, census.select(each.namespace, each.selector)) for each in budgets]


def budget_obstacles(
    covers: Sequence[Cover], drained: Collection[str], stranded: Mapping[str, Stranded]
) -> Iterator[Obstacle]:
    """Yield the obstacles that budgets put in the way of drains. `stranded` is by pod title."""
    under: dict[tuple[str, str, str], list[Cover]] = defaultdict(list)
    for cover in covers:
        held: dict[str, list[Pod]] = defaultdict(list)
        for pod in cover.pods:
            if pod.node in drained and pod.asks_budget:
                under[pod.node, pod.title, pod.workload].append(cover)
                if cover.holds(pod):
                    held[pod.node].append(pod)
        for node, pods in held.items():
            lost = [stranded[pod.title] for pod in pods if pod.title in stranded]
            if verdict := _verdict(cover, lost):
                yield Obstacle(node, cover.budget.title, *verdict)
    for (node, title, workload), several in under.items():
        if len(several) > 1:
            names = ", ".join(cover.budget.name for cover in several)
            certain = not any(cover.managed for cover in several)
            yield Obstacle(node, title, checks.BUDGET_OVERLAP.name, names, certain, workload)


def _verdict(cover: Cover, lost: Sequence[Stranded]) -> tuple[str, str, bool] | None:
    """Return the check's name, its detail, and whether it is certain. None if all is well."""
    exhausted = not cover.budget.allowed or cover.ready <= cover.needed
    needs = f"it needs {cover.needed} of {cover.replicas} pod(s) Ready"
    if cover.managed and exhausted:
        return checks.BUDGET_MANAGED.name, "", False
    if cover.spare <= 0:
        return checks.BUDGET_NEVER_MET.name, needs, not cover.may_grow
    if len(cover.failing) >= cover.spare and exhausted:
        return (
            checks.BUDGET_UNHEALTHY.name,
            f"{needs}, and {cover.failing[0].name} keeps failing",
            True,
        )
    if len(lost) > cover.spare:
        sure = [each for each in lost if each.certain]
        example = (sure or lost)[0]
        detail = f"{needs}, {len(lost)} cannot move, and for {example.pod.name} {example.why}"
        return (
            checks.BUDGET_DEADLOCK.name,
            detail,
            len(sure) > cover.spare and not (cover.managed or cover.may_grow),
        )
    if exhausted:
        return (
            checks.BUDGET_UNHEALTHY.name,
            f"{needs}, has {cover.ready}, and allows no eviction right now",
            False,
        )
    return None


def _count(amount: int | str, replicas: int) -> int:
    """Turn a number or a percentage into pods. A percentage is rounded up."""
    return amount if isinstance(amount, int) else -(-int(amount.rstrip("%")) * replicas // 100)
