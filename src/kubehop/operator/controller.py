"""Watches the resource, and starts a round when one is due. It writes nothing itself."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from kubehop.errors import KubehopError
from kubehop.kube.client import ApiError
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.operator.fingerprint import read_fingerprint
from kubehop.operator.resource import COLLECTION, NAME, PATH, status_of
from kubehop.operator.schedule import follows_the_cluster, next_round
from kubehop.operator.spec import read_spec

_RETRY_SECONDS = 2
_LONG_AGO = datetime.fromtimestamp(0, UTC)
_NO_CRD = "The CRD is missing. Run `kubehop operator crd | kubectl apply --filename -`."
_NO_RESOURCE = "There is no KubeadmCluster named cluster. Nothing happens until you create it."


class Controller:
    """`play_round` returns whether the round ended in order. One that crashed is played again."""

    def __init__(
        self, access: Access, play_round: Callable[[], Awaitable[bool]], interval: timedelta
    ) -> None:
        self.resource: Document | None = None
        self.rounds: Counter[str] = Counter(ended=0, crashed=0)
        self._access, self._play_round, self._interval = access, play_round, interval
        self._changed = asyncio.Event()
        self._last_round = self._last_look = _LONG_AGO
        self._crashes, self._complaint = 0, ""

    async def run(self) -> None:
        """Serve the resource until this is cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch())
            while True:
                self._changed.clear()
                try:
                    seconds = await self._turn()
                except KubehopError as error:
                    self._access.warn("", str(error))
                    seconds = self._interval.total_seconds() / 60
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), seconds)

    async def _turn(self) -> float:
        """Play a round if one is due. Returns the seconds until the next turn."""
        # The watch may lag behind the status that the last round has written.
        if not (resource := await self._access.api.find(PATH)):
            return self._interval.total_seconds()
        now, due = datetime.now(UTC), next_round(resource, self._last_round, self._interval)
        if due > now and not await self._has_drifted(resource, now):
            return min(due - now, self._interval).total_seconds()
        in_order = await self._play_round()
        self._last_round = self._last_look = datetime.now(UTC)
        self.rounds["ended" if in_order else "crashed"] += 1
        self._crashes = 0 if in_order else min(self._crashes + 1, 20)
        await asyncio.sleep(min(2**self._crashes - 1, self._interval.total_seconds()))
        return 0

    async def _has_drifted(self, resource: Document, now: datetime) -> bool:
        if not follows_the_cluster(resource) or now < self._last_look + self._interval:
            return False
        fingerprint, _ = await read_fingerprint(self._access, read_spec(resource))
        self._last_look = now
        return fingerprint != status_of(resource).fingerprint

    async def _watch(self) -> None:
        api, clock = self._access.api, asyncio.get_running_loop().time
        while True:
            began = clock()
            try:
                self._see(await api.find(PATH))
                await api.get(COLLECTION, limit=1)  # Only this tells a missing CRD apart.
                self._complain("" if self.resource else _NO_RESOURCE)
                async for event in api.watch(COLLECTION, fieldSelector=f"metadata.name={NAME}"):
                    if event["type"] in ("ADDED", "MODIFIED", "DELETED"):
                        self._see(None if event["type"] == "DELETED" else event["object"])
            except KubehopError as error:
                no_crd = isinstance(error, ApiError) and error.status == HTTPStatus.NOT_FOUND
                self._complain(_NO_CRD if no_crd else f"cannot watch the KubeadmCluster: {error}")
            # A watch that has run its time is renewed at once, so that no change is seen late.
            await asyncio.sleep(max(0, began + _RETRY_SECONDS - clock()))

    def _complain(self, complaint: str) -> None:
        if complaint and complaint != self._complaint:
            self._access.warn("", complaint)
        self._complaint = complaint

    def _see(self, resource: Document | None) -> None:
        if resource != self.resource:
            self.resource = resource
            self._changed.set()
