"""Connections that open on first use, of which only so many stay open."""

import asyncio
import resource
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from kubehop.host.ssh.master import Master

MAX_CONNECTIONS = 240
_FILES_EACH = 16  # A session takes six as it starts, and a node may have several.
_OTHER_FILES = 128


class SharedConnection:
    """A connection that opens on first use and again once lost. Callers share each attempt."""

    def __init__(self, open_: Callable[[], Awaitable[Master]]) -> None:
        self._open = open_
        self._attempt: asyncio.Future[Master] | None = None

    @property
    def current(self) -> Master | None:
        master = self._last
        return master if master and master.is_open else None

    @property
    def _last(self) -> Master | None:
        attempt = self._attempt
        if not attempt or not attempt.done() or attempt.cancelled() or attempt.exception():
            return None
        return attempt.result()

    async def get(self) -> Master:
        if not self._attempt or (self._attempt.done() and not self.current):
            self.close()
            self._attempt = asyncio.ensure_future(self._open())
        return await asyncio.shield(self._attempt)

    def retire(self, master: Master) -> None:
        """Hand this connection out no more. The caller closes it."""
        if master is self._last:
            self._attempt = None

    def close(self) -> None:
        if master := self._last:
            master.close()
        elif self._attempt:
            self._attempt.cancel()
        self._attempt = None

    async def cancel(self) -> None:
        if self._attempt:
            self._attempt.cancel()
            await asyncio.gather(self._attempt, return_exceptions=True)


class Pool:
    """Bounds the open connections. The one that has been idle longest makes room."""

    def __init__(self) -> None:
        files = _allow_files(_OTHER_FILES + MAX_CONNECTIONS * _FILES_EACH)
        self._size = max(2, (files - _OTHER_FILES) // _FILES_EACH)
        self._busy: Counter[SharedConnection] = Counter()
        self._idle: dict[SharedConnection, None] = {}
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def using(self, line: SharedConnection) -> AsyncIterator[Master]:
        while line not in self._busy and len(self._busy) >= self._size:
            self._freed.clear()
            await self._freed.wait()
        self._idle.pop(line, None)
        self._busy[line] += 1
        if len(self._busy) + len(self._idle) > self._size:
            oldest = next(iter(self._idle))
            del self._idle[oldest]
            oldest.close()
        try:
            yield await line.get()
        finally:
            self._busy[line] -= 1
            if not self._busy[line]:
                del self._busy[line]
                self._idle[line] = None
                self._freed.set()


def _allow_files(wanted: int) -> int:
    """Raise the soft limit of open files as far as needed and allowed. Returns what can be had."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed
