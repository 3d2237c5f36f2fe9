"""A command in a pod, with its streams over a WebSocket."""

import asyncio
import base64
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from enum import IntEnum

import httpx
from httpx_ws import AsyncWebSocketSession

from kubehop.errors import RefusedError
from kubehop.kube.client import Api, ApiError

# Every server passes v4 on to the runtime. An API server answers v5 itself, before it has reached
# the kubelet. All that v5 adds is a way to close standard input, and nothing counts on that.
_PROTOCOL = "v4.channel.k8s.io"
_MAX_MESSAGE = 2**20
_PING_SECONDS = 15
_PONG_SECONDS = 45  # A ping queues behind an upload.
_CLOSE_SECONDS = 2
_NO_WEBSOCKETS = (
    "A proxy in front of the API does not pass WebSockets on. "
    "Let it pass the header Upgrade, or use --transport ssh."
)


class Channel(IntEnum):
    STDIN = 0
    STDOUT = 1
    STDERR = 2
    STATUS = 3


class Exec:
    """The streams of one command. Both methods raise `ConnectionError` once they have ended."""

    def __init__(self, socket: AsyncWebSocketSession) -> None:
        self._socket = socket

    async def send(self, data: bytes) -> None:
        try:
            await self._socket.send_bytes(bytes([Channel.STDIN]) + data)
        except Exception as error:  # The four libraries below this share no base class.
            raise ConnectionError("the connection was lost") from error

    async def receive(self) -> tuple[int, bytes]:
        """Return the channel and the data of the next message."""
        try:
            message = await self._socket.receive_bytes()
        except Exception as error:
            raise ConnectionError("the connection was lost") from error
        return (message[0], message[1:]) if message else (Channel.STDOUT, b"")


@asynccontextmanager
async def executing(api: Api, pod_path: str, command: Sequence[str]) -> AsyncIterator[Exec]:
    """Start the command. Its words go into the URL, and so into the audit log."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), True)
    handshake = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(secrets.token_bytes(16)).decode(),
        "Sec-WebSocket-Protocol": _PROTOCOL,
    }
    request = api.stream(f"{pod_path}/exec", {"command": command, **streams}, handshake)
    async with AsyncExitStack() as closing:
        try:
            answer = await closing.enter_async_context(request)
        except ApiError as error:
            if "Upgrade request required" in str(error):
                raise RefusedError(_NO_WEBSOCKETS) from None
            raise
        if answer.status_code != httpx.codes.SWITCHING_PROTOCOLS:
            raise RefusedError(_NO_WEBSOCKETS)
        socket = AsyncWebSocketSession(
            answer.extensions["network_stream"],
            max_message_size_bytes=_MAX_MESSAGE,
            keepalive_ping_interval_seconds=_PING_SECONDS,
            keepalive_ping_timeout_seconds=_PONG_SECONDS,
        )
        async with _kept_open(socket):
            yield Exec(socket)


@asynccontextmanager
async def _kept_open(socket: AsyncWebSocketSession) -> AsyncIterator[None]:
    """Enter the socket in a task of its own, or its task group would wrap the caller's errors."""
    opened, done = asyncio.Event(), asyncio.Event()

    async def keep() -> None:
        async with socket:
            opened.set()
            await done.wait()

    keeping = asyncio.create_task(keep())
    try:
        await opened.wait()
        yield
    finally:
        done.set()
        await asyncio.wait([keeping], timeout=_CLOSE_SECONDS)
        keeping.cancel()
        await asyncio.gather(keeping, return_exceptions=True)
