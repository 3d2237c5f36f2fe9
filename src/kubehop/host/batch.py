"""Send several scripts to a node in one round trip."""

import asyncio
import base64
import time
from collections import defaultdict
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import NamedTuple

from kubehop.errors import RefusedError
from kubehop.host.scripts import script
from kubehop.host.transport import CommandError, Host, Result

# Turns of the event loop, in which callers that are nested in other tasks get to ask.
_TURNS = 8


class _Call(NamedTuple):
    words: tuple[str, ...]
    stdin: bytes
    timeout: float


class Batch:
    """A `Host` that groups short, read-only scripts. A call that comes late starts a new trip."""

    def __init__(self, host: Host) -> None:
        self.host, self.name = host, host.name
        self.clock: tuple[float, float] | None = None
        """The least and most seconds by which the host's clock is ahead, as of the last trip."""
        self._calls: list[_Call] = []
        self._trip: asyncio.Task[list[Result]] | None = None

    async def run(
        self,
        script: str,
        *args: str,
        stdin: bytes | Path = b"",
        timeout: float = 120,
        check: bool = True,
    ) -> Result:
        if isinstance(stdin, Path):
            return await self.host.run(script, *args, stdin=stdin, timeout=timeout, check=check)
        number = len(self._calls)
        self._calls.append(_Call((script, *args), stdin, timeout))
        self._trip = self._trip or asyncio.create_task(self._travel())
        result = (await self._trip)[number]
        if check and result.status:
            raise CommandError(self.name, result)
        return result

    def stream(self, script: str, *args: str) -> AsyncGenerator[bytes, None]:
        return self.host.stream(script, *args)

    async def served_certificate(self, address: str, port: int) -> bytes | None:
        return await self.host.served_certificate(address, port)

    async def _travel(self) -> list[Result]:
        for _ in range(_TURNS):
            await asyncio.sleep(0)
        calls, self._calls, self._trip = self._calls, [], None
        words = (
            word
            for call in calls
            for word in (base64.b64encode(call.stdin).decode(), str(len(call.words)), *call.words)
        )
        sent = time.time()
        answer = await self.host.run(
            script("batch"), *words, timeout=max(call.timeout for call in calls)
        )
        received = time.time()
        fields: dict[tuple[str, str], list[str]] = defaultdict(list)
        try:
            for source, kind, data in map(str.split, answer.text.splitlines()):
                fields[source, kind].append(data)
            began, ended = (int(fields["clock", kind][0]) / 1e9 for kind in ("began", "ended"))
            self.clock = round(ended - received, 3), round(began - sent, 3)
            return [_result(fields, str(number)) for number in range(len(calls))]
        except (ValueError, IndexError):
            raise RefusedError(
                f"{self.name}: kubehop cannot read its output. Install GNU coreutils there."
            ) from None


def _result(fields: dict[tuple[str, str], list[str]], number: str) -> Result:
    out, err = (base64.b64decode("".join(fields[number, kind])) for kind in ("out", "err"))
    return Result(int(fields[number, "status"][0]), out, err.decode(errors="replace"))
