"""One node over one SSH connection."""

import asyncio
import ssl
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import asyncssh

from kubehop.errors import UnreachableError
from kubehop.host.login.served import HANDSHAKE_SECONDS, no_certificate, peer_certificate
from kubehop.host.login.shell_host import Shell, ShellHost
from kubehop.host.login.sudo import SudoPassword
from kubehop.host.ssh.dial import Connection, SharedConnection, describe

_SESSIONS = 8  # sshd allows 10 on a connection by default.


class SshHost(ShellHost):
    def __init__(
        self, name: str, line: SharedConnection, password: SudoPassword | None = None
    ) -> None:
        super().__init__(name, password)
        self._line = line
        self._sessions = asyncio.Semaphore(_SESSIONS)
        self._users: Counter[Connection] = Counter()

    async def served_certificate(self, address: str, port: int) -> bytes | None:
        async with self._connection(HANDSHAKE_SECONDS) as connection:
            try:
                return await peer_certificate(*await connection.open_connection(address, port))
            except asyncssh.ChannelOpenError as error:
                if error.code == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED:
                    return None
                reason = describe(error)
            except ssl.SSLError:
                reason = "the TLS handshake failed"
        raise no_certificate(self.name, address, port, reason)

    @asynccontextmanager
    async def _shell(self, command: str, timeout: float | None) -> AsyncIterator[Shell]:
        async with self._connection(timeout) as connection:
            process = await self._start(connection, command)

            async def status() -> int:
                await process.wait_closed()
                if process.returncode is None:
                    raise asyncssh.ConnectionLost("the connection was lost")
                return process.returncode

            try:
                yield Shell(process.stdin, process.stdout, process.stderr, status)
            finally:
                if process.returncode is None:
                    with suppress(OSError):
                        process.terminate()
                process.close()

    @asynccontextmanager
    async def _connection(self, timeout: float | None) -> AsyncIterator[Connection]:
        """Wait for a free session and yield the connection. The time limit starts after that."""
        async with self._sessions:
            connection = await self._line.get()
            self._users[connection] += 1
            try:
                async with asyncio.timeout(timeout):
                    yield connection
            except BaseException as error:
                # sshd counts an abandoned session for as long as its process lives.
                self._line.retire(connection)
                if not isinstance(error, asyncssh.Error | OSError):
                    raise
                late = isinstance(error, TimeoutError) and timeout
                cause = f"no result in {timeout:g} s" if late else describe(error)
                raise UnreachableError(
                    f"{self.name}: SSH was interrupted: {cause}. Check the node, and try again."
                ) from None
            finally:
                self._users[connection] -= 1
                if not self._users[connection] and connection is not self._line.current:
                    del self._users[connection]
                    connection.close()

    async def _start(
        self, connection: Connection, command: str
    ) -> asyncssh.SSHClientProcess[bytes]:
        while True:
            crowded = self._users[connection] > 1
            try:
                return await connection.create_process(command, encoding=None)
            except asyncssh.ChannelOpenError:
                if not crowded or connection.is_closed():
                    raise
            await asyncio.sleep(0.05)  # A hardened sshd allows fewer sessions.
