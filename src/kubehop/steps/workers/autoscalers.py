"""Keep cluster-autoscaler and Karpenter off a worker in hand. A drained node looks unneeded."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec

from kubehop.errors import KubehopError, RefusedError
from kubehop.kube.client import Api
from kubehop.kube.nodes import list_annotated
from kubehop.kube.workloads.pod_fields import DO_NOT_DISRUPT
from kubehop.model.cluster.snapshot import Node
from kubehop.observe.access import Access

MARK = "kubehop.io/no-scale-down"
"""Says which annotations kubehop has set, and what each held before."""
KEYS = ("cluster-autoscaler.kubernetes.io/scale-down-disabled", DO_NOT_DISRUPT)
_FORMAT = 1
_UNLOCK = "`kubehop unlock` removes it."


class _Mark(msgspec.Struct):
    format: int
    before: dict[str, str | None]


@asynccontextmanager
async def no_scale_down(access: Access, node: Node) -> AsyncIterator[None]:
    """Annotate a worker while the block runs. It is only a precaution, so a failure only warns."""
    if node.control_plane:
        yield
        return
    try:
        await _forbid(access.api, node.name)
    except RefusedError as error:
        access.warn(node.name, f"an autoscaler may remove this node, as it has no mark: {error}")
    try:
        yield
    except KubehopError:
        await _allow_or_warn(access, node.name)
        raise
    await _allow_or_warn(access, node.name)


async def allow_scale_down(access: Access) -> None:
    """Put the annotations back on every node, whichever run changed them."""
    try:
        marked = await list_annotated(access.api, MARK)
    except RefusedError as error:
        access.warn("", f"the annotation {MARK} may remain: {error} {_UNLOCK}")
        return
    for name in marked:
        await _allow_or_warn(access, name)


async def _allow_or_warn(access: Access, name: str) -> None:
    try:
        await _allow(access.api, name)
    except RefusedError as error:
        access.warn(name, f"the annotation {MARK} keeps autoscalers off it: {error} {_UNLOCK}")
    except msgspec.DecodeError:
        keys = ", ".join(KEYS)
        access.warn(name, f"cannot read the annotation {MARK}. Remove it, and check {keys}.")


async def _forbid(api: Api, name: str) -> None:
    held = await _annotations(api, name)
    before = {key: held.get(key) for key in KEYS if held.get(key) != "true"}
    if before and MARK not in held:
        # In one write with the mark, so that any later run can put them back.
        mark = msgspec.json.encode(_Mark(_FORMAT, before)).decode()
        await _annotate(api, name, {**dict.fromkeys(before, "true"), MARK: mark})


async def _allow(api: Api, name: str) -> None:
    held = await _annotations(api, name)
    if MARK not in held:
        return
    mark = msgspec.json.decode(held[MARK], type=_Mark)
    if mark.format > _FORMAT:
        raise msgspec.ValidationError("a newer format")
    # A value that somebody has changed since is theirs.
    ours = (key for key in KEYS if key in mark.before and held.get(key) == "true")
    await _annotate(api, name, {**{key: mark.before[key] for key in ours}, MARK: None})


async def _annotations(api: Api, name: str) -> dict[str, str]:
    node = await api.find(f"/api/v1/nodes/{name}")
    return (node and node["metadata"].get("annotations")) or {}


async def _annotate(api: Api, name: str, annotations: dict[str, str | None]) -> None:
    await api.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": annotations}})
