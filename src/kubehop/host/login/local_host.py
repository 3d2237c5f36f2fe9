"""The node that kubehop itself runs on."""

import asyncio
import os
import signal
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from kubehop.errors import UnreachableError
from kubehop.host.login.served import HANDSHAKE_SECONDS, no_certificate, peer_certificate
from kubehop.host.login.shell_host import Shell, ShellHost, describe

# As after an SSH login, scripts see none of the operator's KUBECONFIG, proxies or secrets.
_INHERITED = ("PATH", "HOME", "USER", "LOGNAME")


class LocalHost(ShellHost):
    async def served_certificate(self, address: str, port: int) -> bytes | None:
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                return await peer_certificate(*await asyncio.open_connection(address, port))
        except OSError as error:
            failed = isinstance(error, ssl.SSLError)
            reason = "the TLS handshake failed" if failed else describe(error)
            raise no_certificate(self.name, address, port, reason) from None

    @asynccontextmanager
    async def _shell(self, command: str, timeout: float | None) -> AsyncIterator[Shell]:
        try:
            async with asyncio.timeout(timeout), _started(command) as shell:
                yield shell
        except OSError as error:
            late = isinstance(error, TimeoutError) and timeout
            cause = f"no result in {timeout:g} s" if late else describe(error)
            raise UnreachableError(
                f"{self.name}: a local command was interrupted: {cause}. "
                "Check this machine, and try again."
            ) from None


@asynccontextmanager
async def _started(command: str) -> AsyncIterator[Shell]:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_shell(
        command,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        cwd="/",
        env={name: os.environ[name] for name in _INHERITED if name in os.environ},
        start_new_session=True,  # Ctrl-C is for kubehop, which lets the step in hand finish.
    )
    assert process.stdin
    assert process.stdout
    assert process.stderr
    try:
        yield Shell(process.stdin, process.stdout, process.stderr, process.wait)
    finally:
        process.stdin.close()
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGTERM)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), 1)
