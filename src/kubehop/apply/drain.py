"""Cordon, evict and uncordon. A node that somebody else cordoned stays so."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus

from kubehop.apply.context import Run
from kubehop.checks.drains import finding_of, losses
from kubehop.checks.waivers import is_waived
from kubehop.concurrently import concurrently
from kubehop.diff.redact import redact
from kubehop.errors import PausedError, RefusedError
from kubehop.kube.client import ApiError
from kubehop.kube.pods import Pod, pods_on
from kubehop.model import layout
from kubehop.model.snapshot import CORDON_MARK, DEFERRED_MARK

_RETRY_SECONDS = 0.5
_DNS_SECONDS = 60


class BlockedError(PausedError):
    """This node cannot be emptied now. Others may be."""


async def cordon(run: Run, name: str) -> None:
    """The mark and the cordon are one write, so that any later run knows whose it is."""
    path = f"/api/v1/nodes/{name}"
    node = await run.access.api.get(path)
    if DEFERRED_MARK in (node["metadata"].get("annotations") or {}):
        await run.access.api.patch(path, {"metadata": {"annotations": {DEFERRED_MARK: None}}})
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


async def mark_deferred(run: Run, name: str, reason: str) -> None:
    """For `status`, on any machine. The node's next drain removes it."""
    with suppress(RefusedError):
        marked = {"annotations": {DEFERRED_MARK: redact(reason)}}
        await run.access.api.patch(f"/api/v1/nodes/{name}", {"metadata": marked})


async def drain(run: Run, name: str) -> None:
    """Raises BlockedError when pods remain at the time limit."""
    clock = asyncio.get_running_loop().time
    deadline, said = clock() + run.limits.drain_timeout, ""
    spare_until = clock() + min(_DNS_SECONDS, run.limits.drain_timeout / 2)
    evicted: set[str] = set()
    pods = await _leaving(run, name)
    first = {pod.metadata.uid for pod in pods}
    while pods:
        _refuse_losses(run, name, pods)
        remaining = [pod for pod in pods if pod.metadata.uid not in evicted]
        spared = await _last_dns_pod(run, name, remaining) if clock() < spare_until else None
        refusals = await concurrently(_evict(run, pod, pod is spared) for pod in remaining)
        evicted |= {p.metadata.uid for p, why in zip(remaining, refusals, strict=True) if not why}
        run.changed |= bool(evicted)
        awaited = next(filter(None, refusals), f"{pods[0].title} to end")
        if awaited != said:
            run.access.working(name, f"draining {len(pods)} pod(s): waiting for {awaited}")
        said = awaited
        if clock() > deadline:
            raise BlockedError(
                f"{name} was not drained in {run.limits.drain_timeout:g} s, waiting for {awaited}. "
                "Make room for the pod, loosen its budget, or raise --drain-timeout."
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


async def _leaving(run: Run, name: str) -> list[Pod]:
    return [pod for pod in await pods_on(run.access.api, name) if not pod.stays]


def _refuse_losses(run: Run, name: str, pods: Sequence[Pod]) -> None:
    """Such a pod came after the plan was made."""
    for pod in (pod for pod in pods if not pod.finished):
        for loss in losses(name, pod.title, pod.controller, pod.has_empty_dir):
            if not is_waived(found := finding_of(loss), run.waives):
                raise BlockedError(
                    f"{found.subject}: {found.message} {found.fix} Or pass --waive {found.check}."
                )


async def _last_dns_pod(run: Run, name: str, leaving: Sequence[Pod]) -> Pod | None:
    """kubeadm gives CoreDNS no budget, and its replicas often share the first node."""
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
    """What stands in the way, if anything."""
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
