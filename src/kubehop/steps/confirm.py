"""Let kubeadm confirm a hop, while it is kept off the addons."""

import re
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from kubehop.concurrently import concurrently
from kubehop.diff.pods import container, flags
from kubehop.errors import RefusedError, UnreachableError
from kubehop.facts.endpoints import manifests_of
from kubehop.kube.changes import Watched
from kubehop.kube.client import Api
from kubehop.kubeadm.render import complaint
from kubehop.kubeadm.upgrade import found_equal, upgrade
from kubehop.model import layout
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, SCHEDULER
from kubehop.model.planning.steps import Confirm, Kubeadm
from kubehop.model.value import Document
from kubehop.steps.context import Run
from kubehop.steps.repairs import finish_repairs, store_repairs

_SETTLE_SECONDS = 240
_TRIES = 3
# Its test Job has only 15 s to run, and a stale mirror pod may be replaced while it looks for one.
_PASSING = re.compile(r"ERROR CreateJob|list of etcd endpoints|static Pod hash|API endpoints")
_ON_LATE_JOB = (
    f"\nkubeadm's test Job failed {_TRIES} times. See `kubectl get events -n kube-system`. "
    "If pods do start, but slowly, pass --waive CreateJob."
)
_DECOY = "kubehop-hold-addons"


async def confirm(run: Run, step: Confirm) -> None:
    await concurrently([_await_mirror_pods(run), _await_leaders(run)])
    async with AsyncExitStack() as held:
        if step.decoy:
            await held.enter_async_context(_decoy(run))
        await store_repairs(run.access.api, step.repairs)
        await run_kubeadm(run, step.first)
        await finish_repairs(run.access)
        await concurrently(run_kubeadm(run, other) for other in step.others)


async def run_kubeadm(run: Run, step: Kubeadm) -> None:
    node, command = run.nodes[step.node], f"kubeadm {' '.join(step.arguments[:2])}"
    run.access.working(node.name, f"running {command}")
    entry = run.ledger.start(node.name, step)
    run.verified.pop(node.name, None)
    for _ in range(_TRIES):
        await run.require_lock()
        outcome = await upgrade(run.access.host(node), run.planned[node.name], step)
        if outcome.end == "ok" or not _PASSING.search(outcome.report):
            break
        await _await_mirror_pods(run)
    if outcome.end == "refused":
        entry.revert()
        raise RefusedError(f"{node.name} was not touched: {complaint(outcome.report)}")
    if outcome.end != "ok":
        entry.fail()
        run.ledger.note(node.name, f"{command} failed")
        advice = _ON_LATE_JOB if "ERROR CreateJob" in outcome.report else ""
        raise RefusedError(f"{node.name}: {command} failed: {complaint(outcome.report)}{advice}")
    entry.finish()
    if not node.control_plane:
        return
    if unequal := {APISERVER, CONTROLLER_MANAGER, SCHEDULER} - found_equal(outcome.report):
        raise RefusedError(
            f"{node.name}: {command} did not find the manifest of {min(unequal)} equal to its own. "
            "That is a bug in kubehop's plan: please report it with `kubehop snapshot`."
        )
    run.reached(node.name, f"kubeadm {step.version} found the manifests equal")


async def _await_mirror_pods(run: Run) -> None:
    """Wait for the mirror pods, which kubeadm reads. A kubelet can take 90 s to make one anew."""

    async def pending() -> str | None:
        while left:
            node, part, manifest = left[0]
            pod = await run.access.api.find(layout.api_path(f"pod/{part}-{node}")) or {}
            image, wanted = (container(each, part).get("image") for each in (pod, manifest))
            if not image or (part == APISERVER and image != wanted):
                return f"the mirror pod of {part} on {node}"
            del left[0]
        return None

    left = [(n.name, *each) for n in run.control_planes for each in manifests_of(n).items()]
    mirrors = Watched(layout.api_path("pod"), labels="tier=control-plane")
    await run.wait("", pending, _SETTLE_SECONDS, mirrors)


async def _await_leaders(run: Run) -> None:
    """Wait until both controllers have a leader, since kubeadm's test Job needs them."""
    first_seen: dict[str, object] = {}

    async def pending() -> str | None:
        awaited = None
        for name in (CONTROLLER_MANAGER, SCHEDULER):
            if lease := await run.access.api.find(layout.api_path(f"lease/{name}")):
                renewed = lease["spec"].get("renewTime")
                if first_seen.setdefault(name, renewed) == renewed and _elects(run, name):
                    awaited = f"a {name} to lead"
        return awaited

    await run.wait("", pending, _SETTLE_SECONDS, Watched(layout.api_path("lease")))


def _elects(run: Run, name: str) -> bool:
    return flags(run.control_planes[0].document(name) or {}, name).get("--leader-elect") != "false"


@asynccontextmanager
async def _decoy(run: Run) -> AsyncIterator[None]:
    """Keep kubeadm 1.28 to 1.31 off the addons, with an "API server" pod of another image.

    The pod is never scheduled, and its Job removes it if this run dies.
    """
    api, name = run.access.api, f"{_DECOY}-{secrets.token_hex(3)}"
    job: Document = {
        "metadata": {"name": name},
        "spec": {
            "activeDeadlineSeconds": 900,
            "ttlSecondsAfterFinished": 0,
            "template": {
                "metadata": {"labels": {"component": APISERVER}},
                "spec": {
                    "schedulerName": "none",
                    "restartPolicy": "Never",
                    "containers": [{"name": APISERVER, "image": "hold.invalid/addons:0"}],
                },
            },
        },
    }

    async def pending() -> str | None:
        pods = await api.list(layout.api_path("pod"), Document, labelSelector=f"job-name={name}")
        return None if pods else "the pod that keeps kubeadm off the addons"

    await api.ensure(layout.api_path("job"), job)
    await run.wait("", pending, _SETTLE_SECONDS)
    try:
        yield
    except RefusedError as error:
        # If a node is out of reach, kubeadm may still be running there, and the decoy must stay.
        if not isinstance(error, UnreachableError):
            await _remove_decoys(api)
        raise
    await _remove_decoys(api)


async def _remove_decoys(api: Api) -> None:
    for each in await api.list(layout.api_path("job"), Document):
        if (name := each["metadata"]["name"]).startswith(_DECOY):
            await api.delete(layout.api_path(f"job/{name}"), {"propagationPolicy": "Background"})
