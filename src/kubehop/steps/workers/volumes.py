"""Wait until a drained node has let go of its volumes, so that their pods can start elsewhere."""

import asyncio

from kubehop.errors import PausedError
from kubehop.kube.client import Api
from kubehop.kube.node_state import require_state
from kubehop.kube.workloads.pods import pods_on
from kubehop.model.value import Document
from kubehop.steps.context import Run
from kubehop.steps.workers.drain import REVIVE, BlockedError

_POLL_SECONDS = 1


async def await_detached(run: Run, name: str) -> None:
    if not (seconds := run.limits.detach_timeout):
        return
    clock = asyncio.get_running_loop().time
    deadline, announced = clock() + seconds, ""
    while volume := await _lingering(run.access.api, name):
        if run.stop_reason:
            raise PausedError(run.stop_reason)
        node = await require_state(run.access.api, name)
        if clock() > deadline:
            advice = "Look at its VolumeAttachment, or raise --detach-timeout."
            raise BlockedError(
                f"{name} still has the volume {volume} attached, {seconds:g} s after its drain. "
                + (f"The Node is not Ready. {REVIVE}" if node.down else advice)
            )
        if volume != announced:
            run.access.working(name, f"waiting for the volume {volume} to detach")
        announced = volume
        await asyncio.sleep(_POLL_SECONDS)


async def _lingering(api: Api, node: str) -> str | None:
    """Name a volume that is attached, and that no pod which stays there uses."""
    listed = await api.list("/apis/storage.k8s.io/v1/volumeattachments", Document)
    here = (each["spec"]["source"] for each in listed if each["spec"]["nodeName"] == node)
    if not (volumes := sorted(filter(None, (each.get("persistentVolumeName") for each in here)))):
        return None
    used = set()
    for pod in (pod for pod in await pods_on(api, node) if pod.spec.volumes and not pod.finished):
        for each in (await api.find(pod.path) or {}).get("spec", {}).get("volumes") or ():
            if claim := each.get("persistentVolumeClaim"):
                used.add((pod.metadata.namespace, claim["claimName"]))
            elif "ephemeral" in each:
                used.add((pod.metadata.namespace, f"{pod.metadata.name}-{each['name']}"))
    for volume in volumes:
        persistent_volume = await api.find(f"/api/v1/persistentvolumes/{volume}") or {}
        claim = persistent_volume.get("spec", {}).get("claimRef") or {}
        if (claim.get("namespace"), claim.get("name")) not in used:
            return str(volume)
    return None
