"""call.sh in a pod, kept for the next call.

A new exec costs three TLS handshakes, a run of runc and a scope of systemd.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, suppress
from typing import BinaryIO

from kubehop.host.scripts import source_of
from kubehop.kube.client import Api
from kubehop.kube.exec import Exec, executing
from kubehop.kube.pod_transport.call import Call
from kubehop.kube.pod_transport.manifest import ON_HOST
from kubehop.kube.pod_transport.namespace import PODS

_CHUNK = 2**16
_START_SECONDS = 30


def program() -> bytes:
    """Return call.sh in braces, so that it does not run at all if it is cut short."""
    return f"{{\n{source_of('kube.pod_transport/call')}}}\n".encode()


def command_in(pod: str) -> list[str]:
    """Return the command that reads the program. It travels in the URL, so it holds no script.

    It leaves the pod's cgroup, because a pod that asks for no CPU gets almost none on a busy
    node. `--pid` makes nsenter fork, so the process that the runtime waits for stays in the pod
    and ends with it. The command holds no `$`, which systemd may expand.
    """
    read = f"dd bs={len(program())} count=1 iflag=fullblock status=none"
    shell = f"exec 3<&0; {read} | sh -s {pod}"
    nsenter, *rest = ON_HOST
    return [nsenter, "--pid", *rest, "systemd-run", "--scope", "--quiet", "sh", "-c", shell]


class Shell:
    """Runs one call at a time: first `offer` it, and then read its `output`."""

    def __init__(self, pod: str, running: Exec, closing: AsyncExitStack) -> None:
        self.pod, self._running, self._closing = pod, running, closing
        self._unsent = program()

    @classmethod
    async def start(cls, api: Api, pod: str, call: Call) -> "Shell":
        """Return a new shell that awaits the call."""
        closing = AsyncExitStack()
        started = executing(api, f"{PODS}/{pod}", command_in(pod))
        shell = cls(pod, await closing.enter_async_context(started), closing)
        await shell.offer(call, _START_SECONDS)
        return shell

    async def offer(self, call: Call, seconds: float) -> None:
        """Return once it awaits the call. If it does not, it is closed and nothing has run."""
        unsent, self._unsent = self._unsent, b""
        try:
            async with asyncio.timeout(seconds):
                with suppress(ConnectionError):  # What it has said before its end tells more.
                    await self._running.send(unsent + call.header)
                while not call.is_awaited:
                    call.feed(*await self._running.receive())
        except BaseException as error:
            await self.close()
            if isinstance(error, TimeoutError):
                raise ConnectionError(f"no answer came in {seconds:g} s") from None
            raise

    async def output(self, call: Call, source: BinaryIO) -> AsyncGenerator[bytes, None]:
        async def send() -> None:
            with suppress(ConnectionError):  # The receiving side reports it.
                await self._running.send(call.words)
                while chunk := source.read(_CHUNK):
                    await self._running.send(chunk)

        sending = asyncio.create_task(send())
        try:
            while not call.has_ended:
                if output := call.feed(*await self._running.receive()):
                    yield output
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)

    async def close(self) -> None:
        await self._closing.aclose()
