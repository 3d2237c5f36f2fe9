"""The annotations that say why a node's drain was given up, for `status` on any machine."""

from contextlib import suppress

from kubehop.diff.redact import redact
from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.kube.nodes import DEFERRED_KUBELET_MARK, list_outdated_deferrals
from kubehop.model.cluster.snapshot import DEFERRED_MARK, Node


async def mark_deferred(api: Api, node: Node, reason: str) -> None:
    """Note the reason, which holds for as long as the node runs its present kubelet."""
    await _annotate(api, node.name, redact(reason), str(node.kubelet))


async def unmark_deferred(api: Api, name: str) -> None:
    await _annotate(api, name, None, None)


async def remove_outdated_deferrals(api: Api) -> None:
    """Remove the annotations from nodes that have been upgraded by other means."""
    with suppress(RefusedError):  # `status` passes over them in any case.
        for name in await list_outdated_deferrals(api):
            await unmark_deferred(api, name)


async def _annotate(api: Api, name: str, reason: str | None, kubelet: str | None) -> None:
    annotations = {DEFERRED_MARK: reason, DEFERRED_KUBELET_MARK: kubelet}
    with suppress(RefusedError):  # A note is no reason to fail a node.
        await api.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": annotations}})
