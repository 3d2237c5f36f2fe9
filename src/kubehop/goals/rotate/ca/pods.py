"""Restart the pods that read the cluster's CA before it changed. Most read it only once."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec

from kubehop.errors import PausedError
from kubehop.kube.client import Api
from kubehop.kube.nodes import list_nodes
from kubehop.kube.workloads.evictions import evict
from kubehop.kube.workloads.pods import Pod, pods_on
from kubehop.model.layout import NAMESPACE
from kubehop.model.text import listed
from kubehop.steps.context import Run
from kubehop.steps.precautions.controllers import await_controllers
from kubehop.steps.precautions.readiness import must_stay

_WORKLOADS_AT_ONCE = 8
_SHARE = 10
"""One in so many pods of a workload restarts at a time."""
_MARKS = ('"kube-root-ca.crt"', "-token-")
"""In the volumes of a pod that is given the CA: the ConfigMap, or a token Secret."""


class _Identity(msgspec.Struct):
    uid: str


class _Volumes(msgspec.Struct):
    volumes: msgspec.Raw = msgspec.Raw(b"[]")


class _Mounting(msgspec.Struct):
    metadata: _Identity
    spec: _Volumes


async def stale_pods(api: Api, before: datetime) -> tuple[list[Pod], list[Pod]]:
    """List the older pods that mount the CA: those to restart, and those that must not be."""
    mounting = {
        pod.metadata.uid
        for pod in await api.list("/api/v1/pods", _Mounting)
        if any(mark.encode() in bytes(pod.spec.volumes) for mark in _MARKS)
    }
    stale = [
        pod
        for pod in await pods_on(api, None)
        if pod.metadata.uid in mounting and pod.status.phase == "Running"
        if (pod.metadata.creation_timestamp or before) <= before
        if not pod.metadata.deletion_timestamp and pod.metadata.namespace != NAMESPACE
    ]
    ready = {node.name for node in await list_nodes(api) if node.ready}
    stale = [pod for pod in stale if pod.spec.node_name in ready]
    return [pod for pod in stale if not must_stay(pod)], [pod for pod in stale if must_stay(pod)]


async def restart_pods(run: Run, before: datetime) -> str:
    """Evict them within their budgets. In each workload, the next waits for the last one's heir."""
    api, clock = run.access.api, asyncio.get_running_loop().time
    await await_controllers(run, "")
    await asyncio.sleep(1)  # A pod's age is known only to the second.
    stale = {pod.metadata.uid for pod in (await stale_pods(api, before))[0]}
    workloads = _by_workload(await pods_on(api, None))
    # The network comes first: where the old CA no longer works, other pods cannot start without it.
    in_order = sorted(workloads, key=lambda name: not name.startswith("kube-system/"))
    sizes = {
        name: _size(workloads[name], before)
        for name in in_order
        if any(pod.metadata.uid in stale for pod in workloads[name])
    }
    total, deadline, announced = len(stale), clock() + run.limits.drain_timeout, ""
    while sizes:
        run.pause_if_asked()
        left, waits = len(stale), []
        for name in list(sizes)[:_WORKLOADS_AT_ONCE]:
            if wait := await _advance(api, workloads[name], sizes[name], stale):
                waits.append(f"{name} ({wait})")
            else:
                del sizes[name]
        if len(stale) < left:
            deadline = clock() + run.limits.drain_timeout
        elif waits and clock() > deadline:
            raise PausedError(
                f"No pod could restart for {run.limits.drain_timeout:g} s: {listed(waits)}. "
                "Mend that workload, loosen its budget, or raise --drain-timeout."
            )
        if waits and waits[0] != announced:
            run.access.working("", f"restarting pods, {len(stale)} left: {waits[0]}")
            announced = waits[0]
        await asyncio.sleep(1)
        workloads = _by_workload(await pods_on(api, None))
    return f"{total} pod(s) have restarted"


def _size(pods: Sequence[Pod], before: datetime) -> int:
    """Count the pods that must be Ready: those that are, and the heirs of an earlier run."""
    living = (pod for pod in pods if not pod.metadata.deletion_timestamp)
    return sum(pod.serves or (pod.metadata.creation_timestamp or before) > before for pod in living)


async def _advance(api: Api, pods: Sequence[Pod], size: int, stale: set[str]) -> str:
    """Evict the next pods of one workload, and say what it waits for. Empty if it is done."""
    living = [pod for pod in pods if not pod.metadata.deletion_timestamp]
    old = sorted((pod for pod in living if pod.metadata.uid in stale), key=lambda pod: pod.serves)
    missing = max(0, size - sum(pod.serves for pod in living))
    if not old:
        return "a new pod is not Ready yet" if missing and pods else ""
    share = max(1, size // _SHARE)
    idle = [pod for pod in old[:share] if not pod.serves]  # Nothing is lost with these.
    for pod in idle or old[: max(0, share - missing)]:
        if refusal := await evict(api, pod):
            return refusal.text
        stale.discard(pod.metadata.uid)
    return "a new pod is not Ready yet"


def _by_workload(pods: Collection[Pod]) -> dict[str, list[Pod]]:
    workloads: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        if not pod.finished:
            workloads[pod.workload].append(pod)
    return workloads
