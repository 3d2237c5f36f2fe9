"""One connection: ssh as a control master, and the clients that open channels on it."""

from __future__ import annotations

import asyncio
import os
import shlex
import signal
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from kubehop.host.login.shell_host import CHUNK, Shell
from kubehop.host.ssh import prompts
from kubehop.host.ssh.scratch import Scratch, ending_with_kubehop

# ssh keeps the first value that it is given, so these outrank every file and inventory.
_ALWAYS = (
    *("-oControlMaster=yes", "-oControlPersist=no", "-oPermitLocalCommand=no"),
    *("-oForwardAgent=no", "-oForwardX11=no", "-oClearAllForwardings=yes", "-oTunnel=no"),
    *("-oNoHostAuthenticationForLocalhost=no", "-oUpdateHostKeys=no", "-oFingerprintHash=sha256"),
    "-oLogLevel=DEBUG1",  # Only this level names a host key that is unknown.
)
_NO_HOST = "kubehop"


class Master:
    def __init__(self, process: asyncio.subprocess.Process, control: Path) -> None:
        self._process, self._control = process, control
        self._closed = False

    @classmethod
    async def start(cls, scratch: Scratch, arguments: Sequence[str], destination: str) -> Master:
        control = scratch.new_path()
        asking, environment = prompts.settings(scratch.folder)
        ssh = ("ssh", "-N", "-S", str(control), "-E", f"{control}.log", *_ALWAYS, *asking)
        with control.with_suffix(".stderr").open("wb") as stderr:
            process = await asyncio.create_subprocess_exec(
                *ending_with_kubehop(*ssh, *arguments, "--", destination),
                stdin=scratch.lifeline,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=stderr,
                env=environment,
                # Ctrl-C is for kubehop, which lets the step in hand finish.
                start_new_session=True,
            )
        return cls(process, control)

    @property
    def is_open(self) -> bool:
        return not self._closed and self._process.returncode is None

    @property
    def is_gone(self) -> bool:
        return self._closed and self._process.returncode is not None

    async def logs_in(self) -> bool:
        """Wait until ssh has logged in, which is when it makes its socket, or has given up."""
        pause = 0.01
        while self.is_open and not self._control.exists():
            await asyncio.sleep(pause)
            pause = min(pause * 1.1, 0.2)  # With many logins at once, looking often slows them.
        return self.is_open

    def log(self) -> str:
        return self._read(".log")

    def stderr(self) -> str:
        """Return what a proxy command, or the server's banner, has said."""
        return self._read(".stderr")

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGTERM)
        for suffix in (".log", ".stderr"):
            self._control.with_suffix(suffix).unlink(missing_ok=True)

    async def wait_closed(self) -> None:
        await self._process.wait()

    def proxy_command(self) -> str:
        """Return the ProxyCommand with which another connection goes through this one."""
        return shlex.join(self._client("-W", "[%h]:%p", _NO_HOST))

    def session(self, command: str) -> list[str]:
        """Return the client that runs a command on the host."""
        return self._client("-T", _NO_HOST, command)

    def relay(self, host: str, port: int) -> list[str]:
        """Return the client whose input and output lead to a port, as the host sees it."""
        return self._client("-W", f"[{host}]:{port}", _NO_HOST)

    def _client(self, *words: str) -> list[str]:
        # A client that finds no master would log in by itself. This proxy leads nowhere.
        return ["ssh", "-F", os.devnull, "-S", str(self._control), "-oProxyCommand=false", *words]

    def _read(self, suffix: str) -> str:
        with suppress(FileNotFoundError):
            return self._control.with_suffix(suffix).read_text(errors="replace")
        return ""


@asynccontextmanager
async def channel(client: Sequence[str]) -> AsyncIterator[Shell]:
    """Run a client of a master, and end it on the way out.

    The client hands its streams to the master, which may keep them open. asyncio would wait for
    that with pipes, so these are sockets.
    """
    with ExitStack() as cleanup:
        with ExitStack() as handed_over:
            streams, far_ends = [], []
            for _ in ("stdin", "stdout", "stderr"):
                near, far = socket.socketpair()
                far_ends.append(handed_over.enter_context(far).fileno())
                reader, writer = await asyncio.open_unix_connection(sock=near, limit=CHUNK)
                cleanup.callback(writer.transport.abort)
                streams.append((reader, writer))
            process = await asyncio.create_subprocess_exec(
                *client,
                stdin=far_ends[0],
                stdout=far_ends[1],
                stderr=far_ends[2],
                start_new_session=True,
            )
        (_, stdin), (stdout, _), (stderr, _) = streams
        try:
            yield Shell(stdin, stdout, stderr, process.wait)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):  # `process.kill` might reap it before asyncio.
                    os.kill(process.pid, signal.SIGKILL)
            await process.wait()
