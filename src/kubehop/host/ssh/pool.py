"""Connections that open on first use, of which only so many stay open."""

import asyncio
import resource
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from kubehop.host.ssh.master import Master

# A connection takes 1.6 MB, or 2.6 MB through a bastion. A session takes 1.1 MB.
MAX_CONNECTIONS = 240
MAX_SESSIONS = 100
_FILES_EACH = 16  # A session takes up to eight. The rest is for the API, its tunnel and downloads.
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
    """Bounds the sessions and the open connections. The one that was idle longest makes room."""

    def __init__(self) -> None:
        files = _allow_files(_OTHER_FILES + MAX_CONNECTIONS * _FILES_EACH)
        self._size = max(2, (files - _OTHER_FILES) // _FILES_EACH)
        self._width = min(self._size, MAX_SESSIONS)
        self._sessions = asyncio.Semaphore(self._width)
        self._busy: Counter[SharedConnection] = Counter()
        self._idle: dict[SharedConnection, None] = {}

    @asynccontextmanager
    async def using(self, line: SharedConnection) -> AsyncIterator[Master]:
        """Wait for a turn, and yield the connection for one session."""
        async with self._sessions:
            self._idle.pop(line, None)
            self._busy[line] += 1
            try:
                self._make_room()
                yield await line.get()
            finally:
                self._busy[line] -= 1
                if not self._busy[line]:
                    del self._busy[line]
                    self._idle[line] = None

    def _make_room(self) -> None:
        while len(self._busy) + len(self._idle) > self._size:
            # With more nodes than fit, each pass over them logs in anew. Spare connections
            # would only take memory, which a large cluster's plan needs.
            self._size = self._width
            oldest = next(iter(self._idle))
            del self._idle[oldest]
            oldest.close()


def _allow_files(wanted: int) -> int:
    """Raise the soft limit of open files as far as needed and allowed. Returns what can be had."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed
