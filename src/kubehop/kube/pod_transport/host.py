"""One node, reached by exec in its pod."""

import asyncio
import io
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from kubehop.errors import UnreachableError
from kubehop.host.login.served import HANDSHAKE_SECONDS, no_certificate, peer_certificate
from kubehop.host.transport import CommandError, Result, gathered, opened_input
from kubehop.kube.client import Api, ApiError, is_denial
from kubehop.kube.connection.credentials import PluginError
from kubehop.kube.connection.session import RejectedError
from kubehop.kube.exec import Channel, Exec, executing
from kubehop.kube.pod_transport.call import Call, NotStartedError
from kubehop.kube.pod_transport.manifest import ON_HOST
from kubehop.kube.pod_transport.namespace import PODS, refusal
from kubehop.kube.pod_transport.node_pod import NodePod
from kubehop.kube.pod_transport.pool import Pool
from kubehop.kube.pod_transport.shells import Shell

T = TypeVar("T")

_AT_ONCE = 8
_HANDSHAKE_SECONDS = 15
"""For which a refused exec is tried again. Its kubelet or its API server may be restarting."""
_IDLE_SHELL_SECONDS = 3
"""For an idle shell to answer. Its connection dies in silence if the API's address moves."""
_CHECK_THE_WAY = "Check that the API servers can reach this kubelet, as with `kubectl logs`."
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

        def start(name: str) -> Awaitable[Exec]:
            return closing.enter_async_context(executing(self._api, f"{PODS}/{name}", command))

        async with self._using_pod(HANDSHAKE_SECONDS) as pod, AsyncExitStack() as closing:
            relay = _Relay(await self._connect(pod, start))
            try:
                async with asyncio.timeout(HANDSHAKE_SECONDS):
                    return await peer_certificate(relay, relay)
            except ssl.SSLError:
                raise no_certificate(self.name, address, port, "the TLS handshake failed") from None

    @asynccontextmanager
    async def _calling(
        self, script: str, args: Sequence[str], source: BinaryIO, timeout: float | None
    ) -> AsyncIterator[tuple[Call, AsyncIterator[bytes]]]:
        """Start the script, and yield the call with its output. The time limit counts from then."""
        new_call = partial(Call, script, args, source.seek(0, io.SEEK_END))
        source.seek(0)
        async with self._using_pod(timeout) as pod:
            shell, call = await self._offer(pod, new_call)
            try:
                async with asyncio.timeout(timeout), aclosing(shell.output(call, source)) as chunks:
                    yield call, chunks
            except BaseException:
                await shell.close()
                raise
            await pod.keep(shell)

    @asynccontextmanager
    async def _using_pod(self, timeout: float | None) -> AsyncIterator[NodePod]:
        async with self._turns, self._pool.using(self.name) as pod:
            try:
                yield pod
            except OSError as error:
                await pod.forget_if_ended()
                late = isinstance(error, TimeoutError) and timeout
                cause = f"no result in {timeout:g} s" if late else error
                raise UnreachableError(
                    f"{self.name}: a command in its pod was interrupted: {cause}. "
                    "Check the node, and try again."
                ) from None

    async def _offer(self, pod: NodePod, new_call: Callable[[], Call]) -> tuple[Shell, Call]:
        """Return a shell that awaits the call: an idle one that still answers, or a new one."""

        async def start(name: str) -> tuple[Shell, Call]:
            return await Shell.start(self._api, name, call := new_call()), call

        clock = asyncio.get_running_loop().time
        while shell := await pod.idle_shell():
            began = clock()
            with suppress(ConnectionError, NotStartedError):
                await shell.offer(call := new_call(), _IDLE_SHELL_SECONDS)
                return shell, call
            if clock() - began > _IDLE_SHELL_SECONDS / 2:  # Each could take as long to fail.
                await pod.close_idle_shells()
        with pod.opening_a_shell():
            return await self._connect(pod, start)

    async def _connect(self, pod: NodePod, start: Callable[[str], Awaitable[T]]) -> T:
        """Start a command in the pod, whose name `start` gets."""
        clock = asyncio.get_running_loop().time
        deadline = None
        while True:
            try:
                return await start(await pod.name())
            except (ApiError, ConnectionError) as error:
                if isinstance(error, ApiError) and is_denial(str(error)):
                    raise refusal(self.name, error) from None
                failure = f"{str(error).rstrip('.')}. {_CHECK_THE_WAY}"
            except (NotStartedError, RejectedError, PluginError) as error:
                failure = str(error)
            deadline = deadline or clock() + _HANDSHAKE_SECONDS
            if clock() > deadline:
                raise UnreachableError(f"{self.name}: no command can start in its pod: {failure}")
            await pod.forget_if_ended()
            await asyncio.sleep(0.5)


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
