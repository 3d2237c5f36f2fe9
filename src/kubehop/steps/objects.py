"""Write API objects, and wait for what they roll out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus

from kubehop import yamlio
from kubehop.diff.comments import with_comments
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits
from kubehop.diff.shapes.kinds import with_embedded_comments
from kubehop.errors import KubehopError, RefusedError, UnreachableError
from kubehop.kube.changes import one
from kubehop.kube.client import Api, ApiError
from kubehop.kube.nodes import list_nodes
from kubehop.kube.workloads.daemon_sets import replace_next_pod
from kubehop.model import layout
from kubehop.model.ledger import Entry
from kubehop.model.planning.steps import SwitchAddons, Update
from kubehop.model.value import Document
from kubehop.steps.context import Run

_STALL_SECONDS = 240
_UNSEEN = 2**31


class ChangedMeanwhileError(RefusedError):
    """Somebody else has set a field that the plan sets too."""


async def update(run: Run, step: Update) -> None:
    """Write an object and wait for its rollout. A rollout that stalls is taken back."""
    with _entered(run, step.key, step) as entry:
        await write(run.access.api, step.key, step.before, step.after)
    if step.key in (layout.COREDNS, layout.PROXY):
        try:
            await await_rollout(run, step.key)
        except RefusedError as error:
            await write(run.access.api, step.key, step.after, step.before)
            entry.revert()
            run.ledger.note(step.key, "put back as it was")
            raise RefusedError(
                f"{error} It was put back. Look at its pods' events and logs."
            ) from None
    entry.finish()
    run.reached(step.key, "updated" if step.before else "created")


async def switch_addons(run: Run, step: SwitchAddons) -> None:
    def switched(config_map: Document) -> Document:
        text = config_map["data"]["ClusterConfiguration"]
        cluster = yamlio.load(text, layout.KUBEADM_CONFIG)
        for section, disabled in step.disabled.items():
            rest = {k: v for k, v in (cluster.get(section) or {}).items() if k != "disabled"}
            cluster[section] = rest | ({"disabled": True} if disabled else {})
        config_map["data"]["ClusterConfiguration"] = with_comments(yamlio.dump(cluster), text).text
        return config_map

    with _entered(run, layout.KUBEADM_CONFIG, step) as entry:
        await modify(run.access.api, layout.KUBEADM_CONFIG, switched)
    entry.finish()
    fields = (f"{name}.disabled is {str(value).lower()}" for name, value in step.disabled.items())
    run.reached(layout.KUBEADM_CONFIG, ", ".join(fields))


@contextmanager
def _entered(run: Run, key: str, step: Update | SwitchAddons) -> Iterator[Entry]:
    """Enter a write in the ledger. A refused one is no change, but one with no answer may be."""
    entry = run.ledger.start(key, step)
    try:
        yield entry
    except UnreachableError:
        run.ledger.note(key, "may have been written")
        raise
    except KubehopError:
        entry.revert()
        raise


async def modify(api: Api, key: str, change: Callable[[Document], Document]) -> None:
    """Read, change and write an object, again if somebody else got in between."""
    path = layout.api_path(key)
    while True:
        try:
            await api.replace(path, change(await api.get(path)))
            return
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise


async def await_rollout(run: Run, key: str) -> None:
    """Wait until an addon's pods are replaced.

    The time limit is on each pod, since a DaemonSet has as many as there are nodes.
    """
    api = run.access.api
    unready = {node.name for node in await list_nodes(api) if not node.ready}
    fewest: int | None = None

    async def outstanding() -> int:
        workload = await api.get(layout.api_path(key))
        status = workload.get("status") or {}
        if status.get("observedGeneration", 0) < workload["metadata"]["generation"]:
            return _UNSEEN
        if key == layout.PROXY:
            if (workload["spec"].get("updateStrategy") or {}).get("type") == "OnDelete":
                return 0
            wanted = status.get("desiredNumberScheduled", 0) - len(unready)
            counts = [status.get(name, 0) for name in ("updatedNumberScheduled", "numberAvailable")]
            if (left := int(sum(max(0, wanted - count) for count in counts))) and unready:
                await replace_next_pod(api, workload, unready)
            return left
        wanted, updated = workload["spec"]["replicas"], status.get("updatedReplicas", 0)
        unavailable = max(0, wanted - status.get("availableReplicas", 0))
        return int(max(0, wanted - updated) + status.get("replicas", 0) - updated + unavailable)

    async def no_progress() -> str | None:
        nonlocal fewest
        left = await outstanding()
        if fewest is not None and left >= fewest:
            return "its pods to roll out"
        fewest = left
        return None

    while fewest != 0:
        await run.wait(key, no_progress, _STALL_SECONDS, one(key))


async def write(api: Api, key: str, before: Document, after: Document) -> None:
    """Write only the differences to an object, so that what others set meanwhile survives."""
    if not before:
        await api.ensure(layout.api_path(key.partition("/")[0]), after)
        return
    changes = compare(before, after)

    def changed(live: Document) -> Document:
        planned = {change.path for change in changes}
        for other in compare(before, live):
            if other.path in planned and compare(apply_edits(live, changes), live):
                raise ChangedMeanwhileError(
                    f"{other.label} in {key} has changed since the plan was made."
                )
        commented, _ = with_embedded_comments(apply_edits(live, changes), after)
        return commented

    await modify(api, key, changed)
