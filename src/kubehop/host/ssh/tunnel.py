"""A TCP port as an SSH destination sees it, offered here on a private Unix socket."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import asyncssh

from kubehop.errors import KubehopError, RefusedError
from kubehop.host.login.shell_host import CHUNK, Reader, Writer
from kubehop.host.ssh.dial import SharedConnection


@asynccontextmanager
async def forwarded(line: SharedConnection, name: str, host: str, port: int) -> AsyncIterator[str]:
    """Forward the port, and yield the socket's path. The socket outlives a lost connection."""
    relays: set[asyncio.Task[None]] = set()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            # The client sees its connection close, and tries again or reports it.
            with suppress(KubehopError, asyncssh.Error, OSError):
                far_reader, far_writer = await (await line.get()).open_connection(host, port)
                try:
                    await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
                finally:
                    far_writer.close()
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relays.add(task := asyncio.create_task(relay(reader, writer)))
        task.add_done_callback(relays.discard)

    await _require_forwarding(line, name, host, port)
    with tempfile.TemporaryDirectory(prefix="kubehop-") as folder:
        try:
            server = await asyncio.start_unix_server(accept, path := f"{folder}/api")
        except OSError as error:
            raise RefusedError(f"Cannot listen in {folder}: {error}. Set TMPDIR.") from None
        try:
            yield path
        finally:
            server.close()
            for task in relays:
                task.cancel()
            await asyncio.gather(*relays, return_exceptions=True)


async def _require_forwarding(line: SharedConnection, name: str, host: str, port: int) -> None:
    """Refuse if sshd forbids forwarding. A closed or silent port is left for the client."""
    connection = await line.get()
    try:
        _, writer = await asyncio.wait_for(connection.open_connection(host, port), 5)
        writer.close()
    except (asyncssh.Error, OSError) as error:
        prohibited = asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED
        if isinstance(error, asyncssh.ChannelOpenError) and error.code == prohibited:
            raise RefusedError(
                f"{name} will not forward to {host}, port {port}. Allow it with AllowTcpForwarding "
                "and PermitOpen in its sshd_config, or give --api-tunnel another host."
            ) from None


async def _copy(reader: Reader, writer: Writer) -> None:
    while chunk := await reader.read(CHUNK):
        writer.write(chunk)
        await writer.drain()
    writer.write_eof()
