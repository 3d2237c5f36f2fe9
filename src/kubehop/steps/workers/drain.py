"""Empty a cordoned node through the Eviction API."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from kubehop.checks.waivers import is_waived
from kubehop.checks.workloads.drains import finding_of, losses
from kubehop.concurrently import concurrently
from kubehop.errors import PausedError
from kubehop.kube.changes import Watched, until_changed
from kubehop.kube.node_state import require_state
from kubehop.kube.workloads.evictions import Refusal, evict
from kubehop.kube.workloads.pods import Pod, pods_on
from kubehop.model import layout
from kubehop.model.cluster.workloads import Obstacle
from kubehop.model.planning import checks
from kubehop.model.planning.steps import Roll
from kubehop.model.text import listed
from kubehop.steps.context import Run
from kubehop.steps.precautions.deadline import require_time
from kubehop.steps.workers.protected import book_or_wait

_RETRY_SECONDS = 0.5
_WEBHOOK_SECONDS = 5
"""Between evictions that something other than a budget refuses. Each may make an operator work."""
_DNS_SECONDS = 60
_SHOWN = 3
_MAKE_ROOM = "Make room for the pod, loosen its budget, or raise --drain-timeout."
REVIVE = "Bring its kubelet back, or run `kubehop nodes remove` if its machine is gone."


class BlockedError(PausedError):
    """This node cannot be emptied now. Others may be."""


class _Wait(NamedTuple):
    """What a drain waits for, and the ways out."""

    awaited: str
    advice: str


async def drain(run: Run, name: str) -> None:
    """Empty the node. Raises BlockedError when pods remain at the time limit."""
    pods = Watched("/api/v1/pods", fields=f"spec.nodeName={name}")
    try:
        async with until_changed(run.access.api, pods) as sleep:
            await _Drain(run, name).carry_out(sleep)
    finally:
        run.booked_retries.pop(name, None)


class _Drain:
    def __init__(self, run: Run, name: str) -> None:
        self._run, self._name = run, name
        self._clock = asyncio.get_running_loop().time
        self._deadline = self._clock() + run.limits.drain_timeout
        self._spare_dns_until: float | None = None
        self._evicted: set[str] = set()
        self._refused: dict[str, tuple[Refusal, float]] = {}
        """By pod UID, the last refusal and when to ask again."""
        self._began: datetime | None = None
        """When the evictions began, by the API server's clock."""
        self._first: set[str] = set()
        """The UIDs of the pods that were there then."""

    async def carry_out(self, sleep: Callable[[float], Awaitable[None]]) -> None:
        run, name, announced = self._run, self._name, ""
        pods = await _leaving(run, name)
        while pods:
            node = await require_state(run.access.api, name)
            if node.spec.unschedulable and not (pods := self._without_returners(pods)):
                return
            wait = await self._advance(pods)
            if node.down:  # Its pods cannot end, and a budget that counts on them stays shut.
                wait = _Wait("the Node, which is not Ready", REVIVE)
            if wait.awaited != announced:
                run.access.working(name, f"draining {len(pods)} pod(s): waiting for {wait.awaited}")
            announced = wait.awaited
            if self._clock() > self._deadline:
                raise BlockedError(
                    f"{name} was not drained in {run.limits.drain_timeout:g} s, "
                    f"waiting for {wait.awaited}. {wait.advice}"
                )
            if run.stop_reason:
                raise PausedError(run.stop_reason)
            await sleep(_RETRY_SECONDS)
            pods = await _leaving(run, name)

    def _without_returners(self, pods: Sequence[Pod]) -> list[Pod]:
        """Leave out the pods that were created on the cordoned node after the evictions began.

        They name the node or tolerate the cordon, so each eviction would only bring another.
        """
        return [pod for pod in pods if pod.metadata.uid in self._first or not self._is_new(pod)]

    def _is_new(self, pod: Pod) -> bool:
        created = pod.metadata.creation_timestamp
        return bool(self._began and created and created >= self._began)

    async def _advance(self, pods: Sequence[Pod]) -> _Wait:
        run, name = self._run, self._name
        _refuse_losses(run, name, pods)
        # A pod that must finish may need its neighbours, so none goes before it has.
        if obstacle := await book_or_wait(run, name, pods):
            require_time(run, Roll(name, None, True, None, True))
            return _describe(obstacle)
        if not self._began:
            self._began = await run.access.api.time()
            self._first = {pod.metadata.uid for pod in pods}
        return await self._evict_all(pods)

    async def _evict_all(self, pods: Sequence[Pod]) -> _Wait:
        """Evict those that have not been yet, and return what the drain now waits for."""
        run, now = self._run, self._clock()
        if self._spare_dns_until is None:
            self._spare_dns_until = now + min(_DNS_SECONDS, (self._deadline - now) / 2)
        remaining = [pod for pod in pods if pod.metadata.uid not in self._evicted]
        spares = now < self._spare_dns_until
        spared = await _last_dns_pod(run, self._name, remaining) if spares else None
        asked = [pod for pod in remaining if pod is not spared]
        answers = zip(asked, await concurrently(map(self._evict, asked)), strict=True)
        if refused := [(pod, refusal) for pod, refusal in answers if refusal]:
            return _describe_refusals(refused)
        if spared:
            return _Wait(f"a DNS pod to serve elsewhere, before {spared.title} goes", _MAKE_ROOM)
        advice = "Look at its grace period and its finalizers, or raise --drain-timeout."
        return _Wait(f"{pods[0].title} to end", advice)

    async def _evict(self, pod: Pod) -> Refusal | None:
        uid = pod.metadata.uid
        if uid in self._refused and self._clock() < self._refused[uid][1]:
            return self._refused[uid][0]
        if not (refusal := await evict(self._run.access.api, pod)):
            if not self._evicted:
                self._run.ledger.start(self._name).finish()
            self._evicted.add(uid)
        elif not refusal.by_budget:
            self._refused[uid] = refusal, self._clock() + _WEBHOOK_SECONDS
        return refusal


def _describe_refusals(refused: Sequence[tuple[Pod, Refusal]]) -> _Wait:
    """Quote each different refusal, with the first pod that got it. Budgets come last."""
    firsts: dict[Refusal, Pod] = {}
    for pod, refusal in sorted(refused, key=lambda each: each[1].by_budget):
        firsts.setdefault(refusal, pod)
    awaited = listed((f"{pod.title} ({why.text})" for why, pod in firsts.items()), _SHOWN)
    if all(refusal.by_budget for refusal in firsts):
        return _Wait(awaited, _MAKE_ROOM)
    advice = "If an operator is moving the pod, raise --drain-timeout. If not, fix that refusal."
    return _Wait(awaited, advice)


def _describe(obstacle: Obstacle) -> _Wait:
    """Return what a drain waits for at a protected pod or Job."""
    if obstacle.check == checks.JOB_CANNOT_RETRY.name:
        awaited = f"the Job {obstacle.pod} to end, as {obstacle.detail}"
    else:
        awaited = f"{obstacle.pod} to end, as it has the annotation {obstacle.detail}"
    waiver = f"--waive {obstacle.check}={obstacle.subject}"
    return _Wait(awaited, f"Let it finish, raise --drain-timeout, or pass {waiver} to evict it.")


async def _leaving(run: Run, name: str) -> list[Pod]:
    """List the pods that must go. One that has finished runs nothing, and stays with its logs."""
    return [
        pod
        for pod in await pods_on(run.access.api, name)
        if not pod.stays and (pod.metadata.deletion_timestamp or not pod.finished)
    ]


def _refuse_losses(run: Run, name: str, pods: Sequence[Pod]) -> None:
    """Refuse to evict a pod that would lose something. Such a pod came after the plan."""
    now = datetime.now(UTC)
    for loss in losses(name, (pod.compact(now, {}) for pod in pods if not pod.finished)):
        if not is_waived(finding := finding_of(loss), run.waives):
            raise BlockedError(
                f"{loss.pod} on {name}: {finding.message} To go ahead, pass --waive "
                f"{finding.check}={finding.subject}."
            )


async def _last_dns_pod(run: Run, name: str, leaving: Sequence[Pod]) -> Pod | None:
    """Return the DNS pod to spare for now, if any.

    kubeadm gives CoreDNS no budget, and its replicas often share the first node.
    """
    if not (serving := [pod for pod in leaving if pod.is_dns and pod.serves]):
        return None
    everywhere = await run.access.api.list(
        layout.api_path("pod"), Pod, labelSelector="k8s-app=kube-dns"
    )
    # Drains that overlap must not each count on the other's pod.
    staying = (pod for pod in everywhere if pod.metadata.uid not in run.dns_leaving)
    covered = any(pod.serves and pod.spec.node_name != name for pod in staying)
    spared = None if covered or len(everywhere) == 1 or len(run.nodes) == 1 else serving[-1]
    run.dns_leaving |= {pod.metadata.uid for pod in serving if pod is not spared}
    return spared
