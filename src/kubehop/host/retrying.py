"""A node as a run sees it: each command is announced, and a dropped connection is made again."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path

from kubehop.errors import UnreachableError
from kubehop.host.transport import Host, Result

RETRY_SECONDS = 60.0
_PAUSE = 1.0

Announce = Callable[[str, str, Sequence[str]], None]
"""Gets the node, the script and its arguments."""


class RetryingHost:
    """A `Host` that runs a script again after a lost connection.

    That is safe because every script only reads, or checks what is done already.
    """

    def __init__(
        self, host: Host, announce: Announce, retry_seconds: float = RETRY_SECONDS
    ) -> None:
        self.name = host.name
        self._host, self._announce, self._retry_seconds = host, announce, retry_seconds

    async def run(
        self,
        script: str,
        *args: str,
        stdin: bytes | Path = b"",
        timeout: float = 120,
        check: bool = True,
    ) -> Result:
        clock = asyncio.get_running_loop().time
        deadline = None
        while True:
            began = clock()
            self._announce(self.name, script, args)
            try:
                return await self._host.run(
                    script, *args, stdin=stdin, timeout=timeout, check=check
                )
            except UnreachableError:
                deadline = deadline or clock() + self._retry_seconds
                # A script that used up its own time would only do so again.
                if clock() >= min(deadline, began + timeout):
                    raise
            await asyncio.sleep(_PAUSE)

    def stream(self, script: str, *args: str) -> AsyncGenerator[bytes, None]:
        self._announce(self.name, script, args)
        return self._host.stream(script, *args)

    async def served_certificate(self, address: str, port: int) -> bytes | None:
        return await self._host.served_certificate(address, port)
