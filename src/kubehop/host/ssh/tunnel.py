"""A TCP port as an SSH destination sees it, offered here on a private Unix socket."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from kubehop.errors import KubehopError, RefusedError
from kubehop.host.login.shell_host import CHUNK, Reader, Writer
from kubehop.host.ssh.failures import PROHIBITED, relay_refusal
from kubehop.host.ssh.master import channel
from kubehop.host.ssh.pool import SharedConnection
from kubehop.host.ssh.route import require_plain


@asynccontextmanager
async def forwarded(
    line: SharedConnection, name: str, host: str, port: int, path: Path
) -> AsyncIterator[str]:
    """Forward the port to a socket at `path`. The socket outlives a lost connection."""
    relays: set[asyncio.Task[None]] = set()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            # The client sees its connection close, and tries again or reports it.
            with suppress(KubehopError, OSError):
                async with channel((await line.get()).relay(host, port)) as far:
                    sending = asyncio.create_task(_copy(reader, far.stdin))
                    try:
                        await _copy(far.stdout, writer)
                    finally:
                        sending.cancel()
                        await asyncio.gather(sending, return_exceptions=True)
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relays.add(task := asyncio.create_task(relay(reader, writer)))
        task.add_done_callback(relays.discard)

    require_plain(host, f"The API server's address {host!r}")
    await _require_forwarding(line, name, host, port)
    server = await asyncio.start_unix_server(accept, path)
    try:
        yield str(path)
    finally:
        server.close()
        for task in relays:
            task.cancel()
        await asyncio.gather(*relays, return_exceptions=True)


async def _require_forwarding(line: SharedConnection, name: str, host: str, port: int) -> None:
    """Refuse if sshd forbids forwarding. A closed or silent port is left for the client."""
    master = await line.get()
    async with channel(master.relay(host, port)) as far:
        far.stdin.write_eof()
        with suppress(TimeoutError):
            await asyncio.wait_for(far.status(), 5)
    if (relay_refusal(master.log()) or "").startswith(PROHIBITED):
        raise RefusedError(
            f"{name} will not forward to {host}, port {port}. Allow it with AllowTcpForwarding "
            "and PermitOpen in its sshd_config, or give --api-tunnel another host."
        )


async def _copy(reader: Reader, writer: Writer) -> None:
    try:
        while chunk := await reader.read(CHUNK):
            writer.write(chunk)
            await writer.drain()
    finally:
        writer.write_eof()
