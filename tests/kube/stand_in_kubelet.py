"""A kubelet on loopback, behind a real API server. Each command runs here, with its own /run."""

import asyncio
import json
import ssl
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

from kubehop.errors import RefusedError
from kubehop.kube.pod_transport.namespace import PODS
from kubehop.model.value import Document
from tests.loopback import free_ports, self_signed

PRIVATE_RUN = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "-")
_PROTOCOL = "v4.channel.k8s.io"


class StandInKubelet:
    def __init__(self, api, name, folder):
        self._api, self.name = api, name
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(*self_signed(folder, name))
        [self.port] = free_ports(1)
        self.commands, self._writers = [], set()
        self.refusals = []
        """The HTTP statuses with which the next requests are answered."""
        self.failures = []
        """The runtime's errors with which the next commands end before they have started."""
        self.serving = set()

    async def start(self):
        self._server = await asyncio.start_server(
            self._serve, "127.0.0.1", self.port, ssl=self._tls
        )

    def stop(self):
        self._server.close()
        self.cut()

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    def freeze(self):
        """Leave the connections open, and read no more from them."""
        for writer in self._writers:
            writer.transport.pause_reading()

    def thaw(self):
        for writer in self._writers:
            if not writer.is_closing():
                writer.transport.resume_reading()

    async def register(self):
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.port}},
            "conditions": [{"type": "Ready", "status": "True"}],
            "images": [{"names": ["registry.k8s.io/pause:3.10"]}],
        }
        await self._api.create("/api/v1/nodes", {"metadata": {"name": self.name}, "status": status})

    async def pods(self):
        return await self._api.list(PODS, Document, fieldSelector=f"spec.nodeName={self.name}")

    async def run_pods(self):
        running = {"name": "node", "state": {"running": {}}}
        status = {"status": {"phase": "Running", "containerStatuses": [running]}}
        while True:
            with suppress(RefusedError):
                for pod in await self.pods():
                    if pod["status"]["phase"] == "Pending":
                        await self._api.patch(f"{PODS}/{pod['metadata']['name']}/status", status)
            await asyncio.sleep(0.1)

    async def _serve(self, reader, writer):
        self._writers.add(writer)
        self.serving.add(asyncio.current_task())
        try:
            with suppress(OSError, EOFError, ProtocolError):
                await self._answer(reader, writer)
        finally:
            self._writers.discard(writer)
            self.serving.discard(asyncio.current_task())
            writer.close()

    async def _answer(self, reader, writer):
        socket = WSConnection(ConnectionType.SERVER)
        socket.receive_data(await reader.readuntil(b"\r\n\r\n"))
        [request] = socket.events()
        if self.refusals:
            writer.write(socket.send(events.RejectConnection(self.refusals.pop(0))))
            return
        writer.write(socket.send(events.AcceptConnection(_PROTOCOL)))

        async def send(channel, data):
            with suppress(OSError, ProtocolError):
                if not writer.is_closing():
                    writer.write(socket.send(events.BytesMessage(bytes([channel]) + data)))
                    await writer.drain()

        await send(1, b"")
        if self.failures:
            status = {"status": "Failure", "message": self.failures.pop(0)}
        else:
            command = parse_qs(urlsplit(request.target).query)["command"]
            status = await self._run(command, send, _input(socket, reader, writer))
        await send(3, json.dumps(status).encode())

    async def _run(self, command, send, chunks):
        self.commands.append(command)
        shell = command[command.index("-c") - 1 :]  # Without nsenter and systemd-run.
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(*PRIVATE_RUN, *shell, **pipes)

        async def feed():
            with suppress(OSError):
                async for chunk in chunks:
                    process.stdin.write(chunk)
                    await process.stdin.drain()
            process.stdin.close()

        async def forward(channel, stream):
            # As under containerd, output blocks once the caller is gone, until the command ends.
            while not feeding.done() and (data := await stream.read(2**15)):
                await send(channel, data)

        feeding = asyncio.create_task(feed())
        copying = asyncio.gather(feeding, forward(1, process.stdout), forward(2, process.stderr))
        try:
            while (code := process.returncode) is None:  # `wait` would wait for its pipes too.
                await asyncio.sleep(0.05)
        finally:
            copying.cancel()
            await asyncio.gather(copying, return_exceptions=True)
            process._transport.close()
        return {"status": "Failure", "reason": "NonZeroExitCode"} if code else {"status": "Success"}


async def _input(socket, reader, writer):
    starts = True
    while data := await reader.read(2**16):
        socket.receive_data(data)
        for event in socket.events():
            if isinstance(event, events.CloseConnection):
                return
            if isinstance(event, events.Ping):
                writer.write(socket.send(event.response()))
            elif event.data:
                yield bytes(event.data[starts:])  # A message starts with its channel.
                starts = event.message_finished


@asynccontextmanager
async def stand_in_kubelet(api, name, folder):
    kubelet = StandInKubelet(api, name, folder)
    await kubelet.start()
    await kubelet.register()
    running = asyncio.create_task(kubelet.run_pods())
    try:
        yield kubelet
    finally:
        running.cancel()
        kubelet.stop()
        await asyncio.gather(running, *kubelet.serving, return_exceptions=True)
        await api.delete(f"/api/v1/nodes/{name}")
