"""One node over one SSH connection."""

import asyncio
import ssl
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from kubehop.errors import UnreachableError
from kubehop.host.login.served import HANDSHAKE_SECONDS, no_certificate, peer_certificate
from kubehop.host.login.shell_host import (
    CHUNK,
    SSH_FAILED,
    Shell,
    ShellHost,
    describe,
    ran_no_command,
)
from kubehop.host.login.sudo import SudoPassword
from kubehop.host.ssh.failures import PROHIBITED, relay_refusal
from kubehop.host.ssh.master import Master, channel
from kubehop.host.ssh.pool import Pool, SharedConnection
from kubehop.host.ssh.route import require_plain
from kubehop.host.transport import last_lines

_SESSIONS = 8  # sshd allows 10 on a connection by default.
_REFUSED = "Session open refused"


class SshHost(ShellHost):
    def __init__(
        self, name: str, line: SharedConnection, pool: Pool, password: SudoPassword | None = None
    ) -> None:
        super().__init__(name, password)
        self._line, self._pool = line, pool
        self._sessions = asyncio.Semaphore(_SESSIONS)
        self._users: Counter[Master] = Counter()

    async def served_certificate(self, address: str, port: int) -> bytes | None:
        require_plain(address, f"{self.name}: the address {address!r}")
        async with self._connection(HANDSHAKE_SECONDS) as master:
            logged = len(master.log())
            async with channel(master.relay(address, port)) as relay:
                try:
                    return await peer_certificate(relay.stdout, relay.stdin)
                except ssl.SSLError:
                    reason = relay_refusal(master.log()[logged:]) or "the TLS handshake failed"
        if reason.startswith(PROHIBITED):
            return None
        raise no_certificate(self.name, address, port, reason)

    @asynccontextmanager
    async def _shell(self, command: str, timeout: float | None) -> AsyncIterator[Shell]:
        async with self._connection(timeout) as master:
            while True:
                crowded = self._users[master] > 1
                # The first byte of output shows that sshd has granted the session.
                async with channel(master.session(f"echo; {command}")) as shell:
                    if first := await shell.stdout.read(1):
                        yield shell._replace(stdout=_Resumed(first, shell))
                        return
                    said = (await shell.stderr.read(CHUNK)).decode(errors="replace")
                    if await shell.status() != SSH_FAILED:
                        raise ran_no_command(self.name, last_lines(said, 2) or "no output")
                if _REFUSED not in said:
                    raise ConnectionError("the connection was lost")
                if not crowded:
                    raise ConnectionError("sshd grants no session")
                await asyncio.sleep(0.05)  # A hardened sshd allows fewer sessions.

    @asynccontextmanager
    async def _connection(self, timeout: float | None) -> AsyncIterator[Master]:
        """Wait for a free session and yield the connection. The time limit starts after that."""
        async with self._sessions, self._pool.using(self._line) as master:
            self._users[master] += 1
            try:
                async with asyncio.timeout(timeout):
                    yield master
            except BaseException as error:
                # sshd counts an abandoned session for as long as its process lives.
                self._line.retire(master)
                if not isinstance(error, OSError):
                    raise
                late = isinstance(error, TimeoutError) and timeout
                cause = f"no result in {timeout:g} s" if late else describe(error)
                raise UnreachableError(
                    f"{self.name}: SSH was interrupted: {cause}. Check the node, and try again."
                ) from None
            finally:
                self._users[master] -= 1
                if not self._users[master]:
                    del self._users[master]
                    if master is not self._line.current:
                        master.close()


class _Resumed:
    """A shell's output, with the byte that was read ahead."""

    def __init__(self, first: bytes, shell: Shell) -> None:
        self._first, self._rest = first, shell.stdout

    async def read(self, size: int, /) -> bytes:
        first, self._first = self._first, b""
        return first or await self._rest.read(size)
