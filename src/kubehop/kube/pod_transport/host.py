"""One node, reached by exec in its pod."""

import asyncio
import io
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.login.served import HANDSHAKE_SECONDS, no_certificate, peer_certificate
from kubehop.host.transport import CommandError, Result, gathered, opened_input
from kubehop.kube.client import Api, ApiError, is_denial
from kubehop.kube.exec import Channel, Exec, executing
from kubehop.kube.pod_transport.call import Call
from kubehop.kube.pod_transport.manifest import ON_HOST
from kubehop.kube.pod_transport.namespace import PODS, refusal
from kubehop.kube.pod_transport.node_pod import NodePod
from kubehop.kube.pod_transport.pool import Pool

_CHUNK = 2**16
_AT_ONCE = 8
_HANDSHAKE_SECONDS = 15
"""For which a refused exec is tried again. Its kubelet or its API server may be restarting."""
_RELAY = 'exec 3<>"/dev/tcp/$1/$2" || exit; cat <&3 & timeout 30 cat >&3; kill $!'


class PodHost:
    def __init__(self, name: str, api: Api, pool: Pool) -> None:
        self.name, self._api, self._pool = name, api, pool
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def run(
        self,
        script: str,
        *args: str,
        stdin: bytes | Path = b"",
        timeout: float = 120,
        check: bool = True,
    ) -> Result:
        with opened_input(stdin) as source:
            async with self._calling(script, args, source, timeout) as (call, chunks):
                stdout = await gathered(self.name, chunks)
                status, stderr = call.outcome()
        result = Result(status, stdout, stderr)
        if check and status:
            raise CommandError(self.name, result)
        return result

    async def stream(self, script: str, *args: str) -> AsyncGenerator[bytes, None]:
        async with self._calling(script, args, io.BytesIO(), None) as (call, chunks):
            async for chunk in chunks:
                yield chunk
            status, stderr = call.outcome()
        if status:
            raise CommandError(self.name, Result(status, b"", stderr))

    async def served_certificate(self, address: str, port: int) -> bytes | None:
        if (await self.run("command -v bash", check=False)).status:
            return None  # No other program that every node has can open a socket.
        command = [*ON_HOST, "bash", "-c", _RELAY, "kubehop", address, str(port)]
        async with self._executing(lambda _: command, HANDSHAKE_SECONDS) as running:
            try:
                return await peer_certificate(relay := _Relay(running), relay)
            except ssl.SSLError:
                raise no_certificate(self.name, address, port, "the TLS handshake failed") from None

    @asynccontextmanager
    async def _calling(
        self, script: str, args: Sequence[str], source: BinaryIO, timeout: float | None
    ) -> AsyncIterator[tuple[Call, AsyncIterator[bytes]]]:
        """Start the script, and yield the call with its standard output."""
        length = source.seek(0, io.SEEK_END)
        source.seek(0)
        call = Call(self.name, script, args, length)
        async with (
            self._executing(call.command_in, timeout) as running,
            aclosing(_output(call, running, source)) as chunks,
        ):
            yield call, chunks

    @asynccontextmanager
    async def _executing(
        self, command_in: Callable[[str], Sequence[str]], timeout: float | None
    ) -> AsyncIterator[Exec]:
        """Start a command. The time limit counts from then."""
        async with self._turns, self._pool.using(self.name) as pod:
            try:
                async with AsyncExitStack() as closing:
                    running = await self._connect(pod, command_in, closing)
                    async with asyncio.timeout(timeout):
                        yield running
            except OSError as error:
                await pod.forget_if_ended()
                late = isinstance(error, TimeoutError) and timeout
                cause = f"no result in {timeout:g} s" if late else error
                raise UnreachableError(
                    f"{self.name}: a command in its pod was interrupted: {cause}. "
                    "Check the node, and try again."
                ) from None

    async def _connect(
        self, pod: NodePod, command_in: Callable[[str], Sequence[str]], closing: AsyncExitStack
    ) -> Exec:
        clock = asyncio.get_running_loop().time
        deadline = None
        while True:
            try:
                name = await pod.name()
                started = executing(self._api, f"{PODS}/{name}", command_in(name))
                return await closing.enter_async_context(started)
            except ApiError as error:
                if is_denial(str(error)):
                    raise refusal(self.name, error) from None
                failure: RefusedError = error
            deadline = deadline or clock() + _HANDSHAKE_SECONDS
            if clock() > deadline:
                raise UnreachableError(
                    f"{self.name}: no command can start in its pod. {str(failure).rstrip('.')}. "
                    "Check that the API servers can reach this kubelet, as with `kubectl logs`."
                )
            await pod.forget_if_ended()
            await asyncio.sleep(0.5)


async def _output(call: Call, running: Exec, source: BinaryIO) -> AsyncGenerator[bytes, None]:
    async def send() -> None:
        with suppress(ConnectionError):  # The receiving side reports it.
            await running.send(call.preamble)
            while chunk := source.read(_CHUNK):
                await running.send(chunk)

    sending = asyncio.create_task(send())
    try:
        while not call.has_ended:
            if output := call.feed(*await running.receive()):
                yield output
    finally:
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)


class _Relay:
    """A command's input and output, as the reader and the writer of a TLS handshake."""

    def __init__(self, running: Exec) -> None:
        self._running, self._unsent = running, b""

    def write(self, data: bytes, /) -> None:
        self._unsent += data

    async def read(self, _: int, /) -> bytes:
        with suppress(ConnectionError):
            if data := self._unsent:
                self._unsent = b""
                await self._running.send(data)
            while True:
                channel, data = await self._running.receive()
                if channel == Channel.STDOUT and data:
                    return data
        return b""

    def close(self) -> None:
        """Do nothing. The command ends with its connection."""
