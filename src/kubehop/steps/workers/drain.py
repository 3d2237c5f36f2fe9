"""Cordon, evict and uncordon. A node that somebody else cordoned stays so."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus

from kubehop.checks.waivers import is_waived
from kubehop.checks.workloads.drains import finding_of, losses
from kubehop.concurrently import concurrently
from kubehop.errors import PausedError
from kubehop.kube.client import ApiError
from kubehop.kube.pods import Pod, pods_on
from kubehop.model import layout
from kubehop.model.cluster.snapshot import CORDON_MARK, DEFERRED_MARK
from kubehop.model.cluster.workloads import Obstacle
from kubehop.model.planning import checks
from kubehop.model.planning.steps import Roll
from kubehop.steps.context import Run
from kubehop.steps.precautions.deadline import require_time
from kubehop.steps.workers.deferral import unmark_deferred
from kubehop.steps.workers.protected import book_or_wait

_RETRY_SECONDS = 0.5
_DNS_SECONDS = 60


class BlockedError(PausedError):
    """This node cannot be emptied now. Others may be."""


async def cordon(run: Run, name: str) -> None:
    """Cordon a node and mark it in one write, so that any later run knows who cordoned it."""
    path = f"/api/v1/nodes/{name}"
    node = await run.access.api.get(path)
    if DEFERRED_MARK in (node["metadata"].get("annotations") or {}):
        await unmark_deferred(run.access.api, name)
    if not node["spec"].get("unschedulable"):
        marked = {"annotations": {CORDON_MARK: "1"}}
        await run.access.api.patch(path, {"metadata": marked, "spec": {"unschedulable": True}})


async def uncordon(run: Run, name: str) -> bool:
    """Whether the cordon was kubehop's."""
    path = f"/api/v1/nodes/{name}"
    if CORDON_MARK not in ((await run.access.api.get(path))["metadata"].get("annotations") or {}):
        return False
    unmarked = {"annotations": {CORDON_MARK: None}}
    await run.access.api.patch(path, {"metadata": unmarked, "spec": {"unschedulable": None}})
    return True


async def drain(run: Run, name: str) -> None:
    """Empty the node. Raises BlockedError when pods remain at the time limit."""
    try:
        await _Drain(run, name).carry_out()
    finally:
        run.booked_retries.pop(name, None)


class _Drain:
    def __init__(self, run: Run, name: str) -> None:
        self._run, self._name = run, name
        self._clock = asyncio.get_running_loop().time
        self._deadline = self._clock() + run.limits.drain_timeout
        self._spare_dns_until: float | None = None
        self._evicted: set[str] = set()

    async def carry_out(self) -> None:
        run, name, announced = self._run, self._name, ""
        pods = await _leaving(run, name)
        first = {pod.metadata.uid for pod in pods}
        while pods:
            _refuse_losses(run, name, pods)
            # A pod that must finish may need its neighbours, so none goes before it has.
            if obstacle := await book_or_wait(run, name, pods):
                awaited, advice = _describe(obstacle)
                require_time(run, Roll(name, None, True, None, True))
            else:
                awaited = await self._evict_all(pods)
                advice = "Make room for the pod, loosen its budget, or raise --drain-timeout."
            if awaited != announced:
                run.access.working(name, f"draining {len(pods)} pod(s): waiting for {awaited}")
            announced = awaited
            if self._clock() > self._deadline:
                raise BlockedError(
                    f"{name} was not drained in {run.limits.drain_timeout:g} s, "
                    f"waiting for {awaited}. {advice}"
                )
            if run.stop_reason:
                raise PausedError(run.stop_reason)
            await asyncio.sleep(_RETRY_SECONDS)
            # A replacement that tolerates the cordon may land here again each time it is evicted.
            pods = [
                pod
                for pod in await _leaving(run, name)
                if pod.metadata.uid in first or not pod.ignores_cordon
            ]

    async def _evict_all(self, pods: Sequence[Pod]) -> str:
        """Evict those that have not been yet, and return what the drain now waits for."""
        run, now = self._run, self._clock()
        if self._spare_dns_until is None:
            self._spare_dns_until = now + min(_DNS_SECONDS, (self._deadline - now) / 2)
        remaining = [pod for pod in pods if pod.metadata.uid not in self._evicted]
        spares = now < self._spare_dns_until
        spared = await _last_dns_pod(run, self._name, remaining) if spares else None
        refusals = await concurrently(_evict(run, pod, pod is spared) for pod in remaining)
        evicted = {
            pod.metadata.uid for pod, why in zip(remaining, refusals, strict=True) if not why
        }
        if evicted and not self._evicted:
            run.ledger.start(self._name).finish()
        self._evicted |= evicted
        return next(filter(None, refusals), f"{pods[0].title} to end")


def _describe(obstacle: Obstacle) -> tuple[str, str]:
    """Return what a drain waits for at a protected pod or Job, and the ways out."""
    if obstacle.check == checks.JOB_CANNOT_RETRY.name:
        awaited = f"the Job {obstacle.pod} to end, as {obstacle.detail}"
    else:
        awaited = f"{obstacle.pod} to end, as it has the annotation {obstacle.detail}"
    waiver = f"--waive {obstacle.check}={obstacle.pod}"
    return awaited, f"Let it finish, raise --drain-timeout, or pass {waiver} to evict it."


async def _leaving(run: Run, name: str) -> list[Pod]:
    """List the pods that must go. One that has finished runs nothing, and stays with its logs."""
    return [
        pod
        for pod in await pods_on(run.access.api, name)
        if not pod.stays and (pod.metadata.deletion_timestamp or not pod.finished)
    ]


def _refuse_losses(run: Run, name: str, pods: Sequence[Pod]) -> None:
    """Refuse to evict a pod that would lose something. Such a pod came after the plan."""
    for pod in (pod for pod in pods if not pod.finished):
        for loss in losses(name, pod.title, pod.controller, pod.has_empty_dir):
            if not is_waived(finding := finding_of(loss), run.waives):
                fix = f"{finding.fix} Or pass --waive {finding.check}."
                raise BlockedError(f"{finding.subject}: {finding.message} {fix}")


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


async def _evict(run: Run, pod: Pod, spared: bool) -> str:
    """Evict a pod, and return what stands in the way, if anything."""
    if spared:
        return f"a DNS pod to serve elsewhere, before {pod.title} goes"
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.metadata.name, "namespace": pod.metadata.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}},
    }
    try:
        await run.access.api.create(f"{pod.path}/eviction", eviction)
    except ApiError as error:
        if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            return ""
        reason = error.causes[0] if error.causes else str(error).partition(": ")[2]
        if error.status == HTTPStatus.INTERNAL_SERVER_ERROR:  # Two budgets: waiting cannot help.
            raise BlockedError(f"{pod.title} cannot be evicted: {reason}") from None
        return f"{pod.title} ({reason})"
    return ""
