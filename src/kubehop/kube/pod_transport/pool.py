"""Keeps pods only on the nodes in hand."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from kubehop.concurrently import WIDTH, concurrently
from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.kube.pod_transport.manifest import UNUSED_SECONDS
from kubehop.kube.pod_transport.namespace import (
    missing_rights,
    prepare_namespace,
    remove_ended_pods,
)
from kubehop.kube.pod_transport.node_pod import NodePod
from kubehop.model.layout import NAMESPACE

_IDLE_SECONDS = UNUSED_SECONDS - 10
_MAX_IDLE = WIDTH


class Pool:
    """Starts a node's pod on first use, and removes it when it has been idle."""

    def __init__(self, api: Api, image: str | None) -> None:
        self._api, self._image = api, image
        self._preparing = asyncio.Lock()
        self._is_prepared = False
        self._pods: dict[str, NodePod] = {}
        self._users: Counter[str] = Counter()
        self._idle: dict[str, asyncio.TimerHandle] = {}
        """By node, the oldest first."""
        self._removals: dict[str, asyncio.Task[None]] = {}

    async def why_unusable(self) -> str:
        if not (missing := await missing_rights(self._api)):
            return ""
        return (
            f"--transport pod needs these rights in the namespace {NAMESPACE}, which the "
            f"kubeconfig lacks: {', '.join(missing)}. Grant them, or use --transport ssh."
        )

    @asynccontextmanager
    async def using(self, node: str) -> AsyncIterator[NodePod]:
        await self._prepare()
        pod = self._pods.setdefault(node, NodePod(self._api, node, self._image))
        if timer := self._idle.pop(node, None):
            timer.cancel()
        self._users[node] += 1
        try:
            if removal := self._removals.get(node):
                await asyncio.shield(removal)
            yield pod
        finally:
            self._users[node] -= 1
            if not self._users[node]:
                self._rest(node)

    async def close(self) -> None:
        for timer in self._idle.values():
            timer.cancel()
        await asyncio.gather(*self._removals.values())
        await concurrently(pod.remove() for pod in self._pods.values())
        if self._is_prepared:
            with suppress(RefusedError):
                await remove_ended_pods(self._api)

    async def _prepare(self) -> None:
        async with self._preparing:
            if not self._is_prepared:
                if reason := await self.why_unusable():
                    raise RefusedError(reason)
                await prepare_namespace(self._api)
                self._is_prepared = True

    def _rest(self, node: str) -> None:
        self._idle[node] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._remove, node)
        if len(self._idle) > _MAX_IDLE:
            self._remove(next(iter(self._idle)))

    def _remove(self, node: str) -> None:
        self._idle.pop(node).cancel()
        self._removals[node] = asyncio.create_task(self._pods[node].remove())
