"""The soft taint on workers that are yet to be drained. It never keeps a pod from running."""

from collections.abc import Iterable
from http import HTTPStatus

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.kube.client import Api, ApiError
from kubehop.model.cluster.workloads import Taint
from kubehop.model.value import Value
from kubehop.observe.access import Access

KEY = "kubehop.io/awaiting-upgrade"
_TRIES = 8
_WIDTH = 16


class _Metadata(Value, frozen=True):
    name: str


class _Spec(Value, frozen=True):
    taints: tuple[Taint, ...] = ()


class _Node(Value, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()


async def set_taints(access: Access, names: Iterable[str], wanted: bool) -> None:
    """Add or remove the taint. It is only a hint, so a failure is only a warning."""
    try:
        await concurrently((_set(access.api, name, wanted) for name in names), _WIDTH)
    except RefusedError as error:
        advice = "Pods may move twice." if wanted else "`kubehop unlock` removes it."
        access.warn(
            "", f"the taint {KEY} was not {'set' if wanted else 'removed'}: {error} {advice}"
        )


async def remove_taints(access: Access) -> None:
    """Remove the taint from every node, whichever run put it there."""
    try:
        nodes = await access.api.list("/api/v1/nodes", _Node)
    except RefusedError as error:
        access.warn("", f"the taint {KEY} may remain: {error} `kubehop unlock` removes it.")
        return
    tainted = [n.metadata.name for n in nodes if any(each.key == KEY for each in n.spec.taints)]
    await set_taints(access, tainted, False)


async def _set(api: Api, name: str, wanted: bool) -> None:
    path = f"/api/v1/nodes/{name}"
    for tries_left in reversed(range(_TRIES)):
        if not (node := await api.find(path)):
            return
        taints = node["spec"].get("taints") or []
        others = [each for each in taints if each["key"] != KEY]
        if (others != taints) == wanted:
            return
        # The patch replaces the whole list, so it must not pass over another's write.
        unchanged = {"resourceVersion": node["metadata"]["resourceVersion"]}
        ours = [{"key": KEY, "effect": "PreferNoSchedule"}] if wanted else []
        try:
            await api.patch(
                path, {"metadata": unchanged, "spec": {"taints": others + ours or None}}
            )
            return
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return
            if error.status != HTTPStatus.CONFLICT or not tries_left:
                raise
