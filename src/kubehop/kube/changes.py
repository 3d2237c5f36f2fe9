"""Wait for the API's objects to change, in place of asking again and again."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.model import layout

_BURST_SECONDS = 0.05
"""Changes come in bursts, and one look serves for all."""
_AGAIN_SECONDS = 0.5


class Watched(NamedTuple):
    path: str
    """That of a collection."""
    fields: str | None = None
    labels: str | None = None


def one(key: str) -> Watched:
    """Name an object such as `deployment/coredns`."""
    kind, _, name = key.partition("/")
    return Watched(layout.api_path(kind), fields=f"metadata.name={name}")


@asynccontextmanager
async def until_changed(
    api: Api, watched: Watched | None
) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
    """Yield a sleep that ends early if one of the objects has changed since the last sleep.

    A watch can break or be forbidden, so the time limit must be short enough to poll by.
    """
    if not watched:
        yield asyncio.sleep
        return
    changed, following = asyncio.Event(), list[asyncio.Task[None]]()
    selectors = {"fieldSelector": watched.fields, "labelSelector": watched.labels}

    async def follow() -> None:
        while True:
            with suppress(RefusedError):
                async for _ in api.briefly().watch(watched.path, **selectors):
                    changed.set()
            await asyncio.sleep(_AGAIN_SECONDS)

    async def sleep(seconds: float) -> None:
        if not following:  # Most waits end at the first look, and need no connection.
            following.append(asyncio.create_task(follow()))
        with suppress(TimeoutError):
            await asyncio.wait_for(changed.wait(), seconds)
            await asyncio.sleep(_BURST_SECONDS)
        changed.clear()

    try:
        yield sleep
    finally:
        for task in following:
            task.cancel()
