"""Keep disruption budgets while a kubelet restarts on a node that is not drained.

A kubelet that starts reports each pod with a probe as not Ready, until it has probed it again.
For those seconds the pod gets no traffic, so it counts against its budget like an evicted one.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from kubehop.checks.waivers import waivers_for
from kubehop.checks.workloads.drains import losses
from kubehop.errors import PausedError, RefusedError
from kubehop.kube.client import Api
from kubehop.kube.workloads.evictions import evict
from kubehop.kube.workloads.pods import Pod, pods_on
from kubehop.kube.workloads.policies import list_budgets
from kubehop.model import layout
from kubehop.model.cluster.workloads import Budget
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Check
from kubehop.model.selector import matches
from kubehop.model.text import listed
from kubehop.steps.context import Run
from kubehop.steps.precautions.controllers import await_controllers
from kubehop.steps.workers.taint import set_taints

_REPORT_SECONDS = 5
"""Within these a kubelet has reported its pods. Newer ones leave them Ready."""
_PROBE_SECONDS = 120
_SECOND_TRY_SECONDS = 60
"""For this long, the scheduler may pass over a node whose kubelet has just restarted, or miss a
new taint because its API server has."""
_DNS_START = timedelta(minutes=1)


def must_stay(pod: Pod) -> bool:
    """Whether an eviction would lose the pod, its data or its work."""
    compact = pod.compact(datetime.now(UTC), {})
    return bool(pod.job or compact.protection or any(losses("", [compact])))


@asynccontextmanager
async def within_budgets(run: Run, name: str) -> AsyncIterator[None]:
    """Enter once the budgets can spare the node's pods, and leave once those are Ready again."""
    try:
        pods = await _Turn(run, name).wait()
        yield
        if pods:
            await _await_ready(run, name, pods)
    finally:
        run.booked_unready.pop(name, None)


class _Turn:
    def __init__(self, run: Run, name: str) -> None:
        self._run, self._name = run, name
        self._is_tainted = False
        self._may_move: set[str] | None = None
        """The UIDs of the pods that were here when this try began."""
        self._second_try_at: float | None = None
        self._is_last_try = False
        self._moved_for: set[str] = set()
        """The titles of the budgets for which a pod was evicted."""

    async def wait(self) -> list[Pod]:
        """Book the pods that will be not Ready, and return them."""
        run, name, clock = self._run, self._name, asyncio.get_running_loop().time
        deadline, announced = clock() + run.limits.drain_timeout, ""
        try:
            while True:
                pods = await self._affected()
                if not (shut := await self._book(pods)):
                    if not pods or _uids(await self._affected()) <= _uids(pods):
                        return pods
                    # The budgets may have counted a pod that has just become Ready here.
                    del run.booked_unready[name]
                    continue
                if shut != announced:
                    run.access.working(name, f"before the kubelet restarts: waiting for {shut}")
                if self._booked(shut):  # Another node has its turn, which is progress.
                    deadline = clock() + run.limits.drain_timeout
                elif clock() > deadline:
                    raise PausedError(
                        f"{name}: its kubelet cannot restart within the budget {shut}. Mend that "
                        f"workload, or pass --waive {checks.BUDGET_UNHEALTHY.name}={shut}."
                    )
                announced = shut
                run.pause_if_asked()
                await asyncio.sleep(1)
        finally:
            if self._is_tainted:
                await set_taints(run.access, [name], False)

    async def _affected(self) -> list[Pod]:
        pods = await pods_on(self._run.access.api, self._name)
        return [pod for pod in pods if pod.serves and pod.has_probe and not pod.stays]

    async def _book(self, pods: Sequence[Pod]) -> str:
        """Book them against each budget, or return the title of one that does not allow it yet."""
        run = self._run
        self._begin_try(pods)
        asked, unkept = Counter[str](), []
        stated = await list_budgets(run.access.api) if pods else ()
        for budget in (*stated, *await _dns_budget(run.access.api, pods, stated)):
            covered = [pod for pod in pods if _covers(budget, pod)]
            if not covered or _is_waived(run, checks.BUDGET_UNHEALTHY, budget):
                continue
            if len(covered) > budget.spare and await self._make_room(budget, covered):
                return budget.title
            asked[budget.title] = min(len(covered), budget.spare)
            if asked[budget.title] + self._booked(budget.title) > budget.allowed:
                return budget.title
            unkept += [budget] if len(covered) > budget.spare else []
        self._require_waived([budget for budget in unkept if budget in stated])
        for budget in unkept:
            short = f"no pod can move, so {budget.title} is short for some seconds"
            run.access.warn(self._name, short)
        run.booked_unready[self._name] = asked
        return ""

    def _require_waived(self, unkept: Sequence[Budget]) -> None:
        """Pause at budgets that the restart would break. No wait would help."""
        titles, waivers = [], []
        for budget in unkept:
            check = checks.BUDGET_DEADLOCK if budget.spare else checks.BUDGET_NEVER_MET
            if not _is_waived(self._run, check, budget):
                titles.append(budget.title)
                waivers.append(f"--waive {check.name}={budget.title}")
        if titles:
            raise PausedError(
                f"{self._name}: a restart of its kubelet makes pods not Ready for some seconds. "
                f"That would break the budget {listed(titles)}, and no pod can move. Add a replica "
                f"on another node, or pass {' '.join(waivers)}."
            )

    def _booked(self, title: str) -> int:
        return sum(each[title] for each in self._run.booked_unready.values())

    def _begin_try(self, pods: Sequence[Pod]) -> None:
        """Note which pods may move, if the first or the second try begins now."""
        now = asyncio.get_running_loop().time()
        if self._second_try_at is not None and now >= self._second_try_at:
            self._may_move, self._second_try_at, self._is_last_try = None, None, True
        if self._may_move is None:
            self._may_move = _uids(pods)

    async def _make_room(self, budget: Budget, pods: Sequence[Pod]) -> bool:
        """Move one of the pods away, now or later. Return False if none can move."""
        run = self._run
        if not budget.spare:  # A StatefulSet is one pod short until the evicted one is made again.
            return budget.title in self._moved_for
        if not run.limits.soft_taint or len(run.nodes) == 1:
            return False
        movable = [pod for pod in pods if not must_stay(pod)]
        if untried := [pod for pod in movable if pod.metadata.uid in (self._may_move or ())]:
            if not self._booked(budget.title):  # The Eviction API does not know of those.
                self._moved_for.add(budget.title)
                await self._move(untried[0])
            return True
        if not movable or self._is_last_try or _is_waived(run, checks.BUDGET_DEADLOCK, budget):
            return False
        if self._second_try_at is None:
            self._second_try_at = asyncio.get_running_loop().time() + _SECOND_TRY_SECONDS
        return True

    async def _move(self, pod: Pod) -> None:
        run = self._run
        await await_controllers(run, self._name)
        if not self._is_tainted:
            self._is_tainted = True
            await set_taints(run.access, [self._name], True)
        if not await evict(run.access.api, pod):
            run.ledger.start(self._name).finish()
            run.access.working(self._name, f"moved {pod.title}, to keep its budget")


def _uids(pods: Sequence[Pod]) -> set[str]:
    return {pod.metadata.uid for pod in pods}


def _covers(budget: Budget, pod: Pod) -> bool:
    is_selected = matches(budget.selector, pod.metadata.labels or {})
    return is_selected and budget.namespace == pod.metadata.namespace


def _is_waived(run: Run, check: Check, budget: Budget) -> bool:
    return any(map(run.waives, waivers_for(check.name, budget.title)))


async def _dns_budget(api: Api, pods: Sequence[Pod], stated: Sequence[Budget]) -> list[Budget]:
    """Make up a budget that keeps one replica of CoreDNS, unless it has one. kubeadm gives none."""
    own = [pod for pod in pods if pod.is_dns]
    if not own or any(_covers(budget, own[0]) for budget in stated):
        return []
    every = await api.list(layout.api_path("pod"), Pod, labelSelector="k8s-app=kube-dns")
    lately = await api.time() - _DNS_START
    counted = (p.serves or (p.metadata.creation_timestamp or lately) > lately for p in every)
    spare = max(0, sum(counted) - 1)
    allowed = max(0, sum(pod.serves for pod in every) - 1)
    selector = {"matchLabels": {"k8s-app": "kube-dns"}}
    return [Budget("kube-system", "coredns", selector, allowed=allowed, spare=spare)]


async def _await_ready(run: Run, name: str, before: Sequence[Pod]) -> None:
    """A pod that stays unready stops nothing here. The next node then waits for its budget."""
    clock = asyncio.get_running_loop().time
    reported, earlier = clock() + _REPORT_SECONDS, {pod.metadata.uid: pod for pod in before}

    async def pending() -> str | None:
        for pod in await pods_on(run.access.api, name):
            if (was := earlier.get(pod.metadata.uid)) and not pod.metadata.deletion_timestamp:
                is_stale = pod.status.conditions == was.status.conditions and clock() < reported
                if is_stale or not pod.serves:
                    return "its pods to be Ready again"
        return None

    with suppress(RefusedError):
        await run.wait(name, pending, _PROBE_SECONDS)
